// SPDX-License-Identifier: GPL-2.0 OR MIT

//! How long one CPU waits for its next sample.

use super::local64::Local64;

/// The first period of a rate that adapts. It gives about 500 samples in 50 ms.
pub const FIRST_PERIOD_NS: u64 = 100_000;

/// Each period is longer than the last by this fraction, which gives 5,000 samples in a second.
const GROWTH: u64 = 4096;

/// The periods of a run, in nanoseconds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Periods {
    /// The one that it starts with.
    pub first: u64,
    /// The one that it settles at.
    pub last: u64,
}

/// Numbers that have no rhythm in common with a workload.
#[derive(Default)]
pub struct Random(Local64);

impl Random {
    /// Returns the next one below `limit`, which must fit in 32 bits.
    #[inline(always)]
    pub fn below(&self, limit: u64) -> u64 {
        let random = self.0.load().wrapping_mul(0x5851_f42d_4c95_7f2d);
        self.0.store(random.wrapping_add(0x1405_7b7e_f767_814f));
        (random >> 32).wrapping_mul(limit) >> 32
    }
}

/// One CPU's place between the [`Periods`].
#[derive(Default)]
pub struct Pace {
    period: Local64,
    random: Random,
}

impl Pace {
    /// Returns the mean of the periods around now.
    #[inline(always)]
    pub fn period(&self, periods: Periods) -> u64 {
        self.period.load().max(periods.first)
    }

    /// Returns the next period. It is up to a quarter off the mean, or work that repeats at a
    /// multiple of it would always be sampled in the same place.
    pub fn next(&self, periods: Periods, throttled: bool) -> u64 {
        let period = self.period(periods);
        let growth = if throttled { period } else { period / GROWTH };
        self.period
            .store(period.saturating_add(growth).min(periods.last));

        let offset = self.random.below(period / 2);
        period.wrapping_sub(period / 4).wrapping_add(offset)
    }
}
