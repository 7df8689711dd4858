// SPDX-License-Identifier: MIT

//! Looking addresses up in symbol tables and DWARF.

use super::handle::Handle;
use anyhow::Result;
use blazesym::inspect::{self, Inspector};
use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

/// How many labels may lie between an address and the start of its function.
const MOST_LABELS: usize = 64;

/// A function at an address, or one that is inlined there.
#[derive(Default, Deserialize, Serialize)]
pub struct Frame {
    pub name: String,
    /// Which of the file's sampled functions of this name it is, from 1; 0 if it is the only one.
    pub twin: u32,
    pub file: String,
    pub line: u32,
}

/// The function around an address.
pub struct Function {
    pub start: u64,
    /// Its own frame, and then those that are inlined at the address.
    pub frames: Vec<Frame>,
}

impl Function {
    fn of(sym: &Sym<'_>) -> Self {
        Self {
            start: sym.addr,
            frames: frames(sym),
        }
    }

    pub fn has_line(&self) -> bool {
        self.frames.iter().any(|frame| !frame.file.is_empty())
    }
}

/// An offset within one of the kernel's own functions.
#[derive(Deserialize, Serialize)]
pub struct KernelPlace {
    pub function: String,
    pub twin: u32,
    pub offset: u64,
}

fn symbolizer() -> Symbolizer {
    Symbolizer::builder()
        .enable_demangling(false)
        .enable_auto_reload(false)
        .build()
}

fn source(path: &Path, debug_syms: bool) -> Source<'static> {
    Source::Elf(Elf {
        debug_syms,
        ..Elf::new(path)
    })
}

/// The symbol table and the DWARF of one file, and of the file that its `.gnu_debuglink` names.
pub struct Lookup {
    symbolizer: Symbolizer,
    file: Handle,
    /// None if it cannot be opened, which blazesym would try again for each address.
    table: OnceCell<Option<Source<'static>>>,
    dwarf: OnceCell<Option<Source<'static>>>,
}

impl Lookup {
    pub fn new(file: Handle) -> Self {
        Self {
            symbolizer: symbolizer(),
            file,
            table: OnceCell::new(),
            dwarf: OnceCell::new(),
        }
    }

    /// Returns the function at `address`, with lines and inlined frames if there are any.
    pub fn function_at(&self, address: u64) -> Option<Function> {
        let sym = match (self.find(false, address), self.find(true, address)) {
            // For a C++ function that is private to its file, DWARF has only the last part of the name.
            (Some(table), Some(dwarf)) if table.name.starts_with("_Z") => Sym {
                name: table.name,
                ..dwarf
            },
            (table, dwarf) => dwarf.or(table)?,
        };
        Some(Function::of(&sym))
    }

    /// Returns the function at `address` by the symbol table alone.
    pub fn symbol_at(&self, address: u64) -> Option<Function> {
        self.find(false, address).as_ref().map(Function::of)
    }

    fn find(&self, in_dwarf: bool, address: u64) -> Option<Sym<'_>> {
        let opens = |source: &Source<'_>| {
            let any = Input::VirtOffset(0);
            self.symbolizer.symbolize_single(source, any).is_ok()
        };
        let cell = if in_dwarf { &self.dwarf } else { &self.table };
        let source = cell.get_or_init(|| Some(source(&self.file.path(), in_dwarf)).filter(opens));
        function_at(&self.symbolizer, source.as_ref()?, address)
    }
}

/// Finds the function that is known to reach as far as `address`.
///
/// blazesym gives a symbol without a size all that follows it, such as stripped functions or the
/// PLT. Such a label counts only for its own address, and must not hide a function around it.
fn function_at<'a>(symbolizer: &'a Symbolizer, source: &Source, address: u64) -> Option<Sym<'a>> {
    let find = |address| {
        let found = symbolizer.symbolize_single(source, Input::VirtOffset(address));
        found.ok()?.into_sym().filter(|sym| !sym.name.is_empty())
    };
    // A function that DWARF describes in several pieces may have neither a size nor an address.
    let is_label = |sym: &Sym<'_>| sym.size.is_none() && sym.addr != 0;
    let nearest = find(address)?;
    if !is_label(&nearest) {
        return Some(nearest);
    }
    let below = |sym: &Sym<'_>| find(sym.addr.checked_sub(1)?);
    let around = std::iter::successors(below(&nearest), below)
        .take(MOST_LABELS)
        .find(|sym| !is_label(sym))
        .filter(|sym| {
            sym.size
                .is_some_and(|size| address - sym.addr < size as u64)
        });
    match around {
        Some(function) => Some(Sym {
            code_info: nearest.code_info,
            inlined: nearest.inlined,
            ..function
        }),
        None => (nearest.addr == address).then_some(nearest),
    }
}

fn frames(sym: &Sym<'_>) -> Vec<Frame> {
    let frame = |name: &str, code: Option<&CodeInfo<'_>>| {
        let place = code.and_then(|code| Some((code.to_path().display().to_string(), code.line?)));
        let (file, line) = place.unwrap_or_default();
        Frame {
            name: name.into(),
            twin: 0,
            file,
            line,
        }
    };
    let inlined = sym.inlined.iter();
    [frame(&sym.name, sym.code_info.as_deref())]
        .into_iter()
        .chain(inlined.map(|inlined| frame(&inlined.name, inlined.code_info.as_ref())))
        .collect()
}

/// The running kernel's image, for the lines and inlined frames of kernel code.
pub struct Vmlinux {
    symbolizer: Symbolizer,
    source: Source<'static>,
    /// The functions of each name, by address.
    functions: HashMap<String, BTreeSet<u64>>,
}

impl Vmlinux {
    pub fn open(path: &Path) -> Result<Self> {
        let mut functions = HashMap::<_, BTreeSet<_>>::default();
        let table = inspect::source::Source::Elf(inspect::source::Elf {
            debug_syms: false,
            ..inspect::source::Elf::new(path)
        });
        let collect = |symbol: &inspect::SymInfo<'_>| {
            functions
                .entry(symbol.name.to_string())
                .or_default()
                .insert(symbol.addr);
            ControlFlow::Continue(())
        };
        Inspector::new().for_each(&table, collect)?;
        Ok(Self {
            symbolizer: symbolizer(),
            source: source(path, true),
            functions,
        })
    }

    /// Returns the frames at a sampled place, outermost first.
    pub fn frames(&self, place: &KernelPlace) -> Vec<Frame> {
        let find = || {
            let mut starts = self.functions.get(&place.function)?.iter();
            let start = starts.nth(place.twin.saturating_sub(1) as usize)?;
            let address = Input::VirtOffset(start.checked_add(place.offset)?);
            let found = self.symbolizer.symbolize_single(&self.source, address);
            found.ok()?.into_sym()
        };
        find().map(|sym| frames(&sym)).unwrap_or_default()
    }
}
