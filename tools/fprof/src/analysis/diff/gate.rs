// SPDX-License-Identifier: MIT

//! Which changes fail a job.

use super::estimate::chance;
use super::{Comparison, Diff, Entry, Metric};

/// How often the same work may fail by chance, in all tests together.
const FALSE_ALARMS: f64 = 0.05;
/// How much slower a busy machine can make one run, with nothing in the run to show it.
const BUSY_MACHINE: f64 = 3.0;
/// The rest of a profile shows the machine's speed if it has this share of the time.
const ENOUGH_REST: f64 = 0.25;

/// What counts as a regression.
pub struct Gate {
    /// The growth that is allowed, in percent.
    pub limit: f64,
    /// A function with a smaller share on both sides, in percent, is not tested.
    pub least_share: f64,
    /// What is tested.
    pub metrics: Vec<Metric>,
}

/// A number that grew by more than the limit, and by more than chance explains.
pub struct Regression<'a> {
    /// The function, or the whole.
    pub entry: &'a Entry,
    /// The number.
    pub metric: Metric,
    /// In percent. What starts from nothing is measured against the whole.
    pub growth: f64,
}

impl Gate {
    /// Tests `functions`, which are those of `diff`.
    ///
    /// The chance of a false alarm is divided among the tests (Bonferroni): evenly among the
    /// metrics, and in each by size. The whole has as much as all functions together, since it can
    /// be sure when none of them is.
    pub fn regressions<'a>(&self, diff: &Diff, functions: &'a Comparison) -> Vec<Regression<'a>> {
        let mut found = Vec::new();
        for &metric in &self.metrics {
            let sized = functions
                .entries
                .iter()
                .map(|entry| (entry, functions.size(entry, metric)));
            let mut tested: Vec<_> = sized
                .filter(|(_, size)| *size >= self.least_share)
                .collect();
            let sum = |tested: &[(_, f64)]| tested.iter().map(|(_, size)| size).sum::<f64>();
            if metric.is_sum() {
                tested.push((&functions.whole, sum(&tested).max(1.0)));
            }
            let allowance = FALSE_ALARMS / self.metrics.len() as f64 / sum(&tested);
            found.extend(tested.into_iter().filter_map(|(entry, size)| {
                let growth = self.growth(diff, functions, entry, metric, allowance * size)?;
                Some(Regression {
                    entry,
                    metric,
                    growth,
                })
            }));
        }
        found
    }

    /// Returns the growth of one number, if it is above the limit and its chance below `allowed`.
    fn growth(
        &self,
        diff: &Diff,
        functions: &Comparison,
        entry: &Entry,
        metric: Metric,
        allowed: f64,
    ) -> Option<f64> {
        let function = entry.frames.first().copied();
        let estimates = diff
            .sides
            .as_ref()
            .map(|side| side.estimate(function, metric));
        let (before, after) = estimates.before.zip(estimates.after)?;
        let whole = functions.whole.change(metric).values.before;
        let base = Some(before.value).filter(|value| *value > 0.0).or(whole)?;
        let growth = |after: f64| 100.0 * (after - before.value) / base;

        let between_runs = diff.chance_between_runs(function, metric);
        let sure = match between_runs {
            Some(_) => after,
            None => after.scaled(1.0 / machines_part(diff, functions, entry, metric)),
        };
        let is_sure =
            growth(sure.value) > self.limit && chance(before, sure, between_runs)? < allowed;
        is_sure.then(|| growth(after.value))
    }
}

/// Returns the factor of growth that may be the machine's, where no spread between runs tells.
fn machines_part(diff: &Diff, functions: &Comparison, entry: &Entry, metric: Metric) -> f64 {
    if metric == Metric::Hits && !diff.hits_are_samples() {
        return 1.0;
    }
    // A slow machine gives all functions more samples alike.
    let shares = functions
        .shares(entry, metric)
        .map(|percent| 1.0 - percent / 100.0);
    let is_own_samples = diff.is_sampled() && matches!(metric, Metric::Hits | Metric::SelfTime);
    match functions.whole.change(metric).ratio() {
        Some(whole) if is_own_samples && shares.before >= ENOUGH_REST => {
            (whole * shares.after / shares.before).max(1.0)
        }
        _ => BUSY_MACHINE,
    }
}
