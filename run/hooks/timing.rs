// SPDX-License-Identifier: GPL-2.0

//! Timing calls, from entry to return.
//!
//! An entry only opens a frame. The return looks up the record and adds the hit and the time
//! together, so both are on one CPU wherever the call began.

use crate::{
    profile::{
        frames::{Call, Depth, Reading},
        histogram,
        loss::Loss,
        record::Timer,
        site::Site,
    },
    run::{
        state::{fast_path, CpuState, CpuTables, Recorder, SlowPath},
        symbols::site_at,
    },
    sys::{clock::Clock, context::Level, cpu::PreemptOff, hook::ReturnHook},
};

/// Calls this deep look for overruns when they return, so that `[lost]` goes below the right one.
/// The shadow stack overruns later than this even while several tracers keep data on it.
const NEARLY_TOO_DEEP: usize = 56;

/// The hook, compiled so that a run does not pay for what it does not use.
///
/// `TREE` keeps call paths and `HISTOGRAM` buckets. `RAW` knows that the clock is the raw one, and
/// `ADJUST` heeds `graph_time` and subtracts the hooks' cost.
pub(super) struct Timing<
    const TREE: bool,
    const HISTOGRAM: bool,
    const RAW: bool,
    const ADJUST: bool,
>;

impl<const TREE: bool, const HISTOGRAM: bool, const RAW: bool, const ADJUST: bool> ReturnHook
    for Timing<TREE, HISTOGRAM, RAW, ADJUST>
{
    #[inline(always)]
    fn enter(preempt: &PreemptOff, address: usize, depth: usize) -> bool {
        let site = site_at(address);
        match Self::enter_quickly::<false>(preempt, site, depth) {
            Some(()) => true,
            None if TREE => Self::enter_displaced(site, depth, preempt),
            None => enter_slowly(site, depth, preempt),
        }
    }

    #[inline(always)]
    fn leave(preempt: &PreemptOff, depth: usize) {
        if Self::leave_quickly(preempt, depth).is_none() {
            Self::leave_slowly(depth, preempt);
        }
    }
}

impl<const TREE: bool, const HISTOGRAM: bool, const RAW: bool, const ADJUST: bool>
    Timing<TREE, HISTOGRAM, RAW, ADJUST>
{
    #[inline(always)]
    fn enter_quickly<const SEARCH: bool>(
        preempt: &PreemptOff,
        site: Site,
        depth: usize,
    ) -> Option<()> {
        let depth = Depth::new(depth)?;
        let task = fast_path::task(preempt)?;
        let recorder = || fast_path::recorder(preempt, task);
        let known = match TREE {
            true => Some(recorder()?.find_known_call::<SEARCH>(depth, site)?),
            false => None,
        };
        let stack = Some(task.stack()).filter(|stack| stack.is_vacant(depth))?;
        let start = match RAW {
            true => stack.try_read::<ADJUST>(Clock::raw_now),
            false => recorder().and_then(|recorder| {
                stack.try_read::<ADJUST>(|| Self::now(preempt, recorder.tables()))
            }),
        }?;

        // Nothing has changed so far, so the slow path could have started afresh.
        if let Some(known) = known {
            known.enter();
        }
        stack.enter_vacant::<ADJUST>(depth, site, start);
        Some(())
    }

    /// Out of line, so that the search for a node takes none of the common case's registers.
    #[cold]
    #[inline(never)]
    fn enter_displaced(site: Site, depth: usize, preempt: &PreemptOff) -> bool {
        Self::enter_quickly::<true>(preempt, site, depth).is_some()
            || enter_slowly(site, depth, preempt)
    }

    #[inline(always)]
    fn leave_quickly(preempt: &PreemptOff, depth: usize) -> Option<()> {
        let depth = Depth::new(depth).filter(|_| !TREE || depth < NEARLY_TOO_DEEP)?;
        let recorder = fast_path::recorder(preempt, fast_path::task(preempt)?)?;
        let end = recorder
            .stack()
            .try_read::<ADJUST>(|| Self::now(preempt, recorder.tables()))?;
        Self::close(recorder, depth, end);
        Some(())
    }

    #[inline(always)]
    fn now(preempt: &PreemptOff, tables: &CpuTables) -> u64 {
        if RAW {
            Clock::raw_now()
        } else {
            tables.config.clock.now(preempt)
        }
    }

    /// A call that has begun ends in the profile, also if the task is no longer selected.
    #[cold]
    #[inline(never)]
    fn leave_slowly(depth: usize, preempt: &PreemptOff) {
        let Some((cpu, depth)) = CpuState::get(preempt).zip(Depth::new(depth)) else {
            return;
        };
        let slow = SlowPath::enter(cpu, preempt);
        if let Some(recorder) = slow.running_task() {
            if TREE && depth.index() >= NEARLY_TOO_DEEP {
                slow.note_overruns(recorder, depth.index() + 1);
            }
            let end = recorder
                .stack()
                .read::<ADJUST>(|| Self::now(preempt, recorder.tables()));
            Self::close(recorder, depth, end);
        }
    }

    #[inline(always)]
    fn close(recorder: Recorder<'_>, depth: Depth, end: Reading) -> Option<()> {
        let tables = recorder.tables();
        let (site, mut call) = recorder.close_call::<TREE, ADJUST>(depth, end)?;
        if ADJUST {
            if !tables.config.graph_time {
                (call.total, call.subtracted) = (call.self_time, 0);
            }
            call = call.without_excess();
        }
        match tables.timings.find_at_home(&site.key(0)) {
            Some((_, timer)) => record::<HISTOGRAM, ADJUST>(site, tables, &call, timer),
            None => record_displaced::<HISTOGRAM, ADJUST>(site, tables, call),
        }
        Some(())
    }
}

