// SPDX-License-Identifier: GPL-2.0

//! The per-CPU links through which hooks find a run.
//!
//! A hook's fast path follows [`COUNTING`] or [`TIMING`], and asks nothing else. Whatever could
//! change the answer clears them: a task switch, a move between control groups, a sample, the stop.
//! The next call then takes the slow path, which decides afresh and sets them again.

use super::{buffers::Buffers, cpu::Cpu, frames::Frames};
use crate::sys::{
    cpu::{self, CpuId, Pinned},
    link::CpuLink,
};

/// Set for as long as there is a run.
// SAFETY: Each of the three links has its own index.
pub(super) static CURRENT: CpuLink<Cpu, 0> = unsafe { CpuLink::new() };
/// Set in `count` mode while every call on the CPU counts, and goes into these buffers.
// SAFETY: As above.
pub(super) static COUNTING: CpuLink<Buffers, 1> = unsafe { CpuLink::new() };
/// Set in the timed modes while every call on the CPU counts, and is in these frames.
// SAFETY: As above.
pub(super) static TIMING: CpuLink<Frames, 2> = unsafe { CpuLink::new() };

/// Sends this CPU's next call down the slow path.
#[inline(always)]
pub(super) fn close_fast_paths(pin: &Pinned) {
    COUNTING.clear(pin);
    TIMING.clear(pin);
}

/// Sends the next call on every CPU down the slow path, unless that is just opening the fast one.
pub(super) fn close_all_fast_paths() {
    for cpu in CpuId::possible() {
        COUNTING.of(cpu).clear();
        TIMING.of(cpu).clear();
    }
}

/// Waits until no hook uses what it could reach before the links to it were changed.
pub(super) fn wait_for_hooks() {
    cpu::synchronize();
    // A slow path that was under way may have opened its fast path to the old target.
    close_all_fast_paths();
    cpu::synchronize();
}
