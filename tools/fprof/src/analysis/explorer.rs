// SPDX-License-Identifier: MIT

//! Call paths seen from any function, towards its callees or its callers.
//!
//! Branches are worked out only when they are visited. A whole inverted tree can be as large as
//! the square of the upright one.

use super::{below::Below, Basis, Outline, Paths, Precision};
use crate::model::{NodeId, SymbolId, Weight};
use foldhash::{HashMap, HashSet};
use std::cmp::Reverse;
use std::collections::hash_map::Entry;

/// What lies below a branch.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Direction {
    /// The functions that it calls.
    Callees,
    /// The functions that call it. The numbers remain those of the function at the top.
    Callers,
}

/// The numbers of a branch.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Amounts {
    /// Calls, or the samples behind the total.
    pub calls: u64,
    /// Time with callees.
    pub total_ns: u64,
    /// Time without.
    pub self_ns: u64,
    /// The calls that had not returned.
    pub open: u64,
    off_cpu_ns: u64,
    /// What the total and the self time rest on: see [`Basis::events`].
    events: [u64; 2],
}

impl Amounts {
    fn combine(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            calls: combine(self.calls, other.calls),
            total_ns: combine(self.total_ns, other.total_ns),
            self_ns: combine(self.self_ns, other.self_ns),
            open: combine(self.open, other.open),
            off_cpu_ns: combine(self.off_cpu_ns, other.off_cpu_ns),
            events: [0, 1].map(|index| combine(self.events[index], other.events[index])),
        }
    }

    /// Whether the total and the self time are uncertain.
    pub fn doubts(&self, precision: Precision, are_calls: bool) -> [bool; 2] {
        let total = (self.total_ns, self.off_cpu_ns, self.events[0]);
        [total, (self.self_ns, 0, self.events[1])].map(|(ns, off_cpu_ns, events)| {
            let has_run = ns > off_cpu_ns || are_calls && self.calls > 0;
            has_run
                && precision.doubts(Basis {
                    ns,
                    off_cpu_ns,
                    events,
                })
        })
    }
}

impl std::iter::Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| {
            sum.combine(part, u64::saturating_add)
        })
    }
}

/// All nodes that one sequence of functions leads to.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The last of those functions.
    pub symbol: SymbolId,
    /// The sum over the nodes.
    pub amounts: Amounts,
    direction: Direction,
    members: Vec<(NodeId, Amounts)>,
}

/// The branches that a walk starts from.
pub struct Top {
    /// Heaviest first.
    pub branches: Vec<Branch>,
    /// The time in any of them, which is less than their sum if one lies within another.
    pub whole_ns: u64,
}

/// Where a walk is.
pub struct Visit<'a> {
    /// The branch.
    pub branch: &'a Branch,
    /// 0 for the branches at the top.
    pub depth: usize,
    /// Whether no sibling follows.
    pub is_last: bool,
    /// The total of the branch above, or the whole of the [`Top`].
    pub parent_ns: u64,
}

/// How a walk goes on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Step {
    /// To the branches below this one.
    Descend,
    /// Past them.
    Skip,
    /// Not at all.
    Stop,
}

/// Finds the branches of some [`Paths`].
#[derive(Clone, Debug, Default)]
pub struct Explorer {
    /// The paths.
    pub paths: Paths,
    outline: Outline,
    below: Vec<Below>,
    /// Whether frames without calls are the callers of those with.
    has_stacks: bool,
}

impl Explorer {
    /// Prepares `paths`, in time linear in their number.
    pub fn new(paths: Paths) -> Self {
        Self {
            outline: Outline::new(&paths.tree, Weight::Time),
            below: Below::of(&paths.tree, &paths.symbols),
            has_stacks: paths.info.has_stacks(),
            paths,
        }
    }

    /// Returns the time of all paths.
    pub fn whole_ns(&self) -> u64 {
        self.outline.whole()
    }

    /// Returns the tasks, or for callers every function with the time that it took itself.
    pub fn top(&self, direction: Direction) -> Top {
        let members = match direction {
            Direction::Callees => self
                .outline
                .children(None)
                .iter()
                .map(|id| self.member(*id))
                .collect(),
            Direction::Callers => {
                let active = self.paths.tree.iter().filter(|(_, node)| node.has_weight());
                let own = active.map(|(id, node)| {
                    let (_, whole) = self.member(id);
                    let own = Amounts {
                        calls: node.calls,
                        total_ns: node.self_ns,
                        off_cpu_ns: 0,
                        events: [whole.events[1]; 2],
                        ..whole
                    };
                    (id, own)
                });
                own.collect()
            }
        };
        Top {
            branches: self.branches(members, direction),
            whole_ns: self.whole_ns(),
        }
    }

