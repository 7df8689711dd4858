// SPDX-License-Identifier: GPL-2.0

//! What a run does when tasks switch, fork, or change their name or their control group.

use crate::{
    run::{
        links::{self, CURRENT},
        settings::Mode,
        shared::Shared,
    },
    sys::{
        cpu::Pinned,
        task::Task,
        tracepoint::{Departure, Event, Observer, Probe},
    },
};
use kernel::prelude::*;

/// Registers the probes that a run needs. Plain counting needs none.
pub(in crate::run) fn probes(shared: &Shared) -> Result<KVec<Probe>> {
    let (mode, tasks) = (shared.options.mode, &shared.tasks);
    let filtered = mode != Mode::Sample && (tasks.has_threads() || tasks.has_cgroup());
    let events = [
        (Event::Switching, mode.is_timed() || filtered),
        (Event::Forked, mode.is_timed() || tasks.has_threads()),
        (Event::Renamed, mode == Mode::Graph),
        (Event::Regrouped, filtered && tasks.has_cgroup()),
    ];

    let mut probes = KVec::new();
    for (event, _) in events.into_iter().filter(|(_, needed)| *needed) {
        probes.push(Probe::new::<Scheduling>(event)?, GFP_KERNEL)?;
    }
    Ok(probes)
}

struct Scheduling;

impl Observer for Scheduling {
    #[inline(always)]
    fn switching(pin: &Pinned, departure: Departure, next: Task<'_>) {
        match CURRENT.get(pin) {
            Some(cpu) => cpu.switch(pin, departure, next),
            None => links::close_fast_paths(pin),
        }
    }

    fn forked(pin: &Pinned, child: Task<'_>) {
        if let Some(Shared { tasks, pool, .. }) = CURRENT.get(pin).map(|cpu| &*cpu.shared) {
            tasks.forked(Task::current(pin), child);
            if pool.is_crowded() {
                pool.schedule();
            }
        }
    }

    fn renamed(pin: &Pinned, name: &[u8]) {
        let Some((cpu, frames)) = CURRENT
            .get(pin)
            .and_then(|cpu| Some((cpu, cpu.frames(pin)?)))
        else {
            return;
        };
        let mut label = cpu.shared.label(Task::current(pin));
        label.name = core::array::from_fn(|index| name.get(index).copied().unwrap_or(0));
        frames.move_path(pin, &label);
    }

    fn regrouped(_pin: &Pinned) {
        links::close_all_fast_paths();
    }
}
