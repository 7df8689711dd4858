// SPDX-License-Identifier: GPL-2.0

//! CPUs: which there are, staying on one, and running code on others.

use super::{arch, shims};
use core::marker::PhantomData;
use kernel::{bindings, cpumask::Cpumask, prelude::*, types::NotThreadSafe};

pub(crate) use kernel::cpu::CpuId;

/// Returns one more than the highest number of a CPU.
pub(crate) fn limit() -> usize {
    kernel::cpu::nr_cpu_ids() as usize
}

/// Returns a CPU's place in an array of [`limit`] elements.
#[inline(always)]
pub(crate) fn index(cpu: CpuId) -> usize {
    cpu.as_u32() as usize
}

/// Returns the CPUs of `mask`.
pub(crate) fn of_mask(mask: &Cpumask) -> impl Iterator<Item = CpuId> + '_ {
    (0..)
        .map_while(CpuId::from_u32)
        .filter(|cpu| mask.test(*cpu))
}

pub(crate) fn possible() -> impl Iterator<Item = CpuId> {
    // SAFETY: The mask is static, and the kernel changes its masks by atomic bit operations.
    of_mask(unsafe { Cpumask::from_raw(&raw const bindings::__cpu_possible_mask) })
}

/// Returns the CPUs that are online or could be switched on.
pub(crate) fn present() -> impl Iterator<Item = CpuId> {
    // SAFETY: As in `possible`.
    of_mask(unsafe { Cpumask::from_raw(&raw const bindings::__cpu_present_mask) })
}

/// Returns the CPUs that are online, which holds for as long as hotplug is locked out.
pub(crate) fn online() -> impl Iterator<Item = CpuId> {
    // SAFETY: As in `possible`.
    of_mask(unsafe { Cpumask::from_raw(&raw const bindings::__cpu_online_mask) })
}

/// Proof that preemption is off. The task stays on its CPU and is an RCU reader.
pub(crate) struct PreemptOff(NotThreadSafe);

impl PreemptOff {
    /// # Safety
    ///
    /// Preemption must be off for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn assume<'a>() -> &'a Self {
        // Not a reference into the stack, which would keep a hook from ending in a tail call.
        &Self(PhantomData)
    }
}

/// `preempt_disable_notrace()`, until it is dropped.
pub(crate) struct PreemptGuard(NotThreadSafe);

impl PreemptGuard {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        arch::preempt_disable();
        Self(PhantomData)
    }
}

impl core::ops::Deref for PreemptGuard {
    type Target = PreemptOff;

    #[inline(always)]
    fn deref(&self) -> &PreemptOff {
        // SAFETY: Preemption is off until the guard is dropped.
        unsafe { PreemptOff::assume() }
    }
}

impl Drop for PreemptGuard {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `new` disabled preemption.
        if unsafe { arch::preempt_enable() } {
            shims::rust_fprof_preemption_point();
        }
    }
}

/// Runs `action` with interrupts off, without a word to lockdep, which is traceable.
#[inline(always)]
pub(crate) fn without_interrupts<T>(action: impl FnOnce() -> T) -> T {
    let flags = shims::rust_fprof_irq_save();
    let result = action();
    // SAFETY: These are the flags from before, and whatever `action` has changed it has put back.
    unsafe { shims::rust_fprof_irq_restore(flags) };
    result
}

/// Runs `action` with interrupts off on each online CPU that `is_wanted`, and waits for them.
/// The others get no IPI.
pub(crate) fn on_some<W, A>(is_wanted: W, action: A)
where
    W: Fn(CpuId) -> bool + Sync,
    A: Fn(&PreemptOff) + Sync,
{
    /// # Safety
    ///
    /// `both` must point to a `(W, A)`.
    unsafe extern "C" fn ask<W: Fn(CpuId) -> bool, A>(cpu: c_int, both: *mut c_void) -> bool {
        // SAFETY: The caller promises just that.
        CpuId::from_i32(cpu).is_some_and(unsafe { &(*both.cast::<(W, A)>()).0 })
    }

    /// # Safety
    ///
    /// `both` must point to a `(W, A)`, and interrupts must be off.
    unsafe extern "C" fn act<W, A: Fn(&PreemptOff)>(both: *mut c_void) {
        // SAFETY: The caller promises both.
        unsafe { (*both.cast::<(W, A)>()).1(PreemptOff::assume()) }
    }

    let both = (is_wanted, action);
    let both = (&raw const both).cast_mut().cast();
    // SAFETY: The closures are `Sync`, and outlive the calls since this waits for them.
    unsafe { shims::rust_fprof_on_some_cpus(ask::<W, A>, act::<W, A>, both) };
}
