// SPDX-License-Identifier: GPL-2.0

//! The fields that pace a sampling counter, of which perf's tick would otherwise look after two.
//!
//! A counter with a frequency keeps the tick running on every `nohz_full` CPU, so ours has a
//! period. And a CPU without a tick never has its interrupts forgiven, so perf throttles it.

use crate::sys::exports::perf_event;
use core::marker::PhantomData;

unsafe extern "C" {
    fn rust_fprof_counter_interrupts(event: *mut perf_event) -> *mut u64;
    fn rust_fprof_counter_period(event: *mut perf_event) -> *mut u64;
    fn rust_fprof_counter_expiry(event: *mut perf_event) -> u64;
}

/// A counter's `hw_perf_event`, as its overflow handler has it.
///
/// # Invariants
///
/// `event` is valid for `'a`, during which this CPU is in its overflow handler. Only the counter's
/// own CPU uses the fields.
pub(in crate::sys) struct Pacing<'a> {
    event: *mut perf_event,
    _handler: PhantomData<&'a ()>,
}

impl Pacing<'_> {
    /// # Safety
    ///
    /// The invariant must hold.
    pub(in crate::sys) unsafe fn new(event: *mut perf_event) -> Self {
        Self {
            event,
            _handler: PhantomData,
        }
    }

    /// Returns the overflows since the last tick, unless perf has stopped the counter for them.
    pub(in crate::sys) fn interrupts(&self) -> Option<u64> {
        // SAFETY: By the invariant the field is valid, and no other CPU writes it.
        let interrupts = unsafe { rust_fprof_counter_interrupts(self.event).read_volatile() };
        (interrupts != u64::MAX).then_some(interrupts)
    }

    pub(in crate::sys) fn forgive_interrupts(&self) {
        // Only the tick can start a throttled counter again, and it must find it marked so.
        if self.interrupts().is_some() {
            // SAFETY: As in `interrupts`.
            unsafe { rust_fprof_counter_interrupts(self.event).write_volatile(0) };
        }
    }

    /// Returns when a timer was due, by `CLOCK_MONOTONIC`. For any other counter it means nothing.
    pub(in crate::sys) fn expiry_ns(&self) -> u64 {
        // SAFETY: By the invariant the event is valid. The shim reads one word of a union in it.
        unsafe { rust_fprof_counter_expiry(self.event) }
    }

    /// Sets a timer's next period or a counter's one after, as `perf_adjust_period()` does.
    pub(in crate::sys) fn set_period(&self, period: u64) {
        // SAFETY: As in `interrupts`. Zero would mean a counter that does not sample.
        unsafe { rust_fprof_counter_period(self.event).write_volatile(period.max(1)) };
    }
}
