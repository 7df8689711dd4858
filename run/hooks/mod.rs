// SPDX-License-Identifier: GPL-2.0

//! The code that the kernel calls during a run. It owns nothing, and finds all through `state/`.
//!
//! It never allocates, sleeps, locks or panics. Function hooks also use no locked instruction and
//! call nothing traceable but the unwinders, which `scripts/check-hooks` verifies in the built module.

mod chains;
mod counting;
mod events;
mod following;
mod keeping;
mod sampling;
mod scheduling;
mod stacks;
mod timing;
mod waiting;

pub(crate) use events::{HardwareEvents, SoftwareEvents};
pub(crate) use keeping::IN_INTERRUPT;
pub(crate) use sampling::Sampling;
pub(crate) use scheduling::{probes, Scheduling};

use super::settings::RunConfig;
use crate::sys::{
    clock::Clock,
    hook::{behind_trampolines, Backend},
};
use counting::Counting;
use following::Following;
use stacks::CountingStacks;
use timing::Timing;

behind_trampolines!(Counting, Following);

/// Returns the function hook that a run needs, if any.
pub(crate) fn backend(config: &RunConfig) -> Option<Backend> {
    let needs = config.needs;
    match (needs.call_tree, needs.histograms) {
        _ if needs.trails() => Some(Backend::for_paths::<Following>()),
        _ if needs.stacks && !needs.returns => Some(Backend::for_stacks::<CountingStacks>()),
        _ if !needs.returns => needs.entries.then(Backend::for_counting::<Counting>),
        (false, false) => timing::<false, false>(config),
        (false, true) => timing::<false, true>(config),
        (true, false) => timing::<true, false>(config),
        (true, true) => timing::<true, true>(config),
    }
}

fn timing<const TREE: bool, const HISTOGRAM: bool>(config: &RunConfig) -> Option<Backend> {
    let adjusts = !config.graph_time || config.subtracts();
    match config.clock {
        Clock::Local => Backend::for_returns::<Timing<TREE, HISTOGRAM, false, true, true>>(),
        _ if config.needs.scope => {
            Backend::for_returns::<Timing<TREE, HISTOGRAM, true, true, true>>()
        }
        _ if adjusts => Backend::for_returns::<Timing<TREE, HISTOGRAM, true, true, false>>(),
        _ => Backend::for_returns::<Timing<TREE, HISTOGRAM, true, false, false>>(),
    }
}

/// Returns the name of a run's hook, for `status`.
pub(crate) fn name(config: &RunConfig) -> &'static str {
    backend(config).map_or("perf", |backend| backend.name)
}
