// SPDX-License-Identifier: GPL-2.0

//! What is particular to arm64.
//!
//! The preempt count and the CPU's number belong to the task, which a register points to.

use super::{
    cpu::{self, PreemptOff},
    exports,
    hook::Regs,
    shims,
    stack::{Landmarks, Stack},
    symbol::Resolver,
    unwind::UserFrame,
};
use core::{
    arch::asm,
    mem::MaybeUninit,
    num::NonZeroU32,
    sync::atomic::{compiler_fence, Ordering},
};
use kernel::{bindings, prelude::*};

unsafe extern "C" {
    static __per_cpu_offset: [usize; 0];

    fn rust_fprof_counter_has_erratum(cpu: c_uint) -> bool;
    safe fn rust_fprof_runs_at_el2() -> bool;
    safe fn rust_fprof_counter_reader() -> c_ulong;
}

/// The length of every instruction.
const INSTRUCTION: usize = 4;

/// The length of a hook, which is a call.
pub(crate) const MCOUNT_INSN_SIZE: u32 = INSTRUCTION as u32;

/// The name of the raw clock in `status`.
pub(super) const TICKS_NAME: &str = "counter";

/// How far into a function its hook can be: past a `bti` and the move that saves `lr`.
pub(crate) const MAX_HOOK_OFFSET: usize = 2 * INSTRUCTION;

/// What `_stext`, where the kernel's symbols begin, is aligned to, and how far it is from `_text`.
pub(super) const TEXT_ALIGNMENT: usize = 64 << 10;
pub(super) const TEXT_HEADER: usize = 64 << 10;

/// Packs the address of an instruction of the kernel or a module.
///
/// They share 2 GiB, but a module cannot know where those begin. So this keeps enough bits for
/// 4 GiB on either side of this module.
#[inline(always)]
pub(crate) fn pack_address(address: usize) -> u32 {
    (address / INSTRUCTION) as u32 | 1 << 31
}

/// Undoes [`pack_address`].
pub(crate) fn unpack_address(packed: u32) -> usize {
    let here = unpack_address as *const () as usize;
    // The shifts make a signed number of the 31 bits.
    let instructions = (packed.wrapping_sub(pack_address(here)) << 1) as i32 >> 1;
    here.wrapping_add((instructions as usize).wrapping_mul(INSTRUCTION))
}

/// Returns the address that ftrace hooks for one of a module's `ftrace_callsites`.
///
/// This has the result of `ftrace_call_adjust()`, for code that ftrace has already prepared.
pub(super) fn hook_address(callsite: usize) -> usize {
    if !cfg!(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS) {
        return callsite + INSTRUCTION;
    }
    // The callsite is then a pointer that precedes the function, which may begin with a `bti`.
    let second = callsite + size_of::<usize>() + INSTRUCTION;
    if cfg!(CONFIG_ARM64_BTI_KERNEL) && !is_hook(second) {
        second + INSTRUCTION
    } else {
        second
    }
}

/// Looks for a hook's `nop` or `bl`, which unlike a `bti` no kprobe can replace.
fn is_hook(address: usize) -> bool {
    const NOP: u32 = 0xd503_201f;
    const BL_OPCODE: u32 = 0b10_0101;

    let mut instruction = 0u32;
    let (to, from) = ((&raw mut instruction).cast(), address as *const _);
    // SAFETY: `instruction` can take any bytes. The function survives a source that is gone, as
    // a module's init code may be.
    unsafe { bindings::copy_from_kernel_nofault(to, from, INSTRUCTION) };
    instruction == NOP || instruction >> 26 == BL_OPCODE
}

/// Returns 0: all calls go through `ftrace_caller`.
pub(super) fn count_trampoline() -> usize {
    0
}

pub(super) use count_trampoline as path_trampoline;

/// Reads a field of a packed structure, which is 4 or 8 bytes long, as an unsigned number.
///
/// # Safety
///
/// `field` must be valid for reads.
#[cfg(export_patch)]
#[inline(always)]
pub(super) unsafe fn read_packed<T>(field: *const T) -> usize {
    const { assert!(matches!(size_of::<T>(), 4 | 8)) };
    let value;
    // The compiler would read byte by byte, since Rust's target does not know that the kernel
    // allows unaligned access.
    //
    // SAFETY: This reads just the field.
    unsafe {
        if size_of::<T>() == 4 {
            asm!("ldr {:w}, [{}]", lateout(reg) value, in(reg) field,
                options(nostack, preserves_flags, readonly, pure));
        } else {
            asm!("ldr {}, [{}]", lateout(reg) value, in(reg) field,
                options(nostack, preserves_flags, readonly, pure));
        }
    }
    value
}

/// Returns the rate of [`ticks`] in kHz, if they are steady and agree between CPUs.
pub(super) fn stable_ticks_khz() -> Option<NonZeroU32> {
    let hz: u64;
    // SAFETY: The kernel may read the register.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hz, options(nomem, nostack, preserves_flags)) };
    // SAFETY: The number is that of a possible CPU.
    let flawed = cpu::possible().any(|cpu| unsafe { rust_fprof_counter_has_erratum(cpu.into()) });
    NonZeroU32::new(hz as u32 / 1000).filter(|_| !flawed && has_fixed_offset())
}

