// SPDX-License-Identifier: GPL-2.0

//! The running kernel stack on x86-64, where a call is known by the slot of its return address.
//!
//! Nothing here calls traceable code, except [`Landmarks::find`].

use super::unwind::Interrupted;
use super::{arch, cpu::PreemptOff, exports, hook::Regs, shims, symbol::Resolver, task::Task};
use core::{arch::asm, ops::Range};

/// Frame pointers turn them off, but assembly can still make them.
pub(crate) const HAS_TAIL_CALLS: bool = true;

/// How far a call's position is below its slot. It is the trampoline's stack pointer.
const POSITION_BIAS: usize = 24;

/// The functions that move the stack by a random amount before they make a system call.
const SYSTEM_CALL_ENTRIES: [&[u8]; 3] = [
    b"do_syscall_64",
    b"__do_fast_syscall_32",
    b"do_int80_emulation",
];
/// What those call. Without frame pointers, they jump to any system call but one that never returns.
const DISPATCHERS: [&[u8]; 2] = [b"x64_sys_call", b"ia32_sys_call"];

/// With call depth tracking, calls go to the padding before a function.
const MAX_PADDING: usize = 16;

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
    pub(crate) fn at_slot(address: usize, slot: &usize) -> Self {
        Self {
            address,
            position: core::ptr::from_ref(slot).addr().wrapping_sub(POSITION_BIAS),
            return_address: *slot,
        }
    }

    #[inline(always)]
    pub(super) fn from_regs(address: usize, return_address: usize, regs: Regs<'_>) -> Self {
        let slot = regs.word(arch::FtraceRegister::Sp);
        Self {
            address,
            position: slot.wrapping_sub(POSITION_BIAS),
            return_address,
        }
    }
}

/// Code that a [`Stack`] or the unwinder has to recognise, and that is not exported.
#[derive(Clone, Default)]
pub(crate) struct Landmarks {
    system_call_entries: [Range<usize>; SYSTEM_CALL_ENTRIES.len()],
    dispatchers: [Range<usize>; DISPATCHERS.len()],
    /// What fgraph replaces return addresses with.
    pub(super) return_to_handler: Range<usize>,
}

impl Landmarks {
    /// Must be called within a system call, whose outermost frames lead to the entries.
    pub(crate) fn find() -> Self {
        let mut frames = [0; 32];
        // SAFETY: The function fills at most the array.
        let count =
            unsafe { exports::stack_trace_save(frames.as_mut_ptr(), frames.len() as u32, 0) };
        let mut resolver = Resolver::new();
        // The outermost is assembly.
        let entry = frames[..count as usize].iter().rev().nth(1);
        let system_call_entries = SYSTEM_CALL_ENTRIES
            .map(|name| resolver.find_after(*entry?, name))
            .map(Option::unwrap_or_default);
        let find_callee = |name| {
            let code = system_call_entries.iter().cloned().flatten();
            code.filter_map(callee_before).find_map(|callee| {
                let inside = callee.wrapping_add(MAX_PADDING);
                let found = resolver
                    .resolve(inside)
                    .filter(|found| found.name == name)?;
                Some(inside - found.offset..inside - found.offset + found.size)
            })
        };
        Self {
            dispatchers: DISPATCHERS.map(find_callee).map(Option::unwrap_or_default),
            system_call_entries,
            return_to_handler: arch::return_trampoline(),
        }
    }

    #[inline(always)]
    fn is_system_call_entry(&self, address: usize) -> bool {
        let ([a, b, c], [d, e]) = (&self.system_call_entries, &self.dispatchers);
        [a, b, c, d, e].iter().any(|code| code.contains(&address))
    }
}

/// Returns what the bytes before `next` would call, if they can be a direct call.
#[inline(always)]
fn callee_before(next: usize) -> Option<usize> {
    const CALL: u8 = 0xe8;

    let next = next as i32 as usize;
    // SAFETY: The top 2 GiB have code and data, and no device's registers but in the fixmap.
    let bytes = unsafe { shims::rust_fprof_peek(next.wrapping_sub(8)) };
    ((bytes >> 24) as u8 == CALL).then(|| next.wrapping_add((bytes >> 32) as i32 as usize))
}

/// The running task's or interrupt's stack, from some point outwards.
///
/// # Invariants
///
/// `task_stack` is that of the running task, which stays on this CPU for `'a`. It contains
/// `open_in_task_stack`.
pub(crate) struct Stack<'a> {
    landmarks: &'a Landmarks,
    task_stack: Range<usize>,
    open_in_task_stack: Range<usize>,
    /// The lowest and the highest slots that an open call on the same stack can have.
    lowest: usize,
    highest: usize,
}

