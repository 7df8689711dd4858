// SPDX-License-Identifier: GPL-2.0

//! Callchains on their way into a tree, and those that a task needs again after a migration.

use super::{
    global::GlobalState,
    tables::{CallTree, CpuTables},
};
use crate::{
    profile::{
        callchain::{Callchain, Saved},
        detail::{Detail, Fill},
        label::{self, UserLabel},
        local64::Local64,
        loss::Loss,
        site::{Place, Site},
        tree::NodeId,
    },
    run::symbols::{address_of, site_at},
    sys::{clock, cpu::PreemptOff, task::Task},
};
use zerocopy_derive::FromZeros;

/// A thread that has run for less than this may be one of thousands like it.
const BRIEF_NS: u64 = 100_000_000;

/// Whose user addresses a chain has, and when.
#[derive(Clone, Copy)]
pub(crate) struct Process {
    pid: u32,
    generation: u64,
    seen_ns: u64,
    is_brief: bool,
}

impl Process {
    /// Describes the running task. This may call traceable code.
    pub(crate) fn current(global: &GlobalState, preempt: &PreemptOff) -> Self {
        let task = Task::current(preempt);
        Self {
            pid: global.process_id(task),
            generation: label::hash(Task::mapping_generation(preempt)),
            seen_ns: clock::monotonic_ns(),
            is_brief: task.cpu_time_ns() < BRIEF_NS,
        }
    }

    /// Finds or adds the path of `chain` below `root`, in a `tree` of `tables`. The caller sees to
    /// the [credit](CpuTables::credit).
    pub(crate) fn find(
        self,
        chain: &Callchain<'_>,
        tables: &CpuTables,
        tree: &CallTree,
        root: NodeId,
    ) -> Result<NodeId, NodeId> {
        let detail = match self.is_brief {
            true => Detail::BriefProcess,
            false => Detail::UserFrames,
        };
        let may_add = Fill::of(tree, &tables.labels).allows(detail);
        let merged = chain.merge_into(tree, root, kernel_site, |address| {
            let label = UserLabel {
                pid: self.pid,
                address,
                seen_ns: self.seen_ns,
            };
            tables.labels.user(&label, self.generation, may_add)
        })?;
        if !merged.has_user_frames {
            tables.writer.losses.add(Loss::UserFrames, 1);
        }
        Ok(merged.end)
    }
}

/// Firmware runs outside the addresses that a site can hold, and has no names anyway.
pub(crate) fn kernel_site(address: u64) -> Site {
    let site = site_at(address as usize);
    let nameless = Site::new(Place::Retired(0));
    if address_of(site) == Some(address as usize) {
        site
    } else {
        nameless
    }
}

/// The callchains of one task's open calls.
#[derive(FromZeros)]
pub(crate) struct Callers {
    pub(super) chains: Saved,
    process: [Local64; 3],
}

impl Callers {
    pub(super) fn set_process(&self, process: Process) {
        let [pid, generation, seen_ns] = &self.process;
        pid.store((u64::from(process.is_brief) << 32) | u64::from(process.pid));
        generation.store(process.generation);
        seen_ns.store(process.seen_ns);
    }

    pub(super) fn process(&self) -> Process {
        let [pid, generation, seen_ns] = self.process.each_ref().map(Local64::load);
        Process {
            pid: pid as u32,
            generation,
            seen_ns,
            is_brief: pid >> 32 != 0,
        }
    }
}
