// SPDX-License-Identifier: GPL-2.0

//! Sampling counters.

use super::{
    cpu::{CpuId, Pinned},
    unwind::Interrupted,
};
use kernel::prelude::*;

/// What a counter counts.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Source {
    /// The processor's cycles, which can interrupt any code.
    Cycles,
    /// A timer, which waits until interrupts are on.
    CpuClock,
}

impl Source {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cycles => "cycles",
            Self::CpuClock => "cpu-clock",
        }
    }
}

/// Takes samples, in an interrupt or an NMI.
pub(crate) trait Sampler {
    /// If `throttled`, perf holds back the next samples for a while.
    fn sample(pin: &Pinned, interrupted: Interrupted<'_>, throttled: bool);
}

#[cfg(CONFIG_PERF_EVENTS)]
mod present {
    use super::{super::shims, *};
    use kernel::{bindings, error::from_err_ptr};

    /// A counter that samples one CPU.
    pub(crate) struct Counter(*mut bindings::perf_event);

    // SAFETY: Any task can release a counter.
    unsafe impl Send for Counter {}

    impl Counter {
        /// Starts to sample `cpu`, which must be online, `hz` times a second.
        pub(crate) fn new<T: Sampler>(source: Source, hz: u32, cpu: CpuId) -> Result<Self> {
            let (cycles, cpu) = (source == Source::Cycles, cpu.number() as c_int);
            // SAFETY: The handler needs no data, and `drop` stops it before the module can go.
            let event =
                unsafe { shims::rust_fprof_counter_create(cycles, hz.into(), cpu, overflow::<T>) };
            let counter = Self(from_err_ptr(event)?);
            // It stays off if other pinned events have all of the processor's counters.
            //
            // SAFETY: We own the event.
            let running = unsafe { shims::rust_fprof_counter_running(counter.0) };
            running.then_some(counter).ok_or(EBUSY)
        }
    }

    impl Drop for Counter {
        fn drop(&mut self) {
            // SAFETY: We own the event.
            unsafe { shims::perf_event_release_kernel(self.0) };
        }
    }

    /// # Safety
    ///
    /// Only perf may call this, for a valid `event` and with the `regs` that it interrupted.
    unsafe extern "C" fn overflow<T: Sampler>(
        event: *mut bindings::perf_event,
        _data: *mut c_void,
        regs: *mut bindings::pt_regs,
    ) {
        // SAFETY: The caller promises the arguments, and an interrupt is not preempted.
        unsafe {
            let throttled = shims::rust_fprof_counter_throttled(event);
            T::sample(Pinned::assume(), Interrupted(&*regs), throttled);
        }
    }
}

#[cfg(CONFIG_PERF_EVENTS)]
pub(crate) use present::Counter;

/// This kernel has no counters.
#[cfg(not(CONFIG_PERF_EVENTS))]
pub(crate) enum Counter {}

#[cfg(not(CONFIG_PERF_EVENTS))]
impl Counter {
    pub(crate) fn new<T: Sampler>(_source: Source, _hz: u32, _cpu: CpuId) -> Result<Self> {
        Err(super::errno::not_supported())
    }
}