/// Returns whether `cntvct_el0` keeps its offset. On a KVM host without VHE it has the guest's
/// while a vCPU is loaded.
fn has_fixed_offset() -> bool {
    // Whether the kernel can be such a host is not exported, but its own choice of counter is.
    let mut resolver = Resolver::new();
    let reader = resolver.resolve(rust_fprof_counter_reader());
    rust_fprof_runs_at_el2()
        || reader.is_some_and(|reader| reader.name == b"arch_counter_get_cntvct")
}

#[inline(always)]
pub(super) fn ticks() -> u64 {
    let ticks;
    // Without the barrier the counter may be read early, and a call could end before its callee.
    //
    // SAFETY: The kernel may read the register.
    unsafe { asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
    ticks
}

#[inline(always)]
pub(super) fn current() -> *mut bindings::task_struct {
    let task;
    // SAFETY: The kernel may read the register. It is the same for all of a task's code.
    unsafe {
        asm!("mrs {}, sp_el0", out(reg) task, options(nomem, nostack, preserves_flags, pure));
    }
    task
}

/// Returns the running task's word of the count, in the low half, and the inverted need to
/// reschedule. Only the task's CPU uses it, and an interrupt leaves the count as it found it.
#[inline(always)]
fn preempt_word() -> *mut u64 {
    // SAFETY: The running task is valid.
    unsafe { &raw mut (*current()).thread_info.__bindgen_anon_1.preempt_count }
}

#[inline(always)]
pub(super) fn preempt_count() -> u32 {
    // SAFETY: The word is valid, and no other CPU writes it.
    unsafe { preempt_word().cast::<u32>().read_volatile() }
}

/// # Safety
///
/// A task may lower its count only by as much as it has raised it.
#[inline(always)]
unsafe fn add_to_preempt_count(change: i32) {
    let count = preempt_count().wrapping_add_signed(change);
    // SAFETY: The word is valid. The half that an interrupt may have changed is left alone.
    unsafe { preempt_word().cast::<u32>().write_volatile(count) };
}

/// `preempt_disable_notrace()`.
#[inline(always)]
pub(super) fn preempt_disable() {
    // SAFETY: Raising the count is always allowed.
    unsafe { add_to_preempt_count(1) };
    compiler_fence(Ordering::SeqCst);
}

/// Undoes [`preempt_disable`], and returns whether the task should now be preempted.
///
/// # Safety
///
/// Each call must follow its own call of [`preempt_disable`].
#[inline(always)]
pub(super) unsafe fn preempt_enable() -> bool {
    compiler_fence(Ordering::SeqCst);
    // SAFETY: The caller raised the count, and the word is valid.
    unsafe {
        add_to_preempt_count(-1);
        preempt_word().read_volatile() == 0
    }
}

/// Returns where element `INDEX` of this CPU's `rust_fprof_pointers` is.
#[inline(always)]
fn this_cpu_ptr<const INDEX: usize>(_preempt: &PreemptOff) -> *mut *mut c_void {
    const { assert!(INDEX < shims::PER_CPU_POINTERS) };
    // The offset is in a register too, but in which one is known only to the kernel's patching.
    //
    // SAFETY: The running task is valid, and the array has an element for its CPU.
    let offset = unsafe {
        let cpu = (*current()).thread_info.cpu as usize;
        *(&raw const __per_cpu_offset).cast::<usize>().add(cpu)
    };
    let pointers = (&raw const shims::rust_fprof_pointers).cast::<*mut c_void>();
    (pointers.wrapping_add(INDEX) as usize).wrapping_add(offset) as *mut _
}

/// Reads element `INDEX` of this CPU's `rust_fprof_pointers`.
#[inline(always)]
pub(super) fn this_cpu_read<const INDEX: usize>(preempt: &PreemptOff) -> *mut c_void {
    // This is `rcu_dereference()`: the processor orders the reads that depend on the result.
    //
    // SAFETY: The element is valid and aligned.
    unsafe { this_cpu_ptr::<INDEX>(preempt).read_volatile() }
}

/// Writes element `INDEX` of this CPU's `rust_fprof_pointers`.
///
/// # Safety
///
/// `pointer` must be null, or be one that the readers of that element may follow.
#[inline(always)]
pub(super) unsafe fn this_cpu_write<const INDEX: usize>(
    preempt: &PreemptOff,
    pointer: *const c_void,
) {
    // Only this CPU follows the pointer, so a compiler barrier is enough.
    compiler_fence(Ordering::SeqCst);
    // SAFETY: The element is valid and aligned.
    unsafe { this_cpu_ptr::<INDEX>(preempt).write_volatile(pointer.cast_mut()) };
    compiler_fence(Ordering::SeqCst);
}

pub(super) fn user_part(regs: &bindings::pt_regs) -> &bindings::user_pt_regs {
    // SAFETY: Both members of the union are the same integers.
    unsafe { &regs.__bindgen_anon_1.user_regs }
}

pub(super) fn instruction_pointer(regs: &bindings::pt_regs) -> usize {
    user_part(regs).pc as usize
}

/// The words of a `struct ftrace_regs`, whose places `assumptions.c` checks.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum FtraceRegister {
    X0,
    X1,
    X2,
    X3,
    X4,
    X5,
    Fp = 10,
    Lr = 11,
    Pc = 13,
}

