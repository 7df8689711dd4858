// SPDX-License-Identifier: MIT

//! Time off the CPU, with its causes and its user frames.
//!
//! A call tree has the exact time of each wait, down to who ended it. Samples of some waits add the
//! user frames above and the waker's frames below, and the exact time is split in their proportions.

use super::{is_outside_kernel, waker::Waker, Functions};
use crate::model::{Node, NodeId, SymbolId, Symbols, Tree};
use foldhash::{fast::RandomState, HashMap};
use indexmap::IndexMap;

/// The frames above a wait's cause, and the cause if one is known.
type End = (NodeId, Option<SymbolId>);

/// What the two trees have in common of a wait: its task, its kernel functions, its marker, and
/// below that its waker or `[wait for CPU]`.
#[derive(Default)]
struct Keys(Tree);

impl Keys {
    fn extend(
        &mut self,
        above: Option<NodeId>,
        node: &Node,
        symbols: &Symbols,
        functions: &Functions,
    ) -> NodeId {
        let skipped = above.filter(|_| is_outside_kernel(&symbols[node.symbol]));
        skipped.unwrap_or_else(|| self.0.child(above, functions.of(node.symbol)))
    }
}

/// Returns the waker that a node right below a wait's marker stands for, unless it is none.
fn waker_at(node: &Node, symbols: &Symbols) -> Option<Waker> {
    (!symbols[node.symbol].is_cause()).then(|| Waker::new(node.symbol))
}

/// One CPU's samples of waits.
#[derive(Default)]
pub(super) struct Sampled {
    keys: Keys,
    /// Their paths down to `[sleep]` or `[preempted]`.
    stacks: Tree,
    /// By key.
    weights: HashMap<NodeId, IndexMap<End, u64, RandomState>>,
}

impl Sampled {
    /// Takes them out of `samples`. Kernel frames become `functions` if `are_hooked`.
    pub fn take(
        samples: &mut Tree,
        symbols: &mut Symbols,
        functions: &Functions,
        are_hooked: bool,
    ) -> Self {
        #[derive(Clone, Copy)]
        struct Place {
            key: NodeId,
            stack: NodeId,
            cause: Option<SymbolId>,
            waker: Option<Waker>,
        }

        let off_cpu = samples.off_cpu(symbols);
        let waits = samples.paths_to(|id| off_cpu[id.index()]);
        *samples = samples.paths_to(|id| !off_cpu[id.index()]);

        let (mut all, off_cpu) = (Self::default(), waits.off_cpu(symbols));
        let mut places: Vec<Place> = Vec::with_capacity(waits.len());
        for (_, node) in waits.iter() {
            let parent = node
                .parent
                .map(|up| (places[up.index()], off_cpu[up.index()]));
            let mut key =
                || (all.keys).extend(parent.map(|(up, _)| up.key), node, symbols, functions);
            let place = match parent {
                Some((up @ Place { cause: Some(_), .. }, _)) => Place {
                    waker: up.waker.map(|waker| waker.called_by(node.symbol, symbols)),
                    ..up
                },
                Some((up, true)) => Place {
                    key: key(),
                    cause: Some(node.symbol),
                    waker: waker_at(node, symbols),
                    ..up
                },
                _ => {
                    let frame = if are_hooked {
                        functions.of(node.symbol)
                    } else {
                        node.symbol
                    };
                    Place {
                        key: key(),
                        stack: all.stacks.child(parent.map(|(up, _)| up.stack), frame),
                        cause: None,
                        waker: None,
                    }
                }
            };
            places.push(place);
            if node.self_ns > 0 {
                let end = (place.stack, named(place.waker, symbols).or(place.cause));
                let weight = all
                    .weights
                    .entry(place.key)
                    .or_default()
                    .entry(end)
                    .or_default();
                *weight = weight.saturating_add(node.self_ns);
            }
        }
        all
    }

    /// Returns them as they are, for a run that has no exact times.
    pub fn into_tree(mut self) -> Tree {
        for (key, _) in self.keys.0.iter() {
            for (end, ns) in self.weights.remove(&key).unwrap_or_default() {
                add(&mut self.stacks, end, ns);
            }
        }
        self.stacks
    }

