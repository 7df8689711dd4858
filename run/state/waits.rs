// SPDX-License-Identifier: GPL-2.0

//! A task's time that is in none of its calls' own code: off the CPU, and outside all calls.

use super::{
    causes::Wait,
    recorder::Recorder,
    slow_path::SlowPath,
    tables::{CallTree, CpuTables},
    task::{SchedState, SwitchOut, TaskState},
};
use crate::{
    profile::{
        clock::Timestamp, detail, frames::Depth, label::TaskLabel, log::Event, loss::Loss,
        owners::Owner, site::Marker, snapshot::PartKind, tree::NodeId,
    },
    run::symbols::site_at,
    sys::{task::Task, unwind},
};

/// How many frames are kept of a task that was waiting when the run began.
const WAITING_FRAMES: usize = 32;

impl Recorder<'_> {
    /// Moves the task to the tables' CPU, and accounts for the time that it was off any.
    ///
    /// `label` is the task's as it is now, if the run has a call tree and that may have changed.
    /// Unless it `runs`, this only closes its accounts.
    pub(super) fn switch_in(
        self,
        label: Option<TaskLabel>,
        now: Timestamp,
        runs: bool,
    ) -> Option<Wait> {
        let (task, config) = (self.task, &self.tables.config);
        task.set_cpu(self.tables.writer.cpu);
        let label = label.filter(|label| task.see_label(label));
        if !self.is_in_tables() || label.is_some() {
            // Only there can a task be off its CPU within a soft interrupt.
            self.move_path(
                &label.unwrap_or_else(|| task.label()),
                cfg!(CONFIG_PREEMPT_RT),
            );
        }

        let last = task.last_switch_out();
        let reason = match last.state {
            SchedState::Running | SchedState::Exited => return None,
            SchedState::Unseen => {
                self.resume_time(now);
                return None;
            }
            state => state.reason(),
        };
        if let Some(trail) = task.trail() {
            // The switch itself has made calls since.
            trail.truncate(last.depths);
        }
        let elapsed = now.ticks.wrapping_sub(last.at.ticks);
        let off_cpu = match config.sleep_time {
            true => config.rate.elapsed(last.at, now),
            false => 0,
        };
        if off_cpu != elapsed && config.needs.returns {
            task.stack()
                .skip(last.depths, elapsed.wrapping_sub(off_cpu));
        }
        let mut wait = None;
        if off_cpu != 0 {
            let call = self.take_time_off_cpu(last, off_cpu);
            let counts = call.is_some() || (last.is_whole && !config.needs.call_tree);
            wait = (reason.filter(|_| counts))
                .map(|reason| self.wait(call, reason, off_cpu, now, runs));
            wait.inspect(|wait| wait.add(self.tables, &task.wakeup));
            self.log_wait(last, reason, off_cpu);
        }
        self.resume_time(now);
        wait
    }

    #[inline(always)]
    fn resume_time(self, now: Timestamp) {
        self.task.set_running();
        if self.tables.config.whole_time && self.task.path().is_some() {
            self.stack().take_time_outside_calls(|| now.ticks);
        }
    }

    /// Takes `ticks` out of the innermost call's own time, and returns its node if it has one.
    #[inline(always)]
    fn take_time_off_cpu(self, last: SwitchOut, ticks: u64) -> Option<NodeId> {
        match (self.task.path(), self.task.trail()) {
            (Some(path), _) => path
                .take_out_of_innermost(last.depths, ticks)
                .or(last.is_whole.then(|| path.root())),
            (_, Some(trail)) => last.is_whole.then(|| trail.last_call().0),
            _ if self.tables.config.needs.parts => {
                self.add_parts_off_cpu(last, ticks);
                None
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn log_wait(self, last: SwitchOut, reason: Option<Marker>, ticks: u64) {
        let Some((log, reason)) = self.log().filter(|_| self.scope().is_open()).zip(reason) else {
            return;
        };
        // The shadow stack also had the tracepoint's own calls, which have returned since.
        let caller = Depth::first(last.depths).rfind(|depth| self.stack().site(*depth).is_some());
        if let Some(slot) = self.tables.chunks().slots.get(self.tables.take_event(log)) {
            slot.set(Event {
                site: reason.into(),
                depth: caller.map_or(0, |caller| caller.index() + 1) as u8,
                context: 0,
                start: self.stack().read::<true>(|| last.at.ticks).without_cost(),
                duration: ticks,
                result: 0,
            });
        }
    }

    fn add_parts_off_cpu(self, last: SwitchOut, ticks: u64) {
        let mut sites = Depth::first(last.depths).filter_map(|depth| self.stack().site(depth));
        if let Some(innermost) = sites.next_back() {
            self.tables.add_part(innermost, PartKind::OffCpuSelf, ticks);
            self.tables.add_part(innermost, PartKind::OffCpu, ticks);
        }
        if self.tables.config.graph_time {
            sites.for_each(|site| self.tables.add_part(site, PartKind::OffCpu, ticks));
        }
    }

    /// Puts the running task's time outside all calls into the tree, or else drops it.
    #[inline(always)]
    pub(super) fn add_time_outside_calls(self, task: Task<'_>, counts: bool, now: u64) {
        let Some(path) = self.task.path().filter(|_| self.is_in_tables()) else {
            return;
        };
        let (ticks, tree) = (
            self.stack().take_time_outside_calls(|| now),
            &self.tables.call_tree,
        );
        if counts && !task.is_idle() {
            // A kernel thread is in a function that began before the run, or cannot be hooked.
            let node = match task.is_kernel_thread() {
                true => path.root(),
                false => tree.marker(path.root(), Marker::User),
            };
            tree.add_time(node, ticks);
        }
    }
}

/// Finds or adds the path in which `task` waits off its CPU. No hook saw those calls begin, so this
/// asks the unwinder, which is traceable.
#[cold]
#[inline(never)]
fn waiting_path(tables: &CpuTables, tree: &CallTree, task: Task<'_>, label: &TaskLabel) -> NodeId {
    let root = detail::root_of(label, tree, &tables.labels);
    let (Ok(mut node) | Err(mut node)) =
        root.inspect_err(|_| tables.writer.losses.add(Loss::Roots, 1));
    for address in unwind::waiting_frames(task, &mut [0; WAITING_FRAMES])
        .iter()
        .rev()
    {
        node = tree
            .child(node, site_at(*address))
            .unwrap_or_else(|lost| lost);
    }
    node
}

impl SlowPath<'_> {
    /// Accounts for a task that is being switched in for the first time since the run began.
    #[cold]
    pub(super) fn end_first_wait(
        &self,
        recorder: Recorder<'_>,
        task: Task<'_>,
        now: Timestamp,
    ) -> Option<Wait> {
        let (cpu, tables) = (self.cpu(), recorder.tables);
        let ticks = cpu.global().first_wait(task, now.ticks)?;
        let path = || waiting_path(tables, &tables.call_tree, task, &cpu.global().label(task));
        let call = tables.config.needs.call_tree.then(|| cpu.muted(path));
        let wait = recorder.wait(call, Marker::Sleep, ticks, now, true);
        wait.add(tables, &recorder.task.wakeup);
        Some(wait)
    }

    /// Accounts for a task that is still waiting at the `end` of the run, unless it has open calls
    /// that will do so.
    pub(super) fn add_last_wait(&self, task: Task<'_>, end: Timestamp) -> Option<()> {
        let (global, tables) = (self.cpu().global(), self.tables()?);
        let state = global.pool().find(Owner::new(task.identity() as u64));
        let last = state
            .filter(|state| !state.is_unseen())
            .map(TaskState::last_switch_out);
        let (reason, ticks) = match last {
            None => (Marker::Sleep, global.first_wait(task, end.ticks)?),
            Some(last) if tables.config.needs.call_tree || !last.is_whole => return None,
            Some(last) => (
                last.state.reason()?,
                tables.config.rate.elapsed(last.at, end),
            ),
        };

        let path = |tree| {
            let end = self
                .cpu()
                .muted(|| waiting_path(tables, tree, task, &global.label(task)));
            tree.marker(end, reason)
        };
        match (&tables.call_tree, &tables.sample_tree) {
            (calls, _) if tables.config.needs.call_tree => calls.add_call(path(calls), ticks),
            (_, samples) => samples.add_time(path(samples), tables.config.rate.to_ns(ticks)),
        }
        Some(())
    }
}
