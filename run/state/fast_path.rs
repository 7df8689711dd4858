// SPDX-License-Identifier: GPL-2.0

//! The per-CPU pointers that are a hook's only test in the common case.
//!
//! They are set while every call on the CPU counts. Whatever could change that clears them: a task
//! switch, a move between control groups, a sample, a rotation, the stop. The next call then takes
//! the slow path, which decides afresh and sets them again.

use super::{recorder::Recorder, tables::CpuTables, task::TaskState, trampoline};
use crate::{
    profile::{rotation::Hooks, trail::Trail},
    sys::{
        cpu::{self, CpuId, PreemptOff},
        rcu::{self, GracePeriod, PerCpuRcuPtr},
    },
};

// SAFETY: Index 0 is the `CpuState`'s, and each of these has its own.
static TABLES: PerCpuRcuPtr<CpuTables, 1> = unsafe { PerCpuRcuPtr::new() };
// SAFETY: As above.
static TASK: PerCpuRcuPtr<TaskState, 2> = unsafe { PerCpuRcuPtr::new() };

#[inline(always)]
pub(crate) fn tables(preempt: &PreemptOff) -> Option<&CpuTables> {
    TABLES.get(preempt)
}

#[inline(always)]
pub(crate) fn task(preempt: &PreemptOff) -> Option<&TaskState> {
    TASK.get(preempt)
}

#[inline(always)]
pub(crate) fn trail(preempt: &PreemptOff) -> Option<&Trail> {
    trampoline::trail(preempt)
}

#[inline(always)]
pub(crate) fn recorder<'a>(preempt: &'a PreemptOff, task: &'a TaskState) -> Option<Recorder<'a>> {
    let tables = tables(preempt)?;
    Some(Recorder { task, tables })
}

/// What a hook needs beside the tables.
#[derive(Clone, Copy)]
pub(super) enum Follows<'a> {
    Nothing,
    Task(&'a TaskState),
    Trail(&'a Trail),
}

/// Must come before any function is hooked.
pub(crate) fn prepare() {
    trampoline::prepare();
    close_all();
}

/// # Safety
///
/// Both must stay valid until [`Hooks::drain_fast_paths`] has returned.
#[inline(always)]
pub(super) unsafe fn open(preempt: &PreemptOff, tables: &CpuTables, follows: Follows<'_>) {
    // SAFETY: That clears the pointers, and then waits for a grace period.
    unsafe {
        TABLES.set(preempt, tables);
        // Last, so that an interrupt which closes both cannot leave only the second closed.
        match follows {
            Follows::Nothing => trampoline::open(preempt, tables, None),
            Follows::Task(task) => TASK.set(preempt, task),
            Follows::Trail(trail) => trampoline::open(preempt, tables, Some(trail)),
        }
    }
}

/// Sends this CPU's next call down the slow path.
#[inline(always)]
pub(crate) fn close(preempt: &PreemptOff) {
    trampoline::close(preempt);
    TASK.clear(preempt);
    TABLES.clear(preempt);
}

/// Sends the next call on `cpu` down the slow path, unless that is just opening the fast one.
pub(super) fn close_on(cpu: CpuId) {
    trampoline::close_on(cpu);
    TASK.of(cpu).clear();
    TABLES.of(cpu).clear();
}

pub(crate) fn close_all() {
    cpu::possible().for_each(close_on);
}

/// The hooks on all CPUs.
pub(super) struct AllHooks(pub(super) GracePeriod);

impl Hooks for AllHooks {
    fn synchronize(&self) {
        rcu::synchronize(self.0);
    }

    fn close_fast_paths(&self) {
        close_all();
    }
}
