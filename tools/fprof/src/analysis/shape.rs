// SPDX-License-Identifier: MIT

//! The columns of a flat profile, and which of them a run has values for.

use super::Row;
use crate::model::{Info, Measurements, Mode};

/// A column of a flat profile.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Field {
    /// The function's name
    #[value(alias = "name")]
    Function,
    /// The module's name
    Module,
    /// Calls that began
    #[value(aliases = ["hit", "calls", "count"])]
    Hits,
    /// Time with callees
    #[value(aliases = ["total_ns", "time"])]
    Total,
    /// Time without profiled callees
    #[value(name = "self", alias = "self_ns")]
    SelfTime,
    /// Time per call
    #[value(aliases = ["avg_ns", "average"])]
    Avg,
    /// The shortest call
    #[value(alias = "min_ns")]
    Min,
    /// The longest call
    #[value(alias = "max_ns")]
    Max,
    /// The standard deviation of the calls
    #[value(alias = "stddev_ns")]
    Stddev,
    /// The median call
    #[value(alias = "p50_ns")]
    P50,
    /// The 90th percentile
    #[value(alias = "p90_ns")]
    P90,
    /// The 99th percentile
    #[value(alias = "p99_ns")]
    P99,
    /// Samples in the function itself
    Samples,
    /// Sampled time with callees
    #[value(alias = "sampled_total_ns")]
    SampledTotal,
    /// Sampled time in the function itself
    #[value(alias = "sampled_self_ns")]
    SampledSelf,
}

/// Which kinds of measurement a profile has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// Exact hits.
    pub counted: bool,
    /// Exact times.
    pub timed: bool,
    /// Self times and extremes too, which text lacks.
    pub detailed: bool,
    /// Histograms.
    pub histograms: bool,
    /// Samples.
    pub sampled: bool,
}

impl Shape {
    /// Goes by the mode, so that an empty profile has columns too, and else by what there is.
    pub fn new(info: &Info, all: &Measurements) -> Self {
        let (mode, records) = (info.mode(), || all.records.values());
        let timed = info.is_timed() || records().any(|r| r.stats.finished > 0);
        let sampled =
            mode == Some(Mode::Sample) || info.sample_hz().is_some() || !all.samples.is_empty();
        Self {
            counted: !sampled || !all.records.is_empty() || mode.is_some_and(|m| m.needs().entries),
            timed,
            detailed: timed && !info.is_from_text(),
            histograms: records().any(|record| !record.histogram.is_empty()),
            sampled,
        }
    }

    /// Whether any row can have a value for `field`.
    pub fn has(self, field: Field) -> bool {
        match field {
            Field::Function | Field::Module => true,
            Field::Hits => self.counted,
            Field::Total => self.timed || self.sampled,
            Field::SelfTime => self.detailed || self.sampled,
            Field::Avg => self.timed || (self.counted && self.sampled),
            Field::Stddev => self.timed,
            Field::Min | Field::Max => self.detailed,
            Field::P50 | Field::P90 | Field::P99 => self.histograms,
            Field::Samples | Field::SampledTotal | Field::SampledSelf => self.sampled,
        }
    }

    /// Returns the field that says most about what matters.
    pub fn main_field(self) -> Field {
        match (self.timed, self.sampled) {
            (true, _) => Field::Total,
            (false, true) => Field::SelfTime,
            (false, false) => Field::Hits,
        }
    }

    /// Returns a number of `row`. Times are exact where there are such, and sampled otherwise.
    pub fn value(self, row: &Row, field: Field) -> Option<u64> {
        let (stats, sampled) = (&row.record.stats, &row.sampled);
        let finished = |value| Some(value).filter(|_| stats.finished > 0);
        match field {
            _ if !self.has(field) => None,
            Field::Function | Field::Module => None,
            Field::Samples => Some(sampled.samples),
            Field::SampledTotal => Some(sampled.total_ns),
            Field::SampledSelf => Some(sampled.self_ns),
            Field::Total if !self.timed => Some(sampled.total_ns),
            Field::SelfTime if !self.timed => Some(sampled.self_ns),
            Field::Avg if !self.timed => sampled.total_ns.checked_div(stats.hits),
            // The sampler also sees functions that were not hooked.
            _ if self.sampled && stats.hits == 0 => None,
            Field::Hits => Some(stats.hits),
            Field::Total => Some(row.total_ns),
            Field::SelfTime => Some(stats.self_time),
            Field::Avg => finished(stats.average()),
            Field::Min => finished(stats.min),
            Field::Max => finished(stats.max),
            Field::Stddev => finished(row.record.variance()?.isqrt() as u64),
            Field::P50 => row.record.percentile(50),
            Field::P90 => row.record.percentile(90),
            Field::P99 => row.record.percentile(99),
        }
    }
}
