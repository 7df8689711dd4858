// SPDX-License-Identifier: MIT

//! The calls of the sampler's own interrupts, which the system does not make unprofiled.
//!
//! They share their paths with other timers' and devices' interrupts, so they go by their number.

use crate::model::{Measurements, Node, NodeId, Symbols, Tree};

/// It calls the module for each sample, whatever the counter is.
const OVERFLOW: &str = "__perf_event_overflow";
/// One call of it runs any number of timers.
const TIMERS: &str = "__hrtimer_run_queues";

/// Takes them out of one CPU's call tree and hits. It must still have all its samples.
pub(super) fn remove_calls(cpu: &mut Measurements, symbols: &Symbols) {
    let own = own_calls(&cpu.calls, symbols, cpu.sample_count());
    if own.iter().all(|calls| *calls == 0) {
        return;
    }
    for (id, node) in cpu.calls.iter() {
        if let Some(record) = cpu.records.get_mut(&node.symbol) {
            record.stats.hits = record.stats.hits.saturating_sub(own[id.index()]);
        }
    }
    cpu.records.retain(|_, record| record.stats.hits > 0);
    cpu.calls.uncount(|id| own[id.index()]);
    cpu.calls = cpu.calls.paths_to(|_| true);
}

/// Returns how many of each node's calls were made for so many `samples`.
fn own_calls(tree: &Tree, symbols: &Symbols, mut samples: u64) -> Vec<u64> {
    let is_named = |node: &Node, name| symbols[node.symbol].name == name;
    let is_code = |id: NodeId| symbols[tree[id].symbol].is_code();
    let in_interrupt = tree.within(|node| symbols[node.symbol].is_hard_interrupt());

    // Each sample has made one call of every function on the way to the handler.
    let mut overflows = vec![0; tree.len()];
    for (id, node) in tree.iter() {
        if in_interrupt[id.index()] && is_named(node, OVERFLOW) {
            overflows[id.index()] = node.calls.min(samples);
            samples -= overflows[id.index()];
        }
    }
    let mut own = tree.sum_up(overflows);

    // What a node does for each interrupt or timer, it does as often as its busiest callee.
    let mut rounds: Vec<_> = tree.iter().map(|(_, node)| node.calls).collect();
    for (_, node) in tree.iter() {
        let dispatches = |parent: &NodeId| !is_code(*parent) || is_named(&tree[*parent], TIMERS);
        if let Some(parent) = node.parent.filter(dispatches) {
            rounds[parent.index()] = rounds[parent.index()].max(node.calls);
        }
    }

    // A callee that runs in each round has run in the sampler's. Another's handler has missed those.
    for (id, node) in tree.iter() {
        if let Some(parent) = node.parent.filter(|_| own[id.index()] == 0) {
            let (ours, rounds) = (own[parent.index()], rounds[parent.index()].max(1));
            let per_round = node.calls.saturating_add(ours / 2) / rounds;
            own[id.index()] = per_round.saturating_mul(ours).min(node.calls);
        }
    }
    own
}
