// SPDX-License-Identifier: GPL-2.0

//! What a run does when tasks switch, wake, fork, or change their name or their control group, when a
//! soft interrupt is raised, and when the system is suspended.

use super::waiting;
use crate::{
    run::state::{fast_path, CpuState, GlobalState, SlowPath},
    sys::{
        clock,
        cpu::PreemptOff,
        suspend,
        task::{Task, Wakee},
        tracepoint::{Departure, Event, Observer, Probe},
    },
};
use kernel::prelude::*;

/// Registers the probes that a run needs. Plain counting needs none.
pub(crate) fn probes(global: &GlobalState) -> Result<KVec<Probe>> {
    let (needs, tasks) = (global.config().needs, global.tasks());
    let filters_calls = needs.entries && (tasks.has_threads() || tasks.has_cgroup());
    let has_paths = needs.task_state && needs.call_tree;
    let events = [
        (
            Event::Switching,
            needs.task_state || global.config().is_metered() || filters_calls,
        ),
        (Event::Continuing, needs.wakers),
        (Event::Waking, needs.wakers),
        (Event::Forked, needs.task_state || tasks.has_threads()),
        (Event::Renamed, has_paths),
        (Event::SoftirqRaised, has_paths || needs.wakers),
        (Event::Regrouped, needs.entries && tasks.has_cgroup()),
    ];

    let mut probes = KVec::new();
    for (event, _) in events.into_iter().filter(|(_, needed)| *needed) {
        probes.push(Probe::new::<Scheduling>(event)?, GFP_KERNEL)?;
    }
    Ok(probes)
}

pub(crate) struct Scheduling;

#[inline(always)]
fn slow_path(preempt: &PreemptOff) -> Option<SlowPath<'_>> {
    Some(SlowPath::enter(CpuState::get(preempt)?, preempt))
}

/// Runs a probe that has interrupts off, so that a timer that waits for it does not blame the kernel.
#[inline(always)]
pub(super) fn metered(preempt: &PreemptOff, probe: impl FnOnce()) {
    let cpu = CpuState::get(preempt).filter(|cpu| cpu.global().config().needs.trails());
    let began = cpu.map(|cpu| (cpu, clock::local_ns()));
    probe();
    if let Some((cpu, began)) = began {
        cpu.own_time().note_probe(began, clock::local_ns());
    }
}

impl Observer for Scheduling {
    #[inline(always)]
    fn switching(preempt: &PreemptOff, departure: Departure, next: Task<'_>) {
        metered(preempt, || match slow_path(preempt) {
            Some(slow) => slow.switch(departure, next),
            None => fast_path::close(preempt),
        });
    }

    #[inline(always)]
    fn continuing(preempt: &PreemptOff) {
        waiting::continuing(preempt);
    }

    #[inline(always)]
    fn waking(preempt: &PreemptOff, wakee: Wakee<'_>) {
        metered(preempt, || {
            waiting::waking(preempt, wakee);
        });
    }

    fn forked(preempt: &PreemptOff, child: Task<'_>) {
        if let Some(cpu) = CpuState::get(preempt) {
            cpu.global().forked(Task::current(preempt), child);
        }
    }

    fn renamed(preempt: &PreemptOff, name: &[u8]) {
        if let Some(slow) = slow_path(preempt) {
            slow.rename(name);
        }
    }

    fn regrouped(_preempt: &PreemptOff) {
        fast_path::close_all();
    }

    #[inline(always)]
    fn softirq_raised(preempt: &PreemptOff) {
        if let Some(cpu) = CpuState::get(preempt) {
            cpu.note_raised_softirq();
        }
    }
}

impl suspend::Watcher for Scheduling {
    fn suspending(preempt: &PreemptOff) {
        if let Some(slow) = slow_path(preempt) {
            slow.suspend();
        }
    }

    fn resumed(preempt: &PreemptOff) {
        if let Some(slow) = slow_path(preempt) {
            slow.resume();
        }
    }
}
