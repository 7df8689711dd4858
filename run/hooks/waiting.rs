// SPDX-License-Identifier: GPL-2.0

//! Following waits to their causes: who wakes a task, from where, and where the task had waited.

use super::{
    sampling::{addresses, Sample},
    scheduling::metered,
};
use crate::{
    profile::{callchain::Callchain, site::Marker, tree::NodeId},
    run::state::{kernel_site, CpuState, CpuTables, SlowPath, Waker, Wakeup},
    sys::{
        context::{IrqContext, Level},
        cpu::{self, PreemptOff},
        task::{Task, Wakee},
        unwind,
    },
};

/// Follows `sched_waking`. The running task need not be a selected one.
#[inline(always)]
pub(super) fn waking(preempt: &PreemptOff, wakee: Wakee<'_>) -> Option<()> {
    let cpu = CpuState::get(preempt)?;
    let now = cpu.timestamp(preempt);
    let (wakeup, slept) = Wakeup::of(cpu.global(), wakee, now.ticks)?;
    let waker = match IrqContext::current().level() {
        Level::Hardirq | Level::Nmi => Waker::Hardirq,
        Level::Softirq if !cpu.is_own_softirq(preempt) => Waker::Softirq,
        Level::Softirq | Level::Task => Waker::Task(Task::current(preempt).name()),
    };
    let pass = cpu.admit_wait(slept, now);
    wakeup.set(waker, now, pass);
    pass.map(|_| store_waker_frames(cpu, preempt, wakeup))
}

#[cold]
#[inline(never)]
fn store_waker_frames(cpu: &CpuState, preempt: &PreemptOff, wakeup: &Wakeup) {
    SlowPath::enter(cpu, preempt).unwinding(|| {
        // What an interrupt came in has nothing to do with the wake-up.
        callers(cpu, |address| {
            wakeup.store(kernel_site(address as u64)) && !unwind::is_interrupt_entry(address)
        });
    });
}

/// Gives `store` the frames of the code that has called the running probe.
fn callers(cpu: &CpuState, mut store: impl FnMut(usize) -> bool) -> bool {
    let global = cpu.global();
    unwind::running_frames(global.unwinder(), |address| {
        global.is_own_code(address) || store(address)
    })
}

/// Follows `sched_exit_tp`, where a task is back on its own stack and in its own address space.
#[inline(always)]
pub(super) fn continuing(preempt: &PreemptOff) {
    if let Some(cpu) = CpuState::get(preempt).filter(|cpu| cpu.pending_sample().exists()) {
        sample_wait(cpu, preempt);
    }
}

/// A wait adds time, and does not count as a sample.
#[cold]
#[inline(never)]
fn sample_wait(cpu: &CpuState, preempt: &PreemptOff) {
    // The first calls of an interrupt have the task's context, and would be muted too.
    cpu::without_interrupts(|| {
        let slow = SlowPath::enter(cpu, preempt);
        let recorder = slow.running_task()?;
        let tables = recorder.tables();
        let wait = cpu.pending_sample().take(tables)?;
        let add_sample = || {
            let sample = Sample::new(&slow, preempt, tables);
            let (end, stack) = sample.path(None, |_, chain| match wait.call {
                Some(call) => store_calls(tables, call, chain),
                None => callers(cpu, |address| chain.store(address as u64)),
            });
            let (tree, add) = (&tables.sample_tree, |node, ns| {
                sample.add_time(node, stack, ns)
            });
            let node = tree.marker(end, wait.reason);
            if wait.asleep_ns != 0 {
                add(recorder.wakeup().merge(tables, node), wait.asleep_ns);
            }
            match wait.reason {
                _ if wait.runnable_ns == 0 => {}
                Marker::Sleep => add(tree.marker(node, Marker::Runnable), wait.runnable_ns),
                _ => add(node, wait.runnable_ns),
            }
        };
        metered(preempt, || slow.unwinding(add_sample));
        Some(())
    });
}

/// Stores the path to `call` as a snapshot will show it, so that readers can match the two trees.
fn store_calls(tables: &CpuTables, call: NodeId, chain: &mut Callchain<'_>) -> bool {
    let sites = || tables.call_tree.sites_above(call);
    let (too_deep, inside) = match tables.config.needs.trails() {
        true => tables.writer.scope.part_of(sites()).unwrap_or((0, 0)),
        false => (0, usize::MAX),
    };
    addresses(sites(), too_deep, inside).all(|address| chain.store(address as u64));
    true
}
