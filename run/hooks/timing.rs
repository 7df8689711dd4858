// SPDX-License-Identifier: GPL-2.0

//! Timing calls, from entry to return.
//!
//! An entry only opens a frame. The return looks up the record and adds the hit and the time
//! together, so both are on one CPU wherever the call began.

use super::{chains::UserPart, keeping, stacks};
use crate::{
    profile::{
        frames::{Call, Depth, Reading},
        histogram,
        loss::Loss,
        record::Timer,
        site::Site,
    },
    run::{
        state::{fast_path, Caller, CpuState, CpuTables, Position, Recorder, SlowPath},
        symbols::site_at,
    },
    sys::{
        clock::Clock,
        context::Level,
        cpu::PreemptOff,
        hook::{Regs, ReturnHook},
    },
};

/// Calls this deep look for overruns when they return, so that `[lost]` goes below the right one.
/// The shadow stack overruns later than this even while several tracers keep data on it.
const NEARLY_TOO_DEEP: usize = 56;

/// The hook, compiled so that a run does not pay for what it does not use.
///
/// `TREE` keeps call paths and `HISTOGRAM` buckets. `RAW` knows that the clock is the raw one, and
/// `ADJUST` heeds `graph_time` and subtracts the hooks' cost. `SCOPE` heeds `below` and `max_depth`,
/// and fills logs.
pub(super) struct Timing<
    const TREE: bool,
    const HISTOGRAM: bool,
    const RAW: bool,
    const ADJUST: bool,
    const SCOPE: bool,
>;

impl<
        const TREE: bool,
        const HISTOGRAM: bool,
        const RAW: bool,
        const ADJUST: bool,
        const SCOPE: bool,
    > ReturnHook for Timing<TREE, HISTOGRAM, RAW, ADJUST, SCOPE>
{
    #[inline(always)]
    fn enter(preempt: &PreemptOff, address: usize, depth: usize, regs: Regs<'_>) -> bool {
        let site = site_at(address);
        match Self::enter_quickly::<false>(preempt, site, depth) {
            Some(()) => true,
            None if TREE || SCOPE => Self::enter_displaced(site, depth, preempt, regs),
            None => enter_slowly(site, depth, preempt, regs),
        }
    }

    #[inline(always)]
    fn leave(preempt: &PreemptOff, regs: Regs<'_>, depth: usize) {
        if Self::leave_quickly(preempt, regs, depth).is_none() {
            Self::leave_slowly(regs, depth, preempt);
        }
    }
}

