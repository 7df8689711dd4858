// SPDX-License-Identifier: GPL-2.0

//! What is particular to x86-64.
//!
//! Per-CPU variables are reached through `gs` in one instruction, which no migration can split.

use super::{
    cpu::PreemptOff, hook::Regs, shims, stack::Landmarks, symbol::Resolver, unwind::UserFrame,
};
use core::{arch::asm, mem::offset_of, num::NonZeroU32, ops::Range};
use kernel::{bindings, prelude::*};

#[allow(improper_ctypes)] // The bindings have empty structures, which only travel by pointer.
unsafe extern "C" {
    static __preempt_count: c_ulong;
    static current_task: *mut bindings::task_struct;

    fn __fentry__();
    fn rust_fprof_count_trampoline();
    fn rust_fprof_path_trampoline();
    fn rust_fprof_user_64bit_mode(regs: *const bindings::pt_regs) -> bool;
    fn rust_fprof_unwind(
        regs: *const bindings::pt_regs,
        consume: unsafe extern "C" fn(*mut c_void, c_ulong, bool) -> bool,
        cookie: *mut c_void,
    ) -> bool;
}

/// The name of the raw clock in `status`.
pub(super) const TICKS_NAME: &str = "tsc";

/// How far into a function its hook can be: past an `endbr64`.
pub(crate) const MAX_HOOK_OFFSET: usize = 4;

/// What `_stext`, where the kernel's symbols begin, is aligned to, and how far it is from `_text`.
pub(super) const TEXT_ALIGNMENT: usize = 2 << 20;
pub(super) const TEXT_HEADER: usize = 0;

/// The length of a hook, which is a call.
pub(crate) const MCOUNT_INSN_SIZE: u32 = 5;

/// Packs the address of kernel or module code, all of which is in the top 2 GiB.
///
/// For a hook, the result is the low half of its return address, which the trampoline has at hand.
#[inline(always)]
pub(crate) fn pack_address(address: usize) -> u32 {
    (address as u32).wrapping_add(MCOUNT_INSN_SIZE)
}

/// Undoes [`pack_address`].
pub(crate) fn unpack_address(packed: u32) -> usize {
    packed.wrapping_sub(MCOUNT_INSN_SIZE) as i32 as usize
}

/// Returns the address that ftrace hooks for one of a module's `ftrace_callsites`.
pub(super) fn hook_address(callsite: usize) -> usize {
    callsite
}

/// Returns the code that an `ftrace_ops` which counts brings in place of ftrace's.
pub(super) fn count_trampoline() -> usize {
    rust_fprof_count_trampoline as usize
}

/// Returns the same for one that follows call paths.
pub(super) fn path_trampoline() -> usize {
    rust_fprof_path_trampoline as usize
}

/// Returns the addresses of fgraph's `return_to_handler`, or none.
pub(super) fn return_trampoline() -> Range<usize> {
    // It is not exported, but it comes from the same file as this.
    let found = Resolver::new().find_after(__fentry__ as usize, b"return_to_handler");
    found.unwrap_or_default()
}

/// Reads a field of a packed structure, which is 4 or 8 bytes long, as an unsigned number.
///
/// # Safety
///
/// `field` must be valid for reads.
#[cfg(export_patch)]
#[inline(always)]
pub(super) unsafe fn read_packed<T>(field: *const T) -> usize {
    const { assert!(matches!(size_of::<T>(), 4 | 8)) };
    // SAFETY: This reads just the field.
    unsafe {
        if size_of::<T>() == 4 {
            field.cast::<u32>().read_unaligned() as usize
        } else {
            field.cast::<usize>().read_unaligned()
        }
    }
}

/// Returns the rate of [`ticks`] in kHz, if they are steady and agree between CPUs.
pub(super) fn stable_ticks_khz() -> Option<NonZeroU32> {
    // SAFETY: The function has no preconditions, and `tsc_khz` is final long before modules load.
    let (unstable, khz) = unsafe { (bindings::check_tsc_unstable(), bindings::tsc_khz) };
    NonZeroU32::new(khz).filter(|_| unstable == 0)
}

#[inline(always)]
pub(super) fn ticks() -> u64 {
    // SAFETY: Every x86-64 processor has the instruction, and the kernel may use it.
    unsafe { core::arch::x86_64::_rdtsc() }
}

#[inline(always)]
pub(super) fn current() -> *mut bindings::task_struct {
    let task;
    // SAFETY: This reads a per-CPU variable of the running CPU.
    unsafe {
        asm!("mov {}, gs:[rip + {}]", out(reg) task, sym current_task,
            options(nostack, preserves_flags, readonly, pure));
    }
    task
}