impl<'a> Stack<'a> {
    /// `code` is where the innermost frame is executing.
    #[inline(always)]
    fn new(landmarks: &'a Landmarks, preempt: &'a PreemptOff, lowest: usize, code: usize) -> Self {
        let task_stack = Task::current(preempt).stack();
        // The last system call's frames can be intact above this one's.
        let highest = match landmarks.is_system_call_entry(code) {
            true => lowest,
            false => usize::MAX,
        };
        Self {
            landmarks,
            open_in_task_stack: match task_stack.contains(&lowest) {
                true => lowest..task_stack.end.min(highest.saturating_add(1)),
                false => task_stack.clone(),
            },
            task_stack,
            lowest,
            highest,
        }
    }

    #[inline(always)]
    pub(crate) fn at(arrival: Arrival, landmarks: &'a Landmarks, preempt: &'a PreemptOff) -> Self {
        let slot = arrival.position.wrapping_add(POSITION_BIAS);
        Self::new(landmarks, preempt, slot, arrival.return_address)
    }

    /// The code must be the kernel's.
    pub(crate) fn of(
        code: Interrupted<'_>,
        landmarks: &'a Landmarks,
        preempt: &'a PreemptOff,
    ) -> Self {
        Self::new(landmarks, preempt, code.0.sp, code.0.ip)
    }

    #[inline(always)]
    pub(crate) fn here(landmarks: &'a Landmarks, preempt: &'a PreemptOff) -> Self {
        let pointer;
        // SAFETY: This only copies a register.
        unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
        Self::new(landmarks, preempt, pointer, 0)
    }

    /// Returns whether it is the task's own, and not one for interrupts.
    #[inline(always)]
    pub(crate) fn is_tasks(&self) -> bool {
        self.task_stack.contains(&self.lowest)
    }

    /// Returns whether the innermost frame is that of a system call's entry.
    #[inline(always)]
    pub(crate) fn is_system_call(&self) -> bool {
        self.highest == self.lowest
    }

    /// Returns whether a call that began at `position` still has its return address there.
    #[inline(always)]
    pub(crate) fn holds(&self, position: usize, return_address: u32) -> bool {
        let slot = position.wrapping_add(POSITION_BIAS);
        let found = if self.open_in_task_stack.contains(&slot) {
            // SAFETY: By the invariant, it is mapped.
            unsafe { read_stack(slot) }
        } else if !self.is_tasks() && (self.lowest..=self.highest).contains(&slot) {
            self.read(slot)
        } else {
            return false;
        };
        found as u32 == return_address || found == self.landmarks.return_to_handler.start
    }

    /// An exception aligns the stack, and so may skip the slot of a call that has just returned.
    #[inline(always)]
    pub(crate) fn precedes_exception(&self, position: usize) -> bool {
        const KERNEL_CS: u16 = 0x10;
        const KERNEL_DS: u16 = 0x18;

        let slot = position.wrapping_add(POSITION_BIAS);
        let saved = |words: usize| self.read(slot.wrapping_sub(words.wrapping_mul(8)));
        // The frame of an exception before the call has lost its first word to the hook's own call.
        saved(2) == slot.wrapping_add(8)
            && saved(4) as u16 == KERNEL_CS
            && matches!(saved(1) as u16, 0 | KERNEL_DS)
    }

    /// Returns whether the instruction before `return_address` calls the function with this `hook`.
    #[inline(always)]
    pub(crate) fn calls_directly(&self, return_address: u32, hook: usize) -> bool {
        callee_before(return_address as usize)
            .is_some_and(|callee| hook.wrapping_sub(callee) <= arch::MAX_HOOK_OFFSET + MAX_PADDING)
    }

    /// `address` must be, or have been, on a stack.
    #[inline(always)]
    fn read(&self, address: usize) -> usize {
        match self.task_stack.contains(&address) {
            // SAFETY: By the invariant, it is mapped.
            true => unsafe { read_stack(address) },
            // SAFETY: Reading memory has no effect, and the shim survives any that has been freed.
            false => unsafe { shims::rust_fprof_peek(address) },
        }
    }
}

/// Returns a number that differs between the running task's system calls, and is not 0.
#[inline(always)]
pub(crate) fn system_call_fingerprint(preempt: &PreemptOff) -> u32 {
    // SAFETY: The running task's user registers, if it has any, are on its own stack.
    let regs = unsafe { shims::rust_fprof_user_regs(Task::current(preempt).raw).as_ref() };
    regs.map_or(0, |regs| (regs.orig_ax as u32).wrapping_add(1))
}

/// Not a plain read, which KASAN would refuse in a frame's red zone.
///
/// # Safety
///
/// The word around `address` must be mapped.
#[inline(always)]
unsafe fn read_stack(address: usize) -> usize {
    let word;
    // SAFETY: The caller promises just that.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address & !7,
            options(nostack, preserves_flags, readonly));
    }
    word
}
