// SPDX-License-Identifier: MIT

//! One side of a diff, or one of the runs that it is the sum of.

use super::estimate::{Estimate, Spread};
use super::{Metric, Pair};
use crate::analysis::{Groups, Row, Sampled, Shape, Summary, Times};
use crate::model::{Marker, Measurements, PartKind, Profile, SymbolId, Symbols, Tree};
use anyhow::{ensure, Result};
use foldhash::HashMap;
use std::cell::OnceCell;

pub(super) struct Side {
    /// The profile without its measurements, which are in `all`.
    pub profile: Profile,
    pub all: Measurements,
    /// For each of its symbols, the one that both sides share.
    pub ids: Vec<SymbolId>,
    /// What is compared, which can be less than what it has.
    pub shape: Shape,
    /// The sum over all functions.
    pub whole: Row,
    /// What its sums are multiplied by.
    pub scale: f64,
    /// The time that one sample stands for.
    pub period: f64,
    /// What one sample is worth at the earlier profile's rate.
    pub hits_per_sample: f64,
    /// The runs that it is the sum of, if there are several.
    pub runs: Vec<Side>,
    rows: OnceCell<HashMap<SymbolId, Row>>,
    interrupt_calls: OnceCell<HashMap<Option<SymbolId>, f64>>,
}

impl Side {
    pub fn new(mut profile: Profile, ids: Vec<SymbolId>) -> Self {
        let all = profile.take_merged();
        let shape = Shape::new(&profile.info, &all);
        let whole = whole(&all, &profile.symbols, shape);
        let period = match profile.info.sample_hz() {
            Some(hz) => 1e9 / hz as f64,
            None => all
                .sample_period_ns()
                .unwrap_or(whole.sampled.self_ns)
                .max(1) as f64,
        };
        Self {
            profile,
            all,
            ids,
            shape,
            whole,
            scale: 1.0,
            period,
            hits_per_sample: 1.0,
            runs: Vec::new(),
            rows: OnceCell::new(),
            interrupt_calls: OnceCell::new(),
        }
    }

    /// Makes it stand for the mean of `runs`, whose sum it is.
    pub fn with_runs(mut self, runs: Vec<Profile>) -> Self {
        let side = |run: Profile| {
            let in_sum = run
                .symbols
                .iter()
                .filter_map(|(_, s)| self.profile.symbols.find(s));
            let ids = in_sum.map(|id| self.ids[id.index()]).collect();
            Self::new(run, ids)
        };
        self.runs = runs.into_iter().map(side).collect();
        self.scale /= self.run_count() as f64;
        self
    }

    pub fn run_count(&self) -> usize {
        self.runs.len().max(1)
    }

    /// Calls `change` on the sum and on each of its runs.
    pub fn adjust(&mut self, mut change: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        change(self)?;
        self.runs.iter_mut().try_for_each(change)
    }

    pub fn has_sampled_times(&self) -> bool {
        self.shape.sampled && !self.shape.timed
    }

    /// Returns a row for each of the shared symbols that it has.
    pub fn rows(&self) -> &HashMap<SymbolId, Row> {
        self.rows.get_or_init(|| self.summarize())
    }

    fn summarize(&self) -> HashMap<SymbolId, Row> {
        // Adding up the rows of symbols that match would count a path through two of them twice.
        let groups = Groups::by_id(&self.profile.symbols, &self.ids);
        let shared = |row: Row| {
            let symbol = self.ids[row.symbol.index()];
            (symbol, Row { symbol, ..row })
        };
        let rows = Summary::new(&self.all, &groups, self.shape).rows;
        rows.into_iter().map(shared).collect()
    }

    fn each_run(&self) -> impl Iterator<Item = &Self> {
        self.runs.iter().chain(self.runs.is_empty().then_some(self))
    }

    /// Returns what a hook cost, if every run could measure that.
    pub fn mean_call_cost(&self) -> Option<f64> {
        let costs = self
            .each_run()
            .map(|run| run.profile.info.call_cost_ps().map(|ps| ps as f64));
        Some(costs.sum::<Option<f64>>()? / self.run_count() as f64)
    }

    /// Returns the part of a function's calls, or of all, that the call tree has in interrupts.
    pub fn interrupt_share(&self, function: Option<SymbolId>) -> f64 {
        let calls = self.interrupt_calls.get_or_init(|| {
            let (tree, mut calls) = (&self.all.calls, HashMap::default());
            let is_interrupt = self.profile.symbols.those(|symbol| {
                [Marker::Hardirq, Marker::Softirq, Marker::Nmi]
                    .iter()
                    .any(|marker| symbol.is_marker(*marker))
            });
            let within = tree.within(|node| is_interrupt[node.symbol.index()]);
            for (_, node) in tree.iter().filter(|(id, _)| within[id.index()]) {
                for subject in [None, Some(self.ids[node.symbol.index()])] {
                    *calls.entry(subject).or_default() += node.calls as f64;
                }
            }
            calls
        });
        let row = function.map_or(Some(&self.whole), |id| self.rows().get(&id));
        let hits = row.map_or(0, |row| row.record.stats.hits);
        calls
            .get(&function)
            .map_or(0.0, |calls| (calls / hits.max(1) as f64).min(1.0))
    }

