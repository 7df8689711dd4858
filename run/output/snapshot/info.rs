// SPDX-License-Identifier: GPL-2.0

//! The info section of a snapshot.

use crate::{
    profile::{cost::FRACTION_BITS, loss::Loss, setting::Setting, snapshot::info},
    run::{
        control::Summary,
        settings::{RunConfig, Settings},
        state::CpuTables,
    },
    sys::tracefs::Contents,
};
use kernel::prelude::*;

pub(super) fn of(
    summary: &Summary,
    settings: &Settings,
    config: &RunConfig,
    interval: &[KBox<CpuTables>],
) -> Result<KVVec<u8>> {
    let mut out = Contents::default();
    let mut pair = |key: &str, value: &dyn core::fmt::Display| write!(out, "{key}\0{value}\0");
    pair(info::HOOK, &summary.hook)?;
    pair(info::FUNCTIONS, &summary.functions)?;
    pair(info::CLOCK, &summary.clock)?;
    pair(info::SAMPLER, &summary.sampler)?;
    if let Some(event) = config.counted_event() {
        pair(info::UNIT, &event.name())?;
    }
    pair(info::DURATION_NS, &summary.interval.duration_ns())?;
    if config.is_metered() {
        let totals = summary.interval.totals();
        pair(info::CPU_TIME_NS, &totals.cpu_time_ns)?;
        pair(info::SAMPLER_TIME_NS, &totals.sampler_time_ns)?;
    }
    if let Some(costs) = summary.cost {
        let cost = costs.profiled;
        if config.needs.scope || config.needs.stacks || config.needs.wakers {
            let ticks = interval.iter().map(|tables| {
                let skipped = u128::from(tables.skipped_calls()) * u128::from(costs.skipped.whole);
                (skipped >> FRACTION_BITS) as u64 + tables.unwinding.load()
            });
            pair(info::SKIPPED_TIME_NS, &config.rate.to_ns(ticks.sum()))?;
        }
        let picoseconds = |cost: u64| config.rate.to_ns(cost.saturating_mul(1000)) >> FRACTION_BITS;
        pair(info::CALL_COST_PS, &picoseconds(cost.whole))?;
        pair(info::COST_ERROR_PS, &picoseconds(cost.error))?;
    }
    for loss in Loss::ALL {
        pair(loss.key(), &summary.interval.lost(loss))?;
    }
    for setting in Setting::ALL {
        write!(out, "{}\0", setting.name())?;
        settings.show(setting, &mut out)?;
        out.push(b"\0")?;
    }

    let mut bytes = KVVec::with_capacity(out.len(), GFP_KERNEL)?;
    for piece in out.pieces(0) {
        bytes.extend_from_slice(piece, GFP_KERNEL)?;
    }
    Ok(bytes)
}
