// SPDX-License-Identifier: MIT

//! Which changes fail a job.

use super::estimate::chance;
use super::{Comparison, Diff, Entry, Metric};
use crate::model::SymbolId;

/// How often the same work may fail by chance, in all tests together. Runs that follow each other
/// are more alike than the tests assume, so the true rate is higher.
const FALSE_ALARMS: f64 = 0.02;
/// The share, in percent, below which a function's hits are not worth failing a job for.
const LEAST_HITS: f64 = 1.0;
/// The same for its times, which one preemption can multiply.
const LEAST_TIME: f64 = 5.0;
/// How much slower a busy machine can make one run, with nothing in the run to show it.
const BUSY_MACHINE: f64 = 3.0;
/// How much the state of allocators and locks changes the calls of a run that hooks everything.
const KERNEL_STATE: f64 = 1.25;

/// What counts as a regression.
pub struct Gate {
    /// The growth that is allowed, in percent.
    pub limit: f64,
    /// A function with a smaller share on both sides, in percent, is not tested, if not the usual.
    pub least_share: Option<f64>,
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
            let usual = if metric == Metric::Hits {
                LEAST_HITS
            } else {
                LEAST_TIME
            };
            let least_share = self.least_share.unwrap_or(usual);
            let sized = functions
                .entries
                .iter()
                .map(|entry| (entry, functions.size(entry, metric)));
            let mut tested: Vec<_> = sized.filter(|(_, size)| *size >= least_share).collect();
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
        let growth = 100.0 * (after.value - before.value) / base;

        let excused = excused_factor(diff, function, metric);
        let between_runs = diff.chance_between_runs(function, metric, excused);
        let sure = after.scaled(1.0 / excused);
        let has_grown = growth > self.limit && sure.value > before.value;
        (has_grown && chance(before, sure, between_runs)? < allowed).then_some(growth)
    }
}

/// Returns the factor of growth that may be the machine's, and that no test of chance would see.
fn excused_factor(diff: &Diff, function: Option<SymbolId>, metric: Metric) -> f64 {
    let are_calls = metric == Metric::Hits && !diff.hits_are_samples();
    let has_spread = diff.chance_between_runs(function, metric, 1.0).is_some();
    match (are_calls, has_spread) {
        (true, true) => 1.0,
        // A slowness can last through all runs of a side.
        (false, true) => diff.machine_slowdown().unwrap_or(1.0).max(1.0),
        (false, false) => BUSY_MACHINE,
        (true, false) => {
            // Timers interrupt a slow run more often.
            let shares = diff
                .sides
                .as_ref()
                .map(|side| side.interrupt_share(function));
            let timers = 1.0 + (BUSY_MACHINE - 1.0) * shares.before.max(shares.after);
            let hooks_all = diff.info().both(|info| info.has_all_functions());
            timers * if hooks_all { KERNEL_STATE } else { 1.0 }
        }
    }
}
