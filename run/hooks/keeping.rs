// SPDX-License-Identifier: GPL-2.0

//! Deciding, when an outermost call returns, whether to keep it whole.

use super::chains::{self, UserPart};
use crate::{
    profile::{
        callchain::Frame,
        cost,
        frames::{not_negative, Call, Depth},
        kept::{Header, Reason},
        label::TaskLabel,
        local64::Local64,
        log::Event,
        loss::Loss,
        site::{Marker, Place, Site},
    },
    run::{
        state::{kernel_site, CpuState, GlobalState, Recorder, SlowPath},
        symbols::address_of,
    },
    sys::{
        clock,
        context::{IrqContext, Level},
        cpu::PreemptOff,
        hook::Regs,
        task::Task,
    },
};

/// In a kept event, the context says only whether it is in a hard interrupt or an NMI.
pub(crate) const IN_INTERRUPT: u32 = 1 << 8;

/// Ends the outermost call in scope, which has just been closed.
pub(super) fn end_scope(
    recorder: Recorder<'_>,
    preempt: &PreemptOff,
    regs: Regs<'_>,
    depth: Depth,
    site: Site,
    call: Call,
) {
    // An error in the hooks' cost must not hide a call that has very many callees.
    let duration = not_negative(call.total).max(not_negative(call.subtracted) / cost::LEAST_ERROR);
    let call = Call {
        total: duration,
        subtracted: call
            .total
            .wrapping_add(call.subtracted)
            .wrapping_sub(duration),
        ..call
    };
    let kept = &recorder.tables().kept;
    for reason in [Reason::Slowest, Reason::Failed] {
        if kept.wants(reason, duration, regs.result()) {
            keep(recorder, preempt, regs, (depth, site, &call), reason);
        }
    }
    recorder.close_scope();
}

#[cold]
fn keep(
    recorder: Recorder<'_>,
    preempt: &PreemptOff,
    regs: Regs<'_>,
    (depth, site, call): (Depth, Site, &Call),
    reason: Reason,
) -> Option<()> {
    let (cpu, log, tables) = (CpuState::get(preempt)?, recorder.log()?, recorder.tables());
    let (slow, global) = (SlowPath::enter(cpu, preempt), cpu.global());
    let [caller, arguments @ ..] = recorder.scope().entry.each_ref().map(Local64::load);
    log.leave(&tables.chunks().slots, depth, call.total, regs.result());
    let events = log.events(tables.chunks(), depth);
    let lost = slow.unprofiled(|| {
        let (task, returned_ns) = (
            Task::current(preempt),
            [clock::real_ns(), clock::monotonic_ns()],
        );
        let chain = chains::take_with(
            &slow,
            preempt,
            UserPart::FramePointers,
            |unwinder, chain| {
                let (hook, store) = (address_of(site).unwrap_or(0), |address| {
                    chain.store(address as u64)
                });
                regs.callers_at_return(unwinder, preempt, hook, caller as usize, store)
            },
        )?;
        let header = Header {
            task: TaskLabel {
                name: task.name(),
                pid: global.process_id(task),
            },
            thread: global.thread_id(task),
            returned_ns,
            elapsed: call.total.wrapping_add(call.subtracted),
            arguments,
            callers: chain
                .frames()
                .fold(0, |count: u32, _| count.wrapping_add(1)),
            lost: log.lost(),
        };
        let events = Iterator::chain(
            chain.frames().map(frame_event),
            events.map(|event| with_level(event, global)),
        );
        Some(tables.kept.keep(reason, call.total, header, events))
    })?;
    cpu.losses().add(Loss::Events, lost);
    Some(())
}

/// A user frame has its address for a start.
fn frame_event(frame: Frame) -> Event {
    let (site, start) = match frame {
        Frame::Kernel(address) => (kernel_site(address), 0),
        Frame::User(address) => (Site::new(Place::Label(0)), address),
        Frame::Gap | Frame::Stack(_) => (Marker::Truncated.into(), 0),
    };
    Event {
        site,
        depth: 0,
        context: 0,
        start,
        duration: 0,
        result: 0,
    }
}

fn with_level(event: Event, global: &GlobalState) -> Event {
    let level = IrqContext::from_bits(event.context).level();
    let in_interrupt =
        matches!(level, Level::Hardirq | Level::Nmi) || global.is_in_hardirq(event.site);
    Event {
        context: if in_interrupt { IN_INTERRUPT } else { 0 },
        ..event
    }
}
