// SPDX-License-Identifier: MIT

//! Which times are too small for the way in which they were measured.

use crate::model::{info, Info, Measurements, Setting};

/// A count of this many is off by a third.
const FEW_SAMPLES: u64 = 10;
/// For a run that ended before its first sample.
const USUAL_PERIOD_NS: u64 = 1_000_000;

/// A time, and what it rests on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Basis {
    /// The time.
    pub ns: u64,
    /// The part of it that is off the CPU, and so exact.
    pub off_cpu_ns: u64,
    /// Its samples, or the calls whose cost was taken out of it.
    pub events: u64,
}

/// How the times of a table or a tree were measured.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Precision {
    /// By the clock, and as they were.
    #[default]
    Exact,
    /// By the clock, less the hooks' cost.
    Corrected {
        /// What was taken out for each call.
        cost_ps: u64,
        /// How far that may be off.
        error_ps: u64,
    },
    /// By samples.
    Sampled {
        /// The mean time that one stands for.
        period_ns: u64,
    },
}

fn has_each_event(info: &Info, all: &Measurements) -> bool {
    let is_recorded = info.get(Setting::Event).is_some();
    is_recorded && all.sample_count() == all.sampled_ns()
}

impl Precision {
    /// That of a run's timed calls.
    pub fn of_calls(info: &Info) -> Self {
        let costs = info
            .number(info::CALL_COST_PS)
            .zip(info.number(info::COST_ERROR_PS));
        match costs.filter(|_| info.includes_hooks() == Some(false)) {
            Some((cost_ps, error_ps)) => Self::Corrected { cost_ps, error_ps },
            None => Self::Exact,
        }
    }

    /// That of its samples. Imported weights need not say how many there were.
    pub fn of_samples(info: &Info, all: &Measurements) -> Self {
        let usual = info.has_sampled_calls().then_some(USUAL_PERIOD_NS);
        let period = all.sample_period_ns().or(usual);
        // Each event has had a sample of its own.
        let period = period.filter(|_| !has_each_event(info, all));
        period.map_or(Self::Exact, |ns| Self::Sampled {
            period_ns: ns.max(1),
        })
    }

    /// Whether chance, or the error of the correction, can be much of a time.
    pub fn doubts(
        self,
        Basis {
            ns,
            off_cpu_ns,
            events,
        }: Basis,
    ) -> bool {
        match self {
            Self::Exact => false,
            Self::Corrected { error_ps, .. } => {
                u128::from(ns) * 1000 < u128::from(events) * u128::from(error_ps)
            }
            // Such as `[idle]`, which is what the samples leave over.
            Self::Sampled { .. } if events == 0 && ns > off_cpu_ns => false,
            Self::Sampled { period_ns } => {
                events.saturating_add(off_cpu_ns / period_ns) < FEW_SAMPLES
            }
        }
    }

    /// Returns how many calls it takes for `ns` to be taken out of a time.
    pub fn calls_costing(self, ns: u64) -> u64 {
        match self {
            Self::Corrected { cost_ps, .. } => ns.saturating_mul(1000) / cost_ps.max(1),
            _ => 0,
        }
    }

    /// Says which times are in doubt.
    pub fn limit(self) -> Option<String> {
        match self {
            Self::Exact => None,
            Self::Corrected { .. } => Some("is smaller than the error of the hooks' cost".into()),
            Self::Sampled { .. } => Some(format!("rests on fewer than {FEW_SAMPLES} samples")),
        }
    }
}
