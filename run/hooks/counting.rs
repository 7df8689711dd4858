// SPDX-License-Identifier: GPL-2.0

//! Counting calls from their entries alone.

use crate::{
    profile::{loss::Loss, site::Site},
    run::{
        state::{fast_path, CpuState, CpuTables, SlowPath},
        symbols::site_at,
    },
    sys::{cpu::PreemptGuard, hook::CallHook},
};

pub(super) struct Counting;

impl CallHook for Counting {
    #[inline(always)]
    fn call(preempt: PreemptGuard, address: usize) {
        let site = site_at(address);
        match fast_path::tables(&preempt).and_then(|tables| tables.counts.find(site.key(0))) {
            Some((_, counter)) => counter.hit(),
            None => count_slowly(preempt, site),
        }
    }
}

/// Takes the guard, so that the fast path can end in a tail call of this.
#[cold]
#[inline(never)]
fn count_slowly(preempt: PreemptGuard, site: Site) {
    let Some(cpu) = CpuState::get(&preempt).filter(|cpu| cpu.admits(&preempt)) else {
        return;
    };
    let slow = SlowPath::enter(cpu, &preempt);
    slow.open_fast_path(None);
    add_hit(cpu, slow.tables(), site);
}

#[inline(always)]
pub(super) fn add_hit(cpu: &CpuState, tables: Option<&CpuTables>, site: Site) {
    match tables.and_then(|tables| tables.counts.find_or_add(site.key(0))) {
        Some((_, counter)) => counter.hit(),
        None => cpu.losses().add(Loss::TableFull, 1),
    }
}
