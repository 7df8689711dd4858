// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Which of one CPU's waits or events are worth a callchain.
//!
//! One that is at least as large as a threshold always is. A smaller one is with a chance in
//! proportion to its size, and then stands for the whole threshold, so sums stay right on average.
//! The threshold follows how far the callchains are ahead of the rate that they may have.

use super::{frames::not_negative, local64::Local64, pace::Random};

/// The threshold doubles with each so many callchains that are ahead of time.
pub const BURST: u64 = 256;
/// How often it can double. Threads that take turns need a threshold of a period for each of them.
pub const DOUBLINGS: u64 = 22;

/// The lowest threshold for a wait. The highest is then 4.2 s, which fits in 32 bits.
pub const SHORTEST_WAIT_NS: u64 = 1000;

/// That a [`Gate`] has let something pass, with the threshold that it had.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Pass(pub u64);

impl Pass {
    /// Returns what the wait or the event stands for.
    #[inline(always)]
    pub fn weight(self, size: u64) -> u64 {
        size.max(self.0)
    }
}

/// One CPU's gate. Its uses must not interrupt each other.
#[derive(Default)]
pub struct Gate {
    /// When the callchains so far would have been taken, at one in each period.
    due: Local64,
    random: Random,
}

impl Gate {
    /// Decides about something of `size`. In the long run one passes in each `period`, and the
    /// threshold is never below `lowest`.
    #[inline(always)]
    pub fn admit(&self, size: u64, lowest: u64, period: u64, now: u64) -> Option<Pass> {
        let step = period.wrapping_mul(BURST);
        let ahead = not_negative(self.due.load().wrapping_sub(now));
        let ahead = ahead.min(step.wrapping_mul(DOUBLINGS));
        let threshold = lowest.wrapping_shl(ahead.checked_div(step)? as u32);
        (size > self.random.below(threshold)).then(|| {
            self.due.store(now.wrapping_add(ahead).wrapping_add(period));
            Pass(threshold)
        })
    }
}
