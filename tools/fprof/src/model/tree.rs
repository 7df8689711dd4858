// SPDX-License-Identifier: MIT

//! Call paths, exact or sampled.

use super::{Symbol, SymbolId, Symbols};
use foldhash::{fast::RandomState, HashMap};
use indexmap::IndexSet;
use std::ops::Index;

/// A node's place in its [`Tree`].
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The position in [`Tree::iter`], for tables with an entry per node.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The end of one call path.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Node {
    /// The path without its last frame.
    pub parent: Option<NodeId>,
    /// The last frame.
    pub symbol: SymbolId,
    /// The calls, or the samples that end here.
    pub calls: u64,
    /// The time spent here and not in a child.
    pub self_ns: u64,
    /// How often this was the innermost call that had not returned when its task or the run ended.
    pub open: u32,
}

impl Node {
    /// Whether it has any calls, samples or time of its own.
    pub fn has_weight(&self) -> bool {
        self.calls > 0 || self.self_ns > 0
    }
}

/// What a path weighs.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, clap::ValueEnum)]
pub enum Weight {
    /// Nanoseconds
    #[default]
    Time,
    /// Calls, or samples in a sampled profile
    #[value(alias = "samples")]
    Calls,
}

impl Weight {
    /// Returns the weight of a node without its children.
    pub fn of(self, node: &Node) -> u64 {
        match self {
            Self::Time => node.self_ns,
            Self::Calls => node.calls,
        }
    }
}

/// A forest with one node per path.
///
/// A parent always comes before its children, so a loop over the nodes does the work of recursion,
/// and depth costs no stack.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// Each node's first child. Most nodes have at most one, which then needs no hashing.
    eldest: Vec<Option<NodeId>>,
    others: HashMap<(Option<NodeId>, SymbolId), NodeId>,
}

impl Tree {
    /// Finds or adds the node for `symbol` below `parent`.
    pub fn child(&mut self, parent: Option<NodeId>, symbol: SymbolId) -> NodeId {
        let next = NodeId(self.nodes.len() as u32);
        let eldest = parent.map(|parent| *self.eldest[parent.index()].get_or_insert(next));
        let id = eldest
            .filter(|eldest| *eldest == next || self[*eldest].symbol == symbol)
            .unwrap_or_else(|| *self.others.entry((parent, symbol)).or_insert(next));
        if id == next {
            self.eldest.push(None);
            self.nodes.push(Node {
                parent,
                symbol,
                calls: 0,
                self_ns: 0,
                open: 0,
            });
        }
        id
    }

    /// Finds or adds the end of `path`, which starts at its root.
    pub fn descend(&mut self, path: impl IntoIterator<Item = SymbolId>) -> Option<NodeId> {
        let step = |parent, symbol| Some(self.child(parent, symbol));
        path.into_iter().fold(None, step)
    }

    /// Adds to the counts of a node.
    pub fn count(&mut self, id: NodeId, calls: u64, self_ns: u64) {
        let node = &mut self.nodes[id.index()];
        node.calls = node.calls.saturating_add(calls);
        node.self_ns = node.self_ns.saturating_add(self_ns);
    }

    /// Takes some of its `calls` from each node.
    pub fn uncount(&mut self, calls: impl Fn(NodeId) -> u64) {
        for (node, id) in self.nodes.iter_mut().zip(0..) {
            node.calls = node.calls.saturating_sub(calls(NodeId(id)));
        }
    }

    /// Replaces the self time of each node by its `weight`.
    pub fn weigh(&mut self, weight: impl Fn(NodeId, &Node) -> u64) {
        for (node, id) in self.nodes.iter_mut().zip(0..) {
            node.self_ns = weight(NodeId(id), node);
        }
    }

    /// Adds all the counts of `other`, which can be of another tree, to a node.
    pub fn absorb(&mut self, id: NodeId, other: &Node) {
        self.count(id, other.calls, other.self_ns);
        self.count_open(id, other.open);
    }

    /// Adds to the calls that were left open at a node.
    pub fn count_open(&mut self, id: NodeId, calls: u32) {
        let node = &mut self.nodes[id.index()];
        node.open = node.open.saturating_add(calls);
    }

