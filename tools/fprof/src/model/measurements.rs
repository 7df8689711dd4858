// SPDX-License-Identifier: MIT

//! What was measured on one CPU, or on all together.

use super::{Histogram, Info, Mode, Stats, SymbolId, Tree, Weight};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// The calls of one function.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Record {
    /// Their sums, in nanoseconds.
    pub stats: Stats,
    /// Their durations, if the run kept them.
    pub histogram: Histogram,
}

impl Record {
    /// The sum of squares of calls whose spread is not known. Sums saturate, so it stays.
    pub const UNKNOWN_SQUARES: u128 = u128::MAX;

    /// Returns the variance of the durations, which text may lack.
    pub fn variance(&self) -> Option<u128> {
        (self.stats.squares != Self::UNKNOWN_SQUARES).then(|| self.stats.variance())
    }

    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.stats.merge(&other.stats);
        self.histogram.merge(&other.histogram);
    }

    /// Estimates a percentile, which cannot lie outside the exact extremes.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        Some(
            self.histogram
                .percentile(percent)?
                .min(self.stats.max)
                .max(self.stats.min),
        )
    }
}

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

    /// Returns the time that the samples stand for.
    pub fn sampled_ns(&self) -> u64 {
        self.sampled(Weight::Time)
    }

    fn sampled(&self, weight: Weight) -> u64 {
        let weights = self.samples.iter().map(|(_, node)| weight.of(node));
        weights.fold(0, u64::saturating_add)
    }

    /// Whether they are of a kind that has exact paths, even if this run found none.
    pub fn has_exact_paths(&self, info: &Info) -> bool {
        info.mode() == Some(Mode::Graph) || !self.calls.is_empty()
    }

    /// Returns a path of one frame for each record, with its hits and this `time`.
    pub fn flat_tree(&self, time: impl Fn(&Stats) -> u64) -> Tree {
        let mut tree = Tree::default();
        for (symbol, record) in &self.records {
            let id = tree.child(None, *symbol);
            tree.count(id, record.stats.hits, time(&record.stats));
        }
        tree
    }

    /// Adds `other`, whose symbols `translate` turns into ours.
    pub fn add(&mut self, other: &Self, translate: impl Fn(SymbolId) -> SymbolId) {
        for (symbol, record) in &other.records {
            self.record_mut(translate(*symbol)).merge(record);
        }
        self.calls
            .add_tree(&other.calls, |symbol| [translate(symbol)]);
        self.samples
            .add_tree(&other.samples, |symbol| [translate(symbol)]);
    }
}
