// SPDX-License-Identifier: GPL-2.0

//! Calls and returns, through fgraph. This needs the export patch, and costs less with the other.

use super::{
    ops::{filter_entry_bytes, trampoline_of, PrivateFilter},
    Attachment, Backend, Reach, Regs, ReturnHook,
};
use crate::sys::{
    arch::read_packed,
    cpu::PreemptOff,
    exports,
    memory::CBox,
    rcu::{self, GracePeriod},
    shims,
};
use core::ops::Range;
use kernel::{error::to_result, prelude::*};

pub(super) fn backend<H: ReturnHook>() -> Backend {
    Backend {
        name: "fgraph",
        reaches_everything: true,
        shares_filter: true,
        largest_shared_module: None,
        // fgraph keeps the union of its users' filters too.
        bytes_per_address: 2 * filter_entry_bytes(),
        attach: |reach| Ok(KBox::new(Fgraph::attach::<H>(reach)?, GFP_KERNEL)?),
    }
}

/// # Invariants
///
/// `ops` is registered, and `filter` is its own unless it shares the global one. It is declared
/// first so that it is dropped first.
struct Fgraph {
    filter: Option<PrivateFilter>,
    ops: CBox<exports::fgraph_ops>,
}

impl Fgraph {
    fn attach<H: ReturnHook>(reach: Reach<'_>) -> Result<Self> {
        let ops = shims::rust_fprof_fgraph_alloc(enter::<H>, leave::<H>);
        // SAFETY: The shim's result is from `kzalloc`.
        let ops = unsafe { CBox::from_raw(ops) }?;
        #[cfg(fast_path_patch)]
        // SAFETY: `ops` is valid and not registered yet. Hooks do not recurse.
        unsafe {
            shims::rust_fprof_fgraph_set_fast(ops.as_ptr(), enter_fast::<H>, leave_fast::<H>)
        };
        // SAFETY: `ops` is valid and not registered yet. `filter` is dropped before it, here and
        // in `Self`, and after unregistering.
        let filter = unsafe {
            let inner = shims::rust_fprof_fgraph_ops(ops.as_ptr());
            if let Reach::GlobalFilter = reach {
                exports::ftrace_ops_set_global_filter(inner);
                None
            } else {
                Some(PrivateFilter::new(inner, reach)?)
            }
        };
        // SAFETY: `ops` does not move, and `drop` unregisters it.
        to_result(unsafe { exports::register_ftrace_graph(ops.as_ptr()) })?;
        Ok(Self { filter, ops })
    }
}

impl Attachment for Fgraph {
    fn add(&mut self, addresses: &[usize]) -> Result {
        self.filter.as_mut().ok_or(EINVAL)?.add(addresses)
    }

    fn remove(&mut self, addresses: &[usize]) {
        if let Some(filter) = &mut self.filter {
            filter.remove(addresses);
        }
    }

    fn trampoline(&self) -> Range<usize> {
        // SAFETY: By the invariant it is registered, as part of fgraph's own `ftrace_ops`.
        unsafe { trampoline_of(shims::rust_fprof_fgraph_ops(self.ops.as_ptr())) }
    }

    #[cfg(fast_path_patch)]
    fn uses_fast_path(&self) -> bool {
        // SAFETY: By the invariant, it is registered.
        unsafe { exports::fgraph_uses_fast_path(self.ops.as_ptr()) }
    }
}

impl Drop for Fgraph {
    fn drop(&mut self) {
        // SAFETY: By the invariant, it is registered.
        unsafe { exports::unregister_ftrace_graph(self.ops.as_ptr()) };
        // That waits for nothing. fgraph uses `ops` only with preemption off.
        rcu::synchronize(GracePeriod::Expedited);
    }
}

/// # Safety
///
/// Only fgraph may call this.
unsafe extern "C" fn enter<H: ReturnHook>(
    call: *mut exports::ftrace_graph_ent,
    _ops: *mut exports::fgraph_ops,
    regs: *mut exports::ftrace_regs,
) -> c_int {
    // SAFETY: `call` is valid, and fgraph's recursion guard keeps preemption off.
    unsafe {
        let address = read_packed(&raw const (*call).func);
        let depth = read_packed(&raw const (*call).depth);
        enter_fast::<H>(address, depth, core::ptr::null_mut(), regs).into()
    }
}

/// # Safety
///
/// Only fgraph may call this.
unsafe extern "C" fn leave<H: ReturnHook>(
    call: *mut exports::ftrace_graph_ret,
    _ops: *mut exports::fgraph_ops,
    regs: *mut exports::ftrace_regs,
) {
    // SAFETY: `call` is valid, and fgraph's recursion guard keeps preemption off.
    unsafe { leave_fast::<H>(regs, read_packed(&raw const (*call).depth)) };
}

/// # Safety
///
/// Preemption must be off, and `regs` must be those that fgraph has saved.
#[cfg_attr(fast_path_patch, inline(never))]
unsafe extern "C" fn enter_fast<H: ReturnHook>(
    address: c_ulong,
    depth: c_ulong,
    _ops: *mut exports::ftrace_ops,
    regs: *mut exports::ftrace_regs,
) -> bool {
    // SAFETY: The caller promises both.
    let (preempt, regs) = unsafe { (PreemptOff::assume(), Regs::new(regs)) };
    H::enter(preempt, address, depth, regs)
}

/// # Safety
///
/// Preemption must be off, and `regs` must be those that fgraph has saved.
#[cfg_attr(fast_path_patch, inline(never))]
unsafe extern "C" fn leave_fast<H: ReturnHook>(regs: *mut exports::ftrace_regs, depth: c_ulong) {
    // SAFETY: The caller promises both.
    let (preempt, regs) = unsafe { (PreemptOff::assume(), Regs::new(regs)) };
    H::leave(preempt, regs, depth);
}
