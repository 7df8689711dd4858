// SPDX-License-Identifier: GPL-2.0

//! The clocks that hooks read.

use super::{arch, cpu::PreemptOff, shims};
use core::num::NonZeroU32;
use kernel::bindings;

/// A clock that can be read in any context, without calling traceable code.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Clock {
    /// The processor's counter, at this many kHz.
    Raw(NonZeroU32),
    /// The scheduler's nanoseconds, which may differ a little between CPUs.
    Local,
}

impl Clock {
    /// Returns the cheapest clock that can be trusted.
    pub(crate) fn best() -> Self {
        arch::stable_ticks_khz().map_or(Self::Local, Self::Raw)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Raw(_) => arch::TICKS_NAME,
            Self::Local => "local",
        }
    }

    #[inline(always)]
    pub(crate) fn now(self, _preempt: &PreemptOff) -> u64 {
        match self {
            Self::Raw(_) => Self::raw_now(),
            Self::Local => local_ns(),
        }
    }

    /// Reads [`Self::Raw`].
    #[inline(always)]
    pub(crate) fn raw_now() -> u64 {
        arch::ticks()
    }
}

/// Reads the scheduler's clock, as `local_clock()` does. It does not jump, and is not traceable.
#[inline(always)]
pub(crate) fn local_ns() -> u64 {
    shims::rust_fprof_local_clock()
}

/// Reads `CLOCK_MONOTONIC` in any context. The clock source may be traceable.
pub(crate) fn monotonic_ns() -> u64 {
    // SAFETY: The function has no preconditions.
    unsafe { bindings::ktime_get_mono_fast_ns() }
}

/// The same for `CLOCK_REALTIME`.
pub(crate) fn real_ns() -> u64 {
    // SAFETY: The function has no preconditions.
    unsafe { bindings::ktime_get_real_fast_ns() }
}
