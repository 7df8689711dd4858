// SPDX-License-Identifier: GPL-2.0

//! What `below`, `max_depth` and the keeping of single calls need of a run and of a task.

use crate::{
    profile::{
        frames::Depth,
        local64::{barrier, Local64},
        log::{Chunks, Share, Slot, CHUNK_EVENTS},
        record::Counter,
        site::Site,
        table::{slots_for, FlatTable},
    },
    run::settings::RunConfig,
    sys::{
        cpu::{self, CpuId},
        memory::Zeroed,
    },
};
use kernel::{prelude::*, sync::Arc};
use zerocopy_derive::FromZeros;

/// The functions of `below` that modules can bring during a run.
const SPARE_FUNCTIONS: usize = 8192;

/// The part that all CPUs share. Hooks change only the chunks.
pub(crate) struct Scope {
    /// A set, and so without counts. There is none if each outermost call is in scope.
    below: Option<FlatTable<Zeroed<Counter>>>,
    /// How many levels of calls count below an outermost one.
    nested_levels: usize,
    pub(super) chunks: Chunks<Zeroed<Slot>, Zeroed<Local64>>,
}

impl Scope {
    /// `below` is how many functions that setting has now, unless it is empty. The logs get
    /// `log_bytes` for each CPU that is present.
    pub(crate) fn new(
        config: &RunConfig,
        below: Option<usize>,
        log_bytes: usize,
    ) -> Result<Arc<Self>> {
        let set = |functions: usize| {
            let slots = Zeroed::new(2 * slots_for(functions + SPARE_FUNCTIONS), None)?;
            FlatTable::new(slots).ok_or(EINVAL)
        };
        let chunks = match log_bytes / (CHUNK_EVENTS * size_of::<Slot>()) {
            0 => 0,
            each => 1 + each * cpu::present().count(),
        };
        let scope = Self {
            below: below.map(set).transpose()?,
            nested_levels: config.max_depth.checked_sub(1).unwrap_or(u32::MAX as usize),
            chunks: Chunks {
                slots: Zeroed::new(chunks * CHUNK_EVENTS, None)?,
                links: Zeroed::new(chunks, None)?,
            },
        };
        Ok(Arc::new(scope, GFP_KERNEL)?)
    }

    /// Adds a function to `below`. Calls must exclude each other.
    pub(crate) fn add(&self, site: Site) -> Result {
        let added = |set: &FlatTable<_>| set.find_or_add(site.key(0)).is_some();
        self.below
            .as_ref()
            .is_none_or(added)
            .then_some(())
            .ok_or(ENOSPC)
    }

    /// Replaces functions of `below`, whose code has gone, with what the tables now call them.
    pub(crate) fn retire(&self, mut replace: impl FnMut(Site) -> Option<Site>) {
        let Some(set) = &self.below else {
            return;
        };
        for (_, key, _) in set.records() {
            // Without room, its calls so far are left out of a profile of entries.
            let _ = replace(Site::split(key).0).map(|retired| self.add(retired));
        }
        set.retire(|key| replace(Site::split(key).0).map(|retired| retired.key(1)));
    }

    /// Returns whether a call of `site` that is within no other is in scope.
    #[inline(always)]
    pub(crate) fn opens_at(&self, site: Site) -> bool {
        match &self.below {
            Some(set) => set.contains(site.key(0)),
            None => true,
        }
    }

    /// Returns whether `below` is empty.
    pub(crate) fn has_all_paths(&self) -> bool {
        self.below.is_none()
    }

    /// Takes the functions of a path from the innermost. Returns how many of them come before the
    /// first that is in scope, and how many are in scope, unless none is.
    pub(crate) fn part_of(&self, sites: impl Iterator<Item = Site>) -> Option<(usize, usize)> {
        let (mut count, mut inside) = (0usize, None);
        for site in sites.filter(|site| site.is_code()) {
            count = count.wrapping_add(1);
            inside = self.opens_at(site).then_some(count).or(inside);
        }
        let too_deep = inside?.saturating_sub(self.nested_levels.saturating_add(1));
        Some((too_deep, inside?.wrapping_sub(too_deep)))
    }

    /// Returns how many levels of calls count, with the outermost.
    pub(crate) fn levels(&self) -> usize {
        self.nested_levels.wrapping_add(1)
    }

    /// Returns the chunks that `cpu` may claim.
    pub(super) fn share_of(&self, cpu: CpuId) -> Share {
        let each = self.chunks.links.len().saturating_sub(1) / cpu::present().count();
        let rank = cpu::present().position(|present| present == cpu);
        Share::new(rank.map_or(0..0, |rank| 1 + rank * each..1 + (rank + 1) * each))
    }

    pub(super) fn bytes(&self) -> usize {
        let set = self
            .below
            .as_ref()
            .map_or(0, |set| size_of_val(set.slots()));
        set + self.chunks.slots.bytes() + self.chunks.links.bytes()
    }
}

/// How a call that begins relates to its task's [`OpenScope`].
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Position {
    Inside,
    TooDeep,
    Outside,
}

/// A task's outermost call in scope. All zeros is none.
#[derive(FromZeros)]
pub(crate) struct OpenScope {
    /// One more than its depth.
    nested_from: Local64,
    nested_levels: Local64,
    /// Its return address, and then the registers of its arguments, if calls are kept.
    pub(crate) entry: [Local64; 7],
}

impl OpenScope {
    #[inline(always)]
    pub(crate) fn position_of(&self, depth: usize) -> Position {
        let from = self.nested_from.load();
        match (depth as u64).wrapping_sub(from) {
            level if level < self.nested_levels.load() => Position::Inside,
            _ if from != 0 && depth as u64 >= from => Position::TooDeep,
            _ => Position::Outside,
        }
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.nested_from.load() != 0
    }

    #[inline(always)]
    pub(crate) fn is_at(&self, depth: Depth) -> bool {
        self.nested_from.load() == (depth.index() + 1) as u64
    }

    #[inline(always)]
    pub(super) fn open(&self, depth: Depth, scope: &Scope) {
        // In this order, an interrupt in between finds its calls too deep.
        self.nested_from.store((depth.index() + 1) as u64);
        barrier();
        self.nested_levels.store(scope.nested_levels as u64);
    }

    #[inline(always)]
    pub(super) fn close(&self) {
        self.nested_levels.store(0);
        barrier();
        self.nested_from.store(0);
    }
}
