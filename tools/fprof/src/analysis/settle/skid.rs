// SPDX-License-Identifier: MIT

//! Samples of a timer that had to wait for interrupts to be on.

use crate::model::{NodeId, Symbol, Symbols, Tree};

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
