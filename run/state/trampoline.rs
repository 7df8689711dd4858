// SPDX-License-Identifier: GPL-2.0

//! The fast paths of the hooks on entries alone. They open and close with the other.
//!
//! The trampolines on x86-64 follow these pointers without a test. So they are never cleared, but
//! point to something in which every call misses.

use super::tables::CpuTables;
use crate::{
    profile::{trail::Trail, trampoline::Counters},
    sys::{
        cpu::{CpuId, PreemptOff},
        rcu::PerCpuRcuPtr,
    },
};

#[cfg(CONFIG_X86)]
use crate::profile::record::Counter;
#[cfg(CONFIG_X86)]
crate::global_asm_for_trampolines!();

static NO_COUNTERS: Counters = Counters::NONE;
// SAFETY: A `Trail` is `FromZeros`.
static NO_TRAIL: Trail = unsafe { core::mem::zeroed() };

// SAFETY: No other pointer has this index.
static TRAIL: PerCpuRcuPtr<Trail, 3> = unsafe { PerCpuRcuPtr::new() };
// SAFETY: As above.
static COUNTERS: PerCpuRcuPtr<Counters, 4> = unsafe { PerCpuRcuPtr::new() };

/// Must come before the first [`close_on`], and that before a trampoline's first call on the CPU.
pub(super) fn prepare() {
    NO_TRAIL.clear();
}

#[inline(always)]
pub(super) fn trail(preempt: &PreemptOff) -> Option<&Trail> {
    TRAIL.get(preempt)
}

/// # Safety
///
/// Both must stay valid until this CPU's path has been closed, and a grace period has passed.
#[inline(always)]
pub(super) unsafe fn open(preempt: &PreemptOff, tables: &CpuTables, trail: Option<&Trail>) {
    // SAFETY: The caller promises that, which covers the slots too. The trampolines are readers.
    unsafe {
        match trail {
            Some(trail) => {
                trail.point_to(&tables.call_tree);
                TRAIL.set(preempt, trail);
            }
            None => COUNTERS.set(preempt, &tables.counters),
        }
    }
}

#[inline(always)]
pub(super) fn close(preempt: &PreemptOff) {
    // SAFETY: They are static.
    unsafe {
        COUNTERS.set(preempt, &NO_COUNTERS);
        TRAIL.set(preempt, &NO_TRAIL);
    }
}

pub(super) fn close_on(cpu: CpuId) {
    // SAFETY: They are static.
    unsafe {
        COUNTERS.of(cpu).set(Some(&NO_COUNTERS));
        TRAIL.of(cpu).set(Some(&NO_TRAIL));
    }
}
