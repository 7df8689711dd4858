// SPDX-License-Identifier: GPL-2.0

//! The callchain of interrupted code. All of this may call traceable code.
//!
//! A caller is given by its return address minus one. That is within the call, even where the
//! call ends its function.

use super::{arch, context::IrqContext, cpu::PreemptOff, exports, shims, task::Task};
use core::sync::atomic::AtomicU64;
use kernel::bindings;

pub(crate) use arch::Unwinder;

/// The registers of the code that the running interrupt or NMI interrupted.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted<'a>(pub(super) &'a bindings::pt_regs);

impl<'a> Interrupted<'a> {
    /// Returns those of the running hard interrupt, if there is one.
    pub(crate) fn by_hardirq(_preempt: &'a PreemptOff) -> Option<Self> {
        // SAFETY: They are null, or are on the stack until the interrupt ends. That cannot be while
        // preemption stays off within it.
        unsafe { shims::rust_fprof_irq_regs().as_ref() }.map(Self)
    }

    pub(crate) fn address(self) -> usize {
        arch::instruction_pointer(self.0)
    }

    pub(crate) fn in_user_mode(self) -> bool {
        // SAFETY: The registers are valid for reads.
        unsafe { shims::rust_fprof_user_mode(self.0) }
    }

    /// Returns the context that the code runs in.
    pub(crate) fn context(self) -> IrqContext {
        let context = IrqContext::current().interrupted();
        // arm64 takes such code's pseudo-NMI as an interrupt first, which adds to the count too.
        //
        // SAFETY: The shim only reads the registers.
        match unsafe { shims::rust_fprof_regs_irqs_disabled(self.0) } {
            true => context,
            false => context.without_hardirq(),
        }
    }

    /// Gives `store` the kernel's frames, innermost first, until it declines one.
    ///
    /// Returns false if the unwinder could not find the outer frames.
    pub(crate) fn kernel_frames(
        self,
        unwinder: &Unwinder,
        mut store: impl FnMut(usize) -> bool,
    ) -> bool {
        self.in_user_mode()
            || !store(arch::instruction_pointer(self.0))
            || unwinder.callers(self.0, store)
    }

    /// The same for registers from `perf_fetch_caller_regs()`. No unwinder can start from those,
    /// but their address is that of a return of the running code.
    pub(crate) fn caller_frames(
        self,
        unwinder: &Unwinder,
        mut store: impl FnMut(usize) -> bool,
    ) -> bool {
        let mut found = false;
        let is_whole = running_frames(unwinder, |address| {
            found |= self.address().wrapping_sub(address) <= arch::MCOUNT_INSN_SIZE as usize;
            !found || store(address)
        });
        is_whole && found
    }
}

/// Gives `store` the running code's own frames, innermost first, until it declines one.
///
/// Returns false if the unwinder could not find the outer frames.
pub(crate) fn running_frames(unwinder: &Unwinder, store: impl FnMut(usize) -> bool) -> bool {
    unwinder.own_callers(store)
}

/// Returns whether a frame is the outermost of a hard or a soft interrupt.
pub(crate) fn is_interrupt_entry(address: usize) -> bool {
    let mut frames = [address, 0];
    // SAFETY: The function reads just these frames.
    unsafe { exports::filter_irq_stacks(frames.as_mut_ptr(), frames.len() as u32) == 1 }
}

/// Returns the innermost kernel frames of a task that is off its CPU, without the scheduler's.
pub(crate) fn waiting_frames<'a>(task: Task<'_>, buffer: &'a mut [usize]) -> &'a [usize] {
    let (start, size) = (buffer.as_mut_ptr(), buffer.len() as u32);
    // SAFETY: The task is valid, and the function fills at most the buffer. It holds on to the
    // stack, and survives a task that runs meanwhile.
    let count = unsafe { exports::stack_trace_save_tsk(task.raw, start, size, 0) };
    let frames = buffer.get_mut(..count as usize).unwrap_or_default();
    frames
        .iter_mut()
        .for_each(|address| *address = address.wrapping_sub(1));
    frames
}

