// SPDX-License-Identifier: GPL-2.0

//! Where a run's choice of functions comes from: its own lists, or ftrace's.

use super::{
    catalog::Catalog,
    list::{Key, List},
    rules::{Rule, Rules},
    settings::Settings,
};
use crate::sys::{symbol, tracefs::Mount};
use kernel::prelude::*;

/// A `filter` and a `notrace`.
#[derive(Default)]
pub(super) struct Lists {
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

    fn is_everything(&self) -> bool {
        self.notrace.is_empty() && self.filter.entries().all(|entry| entry == b"*")
    }

    pub(super) fn rules(&self) -> Result<Rules<'_>> {
        Rules::new(&self.filter, &self.notrace)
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
            // This is a module that is not loaded yet, or else a trigger such as `traceoff`.
            _ if line.contains(&b':') => {
                Rule::parse(line).map_or(Ok(()), |_| list.push_parts(&[line]))?;
            }
            (_, (name, [])) => list.push_parts(&[name, b":mod:!"])?,
            (_, (name, module)) => list.push_parts(&[name, b":mod:", module])?,
        }
    }
    Ok(list)
}

/// Where a run's choice of functions comes from.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Source {
    /// `filter` and `notrace`.
    Settings,
    /// A copy of ftrace's global lists.
    GlobalCopy,
    /// ftrace's global lists, as they change. The run can reach every function.
    Global,
}

impl Source {
    /// Returns the value of `global_filter` in `status`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Settings => "unused",
            Self::GlobalCopy => "copied",
            Self::Global => "followed",
        }
    }
}

/// A run's choice of functions.
pub(super) struct Selection {
    pub(super) source: Source,
    pub(super) lists: Lists,
}

impl Selection {
    pub(super) fn new(settings: &Settings, tracefs: &Mount, can_share: bool) -> Result<Self> {
        let own = Lists {
            filter: settings.list(Key::Filter).try_clone()?,
            notrace: settings.list(Key::Notrace).try_clone()?,
        };
        let (source, lists) = if !own.filter.is_empty() || !own.notrace.is_empty() {
            (Source::Settings, own)
        } else if can_share {
            (Source::Global, Lists::default())
        } else {
            (Source::GlobalCopy, Lists::from_global(tracefs)?)
        };
        Ok(Self { source, lists })
    }

    pub(super) fn is_everything(&self) -> bool {
        self.lists.is_everything()
    }

    /// Returns whether the run may select nothing yet, since it waits for a module.
    pub(super) fn awaits_module(&self, catalog: &Catalog) -> bool {
        let mut rules = self.lists.filter.entries().filter_map(Rule::parse);
        self.source == Source::GlobalCopy && rules.any(|rule| !rule.matches_any(catalog))
    }

    /// Returns whether this is a copy of global lists that have changed since.
    pub(super) fn is_outdated(&self, tracefs: &Mount) -> Result<bool> {
        if self.source != Source::GlobalCopy {
            return Ok(false);
        }
        let (copy, now) = (&self.lists, Lists::from_global(tracefs)?);
        Ok(copy.filter.entries().ne(now.filter.entries())
            || copy.notrace.entries().ne(now.notrace.entries()))
    }
}
