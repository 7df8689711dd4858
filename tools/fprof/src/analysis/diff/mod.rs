// SPDX-License-Identifier: MIT

//! What changed from one profile to another.

mod comparison;
mod estimate;
mod gate;
mod matching;
mod pair;
mod paths;
mod side;

pub use comparison::{Comparison, Entry, Metric, Presence};
pub use estimate::Change;
pub use gate::{Gate, Regression};
pub use matching::Ignored;
pub use pair::Pair;
pub use paths::Overlay;

use super::{merge, Wanted};
use crate::model::{info, Info, Profile, Setting, SymbolId, Symbols};
use anyhow::{ensure, Context, Result};
use side::Side;
use std::collections::BTreeSet;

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

/// Two sides, with their symbols matched and their numbers on one scale.
pub struct Diff {
    /// The symbols of both, each with its label for a name.
    pub symbols: Symbols,
    /// The normalization that was asked for, or that different units made necessary.
    pub normalization: Option<Normalization>,
    sides: Pair<Side>,
}

impl Diff {
    /// Compares the means of the runs on each side. Fails if they measure nothing in common.
    pub fn new(mut runs: Pair<Vec<Profile>>, options: &Options) -> Result<Self> {
        let sums = Pair {
            before: sum(&mut runs.before).context("the runs of BEFORE are not of one kind")?,
            after: sum(&mut runs.after).context("the runs of AFTER are not of one kind")?,
        };
        let (symbols, ids) = matching::match_symbols(sums.as_ref(), &options.ignored);
        let mut sides = sums.with(ids, Side::new).with(runs, Side::with_runs);
        side::agree_on_shape(&mut sides, options.samples)?;

        let normalization = match sides.differ_in(|side| side.profile.info.unit().to_owned()) {
            true => Some(Normalization::Total),
            false => options.normalization,
        };
        let by_time = sides.both(|side| side.shape.has(Metric::Total.field()));
        let size = |side: &Side| normalization.map(|by| size(side, by, by_time)).transpose();
        let common = size(&sides.before)?.map(|size| size * sides.before.scale);
        let period = sides.before.period;
        for side in [&mut sides.before, &mut sides.after] {
            side.adjust(|side| {
                side.scale = common
                    .zip(size(side)?)
                    .map_or(side.scale, |(common, own)| common / own);
                side.hits_per_sample = side.period / period;
                Ok(())
            })?;
        }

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

    /// Returns how many runs each side has.
    pub fn runs(&self) -> Pair<usize> {
        self.sides.as_ref().map(Side::run_count)
    }

    /// Whether there are enough of them to show how runs vary.
    pub fn shows_spread(&self) -> bool {
        estimate::show_spread(self.runs())
    }

    /// Whether only one side has the hooks' cost in its times.
    pub fn differs_in_overhead(&self) -> bool {
        let Pair { before, after } = self.info().map(Info::includes_hooks);
        before
            .zip(after)
            .is_some_and(|(before, after)| before != after)
    }

    /// Returns what the sums of a later run are multiplied by.
    pub fn scale(&self) -> f64 {
        self.sides.after.scale * self.runs().after as f64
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
        let entry = |function: Option<SymbolId>| {
            Entry::new(Vec::from_iter(function), &metrics, |metric| {
                let estimates = self
                    .sides
                    .as_ref()
                    .map(|side| side.estimate(function, metric));
                Change::new(estimates, self.chance_between_runs(function, metric, 1.0))
            })
        };

        let rows = self.sides.as_ref().map(Side::rows);
        let functions = BTreeSet::from_iter(rows.before.keys().chain(rows.after.keys()));
        let entries = functions.into_iter().map(|function| entry(Some(*function)));
        let mut entries: Vec<_> = entries.filter(|entry| entry.presence().is_some()).collect();

        let size = |entry: &Entry| entry.change(metric).difference().unwrap_or(0.0).abs();
        let name = |entry: &Entry| &self.symbols[entry.frames[0]];
        entries.sort_by(|a, b| size(b).total_cmp(&size(a)).then(name(a).cmp(name(b))));
        Comparison {
            whole: entry(None),
            entries,
            metrics,
            metric,
            left_out: 0,
        }
    }

    /// Returns how many times as long a hook took after as before, if the runs measured the same one.
    ///
    /// A hook does the same work on both sides, and so shows the speed of the machine.
    pub fn machine_slowdown(&self) -> Option<f64> {
        let alike = [info::HOOK, Setting::Mode.name()].map(|key| {
            !self
                .info()
                .differ_in(|info| info.get(key).map(String::from))
        });
        let costs = self.sides.as_ref().map(Side::mean_call_cost);
        (alike == [true; 2]).then_some(costs.after? / costs.before?)
    }

    /// The later values are divided by `excused` first.
    fn chance_between_runs(
        &self,
        function: Option<SymbolId>,
        metric: Metric,
        excused: f64,
    ) -> Option<f64> {
        let values = || {
            self.sides
                .as_ref()
                .map(|side| side.values(function, metric))
        };
        let is_sampled_time = self.is_sampled() && metric.is_sum() && metric != Metric::Hits;
        let least = if is_sampled_time {
            self.sides.before.period
        } else {
            1.0
        };
        let mut values = self.shows_spread().then(values)?;
        values.after.iter_mut().for_each(|value| *value /= excused);
        estimate::chance_between_runs(values, least)
    }
}

/// Adds up `runs`. The only one is taken out, since it is its own sum.
fn sum(runs: &mut Vec<Profile>) -> Result<Profile> {
    let [first, others @ ..] = &runs[..] else {
        return Ok(Profile::default());
    };
    if others.is_empty() {
        return Ok(runs.remove(0));
    }
    let mut sum = first.clone();
    others.iter().try_for_each(|run| merge(&mut sum, run))?;
    Ok(sum)
}

/// Returns the number that `normalization` makes the same on both sides.
fn size(side: &Side, normalization: Normalization, by_time: bool) -> Result<f64> {
    let size = match normalization {
        Normalization::Duration => side.profile.info.number(info::DURATION_NS),
        Normalization::Total if by_time => side.shape.value(&side.whole, Metric::Total.field()),
        Normalization::Total => Some(side.whole.record.stats.hits),
    };
    let size = size.filter(|size| *size > 0).context(match normalization {
        Normalization::Duration => "a profile does not say how long it ran; try --normalize total",
        Normalization::Total => "a profile is empty, and so cannot be scaled; record it again",
    })?;
    Ok(size as f64)
}
