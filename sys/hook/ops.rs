// SPDX-License-Identifier: GPL-2.0

//! Calls, through a plain `ftrace_ops`.

use super::{Attachment, Backend, CallHook, PathHook, Reach, Regs, StackHook};
use crate::sys::{cpu::PreemptGuard, exports, memory::CBox, shims, stack::Arrival};
use core::ops::Range;
use kernel::{error::to_result, prelude::*};

pub(super) fn backend(attach: fn(Reach<'_>) -> Result<KBox<dyn Attachment>>) -> Backend {
    Backend {
        name: "ftrace_ops",
        reaches_everything: true,
        // A plain `ftrace_ops` on the global filter can kill ftrace: the function graph tracer
        // changes that filter without updating the functions of other users.
        shares_filter: false,
        largest_shared_module: None,
        bytes_per_address: filter_entry_bytes(),
        attach,
    }
}

/// `trampoline` is 0 for ftrace's own.
pub(super) fn attach(
    callback: exports::ftrace_func_t,
    trampoline: usize,
    reach: Reach<'_>,
) -> Result<KBox<dyn Attachment>> {
    Ok(KBox::new(
        Ops::attach(callback, trampoline, reach)?,
        GFP_KERNEL,
    )?)
}

/// Returns what a function takes in a filter.
pub(super) fn filter_entry_bytes() -> usize {
    shims::rust_fprof_filter_entry_size as usize
}

/// # Safety
///
/// `ops` must be registered, and so keep its trampoline.
pub(super) unsafe fn trampoline_of(ops: *mut exports::ftrace_ops) -> Range<usize> {
    let mut size = 0;
    // SAFETY: The caller promises that it is valid, and `size` is valid for writes.
    let start = unsafe { shims::rust_fprof_ops_trampoline(ops, &mut size) };
    start..start + size
}

/// The filter of an `ftrace_ops` that does not share another's. Dropping it frees the filter.
///
/// # Invariants
///
/// The `ftrace_ops` outlives this, and is not registered when this is dropped.
pub(super) struct PrivateFilter(*mut exports::ftrace_ops);

// SAFETY: ftrace does its own locking.
unsafe impl Send for PrivateFilter {}

impl PrivateFilter {
    /// # Safety
    ///
    /// The invariant must hold.
    pub(super) unsafe fn new(ops: *mut exports::ftrace_ops, reach: Reach<'_>) -> Result<Self> {
        let mut filter = Self(ops);
        match reach {
            Reach::Everything => {}
            // ftrace would take an empty filter for everything.
            Reach::Only([]) | Reach::GlobalFilter => return Err(EINVAL),
            Reach::Only(addresses) => filter.add(addresses)?,
        }
        Ok(filter)
    }

    pub(super) fn add(&mut self, addresses: &[usize]) -> Result {
        self.change(addresses, false)
    }

    pub(super) fn remove(&mut self, addresses: &[usize]) {
        if self.change(addresses, true).is_err() {
            pr_warn!("could not unhook a module; the next one at its address may be profiled\n");
        }
    }

    fn change(&mut self, addresses: &[usize], remove: bool) -> Result {
        let (start, count) = (addresses.as_ptr().cast_mut(), addresses.len().try_into()?);
        // SAFETY: The `ftrace_ops` is valid, and the function only reads `count` addresses.
        to_result(unsafe { exports::ftrace_set_filter_ips(self.0, start, count, remove.into(), 0) })
    }
}

impl Drop for PrivateFilter {
    fn drop(&mut self) {
        // SAFETY: By the invariant, the `ftrace_ops` is valid and not in use.
        unsafe { exports::ftrace_free_filter(self.0) };
    }
}

/// # Invariants
///
/// `ops` is registered, and `filter` is its own. It is declared first so that it is dropped first.
struct Ops {
    filter: PrivateFilter,
    ops: CBox<exports::ftrace_ops>,
}

impl Ops {
    fn attach(
        callback: exports::ftrace_func_t,
        trampoline: usize,
        reach: Reach<'_>,
    ) -> Result<Self> {
        let ops = shims::rust_fprof_ops_alloc(callback, trampoline);
        // SAFETY: The shim's result is from `kzalloc`.
        let ops = unsafe { CBox::from_raw(ops) }?;
        // SAFETY: `filter` is dropped before `ops`, here and in `Self`, and after unregistering.
        let filter = unsafe { PrivateFilter::new(ops.as_ptr(), reach) }?;
        // SAFETY: `ops` does not move, and `drop` unregisters it.
        to_result(unsafe { exports::register_ftrace_function(ops.as_ptr()) })?;
        Ok(Self { filter, ops })
    }
}

impl Attachment for Ops {
    fn add(&mut self, addresses: &[usize]) -> Result {
        self.filter.add(addresses)
    }

    fn remove(&mut self, addresses: &[usize]) {
        self.filter.remove(addresses);
    }

    fn trampoline(&self) -> Range<usize> {
        // SAFETY: By the invariant, it is registered.
        unsafe { trampoline_of(self.ops.as_ptr()) }
    }
}

impl Drop for Ops {
    fn drop(&mut self) {
        // SAFETY: By the invariant, it is registered. ftrace waits until no CPU uses it.
        unsafe { exports::unregister_ftrace_function(self.ops.as_ptr()) };
    }
}

/// Takes all calls of the functions that have another user too, or that lack a trampoline of ours.
pub(super) extern "C" fn callback<H: CallHook>(
    address: c_ulong,
    _caller: c_ulong,
    _ops: *mut exports::ftrace_ops,
    _regs: *mut exports::ftrace_regs,
) {
    H::call(PreemptGuard::new(), address);
}

/// Like [`callback`].
///
/// # Safety
///
/// Only ftrace may call this.
pub(super) unsafe extern "C" fn path_callback<H: PathHook>(
    address: c_ulong,
    caller: c_ulong,
    _ops: *mut exports::ftrace_ops,
    regs: *mut exports::ftrace_regs,
) {
    // SAFETY: ftrace gives every callback valid registers, with `CONFIG_DYNAMIC_FTRACE_WITH_ARGS`.
    let regs = unsafe { Regs::new(regs) };
    H::call(
        PreemptGuard::new(),
        Arrival::from_regs(address, caller, regs),
    );
}

/// # Safety
///
/// Only ftrace may call this.
pub(super) unsafe extern "C" fn stack_callback<H: StackHook>(
    address: c_ulong,
    _caller: c_ulong,
    _ops: *mut exports::ftrace_ops,
    regs: *mut exports::ftrace_regs,
) {
    // SAFETY: As in `path_callback`.
    H::call(PreemptGuard::new(), address, unsafe { Regs::new(regs) });
}
