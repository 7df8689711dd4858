// SPDX-License-Identifier: GPL-2.0

//! Calls and returns, through fprobe, which every kernel that has it exports.

use super::{ops::filter_entry_bytes, Attachment, Backend, Reach, Regs, ReturnHook};
use crate::sys::{
    cpu::PreemptOff,
    exports,
    internals::shadow_stack,
    memory::{self, CBox},
    shims,
    task::Task,
};
use core::marker::PhantomData;
use kernel::{error::to_result, prelude::*};

pub(super) fn backend<H: ReturnHook>() -> Backend {
    Backend {
        name: "fprobe",
        reaches_everything: false,
        shares_filter: false,
        // fprobe takes a module out of a probe 128 functions at a time, and each time copies the
        // filter and goes over all of ftrace's records. A whole probe goes in one such step, but
        // costs another at the start and a grace period at the stop.
        largest_shared_module: Some(256),
        // Its node, its entries in fprobe's filter and in fgraph's, a bucket, and our own copy.
        bytes_per_address: shims::rust_fprof_fprobe_node_size as usize
            + 2 * filter_entry_bytes()
            + 2 * size_of::<usize>(),
        attach: |reach| {
            let Reach::Only(addresses) = reach else {
                return Err(EINVAL);
            };
            let mut probes = Probes::<H> {
                probes: KVec::new(),
                missed_by_removed: 0,
            };
            probes.add(addresses)?;
            Ok(KBox::new(probes, GFP_KERNEL)?)
        },
    }
}

/// A probe cannot be changed, so there is one for each set of functions that is added.
struct Probes<H: ReturnHook> {
    probes: KVec<Probe<H>>,
    missed_by_removed: u64,
}

impl<H: ReturnHook> Attachment for Probes<H> {
    fn add(&mut self, addresses: &[usize]) -> Result {
        /// A probe takes 32 contiguous bytes per function, and this keeps that within 2 MiB.
        const MAX_FUNCTIONS: usize = 65_000;

        for chunk in addresses.chunks(MAX_FUNCTIONS) {
            self.probes
                .push(Probe::new(memory::copy(chunk)?)?, GFP_KERNEL)?;
        }
        Ok(())
    }

    fn remove(&mut self, addresses: &[usize]) {
        let Some((first, last)) = addresses.first().zip(addresses.last()) else {
            return;
        };
        let is_leaving = |address: &usize| (first..=last).contains(&address);
        self.probes.retain(|probe| {
            if probe.functions.iter().all(is_leaving) {
                self.missed_by_removed += probe.missed();
                return false;
            }
            // fprobe's own notifier is about to take these out.
            let before = probe.functions.len();
            probe.functions.retain(|address| !is_leaving(address));
            probe.has_stale_addresses |= probe.functions.len() != before;
            true
        });
    }

    fn missed(&self) -> u64 {
        self.missed_by_removed + self.probes.iter().map(Probe::missed).sum::<u64>()
    }
}

impl<H: ReturnHook> Drop for Probes<H> {
    fn drop(&mut self) {
        // Each removal copies the filter, so the kernel's own functions, added last, go first.
        while self.probes.pop().is_some() {}
    }
}

/// # Invariants
///
/// `raw` is registered.
struct Probe<H: ReturnHook> {
    raw: CBox<exports::fprobe>,
    /// Those that are still loaded.
    functions: KVVec<usize>,
    /// Whether it was registered with others too.
    has_stale_addresses: bool,
    _hook: PhantomData<fn(H)>,
}

impl<H: ReturnHook> Probe<H> {
    /// `functions` must be distinct and not none.
    fn new(mut functions: KVVec<usize>) -> Result<Self> {
        let count = functions.len().try_into()?;
        let raw = shims::rust_fprof_fprobe_alloc(enter::<H>, leave::<H>);
        // SAFETY: The shim's result is from `kzalloc`.
        let raw = unsafe { CBox::from_raw(raw) }?;
        // SAFETY: Registering only reads the addresses, and leaves the probe ours if it fails.
        to_result(unsafe {
            exports::register_fprobe_ips(raw.as_ptr(), functions.as_mut_ptr(), count)
        })?;
        Ok(Self {
            raw,
            functions,
            has_stale_addresses: false,
            _hook: PhantomData,
        })
    }

    fn missed(&self) -> u64 {
        // SAFETY: By the invariant, the probe is valid.
        unsafe { shims::rust_fprof_fprobe_missed(self.raw.as_ptr()) as u64 }
    }
}

impl<H: ReturnHook> Drop for Probe<H> {
    fn drop(&mut self) {
        // SAFETY: By the invariant, it is registered. This waits until no CPU uses it.
        unsafe { exports::unregister_fprobe(self.raw.as_ptr()) };

        // fprobe gives up removing functions from its filter at the first stale address. While it
        // has another user, they would stay hooked. A probe without that flaw takes them out.
        if self.has_stale_addresses && Self::new(core::mem::take(&mut self.functions)).is_err() {
            pr_warn!("some functions may stay hooked until fprobe has no other user\n");
        }
    }
}

/// fprobe is built on fgraph, so its call is the innermost on the shadow stack.
#[inline(always)]
fn depth(preempt: &PreemptOff) -> usize {
    /// One call fewer than fit. Past the last, fprobe would skip calls without saying whose.
    const MAX_DEPTH: usize = shadow_stack::capacity(2) - 1;

    match shadow_stack::depth(Task::current(preempt)).wrapping_sub(1) {
        depth @ ..MAX_DEPTH => depth,
        _ => usize::MAX,
    }
}

/// # Safety
///
/// Only fprobe may call this.
unsafe extern "C" fn enter<H: ReturnHook>(
    _probe: *mut exports::fprobe,
    address: c_ulong,
    _caller: c_ulong,
    regs: *mut exports::ftrace_regs,
    _data: *mut c_void,
) -> c_int {
    // SAFETY: fprobe keeps preemption off, and passes on the registers that fgraph has saved.
    let (preempt, regs) = unsafe { (PreemptOff::assume(), Regs::new(regs)) };
    let skip_return = !H::enter(preempt, address, depth(preempt), regs);
    skip_return.into()
}

/// # Safety
///
/// Only fprobe may call this.
unsafe extern "C" fn leave<H: ReturnHook>(
    _probe: *mut exports::fprobe,
    _address: c_ulong,
    _caller: c_ulong,
    regs: *mut exports::ftrace_regs,
    _data: *mut c_void,
) {
    // SAFETY: fprobe keeps preemption off, and passes on the registers that fgraph has saved.
    let (preempt, regs) = unsafe { (PreemptOff::assume(), Regs::new(regs)) };
    H::leave(preempt, regs, depth(preempt));
}
