// SPDX-License-Identifier: GPL-2.0

//! What a run knows of one task.

use super::{callers::Callers, scope::OpenScope, wakeup::Wakeup};
use crate::profile::{
    clock::Timestamp, frames::Stack, label::TaskLabel, local64::Local64, log::Log,
    owners::Ownership, path::Path, site::Marker, trail::Trail,
};
use crate::sys::cpu::CpuId;
// The kernel crate's atomics are calls into C, which a hook cannot afford.
use core::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};
use zerocopy_derive::FromZeros;

/// What the scheduler last did with a task.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum SchedState {
    Running,
    Preempted,
    Blocked,
    /// It is a CPU's idle task, which does not wait for anything while others run.
    Idle,
    Exited,
    /// It has not run since the run began.
    Unseen,
}

impl SchedState {
    const ALL: [Self; 6] = [
        Self::Running,
        Self::Preempted,
        Self::Blocked,
        Self::Idle,
        Self::Exited,
        Self::Unseen,
    ];

    /// Returns the marker for the time in this state, if that is a wait.
    #[inline(always)]
    pub(super) fn reason(self) -> Option<Marker> {
        match self {
            Self::Preempted => Some(Marker::Preempted),
            Self::Blocked => Some(Marker::Sleep),
            _ => None,
        }
    }
}

/// How and when a task last left its CPU.
#[derive(Clone, Copy)]
pub(super) struct SwitchOut {
    pub(super) state: SchedState,
    pub(super) at: Timestamp,
    /// How many calls its shadow stack or its trail had.
    pub(super) depths: usize,
    /// Whether the wait belongs in the profile even if no call is open.
    pub(super) is_whole: bool,
}

#[derive(FromZeros)]
pub(super) struct StoredLabel([Local64; 3]);

impl StoredLabel {
    #[inline(always)]
    fn words(label: &TaskLabel) -> [u64; 3] {
        let name = u128::from_le_bytes(label.name);
        [name as u64, (name >> 64) as u64, label.pid.into()]
    }

    #[inline(always)]
    pub(super) fn get(&self) -> TaskLabel {
        let [low, high, pid] = self.0.each_ref().map(Local64::load);
        TaskLabel {
            name: (u128::from(high) << 64 | u128::from(low)).to_le_bytes(),
            pid: pid as u32,
        }
    }

    #[inline(always)]
    fn is(&self, label: &TaskLabel) -> bool {
        let [low, high, pid] = Self::words(label);
        self.0[0].load() == low && self.0[1].load() == high && self.0[2].load() == pid
    }

    #[inline(always)]
    pub(super) fn set(&self, label: &TaskLabel) {
        for (word, value) in self.0.iter().zip(Self::words(label)) {
            word.store(value);
        }
    }
}

/// No task has this process id.
const NO_LABEL: TaskLabel = TaskLabel {
    name: [0; 16],
    pid: u32::MAX,
};

/// A value of `overruns_seen` that no count can be.
const OVERRUNS_UNKNOWN: u64 = u64::MAX;

/// What a task has beside its [`TaskState`], as far as the run needs it.
pub(super) struct Parts<'a> {
    pub(super) path: Option<&'a Path>,
    pub(super) trail: Option<&'a Trail>,
    pub(super) log: Option<&'a Log>,
    pub(super) callers: Option<&'a Callers>,
}

/// One task's open calls. Only the CPU that runs the task writes them.
///
/// # Invariants
///
/// - Each pointer is null, or points to what lives as long as this.
/// - The open steps of `path` or `trail` are nodes of the call tree of the tables whose serial is `tree`,
///   below the root for `label`. Those tables may be gone.
#[derive(FromZeros)]
#[repr(C, align(64))] // The stack comes first, where it needs no offset.
pub(crate) struct TaskState {
    stack: Stack,
    path: AtomicPtr<Path>,
    trail: AtomicPtr<Trail>,
    log: AtomicPtr<Log>,
    callers: AtomicPtr<Callers>,
    pub(super) scope: OpenScope,
    /// The cost of a call that the scope leaves out, if that is subtracted.
    pub(super) skip_cost: Local64,
    ownership: AtomicPtr<Ownership>,
    tree: Local64,
    label: StoredLabel,
    /// What the task itself last said. It lags behind `label` in the middle of a rename.
    label_seen: StoredLabel,
    /// Whether the root is another than `label` asks for, and that has not been counted.
    root_shared: Local64,

    /// The CPU that the task runs on, or last ran on.
    cpu: Local64,
    sched_state: Local64,
    left_at_ticks: Local64,
    left_at_skew: Local64,
    depths: Local64,
    is_whole: Local64,
    /// The task's count of shadow stack overruns, as far as it has been accounted for.
    overruns_seen: Local64,
    counted_as_lost: Local64,
    /// Unlike the rest, other CPUs write this.
    pub(super) wakeup: Wakeup,
}

