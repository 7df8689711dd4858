// SPDX-License-Identifier: GPL-2.0

//! The registers at a function's entry or return.

use crate::sys::{arch, cpu::PreemptOff, exports, unwind::Unwinder};
use core::marker::PhantomData;

/// # Invariants
///
/// `raw` is what ftrace has given to a callback that runs for all of `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Regs<'a> {
    raw: *const exports::ftrace_regs,
    _callback: PhantomData<&'a ()>,
}

impl Regs<'_> {
    /// # Safety
    ///
    /// The invariant must hold.
    #[inline(always)]
    pub(super) unsafe fn new(raw: *const exports::ftrace_regs) -> Self {
        Self {
            raw,
            _callback: PhantomData,
        }
    }

    /// Reads one register. Those that ftrace has not saved hold whatever was on the stack.
    #[inline(always)]
    pub(in crate::sys) fn word(self, index: arch::FtraceRegister) -> usize {
        // SAFETY: By the invariant they are valid, and each `FtraceRegister` is within them.
        unsafe { self.raw.cast::<usize>().add(index as usize).read_volatile() }
    }

    /// Returns, at an entry, the return address and then the first six arguments.
    #[inline(always)]
    pub(crate) fn call(self) -> [u64; 7] {
        let [a, b, c, d, e, f] = arch::ARGUMENTS.map(|register| self.word(register) as u64);
        [arch::return_address(self) as u64, a, b, c, d, e, f]
    }

    /// Returns, at a return, the result.
    #[inline(always)]
    pub(crate) fn result(self) -> u64 {
        self.word(arch::RESULT) as u64
    }

    /// Gives `store` the function's callers, innermost first, until it declines one. Returns false
    /// if the outer ones cannot be found. This may call traceable code.
    pub(crate) fn callers_at_entry(
        self,
        unwinder: &Unwinder,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        unwinder.callers_at_entry(self, store)
    }

    /// The same at the return of the function with `hook`, which was called with `return_address`.
    pub(crate) fn callers_at_return(
        self,
        unwinder: &Unwinder,
        preempt: &PreemptOff,
        hook: usize,
        return_address: usize,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        unwinder.callers_at_return(self, preempt, hook, return_address, store)
    }
}
