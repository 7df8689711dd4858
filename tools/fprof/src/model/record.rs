// SPDX-License-Identifier: MIT

//! What was measured of one function, whatever path its calls were on.

use super::{Histogram, PartKind, Stats};
use std::ops::Index;

/// The times that [`Stats`] do not tell apart, or leave out.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Parts([u64; PartKind::ALL.len()]);

impl Parts {
    /// Adds to one of them.
    pub fn add(&mut self, kind: PartKind, ns: u64) {
        self.0[kind as usize] = self[kind].saturating_add(ns);
    }
}

impl Index<PartKind> for Parts {
    type Output = u64;

    fn index(&self, kind: PartKind) -> &u64 {
        &self.0[kind as usize]
    }
}

/// The calls of one function.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Record {
    /// Their sums, in nanoseconds.
    pub stats: Stats,
    /// Their durations, if the run kept them.
    pub histogram: Histogram,
    /// Their time off the CPU, in open calls, and in hooks.
    pub parts: Parts,
    /// Whether a view left out some of the calls or of their time. Single durations are then unknown.
    pub is_partial: bool,
}

impl Record {
    /// The sum of squares of calls whose spread is not known. Sums saturate, so it stays.
    pub const UNKNOWN_SQUARES: u128 = u128::MAX;

    /// Returns the variance of the durations, which text may lack.
    pub fn variance(&self) -> Option<u128> {
        (self.stats.squares != Self::UNKNOWN_SQUARES).then(|| self.stats.variance())
    }

    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.stats.merge(&other.stats);
        self.histogram.merge(&other.histogram);
        for kind in PartKind::ALL {
            self.parts.add(kind, other.parts[kind]);
        }
        if self.is_partial || other.is_partial {
            self.make_partial();
        }
    }

    /// Forgets the durations of single calls.
    pub fn make_partial(&mut self) {
        self.is_partial = true;
        self.histogram = Histogram::default();
    }

    /// Returns the sums as views show them: with open calls, and with self time on the CPU only.
    pub fn whole(&self) -> Stats {
        let (stats, parts) = (self.stats, &self.parts);
        let own = stats.self_time.saturating_add(parts[PartKind::OpenSelf]);
        Stats {
            total: stats.total.saturating_add(parts[PartKind::Open]),
            self_time: own.saturating_sub(parts[PartKind::OffCpuSelf]),
            ..stats
        }
    }

    /// Takes the time off the CPU out of the sums.
    pub fn keep_on_cpu(&mut self) {
        let (off_cpu, subtracted) = (
            self.parts[PartKind::OffCpu],
            self.parts[PartKind::Subtracted],
        );
        if off_cpu > 0 {
            self.stats = self.whole();
            self.stats.total = self
                .stats
                .total
                .saturating_sub(off_cpu)
                .max(self.stats.self_time);
            self.parts = Parts::default();
            self.parts.add(PartKind::Subtracted, subtracted);
            self.make_partial();
        }
    }

    /// Estimates a percentile.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        self.quantile(10 * u16::from(percent))
    }

    /// The same in thousandths. It cannot lie outside the exact extremes.
    pub fn quantile(&self, per_mille: u16) -> Option<u64> {
        let estimate = self.histogram.quantile(per_mille)?;
        Some(estimate.min(self.stats.max).max(self.stats.min))
    }
}
