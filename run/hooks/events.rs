// SPDX-License-Identifier: GPL-2.0

//! Sampling on events other than time. A sample weighs the events that it stands for.

use super::sampling::Sample;
use crate::{
    profile::{event::Origin, loss::Loss},
    run::state::{CpuState, SlowPath},
    sys::{
        clock,
        cpu::PreemptOff,
        perf::{self, Adjustment, Overflow, Sampler},
    },
};

/// For the processor's events, of which one in a period overflows the counter.
pub(crate) struct HardwareEvents;

impl Sampler for HardwareEvents {
    fn sample(preempt: &PreemptOff, overflow: Overflow<'_>) -> Adjustment {
        let Some(cpu) = CpuState::get(preempt) else {
            return Adjustment::default();
        };
        let (meter, periods) = (cpu.meter(), cpu.global().config().periods);
        let (now, throttled) = (clock::local_ns(), overflow.interrupts.is_none());
        cpu.losses()
            .add(Loss::Throttled, meter.take_withheld(periods.last, now));
        meter.set_throttled(throttled, periods.last, now);

        let weight = cpu.event_rate().take(overflow.count, periods.last, now);
        if cpu.admits(preempt) {
            add(cpu, preempt, &overflow, weight);
        }
        let is_overdue = |interrupts| meter.is_tick_overdue(interrupts, perf::tick_ns(), now);
        Adjustment {
            period: Some(cpu.event_rate().events_in(cpu.pace().next(periods, false))),
            forgive_interrupts: overflow.interrupts.is_some_and(is_overdue),
        }
    }
}

/// For the kernel's events. perf passes on each, so only the selected tasks' count towards the
/// rate, and rare ones are exact.
pub(crate) struct SoftwareEvents;

impl Sampler for SoftwareEvents {
    fn sample(preempt: &PreemptOff, overflow: Overflow<'_>) -> Adjustment {
        if let Some(cpu) = CpuState::get(preempt).filter(|cpu| cpu.admits(preempt)) {
            let period = cpu.global().config().periods.last;
            if let Some(pass) = cpu.gate().admit(1, 1, period, clock::local_ns()) {
                add(cpu, preempt, &overflow, pass.weight(1));
            }
        }
        Adjustment::default()
    }
}

#[inline(never)]
fn add(cpu: &CpuState, preempt: &PreemptOff, overflow: &Overflow<'_>, weight: u64) {
    let slow = SlowPath::enter(cpu, preempt);
    let Some(tables) = slow.tables() else {
        return cpu.losses().add(Loss::Samples, 1);
    };
    let origin = tables.config.event.map(|event| event.origin());
    slow.unprofiled(|| {
        Sample::new(&slow, preempt, tables).add(None, weight, |unwinder, chain| {
            let store = |address| chain.store(address as u64);
            match origin {
                Some(Origin::Scheduler) => overflow.interrupted.caller_frames(unwinder, store),
                _ => overflow.interrupted.kernel_frames(unwinder, store),
            }
        })
    });
}
