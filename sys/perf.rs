// SPDX-License-Identifier: GPL-2.0

//! Sampling counters.

use super::{cpu::PreemptOff, shims, unwind::Interrupted};

/// One overflow of a counter.
pub(crate) struct Overflow<'a> {
    pub(crate) interrupted: Interrupted<'a>,
    /// All that the counter has counted.
    pub(crate) count: u64,
    /// Whether the kernel counts it, and not the processor.
    pub(crate) is_software: bool,
    /// When it was due by `CLOCK_MONOTONIC`, if it is a timer.
    pub(crate) expiry_ns: u64,
    /// The overflows since the last tick. None if perf now holds back the next ones for a while.
    pub(crate) interrupts: Option<u64>,
}

/// What a counter is to do after an overflow.
#[cfg_attr(not(CONFIG_PERF_EVENTS), expect(dead_code))]
#[derive(Default)]
pub(crate) struct Adjustment {
    /// A new period, in events or nanoseconds.
    pub(crate) period: Option<u64>,
    /// Whether to start [`Overflow::interrupts`] again, in place of a tick that has not come.
    pub(crate) forgive_interrupts: bool,
}

/// Takes samples, in an interrupt, an NMI or where a software event happens.
pub(crate) trait Sampler {
    fn sample(preempt: &PreemptOff, overflow: Overflow<'_>) -> Adjustment;
}

/// Returns the length of a tick, by which perf throttles.
pub(crate) fn tick_ns() -> u64 {
    shims::rust_fprof_tick_ns.into()
}

#[cfg(CONFIG_PERF_EVENTS)]
mod present {
    use super::*;
    use crate::sys::{cpu::CpuId, exports, internals::perf_event::Pacing};
    use kernel::{
        bindings,
        error::{from_err_ptr, to_result},
        prelude::*,
    };

    /// Fails unless perf would let the running task sample whole CPUs.
    pub(crate) fn check_permission() -> Result {
        to_result(shims::rust_fprof_may_sample())
    }

    /// A counter that samples one CPU.
    pub(crate) struct Counter(*mut exports::perf_event);

    // SAFETY: Any task can release a counter.
    unsafe impl Send for Counter {}

    impl Counter {
        /// Starts to sample `cpu`, which must be online, every `period` events or nanoseconds.
        /// The event is given by its `type` and `config`.
        pub(crate) fn new<T: Sampler>(
            (kind, config): (u32, u64),
            period: u64,
            cpu: CpuId,
        ) -> Result<Self> {
            // SAFETY: The handler needs no data, and `drop` stops it before the module can go.
            let event = unsafe {
                shims::rust_fprof_counter_create(kind, config, period, cpu.into(), overflow::<T>)
            };
            let counter = Self(from_err_ptr(event)?);
            // Unlike the system call, that accepts a PMU without an interrupt. And the counter
            // stays off if other pinned events have all of the processor's.
            //
            // SAFETY: We own the event.
            let can_sample = unsafe { shims::rust_fprof_counter_can_sample(counter.0) };
            can_sample.then_some(counter).ok_or(EBUSY)
        }
    }

    impl Drop for Counter {
        fn drop(&mut self) {
            // SAFETY: We own the event.
            unsafe { exports::perf_event_release_kernel(self.0) };
        }
    }

    /// # Safety
    ///
    /// Only perf may call this, for a valid `event` and with the `regs` that it interrupted.
    unsafe extern "C" fn overflow<T: Sampler>(
        event: *mut exports::perf_event,
        _data: *mut exports::perf_sample_data,
        regs: *mut bindings::pt_regs,
    ) {
        // SAFETY: The caller promises the arguments, and perf has preemption off.
        let (preempt, regs, pacing, count, is_software) = unsafe {
            let count = shims::rust_fprof_counter_count(event);
            let is_software = shims::rust_fprof_counter_is_software(event);
            (
                PreemptOff::assume(),
                &*regs,
                Pacing::new(event),
                count,
                is_software,
            )
        };
        let overflow = Overflow {
            interrupted: Interrupted(regs),
            count,
            is_software,
            expiry_ns: pacing.expiry_ns(),
            interrupts: pacing.interrupts(),
        };
        let adjustment = T::sample(preempt, overflow);
        if let Some(period) = adjustment.period {
            pacing.set_period(period);
        }
        if adjustment.forgive_interrupts {
            pacing.forgive_interrupts();
        }
    }
}

#[cfg(not(CONFIG_PERF_EVENTS))]
mod absent {
    use super::*;
    use crate::sys::{cpu::CpuId, errno};
    use kernel::prelude::*;

    pub(crate) fn check_permission() -> Result {
        Ok(())
    }

    /// This kernel has no counters.
    pub(crate) enum Counter {}

    impl Counter {
        pub(crate) fn new<T: Sampler>(
            _event: (u32, u64),
            _period: u64,
            _cpu: CpuId,
        ) -> Result<Self> {
            // Otherwise all that only `T` uses would be reported as dead code.
            let _ = T::sample;
            Err(errno::not_supported())
        }
    }
}

#[cfg(not(CONFIG_PERF_EVENTS))]
pub(crate) use absent::{check_permission, Counter};
#[cfg(CONFIG_PERF_EVENTS)]
pub(crate) use present::{check_permission, Counter};
