// SPDX-License-Identifier: MIT

//! What each node of a tree has in and below it, besides its total.

use crate::model::{Node, Symbols, Tree};

/// The sums of one node.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Below {
    /// Whether the node itself is time off the CPU.
    pub is_wait: bool,
    /// The part of its total that is.
    pub off_cpu_ns: u64,
    /// Calls or samples, in and below it. A wait is neither.
    pub calls: u64,
    /// Those of its children alone.
    pub child_calls: u64,
    /// Its own calls, or if it has none, the outermost ones below it.
    pub calls_through: u64,
    /// How many of its calls had not returned.
    pub open: u64,
}

impl Below {
    /// Returns the sums of each node.
    pub fn of(tree: &Tree, symbols: &Symbols) -> Vec<Self> {
        let own = |((_, node), is_wait): ((_, &Node), bool)| Self {
            is_wait,
            off_cpu_ns: if is_wait { node.self_ns } else { 0 },
            calls: if is_wait { 0 } else { node.calls },
            child_calls: 0,
            calls_through: node.calls,
            open: node.open.into(),
        };
        let mut all: Vec<_> = tree.iter().zip(tree.off_cpu(symbols)).map(own).collect();
        for (id, node) in tree.iter().rev() {
            let child = all[id.index()];
            if let Some(parent) = node.parent.map(|parent| &mut all[parent.index()]) {
                parent.off_cpu_ns = parent.off_cpu_ns.saturating_add(child.off_cpu_ns);
                parent.calls = parent.calls.saturating_add(child.calls);
                parent.open = parent.open.saturating_add(child.open);
                if !child.is_wait {
                    parent.child_calls = parent.child_calls.saturating_add(node.calls);
                    if node.parent.is_some_and(|parent| tree[parent].calls == 0) {
                        let through = parent.calls_through.saturating_add(child.calls_through);
                        parent.calls_through = through;
                    }
                }
            }
        }
        all
    }
}
