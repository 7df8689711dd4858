// SPDX-License-Identifier: MIT

//! The two trees of `paths` mode, of which only the samples have the time on the CPU.

use super::{is_outside_kernel, Functions};
use crate::analysis::Outline;
use crate::model::{
    Marker, Measurements, NodeId, Profile, Symbol, SymbolId, Symbols, Tree, Weight,
};

/// Gives the call tree the sampled time.
pub(super) fn complete(profile: &mut Profile, functions: &Functions) {
    let symbols = &mut profile.symbols;
    let user = symbols.intern(Symbol::marker(Marker::User));
    let function = |id| functions.of(id);

    // A hooked function is named by its entry, and only such a place has frames below it.
    let mut is_entry = vec![false; symbols.iter().len()];
    for tree in profile.cpus.values().map(|cpu| &cpu.samples) {
        for parent in tree.iter().filter_map(|(_, node)| node.parent) {
            is_entry[tree[parent].symbol.index()] = true;
        }
    }

    for cpu in profile.cpus.values_mut() {
        cpu.samples = with_places_resolved(&cpu.samples, &is_entry, function);
        add_sampled_time(cpu, symbols, user, function);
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
    let is_user = symbols.those(is_outside_kernel);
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
