// SPDX-License-Identifier: GPL-2.0

//! The symbols of a snapshot, each added when it is first used.

use crate::{
    profile::{
        label::{Label, LabelRecord, Labels, TaskLabel, UserLabel},
        site::{Marker, Place, Site},
        snapshot::{Span, Symbol, SymbolKind},
    },
    run::symbols::{Catalog, FunctionIds, Places, UNKNOWN},
    sys::memory::{self, Zeroed},
};
use kernel::prelude::*;

/// How a site of code was found, which decides who knows its name.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Code {
    Hooked,
    Sampled,
}

/// For each id of some kind, one more than the index of its symbol, or 0 if it has none yet.
pub(super) type Known = KVVec<u32>;

#[derive(Default)]
struct Table {
    entries: KVVec<Symbol>,
    strings: KVVec<u8>,
}

impl Table {
    fn span(&mut self, text: &[u8]) -> Result<Span> {
        let span = Span {
            start: u32::try_from(self.strings.len())?.into(),
            length: u32::try_from(text.len())?.into(),
        };
        self.strings.extend_from_slice(text, GFP_KERNEL)?;
        Ok(span)
    }

    fn named(&mut self, kind: SymbolKind, name: &[u8], module: &[u8]) -> Result<Symbol> {
        Ok(Symbol {
            name: self.span(name)?,
            module: self.span(module)?,
            ..Symbol::new(kind)
        })
    }

    fn task(&mut self, task: TaskLabel) -> Result<Symbol> {
        let name = task.name.split(|byte| *byte == 0).next();
        Ok(Symbol {
            pid: task.pid.into(),
            ..self.named(SymbolKind::Task, name.unwrap_or_default(), b"")?
        })
    }

    fn push(&mut self, symbol: Symbol) -> Result<u32> {
        self.entries.push(symbol, GFP_KERNEL)?;
        Ok((self.entries.len() - 1).try_into()?)
    }

    /// Returns the index of the symbol of `id`, which `make` makes if it is new.
    #[inline]
    fn index(
        &mut self,
        known: &mut Known,
        id: u32,
        make: impl FnOnce(&mut Self) -> Result<Symbol>,
    ) -> Result<u32> {
        let id = id as usize;
        if known.len() <= id {
            known.resize(id + 1, 0, GFP_KERNEL)?;
        }
        if known[id] == 0 {
            let symbol = make(self)?;
            known[id] = self.push(symbol)? + 1;
        }
        Ok(known[id] - 1)
    }
}

fn user_symbol(user: UserLabel) -> Symbol {
    Symbol {
        pid: user.pid.into(),
        offset: user.address.into(),
        seen_ns: user.seen_ns.into(),
        ..Symbol::new(SymbolKind::UserAddress)
    }
}

pub(super) struct Symbols<'a> {
    table: Table,
    functions: &'a FunctionIds,
    places: &'a mut Places,
    catalog: &'a Catalog,
    known_functions: Known,
    known_places: Known,
    known_markers: Known,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(
        functions: &'a FunctionIds,
        places: &'a mut Places,
        catalog: &'a Catalog,
    ) -> Result<Self> {
        Ok(Self {
            table: Table::default(),
            functions,
            places,
            catalog,
            known_functions: memory::zeros(functions.id_limit() as usize)?,
            known_places: Known::new(),
            known_markers: Known::new(),
        })
    }

    pub(super) fn entries(&self) -> &[Symbol] {
        &self.table.entries
    }

    pub(super) fn strings(&self) -> &[u8] {
        &self.table.strings
    }

    pub(super) fn code(&mut self, code: Code, site: Site) -> Result<u32> {
        match code {
            Code::Hooked => self.function(site),
            Code::Sampled => self.place(site),
        }
    }

    /// Returns the symbol of a site that may be a hooked function, a marker, or an unwinder's find.
    pub(super) fn frame(&mut self, site: Site) -> Result<u32> {
        match site.place() {
            Place::Marker(marker) => self.marker(marker),
            _ if self.functions.is_other_kernel_code(site) => self.place(site),
            _ => self.function(site),
        }
    }

    pub(super) fn task(&mut self, task: TaskLabel) -> Result<u32> {
        let symbol = self.table.task(task)?;
        self.table.push(symbol)
    }

    pub(super) fn user(&mut self, user: UserLabel) -> Result<u32> {
        self.table.push(user_symbol(user))
    }

    fn function(&mut self, site: Site) -> Result<u32> {
        let id = self.functions.id_of(site);
        self.table.index(&mut self.known_functions, id, |table| {
            let Some((object, function)) = self.functions.get(id) else {
                return table.named(SymbolKind::Function, UNKNOWN, b"");
            };
            let (name, module) = (object.name(function), object.module().to_bytes());
            Ok(Symbol {
                twin: u32::from(function.twin()).into(),
                offset: (object.offset(function) as u64).into(),
                ..table.named(SymbolKind::Function, name, module)?
            })
        })
    }

    fn place(&mut self, site: Site) -> Result<u32> {
        let id = self.places.id_of(site, self.catalog)?;
        self.table.index(&mut self.known_places, id, |table| {
            let Some(place) = self.places.get(id) else {
                return table.named(SymbolKind::KernelCode, UNKNOWN, b"");
            };
            Ok(Symbol {
                twin: u32::from(place.twin()).into(),
                offset: (place.offset() as u64).into(),
                ..table.named(SymbolKind::KernelCode, place.name(), place.module())?
            })
        })
    }

    pub(super) fn marker(&mut self, marker: Marker) -> Result<u32> {
        self.table
            .index(&mut self.known_markers, marker as u32, |table| {
                table.named(SymbolKind::Marker, marker.name().as_bytes(), b"")
            })
    }

    /// `known` is for these `labels` alone, and is empty at first.
    pub(super) fn label(
        &mut self,
        known: &mut Known,
        labels: &Labels<Zeroed<LabelRecord>>,
        index: u32,
    ) -> Result<u32> {
        if known.is_empty() {
            *known = memory::zeros(labels.table().slots().len())?;
        }
        self.table
            .index(known, index, |table| match labels.get(index) {
                Some(Label::Task(task)) => table.task(task),
                Some(Label::User(user)) => Ok(user_symbol(user)),
                None => table.named(SymbolKind::Task, UNKNOWN, b""),
            })
    }
}
