// SPDX-License-Identifier: MIT

//! Measured numbers, and whether chance explains the difference between two of them.

use super::Pair;
use crate::model::Record;
use distrs::{Normal, StudentsT};
use fprof_profile::histogram::{bounds, bucket_of};

/// A change is noise if chance gives as much, in either direction, once in a hundred times.
const NOISE: f64 = 0.01 / 2.0;

/// With fewer calls, quartiles are themselves a matter of chance.
const CALLS_FOR_QUARTILES: u64 = 20;

/// What is known about how much a number would vary if the run were repeated.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spread {
    Unknown,
    Timed(Timed),
    Sampled(Sampled),
    /// Exact hits, which may be the same each time, or vary as samples do.
    Counted(Sampled),
    /// The bounds of a percentile.
    Between([f64; 2]),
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

    pub fn counted(hits: u64) -> Self {
        let (samples, step) = (hits as f64, 1.0);
        Self::Counted(Sampled { samples, step })
    }

    /// The spread of a percentile: the buckets of the calls whose rank it could have by chance.
    pub fn ranked(record: &Record, percent: u8) -> Self {
        let (calls, share) = (record.stats.finished as f64, f64::from(percent) / 100.0);
        let leeway = -Normal::ppf(NOISE, 0.0, (calls * share * (1.0 - share)).sqrt());
        let bucket_at = |rank: f64| {
            let mut seen = 0.0;
            let mut buckets = record.histogram.buckets().filter(|_| rank >= 1.0);
            let (bucket, _) = buckets.find(|(_, calls)| {
                seen += *calls as f64;
                seen >= rank
            })?;
            Some(bounds(bucket))
        };
        Self::Between([
            bucket_at(calls * share - leeway).map_or(0.0, |bucket| *bucket.start() as f64),
            bucket_at(calls * share + leeway).map_or(f64::INFINITY, |bucket| *bucket.end() as f64),
        ])
    }

    fn scaled(mut self, factor: f64) -> Self {
        match &mut self {
            Self::Unknown => {}
            Self::Timed(timed) => {
                timed.variance *= factor * factor;
                timed.quartiles = timed.quartiles.map(|both| both.map(|ns| ns * factor));
            }
            Self::Sampled(sampled) | Self::Counted(sampled) => sampled.step *= factor,
            Self::Between(bounds) => *bounds = bounds.map(|ns| ns * factor),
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
    /// Whether chance explains the difference, if there is anything to go by.
    pub within_noise: Option<bool>,
}

impl Change {
    /// `between_runs` is what [`chance_between_runs`] says, where there are several.
    pub(super) fn new(estimates: Pair<Option<Estimate>>, between_runs: Option<f64>) -> Self {
        let both = estimates.before.zip(estimates.after);
        let both =
            both.filter(|(a, _)| between_runs.is_some() || !matches!(a.spread, Spread::Counted(_)));
        let chance = both.and_then(|(before, after)| chance(before, after, between_runs));
        Self {
            values: estimates.map(|estimate| Some(estimate?.value)),
            within_noise: chance.map(|chance| chance > NOISE),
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

/// Returns how often the same work would give `b` as far from `a`, on that side of it.
pub(super) fn chance(a: Estimate, b: Estimate, between_runs: Option<f64>) -> Option<f64> {
    match (between_runs, a.spread) {
        (None, _) => chance_within_runs(a, b),
        // The spread between runs includes that between their calls.
        (Some(chance), Spread::Timed(_)) => Some(chance),
        // A few runs can agree on a small count, or on a bucket, by luck.
        (Some(chance), _) => Some(chance.max(chance_within_runs(a, b).unwrap_or(0.0))),
    }
}

fn chance_within_runs(a: Estimate, b: Estimate) -> Option<f64> {
    let difference = (a.value - b.value).abs();
    let (low, high) = if a.value <= b.value { (a, b) } else { (b, a) };
    let unless_parted = |upper: f64, lower: f64| if upper < lower { 0.0 } else { 1.0 };
    match (low.spread, high.spread) {
        (Spread::Timed(low), Spread::Timed(high)) => {
            // One stalled call can make the variance large enough to excuse anything.
            let quartiles = low.quartiles.zip(high.quartiles);
            let most =
                quartiles.map_or(1.0, |([_, upper], [lower, _])| unless_parted(upper, lower));
            Some(welch(difference, low, high).min(most))
        }
        (Spread::Sampled(a), Spread::Sampled(b)) | (Spread::Counted(a), Spread::Counted(b)) => {
            // A sample that came late, as after a stall, has much time and is still only one.
            let by_number = b.samples * b.step - a.samples * a.step;
            (a.samples + b.samples > 0.0).then(|| poisson(difference.min(by_number), a, b))
        }
        (Spread::Between([_, upper]), Spread::Between([lower, _])) => {
            // Calls that are a nanosecond apart can be in neighbouring buckets.
            Some(unless_parted(upper + 1.0, lower))
        }
        _ => None,
    }
}

fn welch(difference: f64, a: Timed, b: Timed) -> f64 {
    let variance = a.variance + b.variance;
    let doubt = |side: Timed| side.variance.powi(2) / (side.calls - 1.0);
    student(
        difference,
        variance,
        variance.powi(2) / (doubt(a) + doubt(b)),
    )
}

/// Pooling the counts also gives a variance to a side without samples.
fn poisson(difference: f64, a: Sampled, b: Sampled) -> f64 {
    let variance = a.step * b.step * (a.samples + b.samples);
    let continuity = (a.step + b.step) / 2.0;
    Normal::cdf(continuity - difference, 0.0, variance.sqrt())
}

fn student(difference: f64, variance: f64, freedom: f64) -> f64 {
    match (difference, variance) {
        (0.0, _) => 0.5,
        (_, 0.0) => 0.0,
        _ => StudentsT::cdf(-difference / variance.sqrt(), freedom.floor().max(1.0)),
    }
}

/// Whether this many runs on each side show how runs vary.
pub(super) fn show_spread(runs: Pair<usize>) -> bool {
    runs.before.min(runs.after) >= 1 && runs.before + runs.after >= 4
}

/// The same as [`chance`], from the value of each run: Student's t-test with a pooled variance.
///
/// It takes logarithms, since a busy machine multiplies times. `least` is added to keep 0 finite.
pub(super) fn chance_between_runs(values: Pair<Vec<f64>>, least: f64) -> Option<f64> {
    if !show_spread(values.as_ref().map(Vec::len)) {
        return None;
    }
    let Pair {
        before: a,
        after: b,
    } = values.map(|values| {
        let (count, logs) = (
            values.len() as f64,
            values.iter().map(|value| (value + least).ln()),
        );
        let mean = logs.clone().sum::<f64>() / count;
        (
            count,
            mean,
            logs.map(|log| (log - mean).powi(2)).sum::<f64>(),
        )
    });
    let ((runs_a, mean_a, squares_a), (runs_b, mean_b, squares_b)) = (a, b);
    let freedom = runs_a + runs_b - 2.0;
    let variance = (squares_a + squares_b) / freedom * (1.0 / runs_a + 1.0 / runs_b);
    Some(student((mean_a - mean_b).abs(), variance, freedom))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_judged_by_students_t_on_their_logarithms() {
        // Logarithms of 0, 1, 2 against 3, 4, 5 give t = 3.674 with 4 degrees of freedom.
        let values = |logs: [f64; 3]| logs.map(f64::exp).to_vec();
        let (before, after) = (values([0.0, 1.0, 2.0]), values([3.0, 4.0, 5.0]));
        let chance = chance_between_runs(Pair { before, after }, 0.0).unwrap();
        assert!((chance - 0.01066).abs() < 1e-4, "{chance}");
    }
}