    /// Returns a branch for each of `functions`, in which recursion counts once.
    pub fn focus(&self, functions: &[SymbolId], direction: Direction) -> Top {
        let (tree, functions) = (&self.paths.tree, HashSet::from_iter(functions));
        let mut members = HashMap::<NodeId, Amounts>::default();
        for (id, enclosing) in self.outline.recursion(tree, |symbol| symbol) {
            let skipped = enclosing.is_some() && direction == Direction::Callees;
            if skipped || !functions.contains(&tree[id].symbol) {
                continue;
            }
            let (_, inner) = self.member(id);
            members.insert(id, inner);
            if let Some(Entry::Occupied(mut entry)) = enclosing.map(|id| members.entry(id)) {
                let outer = entry.get_mut();
                let shared = Amounts {
                    calls: if self.paths.sampled { inner.calls } else { 0 },
                    self_ns: 0,
                    open: 0,
                    events: [inner.events[0], 0],
                    ..inner
                };
                *outer = outer.combine(shared, u64::saturating_sub);
                // Following each empty level of a recursion to its root would be quadratic.
                if (outer.calls, outer.total_ns, outer.self_ns) == (0, 0, 0) {
                    entry.remove();
                }
            }
        }
        Top {
            branches: self.branches(members.into_iter().collect(), direction),
            whole_ns: self.time_within(|symbol| functions.contains(&symbol)),
        }
    }

    /// Returns the time of the paths that have a chosen frame, however many they have.
    fn time_within(&self, is_chosen: impl Fn(SymbolId) -> bool) -> u64 {
        let tree = &self.paths.tree;
        let within = tree.within(|node| is_chosen(node.symbol));
        let nodes = tree.iter().filter(|(id, _)| within[id.index()]);
        nodes.fold(0, |ns, (_, node)| ns.saturating_add(node.self_ns))
    }

    /// Returns the branches directly below `branch`, heaviest first.
    pub fn below(&self, branch: &Branch) -> Vec<Branch> {
        let members = branch.members.iter();
        let members = match branch.direction {
            Direction::Callees => {
                let children = members.flat_map(|(id, _)| self.outline.children(Some(*id)));
                children.map(|id| self.member(*id)).collect()
            }
            Direction::Callers => members
                .filter_map(|(id, amounts)| Some((self.paths.tree[*id].parent?, *amounts)))
                .collect(),
        };
        self.branches(members, branch.direction)
    }

    /// Whether there is nothing below `branch`.
    pub fn is_leaf(&self, branch: &Branch) -> bool {
        branch.members.iter().all(|(id, _)| match branch.direction {
            Direction::Callees => self.outline.children(Some(*id)).is_empty(),
            Direction::Callers => self.paths.tree[*id].parent.is_none(),
        })
    }

    /// Visits `top` and what is below, depth first, leaving out branches under `least_ns`.
    pub fn walk(&self, top: Top, least_ns: u64, mut visit: impl FnMut(&Visit<'_>) -> Step) {
        let mut pending = Vec::new();
        let push = |pending: &mut Vec<_>, branches: Vec<Branch>, depth, parent_ns| {
            let shown = branches
                .into_iter()
                .rev()
                .filter(|b| b.amounts.total_ns >= least_ns);
            pending.extend(
                shown
                    .enumerate()
                    .map(|(i, branch)| (branch, depth, i == 0, parent_ns)),
            );
        };
        push(&mut pending, top.branches, 0, top.whole_ns);
        while let Some((branch, depth, is_last, parent_ns)) = pending.pop() {
            match visit(&Visit {
                branch: &branch,
                depth,
                is_last,
                parent_ns,
            }) {
                Step::Descend => {
                    push(
                        &mut pending,
                        self.below(&branch),
                        depth + 1,
                        branch.amounts.total_ns,
                    );
                }
                Step::Skip => {}
                Step::Stop => return,
            }
        }
    }

    fn member(&self, id: NodeId) -> (NodeId, Amounts) {
        let (node, below) = (&self.paths.tree[id], &self.below[id.index()]);
        let total_ns = self.outline.total(id);
        let events = match self.paths.precision {
            _ if below.is_wait => [0, 0],
            _ if self.paths.sampled => [below.calls, node.calls],
            // A call tree has the time of its samples, and not their number.
            Precision::Sampled { period_ns } => {
                [total_ns.saturating_sub(below.off_cpu_ns), node.self_ns]
                    .map(|ns| ns.div_ceil(period_ns))
            }
            _ => [below.calls, node.calls.saturating_add(below.child_calls)],
        };
        let amounts = Amounts {
            calls: if self.paths.sampled {
                below.calls
            } else if self.has_stacks {
                below.calls_through
            } else {
                node.calls
            },
            total_ns,
            self_ns: node.self_ns,
            open: below.open,
            // A wait itself is time without samples, which is as certain.
            off_cpu_ns: if below.is_wait { 0 } else { below.off_cpu_ns },
            events,
        };
        (id, amounts)
    }

    fn branches(&self, mut members: Vec<(NodeId, Amounts)>, direction: Direction) -> Vec<Branch> {
        let symbol = |member: &(NodeId, Amounts)| self.paths.tree[member.0].symbol;
        members.sort_unstable_by_key(symbol);
        let groups = members
            .chunk_by(|a, b| symbol(a) == symbol(b))
            .map(|group| Branch {
                symbol: symbol(&group[0]),
                amounts: group.iter().map(|(_, amounts)| *amounts).sum(),
                direction,
                members: group.to_vec(),
            });
        let mut branches: Vec<_> = groups.collect();
        branches.sort_unstable_by_key(
            |Branch {
                 amounts, symbol, ..
             }| { (Reverse((amounts.total_ns, amounts.calls)), *symbol) },
        );
        branches
    }
}
