// SPDX-License-Identifier: GPL-2.0

//! The running kernel stack on arm64, where a call is known by its caller's frame record.
//!
//! Nothing here calls traceable code.

use super::{
    arch, cpu::PreemptOff, hook::Regs, internals::shadow_stack, shims, task::Task,
    unwind::Interrupted,
};
use core::{arch::asm, mem::offset_of, ops::Range};
use kernel::bindings::pt_regs;

/// Frame pointers turn them off.
pub(crate) const HAS_TAIL_CALLS: bool = false;

/// More frames than a stack has room for.
const MAX_RECORDS: usize = 1024;

/// A function's entry.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    /// That of the hook.
    pub(crate) address: usize,
    pub(crate) position: usize,
    pub(crate) return_address: usize,
}

impl Arrival {
    #[inline(always)]
    pub(super) fn from_regs(address: usize, return_address: usize, regs: Regs<'_>) -> Self {
        Self {
            address,
            position: regs.word(arch::FtraceRegister::Fp),
            return_address,
        }
    }
}

/// Frame records leave no code to recognise.
#[derive(Clone, Default)]
pub(crate) struct Landmarks(());

impl Landmarks {
    pub(crate) fn find() -> Self {
        Self(())
    }
}

/// The running task's or interrupt's stack, from some point outwards.
pub(crate) struct Stack<'a> {
    task: Task<'a>,
    task_stack: Range<usize>,
    record: usize,
    /// The return address of an interrupted function, which may have no record.
    link: Option<usize>,
}

impl<'a> Stack<'a> {
    #[inline(always)]
    pub(super) fn new(preempt: &'a PreemptOff, record: usize, link: Option<usize>) -> Self {
        let task = Task::current(preempt);
        Self {
            task,
            task_stack: task.stack(),
            record,
            link,
        }
    }

    #[inline(always)]
    pub(crate) fn at(arrival: Arrival, _: &'a Landmarks, preempt: &'a PreemptOff) -> Self {
        Self::new(preempt, arrival.position, None)
    }

    /// The code must be the kernel's.
    pub(crate) fn of(code: Interrupted<'_>, _: &'a Landmarks, preempt: &'a PreemptOff) -> Self {
        let regs = &arch::user_part(code.0).regs;
        Self::new(preempt, regs[29] as usize, Some(regs[30] as usize))
    }

    #[inline(always)]
    pub(crate) fn here(_: &'a Landmarks, preempt: &'a PreemptOff) -> Self {
        let record;
        // SAFETY: This only copies a register.
        unsafe { asm!("mov {}, x29", out(reg) record, options(nomem, nostack, preserves_flags)) };
        Self::new(preempt, record, None)
    }

    /// Returns whether it is the task's own, and not one for interrupts.
    #[inline(always)]
    pub(crate) fn is_tasks(&self) -> bool {
        self.task_stack.contains(&self.record)
    }

    /// A system call is dispatched like any other.
    #[inline(always)]
    pub(crate) fn is_system_call(&self) -> bool {
        false
    }

    /// The chain goes through exceptions.
    #[inline(always)]
    pub(crate) fn precedes_exception(&self, _position: usize) -> bool {
        false
    }

    /// Returns whether a function that was called from the frame at `position` is in the chain.
    pub(crate) fn holds(&self, position: usize, return_address: u32) -> bool {
        // fgraph replaces return addresses with one that a module cannot find.
        let any_return = shadow_stack::of(self.task).depth != 0;
        let (mut record, mut link) = (self.record, self.link);
        for _ in 0..MAX_RECORDS {
            if record == position {
                // A signature is in the high half.
                return link.is_some_and(|link| any_return || link as u32 == return_address);
            }
            let Some(outer) = self.step(record) else {
                break;
            };
            (record, link) = (outer.0, Some(outer.1));
        }
        false
    }

    /// Returns the return addresses of the frames, innermost first, with their signatures.
    pub(super) fn return_addresses(&self) -> impl Iterator<Item = usize> + '_ {
        let records =
            core::iter::successors(self.step(self.record), |(outer, _)| self.step(*outer));
        records.take(MAX_RECORDS).map(|(_, link)| link)
    }

    /// Returns the frame pointer and the return address that `record` has saved.
    #[inline(always)]
    fn step(&self, record: usize) -> Option<(usize, usize)> {
        const FRAME_META_TYPE_PT_REGS: usize = 2;

        let saved = match self.read(record, 0)? {
            // An exception has saved them among its registers.
            0 if self.read(record, 2)? == FRAME_META_TYPE_PT_REGS => {
                record.wrapping_sub(offset_of!(pt_regs, stackframe) - 29 * size_of::<usize>())
            }
            _ => record,
        };
        self.read(saved, 0).zip(self.read(saved, 1))
    }

    /// Reads a word at or after `address`, if that is on the task's stack or on the innermost one.
    #[inline(always)]
    fn read(&self, address: usize, word: usize) -> Option<usize> {
        let address = address.wrapping_add(word.wrapping_mul(size_of::<usize>()));
        let is_near = address.wrapping_sub(self.record) < self.task_stack.len();
        let is_kernels = (address as isize) < 0 && address % size_of::<usize>() == 0;
        (is_kernels && (is_near || self.task_stack.contains(&address)))
            // SAFETY: Reading a stack has no effect, and the shim survives its end.
            .then(|| unsafe { shims::rust_fprof_peek(address) })
    }

    /// Is not asked, since there are no tail calls.
    #[inline(always)]
    pub(crate) fn calls_directly(&self, _return_address: u32, _hook: usize) -> bool {
        true
    }
}

/// Is not asked, since there are no tail calls.
#[inline(always)]
pub(crate) fn system_call_fingerprint(_preempt: &PreemptOff) -> u32 {
    0
}