    /// Names the wakers in `calls`. Returns its waits, below their user frames where those are known.
    pub fn explain(
        mut self,
        calls: &mut Tree,
        symbols: &mut Symbols,
        functions: &Functions,
    ) -> Tree {
        let off_cpu = calls.off_cpu(symbols);
        let (mut named_calls, mut unsampled) = (Tree::default(), Tree::default());
        let has_waits = calls.sum_up(off_cpu.iter().map(|is_wait| u64::from(*is_wait)).collect());
        // Each node's copy in `named_calls`; and on the way to a wait, its key and its other copy.
        let mut places: Vec<(NodeId, Option<(NodeId, NodeId)>)> = Vec::with_capacity(calls.len());
        // The samples of one key can be those of many paths, if those have user frames themselves.
        let mut totals = IndexMap::<NodeId, u64, RandomState>::default();

        for (id, node) in calls.iter() {
            let (parent, above) = node.parent.map(|up| places[up.index()]).unzip();
            let (key_above, unsampled_above) = above.flatten().unzip();
            let is_cause = node.parent.is_some_and(|up| off_cpu[up.index()]);
            let copy = |tree: &mut Tree, parent: Option<NodeId>| {
                (parent.filter(|_| is_cause)).unwrap_or_else(|| tree.child(parent, node.symbol))
            };
            let named_id = copy(&mut named_calls, parent);
            let wait = (has_waits[id.index()] > 0).then(|| {
                let key = self.keys.extend(key_above, node, symbols, functions);
                (key, copy(&mut unsampled, unsampled_above))
            });
            places.push((named_id, wait));

            let Some((key, unsampled_id)) = wait.filter(|_| off_cpu[id.index()]) else {
                named_calls.absorb(named_id, node);
                continue;
            };
            // `[sleep]` has the number of sleeps. Samples say nothing of how that divides.
            named_calls.count(named_id, if is_cause { 0 } else { node.calls }, 0);
            if let Some(weights) = self.weights.get(&key) {
                for ((_, cause), ns) in split(node.self_ns, weights) {
                    add(&mut named_calls, (named_id, cause), ns);
                }
                let total = totals.entry(key).or_default();
                *total = total.saturating_add(node.self_ns);
            } else {
                let cause = is_cause
                    .then(|| named(waker_at(node, symbols), symbols).unwrap_or(node.symbol));
                add(&mut named_calls, (named_id, cause), node.self_ns);
                add(&mut unsampled, (unsampled_id, cause), node.self_ns);
            }
        }
        *calls = named_calls;

        for (key, total) in totals {
            split(total, &self.weights[&key]).for_each(|(end, ns)| add(&mut self.stacks, end, ns));
        }
        self.stacks.add_tree(&unsampled, |symbol| [symbol]);
        self.stacks.paths_to(|_| true)
    }
}

fn named(waker: Option<Waker>, symbols: &mut Symbols) -> Option<SymbolId> {
    let marker = waker?.marker(symbols);
    Some(symbols.intern(marker))
}

/// A wait has time, and is no sample.
fn add(tree: &mut Tree, (wait, cause): End, ns: u64) {
    if ns > 0 {
        let end = cause.map_or(wait, |cause| tree.child(Some(wait), cause));
        tree.count(end, 0, ns);
    }
}

/// Divides `ns` in proportion to `weights`, without losing any to rounding.
fn split(
    ns: u64,
    weights: &IndexMap<End, u64, RandomState>,
) -> impl Iterator<Item = (End, u64)> + '_ {
    let mut weight_left: u128 = weights.values().map(|weight| u128::from(*weight)).sum();
    let mut ns_left = ns;
    weights.iter().map(move |(end, weight)| {
        let part = (u128::from(ns_left) * u128::from(*weight) / weight_left) as u64;
        (ns_left, weight_left) = (ns_left - part, weight_left - u128::from(*weight));
        (*end, part)
    })
}
