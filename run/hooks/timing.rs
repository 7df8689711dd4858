// SPDX-License-Identifier: GPL-2.0

//! `time` and `graph` mode.
//!
//! An entry only opens a frame. The return looks up the record and adds the hit and the time
//! together, so both are on one CPU wherever the call began.

use crate::{
    profile::{
        frames::{Call, Depth},
        histogram,
        loss::Loss,
        path::Context,
        site::{Marker, Site},
    },
    run::{
        buffers::Buffers,
        cpu::Cpu,
        frames::Frames,
        functions::site_at,
        links::{CURRENT, TIMING},
    },
    sys::{
        clock::Clock,
        cpu::{Interrupts, Level, Pinned},
        hook::{Return, ReturnHook},
    },
};

/// Calls this deep look for overruns when they return, so that `[lost]` goes below the right one.
/// The shadow stack overruns later than this even while several tracers keep data on it.
const NEARLY_TOO_DEEP: usize = 56;

/// The hook, compiled so that a run does not pay for what it does not use.
///
/// `GRAPH` keeps paths and `HISTOGRAM` buckets. `RAW` knows that the clock is the raw one, and
/// `PLAIN` that `graph_time` has its default.
pub(super) struct Timing<
    const GRAPH: bool,
    const HISTOGRAM: bool,
    const RAW: bool,
    const PLAIN: bool,
>;

impl<const GRAPH: bool, const HISTOGRAM: bool, const RAW: bool, const PLAIN: bool> ReturnHook
    for Timing<GRAPH, HISTOGRAM, RAW, PLAIN>
{
    #[inline(always)]
    fn enter(pin: &Pinned, address: usize, depth: usize) -> Return {
        let site = site_at(address);
        match Self::enter_quickly(pin, site, depth) {
            Some(()) => Return::Hook,
            None => enter_slowly(pin, site, depth),
        }
    }

    #[inline(always)]
    fn leave(pin: &Pinned, depth: usize) {
        let shallow = Depth::new(depth).filter(|_| !GRAPH || depth < NEARLY_TOO_DEEP);
        match shallow.and_then(|depth| Some((TIMING.get(pin)?, depth))) {
            Some((frames, depth)) => {
                Self::leave_frames(pin, frames, depth);
            }
            None => Self::leave_slowly(pin, depth),
        }
    }
}