    /// Adds the paths of `other`, with each frame replaced by any number of `frames`.
    ///
    /// The counts of a frame that is replaced by none go to its parent.
    pub fn add_tree<F>(&mut self, other: &Self, frames: impl Fn(SymbolId) -> F)
    where
        F: IntoIterator<Item = SymbolId>,
    {
        let mut ids: Vec<Option<NodeId>> = Vec::with_capacity(other.len());
        for node in &other.nodes {
            let parent = node.parent.and_then(|parent| ids[parent.index()]);
            let descend = |parent, symbol| Some(self.child(parent, symbol));
            let id = frames(node.symbol).into_iter().fold(parent, descend);
            if let Some(id) = id {
                self.absorb(id, node);
            }
            ids.push(id);
        }
    }

    /// Returns the paths that end in a chosen node with weight or open calls.
    /// Nodes on the way lose their counts.
    pub fn paths_to(&self, is_chosen: impl Fn(NodeId) -> bool) -> Self {
        let ends = self.iter();
        let ends =
            ends.map(|(id, node)| u64::from((node.has_weight() || node.open > 0) && is_chosen(id)));
        let ends_below = self.sum_up(ends.collect());

        let mut kept = Self::default();
        let mut ids: Vec<Option<NodeId>> = vec![None; self.len()];
        for (id, node) in self.iter().filter(|(id, _)| ends_below[id.index()] > 0) {
            let copy = kept.child(node.parent.and_then(|up| ids[up.index()]), node.symbol);
            if is_chosen(id) {
                kept.absorb(copy, node);
            }
            ids[id.index()] = Some(copy);
        }
        kept
    }

    /// Returns, for each node, whether `test` holds for it or for one above it.
    pub fn within(&self, test: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut within = Vec::with_capacity(self.len());
        for node in &self.nodes {
            within.push(node.parent.is_some_and(|up| within[up.index()]) || test(node));
        }
        within
    }

    /// Returns, for each node, whether its time is off the CPU.
    pub fn off_cpu(&self, symbols: &Symbols) -> Vec<bool> {
        let waits = symbols.those(Symbol::is_off_cpu);
        self.within(|node| waits[node.symbol.index()])
    }

    /// Returns, for each node, whether it belongs to a CPU's idle task.
    pub fn idle(&self, symbols: &Symbols) -> Vec<bool> {
        self.within(|node| node.parent.is_none() && symbols[node.symbol].is_idle_task())
    }

    /// Returns the tree with each frame made one with its parent if `is_part_of(parent, frame)`.
    pub fn joined(&self, is_part_of: impl Fn(SymbolId, SymbolId) -> bool) -> Self {
        let mut joined = Self::default();
        let mut ids: Vec<NodeId> = Vec::with_capacity(self.len());
        for node in &self.nodes {
            let parent = node.parent.map(|parent| ids[parent.index()]);
            let host = parent.filter(|parent| is_part_of(joined[*parent].symbol, node.symbol));
            let id = host.unwrap_or_else(|| joined.child(parent, node.symbol));
            joined.absorb(id, node);
            ids.push(id);
        }
        joined
    }

    /// Returns, for each node, the sum of `own` over it and all below it.
    pub fn totals(&self, own: impl Fn(&Node) -> u64) -> Vec<u64> {
        self.sum_up(self.nodes.iter().map(own).collect())
    }

    /// The same, from a number for each node.
    pub fn sum_up(&self, mut totals: Vec<u64>) -> Vec<u64> {
        for (id, node) in self.iter().rev() {
            if let Some(parent) = node.parent {
                totals[parent.index()] = totals[parent.index()].saturating_add(totals[id.index()]);
            }
        }
        totals
    }

    /// Returns the nodes, parents first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        let with_id = |(index, node)| (NodeId(index as u32), node);
        self.nodes.iter().enumerate().map(with_id)
    }

    /// Returns the symbols that nodes refer to, each once.
    pub fn symbols(&self) -> Vec<SymbolId> {
        let symbols = self.nodes.iter().map(|node| node.symbol);
        IndexSet::<_, RandomState>::from_iter(symbols)
            .into_iter()
            .collect()
    }

    /// Returns the number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
