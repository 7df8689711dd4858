// SPDX-License-Identifier: GPL-2.0

//! Numbers for the functions that a run has seen, which outlast their addresses.

use super::{
    catalog::Catalog,
    object::{Function, Object},
};
use crate::{
    profile::site::{Place, Site},
    sys::{arch, memory},
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

/// The name of what has none.
pub(crate) const UNKNOWN: &[u8] = b"[unknown]";

/// Returns the site of code that is loaded.
#[inline(always)]
pub(crate) fn site_at(address: usize) -> Site {
    Site::new(Place::Code(arch::pack_address(address)))
}

/// Returns the address of a site that is loaded code.
#[inline(always)]
pub(crate) fn address_of(site: Site) -> Option<usize> {
    match site.place() {
        Place::Code(packed) => Some(arch::unpack_address(packed)),
        _ => None,
    }
}

struct Entry {
    object: Arc<Object>,
    first_id: u32,
    loaded: bool,
}

/// Every object that was loaded at some time during a run, in the order of their ids.
///
/// Id 0 is for an address in none of them.
pub(crate) struct FunctionIds(KVVec<Entry>);

impl FunctionIds {
    pub(crate) fn new(catalog: &Catalog) -> Result<Self> {
        let mut next_id = 1;
        let entries = catalog.objects().iter().map(|object| {
            let first_id = next_id;
            next_id += object.functions().len() as u32;
            Entry {
                object: object.clone(),
                first_id,
                loaded: true,
            }
        });
        memory::collect(entries).map(Self)
    }

    /// Returns one more than the highest id.
    pub(crate) fn id_limit(&self) -> u32 {
        let end = |last: &Entry| last.first_id + last.object.functions().len() as u32;
        self.0.last().map_or(1, end)
    }

    /// Adds an object. A module that is loaded again gets its old ids, and so its old rows.
    pub(crate) fn add(&mut self, object: Arc<Object>) -> Result {
        let mut unloaded = self.0.iter_mut().filter(|entry| !entry.loaded);
        if let Some(entry) = unloaded.find(|entry| entry.object.is_same_code(&object)) {
            entry.object = object;
            entry.loaded = true;
            return Ok(());
        }
        let entry = Entry {
            object,
            first_id: self.id_limit(),
            loaded: true,
        };
        Ok(self.0.push(entry, GFP_KERNEL)?)
    }

    /// Notes that the addresses in `text` no longer belong to their object.
    pub(crate) fn unload(&mut self, text: &Range<usize>) {
        for entry in self
            .0
            .iter_mut()
            .filter(|entry| entry.object.text() == text)
        {
            entry.loaded = false;
        }
    }

    pub(crate) fn id_of(&self, site: Site) -> u32 {
        if let Place::Retired(id) = site.place() {
            return id;
        }
        let id = address_of(site).and_then(|address| {
            let mut loaded = self.0.iter().filter(|entry| entry.loaded);
            loaded.find_map(|entry| Some(entry.first_id + entry.object.index_at(address)? as u32))
        });
        id.unwrap_or(0)
    }

    /// Returns whether `site` is in the kernel itself, and is not where a function is hooked.
    pub(crate) fn is_other_kernel_code(&self, site: Site) -> bool {
        address_of(site).is_some_and(|address| match self.get(self.id_of(site)) {
            Some((object, function)) => object.module().is_empty() && function.address() != address,
            None => true,
        })
    }

    pub(crate) fn get(&self, id: u32) -> Option<(&Object, &Function)> {
        let after = self.0.partition_point(|entry| entry.first_id <= id);
        let entry = &self.0[after.checked_sub(1)?];
        let function = entry
            .object
            .functions()
            .get((id - entry.first_id) as usize)?;
        Some((&entry.object, function))
    }
}
