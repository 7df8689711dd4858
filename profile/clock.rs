// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The ticks of the clock that times calls, and its jumps.

use super::{frames::not_negative, local64::Local64, unlikely, wide::mul_div};
use core::num::NonZeroU32;

const NS_PER_MS: u64 = 1_000_000;

/// One moment, by the clock that hooks read, which is cheap but can jump.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Timestamp {
    /// The reading.
    pub ticks: u64,
    /// How far that is ahead of `local_clock()`, which the kernel keeps continuous. It wraps.
    pub skew: u64,
}

/// One CPU's [`Timestamp::skew`]. It is measured again after a millisecond, and so after any jump.
#[derive(Default)]
pub struct Skew {
    measured_at: Local64,
    ticks: Local64,
}

impl Skew {
    /// Completes a reading that has just been taken.
    #[inline(always)]
    pub fn stamp(
        &self,
        rate: TickRate,
        ticks: u64,
        local_clock: impl FnOnce() -> u64,
    ) -> Timestamp {
        if ticks.wrapping_sub(self.measured_at.load()) > rate.khz.get().into() {
            unlikely();
            self.ticks
                .store(ticks.wrapping_sub(mul_fixed(local_clock(), rate.ticks_per_ns)));
            self.measured_at.store(ticks);
        }
        let skew = self.ticks.load();
        Timestamp { ticks, skew }
    }
}

/// How fast a clock ticks.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct TickRate {
    khz: NonZeroU32,
    /// With 32 binary places, as is the next.
    ns_per_tick: u64,
    ticks_per_ns: u64,
}

impl TickRate {
    /// A clock that counts nanoseconds.
    pub const NANOSECONDS: Self = Self::from_khz(NonZeroU32::new(NS_PER_MS as u32).unwrap());

    /// A clock of `khz` ticks per millisecond.
    pub const fn from_khz(khz: NonZeroU32) -> Self {
        Self {
            khz,
            ns_per_tick: (NS_PER_MS << 32) / khz.get() as u64,
            ticks_per_ns: ((khz.get() as u64) << 32) / NS_PER_MS,
        }
    }

    /// Converts exactly, rounding down.
    pub fn to_ns(self, ticks: u64) -> u64 {
        u64::try_from(self.scale(ticks.into())).unwrap_or(u64::MAX)
    }

    /// Converts without dividing, for hooks. The result is low by a few parts in 10^9 at most.
    #[inline(always)]
    pub fn to_ns_roughly(self, ticks: u64) -> u64 {
        mul_fixed(ticks, self.ns_per_tick)
    }

    /// Returns how far the ticks jumped between two moments, wrapping if it was backwards.
    ///
    /// A TSC restarts after a suspend, and one that has become unstable differs between CPUs.
    /// Steps below a millisecond and drift below a thousandth are left alone: the two clocks are
    /// not read at the same instant, and NTP may steer one of them.
    #[inline(always)]
    pub fn jump(self, then: Timestamp, now: Timestamp) -> u64 {
        let jump = now.skew.wrapping_sub(then.skew);
        let (size, step) = ((jump as i64).unsigned_abs(), u64::from(self.khz.get()));
        let elapsed = || not_negative(now.ticks.wrapping_sub(then.ticks).wrapping_sub(jump));
        if size > step && size > elapsed() / 1024 {
            jump
        } else {
            0
        }
    }

    /// Returns the ticks between two moments, without any [jump](Self::jump).
    #[inline(always)]
    pub fn elapsed(self, then: Timestamp, now: Timestamp) -> u64 {
        let ticks = now.ticks.wrapping_sub(then.ticks);
        // One CPU's clock can be a little behind another's.
        not_negative(ticks.wrapping_sub(self.jump(then, now)))
    }

    pub(super) fn scale(self, ticks: u128) -> u128 {
        mul_div(ticks, NS_PER_MS, self.khz.get().into())
    }
}

/// Multiplies by a factor that has 32 binary places.
#[inline(always)]
fn mul_fixed(value: u64, factor: u64) -> u64 {
    (u128::from(value).wrapping_mul(factor.into()) >> 32) as u64
}
