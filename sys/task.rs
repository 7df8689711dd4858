// SPDX-License-Identifier: GPL-2.0

//! Tasks, as far as hooks need them. No method of [`Task`] calls traceable code.

use super::{arch, cpu::PreemptOff, shims};
use core::{marker::PhantomData, ops::Range};
use kernel::{bindings, pid_namespace::PidNamespace, prelude::*, sync::aref::ARef};

/// A task that RCU keeps alive.
///
/// # Invariants
///
/// `raw` is valid for `'a`, which is within an RCU read-side critical section.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(super) raw: *mut bindings::task_struct,
    _rcu: PhantomData<&'a ()>,
}

/// Reads a field that others may write at the same time.
macro_rules! read_once {
    ($task:expr, $($field:tt)+) => {{
        let task = $task.raw;
        // SAFETY: By the invariant of `Task` it is valid, and any value of the field will do.
        unsafe { (&raw const (*task).$($field)+).read_volatile() }
    }};
}
#[cfg(CONFIG_FUNCTION_GRAPH_TRACER)]
pub(super) use read_once;

impl<'a> Task<'a> {
    /// # Safety
    ///
    /// `raw` must be valid for `'a`, which must be within an RCU read-side critical section.
    #[inline(always)]
    pub(super) unsafe fn from_raw(raw: *mut bindings::task_struct) -> Self {
        Self {
            raw,
            _rcu: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn current(_preempt: &'a PreemptOff) -> Self {
        // SAFETY: The running task is valid, and `_preempt` makes it an RCU reader.
        unsafe { Self::from_raw(arch::current()) }
    }

    /// Returns a number that no other live task has. It is an address, so it is not small.
    #[inline(always)]
    pub(crate) fn identity(self) -> usize {
        self.raw.addr()
    }

    /// Returns the global id of the thread, which is below [`pid_limit`].
    #[inline(always)]
    pub(crate) fn thread_id(self) -> u32 {
        read_once!(self, pid) as u32
    }

    /// Returns the global id of the process.
    pub(crate) fn process_id(self) -> u32 {
        read_once!(self, tgid) as u32
    }

    #[inline(always)]
    pub(crate) fn is_idle(self) -> bool {
        self.thread_id() == 0
    }

    /// Returns whether the task is running a virtual machine's code.
    pub(crate) fn is_in_guest(self) -> bool {
        read_once!(self, flags) & bindings::PF_VCPU != 0
    }

    #[inline(always)]
    pub(crate) fn is_kernel_thread(self) -> bool {
        read_once!(self, flags) & bindings::PF_KTHREAD != 0
    }

    /// Returns the addresses of its kernel stack.
    #[inline(always)]
    pub(super) fn stack(self) -> Range<usize> {
        let start = read_once!(self, stack).addr();
        start..start.wrapping_add(shims::rust_fprof_thread_size as usize)
    }

    /// Returns when the thread was created, by `CLOCK_MONOTONIC`.
    #[inline(always)]
    pub(crate) fn created_ns(self) -> u64 {
        read_once!(self, start_time)
    }

    /// Returns whether the thread has ended, and only waits to be reaped.
    pub(crate) fn is_zombie(self) -> bool {
        read_once!(self, exit_state) != 0
    }

    /// Returns the name, padded with zeros.
    #[inline(always)]
    pub(crate) fn name(self) -> [u8; 16] {
        // SAFETY: By the invariant the task is valid. A rename at worst mixes the two names.
        unsafe { (&raw const (*self.raw).comm).read() }
    }

    /// Returns the parent, up to the first process.
    pub(crate) fn parent(self) -> Option<Self> {
        let parent = read_once!(self, real_parent);
        // SAFETY: `real_parent` is protected by RCU.
        let parent = unsafe { Self::from_raw(parent) };
        (!parent.is_idle()).then_some(parent)
    }

    /// Returns the id of the process as `namespace` sees it, or 0 if it does not.
    pub(crate) fn process_id_in(self, namespace: &Namespace) -> u32 {
        let (signal, kind) = (
            read_once!(self, signal),
            bindings::pid_type_PIDTYPE_TGID as usize,
        );
        // SAFETY: `signal` lives as long as the task, and RCU protects its `pids`.
        unsafe { namespace.number_of((&raw const (*signal).pids[kind]).read_volatile()) }
    }

    /// The same for the thread.
    pub(crate) fn thread_id_in(self, namespace: &Namespace) -> u32 {
        let pid = read_once!(self, thread_pid);
        // SAFETY: RCU protects it.
        unsafe { namespace.number_of(pid) }
    }

    /// Returns words of which one changes when the running task's addresses change their meaning:
    /// with a new process, an `exec`, or more or less code mapped.
    pub(crate) fn mapping_generation(preempt: &PreemptOff) -> [u64; 3] {
        let task = Task::current(preempt);
        let (mm, leader) = (read_once!(task, mm), read_once!(task, group_leader));
        if mm.is_null() {
            return [0; 3];
        }
        // SAFETY: The running task holds a reference to its address space. Since it still has
        // one, it has not been released, and so neither has its leader.
        let (leader, code_pages) = unsafe {
            let code_pages = &raw const (*mm).__bindgen_anon_1.exec_vm;
            (Task::from_raw(leader), code_pages.read_volatile())
        };
        [
            read_once!(leader, start_time),
            read_once!(task, self_exec_id),
            code_pages as u64,
        ]
    }

    /// Returns where the running task's user stack may end: as the first thread's does, or at the
    /// thread's own data, which C libraries put right above it.
    pub(crate) fn stack_tops(preempt: &PreemptOff) -> [u64; 2] {
        let task = Task::current(preempt);
        let mm = read_once!(task, mm);
        if mm.is_null() {
            return [0; 2];
        }
        // SAFETY: The running task holds a reference to its address space.
        let first = unsafe { (&raw const (*mm).__bindgen_anon_1.start_stack).read_volatile() };
        #[cfg(CONFIG_X86_64)]
        let thread_pointer = read_once!(task, thread.fsbase);
        #[cfg(CONFIG_ARM64)]
        let thread_pointer = read_once!(task, thread.uw.tp_value);
        [first as u64, thread_pointer as u64]
    }

    /// Returns about how long the thread has run.
    pub(crate) fn cpu_time_ns(self) -> u64 {
        read_once!(self, se.sum_exec_runtime)
    }
}

/// Another task, which the running code is waking.
///
/// # Invariants
///
/// This CPU holds the task's `pi_lock`, with interrupts off. So no other CPU can put the task on a
/// runqueue, and it cannot finish its exit.
#[derive(Clone, Copy)]
pub(crate) struct Wakee<'a>(pub(super) Task<'a>);

impl<'a> Wakee<'a> {
    #[inline(always)]
    pub(crate) fn task(self) -> Task<'a> {
        self.0
    }

