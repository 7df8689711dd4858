// SPDX-License-Identifier: GPL-2.0

//! Where a run's choice of functions comes from: its own lists, or ftrace's.

use crate::{
    profile::{
        filter::{Entry, KERNEL},
        setting::Setting,
    },
    run::{
        settings::{List, Settings},
        symbols::{self, Catalog, Object, Rules},
    },
    sys::{internals::Mount, symbol},
};
use kernel::prelude::*;

/// A `filter` and a `notrace`.
#[derive(Default)]
struct Lists {
    filter: List,
    notrace: List,
}

impl Lists {
    /// Takes a copy of `set_ftrace_filter` and `set_ftrace_notrace`.
    fn from_global(tracefs: &Mount) -> Result<Self> {
        Ok(Self {
            filter: global_list(tracefs, c"set_ftrace_filter")?,
            notrace: global_list(tracefs, c"set_ftrace_notrace")?,
        })
    }
}

/// Turns one of ftrace's lists into ours.
fn global_list(tracefs: &Mount, file: &CStr) -> Result<List> {
    const EXPECTED_BYTES: usize = 64 << 10;

    let mut list = List::default();
    for line in tracefs
        .read(file, EXPECTED_BYTES)?
        .split(|byte| *byte == b'\n')
    {
        match (line, symbol::split_module(line)) {
            ([] | [b'#', ..], _) => {}
            // A trigger such as `traceoff` selects nothing, unlike a module that is not loaded yet.
            _ if Entry::parse(line).has_command() => {}
            _ if line.contains(&b':') => list.push_parts(&[line])?,
            (_, (name, [])) => list.push_parts(&[name, b":mod:", KERNEL.as_bytes()])?,
            (_, (name, module)) => list.push_parts(&[name, b":mod:", module])?,
        }
    }
    Ok(list)
}

/// Where a run's choice of functions comes from.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Source {
    /// `filter` and `notrace`.
    Settings,
    /// A copy of ftrace's global lists.
    GlobalCopy,
    /// ftrace's global lists, as they change. The run can reach every function.
    Global,
}

impl Source {
    /// Returns the value of `global_filter` in `status`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Settings => "unused",
            Self::GlobalCopy => "copied",
            Self::Global => "followed",
        }
    }
}

/// A run's choice of functions.
pub(crate) struct FunctionFilter {
    source: Source,
    lists: Lists,
    below: List,
}

impl FunctionFilter {
    pub(crate) fn new(settings: &Settings, tracefs: &Mount, can_share: bool) -> Result<Self> {
        let own = Lists {
            filter: settings.list(Setting::Filter).try_clone()?,
            notrace: settings.list(Setting::Notrace).try_clone()?,
        };
        let (source, lists) = if !own.filter.is_empty() || !own.notrace.is_empty() {
            (Source::Settings, own)
        } else if can_share && settings.list(Setting::Below).is_empty() {
            (Source::Global, Lists::default())
        } else {
            (Source::GlobalCopy, Lists::from_global(tracefs)?)
        };
        Ok(Self {
            source,
            lists,
            below: settings.list(Setting::Below).try_clone()?,
        })
    }

    pub(crate) fn is_everything(&self) -> bool {
        let Lists { filter, notrace } = &self.lists;
        notrace.is_empty() && filter.entries().all(|entry| entry == b"*")
    }

    pub(crate) fn source(&self) -> Source {
        self.source
    }

    pub(crate) fn rules(&self) -> Result<Rules<'_>> {
        Rules::new(
            self.lists.filter.entries(),
            self.lists.notrace.entries(),
            self.below.entries(),
        )
    }

    /// Returns whether the run may select nothing yet, since it waits for a module.
    pub(crate) fn awaits_module(&self, catalog: &Catalog) -> bool {
        let mut entries = self.lists.filter.entries().map(Entry::parse);
        entries.any(|entry| match self.source {
            Source::GlobalCopy => !symbols::matches_any(&entry, catalog),
            Source::Settings | Source::Global => symbols::awaits_module(&entry, catalog),
        })
    }

    /// Returns the addresses of the functions of `below` in `objects`, unless it is empty.
    pub(crate) fn below<'a>(
        &self,
        objects: impl Iterator<Item = &'a Object>,
    ) -> Result<Option<KVVec<usize>>> {
        if self.below.is_empty() {
            return Ok(None);
        }
        let (rules, mut addresses) = (self.rules()?, KVVec::new());
        for object in objects {
            addresses.extend_from_slice(&rules.below(object)?, GFP_KERNEL)?;
        }
        Ok(Some(addresses))
    }

    /// Returns whether this is a copy of global lists that have changed since.
    pub(crate) fn is_outdated(&self, tracefs: &Mount) -> Result<bool> {
        if self.source != Source::GlobalCopy {
            return Ok(false);
        }
        let (copy, now) = (&self.lists, Lists::from_global(tracefs)?);
        Ok(copy.filter.entries().ne(now.filter.entries())
            || copy.notrace.entries().ne(now.notrace.entries()))
    }
}