impl<
        const TREE: bool,
        const HISTOGRAM: bool,
        const RAW: bool,
        const ADJUST: bool,
        const SCOPE: bool,
    > Timing<TREE, HISTOGRAM, RAW, ADJUST, SCOPE>
{
    #[inline(always)]
    fn enter_quickly<const SEARCH: bool>(
        preempt: &PreemptOff,
        site: Site,
        depth: usize,
    ) -> Option<()> {
        let depth = Depth::new(depth)?;
        let task = fast_path::task(preempt)?;
        // The plainest hook needs no tables, and each other reads their pointer once.
        let recorder = (TREE || SCOPE || !RAW)
            .then(|| fast_path::recorder(preempt, task))
            .flatten();
        if SCOPE && recorder?.scope().position_of(depth.index()) != Position::Inside {
            return None;
        }
        let known = match TREE {
            true => Some(recorder?.find_known_call::<SEARCH>(depth, site)?),
            false => None,
        };
        let stack = Some(task.stack()).filter(|stack| stack.is_vacant(depth))?;
        let start = match RAW {
            true => stack.try_read::<ADJUST>(Clock::raw_now),
            false => recorder.and_then(|recorder| {
                stack.try_read::<ADJUST>(|| Self::now(preempt, recorder.tables()))
            }),
        }?;

        // Nothing has changed so far, so the slow path could have started afresh.
        if let Some(known) = known {
            known.enter();
        }
        stack.enter_vacant::<ADJUST>(depth, site, start);
        if let Some(recorder) = recorder.filter(|_| SCOPE) {
            recorder.log_entry(depth, site, start);
        }
        Some(())
    }

    /// Out of line, so that the search for a node takes none of the common case's registers.
    #[cold]
    #[inline(never)]
    fn enter_displaced(site: Site, depth: usize, preempt: &PreemptOff, regs: Regs<'_>) -> bool {
        let recorder = fast_path::task(preempt).and_then(|task| fast_path::recorder(preempt, task));
        if let Some(recorder) =
            recorder.filter(|recorder| SCOPE && is_left_out(*recorder, site, depth))
        {
            recorder.skip_call();
            return false;
        }
        Self::enter_quickly::<true>(preempt, site, depth).is_some()
            || enter_slowly(site, depth, preempt, regs)
    }

    #[inline(always)]
    fn leave_quickly(preempt: &PreemptOff, regs: Regs<'_>, depth: usize) -> Option<()> {
        let depth = Depth::new(depth).filter(|_| !TREE || depth < NEARLY_TOO_DEEP)?;
        let recorder = fast_path::recorder(preempt, fast_path::task(preempt)?)?;
        let end = recorder
            .stack()
            .try_read::<ADJUST>(|| Self::now(preempt, recorder.tables()))?;
        Self::close(recorder, preempt, regs, depth, end);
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
    fn leave_slowly(regs: Regs<'_>, depth: usize, preempt: &PreemptOff) {
        let Some((cpu, depth)) = CpuState::get(preempt).zip(Depth::new(depth)) else {
            return;
        };
        let config = cpu.global().config();
        let began = config.subtracts().then(|| config.clock.now(preempt));
        let slow = SlowPath::enter(cpu, preempt);
        if let Some(recorder) = slow.running_task() {
            if TREE && depth.index() >= NEARLY_TOO_DEEP {
                slow.note_overruns(recorder, depth.index() + 1);
            }
            if let Some(began) = began {
                recorder
                    .stack()
                    .subtract(config.clock.now(preempt).wrapping_sub(began));
            }
            let end = recorder
                .stack()
                .read::<ADJUST>(|| Self::now(preempt, recorder.tables()));
            // A run that takes callchains has no fast path.
            recorder.crediting(depth, || Self::close(recorder, preempt, regs, depth, end));
        }
    }

    #[inline(always)]
    fn close(
        recorder: Recorder<'_>,
        preempt: &PreemptOff,
        regs: Regs<'_>,
        depth: Depth,
        end: Reading,
    ) -> Option<(Site, Call)> {
        let tables = recorder.tables();
        let (site, mut call) = recorder.close_call::<TREE, ADJUST>(depth, end)?;
        let whole = call;
        if ADJUST {
            if !tables.config.graph_time {
                (call.total, call.subtracted) = (call.self_time, 0);
            }
            call = call.without_excess();
        }
        if SCOPE && recorder.scope().is_at(depth) {
            Self::close_outermost(recorder, preempt, regs, depth, site, [whole, call]);
            return Some((site, whole));
        }
        if let Some(log) = SCOPE.then(|| recorder.log()).flatten() {
            log.leave(&tables.chunks().slots, depth, whole.total, regs.result());
        }
        match tables.timings.find_at_home(&site.key(0)) {
            Some(found) => record::<HISTOGRAM, ADJUST>(site, tables, &call, found),
            None => record_displaced::<HISTOGRAM, ADJUST>(
                site,
                call.total,
                call.self_time,
                call.subtracted,
                tables,
            ),
        }
        Some((site, whole))
    }

    /// Takes the call as it was, and as its record is to have it.
    #[cold]
    #[inline(never)]
    fn close_outermost(
        recorder: Recorder<'_>,
        preempt: &PreemptOff,
        regs: Regs<'_>,
        depth: Depth,
        site: Site,
        [whole, call]: [Call; 2],
    ) {
        record_displaced::<HISTOGRAM, ADJUST>(
            site,
            call.total,
            call.self_time,
            call.subtracted,
            recorder.tables(),
        );
        keeping::end_scope(recorder, preempt, regs, depth, site, whole);
    }
}

#[inline(always)]
fn record<const HISTOGRAM: bool, const ADJUST: bool>(
    site: Site,
    tables: &CpuTables,
    call: &Call,
    (index, timer): (usize, &Timer),
) {
    if !timer.add_ordinary(call) {
        return record_slowly(site, call.total, call.self_time, call.subtracted, tables);
    }
    if ADJUST {
        tables.add_subtracted(index, call.subtracted);
    }
    if HISTOGRAM {
        let key = bucket_key(tables, site, *call);
        match tables.histograms.find_at_home(&key) {
            Some((_, counter)) => counter.hit(),
            None => add_bucket_slowly(key, tables),
        }
    }
}

/// Like [`Timing::enter_displaced`], for a record that is not in its home slot.
///
/// A [`Call`] would be passed on the stack, for which the common case would have to make room.
#[cold]
#[inline(never)]
fn record_displaced<const HISTOGRAM: bool, const ADJUST: bool>(
    site: Site,
    total: u64,
    self_time: u64,
    subtracted: u64,
    tables: &CpuTables,
) {
    let call = Call {
        total,
        self_time,
        subtracted,
    };
    match tables.timings.find(site.key(0)) {
        Some(found) => record::<HISTOGRAM, ADJUST>(site, tables, &call, found),
        None => record_slowly(site, total, self_time, subtracted, tables),
    }
}

/// Returns whether `below` or `max_depth` decline a call.
#[inline(always)]
fn is_left_out(recorder: Recorder<'_>, site: Site, depth: usize) -> bool {
    match recorder.scope().position_of(depth) {
        _ if !recorder.tables().config.needs.scope => false,
        Position::Inside => false,
        Position::TooDeep => true,
        Position::Outside => !recorder.tables().writer.scope.opens_at(site),
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(site: Site, depth: usize, preempt: &PreemptOff, regs: Regs<'_>) -> bool {
    let Some(cpu) = CpuState::get(preempt).filter(|cpu| cpu.admits(preempt)) else {
        return false;
    };
    let config = cpu.global().config();
    let (needs, clock) = (config.needs, || config.clock.now(preempt));
    let began = (config.subtracts() || needs.stacks).then(clock);
    let slow = SlowPath::enter(cpu, preempt);
    let Some(recorder) = slow.running_task() else {
        cpu.losses().add(Loss::NoFrames, 1);
        return false;
    };
    if !needs.stacks {
        slow.open_fast_path(Some(recorder));
    }
    if needs.scope && is_left_out(recorder, site, depth) {
        recorder.skip_call();
        return false;
    }
    let Some(depth) = Depth::new(depth) else {
        recorder.lose_deep_calls(depth, 1);
        return false;
    };
    if needs.scope && recorder.scope().position_of(depth.index()) == Position::Outside {
        recorder.open_scope(depth, || regs.call());
    }

    let context = cpu.global().context_of(site);
    let chain = needs
        .stacks
        .then(|| {
            let outer = recorder.innermost_chain(depth.index());
            stacks::callers(&slow, preempt, regs, UserPart::Held(outer.as_ref()))
        })
        .flatten();
    let caller = match &chain {
        Some((chain, process)) => Caller::Chain(chain, *process),
        None => Caller::Innermost {
            own_softirq: context.level() == Level::Softirq && cpu.is_own_softirq(preempt),
        },
    };
    recorder.open_call(
        depth,
        site,
        context,
        caller,
        began.filter(|_| recorder.subtracts()),
        clock,
    );
    if let Some(began) = began.filter(|_| needs.stacks) {
        recorder.tables().unwinding.add(clock().wrapping_sub(began));
    }
    if cpu.is_suspending() {
        recorder.abandon_call(depth, clock());
        if recorder.scope().is_at(depth) {
            recorder.close_scope();
        }
        return false;
    }
    true
}

/// Records a function's first call on this CPU, or its shortest or longest so far.
#[cold]
#[inline(never)]
fn record_slowly(site: Site, total: u64, self_time: u64, subtracted: u64, tables: &CpuTables) {
    let call = Call {
        total,
        self_time,
        subtracted,
    };
    let Some((index, timer)) = tables.timings.find_or_add(site.key(0)) else {
        return tables.writer.losses.add(Loss::TableFull, 1);
    };
    timer.add_call(call);
    tables.add_subtracted(index, subtracted);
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
