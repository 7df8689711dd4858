// SPDX-License-Identifier: GPL-2.0

//! What a hook can do on its CPU when it has time to check things.

use super::{
    cpu::CpuState,
    fast_path::{self, Follows},
    global::Edge,
    lanes::Lane,
    recorder::Recorder,
    tables::CpuTables,
    task::{SchedState, SwitchOut, TaskState},
};
use crate::{
    profile::{
        clock::Timestamp, detail, frames::MAX_DEPTH, loss::Loss, meter::Activity, owners::Owner,
        rotation::Held, site::Marker, trail::Trail, tree::NodeId,
    },
    sys::{
        clock,
        context::{IrqContext, Level},
        cpu::{self, PreemptOff},
        internals::shadow_stack,
        stack::Stack,
        task::Task,
        tracepoint::Departure,
        unwind::Interrupted,
    },
};

/// One hook's use of a CPU's state.
///
/// # Invariants
///
/// `held` is `cpu`'s, and began within `preempt`. So no rotation ends while this exists.
pub(crate) struct SlowPath<'a> {
    cpu: &'a CpuState,
    held: Held<'a>,
    preempt: &'a PreemptOff,
}

impl<'a> SlowPath<'a> {
    /// `cpu` is the running CPU's, or that of one on which no hook runs.
    #[inline(always)]
    pub(crate) fn enter(cpu: &'a CpuState, preempt: &'a PreemptOff) -> Self {
        let held = cpu.hold(preempt);
        Self { cpu, held, preempt }
    }

