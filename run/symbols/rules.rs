// SPDX-License-Identifier: GPL-2.0

//! Matching functions against filter entries.

use super::{catalog::Catalog, object::Object};
use crate::{
    profile::filter::{is_special, Entry},
    sys::{memory, parse::Terminated, symbol},
};
use core::iter::successors;
use kernel::{bitmap::BitmapVec, prelude::*};

/// The longest entry: a function and a module.
pub(crate) const MAX_ENTRY: usize = symbol::MAX_NAME + 128;

type Glob = Terminated<{ MAX_ENTRY + 1 }>;

/// Returns whether `entry` is about any function that is loaded.
pub(crate) fn matches_any(entry: &Entry<'_>, catalog: &Catalog) -> bool {
    let mut objects = catalog.objects().iter();
    objects.any(|object| find_in(object, entry, |_| true))
}

/// Returns whether `entry` is about modules of which none is loaded.
pub(crate) fn awaits_module(entry: &Entry<'_>, catalog: &Catalog) -> bool {
    let names_module = entry.module.is_some_and(|module| !module.negated);
    names_module && !catalog.objects().iter().any(|object| covers(object, entry))
}

fn covers(object: &Object, entry: &Entry<'_>) -> bool {
    let module = object.module();
    let matches_module = |glob: &[u8]| Glob::new(glob).glob_matches(module.to_bytes_with_nul());
    entry.covers_module(module.to_bytes(), matches_module)
}

/// Gives `found` the index of each function that matches, until it returns true.
fn find_in(object: &Object, entry: &Entry<'_>, mut found: impl FnMut(usize) -> bool) -> bool {
    if !covers(object, entry) {
        return false;
    }
    let pattern = entry.function.text;
    if !entry.function.is_glob {
        return object.named(pattern).any(found);
    }

    // Most names are ruled out by the plain bytes at either end of the glob.
    let mut plain = pattern.split(|byte| is_special(byte) || *byte == b']');
    let prefix = plain.next().unwrap_or_default();
    let suffix = plain.next_back().unwrap_or_default();
    let glob = Glob::new(pattern);
    let mut functions = object.functions().iter().enumerate();
    functions.any(|(index, function)| {
        let name = object.name(function);
        let mut backwards = suffix.iter().rev().zip(name.iter().rev());
        prefix.iter().zip(name).all(|(a, b)| a == b)
            && backwards.all(|(a, b)| a == b)
            && glob.glob_matches(object.terminated_name(function))
            && found(index)
    })
}

/// A `filter`, a `notrace` and a `below`, parsed once for many objects.
pub(crate) struct Rules<'a> {
    filter: KVVec<Entry<'a>>,
    notrace: KVVec<Entry<'a>>,
    below: KVVec<Entry<'a>>,
}

impl<'a> Rules<'a> {
    pub(crate) fn new<I: Iterator<Item = &'a [u8]>>(
        filter: I,
        notrace: I,
        below: I,
    ) -> Result<Self> {
        let mut filter = memory::collect(filter.map(Entry::parse))?;
        if filter.is_empty() {
            filter.push(Entry::parse(b"*"), GFP_KERNEL)?;
        }
        Ok(Self {
            filter,
            notrace: memory::collect(notrace.map(Entry::parse))?,
            below: memory::collect(below.map(Entry::parse))?,
        })
    }

    /// Returns the addresses of the functions that are selected, in order.
    pub(crate) fn select(&self, object: &Object) -> Result<KVVec<usize>> {
        let mut selected = matched(&self.filter, object)?;
        for index in members(&matched(&self.notrace, object)?) {
            selected.clear_bit(index);
        }
        for index in members(&matched(&self.below, object)?) {
            selected.set_bit(index);
        }
        addresses(&selected, object)
    }

    /// The same for those of `below` alone.
    pub(crate) fn below(&self, object: &Object) -> Result<KVVec<usize>> {
        addresses(&matched(&self.below, object)?, object)
    }
}

fn addresses(set: &BitmapVec, object: &Object) -> Result<KVVec<usize>> {
    memory::collect(members(set).map(|index| object.functions()[index].address()))
}

/// Returns the functions that `entries` leave in a set, taken in order.
fn matched(entries: &[Entry<'_>], object: &Object) -> Result<BitmapVec> {
    // With a bit to spare, a search may start after the last function.
    let mut set = BitmapVec::new(object.functions().len() + 1, GFP_KERNEL)?;
    for entry in entries {
        find_in(object, entry, |index| {
            match entry.function.negated {
                true => set.clear_bit(index),
                false => set.set_bit(index),
            }
            false
        });
    }
    Ok(set)
}

fn members(set: &BitmapVec) -> impl Iterator<Item = usize> + '_ {
    successors(set.next_bit(0), |index| set.next_bit(index + 1))
}
