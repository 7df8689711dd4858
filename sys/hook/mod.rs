// SPDX-License-Identifier: GPL-2.0

//! Hooks on kernel functions.
//!
//! A hook has no data, and finds its run through per-CPU pointers. It can be called in any context,
//! also for a while after its attachment is dropped, and must decline the calls of any traceable
//! code that it calls itself.

#[cfg(export_patch)]
mod fgraph;
#[cfg(all(not(export_patch), CONFIG_FPROBE))]
mod fprobe;
mod ops;
mod regs;

pub(crate) use regs::Regs;

use super::{
    arch,
    cpu::{PreemptGuard, PreemptOff},
    stack::Arrival,
};
use core::ops::Range;
use kernel::prelude::*;

/// Takes each call of a function.
pub(crate) trait CallHook: 'static {
    fn call(preempt: PreemptGuard, address: usize);
}

/// Takes each call of a function, with its place on the stack.
pub(crate) trait PathHook: 'static {
    fn call(preempt: PreemptGuard, arrival: Arrival);

    /// Takes a call that the trampoline has already looked for, with its caller's `fingerprint`.
    fn missed(preempt: PreemptGuard, arrival: Arrival, fingerprint: u32);
}

/// Takes each call of a function, with its registers.
pub(crate) trait StackHook: 'static {
    fn call(preempt: PreemptGuard, address: usize, regs: Regs<'_>);
}

/// Names the hooks that get the calls which the trampolines do not count themselves.
macro_rules! behind_trampolines {
    ($counting:ty, $following:ty) => {
        #[cfg(CONFIG_X86)]
        #[allow(unsafe_code)] // Only the trampolines use the names.
        const _: () = {
            use crate::sys::{cpu::PreemptGuard, hook, stack::Arrival};

            #[no_mangle]
            extern "C" fn rust_fprof_count_miss(address: usize) {
                <$counting as hook::CallHook>::call(PreemptGuard::new(), address);
            }

            #[no_mangle]
            extern "C" fn rust_fprof_path_miss(address: usize, slot: &usize, fingerprint: u32) {
                let arrival = Arrival::at_slot(address, slot);
                <$following as hook::PathHook>::missed(PreemptGuard::new(), arrival, fingerprint);
            }
        };
    };
}
pub(crate) use behind_trampolines;

/// Takes each call of a function and, if `enter` says true, its return.
///
/// `depth` is the call's index on its task's shadow stack, or `usize::MAX` if it is too deep.
pub(crate) trait ReturnHook: 'static {
    fn enter(preempt: &PreemptOff, address: usize, depth: usize, regs: Regs<'_>) -> bool;

    /// The return may belong to an earlier attachment, and may never come.
    fn leave(preempt: &PreemptOff, regs: Regs<'_>, depth: usize);
}

/// The functions to hook.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    /// All, in modules that are loaded later too. Needs [`Backend::reaches_everything`].
    Everything,
    /// Whatever ftrace's global filter selects at the time. Needs [`Backend::shares_filter`].
    GlobalFilter,
    /// These, which are not none.
    Only(&'a [usize]),
}

/// A hook on some functions. Dropping it unhooks them.
pub(crate) trait Attachment: Send {
    /// Hooks some more, if the reach is [`Reach::Only`].
    fn add(&mut self, addresses: &[usize]) -> Result;

    /// Unhooks those of one section of a module that is leaving. Some others must remain.
    fn remove(&mut self, addresses: &[usize]);

    /// Returns the code that ftrace made to call the hook, which has no symbol, if that is known.
    fn trampoline(&self) -> Range<usize> {
        0..0
    }

    /// Returns whether calls now take the kernel's fast path, which other tracers can close.
    fn uses_fast_path(&self) -> bool {
        false
    }

    /// Returns how many calls were skipped for want of room on the shadow stack, beyond the tasks'
    /// own overrun counts.
    fn missed(&self) -> u64 {
        0
    }
}

/// One of the kernel's ways to hook functions.
#[derive(Clone, Copy)]
pub(crate) struct Backend {
    pub(crate) name: &'static str,
    pub(crate) reaches_everything: bool,
    pub(crate) shares_filter: bool,
    /// Set if modules are best kept apart from the kernel. One with more functions than this
    /// unloads slowly, unless they are added on their own.
    pub(crate) largest_shared_module: Option<usize>,
    /// What the kernel allocates for each function that is hooked by its address.
    pub(crate) bytes_per_address: usize,
    pub(crate) attach: fn(Reach<'_>) -> Result<KBox<dyn Attachment>>,
}

impl Backend {
    /// Whether this kernel lets a module hook returns.
    pub(crate) const HAS_RETURNS: bool = cfg!(any(export_patch, CONFIG_FPROBE));

    /// The patches that the module was built to use, for `status`.
    pub(crate) const PATCHES: &str = match (cfg!(export_patch), cfg!(fast_path_patch)) {
        (false, _) => "none",
        (true, false) => "export",
        (true, true) => "export fast-path",
    };

    /// `H` must be the hook that is [`behind_trampolines`], which count some of its calls for it.
    pub(crate) fn for_counting<H: CallHook>() -> Self {
        ops::backend(|reach| ops::attach(ops::callback::<H>, arch::count_trampoline(), reach))
    }

    /// The same holds for this `H`.
    pub(crate) fn for_paths<H: PathHook>() -> Self {
        ops::backend(|reach| ops::attach(ops::path_callback::<H>, arch::path_trampoline(), reach))
    }

    pub(crate) fn for_stacks<H: StackHook>() -> Self {
        ops::backend(|reach| ops::attach(ops::stack_callback::<H>, 0, reach))
    }

    /// Returns the cheapest way that this kernel has, if [`Self::HAS_RETURNS`].
    pub(crate) fn for_returns<H: ReturnHook>() -> Option<Self> {
        #[cfg(export_patch)]
        return Some(fgraph::backend::<H>());
        #[cfg(all(not(export_patch), CONFIG_FPROBE))]
        return Some(fprobe::backend::<H>());
        #[cfg(not(any(export_patch, CONFIG_FPROBE)))]
        {
            // Otherwise all that only `H` uses would be reported as dead code.
            let _ = (H::enter, H::leave);
            None
        }
    }
}

/// Returns `tracing_thresh` in nanoseconds, or 0 if the kernel does not export it.
pub(crate) fn tracing_threshold_ns() -> u64 {
    #[cfg(export_patch)]
    // SAFETY: The variable is an aligned word, and the kernel reads it without a lock too.
    return unsafe { (&raw const super::exports::tracing_thresh).read_volatile() } as u64;
    #[cfg(not(export_patch))]
    return 0;
}

/// Returns `options/sleep-time`, or its default if the kernel does not export it.
pub(crate) fn sleep_time_option() -> bool {
    #[cfg(export_patch)]
    return super::exports::ftrace_graph_sleep_time();
    #[cfg(not(export_patch))]
    return true;
}
