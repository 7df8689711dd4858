// SPDX-License-Identifier: GPL-2.0

//! The settings as hooks need them, fixed for the length of a run.

use super::values::{Settings, DEFAULT_SAMPLE_HZ};
use crate::{
    profile::{
        clock::TickRate,
        event::Event,
        kept::Quota,
        mode::Needs,
        pace::{self, Periods},
        setting::{Overhead, Setting},
    },
    sys::clock::Clock,
};
use kernel::sizes::SZ_1K;

const NS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(crate) struct RunConfig {
    pub(crate) needs: Needs,
    pub(crate) clock: Clock,
    pub(crate) rate: TickRate,
    pub(crate) graph_time: bool,
    pub(crate) sleep_time: bool,
    pub(crate) process_roots: bool,
    pub(crate) overhead: Overhead,
    /// How many levels of calls count, or 0 for all.
    pub(crate) max_depth: usize,
    pub(crate) quota: Quota,
    /// Whether the snapshot has the call tree, which `count` mode may need just for its scope.
    pub(crate) shows_tree: bool,
    /// Whether the profile has a task's time outside its calls too.
    pub(crate) whole_time: bool,
    /// Whether that includes the waits that began before the run.
    pub(crate) first_waits: bool,
    /// The size of a CPU's ring of user stacks, or 0 if callchains follow frame pointers.
    pub(crate) stack_ring_bytes: usize,
    /// The time between two samples of a busy CPU, if the run takes any.
    pub(crate) periods: Periods,
    /// What the samples are of, if that was chosen.
    pub(crate) event: Option<Event>,
}

impl RunConfig {
    /// `settings` should be those [in effect](Settings::in_effect).
    pub(crate) fn new(settings: &Settings) -> Self {
        let (clock, sample_hz) = (Clock::best(), settings.number(Setting::SampleHz));
        let (needs, overhead) = (settings.mode().needs(), settings.overhead());
        let measures = overhead != Overhead::Ignore;
        let hooks_all = settings.list(Setting::Notrace).is_empty()
            && settings.list(Setting::Filter).entries().eq([b"*"]);
        let (stacks, max_depth) = (
            settings.is_on(Setting::Stacks),
            settings.number(Setting::MaxDepth) as usize,
        );
        let quota = Quota {
            slowest: settings.number(Setting::KeepSlowest) as usize,
            failed: settings.number(Setting::KeepFailed) as usize,
        };
        let has_below = !settings.list(Setting::Below).is_empty();
        let scope = has_below || max_depth != 0 || quota.total() != 0;
        let wakers = settings.is_on(Setting::Waits);
        let whole_time = needs.trails()
            || (wakers && !needs.entries)
            || (needs.call_tree && measures && hooks_all && !has_below && !stacks);
        // Only a trail tells a hook on entries alone what a call is within.
        let adds_trails = scope && !needs.returns;
        let sleep_time = settings.is_on(Setting::SleepTime);
        Self {
            needs: Needs {
                histograms: settings.is_on(Setting::Histogram),
                task_state: needs.task_state || adds_trails || wakers,
                call_tree: needs.call_tree || adds_trails || stacks,
                stacks,
                scope,
                logs: quota.total() != 0,
                parts: needs.returns && !needs.call_tree && measures,
                samples: needs.samples || sample_hz != 0,
                wakers,
                ..needs
            },
            clock,
            rate: match clock {
                Clock::Raw(khz) => TickRate::from_khz(khz),
                Clock::Local => TickRate::NANOSECONDS,
            },
            graph_time: settings.is_on(Setting::GraphTime),
            sleep_time,
            process_roots: settings.has_process_roots(),
            overhead,
            max_depth,
            quota,
            shows_tree: needs.call_tree || stacks,
            whole_time,
            // With `cpus`, a task that no hook has seen may have been running elsewhere.
            first_waits: whole_time
                && sleep_time
                && !has_below
                && settings.list(Setting::Cpus).is_empty(),
            stack_ring_bytes: settings.number(Setting::UserStacksKb) as usize * SZ_1K,
            periods: match NS_PER_SECOND.checked_div(sample_hz) {
                Some(period) => Periods {
                    first: period,
                    last: period,
                },
                None => Periods {
                    first: pace::FIRST_PERIOD_NS,
                    last: NS_PER_SECOND / DEFAULT_SAMPLE_HZ,
                },
            },
            event: settings.event(),
        }
    }

    /// Returns the event of which samples weigh a number, unless they weigh time.
    pub(crate) fn counted_event(&self) -> Option<Event> {
        self.event.filter(|event| event.is_counted())
    }

    /// Whether the run keeps account of who has each CPU.
    #[inline(always)]
    pub(crate) fn is_metered(&self) -> bool {
        self.needs.samples || self.overhead != Overhead::Ignore
    }

    #[inline(always)]
    pub(crate) fn subtracts(&self) -> bool {
        self.overhead == Overhead::Subtract && self.needs.returns
    }
}
