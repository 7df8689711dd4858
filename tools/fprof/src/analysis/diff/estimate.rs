// SPDX-License-Identifier: MIT

//! Measured numbers, and whether chance explains the difference between two of them.

use super::Pair;
use crate::model::Record;
use fprof_profile::histogram::{bounds, bucket_of};

/// A normal variable stays within this many standard deviations 99% of the time.
const NORMAL_LIMIT: f64 = 2.576;
/// The same for Student's t with 1 to 10 degrees of freedom.
const STUDENT_LIMITS: [f64; 10] = [
    63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169,
];

/// With fewer calls, quartiles are themselves a matter of chance.
const CALLS_FOR_QUARTILES: u64 = 20;

/// What is known about how much a number would vary if the run were repeated.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spread {
    Unknown,
    Timed(Timed),
    Sampled(Sampled),
}

/// The spread of a number that is a multiple of the mean of some durations.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timed {
    calls: f64,
    variance: f64,
    /// What the number would be if all calls took the lower and the upper quartile.
    quartiles: Option<[f64; 2]>,
}

/// The spread of a number that is made of samples, each worth `step`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sampled {
    samples: f64,
    step: f64,
}

impl Spread {
    /// The spread of `multiple` times the mean duration.
    pub fn timed(record: &Record, multiple: f64) -> Self {
        let calls = record.stats.finished;
        if calls < 2 || record.variance().is_none() {
            return Self::Unknown;
        }
        let bucket = |percent| record.percentile(percent).map(|ns| bounds(bucket_of(ns)));
        let buckets = bucket(25).zip(bucket(75));
        let mean = Self::Timed(Timed {
            calls: calls as f64,
            variance: record.stats.variance() as f64 / calls as f64,
            quartiles: buckets
                .filter(|_| calls >= CALLS_FOR_QUARTILES)
                .map(|(lower, upper)| [*lower.start() as f64, *upper.end() as f64]),
        });
        mean.scaled(multiple)
    }

    pub fn sampled(samples: u64, step: f64) -> Self {
        let samples = samples as f64;
        Self::Sampled(Sampled { samples, step })
    }

    fn scaled(mut self, factor: f64) -> Self {
        match &mut self {
            Self::Unknown => {}
            Self::Timed(timed) => {
                timed.variance *= factor * factor;
                timed.quartiles = timed.quartiles.map(|both| both.map(|ns| ns * factor));
            }
            Self::Sampled(sampled) => sampled.step *= factor,
        }
        self
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub value: f64,
    pub spread: Spread,
}

impl Estimate {
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            spread: self.spread.scaled(factor),
        }
    }
}

/// One number on both sides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    /// The numbers, where the profiles have them.
    pub values: Pair<Option<f64>>,
    /// Whether chance explains the difference, if there is a variance or a sample count to say.
    pub within_noise: Option<bool>,
}

impl Change {
    pub(super) fn new(estimates: Pair<Option<Estimate>>) -> Self {
        let both = estimates.before.zip(estimates.after);
        Self {
            values: estimates.map(|estimate| Some(estimate?.value)),
            within_noise: both.and_then(|(before, after)| is_noise(before, after)),
        }
    }

    /// Returns after minus before.
    pub fn difference(self) -> Option<f64> {
        Some(self.values.after? - self.values.before?)
    }

    /// Returns after over before, which is 1 if both are 0.
    pub fn ratio(self) -> Option<f64> {
        match (self.values.before?, self.values.after?) {
            (0.0, 0.0) => Some(1.0),
            (0.0, _) => None,
            (before, after) => Some(after / before),
        }
    }
}

/// Whether two runs of the same thing would differ this much at least once in a hundred times.
fn is_noise(a: Estimate, b: Estimate) -> Option<bool> {
    let difference = (a.value - b.value).abs();
    let (low, high) = if a.value <= b.value { (a, b) } else { (b, a) };
    match (low.spread, high.spread) {
        (Spread::Timed(low), Spread::Timed(high)) => {
            // One stalled call can make the variance large enough to excuse anything.
            let quartiles = low.quartiles.zip(high.quartiles);
            let have_parted = quartiles.is_some_and(|([_, upper], [lower, _])| upper < lower);
            Some(difference <= welch_limit(low, high) && !have_parted)
        }
        (Spread::Sampled(a), Spread::Sampled(b)) if a.samples + b.samples > 0.0 => {
            Some(difference <= poisson_limit(a, b))
        }
        _ => None,
    }
}

fn welch_limit(a: Timed, b: Timed) -> f64 {
    let variance = a.variance + b.variance;
    let doubt = |side: Timed| side.variance.powi(2) / (side.calls - 1.0);
    student_limit(variance.powi(2) / (doubt(a) + doubt(b))) * variance.sqrt()
}

/// Pooling the counts also gives a variance to a side without samples.
fn poisson_limit(a: Sampled, b: Sampled) -> f64 {
    let variance = a.step * b.step * (a.samples + b.samples);
    let continuity = (a.step + b.step) / 2.0;
    NORMAL_LIMIT * variance.sqrt() + continuity
}

fn student_limit(freedom: f64) -> f64 {
    // Past the table, the first terms of the series in 1 / freedom are within 0.4%.
    let series = || NORMAL_LIMIT + 4.917 / freedom + 8.835 / (freedom * freedom);
    let listed = STUDENT_LIMITS.get((freedom as usize).saturating_sub(1));
    listed.copied().unwrap_or_else(series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_continues_the_table() {
        for (freedom, limit) in [(11.0, 3.106), (30.0, 2.750), (120.0, 2.617)] {
            assert!((student_limit(freedom) / limit - 1.0).abs() < 0.004);
        }
    }
}
