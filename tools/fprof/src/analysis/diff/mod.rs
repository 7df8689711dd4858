// SPDX-License-Identifier: MIT

//! What changed from one profile to another.

mod comparison;
mod estimate;
mod matching;
mod pair;
mod paths;
mod side;

pub use comparison::{Comparison, Entry, Metric, Presence};
pub use estimate::Change;
pub use matching::Ignored;
pub use pair::Pair;
pub use paths::Overlay;

use super::{Row, Wanted};
use crate::model::{info, Info, Profile, SymbolId, Symbols};
use anyhow::{ensure, Context, Result};
use side::Side;
use std::collections::BTreeMap;

/// What the later profile is scaled to have in common with the earlier one.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Normalization {
    /// The length of the run, which compares rates
    #[value(alias = "time")]
    Duration,
    /// The sum over all functions, which compares shares
    Total,
}

/// How to compare.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What frames need not agree in.
    pub ignored: Vec<Ignored>,
    /// How to scale, besides for the sampling rate.
    pub normalization: Option<Normalization>,
    /// Whether to go by samples where there are exact times too.
    pub samples: bool,
}

/// Two profiles, with their symbols matched and their numbers on one scale.
pub struct Diff {
    /// The symbols of both, each with its label for a name.
    pub symbols: Symbols,
    /// The normalization that was asked for, or that different units made necessary.
    pub normalization: Option<Normalization>,
    sides: Pair<Side>,
}

impl Diff {
    /// Fails if the profiles measure nothing in common.
    pub fn new(profiles: Pair<Profile>, options: &Options) -> Result<Self> {
        let (symbols, ids) = matching::match_symbols(profiles.as_ref(), &options.ignored);
        let mut sides = profiles.with(ids, Side::new);
        side::agree_on_shape(&mut sides, options.samples)?;

        let normalization = match sides.differ_in(|side| side.profile.info.unit().to_owned()) {
            true => Some(Normalization::Total),
            false => options.normalization,
        };
        if let Some(normalization) = normalization {
            sides.after.scale = scale(&sides, normalization)?;
        }
        sides.after.hits_per_sample = sides.after.period / sides.before.period;

        let diff = Self {
            symbols,
            normalization,
            sides,
        };
        ensure!(
            diff.metrics().next().is_some(),
            "one profile has only hits and the other only samples; record both in one mode"
        );
        Ok(diff)
    }

    /// Returns the info of both profiles.
    pub fn info(&self) -> Pair<&Info> {
        self.sides.as_ref().map(|side| &side.profile.info)
    }

    /// Returns what the later profile's sums are multiplied by.
    pub fn scale(&self) -> f64 {
        self.sides.after.scale
    }

    /// Whether times come from samples on both sides.
    pub fn is_sampled(&self) -> bool {
        self.sides.both(Side::has_sampled_times)
    }

    /// Whether hits are numbers of samples, at the earlier profile's rate.
    pub fn hits_are_samples(&self) -> bool {
        self.sides.both(|side| !side.shape.counted)
    }

    /// Returns the metrics that both profiles have.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> + '_ {
        let hits_are_alike = !self.sides.differ_in(|side| side.shape.counted);
        Metric::ALL.into_iter().filter(move |metric| match metric {
            Metric::Hits => hits_are_alike,
            time => self.sides.both(|side| side.shape.has(time.field())),
        })
    }

    /// Returns the metric that says most about what matters.
    pub fn main_metric(&self) -> Metric {
        match self.metrics().any(|metric| metric == Metric::Total) {
            true if self.is_sampled() => Metric::SelfTime,
            true => Metric::Total,
            false => Metric::Hits,
        }
    }

    /// Matches the paths of one tree of each profile.
    pub fn overlay(&mut self, wanted: Wanted) -> Result<Overlay<'_>> {
        Overlay::new(self.sides.as_ref(), &mut self.symbols, wanted)
    }

    /// Compares all functions, the largest change in `metric` first.
    pub fn functions(&self, metric: Metric) -> Comparison {
        let metrics: Vec<_> = self.metrics().collect();
        let entry = |frames, rows: Pair<&Row>| {
            Entry::new(frames, &metrics, |metric| {
                let sides = self.sides.as_ref();
                sides.with(rows, |side, row| side.estimate(row, metric))
            })
        };

        let (rows, nothing) = (self.sides.as_ref().map(Side::rows), Row::default());
        let mut matched = BTreeMap::<SymbolId, Pair<Option<&Row>>>::new();
        for row in rows.before.values() {
            matched.entry(row.symbol).or_default().before = Some(row);
        }
        for row in rows.after.values() {
            matched.entry(row.symbol).or_default().after = Some(row);
        }
        let mut entries: Vec<_> = matched
            .into_iter()
            .map(|(symbol, rows)| entry(vec![symbol], rows.map(|row| row.unwrap_or(&nothing))))
            .filter(|entry| entry.presence().is_some())
            .collect();

        let size = |entry: &Entry| entry.change(metric).difference().unwrap_or(0.0).abs();
        let name = |entry: &Entry| &self.symbols[entry.frames[0]];
        entries.sort_by(|a, b| size(b).total_cmp(&size(a)).then(name(a).cmp(name(b))));
        Comparison {
            whole: entry(Vec::new(), self.sides.as_ref().map(|side| &side.whole)),
            entries,
            metrics,
            metric,
            left_out: 0,
        }
    }
}

fn scale(sides: &Pair<Side>, normalization: Normalization) -> Result<f64> {
    let by_time = sides.both(|side| side.shape.has(Metric::Total.field()));
    let sizes = sides.as_ref().map(|side| match normalization {
        Normalization::Duration => side.profile.info.number(info::DURATION_NS),
        Normalization::Total if by_time => side.shape.value(&side.whole, Metric::Total.field()),
        Normalization::Total => Some(side.whole.record.stats.hits),
    });
    let sizes = sizes.map(|size| size.filter(|size| *size > 0));
    let (before, after) = sizes.before.zip(sizes.after).context(match normalization {
        Normalization::Duration => "a profile does not say how long it ran; try --normalize total",
        Normalization::Total => "a profile is empty, and so cannot be scaled; record it again",
    })?;
    Ok(before as f64 / after as f64)
}
