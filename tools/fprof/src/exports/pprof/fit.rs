// SPDX-License-Identifier: MIT

//! Making a profile small enough for a store, with the same sums.

use super::layer::{is_sample, Layer};
use crate::model::{Node, NodeId, SymbolId, Tree};
use foldhash::{fast::RandomState, HashSet};
use indexmap::IndexMap;
use std::borrow::Cow;
use std::cmp::Reverse;

/// Pyroscope's default for `max_profile_stacktrace_samples`.
pub const MOST_SAMPLES: usize = 16_000;
/// Its default `ingestion_burst_size_mb` is 2, and applies to the unpacked profile with its labels.
pub const MOST_BYTES: usize = 2_000_000;
/// Each layer needs room for a path and for all others.
pub const FEWEST_SAMPLES: usize = 32;
/// The root that stands for the callers of the paths that did not fit.
pub const OTHER_PATHS: &str = "[other paths]";

/// Leaves `layers` at most `budget` samples in all, and returns whether any had to go.
pub fn thin(layers: &mut [Layer<'_>], mut budget: usize, other: SymbolId) -> bool {
    let mut smallest_first: Vec<_> = layers.iter_mut().map(|l| (l.samples(), l)).collect();
    smallest_first.sort_by_key(|(samples, _)| *samples);
    let mut has_thinned = false;
    for (left, (samples, layer)) in (1..=smallest_first.len()).rev().zip(smallest_first) {
        let share = budget / left;
        if samples > share {
            layer.tree = Cow::Owned(thinned(&layer.tree, share, other));
            has_thinned = true;
        }
        budget -= samples.min(share);
    }
    has_thinned
}

/// Keeps the heaviest paths. The rest keep their last frame, so each function keeps its own sums.
fn thinned(tree: &Tree, budget: usize, other: SymbolId) -> Tree {
    let mut ends: Vec<_> = tree.iter().filter(|(_, node)| is_sample(node)).collect();
    ends.sort_unstable_by_key(|(id, node)| (Reverse((node.self_ns, node.calls)), *id));
    let callees = ends.iter().filter(|(_, node)| node.parent.is_some());
    let functions = HashSet::from_iter(callees.map(|(_, node)| node.symbol)).len();
    let functions = functions.min(budget * 3 / 4);
    let (heavy, light) = ends.split_at(budget - 1 - functions);

    let mut kept = copy_paths(tree, heavy);
    let mut sums = IndexMap::<_, (u64, u64), RandomState>::default();
    for (_, node) in light {
        let (ns, calls) = sums.entry(node.symbol).or_default();
        *ns = ns.saturating_add(node.self_ns);
        *calls = calls.saturating_add(node.calls);
    }
    sums.sort_by(|_, a, _, b| b.cmp(a));
    let root = kept.child(None, other);
    for (rank, (symbol, (ns, calls))) in sums.into_iter().enumerate() {
        let id = match rank < functions {
            true => kept.child(Some(root), symbol),
            false => root,
        };
        kept.count(id, calls, ns);
    }
    kept
}

/// Returns a tree of the paths to `ends`, in which nothing else has weight.
fn copy_paths(tree: &Tree, ends: &[(NodeId, &Node)]) -> Tree {
    let mut copy = Tree::default();
    let mut path = Vec::new();
    for (_, end) in ends {
        let callers = std::iter::successors(Some(*end), |node| Some(&tree[node.parent?]));
        path.extend(callers.map(|node| node.symbol));
        if let Some(id) = copy.descend(path.drain(..).rev()) {
            copy.count(id, end.calls, end.self_ns);
        }
    }
    copy
}