impl TaskState {
    /// Prepares a state that has no open call for a new task.
    ///
    /// # Safety
    ///
    /// All that the arguments refer to must live as long as this.
    pub(super) unsafe fn reset(&self, ownership: &Ownership, parts: Parts<'_>) {
        fn point<T>(pointer: &AtomicPtr<T>, target: Option<&T>) {
            pointer.store(
                target.map_or(ptr::null(), ptr::from_ref).cast_mut(),
                Relaxed,
            );
        }

        parts.trail.map(Trail::clear);
        point(&self.ownership, Some(ownership));
        point(&self.path, parts.path);
        point(&self.trail, parts.trail);
        point(&self.log, parts.log);
        point(&self.callers, parts.callers);
        self.sched_state.store(SchedState::Unseen as u64);
        self.overruns_seen.store(OVERRUNS_UNKNOWN);
        self.counted_as_lost.store(0);
        self.label_seen.set(&NO_LABEL);
        self.tree.store(0);
        self.wakeup.take();
    }

    #[inline(always)]
    pub(crate) fn stack(&self) -> &Stack {
        &self.stack
    }

    /// There is one if the run has a call tree, and hooks returns.
    #[inline(always)]
    pub(super) fn path(&self) -> Option<&Path> {
        // SAFETY: By the invariant, it is null or lives as long as `self`.
        unsafe { self.path.load(Relaxed).as_ref() }
    }

    /// There is one if the run has a call tree, and does not.
    #[inline(always)]
    pub(super) fn trail(&self) -> Option<&Trail> {
        // SAFETY: By the invariant, it is null or lives as long as `self`.
        unsafe { self.trail.load(Relaxed).as_ref() }
    }

    #[inline(always)]
    pub(super) fn log(&self) -> Option<&Log> {
        // SAFETY: By the invariant, it is null or lives as long as `self`.
        unsafe { self.log.load(Relaxed).as_ref() }
    }

    #[inline(always)]
    pub(super) fn callers(&self) -> Option<&Callers> {
        // SAFETY: By the invariant, it is null or lives as long as `self`.
        unsafe { self.callers.load(Relaxed).as_ref() }
    }

    #[inline(always)]
    pub(super) fn is_unseen(&self) -> bool {
        self.sched_state.load() == SchedState::Unseen as u64
    }

    #[inline(always)]
    pub(super) fn ownership(&self) -> Option<&Ownership> {
        // SAFETY: By the invariant, it is null or lives as long as `self`.
        unsafe { self.ownership.load(Relaxed).as_ref() }
    }

    /// Returns the serial of the tables that the path is in.
    #[inline(always)]
    pub(super) fn tree(&self) -> u64 {
        self.tree.load()
    }

    /// Returns what the path's root was chosen for.
    #[inline(always)]
    pub(super) fn label(&self) -> TaskLabel {
        self.label.get()
    }

    /// Takes the label that the task has now, and returns whether it has changed.
    #[inline(always)]
    pub(super) fn see_label(&self, label: &TaskLabel) -> bool {
        let changed = !self.label_seen.is(label);
        if changed {
            self.label_seen.set(label);
        }
        changed
    }

    pub(super) fn set_root(&self, tree: u64, label: &TaskLabel) {
        self.label.set(label);
        self.tree.store(tree);
    }

    pub(super) fn set_root_shared(&self, shared: bool) {
        self.root_shared.store(shared.into());
    }

    #[inline(always)]
    pub(super) fn take_root_shared(&self) -> bool {
        self.root_shared.cmpxchg(1, 0).is_ok()
    }

    pub(super) fn cpu(&self) -> Option<CpuId> {
        CpuId::from_u32(self.cpu.load() as u32)
    }

    #[inline(always)]
    pub(super) fn set_cpu(&self, cpu: CpuId) {
        self.cpu.store(cpu.as_u32().into());
    }

    #[inline(always)]
    pub(super) fn last_switch_out(&self) -> SwitchOut {
        let state = SchedState::ALL.get(self.sched_state.load() as usize);
        SwitchOut {
            state: state.copied().unwrap_or(SchedState::Running),
            at: Timestamp {
                ticks: self.left_at_ticks.load(),
                skew: self.left_at_skew.load(),
            },
            depths: self.depths.load() as usize,
            is_whole: self.is_whole.load() != 0,
        }
    }

    #[inline(always)]
    pub(super) fn set_switch_out(&self, switch: SwitchOut) {
        self.sched_state.store(switch.state as u64);
        self.left_at_ticks.store(switch.at.ticks);
        self.left_at_skew.store(switch.at.skew);
        self.depths.store(switch.depths as u64);
        self.is_whole.store(switch.is_whole.into());
    }

    #[inline(always)]
    pub(super) fn set_running(&self) {
        self.sched_state.store(SchedState::Running as u64);
    }

    /// Takes the task's count of overruns, and returns how many of them are new.
    #[inline(always)]
    pub(super) fn take_overruns(&self, count: u32) -> u32 {
        let seen = self.overruns_seen.load();
        // An interrupt that gets in between takes them itself.
        if seen == count.into() || self.overruns_seen.cmpxchg(seen, count.into()).is_err() {
            return 0;
        }
        // The count starts again from zero when an idle task gets its shadow stack.
        let new = count.wrapping_sub(seen as u32);
        if seen == OVERRUNS_UNKNOWN || (new as i32) < 0 {
            return 0;
        }
        new
    }

    /// Returns true the first time that it is called for a task.
    #[inline(always)]
    pub(super) fn count_as_lost(&self) -> bool {
        self.counted_as_lost.raise_to(1) != 0
    }
}
