// SPDX-License-Identifier: GPL-2.0

//! The code that the kernel calls during a run.
//!
//! It never allocates, sleeps, locks or panics. Function hooks also use no locked instruction and
//! call nothing traceable, which `scripts/check-hooks` verifies in the built module.

mod counting;
mod sampling;
mod scheduling;
mod timing;

pub(super) use sampling::Sampling;
pub(super) use scheduling::probes;

use super::{options::Options, settings::Mode};
use crate::sys::{clock::Clock, hook::Backend};
use counting::Counting;
use timing::Timing;

/// Returns the function hook that a run needs, if any.
pub(super) fn backend(options: &Options) -> Option<Backend> {
    match options.mode {
        Mode::Count => Some(Backend::for_calls::<Counting>()),
        Mode::Time if options.histogram => timing::<false, true>(options),
        Mode::Time => timing::<false, false>(options),
        Mode::Graph if options.histogram => timing::<true, true>(options),
        Mode::Graph => timing::<true, false>(options),
        Mode::Sample => None,
    }
}

fn timing<const GRAPH: bool, const HISTOGRAM: bool>(options: &Options) -> Option<Backend> {
    match (options.clock, options.graph_time) {
        (Clock::Raw(_), true) => Backend::for_returns::<Timing<GRAPH, HISTOGRAM, true, true>>(),
        (Clock::Raw(_), false) => Backend::for_returns::<Timing<GRAPH, HISTOGRAM, true, false>>(),
        (Clock::Local, _) => Backend::for_returns::<Timing<GRAPH, HISTOGRAM, false, false>>(),
    }
}

/// Returns the name of a run's hook, for `status`.
pub(super) fn name(options: &Options) -> &'static str {
    backend(options).map_or("perf", |backend| backend.name)
}
