// SPDX-License-Identifier: GPL-2.0

//! One CPU's flat profile, as the text of `trace_stat/functionN`.

use crate::{
    profile::{setting::Setting, site::Site, stats::Stats, text},
    run::{control::Results, settings::Settings, symbols::UNKNOWN},
    sys::{cpu::CpuId, hook, memory, sort, tracefs::Contents},
};
use core::cmp::Reverse;
use kernel::{prelude::*, str::CString};

/// About how many bytes a row takes.
const ROW_BYTES: usize = 96;

/// Prints the table of `cpu`, as the reader's `settings` ask.
pub(crate) fn write(
    run: Option<Results<'_>>,
    cpu: CpuId,
    settings: &Settings,
    out: &mut Contents,
) -> Result {
    let timed = run
        .as_ref()
        .map_or(settings, |run| run.settings)
        .mode()
        .needs()
        .returns;
    let header = if timed {
        text::TIMED_HEADER
    } else {
        text::HITS_HEADER
    };
    out.push(header.as_bytes())?;
    let Some(run) = run else {
        return Ok(());
    };

    let threshold_ns = match settings.number(Setting::ThresholdUs) {
        _ if !timed => 0,
        0 => hook::tracing_threshold_ns(),
        us => us * 1000,
    };
    let mut rows = merged_records(&run, cpu)?;
    sort::by_key(&mut rows, |(id, stats)| {
        (Reverse((stats.total, stats.hits)), *id)
    });

    out.reserve(rows.len() * ROW_BYTES)?;
    for (id, ticks) in rows {
        let stats = if timed {
            ticks.to_ns(run.config.rate)
        } else {
            ticks
        };
        if stats.average() < threshold_ns {
            continue;
        }
        let mut write = |name: &[u8]| text::write_row(|bytes| out.push(bytes), name, &stats, timed);
        match run.functions.get(id) {
            Some((object, function)) if settings.is_on(Setting::TextOffset) => {
                let base = Some(object.module()).filter(|module| !module.is_empty());
                let (base, offset) = (base.unwrap_or(c"_text"), object.offset(function));
                // The kernel indents these further than names.
                write(CString::try_from_fmt(fmt!("  {base}+{offset:#x}"))?.to_bytes())?;
            }
            Some((object, function)) => write(object.name(function))?,
            None => write(UNKNOWN)?,
        }
    }
    Ok(())
}

/// Returns one record for each function that has hits on `cpu`, by id, in clock ticks.
fn merged_records(run: &Results<'_>, cpu: CpuId) -> Result<KVVec<(u32, Stats)>> {
    let mut records = KVVec::new();
    let mut add = |site: Site, stats| records.push((run.functions.id_of(site), stats), GFP_KERNEL);
    for tables in run.store.lock().current() {
        if tables.writer.shown_as == cpu {
            Iterator::chain(tables.counted(), tables.timed_as_measured())
                .try_for_each(|(site, stats)| add(site, stats))?;
        }
    }
    // A call that returns between the two readings is missed. The other order would double it.
    if let Some(state) = run.state {
        for (_, site) in state.open_calls(|shown_as| shown_as == cpu)? {
            add(site, Stats::untimed(1))?;
        }
    }

    sort::by_key(&mut records, |(id, _)| *id);
    memory::collect(records.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let mut sum = Stats::default();
        same.iter().for_each(|(_, stats)| sum.merge(stats));
        (same[0].0, sum)
    }))
}
