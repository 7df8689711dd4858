// SPDX-License-Identifier: MIT

//! One of the two profiles of a diff.

use super::estimate::{Estimate, Spread};
use super::{Metric, Pair};
use crate::analysis::{Groups, Row, Sampled, Shape, Summary, Times};
use crate::model::{Measurements, PartKind, Profile, SymbolId, Symbols, Tree};
use anyhow::{ensure, Result};
use foldhash::HashMap;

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
        }
    }

    pub fn has_sampled_times(&self) -> bool {
        self.shape.sampled && !self.shape.timed
    }

    /// Returns a row for each of the shared symbols that it has.
    pub fn rows(&self) -> HashMap<SymbolId, Row> {
        // Adding up the rows of symbols that match would count a path through two of them twice.
        let groups = Groups::by_id(&self.profile.symbols, &self.ids);
        let shared = |row: Row| {
            let symbol = self.ids[row.symbol.index()];
            (symbol, Row { symbol, ..row })
        };
        let rows = Summary::new(&self.all, &groups, self.shape).rows;
        rows.into_iter().map(shared).collect()
    }

    /// Returns one number of `row` on the common scale. Only an average can be missing.
    pub fn estimate(&self, row: &Row, metric: Metric) -> Option<Estimate> {
        let (stats, sampled) = (&row.record.stats, &row.sampled);
        let value = match (self.shape.value(row, metric.field()), metric) {
            (_, Metric::Hits) if !self.shape.counted => {
                return Some(self.sampled_hits(sampled.samples))
            }
            (None, Metric::Avg) => return None,
            (value, _) => value.unwrap_or(0) as f64,
        };
        let (calls, period) = (stats.finished as f64, self.period);
        let spread = match (metric, self.shape.timed) {
            (Metric::Hits, _) => Spread::Unknown,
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
        Some(match metric {
            Metric::Avg => estimate,
            _ => estimate.scaled(self.scale),
        })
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
        for Side { shape, .. } in [&mut sides.before, &mut sides.after] {
            (shape.timed, shape.counted) = (timed, counted);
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
