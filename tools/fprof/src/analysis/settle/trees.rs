// SPDX-License-Identifier: MIT

//! The two trees of `paths` mode, of which only the samples have the time on the CPU.

use super::{is_outside_kernel, masked, Functions};
use crate::analysis::Outline;
use crate::model::{
    info, Marker, Measurements, NodeId, Profile, Symbol, SymbolId, Symbols, Tree, Weight,
};
use fprof_profile::setting::Overhead;

/// Gives the call tree the sampled time. Returns the hooks' time that no sample could hit.
pub(super) fn complete(profile: &mut Profile, functions: &Functions) -> u64 {
    let (info, symbols) = (&profile.info, &mut profile.symbols);
    let cost_ps = info.number(info::CALL_COST_PS);
    let cost_ps = cost_ps.filter(|_| info.overhead() == Some(Overhead::Subtract));
    let user = symbols.intern(Symbol::marker(Marker::User));
    let function = |id| functions.of(id);

    // A hooked function is named by its entry, and only such a place has frames below it.
    let mut is_entry = vec![false; symbols.iter().len()];
    for tree in profile.cpus.values().map(|cpu| &cpu.samples) {
        for parent in tree.iter().filter_map(|(_, node)| node.parent) {
            is_entry[tree[parent].symbol.index()] = true;
        }
    }

    let mut hidden_ns = 0;
    for cpu in profile.cpus.values_mut() {
        cpu.samples = with_places_resolved(&cpu.samples, &is_entry, function);
        let ends = sampled_paths(cpu, symbols, user, function);
        hidden_ns += masked::subtract_hooks(cpu, symbols, &ends, cost_ps.unwrap_or(0));
        for ((_, node), end) in cpu.samples.iter().zip(ends) {
            cpu.calls.count(end, 0, node.self_ns);
        }
        masked::remove_marks(&mut cpu.calls, symbols);
    }
    hidden_ns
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

/// Returns the call path of each sample: its own without user frames, or `user` if none else is left.
fn sampled_paths(
    cpu: &mut Measurements,
    symbols: &Symbols,
    user: SymbolId,
    function: impl Fn(SymbolId) -> SymbolId,
) -> Vec<NodeId> {
    let is_user = symbols.those(is_outside_kernel);
    let (mut ids, mut ends) = (Vec::<NodeId>::new(), Vec::new());
    for (_, node) in cpu.samples.iter() {
        let parent = node.parent.map(|parent| ids[parent.index()]);
        let skipped = parent.filter(|_| is_user[node.symbol.index()]);
        let id = skipped.unwrap_or_else(|| cpu.calls.child(parent, function(node.symbol)));
        let in_user_mode = node.self_ns > 0 && skipped.is_some() && cpu.calls[id].parent.is_none();
        ids.push(id);
        ends.push(match in_user_mode {
            true => cpu.calls.child(parent, user),
            false => id,
        });
    }
    ends
}
