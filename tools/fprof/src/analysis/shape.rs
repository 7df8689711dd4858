// SPDX-License-Identifier: MIT

//! The columns of a flat profile, and which of them a run has values for.

use super::{Basis, Precision, Row};
use crate::model::{info, Info, Measurements, PartKind, Setting};
use fprof_profile::{loss::Loss, setting::Overhead};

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
    /// Wall time, with callees and time off the CPU
    #[value(aliases = ["total_ns", "time"])]
    Total,
    /// Time on the CPU, without profiled callees
    #[value(name = "self", alias = "self_ns")]
    SelfTime,
    /// Time off the CPU, with that of callees
    #[value(aliases = ["off_cpu_ns", "off_cpu", "offcpu"])]
    OffCpu,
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
    /// The 99.9th percentile
    #[value(name = "p99.9", aliases = ["p999", "p999_ns"])]
    P999,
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
    /// Time off the CPU, apart from that on it.
    pub off_cpu: bool,
    /// Whether its samples weigh a number of events, and not time.
    pub of_events: bool,
    /// Whether the call tree has callers that were not hooked.
    pub stacks: bool,
    /// Whether the call tree lacks some of the calls.
    pub lost_paths: bool,
    /// Whether a total is to leave out callees, as the run's `graph_time` asked.
    pub without_callees: bool,
    /// Whether the run left time off the CPU out of everything, as its `sleep_time` asked.
    pub without_sleep: bool,
    /// How its times were measured.
    pub precision: Precision,
}

impl Shape {
    /// Goes by the mode, so that an empty profile has columns too, and else by what there is.
    pub fn new(info: &Info, all: &Measurements) -> Self {
        let (mode, records) = (info.mode(), || all.records.values());
        let timed = info.is_timed() || records().any(|r| r.stats.finished > 0);
        let sampled = info.is_sampled() || !all.samples.is_empty();
        let without_sleep = info.number(Setting::SleepTime) == Some(0);
        let has_parts = info
            .overhead()
            .is_some_and(|overhead| overhead != Overhead::Ignore);
        Self {
            counted: !sampled || !all.records.is_empty() || mode.is_some_and(|m| m.needs().entries),
            timed,
            detailed: timed && !info.is_from_text(),
            histograms: records()
                .any(|record| timed && record.is_partial || !record.histogram.is_empty()),
            sampled,
            off_cpu: !without_sleep
                && !info.has_untimed_calls()
                && (all.has_exact_paths(info) || timed && has_parts || info.follows_waits()),
            of_events: info.get(info::UNIT).is_some() && !timed,
            stacks: info.has_stacks(),
            lost_paths: info.losses().any(|(loss, _)| loss == Loss::Paths),
            without_callees: info.number(Setting::GraphTime) == Some(0),
            without_sleep,
            precision: match timed {
                true => Precision::of_calls(info),
                false => Precision::of_samples(info, all),
            },
        }
    }

    /// Whether any row can have a value for `field`.
    pub fn has(self, field: Field) -> bool {
        match field {
            Field::Function | Field::Module => true,
            Field::Hits => self.counted,
            Field::Total => self.timed || self.sampled,
            Field::SelfTime => self.detailed || self.sampled,
            Field::OffCpu => self.off_cpu,
            Field::Avg => self.timed || (self.counted && self.sampled),
            Field::Stddev => self.timed,
            Field::Min | Field::Max => self.detailed,
            Field::P50 | Field::P90 | Field::P99 | Field::P999 => self.histograms,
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
        let is_partial = row.record.is_partial;
        let finished = |value| Some(value).filter(|_| stats.finished > 0 && !is_partial);
        match field {
            _ if !self.has(field) => None,
            Field::Function | Field::Module => None,
            Field::Samples => Some(sampled.samples),
            Field::SampledTotal => Some(sampled.total_ns),
            Field::SampledSelf => Some(sampled.self_ns),
            // Samples and unwound stacks also have functions that were not hooked.
            Field::Hits => Some(stats.hits).filter(|hits| *hits > 0),
            Field::Total if !self.timed => {
                Some(sampled.total_ns.saturating_add(sampled.off_cpu_ns))
            }
            Field::SelfTime if !self.timed => Some(sampled.self_ns),
            Field::OffCpu if !self.timed => Some(sampled.off_cpu_ns),
            Field::Total => Some(row.times?.total_ns),
            Field::SelfTime => Some(row.times?.self_ns),
            Field::OffCpu => Some(row.times?.off_cpu_ns),
            Field::Avg if !self.timed || is_partial => {
                self.value(row, Field::Total)?.checked_div(stats.hits)
            }
            Field::Avg => finished(stats.average()),
            Field::Min => finished(stats.min),
            Field::Max => finished(stats.max),
            Field::Stddev => finished(row.record.variance()?.isqrt() as u64),
            Field::P50 => row.record.percentile(50),
            Field::P90 => row.record.percentile(90),
            Field::P99 => row.record.percentile(99),
            Field::P999 => row.record.quantile(999),
        }
    }

    /// Whether a time of `row` rests on few samples, or is smaller than the error of its correction.
    pub fn is_uncertain(self, row: &Row, field: Field) -> bool {
        self.precision != Precision::Exact
            && self
                .basis(row, field)
                .is_some_and(|basis| self.precision.doubts(basis))
    }

    fn basis(self, row: &Row, field: Field) -> Option<Basis> {
        let (record, sampled) = (&row.record, &row.sampled);
        let ns = self.value(row, field)?;
        let waited = if field == Field::Total {
            self.value(row, Field::OffCpu)
        } else {
            None
        };
        let has_run = record.stats.hits > 0 || ns > waited.unwrap_or(0);
        let (events, off_cpu_ns) = match field {
            // What is not known to have run has no time on the CPU to be unsure of.
            _ if !has_run => return None,
            Field::Avg if !self.timed || record.is_partial => return self.basis(row, Field::Total),
            Field::Total if !self.timed => (sampled.total_samples, sampled.off_cpu_ns),
            Field::SelfTime if !self.timed => (sampled.samples, 0),
            Field::Total => (row.times?.total_calls, 0),
            Field::SelfTime => (row.times?.self_calls, 0),
            Field::Avg
            | Field::Min
            | Field::Max
            | Field::P50
            | Field::P90
            | Field::P99
            | Field::P999 => {
                let calls = self
                    .precision
                    .calls_costing(record.parts[PartKind::Subtracted]);
                (calls.div_ceil(record.stats.finished.max(1)).max(1), 0)
            }
            _ => return None,
        };
        Some(Basis {
            ns,
            off_cpu_ns,
            events,
        })
    }
}