impl<const GRAPH: bool, const HISTOGRAM: bool, const RAW: bool, const PLAIN: bool>
    Timing<GRAPH, HISTOGRAM, RAW, PLAIN>
{
    #[inline(always)]
    fn enter_quickly(pin: &Pinned, site: Site, depth: usize) -> Option<()> {
        let depth = Depth::new(depth)?;
        let frames = TIMING
            .get(pin)
            .filter(|frames| frames.stack.is_vacant(depth))?;
        if RAW && !GRAPH {
            frames.stack.enter_vacant(depth, site, Clock::raw_now);
            return Some(());
        }

        let buffers = frames.buffers.get(pin)?;
        if GRAPH {
            let context = Context(Interrupts::current().bits());
            let path = frames.path.get(pin)?;
            path.enter_known(&buffers.calls, depth, site, context)
                .then_some(())?;
        }
        frames
            .stack
            .enter_vacant(depth, site, || Self::now(pin, buffers));
        Some(())
    }

    #[inline(always)]
    fn now(pin: &Pinned, buffers: &Buffers) -> u64 {
        if RAW {
            Clock::raw_now()
        } else {
            buffers.options.clock.now(pin)
        }
    }

    /// A call that has begun ends in the profile, also if the task is no longer selected.
    #[cold]
    #[inline(never)]
    fn leave_slowly(pin: &Pinned, depth: usize) {
        let frames = CURRENT.get(pin).and_then(|cpu| cpu.frames(pin));
        if let Some((frames, depth)) = frames.zip(Depth::new(depth)) {
            if GRAPH && depth.index() >= NEARLY_TOO_DEEP {
                frames.note_overruns(pin, depth.index() + 1);
            }
            Self::leave_frames(pin, frames, depth);
        }
    }

    #[inline(always)]
    fn leave_frames(pin: &Pinned, frames: &Frames, depth: Depth) -> Option<()> {
        let buffers = frames.buffers.get(pin)?;
        let (site, mut call) = frames.stack.leave(depth, || Self::now(pin, buffers))?;
        if GRAPH {
            frames
                .path
                .get(pin)?
                .leave(&buffers.calls, depth, call.self_time);
        }
        if !PLAIN && !buffers.options.graph_time {
            call.total = call.self_time;
        }

        let timer = buffers.timers.find(site.key(0));
        if !timer.is_some_and(|(_, timer)| timer.add_ordinary(call)) {
            record_slowly(pin, frames, site, call);
        } else if HISTOGRAM {
            let key = bucket_key(buffers, site, call);
            match buffers.histograms.find(key) {
                Some((_, counter)) => counter.hit(),
                None => add_bucket_slowly(pin, frames, key),
            }
        }
        Some(())
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(pin: &Pinned, site: Site, depth: usize) -> Return {
    let Some(cpu) = CURRENT.get(pin).filter(|cpu| cpu.admits(pin)) else {
        return Return::Ignore;
    };
    let Some(frames) = cpu.frames(pin) else {
        cpu.losses.add(Loss::NoFrames, 1);
        return Return::Ignore;
    };
    let Some(depth) = Depth::new(depth) else {
        frames.lose_deep_calls(pin, cpu, depth, 1);
        return Return::Ignore;
    };
    open_frame(pin, cpu, frames, site, depth);
    Return::Hook
}

#[inline(always)]
fn open_frame(pin: &Pinned, cpu: &Cpu, frames: &Frames, site: Site, depth: Depth) {
    if cpu.is_steady(pin) {
        // SAFETY: The pool is freed only after `wait_for_hooks`, which clears the link.
        unsafe { TIMING.set(pin, frames) };
    }
    if frames.stack.site(depth).is_some() {
        cpu.losses.add(Loss::Recursion, 1);
    }

    if let Some((path, buffers)) = frames.path.get(pin).zip(frames.buffers.get(pin)) {
        let mut interrupts = Interrupts::current();
        if cpu.shared.interrupt_entry == Some(site) {
            interrupts = interrupts.with_hardirq();
        }
        let context = Context(interrupts.bits());
        if !path.enter(&buffers.calls, depth, site, context, root_of(interrupts)) {
            cpu.losses.add(Loss::Paths, 1);
        }
    }
    frames
        .stack
        .enter(depth, site, || cpu.shared.options.clock.now(pin));
}

#[inline(always)]
fn root_of(interrupts: Interrupts) -> Option<Marker> {
    match interrupts.level() {
        Level::Task => None,
        Level::Softirq => Some(Marker::Softirq),
        Level::Hardirq => Some(Marker::Hardirq),
        Level::Nmi => Some(Marker::Nmi),
    }
}

/// Records a function's first call on this CPU, or its shortest or longest so far.
#[cold]
#[inline(never)]
fn record_slowly(pin: &Pinned, frames: &Frames, site: Site, call: Call) {
    let Some(buffers) = frames.buffers.get(pin) else {
        return;
    };
    let Some((_, timer)) = buffers.timers.find_or_add(site.key(0)) else {
        return frames.lose(pin, Loss::TableFull, 1);
    };
    timer.add_call(call);
    if buffers.options.histogram {
        add_bucket_slowly(pin, frames, bucket_key(buffers, site, call.clamped()));
    }
}

#[inline(always)]
fn bucket_key(buffers: &Buffers, site: Site, call: Call) -> u64 {
    site.key(histogram::bucket_of(
        buffers.options.rate.to_ns_roughly(call.total),
    ))
}

#[cold]
#[inline(never)]
fn add_bucket_slowly(pin: &Pinned, frames: &Frames, key: u64) {
    match frames
        .buffers
        .get(pin)
        .and_then(|buffers| buffers.histograms.find_or_add(key))
    {
        Some((_, counter)) => counter.hit(),
        None => frames.lose(pin, Loss::Histogram, 1),
    }
}
