// SPDX-License-Identifier: GPL-2.0

//! Who has ended a task's sleep, on the way from the waker's CPU to the task's.
//!
//! A waker writes while it holds the task's `pi_lock`, and before it puts the task on a runqueue.
//! The task reads after it has been switched in and before it can sleep again. So the scheduler's
//! own locks order the two, and the last to write before a sleep ends is the one who ended it.

use super::{
    global::GlobalState,
    tables::{CallTree, CpuTables},
    task::{SchedState, StoredLabel, TaskState},
};
use crate::{
    profile::{
        clock::Timestamp,
        detail::{Detail, Fill},
        frames::not_negative,
        gate::Pass,
        label::TaskLabel,
        local64::Local64,
        loss::Loss,
        owners::Owner,
        site::{Marker, Site},
        tree::NodeId,
    },
    sys::task::Wakee,
};
use zerocopy_derive::FromZeros;

/// How many of a waker's innermost frames are kept. A disk's completion takes about 20.
const FRAMES: usize = 32;

/// Who wakes a task.
#[derive(Clone, Copy)]
pub(crate) enum Waker {
    /// A task, by its name alone, so that a thousand processes of one name take one node.
    Task([u8; 16]),
    Hardirq,
    Softirq,
}

const TASK: u64 = 0;
const HARDIRQ: u64 = 1;
const SOFTIRQ: u64 = 2;

/// A task's last wake-up.
#[derive(FromZeros)]
#[repr(C, align(64))] // Without frames, a waker takes one cache line from the task's CPU.
pub(crate) struct Wakeup {
    kind: Local64,
    /// Zero once it has been taken.
    at_ticks: Local64,
    at_skew: Local64,
    /// That of the sleep's [`Pass`], or 0 if it has none.
    threshold: Local64,
    label: StoredLabel,
    /// How many `frames` there are, which are sites from the innermost.
    length: Local64,
    frames: [Local64; FRAMES],
}

impl Wakeup {
    /// Returns the place for a wake-up of `wakee`, and for how many ticks it has slept: 0 unless that
    /// sleep is in the profile.
    #[inline(always)]
    pub(crate) fn of<'a>(
        global: &'a GlobalState,
        wakee: Wakee<'_>,
        now: u64,
    ) -> Option<(&'a Self, u64)> {
        let task = wakee.task();
        if !global.tasks().admits_thread(task.thread_id()) {
            return None;
        }
        let owner = Owner::new(task.identity() as u64);
        // A task that has slept since before the run has no state yet. While it is on no runqueue,
        // no other CPU can be giving it one.
        let may_claim = || wakee.is_dequeued() && global.first_wait(task, now).is_some();
        let pool = global.pool();
        let state = (pool.find(owner)).or_else(|| may_claim().then(|| pool.claim(owner))?)?;
        Some((&state.wakeup, slept(global, state, wakee, now).unwrap_or(0)))
    }

    #[inline(always)]
    pub(crate) fn set(&self, waker: Waker, at: Timestamp, pass: Option<Pass>) {
        self.kind.store(match waker {
            Waker::Task(name) => {
                self.label.set(&TaskLabel { name, pid: 0 });
                TASK
            }
            Waker::Hardirq => HARDIRQ,
            Waker::Softirq => SOFTIRQ,
        });
        self.at_ticks.store(at.ticks);
        self.at_skew.store(at.skew);
        self.threshold.store(pass.map_or(0, |pass| pass.0));
        self.length.store(0);
    }

    /// Adds the waker's next outer frame. Returns whether it fitted.
    pub(crate) fn store(&self, site: Site) -> bool {
        let slot = self.frames.get(self.length.load() as usize);
        slot.inspect(|slot| {
            slot.store(site.key(0));
            self.length.add(1);
        })
        .is_some()
    }

    /// Returns when the task was woken, unless that has been asked before.
    #[inline(always)]
    pub(super) fn take(&self) -> Option<Timestamp> {
        let ticks = self.at_ticks.load();
        self.at_ticks.store(0);
        (ticks != 0).then(|| Timestamp {
            ticks,
            skew: self.at_skew.load(),
        })
    }

    #[inline(always)]
    pub(super) fn pass(&self) -> Option<Pass> {
        Some(Pass(self.threshold.load())).filter(|pass| pass.0 != 0)
    }

    /// Finds or adds the waker's node below `sleep`, if there is room.
    #[inline(always)]
    pub(super) fn node(
        &self,
        tables: &CpuTables,
        tree: &CallTree,
        sleep: NodeId,
    ) -> Option<NodeId> {
        let may_add = || Fill::of(tree, &tables.labels).allows(Detail::Wakers);
        let site = match self.kind.load() {
            HARDIRQ => Some(Marker::Hardirq.into()),
            SOFTIRQ => Some(Marker::Softirq.into()),
            _ => {
                let (label, labels) = (self.label.get(), &tables.labels);
                (labels.task(&label, false)).or_else(|| labels.task(&label, may_add()))
            }
        };
        let node = site.and_then(|site| tree.child_if(sleep, site, may_add));
        if node.is_none() {
            tables.writer.losses.add(Loss::Wakers, 1);
        }
        node
    }

    /// Finds or adds the waker and its frames below `sleep` in the sample tree, as far as they fit.
    pub(crate) fn merge(&self, tables: &CpuTables, sleep: NodeId) -> NodeId {
        let tree = &tables.sample_tree;
        let Some(mut end) = self.node(tables, tree, sleep) else {
            return sleep;
        };
        let may_add = Fill::of(tree, &tables.labels).allows(Detail::WakerFrames);
        for frame in self.frames.iter().take(self.length.load() as usize) {
            let Some(node) = tree.child_if(end, Site::split(frame.load()).0, || may_add) else {
                tables.writer.losses.add(Loss::Wakers, 1);
                break;
            };
            end = node;
        }
        end
    }
}

/// The task may be on its way off its CPU. What this reads is then stale, which costs or saves a
/// callchain, and changes no time.
#[inline(always)]
fn slept(global: &GlobalState, state: &TaskState, wakee: Wakee<'_>, now: u64) -> Option<u64> {
    let last = state.last_switch_out();
    match last.state {
        SchedState::Unseen => global.first_wait(wakee.task(), now),
        SchedState::Blocked if last.is_whole || last.depths != 0 => {
            Some(not_negative(now.wrapping_sub(last.at.ticks)))
        }
        _ => None,
    }
}