pub(super) const RESULT: FtraceRegister = FtraceRegister::X0;
pub(super) const ARGUMENTS: [FtraceRegister; 6] = {
    use FtraceRegister::*;
    [X0, X1, X2, X3, X4, X5]
};

/// `regs` must be those of an entry, or the result means nothing.
#[inline(always)]
pub(super) fn return_address(regs: Regs<'_>) -> usize {
    regs.word(FtraceRegister::Lr)
}

/// The kernel's unwinder, which a module can start only from its own frame.
pub(crate) struct Unwinder;

impl Unwinder {
    /// A whole callchain, and the frames of the interrupt that samples it.
    const MAX_FRAMES: usize = 160;

    pub(crate) fn new(_landmarks: &Landmarks) -> Self {
        Self
    }

    pub(super) fn callers_at_entry(
        &self,
        regs: Regs<'_>,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        self.callers_of(Some(regs.word(FtraceRegister::Pc)), store)
    }

    /// `return_to_handler` makes no frame record, so the kernel's unwinder would not say where the
    /// callers begin. No return of theirs is hooked, unless by another tracer.
    pub(super) fn callers_at_return(
        &self,
        regs: Regs<'_>,
        preempt: &PreemptOff,
        _hook: usize,
        return_address: usize,
        mut store: impl FnMut(usize) -> bool,
    ) -> bool {
        let stack = Stack::new(preempt, regs.word(FtraceRegister::Fp), None);
        let saved = Iterator::chain([return_address].into_iter(), stack.return_addresses());
        let mut in_kernel = saved
            .map(without_signature)
            .take_while(|address| (*address as isize) < 0);
        in_kernel.all(|address| store(address.wrapping_sub(INSTRUCTION)));
        true
    }

    /// Gives `store` the callers of the code that `regs` interrupted, until it declines one.
    /// Returns false if the outer ones cannot be found.
    pub(super) fn callers(
        &self,
        regs: &bindings::pt_regs,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        self.callers_of(Some(instruction_pointer(regs)), store)
    }

    /// The same for the running code.
    pub(super) fn own_callers(&self, store: impl FnMut(usize) -> bool) -> bool {
        self.callers_of(None, store)
    }

    /// The same for the code at `pc`, which is among the running code's callers.
    fn callers_of(&self, pc: Option<usize>, mut store: impl FnMut(usize) -> bool) -> bool {
        let mut buffer = MaybeUninit::<[usize; Self::MAX_FRAMES]>::uninit();
        let start = buffer.as_mut_ptr().cast();
        // SAFETY: The function fills at most the buffer, and returns how much of it.
        let frames = unsafe {
            let count = exports::stack_trace_save(start, Self::MAX_FRAMES as c_uint, 0);
            core::slice::from_raw_parts(start, count as usize)
        };

        // The interrupted address is missing if it is the start of a return trampoline.
        let mut outward = frames.iter();
        if pc.is_some_and(|pc| !outward.any(|address| *address == pc)) {
            return false;
        }
        let stored_all = outward.all(|address| store(address.wrapping_sub(INSTRUCTION)));
        !stored_all || frames.len() < Self::MAX_FRAMES
    }
}

/// A 32-bit program must have the frame records of the AAPCS, as Clang makes them.
pub(super) fn innermost_user_frame(regs: &bindings::pt_regs) -> UserFrame {
    const AARCH32: u64 = 1 << 4;
    const THUMB: u64 = 1 << 5;

    let bindings::user_pt_regs { regs, pstate, .. } = user_part(regs);
    let (pointer, word_size) = match (pstate & AARCH32, pstate & THUMB) {
        (0, _) => (regs[29] as usize, 8),
        (_, 0) => (regs[11] as u32 as usize, 4),
        _ => (regs[7] as u32 as usize, 4),
    };
    UserFrame { pointer, word_size }
}

pub(super) fn user_sp_and_lr(regs: &bindings::pt_regs) -> [u64; 2] {
    let bindings::user_pt_regs { regs, sp, .. } = user_part(regs);
    [*sp, regs[30]]
}

/// Returns the code address within a saved return address, if it is one of user space.
pub(super) fn user_return_address(saved: usize) -> Option<usize> {
    Some(without_signature(saved)).filter(|address| address >> 52 == 0)
}

fn without_signature(saved: usize) -> usize {
    let address;
    // SAFETY: This is `xpaclri`, which only removes the signature of pointer authentication from
    // `lr`. It does nothing on a processor that cannot sign.
    unsafe {
        asm!("hint #7", inout("lr") saved => address,
            options(nomem, nostack, preserves_flags, pure));
    }
    address
}
