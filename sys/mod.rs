// SPDX-License-Identifier: GPL-2.0

//! The kernel's interfaces, behind safe types.
//!
//! A registration is a value that unregisters when it is dropped. What goes beyond an interface,
//! into another subsystem's private state, is in [`internals`].

#[cfg_attr(CONFIG_X86_64, path = "arch/x86_64.rs")]
#[cfg_attr(CONFIG_ARM64, path = "arch/arm64.rs")]
pub(crate) mod arch;
pub(crate) mod cgroup;
pub(crate) mod clock;
pub(crate) mod context;
pub(crate) mod cpu;
pub(crate) mod decoys;
pub(crate) mod errno;
mod exports;
pub(crate) mod hook;
pub(crate) mod hotplug;
pub(crate) mod internals;
pub(crate) mod memory;
pub(crate) mod module;
pub(crate) mod parse;
pub(crate) mod perf;
pub(crate) mod rcu;
mod shims;
pub(crate) mod sort;
#[cfg_attr(CONFIG_X86_64, path = "arch/x86_64_stack.rs")]
#[cfg_attr(CONFIG_ARM64, path = "arch/arm64_stack.rs")]
pub(crate) mod stack;
pub(crate) mod suspend;
pub(crate) mod symbol;
pub(crate) mod task;
pub(crate) mod tracefs;
pub(crate) mod tracepoint;
pub(crate) mod unwind;
pub(crate) mod work;

/// When dropped, waits until no task is left in a callback that has been unregistered.
///
/// Unregistering does not wait for that. Callbacks use a run's data only while preemption is off,
/// so a run needs just an RCU grace period. The module's code needs this.
pub(crate) struct CallbackBarrier;

impl Drop for CallbackBarrier {
    fn drop(&mut self) {
        shims::rust_fprof_synchronize_callbacks();
    }
}
