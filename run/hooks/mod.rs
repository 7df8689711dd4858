// SPDX-License-Identifier: GPL-2.0

//! The code that the kernel calls during a run. It owns nothing, and finds all through `state/`.
//!
//! It never allocates, sleeps, locks or panics. Function hooks also use no locked instruction and
//! call nothing traceable, which `scripts/check-hooks` verifies in the built module.

mod counting;
mod following;
mod sampling;
mod scheduling;
mod timing;

pub(crate) use sampling::Sampling;
pub(crate) use scheduling::{probes, Scheduling};

use super::settings::RunConfig;
use crate::sys::{
    clock::Clock,
    hook::{behind_trampolines, Backend},
};
use counting::Counting;
use following::Following;
use timing::Timing;

behind_trampolines!(Counting, Following);

/// Returns the function hook that a run needs, if any.
pub(crate) fn backend(config: &RunConfig) -> Option<Backend> {
    let needs = config.needs;
    match (needs.call_tree, needs.histograms) {
        _ if needs.trails() => Some(Backend::for_paths::<Following>()),
        _ if !needs.returns => needs.entries.then(Backend::for_counting::<Counting>),
        (false, false) => timing::<false, false>(config),
        (false, true) => timing::<false, true>(config),
        (true, false) => timing::<true, false>(config),
        (true, true) => timing::<true, true>(config),
    }
}

fn timing<const TREE: bool, const HISTOGRAM: bool>(config: &RunConfig) -> Option<Backend> {
    match (config.clock, !config.graph_time || config.subtracts()) {
        (Clock::Raw(_), false) => Backend::for_returns::<Timing<TREE, HISTOGRAM, true, false>>(),
        (Clock::Raw(_), true) => Backend::for_returns::<Timing<TREE, HISTOGRAM, true, true>>(),
        (Clock::Local, _) => Backend::for_returns::<Timing<TREE, HISTOGRAM, false, true>>(),
    }
}

/// Returns the name of a run's hook, for `status`.
pub(crate) fn name(config: &RunConfig) -> &'static str {
    backend(config).map_or("perf", |backend| backend.name)
}