    #[inline(always)]
    pub(crate) fn cpu(&self) -> &'a CpuState {
        self.cpu
    }

    #[inline(always)]
    pub(crate) fn tables(&self) -> Option<&CpuTables> {
        self.cpu.tables(&self.held, self.preempt)
    }

    #[inline(always)]
    fn recorder<'b>(&'b self, task: &'b TaskState) -> Option<Recorder<'b>> {
        let tables = self.tables()?;
        Some(Recorder { task, tables })
    }

    /// Returns the running task, after moving it to the current tables if that is due and allowed.
    #[inline(always)]
    pub(crate) fn running_task(&self) -> Option<Recorder<'_>> {
        let recorder = self.recorder(self.cpu.running().get(self.preempt)?)?;
        if !recorder.is_in_tables() && self.held.may_move_task() {
            recorder.move_path(
                &recorder.task.label(),
                self.cpu.is_own_softirq(self.preempt),
            );
        }
        Some(recorder)
    }

    /// Lets later calls take the fast path, if nothing is under way that they would have to heed.
    /// The CPU must admit the running task, of which `task` is the state if it has any.
    #[inline(always)]
    pub(crate) fn open_fast_path(&self, task: Option<Recorder<'_>>) {
        let state = task.and(self.cpu.running().get(self.preempt));
        self.open(task, state.map_or(Follows::Nothing, Follows::Task));
    }

    /// The same for the calls of one [`Lane`].
    #[inline(always)]
    pub(crate) fn open_trail(&self, task: Recorder<'_>, trail: &Trail) {
        self.open(Some(task), Follows::Trail(trail));
    }

    #[inline(always)]
    fn open(&self, task: Option<Recorder<'_>>, follows: Follows<'_>) {
        let is_published =
            CpuState::get(self.preempt).is_some_and(|cpu| core::ptr::eq(cpu, self.cpu));
        let may_open = is_published
            && self.held.may_open_fast_path()
            && self.cpu.is_steady(self.preempt)
            && task.is_none_or(Recorder::is_in_tables);
        if let Some(tables) = self.tables().filter(|_| may_open) {
            // SAFETY: Both belong to the published state. A rotation and the stop, which end their
            // use, each turn `may_open` false and then drain the fast paths.
            unsafe { fast_path::open(self.preempt, tables, follows) };
        }
    }

    /// Returns the running task, and the lane of the code that has `context` and `stack`.
    #[inline(always)]
    pub(crate) fn lane(
        &self,
        context: IrqContext,
        stack: &Stack<'_>,
    ) -> Option<(Recorder<'_>, Lane<'_>)> {
        let recorder = self.running_task()?;
        let may_be_softirq = context.level() == Level::Softirq || !stack.is_tasks();
        let own_softirq = may_be_softirq && self.cpu.is_own_softirq_on(stack, self.preempt);
        Some((
            recorder,
            self.cpu
                .lanes()
                .choose(recorder, context, own_softirq, stack)?,
        ))
    }

    /// Returns the call that is leaving the CPU, if the stack is already the next task's.
    #[inline(always)]
    pub(crate) fn switching_call(&self, context: IrqContext, stack: &Stack<'_>) -> Option<NodeId> {
        let is_between = context.level() == Level::Task && !stack.is_tasks();
        let recorder = (is_between && self.cpu.running().is_switching(self.preempt))
            .then(|| self.running_task())??;
        let trail = recorder.task.trail()?;
        trail.truncate(recorder.task.last_switch_out().depths);
        Some(trail.last_call().0)
    }

    /// Notes an outermost call of a hard interrupt that has the count of what it interrupts.
    #[inline(always)]
    pub(crate) fn begin_hardirq(&self, edge: Edge) {
        self.cpu.lanes().begin_hardirq(IrqContext::current());
        if edge == Edge::Enter {
            self.cpu.own_time().begin_interrupt(clock::local_ns());
        }
    }

    /// Notes a call that shows that no interrupt is running.
    #[inline(always)]
    pub(crate) fn end_interrupts(&self) {
        self.cpu.lanes().end_calls();
        self.cpu.own_time().end_interrupt();
    }

    /// Follows `sched_switch`.
    #[inline(always)]
    pub(crate) fn switch(&self, departure: Departure, next: Task<'_>) {
        let (global, running) = (self.cpu.global(), self.cpu.running());
        let config = global.config();
        let began = config.subtracts().then(|| config.clock.now(self.preempt));
        let leaving = self.running_task();
        running.switch_out(self.preempt);
        fast_path::close(self.preempt);
        self.end_interrupts();
        self.meter(Some(next));
        if !global.config().needs.task_state {
            return;
        }

        let (task, now) = (Task::current(self.preempt), self.timestamp());
        running.reap(self.preempt, |exited| self.abandon_calls(exited, now));
        if let Some(leaving) = leaving {
            if let Some(began) = began {
                leaving.stack().subtract(now.ticks.wrapping_sub(began));
            }
            let is_whole = global.config().whole_time && self.trim_and_add_time(leaving, now, None);
            let depths = leaving
                .task
                .trail()
                .map_or_else(|| shadow_stack::of(task).depth, Trail::depth);
            self.note_overruns(leaving, depths);
            let state = match departure {
                _ if !global.has_begun() && departure != Departure::Exited => SchedState::Unseen,
                _ if task.is_idle() => SchedState::Idle,
                Departure::Preempted => SchedState::Preempted,
                Departure::Blocked => SchedState::Blocked,
                Departure::Exited => SchedState::Exited,
            };
            leaving.task.set_switch_out(SwitchOut {
                state,
                at: now,
                depths,
                is_whole,
            });
        }
        if departure == Departure::Exited && global.tasks().admits_thread(task.thread_id()) {
            running.exit(self.preempt);
            global.pool().expect(-1);
        }
        self.switch_in(next, now, true);
    }

    /// Brings the running task's trail or its time outside calls up to date. Returns whether the
    /// task's time belongs in the profile.
    #[inline(always)]
    fn trim_and_add_time(
        &self,
        recorder: Recorder<'_>,
        now: Timestamp,
        interrupted: Option<Interrupted<'_>>,
    ) -> bool {
        let (task, global) = (Task::current(self.preempt), self.cpu.global());
        let counts = self.cpu.selects(task) && global.is_open();
        match (recorder.task.trail(), interrupted) {
            (None, _) => recorder.add_time_outside_calls(task, counts, now.ticks),
            (Some(trail), None) => trail.trim(&Stack::here(global.landmarks(), self.preempt)),
            (Some(trail), Some(code)) if code.in_user_mode() => trail.end_calls(),
            (Some(trail), Some(code)) => {
                trail.trim(&Stack::of(code, global.landmarks(), self.preempt))
            }
        }
        counts
    }

    /// Takes in the task that is running when the run starts. Interrupts must be off.
    pub(super) fn start(&self) {
        let task = Task::current(self.preempt);
        self.cpu.meter().restart();
        self.meter(Some(task));
        if self.cpu.global().config().needs.task_state {
            self.switch_in(task, self.timestamp(), false);
        }
    }

    /// Takes in the idle task of a CPU that is about to come online.
    pub(super) fn come_online(&self) {
        let global = self.cpu.global();
        if global.config().is_metered() {
            let selected = self.cpu.is_selected() && global.tasks().admits_idle();
            self.cpu
                .meter()
                .switch_to(Some(Activity::Idle { selected }), clock::local_ns);
        }
        if global.config().needs.task_state {
            let now = self.timestamp();
            // The calls with which it went offline never return.
            if let Some(idle) = self.cpu.running().last_switched_in(self.preempt) {
                self.abandon_calls(idle, now);
            }
            if let Some(idle) = self.bind(self.idle_owner(), 0) {
                idle.switch_in(Some(*self.cpu.idle_label()), now, true);
            }
        }
    }

    /// Ends the accounts of a CPU that has gone offline.
    pub(super) fn go_offline(&self) {
        self.meter(None);
        self.settle_meter();
    }

    #[inline(always)]
    fn meter(&self, task: Option<Task<'_>>) {
        if self.cpu.global().config().is_metered() && self.cpu.is_selected() {
            let activity = task.map(|task| self.cpu.activity(task));
            self.cpu.meter().switch_to(activity, clock::local_ns);
        }
    }

    #[inline(always)]
    fn switch_in(&self, task: Task<'_>, now: Timestamp, has_waited: bool) {
        let global = self.cpu.global();
        let label = global.config().needs.call_tree.then(|| global.label(task));
        let owner = match task.is_idle() {
            true => self.idle_owner(),
            false => Owner::new(task.identity() as u64),
        };
        let Some(recorder) = self.bind(owner, task.thread_id()) else {
            return;
        };
        let was_unseen = recorder.task.is_unseen();
        let mut wait = recorder.switch_in(label, now, true);
        if was_unseen && has_waited {
            wait = self.end_first_wait(recorder, task, now);
        }
        if let Some(wait) = wait.filter(|_| has_waited) {
            self.cpu.offer_wait(recorder, wait, now);
        }
        if !global.config().needs.returns {
            return;
        }
        let state = recorder.task;
        if recorder.subtracts() {
            let probe = global
                .config()
                .clock
                .now(self.preempt)
                .wrapping_sub(now.ticks);
            state.stack().subtract(probe);
        }
        let stack = shadow_stack::of(task);
        state.take_overruns(stack.overruns);
        // An idle task gets its shadow stack a little after its CPU has come online.
        let unseen = !stack.exists && !task.is_idle() && global.hooks_returns();
        if unseen && self.cpu.selects(task) && state.count_as_lost() {
            self.cpu.losses().add(Loss::Tasks, 1);
        }
    }

    /// Makes `owner` the running task. [`Recorder::switch_in`] must follow.
    #[inline(always)]
    fn bind(&self, owner: Owner, thread_id: u32) -> Option<Recorder<'_>> {
        let admitted = self.cpu.global().tasks().admits_thread(thread_id);
        let owner = self.tables().and(admitted.then_some(owner));
        // Outside `cpus` calls only end, and a task that has any has a state.
        let state = self
            .cpu
            .running()
            .switch_in(owner, self.cpu.is_selected())?;
        if state.is_unseen() {
            let (cost, skipped) = self.cpu.global().subtracted();
            state.stack().set_cost(cost);
            state.skip_cost.store(skipped);
        }
        self.recorder(state)
    }

    /// An idle task needs its state before its CPU starts, when a module cannot know its address.
    #[inline(always)]
    fn idle_owner(&self) -> Owner {
        Owner::new(cpu::index(self.cpu.writer().cpu) as u64)
    }

    /// Closes the calls of a task that is not running, and will not be seen to return from them.
    pub(super) fn abandon_calls(&self, task: &TaskState, now: Timestamp) {
        if let Some(recorder) = self.recorder(task) {
            recorder.abandon_calls(now);
        }
    }

    /// Follows `task_rename` of the running task.
    pub(crate) fn rename(&self, name: &[u8]) {
        if let Some(recorder) = self.running_task() {
            let label = self.cpu.global().label(Task::current(self.preempt));
            // The task still has its old name, and may be preempted before that changes.
            recorder.task.see_label(&label);
            recorder.move_path(&label.renamed(name), false);
            fast_path::close(self.preempt);
        }
    }

    /// Counts the running task's new overruns, as callees of its innermost call within `depths`.
    #[inline(always)]
    pub(crate) fn note_overruns(&self, recorder: Recorder<'_>, depths: usize) {
        if !recorder.tables.config.needs.returns {
            return;
        }
        let task = Task::current(self.preempt);
        let calls = recorder.task.take_overruns(shadow_stack::of(task).overruns);
        if calls != 0 && self.cpu.selects(task) {
            recorder.lose_deep_calls(depths, calls);
        }
    }

    /// Puts into the tables and the loss counters what is otherwise noted only at the next event.
    pub(super) fn settle(&self) {
        if let Some(recorder) = self.running_task() {
            self.note_overruns(
                recorder,
                shadow_stack::of(Task::current(self.preempt)).depth,
            );
            if recorder.tables.config.whole_time {
                self.trim_and_add_time(
                    recorder,
                    self.timestamp(),
                    Interrupted::by_hardirq(self.preempt),
                );
            }
        }
        self.settle_meter();
    }

    fn settle_meter(&self) {
        let (config, meter) = (self.cpu.global().config(), self.cpu.meter());
        let now = clock::local_ns();
        self.cpu.cpu_time_ns().store(meter.selected_ns(now));
        let Some(tables) = self.tables().filter(|_| config.needs.samples) else {
            return;
        };
        let tree = &tables.sample_tree;
        let withheld = meter.take_withheld(self.cpu.pace().period(config.periods), now);
        self.cpu.losses().add(Loss::Throttled, withheld);

        let idle_ns = meter.take_unsampled_idle(now);
        if idle_ns != 0 && config.counted_event().is_none() {
            let (Ok(root) | Err(root)) =
                detail::root_of(self.cpu.idle_label(), tree, &tables.labels);
            tree.add_time(tree.marker(root, Marker::Idle), idle_ns);
        }
    }

    /// Runs an unwinder's `action` so that the calls that it makes are neither counted nor lost.
    pub(crate) fn unprofiled<T>(&self, action: impl FnOnce() -> T) -> T {
        let (task, recorder) = (Task::current(self.preempt), self.running_task());
        if let Some(recorder) = recorder {
            self.note_overruns(recorder, shadow_stack::of(task).depth);
        }
        self.cpu.muted(|| {
            fast_path::close(self.preempt);
            let result = action();
            if let Some(recorder) = recorder {
                recorder.task.take_overruns(shadow_stack::of(task).overruns);
            }
            result
        })
    }

    /// The same for a probe, whose time would otherwise be that of the running task's calls.
    pub(crate) fn unwinding(&self, action: impl FnOnce()) {
        let clock = || self.cpu.global().config().clock.now(self.preempt);
        let began = clock();
        self.unprofiled(action);
        let timed = self
            .running_task()
            .filter(|recorder| recorder.tables.config.needs.returns);
        if let Some(recorder) = timed {
            let ticks = clock().wrapping_sub(began);
            recorder.tables.unwinding.add(ticks);
            if recorder.subtracts() {
                recorder.stack().subtract(ticks);
            }
        }
    }

    /// Notes the time before the system is suspended. Until [`Self::resume`], no call is timed.
    pub(crate) fn suspend(&self) {
        self.cpu.set_suspending(true);
        fast_path::close(self.preempt);
        if let Some(recorder) = self.running_task() {
            recorder.task.set_switch_out(SwitchOut {
                state: SchedState::Running,
                at: self.timestamp(),
                depths: MAX_DEPTH,
                is_whole: false,
            });
        }
    }

    /// Takes a jump of the clock out of the running task's calls. A switch does that for others.
    pub(crate) fn resume(&self) {
        if let Some(Recorder { task, tables }) = self.running_task() {
            let last = task.last_switch_out();
            let jump = tables.config.rate.jump(last.at, self.timestamp());
            task.stack().skip(last.depths, jump);
        }
        self.cpu.set_suspending(false);
    }

    #[inline(always)]
    fn timestamp(&self) -> Timestamp {
        self.cpu.timestamp(self.preempt)
    }
}
