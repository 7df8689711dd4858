// SPDX-License-Identifier: GPL-2.0

//! Calls and returns, through fprobe, which every kernel that has it exports.

use super::{
    super::{cpu::Pinned, shims, task::Task},
    Attachment, Backend, Reach, Return, ReturnHook,
};
use core::marker::PhantomData;
use kernel::{bindings, error::to_result, prelude::*};

pub(super) fn backend<H: ReturnHook>() -> Backend {
    Backend {
        name: "fprobe",
        reaches_everything: false,
        shares_filter: false,
        attach: |reach| {
            let Reach::Only(addresses) = reach else {
                return Err(EINVAL);
            };
            let mut probes = Probes::<H> {
                probes: KVec::new(),
                missed_by_removed: 0,
                _hook: PhantomData,
            };
            probes.add(addresses)?;
            Ok(KBox::new(probes, GFP_KERNEL)?)
        },
    }
}

/// A probe cannot be changed, so there is one for each set of functions that is added.
struct Probes<H> {
    probes: KVec<Probe>,
    missed_by_removed: u64,
    _hook: PhantomData<fn(H)>,
}

impl<H: ReturnHook> Attachment for Probes<H> {
    fn add(&mut self, addresses: &[usize]) -> Result {
        /// A probe takes 32 contiguous bytes per function, and this keeps that within 2 MiB.
        const MAX_FUNCTIONS: usize = 65_000;

        for chunk in addresses.chunks(MAX_FUNCTIONS) {
            self.probes.push(Probe::new::<H>(chunk)?, GFP_KERNEL)?;
        }
        Ok(())
    }

    fn remove(&mut self, addresses: &[usize]) {
        // From a probe that has other functions too, the kernel removes a module's by itself.
        let ends = addresses.first().zip(addresses.last());
        self.probes.retain(|probe| {
            let whole = ends == Some((&probe.first, &probe.last));
            if whole {
                self.missed_by_removed += probe.missed();
            }
            !whole
        });
    }

    fn missed(&self) -> u64 {
        self.missed_by_removed + self.probes.iter().map(Probe::missed).sum::<u64>()
    }
}

impl<H> Drop for Probes<H> {
    fn drop(&mut self) {
        // The first is the largest, and the last to go need not take its functions out one by one.
        while self.probes.pop().is_some() {}
    }
}

/// # Invariants
///
/// `raw` is a registered probe that this owns.
struct Probe {
    raw: *mut shims::Fprobe,
    first: usize,
    last: usize,
}

// SAFETY: fprobe does its own locking.
unsafe impl Send for Probe {}

impl Probe {
    /// `addresses` must be distinct and not none.
    fn new<H: ReturnHook>(addresses: &[usize]) -> Result<Self> {
        let (start, count) = (addresses.as_ptr().cast_mut(), addresses.len().try_into()?);
        // SAFETY: The handlers have the right prototypes. Registering only reads the addresses,
        // and leaves the probe ours if it fails.
        let raw = unsafe {
            let raw = shims::rust_fprof_fprobe_alloc(enter::<H>, leave::<H>);
            if raw.is_null() {
                return Err(ENOMEM);
            }
            to_result(shims::register_fprobe_ips(raw, start, count))
                .inspect_err(|_| bindings::kfree(raw.cast()))?;
            raw
        };
        Ok(Self {
            raw,
            first: addresses[0],
            last: addresses[addresses.len() - 1],
        })
    }

    fn missed(&self) -> u64 {
        // SAFETY: By the invariant, the probe is valid.
        unsafe { shims::rust_fprof_fprobe_missed(self.raw) as u64 }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // SAFETY: By the invariant, it is ours. Unregistering waits until no CPU uses it.
        unsafe {
            shims::unregister_fprobe(self.raw);
            bindings::kfree(self.raw.cast());
        }
    }
}

/// fprobe is built on fgraph, so its call is the innermost on the shadow stack.
#[inline(always)]
fn depth(pin: &Pinned) -> usize {
    /// The words of the shadow stack that fgraph lets calls use.
    const ROOM: usize = 490;
    /// A call takes fgraph's frame, which is larger on arm64, a bitmap, and two words of fprobe's.
    const CALL: usize = size_of::<bindings::ftrace_ret_stack>() / size_of::<usize>() + 3;
    /// One call fewer than fit. Past the last, fprobe would skip calls without saying whose.
    const MAX_DEPTH: usize = ROOM / CALL - 1;

    match Task::current(pin).shadow_depth().wrapping_sub(1) {
        depth @ ..MAX_DEPTH => depth,
        _ => usize::MAX,
    }
}

/// # Safety
///
/// Only fprobe may call this.
unsafe extern "C" fn enter<H: ReturnHook>(
    _probe: *mut shims::Fprobe,
    address: c_ulong,
    _caller: c_ulong,
    _regs: *mut bindings::ftrace_regs,
    _data: *mut c_void,
) -> c_int {
    // SAFETY: fprobe keeps preemption off.
    let pin = unsafe { Pinned::assume() };
    let skip_return = H::enter(pin, address, depth(pin)) == Return::Ignore;
    skip_return.into()
}

/// # Safety
///
/// Only fprobe may call this.
unsafe extern "C" fn leave<H: ReturnHook>(
    _probe: *mut shims::Fprobe,
    _address: c_ulong,
    _caller: c_ulong,
    _regs: *mut bindings::ftrace_regs,
    _data: *mut c_void,
) {
    // SAFETY: fprobe keeps preemption off.
    let pin = unsafe { Pinned::assume() };
    H::leave(pin, depth(pin));
}
