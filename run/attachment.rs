// SPDX-License-Identifier: GPL-2.0

//! Keeping the selected functions hooked, as modules come and go.

use super::{
    catalog::Catalog,
    object::Object,
    refuse,
    selection::{Selection, Source},
};
use crate::sys::{
    hook::{Attachment, Backend, Reach},
    module::Section,
};
use core::ops::Range;
use kernel::prelude::*;

/// The functions that a run selects in one object.
struct Selected {
    text: Range<usize>,
    section: Section,
    count: usize,
    /// Empty if the backend reaches them without being told.
    addresses: KVVec<usize>,
}

/// A run's hook on its functions.
pub(super) struct Hooked {
    backend: Backend,
    pub(super) selection: Selection,
    selected: KVVec<Selected>,
    /// There is none while no function is selected: ftrace takes an empty filter for everything.
    attachment: Option<KBox<dyn Attachment>>,
    missed_by_dropped: u64,
}

impl Hooked {
    /// Selects the functions, but does not hook them yet.
    pub(super) fn select(
        backend: Backend,
        selection: Selection,
        catalog: &Catalog,
    ) -> Result<Self> {
        let mut hooked = Self {
            backend,
            selection,
            selected: KVVec::new(),
            attachment: None,
            missed_by_dropped: 0,
        };
        hooked.select_in(catalog.objects().iter().map(|object| &**object))?;
        if hooked.count() == 0 && !hooked.selection.awaits_module(catalog) {
            return Err(refuse!(EINVAL, "the filters leave no function to profile"));
        }
        Ok(hooked)
    }

    /// Returns how many functions can be reached.
    pub(super) fn count(&self) -> usize {
        self.selected.iter().map(|selected| selected.count).sum()
    }

    /// Returns how the backend reaches all that is selected, if it needs no addresses for that.
    fn open_reach(&self) -> Option<Reach<'static>> {
        let everything = self.backend.reaches_everything && self.selection.is_everything();
        match self.selection.source {
            Source::Global => Some(Reach::GlobalFilter),
            _ => everything.then_some(Reach::Everything),
        }
    }

    fn select_in<'a>(&mut self, objects: impl Iterator<Item = &'a Object>) -> Result {
        let by_address = self.open_reach().is_none();
        let rules = self.selection.lists.rules()?;
        for object in objects {
            let addresses = if by_address {
                rules.select(object)?
            } else {
                KVVec::new()
            };
            let selected = Selected {
                text: object.origin.text.clone(),
                section: object.origin.section,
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

    /// Hooks what [`Self::select`] selected.
    pub(super) fn attach(&mut self) -> Result {
        if let Some(reach) = self.open_reach() {
            self.attachment = Some((self.backend.attach)(reach)?);
            return Ok(());
        }

        // Each addition patches the kernel, so the lasting code is added at once. Init sections
        // must stay apart, to be removed while their modules stay.
        let mut lasting = KVVec::new();
        for selected in self
            .selected
            .iter()
            .filter(|selected| selected.section == Section::Core)
        {
            lasting.extend_from_slice(&selected.addresses, GFP_KERNEL)?;
        }
        hook(self.backend, &mut self.attachment, &lasting)?;
        for selected in self
            .selected
            .iter()
            .filter(|selected| selected.section == Section::Init)
        {
            hook(self.backend, &mut self.attachment, &selected.addresses)?;
        }
        Ok(())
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

    /// Unhooks the object whose code is `text`, and returns whether any of it was selected.
    pub(super) fn remove(&mut self, text: &Range<usize>) -> bool {
        let index = self
            .selected
            .iter()
            .position(|selected| selected.text == *text);
        let Some(removed) = index.and_then(|index| self.selected.remove(index).ok()) else {
            return false;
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
        true
    }

    pub(super) fn trampoline(&self) -> Range<usize> {
        self.attachment
            .as_ref()
            .map_or(0..0, |current| current.trampoline())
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
