// SPDX-License-Identifier: MIT

//! Samples of a timer that had to wait for interrupts to be on.

use crate::model::{Marker, Measurements, NodeId, Symbol, Symbols, Tree};

/// Whether it turns interrupts on for its caller, and does little else.
fn ends_masked_section(symbol: &Symbol) -> bool {
    let name = symbol.name.split('.').next().unwrap_or_default();
    let is_unlock = name.starts_with("_raw_") && name.contains("_unlock_irq");
    symbol.is_kernel() && (is_unlock || name == "finish_task_switch")
}

/// Gives the samples in such a function to its caller, whose section they stand for.
pub(super) fn return_to_callers(samples: &mut Tree, symbols: &Symbols) {
    let is_end = symbols.those(ends_masked_section);
    let caller_of = |id: NodeId| {
        let mut above = std::iter::successors(Some(id), |id| samples[*id].parent);
        let caller = above.find(|id| !is_end[samples[*id].symbol.index()]);
        caller.filter(|caller| *caller != id && symbols[samples[*caller].symbol].is_kernel())
    };
    let late = samples.iter().filter(|(_, node)| node.calls > 0);
    let late: Vec<_> = late
        .filter_map(|(id, node)| Some((id, caller_of(id)?, *node)))
        .collect();
    if late.is_empty() {
        return;
    }
    let mut stays = vec![true; samples.len()];
    for (id, caller, node) in late {
        samples.absorb(caller, &node);
        stays[id.index()] = false;
    }
    *samples = samples.paths_to(|id| stays[id.index()]);
}

/// Takes the hooks' cost out of the samples of sections that had interrupts off, and returns it.
///
/// `ends` has the call path of each sample. The module marks the calls of such a section, whose
/// samples are in any of those, in their caller, or in code without a hook below one of them.
pub(super) fn subtract_hooks(
    cpu: &mut Measurements,
    symbols: &Symbols,
    ends: &[NodeId],
    cost_ps: u64,
) -> u64 {
    let (calls, mark) = (&cpu.calls, symbols.find(&Symbol::marker(Marker::Profiler)));
    let mut masked_calls = vec![0; calls.len()];
    for (_, node) in calls.iter().filter(|(_, node)| Some(node.symbol) == mark) {
        masked_calls[node.parent.unwrap_or_default().index()] = node.calls;
    }

    let (mut sections, mut hook_ns) = (Vec::<usize>::new(), vec![0.0; calls.len()]);
    for (id, node) in calls.iter() {
        let is_unhooked = node.calls == 0 && symbols[node.symbol].is_kernel();
        let caller = node
            .parent
            .filter(|_| is_unhooked || masked_calls[id.index()] > 0);
        let section = caller.map_or(id.index(), |caller| sections[caller.index()]);
        hook_ns[section] += masked_calls[id.index()] as f64 * cost_ps as f64 / 1000.0;
        sections.push(section);
    }

    let (section_of, before) = (
        |id: NodeId| sections[ends[id.index()].index()],
        cpu.sampled_ns(),
    );
    let mut sampled_ns = vec![0.0; calls.len()];
    for (id, node) in cpu.samples.iter() {
        sampled_ns[section_of(id)] += node.self_ns as f64;
    }
    cpu.samples.weigh(|id, node| {
        let share = hook_ns[section_of(id)] / sampled_ns[section_of(id)].max(1.0);
        node.self_ns
            .saturating_sub((node.self_ns as f64 * share) as u64)
    });
    before - cpu.sampled_ns()
}

pub(super) fn remove_marks(calls: &mut Tree, symbols: &Symbols) {
    let mark = symbols.find(&Symbol::marker(Marker::Profiler));
    *calls = calls.paths_to(|id| Some(calls[id].symbol) != mark || calls[id].self_ns > 0);
}