/// The registers with which the running task will return to user space.
#[derive(Clone, Copy)]
pub(crate) struct UserContext<'a>(&'a bindings::pt_regs);

impl<'a> UserContext<'a> {
    pub(crate) fn current(preempt: &'a PreemptOff) -> Option<Self> {
        // SAFETY: The running task's user registers, if it has any, are on its own kernel stack.
        let regs = unsafe { shims::rust_fprof_user_regs(Task::current(preempt).raw).as_ref() }?;
        // A new thread's registers are not those of user space until it first gets there.
        let is_user = Interrupted(regs).in_user_mode()
            && arch::user_return_address(arch::instruction_pointer(regs)).is_some();
        is_user.then_some(Self(regs))
    }

    /// Gives `store` the frames that frame pointers lead to, innermost first, until it declines one.
    pub(crate) fn frames(self, mut store: impl FnMut(usize) -> bool) {
        let mut more = store(arch::instruction_pointer(self.0));
        let mut frame = arch::innermost_user_frame(self.0);
        while more {
            more = frame
                .step()
                .is_some_and(|address| store(address.wrapping_sub(1)));
        }
    }

    /// Returns where the record of each of those frames is, and what it has.
    pub(crate) fn frame_records(self) -> impl Iterator<Item = (u64, [u64; 2])> {
        let mut frame = arch::innermost_user_frame(self.0);
        core::iter::from_fn(move || {
            let (address, saved) = (frame.pointer, frame.step()?);
            Some((address as u64, [frame.pointer as u64, saved as u64]))
        })
    }

    /// Returns the instruction, stack and frame pointer and the link register of 64-bit code.
    pub(crate) fn registers(self) -> Option<[u64; 4]> {
        let (ip, frame) = (
            arch::instruction_pointer(self.0),
            arch::innermost_user_frame(self.0),
        );
        let [sp, lr] = arch::user_sp_and_lr(self.0);
        (frame.word_size == size_of::<u64>()).then_some([ip as u64, sp, frame.pointer as u64, lr])
    }
}

/// Fills `words` from the running task's memory, and returns whether all of that was present.
pub(crate) fn read_user(address: u64, words: &[AtomicU64]) -> bool {
    let (to, from) = (words.as_ptr().cast_mut().cast(), address as *const _);
    // SAFETY: Atomics can be written through a shared reference, and take any bytes. The function
    // checks the source, and never faults.
    unsafe { bindings::copy_from_user_nofault(to, from, size_of_val(words)) == 0 }
}

/// A frame record in user memory: the caller's frame pointer, and then the return address.
pub(super) struct UserFrame {
    pub(super) pointer: usize,
    /// 4 or 8.
    pub(super) word_size: usize,
}

impl UserFrame {
    /// Moves to the caller's frame, and returns the return address.
    fn step(&mut self) -> Option<usize> {
        if self.pointer == 0 || self.pointer & self.word_size.wrapping_sub(1) != 0 {
            return None;
        }
        let (outer, saved) = if self.word_size == size_of::<u32>() {
            let [outer, saved] = self.read::<u32>()?;
            (outer as usize, saved as usize)
        } else {
            self.read::<usize>()?.into()
        };
        // Stacks grow down, so anything else is a loop or garbage.
        self.pointer = if outer > self.pointer { outer } else { 0 };
        arch::user_return_address(saved).filter(|address| *address != 0)
    }

    fn read<T: zerocopy::FromBytes>(&self) -> Option<[T; 2]> {
        let mut record: [T; 2] = zerocopy::FromZeros::new_zeroed();
        let (to, from) = (record.as_mut_ptr().cast(), self.pointer as *const _);
        // SAFETY: `record` can take any bytes. The function checks the source, and never faults.
        let error = unsafe { bindings::copy_from_user_nofault(to, from, size_of_val(&record)) };
        (error == 0).then_some(record)
    }
}
