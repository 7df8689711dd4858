// SPDX-License-Identifier: MIT

//! What was measured on one CPU, or on all together.

use super::{Info, Record, Stats, SymbolId, Tree, Weight};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// Flat records and both kinds of tree. A mode leaves empty what it does not collect.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// A record per hooked function.
    pub records: IndexMap<SymbolId, Record, RandomState>,
    /// Exact call paths.
    pub calls: Tree,
    /// Sampled call paths, in which a node's calls are the samples that end there.
    pub samples: Tree,
}

impl Measurements {
    /// Returns the record of `symbol`, which starts out empty.
    #[inline]
    pub fn record_mut(&mut self, symbol: SymbolId) -> &mut Record {
        self.records.entry(symbol).or_default()
    }

    /// Returns the sum over all records.
    pub fn all_calls(&self) -> Stats {
        let mut all = Stats::default();
        for record in self.records.values() {
            all.merge(&record.stats);
        }
        all
    }

    /// Returns the number of samples.
    pub fn sample_count(&self) -> u64 {
        self.sampled(Weight::Calls)
    }

    /// Returns the time of the sample tree, with any that it has off the CPU.
    pub fn sampled_ns(&self) -> u64 {
        self.sampled(Weight::Time)
    }

    /// Returns the mean time that a sample stands for, if there is one.
    pub fn sample_period_ns(&self) -> Option<u64> {
        let nodes = self.samples.iter().filter(|(_, node)| node.calls > 0);
        let ns = nodes.fold(0u64, |sum, (_, node)| sum.saturating_add(node.self_ns));
        ns.checked_div(self.sample_count())
    }

    fn sampled(&self, weight: Weight) -> u64 {
        let weights = self.samples.iter().map(|(_, node)| weight.of(node));
        weights.fold(0, u64::saturating_add)
    }

    /// Whether they are of a kind that has exact paths, even if this run found none.
    pub fn has_exact_paths(&self, info: &Info) -> bool {
        info.mode().is_some_and(|mode| mode.needs().call_tree)
            || info.has_stacks()
            || !self.calls.is_empty()
    }

    /// Whether a path has calls that did not return.
    pub fn has_open_paths(&self) -> bool {
        let mut nodes = self.calls.iter().chain(self.samples.iter());
        nodes.any(|(_, node)| node.open > 0)
    }

    /// Returns a path of one frame for each record, with its hits and this `time`.
    pub fn flat_tree(&self, time: impl Fn(&Stats) -> u64) -> Tree {
        let mut tree = Tree::default();
        for (symbol, record) in &self.records {
            let id = tree.child(None, *symbol);
            tree.count(id, record.stats.hits, time(&record.whole()));
        }
        tree
    }

    /// Adds `other`, whose symbols `translate` turns into ours.
    pub fn add(&mut self, other: &Self, translate: impl Fn(SymbolId) -> SymbolId) {
        self.add_with_frames(other, &translate, |symbol| [translate(symbol)]);
    }

    /// The same, with each frame of its paths replaced by any number of `frames`.
    pub(super) fn add_with_frames<F: IntoIterator<Item = SymbolId>>(
        &mut self,
        other: &Self,
        translate: impl Fn(SymbolId) -> SymbolId,
        frames: impl Fn(SymbolId) -> F,
    ) {
        for (symbol, record) in &other.records {
            self.record_mut(translate(*symbol)).merge(record);
        }
        self.calls.add_tree(&other.calls, &frames);
        self.samples.add_tree(&other.samples, &frames);
    }
}
