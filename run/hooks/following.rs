// SPDX-License-Identifier: GPL-2.0

//! Counting calls by their paths, from their entries alone.

use super::counting;
use crate::{
    profile::{
        loss::Loss,
        site::Marker,
        trail::{Entry, Manner},
        tree::NodeId,
    },
    run::{
        state::{fast_path, CpuState, Edge, SlowPath},
        symbols::site_at,
    },
    sys::{
        clock,
        context::{self, IrqContext, Level},
        cpu::{PreemptGuard, PreemptOff},
        hook::PathHook,
        stack::{self, Arrival, Stack, HAS_TAIL_CALLS},
    },
};

pub(super) struct Following;

impl PathHook for Following {
    #[inline(always)]
    fn call(preempt: PreemptGuard, arrival: Arrival) {
        if !follow_known::<false>(&preempt, arrival, 0) {
            search(
                preempt,
                arrival.address,
                arrival.position,
                arrival.return_address,
            );
        }
    }

    #[inline(always)]
    fn missed(preempt: PreemptGuard, arrival: Arrival, fingerprint: u32) {
        if !follow_known::<true>(&preempt, arrival, fingerprint) {
            follow_slowly(&preempt, arrival, fingerprint);
        }
    }
}

/// Out of line and with plain arguments, so that the common case can end in a tail call of this.
#[cold]
#[inline(never)]
fn search(preempt: PreemptGuard, address: usize, position: usize, return_address: usize) {
    let arrival = Arrival {
        address,
        position,
        return_address,
    };
    Following::missed(preempt, arrival, 0);
}

#[inline(always)]
fn entry(arrival: Arrival, fingerprint: u32) -> Entry {
    Entry {
        site: site_at(arrival.address),
        position: arrival.position,
        return_address: arrival.return_address as u32,
        fingerprint,
    }
}

#[inline(always)]
fn follow_known<const SEARCH: bool>(
    preempt: &PreemptOff,
    arrival: Arrival,
    fingerprint: u32,
) -> bool {
    let (Some(tables), Some(trail)) = (fast_path::tables(preempt), fast_path::trail(preempt))
    else {
        return false;
    };
    let (tree, entry) = (&tables.call_tree, entry(arrival, fingerprint));
    let number = || stack::system_call_fingerprint(preempt);
    (SEARCH && HAS_TAIL_CALLS && trail.follow_system_call(tree, entry, number))
        || trail.follow_known::<SEARCH, HAS_TAIL_CALLS>(tree, entry)
}

#[inline(never)]
fn follow_slowly(preempt: &PreemptOff, arrival: Arrival, fingerprint: u32) {
    let Some(cpu) = CpuState::get(preempt).filter(|cpu| cpu.admits(preempt)) else {
        return;
    };
    let masked = context::irqs_disabled();
    // Around a task switch, most calls come here while a timer would have to wait.
    let began = (masked && IrqContext::current().level() == Level::Task).then(clock::local_ns);
    let slow = SlowPath::enter(cpu, preempt);
    if !follow(&slow, preempt, arrival, fingerprint, masked) {
        counting::add_hit(cpu, slow.tables(), site_at(arrival.address));
        cpu.losses().add(Loss::Paths, 1);
    }
    if let Some(began) = began {
        cpu.own_time().note_probe(began, clock::local_ns());
    }
}

/// Returns whether the call has a node of its function.
#[inline(always)]
fn follow(
    slow: &SlowPath<'_>,
    preempt: &PreemptOff,
    arrival: Arrival,
    fingerprint: u32,
    masked: bool,
) -> bool {
    let Some(tables) = slow.tables() else {
        return false;
    };
    let (cpu, tree) = (slow.cpu(), &tables.call_tree);
    let stack = Stack::at(arrival, cpu.global().landmarks(), preempt);
    let entry = match stack.is_system_call() {
        true => entry(arrival, stack::system_call_fingerprint(preempt)),
        false => entry(arrival, fingerprint),
    };

    let (edge, context) = (
        cpu.global().edge(entry.site),
        cpu.global().context_of(entry.site),
    );
    let stepless_parent = match edge {
        // If it preempts, what it calls is the task's.
        Some(Edge::Reschedule) => {
            cpu.own_time().continue_interrupt(clock::local_ns);
            Some(tree.marker(NodeId::TOP, Marker::Hardirq))
        }
        Some(edge) => {
            slow.begin_hardirq(edge);
            None
        }
        None => slow.switching_call(context, &stack),
    };
    if let Some(parent) = stepless_parent {
        let found = tree.child(parent, entry.site);
        tree.add_calls(found.unwrap_or_else(|lost| lost), 1);
        return found.is_ok();
    }

    let Some((recorder, lane)) = slow.lane(context, &stack) else {
        tree.add_calls(tree.marker(NodeId::TOP, Marker::Lost), 1);
        return false;
    };
    match lane.level {
        Level::Task => slow.end_interrupts(),
        Level::Softirq => cpu.own_time().end_interrupt(),
        Level::Hardirq => cpu.own_time().continue_interrupt(clock::local_ns),
        Level::Nmi => {}
    }
    slow.open_trail(recorder, lane.trail);
    recorder.note_root_in_use();
    // The trampoline has looked in another trail, or in none.
    if lane.level == Level::Task
        && lane
            .trail
            .follow_known::<false, HAS_TAIL_CALLS>(tree, entry)
    {
        return true;
    }
    let manner = Manner {
        masked,
        is_system_call: stack.is_system_call(),
        // A soft interrupt's root depends on who runs it.
        is_watched: edge.is_some()
            || (lane.level == Level::Softirq && lane.trail.innermost(&stack).is_none()),
    };
    lane.trail
        .follow(tree, entry, manner, &stack, || lane.root(tables, &stack))
}
