// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The statistics of one function's calls.

use super::{clock::TickRate, wide::div_rem};

/// Sums over a set of calls, in clock ticks or in nanoseconds.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Stats {
    /// Calls that began.
    pub hits: u64,
    /// Calls that returned. The fields below cover only these.
    pub finished: u64,
    /// The sum of the durations.
    pub total: u64,
    /// The part of `total` outside profiled callees.
    pub self_time: u64,
    /// The shortest duration, or 0 if no call finished.
    pub min: u64,
    /// The longest duration.
    pub max: u64,
    /// The sum of the squared durations. It is at most `total` squared, so it cannot wrap.
    pub squares: u128,
}

impl Stats {
    /// Calls of which only the number is known.
    pub fn untimed(hits: u64) -> Self {
        Self {
            hits,
            ..Self::default()
        }
    }

    /// Adds the calls of `other`. Sums saturate, since a file can hold any numbers.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.min = match (self.finished, other.finished) {
            (_, 0) => self.min,
            (0, _) => other.min,
            _ => self.min.min(other.min),
        };
        self.max = self.max.max(other.max);
        self.hits = self.hits.saturating_add(other.hits);
        self.finished = self.finished.saturating_add(other.finished);
        self.total = self.total.saturating_add(other.total);
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.squares = self.squares.saturating_add(other.squares);
    }

    /// The mean duration, rounded down.
    pub fn average(&self) -> u64 {
        self.total.checked_div(self.finished).unwrap_or(0)
    }

    /// The sample variance of the durations, rounded down.
    pub fn variance(&self) -> u128 {
        match self.finished {
            0 | 1 => 0,
            finished => div_rem(self.squared_deviations(), finished - 1).0,
        }
    }

    /// Makes the total longer by `extra`, and keeps the variance.
    pub fn lengthened(self, extra: u64) -> Self {
        let total = self.total.saturating_add(extra);
        let mut longer = Self { total, ..self };
        longer.squares = match extra {
            0 => self.squares,
            _ => (self.squared_deviations()).saturating_add(longer.squares_if_all_equal()),
        };
        longer
    }

    /// Converts from the ticks of a clock of `rate` to nanoseconds.
    pub fn to_ns(self, rate: TickRate) -> Self {
        let mut converted = Self {
            total: rate.to_ns(self.total),
            self_time: rate.to_ns(self.self_time),
            min: rate.to_ns(self.min),
            max: rate.to_ns(self.max),
            ..self
        };
        // Scaling `squares` itself would turn the rounding of a large total into variance.
        converted.squares = rate
            .scale(rate.scale(self.squared_deviations()))
            .saturating_add(converted.squares_if_all_equal());
        converted
    }

    fn squares_if_all_equal(&self) -> u128 {
        let total = u128::from(self.total);
        div_rem(total * total, self.finished).0
    }

    fn squared_deviations(&self) -> u128 {
        self.squares.saturating_sub(self.squares_if_all_equal())
    }
}