#[inline(always)]
pub(super) fn preempt_count() -> u32 {
    let count;
    // SAFETY: This reads a per-CPU variable of the running CPU.
    unsafe {
        asm!("mov {:e}, gs:[rip + {}]", out(reg) count, sym __preempt_count,
            options(nostack, preserves_flags, readonly));
    }
    count
}

#[cfg(CONFIG_HAS_SEPARATE_PREEMPT_RESCHED_BITS)]
macro_rules! on_preempt_count {
    ($instruction:literal) => {
        concat!($instruction, " qword ptr gs:[rip + {}]")
    };
}

#[cfg(not(CONFIG_HAS_SEPARATE_PREEMPT_RESCHED_BITS))]
macro_rules! on_preempt_count {
    ($instruction:literal) => {
        concat!($instruction, " dword ptr gs:[rip + {}]")
    };
}

/// `preempt_disable_notrace()`.
#[inline(always)]
pub(super) fn preempt_disable() {
    // SAFETY: Raising the count is always allowed.
    unsafe { asm!(on_preempt_count!("inc"), sym __preempt_count, options(nostack)) };
}

/// Undoes [`preempt_disable`], and returns whether the task should now be preempted.
///
/// # Safety
///
/// Each call must follow its own call of [`preempt_disable`].
#[inline(always)]
pub(super) unsafe fn preempt_enable() -> bool {
    // The variable also has the inverted need to reschedule, so zero means both.
    //
    // SAFETY: The caller raised the count.
    unsafe {
        asm!(on_preempt_count!("dec"), "jz {}", sym __preempt_count, label { return true },
            options(nostack));
    }
    false
}

/// Reads element `INDEX` of this CPU's `rust_fprof_pointers`.
#[inline(always)]
pub(super) fn this_cpu_read<const INDEX: usize>(_preempt: &PreemptOff) -> *mut c_void {
    const { assert!(INDEX < shims::PER_CPU_POINTERS) };
    let pointer;
    // SAFETY: This reads within a per-CPU array of the running CPU.
    unsafe {
        asm!("mov {}, gs:[rip + {} + {}]", out(reg) pointer, sym shims::rust_fprof_pointers,
            const INDEX * 8, options(nostack, preserves_flags, readonly));
    }
    pointer
}

/// Writes element `INDEX` of this CPU's `rust_fprof_pointers`.
///
/// # Safety
///
/// `pointer` must be null, or be one that the readers of that element may follow.
#[inline(always)]
pub(super) unsafe fn this_cpu_write<const INDEX: usize>(
    _preempt: &PreemptOff,
    pointer: *const c_void,
) {
    const { assert!(INDEX < shims::PER_CPU_POINTERS) };
    // SAFETY: This writes within a per-CPU array of the running CPU.
    unsafe {
        asm!("mov gs:[rip + {} + {}], {}", sym shims::rust_fprof_pointers, const INDEX * 8,
            in(reg) pointer, options(nostack, preserves_flags));
    }
}

pub(super) fn instruction_pointer(regs: &bindings::pt_regs) -> usize {
    regs.ip
}

/// The words of a `struct ftrace_regs`, which is a `struct pt_regs`.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum FtraceRegister {
    Bp = offset_of!(bindings::pt_regs, bp) / 8,
    R9 = offset_of!(bindings::pt_regs, r9) / 8,
    R8 = offset_of!(bindings::pt_regs, r8) / 8,
    Ax = offset_of!(bindings::pt_regs, ax) / 8,
    Cx = offset_of!(bindings::pt_regs, cx) / 8,
    Dx = offset_of!(bindings::pt_regs, dx) / 8,
    Si = offset_of!(bindings::pt_regs, si) / 8,
    Di = offset_of!(bindings::pt_regs, di) / 8,
    Ip = offset_of!(bindings::pt_regs, ip) / 8,
    Sp = offset_of!(bindings::pt_regs, sp) / 8,
}

pub(super) const RESULT: FtraceRegister = FtraceRegister::Ax;
pub(super) const ARGUMENTS: [FtraceRegister; 6] = {
    use FtraceRegister::*;
    [Di, Si, Dx, Cx, R8, R9]
};

/// `regs` must be those of an entry, or the result means nothing.
#[inline(always)]
pub(super) fn return_address(regs: Regs<'_>) -> usize {
    // SAFETY: It is a read of the stack.
    unsafe { shims::rust_fprof_peek(regs.word(FtraceRegister::Sp)) }
}

