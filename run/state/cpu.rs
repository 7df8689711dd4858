// SPDX-License-Identifier: GPL-2.0

//! A run's state on one CPU.

use super::{
    causes::PendingSample,
    global::GlobalState,
    lanes::Lanes,
    running::RunningTask,
    tables::{CpuTables, Writer},
    user_stacks::StackRings,
};
use crate::{
    profile::{
        clock::{Skew, Timestamp},
        gate::Gate,
        label::TaskLabel,
        local64::{barrier, Local64},
        loss::Losses,
        meter::{Activity, EventRate, Meter, OwnTime},
        pace::Pace,
        rotation::{Held, Hold},
    },
    sys::{
        clock,
        context::{self, IrqContext},
        cpu::{self, CpuId, PreemptOff},
        rcu::{PerCpuRcuPtr, RcuPtr},
        stack::Stack,
        task::Task,
    },
};
use kernel::{prelude::*, str::CString, sync::Arc};

/// Set on each online CPU for as long as there is a [`HookAccess`](super::HookAccess).
// SAFETY: The fast path's pointers have the other indices.
pub(super) static THIS_CPU: PerCpuRcuPtr<CpuState, 0> = unsafe { PerCpuRcuPtr::new() };

/// Only its own CPU writes this, except for `tables`, and while the CPU is offline.
///
/// # Invariants
///
/// Each of `tables` is null, or stays valid for as long as a hook can hold its generation.
#[repr(align(128))] // No other CPU's writes may share a cache line with these.
pub(crate) struct CpuState {
    writer: Writer,
    /// Whether `cpus` has it.
    selected: bool,
    global: Arc<GlobalState>,
    /// By generation. There are none if the CPU needs none, or came online when memory was short.
    tables: [RcuPtr<CpuTables>; 2],
    hold: Hold,
    running: RunningTask,
    /// One more than the [`IrqContext`] in which an unwinder is running.
    muted: Local64,
    /// Whether the system is being suspended, so that the clock may jump at any moment.
    suspending: Local64,
    skew: Skew,
    meter: Meter,
    pace: Pace,
    own_time: OwnTime,
    event_rate: EventRate,
    gate: Gate,
    pending_sample: PendingSample,
    /// What `meter` last said of the selected tasks' time. Its clock is this CPU's alone.
    cpu_time_ns: Local64,
    lanes: Lanes,
    /// Whether the pending or running soft interrupts are the task's to run.
    own_softirq: Local64,
    /// A module cannot find the idle task of a CPU that is not running it.
    idle_label: TaskLabel,
}

impl CpuState {
    /// Returns that of the running CPU, if there is a run.
    #[inline(always)]
    pub(crate) fn get(preempt: &PreemptOff) -> Option<&Self> {
        THIS_CPU.get(preempt)
    }

    /// A CPU is selected if it is `shown_as` itself.
    pub(super) fn new(id: CpuId, shown_as: CpuId, global: Arc<GlobalState>) -> Result<KBox<Self>> {
        let idle_name = match cfg!(CONFIG_SMP) {
            true => CString::try_from_fmt(fmt!("swapper/{}", id.as_u32()))?,
            false => CString::try_from(c"swapper")?,
        };
        let config = global.config();
        let has_rings = config.stack_ring_bytes != 0
            && config.needs.callchains()
            && (shown_as == id || config.needs.task_state)
            && cpu::present().any(|present| present == id);
        let stack_rings = has_rings.then(|| StackRings::new(id, config.stack_ring_bytes));
        let state = Self {
            writer: Writer {
                cpu: id,
                shown_as,
                losses: Arc::new(Losses::default(), GFP_KERNEL)?,
                scope: global.scope().clone(),
                chunks: Arc::new(global.scope().share_of(id), GFP_KERNEL)?,
                stack_rings: stack_rings.transpose()?,
            },
            selected: shown_as == id,
            running: RunningTask::new(global.clone()),
            lanes: Lanes::new(global.config().needs.trails(), id)?,
            global,
            tables: Default::default(),
            hold: Hold::default(),
            muted: Local64::default(),
            suspending: Local64::default(),
            skew: Skew::default(),
            meter: Meter::default(),
            pace: Pace::default(),
            own_time: OwnTime::default(),
            event_rate: EventRate::default(),
            gate: Gate::default(),
            pending_sample: PendingSample::default(),
            cpu_time_ns: Local64::default(),
            own_softirq: Local64::default(),
            idle_label: TaskLabel::default().renamed(idle_name.to_bytes()),
        };
        Ok(KBox::new(state, GFP_KERNEL)?)
    }

    #[inline(always)]
    pub(super) fn writer(&self) -> &Writer {
        &self.writer
    }

    #[inline(always)]
    pub(crate) fn is_selected(&self) -> bool {
        self.selected
    }

    #[inline(always)]
    pub(crate) fn global(&self) -> &GlobalState {
        &self.global
    }

    #[inline(always)]
    pub(crate) fn losses(&self) -> &Losses {
        &self.writer.losses
    }

    #[inline(always)]
    pub(crate) fn meter(&self) -> &Meter {
        &self.meter
    }

    #[inline(always)]
    pub(crate) fn pace(&self) -> &Pace {
        &self.pace
    }

