// SPDX-License-Identifier: GPL-2.0

//! A task's time that is in none of its calls' own code: off the CPU, and outside all calls.

use super::{
    recorder::Recorder,
    tables::CpuTables,
    task::{SchedState, SwitchOut},
};
use crate::{
    profile::{
        clock::Timestamp,
        detail,
        frames::{not_negative, Depth},
        label::TaskLabel,
        log::Event,
        loss::Loss,
        site::Marker,
        snapshot::PartKind,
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
    pub(super) fn switch_in(self, label: Option<TaskLabel>, now: Timestamp) {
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
            SchedState::Running | SchedState::Exited => return,
            SchedState::Unseen => return self.resume_time(now),
            SchedState::Preempted => Some(Marker::Preempted),
            SchedState::Blocked => Some(Marker::Sleep),
            SchedState::Idle => None,
        };
        if let Some(trail) = task.trail() {
            // The switch itself has made calls since.
            trail.truncate(last.depths);
        }
        let elapsed = now.ticks.wrapping_sub(last.at.ticks);
        let off_cpu = match config.sleep_time {
            // This CPU's clock can be a little behind the last one's.
            true => not_negative(elapsed.wrapping_sub(config.rate.jump(last.at, now))),
            false => 0,
        };
        if off_cpu != elapsed && config.needs.returns {
            task.stack()
                .skip(last.depths, elapsed.wrapping_sub(off_cpu));
        }
        if off_cpu != 0 {
            self.add_time_off_cpu(last, reason, off_cpu);
            self.log_wait(last, reason, off_cpu);
        }
        self.resume_time(now);
    }

    #[inline(always)]
    fn resume_time(self, now: Timestamp) {
        self.task.set_running();
        if self.tables.config.whole_time && self.task.path().is_some() {
            self.stack().take_time_outside_calls(|| now.ticks);
        }
    }

    #[inline(always)]
    fn add_time_off_cpu(self, last: SwitchOut, reason: Option<Marker>, ticks: u64) {
        let node = match (self.task.path(), self.task.trail()) {
            (Some(path), _) => path
                .take_out_of_innermost(last.depths, ticks)
                .or(last.is_whole.then(|| path.root())),
            (_, Some(trail)) => last.is_whole.then(|| trail.last_call().0),
            _ if self.tables.config.needs.parts => return self.add_parts_off_cpu(last, ticks),
            _ => None,
        };
        if let Some((node, reason)) = node.zip(reason) {
            let tree = &self.tables.call_tree;
            let wait = tree.marker(node, reason);
            tree.add_call(wait, ticks);
            if let Some(stack) = self.innermost_stack(last.depths) {
                self.tables.credit(stack, tree, wait, ticks);
            }
        }
    }

    #[inline(always)]
    fn log_wait(self, last: SwitchOut, reason: Option<Marker>, ticks: u64) {
        let Some((log, reason)) = self.log().filter(|_| self.scope().is_open()).zip(reason) else {
            return;
        };
        if let Some(slot) = self.tables.chunks().slots.get(self.take_event(log)) {
            slot.set(Event {
                site: reason.into(),
                depth: last.depths as u8,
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

/// Adds the `ticks` for which `task` has waited since the run began. No hook saw its calls begin,
/// so this asks the unwinder, which is traceable.
#[cold]
#[inline(never)]
pub(super) fn add_first_wait(tables: &CpuTables, task: Task<'_>, label: &TaskLabel, ticks: u64) {
    let tree = &tables.call_tree;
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
    tree.add_call(tree.marker(node, Marker::Sleep), ticks);
}
