// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What the hooks add to a call.

/// Costs have this many binary places, since a clock can tick more slowly than a hook runs.
pub const FRACTION_BITS: u32 = 8;

/// A cost is off by at least this fraction, since real code has colder caches than the decoys.
pub const LEAST_ERROR: u64 = 32;

/// The cost of one call, in clock ticks with [`FRACTION_BITS`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Cost {
    /// All of it.
    pub whole: u64,
    /// The part between the two readings of the clock, and so within the call's own duration.
    pub inner: u64,
    /// How far `whole` may be off.
    pub error: u64,
}

impl Cost {
    /// Takes the ticks of some rounds of `calls` empty calls each: without hooks, with them, and
    /// as the hooks timed them. Each list is in ascending order.
    pub fn of_rounds(plain: &[u64], hooked: &[u64], timed: &[u64], calls: u64) -> Self {
        let per_call = |rounds: &[u64]| {
            let sum = rounds.iter().sum::<u64>() << FRACTION_BITS;
            sum.checked_div(rounds.len() as u64 * calls).unwrap_or(0)
        };
        let whole = per_call(middle(hooked)).saturating_sub(per_call(middle(plain)));
        let spread = match middle(hooked) {
            [low, .., high] => per_call(&[(high - low) / 2]),
            _ => 0,
        };
        Self {
            whole,
            inner: per_call(middle(timed)).min(whole),
            error: spread.max(whole / LEAST_ERROR),
        }
    }

    /// Widens the error to cover what was measured at another time.
    pub fn checked_against(self, other: Self) -> Self {
        let error = self.error.max(self.whole.abs_diff(other.whole));
        Self { error, ..self }
    }
}

/// Leaves out the rounds that were interrupted, and as many of the fastest.
fn middle(rounds: &[u64]) -> &[u64] {
    &rounds[rounds.len() / 4..rounds.len() - rounds.len() / 4]
}