/// The kernel's unwinder, and what it must be kept from.
pub(crate) struct Unwinder {
    /// fgraph's `return_to_handler`. It is unwound correctly only from the call in its middle, and
    /// from elsewhere the unwinder warns or makes frames up.
    trampoline: Range<usize>,
}

impl Unwinder {
    pub(crate) fn new(landmarks: &Landmarks) -> Self {
        Self {
            trampoline: landmarks.return_to_handler.clone(),
        }
    }

    pub(super) fn callers_at_entry(
        &self,
        regs: Regs<'_>,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        let (ip, slot) = (regs.word(FtraceRegister::Ip), regs.word(FtraceRegister::Sp));
        self.callers_of(ip, slot, regs, return_address(regs), store)
    }

    /// The slot of the return address is as it was at the entry, and so is the shadow stack.
    pub(super) fn callers_at_return(
        &self,
        regs: Regs<'_>,
        _preempt: &PreemptOff,
        hook: usize,
        return_address: usize,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        let slot = regs
            .word(FtraceRegister::Sp)
            .wrapping_sub(size_of::<usize>());
        self.callers_of(hook, slot, regs, return_address, store)
    }

    /// Unwinds as if from `ip`, in a function that has no frame.
    fn callers_of(
        &self,
        ip: usize,
        slot: usize,
        regs: Regs<'_>,
        return_address: usize,
        mut store: impl FnMut(usize) -> bool,
    ) -> bool {
        let start = bindings::pt_regs {
            ip,
            sp: slot,
            bp: regs.word(FtraceRegister::Bp),
            ..Default::default()
        };
        // The frame pointer leads past the direct caller.
        let is_done = !cfg!(CONFIG_UNWINDER_ORC) && !store(return_address.wrapping_sub(1));
        is_done || self.callers(&start, store)
    }

    /// Gives `store` the callers of the code that `regs` interrupted, until it declines one.
    /// Returns false if the outer ones cannot be found.
    pub(super) fn callers(
        &self,
        regs: &bindings::pt_regs,
        store: impl FnMut(usize) -> bool,
    ) -> bool {
        !self.trampoline.contains(&regs.ip) && self.walk(Some(regs), store)
    }

    /// The same for the running code.
    pub(super) fn own_callers(&self, store: impl FnMut(usize) -> bool) -> bool {
        self.walk(None, store)
    }

    fn walk<F: FnMut(usize) -> bool>(&self, regs: Option<&bindings::pt_regs>, store: F) -> bool {
        struct Walk<F> {
            trampoline: Range<usize>,
            store: F,
            lost: bool,
        }

        /// `interrupted` says that `address` is where an interrupt came, and follows no call.
        ///
        /// # Safety
        ///
        /// `walk` must point to a `Walk` that nothing else uses.
        unsafe extern "C" fn step<F: FnMut(usize) -> bool>(
            walk: *mut c_void,
            address: c_ulong,
            interrupted: bool,
        ) -> bool {
            // SAFETY: The caller promises just that.
            let walk = unsafe { &mut *walk.cast::<Walk<F>>() };
            let in_trampoline = walk.trampoline.contains(&address);
            if in_trampoline && (interrupted || address == walk.trampoline.start) {
                walk.lost = true;
                return false;
            }
            address != 0 && (walk.store)(address.wrapping_sub((!interrupted).into()))
        }

        let mut walk = Walk {
            trampoline: self.trampoline.clone(),
            store,
            lost: false,
        };
        let regs = regs.map_or(core::ptr::null(), core::ptr::from_ref);
        // SAFETY: Any `regs` are those of the running task, and `step` gets the `Walk` that it needs.
        let whole = unsafe { rust_fprof_unwind(regs, step::<F>, (&raw mut walk).cast()) };
        whole && !walk.lost
    }
}

pub(super) fn innermost_user_frame(regs: &bindings::pt_regs) -> UserFrame {
    // SAFETY: `regs` is valid for reads.
    let wide = unsafe { rust_fprof_user_64bit_mode(regs) };
    UserFrame {
        pointer: if wide { regs.bp } else { regs.bp & 0xffff_ffff },
        word_size: if wide { 8 } else { 4 },
    }
}

pub(super) fn user_sp_and_lr(regs: &bindings::pt_regs) -> [u64; 2] {
    [regs.sp as u64, 0]
}

/// Returns the code address within a saved return address, if it is one of user space.
pub(super) fn user_return_address(saved: usize) -> Option<usize> {
    (saved >> 56 == 0).then_some(saved)
}