    /// Returns whether it is on no runqueue, and so cannot be switched in meanwhile.
    #[inline(always)]
    pub(crate) fn is_dequeued(self) -> bool {
        read_once!(self.0, on_rq) == 0
    }
}

/// Returns one more than the highest id that a thread can have.
pub(crate) fn pid_limit() -> usize {
    shims::rust_fprof_pid_limit as usize
}

/// Visits every thread but the idle ones, parents first. `visit` must not sleep.
pub(crate) fn for_each_thread<F: FnMut(Task<'_>)>(mut visit: F) {
    /// # Safety
    ///
    /// `visit` must point to an `F`, and RCU must protect `task`.
    unsafe extern "C" fn trampoline<F: FnMut(Task<'_>)>(
        task: *mut bindings::task_struct,
        visit: *mut c_void,
    ) {
        // SAFETY: The caller promises both.
        unsafe { (*visit.cast::<F>())(Task::from_raw(task)) }
    }
    // SAFETY: The shim calls `trampoline` as an RCU reader, and only before it returns.
    unsafe { shims::rust_fprof_visit_threads(trampoline::<F>, (&raw mut visit).cast()) };
}

/// Returns the global ids of the thread that the running task knows as `pid`, and of its process.
pub(crate) fn global_ids(pid: u32) -> Option<(u32, u32)> {
    let _rcu = kernel::sync::rcu::read_lock();
    // SAFETY: We are an RCU reader, and `pid_task` accepts a null pointer.
    let task = unsafe {
        let pid = bindings::find_vpid(pid as c_int);
        bindings::pid_task(pid, bindings::pid_type_PIDTYPE_PID)
    };
    // SAFETY: `_rcu` protects the task for the rest of this function.
    let task = (!task.is_null()).then(|| unsafe { Task::from_raw(task) })?;
    Some((task.thread_id(), task.process_id()))
}

/// A PID namespace.
pub(crate) struct Namespace(ARef<PidNamespace>);

impl Namespace {
    /// Returns the running task's.
    pub(crate) fn current() -> Result<Self> {
        current!().get_pid_ns().map(Self).ok_or(ESRCH)
    }

    /// `pid_nr_ns()`, which is traceable.
    ///
    /// # Safety
    ///
    /// `pid` must be null or valid.
    unsafe fn number_of(&self, pid: *const bindings::pid) -> u32 {
        let namespace = self.0.as_ptr();
        // SAFETY: A `pid` has `level + 1` numbers, and we hold a reference to `namespace`.
        unsafe {
            let level = (*namespace).level;
            if pid.is_null() || level > (*pid).level {
                return 0;
            }
            let numbers = (&raw const (*pid).numbers).cast::<bindings::upid>();
            let number = &*numbers.add(level as usize);
            if number.ns == namespace {
                number.nr as u32
            } else {
                0
            }
        }
    }
}
