// SPDX-License-Identifier: MIT

//! What is idle in a profile, and so left out unless it is asked for.

use crate::model::{info, Marker, Mode, NodeId, Profile, Symbol, SymbolId, Tree};
use foldhash::HashMap;

/// A task that sleeps for more than this share of its time is waiting for work.
const MOSTLY: f64 = 0.9;

/// Where the work of interrupts begins. Unwound stacks have it below whichever task was running.
const HANDLERS: [(&str, Marker); 2] = [
    ("handle_softirqs", Marker::Softirq),
    ("handle_irq_event", Marker::Hardirq),
];

/// Moves what interrupts did on idle CPUs to roots of their own, since that is no idling.
pub(super) fn lift_interrupts(profile: &mut Profile) {
    let symbols = &mut profile.symbols;
    let marker_of = |(id, symbol): (SymbolId, &Symbol)| {
        let handler = HANDLERS.iter().find(|(name, _)| symbol.name == *name)?;
        Some((id, handler.1))
    };
    let handlers: Vec<_> = symbols.iter().filter_map(marker_of).collect();
    let root = |(id, marker)| (id, symbols.intern(Symbol::marker(marker)));
    let roots: HashMap<_, _> = handlers.into_iter().map(root).collect();

    let cpus = profile.cpus.values_mut().filter(|_| !roots.is_empty());
    for tree in cpus.flat_map(|cpu| [&mut cpu.calls, &mut cpu.samples]) {
        let (idle, mut lifted) = (tree.idle(symbols), Tree::default());
        let in_handler = tree.within(|node| roots.contains_key(&node.symbol));
        let mut ids: Vec<NodeId> = Vec::with_capacity(tree.len());
        for (id, node) in tree.iter() {
            let parent = node.parent.map(|parent| match roots.get(&node.symbol) {
                Some(root) if idle[id.index()] && !in_handler[parent.index()] => {
                    lifted.child(None, *root)
                }
                _ => ids[parent.index()],
            });
            ids.push(lifted.child(parent, node.symbol));
            lifted.absorb(ids[id.index()], node);
        }
        *tree = lifted;
    }
}

/// Returns, for each symbol, whether it is a task whose sleep says nothing.
///
/// There are such only where neither tasks nor functions were chosen, and so every thread of the
/// machine is in the profile.
pub(super) fn sleepers(profile: &Profile) -> Vec<bool> {
    let Profile { info, symbols, .. } = profile;
    let mut times = vec![(0.0, 0.0); symbols.iter().len()];
    if info.has_all_functions() && info.tasks().as_deref() == Some(info::WHOLE_SYSTEM) {
        let sleep = symbols.find(&Symbol::marker(Marker::Sleep));
        let trees = profile.cpus.values().map(|cpu| match info.mode() {
            Some(Mode::Sample) => &cpu.samples,
            _ => &cpu.calls,
        });
        for tree in trees {
            let all = tree.totals(|node| node.self_ns);
            let in_sleep = tree.within(|node| Some(node.symbol) == sleep);
            let own = tree.iter().zip(in_sleep);
            let own = own.map(|((_, node), in_sleep)| node.self_ns * u64::from(in_sleep));
            let asleep = tree.sum_up(own.collect());
            for (id, root) in tree.iter().filter(|(_, node)| node.parent.is_none()) {
                times[root.symbol.index()].0 += asleep[id.index()] as f64;
                times[root.symbol.index()].1 += all[id.index()] as f64;
            }
        }
    }
    times
        .into_iter()
        .map(|(asleep, all)| asleep > MOSTLY * all)
        .collect()
}
