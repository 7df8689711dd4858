// SPDX-License-Identifier: MIT

//! The rows of a diff, whether they are functions or call paths.

use super::{Change, Pair};
use crate::analysis::Field;
use crate::model::{SymbolId, Symbols};
use crate::text::folded_frame;
use clap::{builder::PossibleValue, ValueEnum};

/// A number that a diff compares.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Metric {
    /// Calls, or samples in a sampled profile.
    Hits,
    /// [`Field::Total`].
    Total,
    /// [`Field::SelfTime`].
    SelfTime,
    /// [`Field::Avg`].
    Avg,
    /// [`Field::P50`].
    P50,
    /// [`Field::P90`].
    P90,
    /// [`Field::P99`].
    P99,
}

/// A metric goes by all the names of its column in a report.
impl ValueEnum for Metric {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = self.field().to_possible_value()?;
        Some(match self {
            Self::Hits => value
                .alias("samples")
                .help("Calls, or samples in a sampled profile"),
            _ => value,
        })
    }
}

impl Metric {
    /// All of them, in the order of their discriminants.
    pub const ALL: [Self; 7] = [
        Self::Hits,
        Self::Total,
        Self::SelfTime,
        Self::Avg,
        Self::P50,
        Self::P90,
        Self::P99,
    ];

    /// The metric's name on the command line.
    pub fn name(self) -> &'static str {
        ["hits", "total", "self", "avg", "p50", "p90", "p99"][self as usize]
    }

    pub(super) fn field(self) -> Field {
        use Field::*;

        [Hits, Total, SelfTime, Avg, P50, P90, P99][self as usize]
    }

    /// Returns the metric by which a row is a share of the whole, as an average cannot be.
    pub(super) fn sum(self) -> Self {
        match self {
            Self::Hits | Self::SelfTime => self,
            _ => Self::Total,
        }
    }

    /// Whether it adds up over calls, and is not a figure per call.
    pub(super) fn is_sum(self) -> bool {
        self.sum() == self
    }

    /// Returns which percentile it is, if it is one.
    pub fn percentile(self) -> Option<u8> {
        match self {
            Self::P50 => Some(50),
            Self::P90 => Some(90),
            Self::P99 => Some(99),
            _ => None,
        }
    }
}

/// Which of the profiles have a function or a path.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Presence {
    /// Both.
    Both,
    /// Only the earlier one.
    Gone,
    /// Only the later one.
    New,
}

impl Presence {
    /// All of them, in the order of their discriminants, which is how they are shown.
    pub const ALL: [Self; 3] = [Self::Both, Self::Gone, Self::New];

    pub(super) fn of(present: Pair<bool>) -> Option<Self> {
        match (present.before, present.after) {
            (true, true) => Some(Self::Both),
            (true, false) => Some(Self::Gone),
            (false, true) => Some(Self::New),
            (false, false) => None,
        }
    }
}

/// How one function or call path changed.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The function, or the path from its root.
    pub frames: Vec<SymbolId>,
    changes: [Change; Metric::ALL.len()],
}

impl Entry {
    pub(super) fn new(
        frames: Vec<SymbolId>,
        metrics: &[Metric],
        change: impl Fn(Metric) -> Change,
    ) -> Self {
        let mut changes = [Change::default(); Metric::ALL.len()];
        for &metric in metrics {
            changes[metric as usize] = change(metric);
        }
        Self { frames, changes }
    }

    /// Returns one of its numbers, which has no values unless both profiles have the metric.
    pub fn change(&self, metric: Metric) -> Change {
        self.changes[metric as usize]
    }

    /// Returns its frames as folded stacks spell them.
    pub fn path(&self, symbols: &Symbols) -> String {
        let frames = self.frames.iter();
        let names: Vec<_> = frames.map(|id| folded_frame(&symbols[*id].name)).collect();
        names.join(";")
    }

    /// Says on which sides it has anything.
    pub fn presence(&self) -> Option<Presence> {
        let values = || self.changes.iter().map(|change| change.values);
        Presence::of(Pair {
            before: values().any(|values| values.before > Some(0.0)),
            after: values().any(|values| values.after > Some(0.0)),
        })
    }
}

/// Functions or call paths side by side.
pub struct Comparison {
    /// The rows, in order.
    pub entries: Vec<Entry>,
    /// The sum over all rows, those that were left out included.
    pub whole: Entry,
    /// What the rows have values for.
    pub metrics: Vec<Metric>,
    /// What they are ordered by.
    pub metric: Metric,
    /// How many rows a limit has removed.
    pub left_out: usize,
}

impl Comparison {
    /// Returns the rows of one kind.
    pub fn section(&self, presence: Presence) -> impl Iterator<Item = &Entry> {
        let entries = self.entries.iter();
        entries.filter(move |entry| entry.presence() == Some(presence))
    }

    /// Returns the percentage of the whole that `entry` has on each side.
    pub fn shares(&self, entry: &Entry, metric: Metric) -> Pair<f64> {
        let values = |entry: &Entry| entry.change(metric).values;
        values(entry).with(values(&self.whole), |part, whole| match part.zip(whole) {
            Some((part, whole)) if whole > 0.0 => 100.0 * part / whole,
            _ => 0.0,
        })
    }

    /// Returns the larger of the two percentages by which `entry` matters for `metric`.
    pub(super) fn size(&self, entry: &Entry, metric: Metric) -> f64 {
        let shares = self.shares(entry, metric.sum());
        shares.before.max(shares.after)
    }

    /// Leaves out the rows that have less than `percent` of the whole on both sides.
    pub fn keep_above(&mut self, percent: f64) {
        let mut entries = std::mem::take(&mut self.entries);
        self.left_out += entries.len();
        entries.retain(|entry| self.size(entry, self.metric) >= percent);
        self.left_out -= entries.len();
        self.entries = entries;
    }

    /// Leaves out all but the first `count` rows of each kind.
    pub fn keep_first(&mut self, count: usize) {
        let mut seen = [0; Presence::ALL.len()];
        self.left_out += self.entries.len();
        self.entries.retain(|entry| {
            let seen = &mut seen[entry.presence().map_or(0, |kind| kind as usize)];
            *seen += 1;
            *seen <= count
        });
        self.left_out -= self.entries.len();
    }
}
