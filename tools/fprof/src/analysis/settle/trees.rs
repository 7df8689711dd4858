// SPDX-License-Identifier: MIT

//! The two trees of `paths` mode, each of which lacks some time that the other has.

use crate::analysis::{Key, Outline};
use crate::model::{
    Marker, Measurements, NodeId, Profile, Symbol, SymbolId, Symbols, Tree, Weight,
};

/// Gives the call tree the sampled time, and the sample tree the time off the CPU.
pub(super) fn complete(profile: &mut Profile) {
    let symbols = &mut profile.symbols;
    let user = symbols.intern(Symbol::marker(Marker::User));
    let function_of = |(_, symbol): (_, &Symbol)| match symbol.is_kernel() {
        true => Key::Function.apply(symbol),
        false => symbol.clone(),
    };
    let functions: Vec<_> = symbols.iter().map(function_of).collect();
    let functions: Vec<_> = functions.into_iter().map(|f| symbols.intern(f)).collect();
    let function = |id: SymbolId| functions.get(id.index()).copied().unwrap_or(id);

    // A hooked function is named by its entry, and only such a place has frames below it.
    let mut is_entry = vec![false; functions.len()];
    for tree in profile.cpus.values().map(|cpu| &cpu.samples) {
        for parent in tree.iter().filter_map(|(_, node)| node.parent) {
            is_entry[tree[parent].symbol.index()] = true;
        }
    }

    for cpu in profile.cpus.values_mut() {
        cpu.samples = with_places_resolved(&cpu.samples, &is_entry, function);
        let waits = waits_of(&cpu.calls, symbols);
        add_sampled_time(cpu, symbols, user, function);
        add_waits(&mut cpu.samples, &waits);
    }
}

/// Makes the hooked frames functions, and puts each sampled place where it belongs among them.
///
/// A place within a function of its path stands in for that frame: those below had returned.
fn with_places_resolved(
    tree: &Tree,
    is_entry: &[bool],
    function: impl Fn(SymbolId) -> SymbolId,
) -> Tree {
    let mut resolved = Tree::default();
    let mut ids = vec![NodeId::default(); tree.len()];
    for (id, enclosing) in Outline::new(tree, Weight::Time).recursion(tree, &function) {
        let node = &tree[id];
        let (parent, symbol) = match is_entry[node.symbol.index()] {
            true => (node.parent, function(node.symbol)),
            false => (tree[enclosing.unwrap_or(id)].parent, node.symbol),
        };
        ids[id.index()] = resolved.child(parent.map(|parent| ids[parent.index()]), symbol);
        resolved.absorb(ids[id.index()], node);
    }
    resolved.paths_to(|_| true)
}

/// Adds the time of each sample to its path without user frames, or to `user` if none else is left.
fn add_sampled_time(
    cpu: &mut Measurements,
    symbols: &Symbols,
    user: SymbolId,
    function: impl Fn(SymbolId) -> SymbolId,
) {
    let is_user =
        symbols.those(|s| s.is_code() && !s.is_kernel() || s.is_marker(Marker::Truncated));
    let mut ids: Vec<NodeId> = Vec::with_capacity(cpu.samples.len());
    for (_, node) in cpu.samples.iter() {
        let parent = node.parent.map(|parent| ids[parent.index()]);
        let skipped = parent.filter(|_| is_user[node.symbol.index()]);
        let id = skipped.unwrap_or_else(|| cpu.calls.child(parent, function(node.symbol)));
        ids.push(id);
        if node.self_ns > 0 {
            let in_user_mode = skipped.is_some() && cpu.calls[id].parent.is_none();
            let end = if in_user_mode {
                cpu.calls.child(parent, user)
            } else {
                id
            };
            cpu.calls.count(end, 0, node.self_ns);
        }
    }
}

fn waits_of(calls: &Tree, symbols: &Symbols) -> Tree {
    let off_cpu = calls.off_cpu(symbols);
    calls.paths_to(|id| off_cpu[id.index()])
}

/// A wait has time, and is no sample.
fn add_waits(samples: &mut Tree, waits: &Tree) {
    let mut ids: Vec<NodeId> = Vec::with_capacity(waits.len());
    for (_, node) in waits.iter() {
        let id = samples.child(node.parent.map(|up| ids[up.index()]), node.symbol);
        samples.count(id, 0, node.self_ns);
        ids.push(id);
    }
}
