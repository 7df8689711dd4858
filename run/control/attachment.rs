// SPDX-License-Identifier: GPL-2.0

//! Keeping the selected functions hooked, as modules come and go.

use crate::{
    run::{
        filter::{FunctionFilter, Source},
        symbols::{Catalog, Object},
    },
    sys::{
        hook::{Attachment, Backend, Reach},
        hotplug,
        module::Section,
        tracefs::error_log::refuse,
    },
};
use core::ops::Range;
use kernel::prelude::*;

/// The functions that a run selects in one object.
struct Selected {
    text: Range<usize>,
    section: Section,
    is_module: bool,
    count: usize,
    /// Empty if the backend reaches them without being told.
    addresses: KVVec<usize>,
}

/// A run's hook on its functions.
pub(super) struct HookedFunctions {
    backend: Backend,
    filter: FunctionFilter,
    selected: KVVec<Selected>,
    /// There is none while no function is selected: ftrace takes an empty filter for everything.
    attachment: Option<KBox<dyn Attachment>>,
    missed_by_dropped: u64,
}

impl HookedFunctions {
    /// Selects the functions, but does not hook them yet.
    pub(super) fn select(
        backend: Backend,
        filter: FunctionFilter,
        catalog: &Catalog,
    ) -> Result<Self> {
        let mut hooked = Self {
            backend,
            filter,
            selected: KVVec::new(),
            attachment: None,
            missed_by_dropped: 0,
        };
        hooked.select_in(catalog.objects().iter().map(|object| &**object))?;
        if hooked.count() == 0 && !hooked.filter.awaits_module(catalog) {
            return Err(refuse!(EINVAL, "the filters leave no function to profile"));
        }
        Ok(hooked)
    }

    /// Returns how many functions can be reached.
    pub(super) fn count(&self) -> usize {
        self.selected.iter().map(|selected| selected.count).sum()
    }

    /// Returns how many of them are in the object whose code is `text`.
    pub(super) fn count_in(&self, text: &Range<usize>) -> usize {
        let selected = self.selected.iter().find(|selected| selected.text == *text);
        selected.map_or(0, |selected| selected.count)
    }

    pub(super) fn filter(&self) -> &FunctionFilter {
        &self.filter
    }

    /// Returns about how much memory the addresses take, here and in the kernel.
    pub(super) fn bytes(&self) -> usize {
        let addresses = self
            .selected
            .iter()
            .map(|selected| selected.addresses.len());
        addresses.sum::<usize>() * (size_of::<usize>() + self.backend.bytes_per_address)
    }

