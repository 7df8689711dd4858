// SPDX-License-Identifier: GPL-2.0

//! Probes on the tracepoints that tell what tasks do.

use super::{
    cpu::{PreemptGuard, PreemptOff},
    exports,
    task::{Task, Wakee},
    tracefs::error_log::refuse,
};
use core::ptr;
use kernel::{
    bindings::{self, task_struct},
    error::to_result,
    prelude::*,
};

/// Why a task leaves its CPU.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Departure {
    Preempted,
    Blocked,
    Exited,
}

/// Takes the events. It has no data: a probe may still run for a while after it is dropped.
pub(crate) trait Observer {
    /// The running task is about to hand its CPU to `next`. Interrupts are off.
    fn switching(preempt: &PreemptOff, departure: Departure, next: Task<'_>);

    /// The running task is about to return from the scheduler, which may have switched to it.
    fn continuing(preempt: &PreemptOff);

    /// The running task or interrupt is about to make another task runnable.
    fn waking(preempt: &PreemptOff, wakee: Wakee<'_>);

    /// The running task has created `child`, which has not run yet.
    fn forked(preempt: &PreemptOff, child: Task<'_>);

    /// The running task is taking this name.
    fn renamed(preempt: &PreemptOff, name: &[u8]);

    /// Some task has moved to another control group.
    fn regrouped(preempt: &PreemptOff);

    /// A soft interrupt has become pending on this CPU.
    fn softirq_raised(preempt: &PreemptOff);
}

/// One of the methods of an [`Observer`].
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Switching,
    Continuing,
    Waking,
    Forked,
    Renamed,
    Regrouped,
    SoftirqRaised,
}

/// A registered probe.
///
/// # Invariants
///
/// `callback` is registered on `tracepoint`, which is part of the kernel itself.
pub(crate) struct Probe {
    tracepoint: *mut bindings::tracepoint,
    callback: *mut c_void,
}

// SAFETY: Any task can unregister a probe.
unsafe impl Send for Probe {}

impl Probe {
    pub(crate) fn new<T: Observer>(event: Event) -> Result<Self> {
        let (name, callback) = match event {
            Event::Switching => (c"sched_switch", sched_switch::<T> as *mut c_void),
            Event::Continuing => (c"sched_exit_tp", sched_exit::<T> as *mut c_void),
            // Unlike `sched_wakeup`, this is always in the waker's context.
            Event::Waking => (c"sched_waking", sched_waking::<T> as *mut c_void),
            // Unlike `sched_process_fork`, this sees the workers of io_uring and vhost too.
            Event::Forked => (c"task_newtask", task_newtask::<T> as *mut c_void),
            Event::Renamed => (c"task_rename", task_rename::<T> as *mut c_void),
            Event::Regrouped => (c"cgroup_attach_task", attach_task::<T> as *mut c_void),
            Event::SoftirqRaised => (c"softirq_raise", softirq_raise::<T> as *mut c_void),
        };
        let tracepoint =
            find(name).ok_or_else(|| refuse!(ENOENT, "this kernel has no tracepoint {name}"))?;
        // SAFETY: The callback has the tracepoint's prototype, and `CallbackBarrier` keeps its
        // code loaded for as long as it can run.
        to_result(unsafe {
            bindings::tracepoint_probe_register(tracepoint, callback, ptr::null_mut())
        })?;
        Ok(Self {
            tracepoint,
            callback,
        })
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // SAFETY: By the invariant, this is what was registered.
        unsafe {
            bindings::tracepoint_probe_unregister(self.tracepoint, self.callback, ptr::null_mut())
        };
    }
}

/// Finds a tracepoint by name, since these are not exported.
fn find(name: &CStr) -> Option<*mut bindings::tracepoint> {
    type Search<'a> = (&'a CStr, Option<*mut bindings::tracepoint>);

    /// # Safety
    ///
    /// `tracepoint` must be valid, and `search` must point to a `Search`.
    unsafe extern "C" fn visit(tracepoint: *mut bindings::tracepoint, search: *mut c_void) {
        // SAFETY: The caller promises both, and a tracepoint's name is a C string.
        unsafe {
            let (name, found) = &mut *search.cast::<Search<'_>>();
            if found.is_none() && bindings::strcmp((*tracepoint).name, name.as_char_ptr()) == 0 {
                *found = Some(tracepoint);
            }
        }
    }

    let mut search: Search<'_> = (name, None);
    // SAFETY: `visit` gets what it needs, and only before this returns.
    unsafe { bindings::for_each_kernel_tracepoint(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn sched_switch<T: Observer>(
    _data: *mut c_void,
    preempted: bool,
    _previous: *mut task_struct,
    next: *mut task_struct,
    state: c_uint,
) {
    let departure = match state {
        _ if preempted => Departure::Preempted,
        bindings::TASK_RUNNING => Departure::Preempted,
        bindings::TASK_DEAD => Departure::Exited,
        _ => Departure::Blocked,
    };
    // SAFETY: The scheduler has interrupts off, and holds on to `next`.
    unsafe { T::switching(PreemptOff::assume(), departure, Task::from_raw(next)) };
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn sched_exit<T: Observer>(_data: *mut c_void, _is_switch: bool) {
    // SAFETY: Each caller of `__schedule()` has preemption off, and so has `schedule_tail()`.
    T::continuing(unsafe { PreemptOff::assume() });
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn sched_waking<T: Observer>(_data: *mut c_void, task: *mut task_struct) {
    // SAFETY: `try_to_wake_up()` has preemption off, and its caller holds on to `task`.
    let (preempt, task) = unsafe { (PreemptOff::assume(), Task::from_raw(task)) };
    // The running task is woken without its lock, and then does not sleep at all.
    if task.raw != Task::current(preempt).raw {
        T::waking(preempt, Wakee(task));
    }
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn task_newtask<T: Observer>(
    _data: *mut c_void,
    child: *mut task_struct,
    _flags: u64,
) {
    // SAFETY: `child` cannot exit before it has run, and the guard makes this an RCU reader.
    T::forked(&PreemptGuard::new(), unsafe { Task::from_raw(child) });
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn task_rename<T: Observer>(
    _data: *mut c_void,
    task: *mut task_struct,
    name: *const c_char,
) {
    let preempt = PreemptGuard::new();
    if task != Task::current(&preempt).raw {
        return;
    }
    // `strlen` is traceable.
    //
    // SAFETY: `name` is a C string, and neither read goes past its end.
    let name = unsafe {
        let length = (0..bindings::TASK_COMM_LEN as usize - 1)
            .take_while(|index| *name.add(*index) != 0)
            .count();
        core::slice::from_raw_parts(name, length)
    };
    T::renamed(&preempt, name);
}

extern "C" fn attach_task<T: Observer>(
    _data: *mut c_void,
    _group: *mut exports::cgroup,
    _path: *const c_char,
    _task: *mut task_struct,
    _whole_process: bool,
) {
    T::regrouped(&PreemptGuard::new());
}

/// # Safety
///
/// Only its tracepoint may call this.
unsafe extern "C" fn softirq_raise<T: Observer>(_data: *mut c_void, _vector: c_uint) {
    // SAFETY: A soft interrupt is raised with interrupts off.
    T::softirq_raised(unsafe { PreemptOff::assume() });
}
