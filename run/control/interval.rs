// SPDX-License-Identifier: GPL-2.0

//! The stretches of a run between its start, its rotations and its stop.

use crate::profile::loss::{Loss, Scope};

/// What a run counts beside its tables.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    /// By each [`Loss`]'s discriminant.
    pub(super) lost: [u64; Loss::ALL.len()],
    /// How long the selected tasks were on a CPU, if the run is metered.
    pub(crate) cpu_time_ns: u64,
    /// The sampler's part in that.
    pub(crate) sampler_time_ns: u64,
}

/// The length and the counts of an interval.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    duration_ns: u64,
    totals: Totals,
}

impl Interval {
    pub(super) fn new(duration_ns: u64, totals: Totals) -> Self {
        Self {
            duration_ns,
            totals,
        }
    }

    pub(crate) fn duration_ns(&self) -> u64 {
        self.duration_ns
    }

    pub(crate) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub(crate) fn lost(&self, loss: Loss) -> u64 {
        self.totals.lost[loss as usize]
    }

    pub(super) fn since(self, earlier: Self) -> Self {
        let (now, then) = (self.totals, earlier.totals);
        let totals = Totals {
            lost: Loss::ALL.map(|loss| match loss.scope() {
                Scope::Run => self.lost(loss),
                // fprobe's own count is racy, and can step back.
                Scope::Interval => self.lost(loss).saturating_sub(earlier.lost(loss)),
            }),
            cpu_time_ns: now.cpu_time_ns.saturating_sub(then.cpu_time_ns),
            sampler_time_ns: now.sampler_time_ns.saturating_sub(then.sampler_time_ns),
        };
        Self::new(self.duration_ns - earlier.duration_ns, totals)
    }
}