    /// Returns the number of each run that has it.
    pub fn values(&self, function: Option<SymbolId>, metric: Metric) -> Vec<f64> {
        self.each_run()
            .filter_map(|run| Some(run.estimate(function, metric)?.value))
            .collect()
    }

    /// Returns one number of a function, or of the whole, on the common scale. A sum is never missing.
    pub fn estimate(&self, function: Option<SymbolId>, metric: Metric) -> Option<Estimate> {
        let nothing = Row::default();
        let row = function.map_or(&self.whole, |id| self.rows().get(&id).unwrap_or(&nothing));
        let (stats, sampled) = (&row.record.stats, &row.sampled);
        let value = match (self.shape.value(row, metric.field()), metric) {
            (_, Metric::Hits) if !self.shape.counted => {
                return Some(self.sampled_hits(sampled.samples))
            }
            (None, _) if !metric.is_sum() => return None,
            (value, _) => value.unwrap_or(0) as f64,
        };
        let (calls, period) = (stats.finished as f64, self.period);
        let spread = match (metric, self.shape.timed) {
            (Metric::Hits, _) => Spread::counted(stats.hits),
            (Metric::P50 | Metric::P90 | Metric::P99, _) => {
                Spread::ranked(&row.record, metric.percentile()?)
            }
            // Nothing says how much a wait varies.
            (Metric::Total | Metric::Avg, false) if sampled.off_cpu_ns > sampled.total_ns / 10 => {
                Spread::Unknown
            }
            (_, true) if row.record.is_partial => Spread::Unknown,
            (Metric::Total, false) => Spread::sampled(sampled.total_samples, period),
            (Metric::SelfTime, false) => Spread::sampled(sampled.samples, period),
            (Metric::Avg, false) => {
                Spread::sampled(sampled.total_samples, period / stats.hits as f64)
            }
            // Only whole durations have their squares recorded.
            (Metric::SelfTime, true) if stats.self_time != stats.total => Spread::Unknown,
            (Metric::Total | Metric::SelfTime, true) => Spread::timed(&row.record, calls),
            (Metric::Avg, true) => Spread::timed(&row.record, 1.0),
        };
        let estimate = Estimate { value, spread };
        Some(estimate.scaled(if metric.is_sum() { self.scale } else { 1.0 }))
    }

    pub fn sampled_hits(&self, samples: u64) -> Estimate {
        let estimate = Estimate {
            value: samples as f64,
            spread: Spread::sampled(samples, 1.0),
        };
        estimate.scaled(self.scale * self.hits_per_sample)
    }
}

/// Makes both sides go by samples where only that gives like and like.
pub(super) fn agree_on_shape(sides: &mut Pair<Side>, samples_wanted: bool) -> Result<()> {
    let sampled = sides.both(|side| side.shape.sampled);
    ensure!(
        sampled || !samples_wanted,
        "--samples needs samples in both profiles; record with -m sample or -F HZ"
    );
    let timed = sides.both(|side| side.shape.timed) && !samples_wanted;
    let counted = sides.both(|side| side.shape.counted);
    if sampled {
        for side in [&mut sides.before, &mut sides.after] {
            side.adjust(|Side { shape, .. }| {
                (shape.timed, shape.counted) = (timed, counted);
                shape.histograms &= timed;
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn whole(all: &Measurements, symbols: &Symbols, shape: Shape) -> Row {
    let split = |tree: &Tree| {
        let mut sums = [0u64; 2];
        for ((_, node), is_off_cpu) in tree.iter().zip(tree.off_cpu(symbols)) {
            let sum = &mut sums[usize::from(is_off_cpu)];
            *sum = sum.saturating_add(node.self_ns);
        }
        sums
    };
    let mut whole = Row::default();
    all.records
        .values()
        .for_each(|record| whole.record.merge(record));
    whole.record.histogram = Default::default();

    let [self_ns, off_cpu_ns] = match whole.record.whole() {
        _ if !all.calls.is_empty() => split(&all.calls),
        stats if shape.detailed => [stats.self_time, whole.record.parts[PartKind::OffCpuSelf]],
        // Totals overlap, so they are the last resort.
        stats => [stats.total, 0],
    };
    whole.times = Some(Times {
        total_ns: self_ns.saturating_add(off_cpu_ns),
        self_ns,
        off_cpu_ns,
        ..Times::default()
    });
    let (samples, [ns, off_cpu_ns]) = (all.sample_count(), split(&all.samples));
    whole.sampled = Sampled {
        samples,
        self_ns: ns,
        total_samples: samples,
        total_ns: ns,
        off_cpu_ns,
    };
    whole
}