    /// Returns how the backend reaches all that is selected, if it needs no addresses for that.
    fn open_reach(&self) -> Option<Reach<'static>> {
        let everything = self.backend.reaches_everything && self.filter.is_everything();
        match self.filter.source() {
            Source::Global => Some(Reach::GlobalFilter),
            _ => everything.then_some(Reach::Everything),
        }
    }

    fn select_in<'a>(&mut self, objects: impl Iterator<Item = &'a Object>) -> Result {
        let by_address = self.open_reach().is_none();
        let rules = self.filter.rules()?;
        for object in objects {
            let addresses = if by_address {
                rules.select(object)?
            } else {
                KVVec::new()
            };
            let selected = Selected {
                text: object.text().clone(),
                section: object.section(),
                is_module: !object.module().is_empty(),
                count: if by_address {
                    addresses.len()
                } else {
                    object.functions().len()
                },
                addresses,
            };
            if selected.count != 0 {
                self.selected.push(selected, GFP_KERNEL)?;
            }
        }
        Ok(())
    }

    /// Keeps CPUs from starting, if they could meet a function that is being patched.
    fn disable_hotplug(&self) -> Option<hotplug::Disabled> {
        let follows_filter = self.filter.source() == Source::Global;
        let has_kernel = self.selected.iter().any(|selected| !selected.is_module);
        (follows_filter || has_kernel).then(hotplug::Disabled::for_patching)?
    }

    /// Hooks what [`Self::select`] selected, and all of `decoys`.
    pub(super) fn attach(&mut self, decoys: Option<&Object>) -> Result {
        let _hotplug = self.disable_hotplug();
        if let Some(reach) = self.open_reach() {
            self.attachment = Some((self.backend.attach)(reach)?);
            return Ok(());
        }

        // Each addition patches the kernel, so as much as can be is added at once. An init section
        // stays apart, to be removed while its module stays.
        let backend = self.backend;
        let is_apart = |selected: &&Selected| match backend.largest_shared_module {
            _ if selected.section == Section::Init => true,
            Some(limit) => !selected.is_module || selected.count > limit,
            None => false,
        };
        let mut together = KVVec::new();
        for selected in self.selected.iter().filter(|selected| !is_apart(selected)) {
            together.extend_from_slice(&selected.addresses, GFP_KERNEL)?;
        }
        for decoy in decoys.into_iter().flat_map(Object::functions) {
            let is_in =
                |selected: &Selected| selected.addresses.binary_search(&decoy.address()).is_ok();
            if !self.selected.iter().any(is_in) {
                together.push(decoy.address(), GFP_KERNEL)?;
            }
        }
        hook(backend, &mut self.attachment, &together)?;
        // Each addition also copies the filter, so the kernel's own functions come last.
        let mut apart = self.selected.iter().rev().filter(is_apart);
        apart.try_for_each(|selected| hook(backend, &mut self.attachment, &selected.addresses))
    }

    /// Hooks what the run selects in a new object.
    pub(super) fn add(&mut self, object: &Object) -> Result {
        let before = self.selected.len();
        self.select_in([object].into_iter())?;
        let Some(added) = self.selected.get(before) else {
            return Ok(());
        };
        hook(self.backend, &mut self.attachment, &added.addresses)
            .inspect_err(|_| self.selected.truncate(before))
    }

    /// Unhooks the object whose code is `text`.
    pub(super) fn remove(&mut self, text: &Range<usize>) {
        let index = self
            .selected
            .iter()
            .position(|selected| selected.text == *text);
        let Some(removed) = index.and_then(|index| self.selected.remove(index).ok()) else {
            return;
        };
        match &mut self.attachment {
            Some(attachment) if self.selected.is_empty() => {
                self.missed_by_dropped += attachment.missed();
                self.attachment = None;
            }
            Some(attachment) if !removed.addresses.is_empty() => {
                attachment.remove(&removed.addresses);
            }
            _ => {}
        }
    }

    pub(super) fn is_attached(&self) -> bool {
        self.attachment.is_some()
    }

    pub(super) fn trampoline(&self) -> Range<usize> {
        self.attachment
            .as_ref()
            .map_or(0..0, |current| current.trampoline())
    }

    pub(super) fn uses_fast_path(&self) -> bool {
        self.attachment
            .as_ref()
            .is_some_and(|current| current.uses_fast_path())
    }

    /// Returns [`Attachment::missed`] for the whole run.
    pub(super) fn missed(&self) -> u64 {
        self.missed_by_dropped
            + self
                .attachment
                .as_ref()
                .map_or(0, |current| current.missed())
    }
}

impl Drop for HookedFunctions {
    fn drop(&mut self) {
        if let Some(attachment) = self.attachment.take() {
            let _hotplug = self.disable_hotplug();
            drop(attachment);
        }
    }
}

fn hook(
    backend: Backend,
    attachment: &mut Option<KBox<dyn Attachment>>,
    addresses: &[usize],
) -> Result {
    match attachment {
        _ if addresses.is_empty() => {}
        Some(attachment) => attachment.add(addresses)?,
        None => *attachment = Some((backend.attach)(Reach::Only(addresses))?),
    }
    Ok(())
}
