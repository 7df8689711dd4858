// SPDX-License-Identifier: GPL-2.0

//! Calls and returns, through fgraph. This needs the export patch.

use super::{
    super::{
        arch::read_packed,
        cpu::{self, Pinned},
    },
    ops::{trampoline_of, PrivateFilter},
    Attachment, Backend, Reach, ReturnHook,
};
use core::ops::Range;
use kernel::{bindings, error::to_result, prelude::*, types::Opaque};

pub(super) fn backend<H: ReturnHook>() -> Backend {
    Backend {
        name: "fgraph",
        reaches_everything: true,
        shares_filter: true,
        attach: |reach| Ok(KBox::new(Fgraph::attach::<H>(reach)?, GFP_KERNEL)?),
    }
}

/// # Invariants
///
/// `ops` is registered, and `filter` is its own unless it shares the global one. It is declared
/// first so that it is dropped first.
struct Fgraph {
    filter: Option<PrivateFilter>,
    ops: Pin<KBox<Opaque<bindings::fgraph_ops>>>,
}

// SAFETY: ftrace does its own locking.
unsafe impl Send for Fgraph {}

impl Fgraph {
    fn attach<H: ReturnHook>(reach: Reach<'_>) -> Result<Self> {
        let ops = bindings::fgraph_ops {
            entryfunc: Some(enter::<H>),
            retfunc: Some(leave::<H>),
            ..Default::default()
        };
        let ops = KBox::pin(Opaque::new(ops), GFP_KERNEL)?;
        // SAFETY: `ops` is valid and not registered yet. `filter` is dropped before it, here and
        // in `Self`, and after unregistering.
        let filter = unsafe {
            let inner = &raw mut (*ops.get()).ops;
            if let Reach::GlobalFilter = reach {
                bindings::ftrace_ops_set_global_filter(inner);
                None
            } else {
                Some(PrivateFilter::new(inner, reach)?)
            }
        };
        // SAFETY: `ops` is pinned, and `drop` unregisters it.
        to_result(unsafe { bindings::register_ftrace_graph(ops.get()) })?;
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
        unsafe { trampoline_of((*self.ops.get()).ops.managed) }
    }
}

impl Drop for Fgraph {
    fn drop(&mut self) {
        // SAFETY: By the invariant, it is registered.
        unsafe { bindings::unregister_ftrace_graph(self.ops.get()) };
        // That waits for nothing. fgraph uses `ops` only with preemption off.
        cpu::synchronize();
    }
}

/// # Safety
///
/// Only fgraph may call this.
unsafe extern "C" fn enter<H: ReturnHook>(
    call: *mut bindings::ftrace_graph_ent,
    _ops: *mut bindings::fgraph_ops,
    _regs: *mut bindings::ftrace_regs,
) -> c_int {
    // SAFETY: `call` is valid, and fgraph's recursion guard keeps preemption off.
    unsafe {
        let address = read_packed(&raw const (*call).func);
        H::enter(
            Pinned::assume(),
            address,
            read_packed(&raw const (*call).depth),
        ) as c_int
    }
}

/// # Safety
///
/// Only fgraph may call this.
unsafe extern "C" fn leave<H: ReturnHook>(
    call: *mut bindings::ftrace_graph_ret,
    _ops: *mut bindings::fgraph_ops,
    _regs: *mut bindings::ftrace_regs,
) {
    // SAFETY: `call` is valid, and fgraph's recursion guard keeps preemption off.
    unsafe { H::leave(Pinned::assume(), read_packed(&raw const (*call).depth)) };
}