    #[inline(always)]
    pub(crate) fn own_time(&self) -> &OwnTime {
        &self.own_time
    }

    #[inline(always)]
    pub(crate) fn event_rate(&self) -> &EventRate {
        &self.event_rate
    }

    #[inline(always)]
    pub(crate) fn gate(&self) -> &Gate {
        &self.gate
    }

    #[inline(always)]
    pub(crate) fn pending_sample(&self) -> &PendingSample {
        &self.pending_sample
    }

    pub(super) fn cpu_time_ns(&self) -> &Local64 {
        &self.cpu_time_ns
    }

    #[inline(always)]
    pub(super) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// Follows `softirq_raise`.
    #[inline(always)]
    pub(crate) fn note_raised_softirq(&self) {
        if let Some(own) = context::will_task_run_softirqs() {
            self.own_softirq.store(own.into());
        }
    }

    /// Returns whether the running soft interrupt, if any, is run by the task itself, and not at
    /// the end of a hard one.
    #[inline(always)]
    pub(crate) fn is_own_softirq(&self, preempt: &PreemptOff) -> bool {
        self.is_own_softirq_on(&Stack::here(self.global.landmarks(), preempt), preempt)
    }

    /// The same for the code that has `stack`.
    #[inline(always)]
    pub(super) fn is_own_softirq_on(&self, stack: &Stack<'_>, preempt: &PreemptOff) -> bool {
        // Only an interrupt of user mode stays on the task's stack, and ksoftirqd has none.
        let is_ksoftirqd = || Task::current(preempt).is_kernel_thread() && stack.is_tasks();
        cfg!(CONFIG_PREEMPT_RT) || self.own_softirq.load() != 0 || is_ksoftirqd()
    }

    #[inline(always)]
    pub(super) fn running(&self) -> &RunningTask {
        &self.running
    }

    #[inline(always)]
    pub(crate) fn timestamp(&self, preempt: &PreemptOff) -> Timestamp {
        let config = self.global.config();
        self.skew
            .stamp(config.rate, config.clock.now(preempt), clock::local_ns)
    }

    pub(super) fn idle_label(&self) -> &TaskLabel {
        &self.idle_label
    }

    /// Returns whether the settings select `task` on this CPU.
    #[inline(always)]
    pub(super) fn selects(&self, task: Task<'_>) -> bool {
        self.selected && self.global.tasks().admits(task)
    }

    /// Returns whether what the running task does now belongs in the profile.
    #[inline(always)]
    pub(crate) fn admits(&self, preempt: &PreemptOff) -> bool {
        self.selects(Task::current(preempt))
            && self.global.is_open()
            && self.muted.load() != muted_mark()
    }

    /// Returns whether [`Self::admits`] will stay true until something closes the fast path.
    #[inline(always)]
    pub(super) fn is_steady(&self, preempt: &PreemptOff) -> bool {
        !self.running.is_switching(preempt) && !self.is_muted() && !self.is_suspending()
    }

    /// Returns what running `task` means to the sampler.
    #[inline(always)]
    pub(super) fn activity(&self, task: Task<'_>) -> Activity {
        let selected = self.selects(task);
        match task.is_idle() {
            true => Activity::Idle { selected },
            false => Activity::Busy { selected },
        }
    }

    /// Runs `action` with [`Self::admits`] false for calls in the same interrupt context.
    /// `scripts/check-hooks` allows traceable code below this function alone.
    #[inline(never)]
    pub(super) fn muted<T>(&self, action: impl FnOnce() -> T) -> T {
        let outer = self.muted.load();
        self.muted.store(muted_mark());
        barrier();
        let result = action();
        barrier();
        self.muted.store(outer);
        result
    }

    /// Returns whether an unwinder is running, or has been interrupted.
    #[inline(always)]
    pub(crate) fn is_muted(&self) -> bool {
        self.muted.load() != 0
    }

    #[inline(always)]
    pub(crate) fn is_suspending(&self) -> bool {
        self.suspending.load() != 0
    }

    pub(super) fn set_suspending(&self, suspending: bool) {
        self.suspending.store(suspending.into());
    }

    /// Holds the current generation, for as long as `_preempt` and the result last.
    #[inline(always)]
    pub(super) fn hold<'a>(&'a self, _preempt: &'a PreemptOff) -> Held<'a> {
        self.hold.enter(self.global.generation())
    }

    #[inline(always)]
    pub(super) fn tables<'a>(
        &'a self,
        held: &'a Held<'_>,
        preempt: &'a PreemptOff,
    ) -> Option<&'a CpuTables> {
        self.tables.get(held.tables())?.get(preempt)
    }

    pub(super) fn has_tables(&self) -> bool {
        self.tables.iter().any(RcuPtr::is_set)
    }

    /// # Safety
    ///
    /// `tables` must stay valid for as long as a hook can hold `generation`, and until they have
    /// been replaced here.
    pub(super) unsafe fn set_tables(&self, generation: usize, tables: Option<&CpuTables>) {
        // SAFETY: Hooks get them only with a hold, and the caller promises the rest.
        unsafe { self.tables[generation].set(tables) };
    }
}

#[inline(always)]
fn muted_mark() -> u64 {
    u64::from(IrqContext::current().bits()) + 1
}
