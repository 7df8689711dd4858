// SPDX-License-Identifier: GPL-2.0

//! Dividing a wait by its causes, and choosing the waits that get a sample.

use super::{cpu::CpuState, recorder::Recorder, tables::CpuTables, wakeup::Wakeup};
use crate::profile::{
    clock::Timestamp,
    detail::{Detail, Fill},
    gate::{Pass, SHORTEST_WAIT_NS},
    local64::Local64,
    loss::Loss,
    site::Marker,
    tree::NodeId,
    user_stack::StackId,
};

/// A wait that belongs in the profile, and has just ended.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// The innermost call, if the run has a call tree.
    pub(super) call: Option<NodeId>,
    /// That call's user stack, if it went to a reader.
    pub(super) stack: Option<StackId>,
    /// [`Marker::Sleep`] or [`Marker::Preempted`].
    pub(super) reason: Marker,
    pub(super) ticks: u64,
    /// For how many of them the task was runnable: none, if nobody was seen to wake it.
    pub(super) runnable: Option<u64>,
}

impl Wait {
    /// Adds it to the call tree. `wakeup` is its task's.
    #[inline(always)]
    pub(super) fn add(self, tables: &CpuTables, wakeup: &Wakeup) {
        let (Some(call), tree) = (self.call, &tables.call_tree) else {
            return;
        };
        let add = |node, ticks| {
            tree.add_call(node, ticks);
            if let Some(stack) = self.stack {
                tables.credit(stack, tree, node, ticks);
            }
        };
        let node = tree.marker(call, self.reason);
        let Some(runnable) = self.runnable.filter(|_| self.reason == Marker::Sleep) else {
            return add(node, self.ticks);
        };

        let may_add = || Fill::of(tree, &tables.labels).allows(Detail::Wakers);
        let queue = tree.child_if(node, Marker::Runnable.into(), may_add);
        if queue.is_none() {
            tables.writer.losses.add(Loss::Wakers, 1);
        }
        let asleep = self.ticks.wrapping_sub(runnable);
        let mut rest = self.ticks;
        for (part, ticks) in [(wakeup.node(tables, tree, node), asleep), (queue, runnable)] {
            if let Some(part) = part {
                add(part, ticks);
                rest = rest.wrapping_sub(ticks);
            }
        }
        add(node, rest);
    }
}

impl Recorder<'_> {
    /// Describes a wait of `ticks` that ends `now`. `is_over` is false if only the run ends.
    #[inline(always)]
    pub(super) fn wait(
        self,
        call: Option<NodeId>,
        reason: Marker,
        ticks: u64,
        now: Timestamp,
        is_over: bool,
    ) -> Wait {
        let config = &self.tables.config;
        let since = |woken| config.rate.elapsed(woken, now);
        let runnable = match reason {
            _ if !config.needs.wakers => None,
            Marker::Preempted => Some(ticks),
            // A wake-up from before the task left its CPU has either just missed it, or kept it
            // from an earlier sleep. If the task runs again without another, it was the former.
            _ => (self.task.wakeup.take().map(since))
                .filter(|runnable| is_over || *runnable <= ticks)
                .map(|runnable| runnable.min(ticks)),
        };
        Wait {
            call,
            stack: call.and_then(|_| self.innermost_stack(self.task.last_switch_out().depths)),
            reason,
            ticks,
            runnable,
        }
    }
}

/// What the sample of a wait weighs.
#[derive(Clone, Copy)]
pub(crate) struct WaitSample {
    /// The innermost call, if the run has a call tree.
    pub(crate) call: Option<NodeId>,
    pub(crate) reason: Marker,
    pub(crate) asleep_ns: u64,
    pub(crate) runnable_ns: u64,
}

/// The sample that a CPU's next task is to take of its wait, once it is on its own stack.
#[derive(Default)]
pub(crate) struct PendingSample {
    /// The serial of the tables that `call` is in, or 0 if there is no sample to take.
    tables: Local64,
    call: Local64,
    is_preempted: Local64,
    asleep_ns: Local64,
    runnable_ns: Local64,
}

impl PendingSample {
    #[inline(always)]
    pub(crate) fn exists(&self) -> bool {
        self.tables.load() != 0
    }

    /// Returns it, unless a rotation has put its wait into another interval.
    pub(crate) fn take(&self, tables: &CpuTables) -> Option<WaitSample> {
        let serial = self.tables.load();
        self.tables.store(0);
        (serial == tables.serial()).then(|| WaitSample {
            call: Some(NodeId::from_index(self.call.load() as u32))
                .filter(|call| *call != NodeId::NONE),
            reason: match self.is_preempted.load() {
                0 => Marker::Sleep,
                _ => Marker::Preempted,
            },
            asleep_ns: self.asleep_ns.load(),
            runnable_ns: self.runnable_ns.load(),
        })
    }
}

impl CpuState {
    /// Decides whether `ticks` of waiting that end `now` get a sample. Interrupts must be off.
    #[inline(always)]
    pub(crate) fn admit_wait(&self, ticks: u64, now: Timestamp) -> Option<Pass> {
        let config = self.global().config();
        let [ns, now] = [ticks, now.ticks].map(|ticks| config.rate.to_ns_roughly(ticks));
        (self.gate()).admit(ns, SHORTEST_WAIT_NS, config.periods.last, now)
    }

    /// Has the task that is being switched in sample its `wait`, if either part of that passes.
    #[inline(always)]
    pub(super) fn offer_wait(&self, recorder: Recorder<'_>, wait: Wait, now: Timestamp) {
        let (Some(runnable), config) = (wait.runnable, &recorder.tables.config) else {
            return;
        };
        let passes = [
            // The waker had to decide about the sleep, to take its own frames.
            (recorder.task.wakeup.pass()).filter(|_| wait.reason == Marker::Sleep),
            // That part is exact in the call tree, so its sample only brings user frames.
            (!config.needs.returns)
                .then(|| self.admit_wait(runnable, now))
                .flatten(),
        ];
        if let [None, None] = passes {
            return;
        }
        let weigh = |pass: Option<Pass>, ticks| {
            pass.map_or(0, |pass| pass.weight(config.rate.to_ns_roughly(ticks)))
        };
        let pending = self.pending_sample();
        pending.tables.store(recorder.tables.serial());
        (pending.call).store(wait.call.unwrap_or(NodeId::NONE).index().into());
        (pending.is_preempted).store((wait.reason == Marker::Preempted).into());
        (pending.asleep_ns).store(weigh(passes[0], wait.ticks.wrapping_sub(runnable)));
        pending.runnable_ns.store(weigh(passes[1], runnable));
    }
}
