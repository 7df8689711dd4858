// SPDX-License-Identifier: GPL-2.0

//! Names for the kernel addresses in sampled callchains, which can be anywhere in any code.

use super::{catalog::Catalog, functions};
use crate::{
    profile::site::{Place, Site},
    sys::{memory, symbol::Resolver},
};
use core::ops::Range;
use kernel::{prelude::*, rbtree::RBTree};

/// What calls a hook where ftrace has made no trampoline for it.
const FTRACE_CODE: [&[u8]; 4] = [
    b"ftrace_caller",
    b"ftrace_regs_caller",
    b"arch_ftrace_ops_list_func",
    b"ftrace_ops_test",
];

/// A sampled address, by name.
pub(crate) struct NamedPlace {
    /// The function's name, and then the module's.
    names: KVVec<u8>,
    name_length: usize,
    offset: usize,
    twin: u16,
}

impl NamedPlace {
    fn new(address: usize, catalog: &Catalog, trampoline: &Range<usize>) -> Result<Option<Self>> {
        let mut resolver = Resolver::new();
        let (name, module, offset): (&[u8], &[u8], _) = match resolver.resolve(address) {
            // Callers are found through this trampoline, but a sample can still land within it.
            Some(symbol) if symbol.name.ends_with(b"return_to_handler") => (b"[fgraph]", b"", 0),
            Some(symbol) if FTRACE_CODE.contains(&symbol.name) => (b"[ftrace]", b"", 0),
            Some(symbol) if symbol.module == b"rust_fprof" => (b"[rust_fprof]", b"", 0),
            Some(symbol) => (symbol.name, symbol.module, symbol.offset),
            None if trampoline.contains(&address) => (b"[ftrace]", b"", 0),
            None => return Ok(None),
        };

        let hookable = catalog.function_at(address);
        let same = hookable.filter(|(object, function)| object.name(function) == name);
        let mut names = memory::copy(name)?;
        names.extend_from_slice(module, GFP_KERNEL)?;
        Ok(Some(Self {
            names,
            name_length: name.len(),
            offset,
            twin: same.map_or(0, |(_, function)| function.twin()),
        }))
    }

    /// Returns how far into its function the address is.
    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn twin(&self) -> u16 {
        self.twin
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.names[..self.name_length]
    }

    pub(crate) fn module(&self) -> &[u8] {
        &self.names[self.name_length..]
    }
}

/// The addresses that have been named so far. Id 0 is for one that has no name.
pub(crate) struct Places {
    /// That of the run's own hook.
    trampoline: Range<usize>,
    ids: RBTree<usize, u32>,
    named: KVVec<NamedPlace>,
}

impl Places {
    pub(crate) fn new(trampoline: Range<usize>) -> Self {
        Self {
            trampoline,
            ids: RBTree::new(),
            named: KVVec::new(),
        }
    }

    /// Returns the id of a sampled site, naming it if it is new.
    pub(crate) fn id_of(&mut self, site: Site, catalog: &Catalog) -> Result<u32> {
        if let Place::Retired(id) = site.place() {
            return Ok(id);
        }
        let Some(address) = functions::address_of(site) else {
            return Ok(0);
        };
        if let Some(id) = self.ids.get(&address) {
            return Ok(*id);
        }
        let Some(named) = NamedPlace::new(address, catalog, &self.trampoline)? else {
            return Ok(0);
        };
        self.named.push(named, GFP_KERNEL)?;
        let id = self.named.len() as u32;
        self.ids.try_create_and_insert(address, id, GFP_KERNEL)?;
        Ok(id)
    }

    /// Forgets which ids addresses have, since some are about to mean something else.
    pub(crate) fn forget_addresses(&mut self, leaving: &Range<usize>) {
        let mut next = self.ids.cursor_lower_bound_mut(&leaving.start);
        while let Some(cursor) = next.filter(|cursor| leaving.contains(cursor.current().0)) {
            next = cursor.remove_current().0;
        }
    }

    pub(crate) fn get(&self, id: u32) -> Option<&NamedPlace> {
        self.named.get((id as usize).checked_sub(1)?)
    }
}