#[inline(always)]
fn record<const HISTOGRAM: bool, const ADJUST: bool>(
    site: Site,
    tables: &CpuTables,
    call: &Call,
    timer: &Timer,
) {
    if !timer.add_ordinary::<ADJUST>(call) {
        record_slowly(site, tables, *call);
    } else if HISTOGRAM {
        let key = bucket_key(tables, site, *call);
        match tables.histograms.find_at_home(&key) {
            Some((_, counter)) => counter.hit(),
            None => add_bucket_slowly(key, tables),
        }
    }
}

/// Like [`Timing::enter_displaced`], for a record that is not in its home slot.
#[cold]
#[inline(never)]
fn record_displaced<const HISTOGRAM: bool, const ADJUST: bool>(
    site: Site,
    tables: &CpuTables,
    call: Call,
) {
    match tables.timings.find(site.key(0)) {
        Some((_, timer)) => record::<HISTOGRAM, ADJUST>(site, tables, &call, timer),
        None => record_slowly(site, tables, call),
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(site: Site, depth: usize, preempt: &PreemptOff) -> bool {
    let Some(cpu) = CpuState::get(preempt).filter(|cpu| cpu.admits(preempt)) else {
        return false;
    };
    let slow = SlowPath::enter(cpu, preempt);
    let Some(recorder) = slow.running_task() else {
        cpu.losses().add(Loss::NoFrames, 1);
        return false;
    };
    let Some(depth) = Depth::new(depth) else {
        recorder.lose_deep_calls(depth, 1);
        return false;
    };

    slow.open_fast_path(Some(recorder));
    let clock = || recorder.tables().config.clock.now(preempt);
    let context = cpu.global().context_of(site);
    let own_softirq = context.level() == Level::Softirq && cpu.is_own_softirq(preempt);
    recorder.open_call(depth, site, context, own_softirq, clock);
    if cpu.is_suspending() {
        recorder.abandon_call(depth, clock());
        return false;
    }
    true
}

/// Records a function's first call on this CPU, or its shortest or longest so far.
#[cold]
#[inline(never)]
fn record_slowly(site: Site, tables: &CpuTables, call: Call) {
    let Some((_, timer)) = tables.timings.find_or_add(site.key(0)) else {
        return tables.writer.losses.add(Loss::TableFull, 1);
    };
    timer.add_call(call);
    if tables.config.needs.histograms {
        add_bucket_slowly(bucket_key(tables, site, call.clamped()), tables);
    }
}

#[inline(always)]
fn bucket_key(tables: &CpuTables, site: Site, call: Call) -> u64 {
    site.key(histogram::bucket_of(
        tables.config.rate.to_ns_roughly(call.total),
    ))
}

#[cold]
#[inline(never)]
fn add_bucket_slowly(key: u64, tables: &CpuTables) {
    let buckets = &tables.histograms;
    match buckets.find(key).or_else(|| buckets.find_or_add(key)) {
        Some((_, counter)) => counter.hit(),
        None => tables.writer.losses.add(Loss::Histogram, 1),
    }
}
