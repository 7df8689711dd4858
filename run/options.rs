// SPDX-License-Identifier: GPL-2.0

//! The settings as hooks need them, fixed for the length of a run.

use super::settings::{Mode, Roots, Values};
use crate::{
    profile::stats::TickRate,
    sys::{clock::Clock, hook},
};

const DEFAULT_SAMPLE_HZ: u32 = 997;
const NS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) mode: Mode,
    pub(super) clock: Clock,
    pub(super) rate: TickRate,
    pub(super) graph_time: bool,
    pub(super) sleep_time: bool,
    pub(super) histogram: bool,
    pub(super) roots: Roots,
    /// 0 for no sampling.
    pub(super) sample_hz: u32,
}

impl Options {
    /// Makes `values` say what will be in effect, and returns that.
    pub(super) fn settle(values: &mut Values) -> Self {
        values.sleep_time &= hook::sleep_time_option();
        values.histogram &= values.mode.is_timed();
        if values.mode == Mode::Sample && values.sample_hz == 0 {
            values.sample_hz = DEFAULT_SAMPLE_HZ;
        }

        let clock = Clock::best();
        Self {
            mode: values.mode,
            clock,
            rate: match clock {
                Clock::Raw(khz) => TickRate::from_khz(khz),
                Clock::Local => TickRate::NANOSECONDS,
            },
            graph_time: values.graph_time,
            sleep_time: values.sleep_time,
            histogram: values.histogram,
            roots: values.roots,
            sample_hz: values.sample_hz,
        }
    }

    /// Returns the time that one sample stands for.
    #[inline(always)]
    pub(super) fn sample_period_ns(&self) -> u64 {
        NS_PER_SECOND / u64::from(self.sample_hz.max(1))
    }
}
