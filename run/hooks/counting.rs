// SPDX-License-Identifier: GPL-2.0

//! `count` mode.

use crate::{
    profile::{loss::Loss, site::Site},
    run::{
        functions::site_at,
        links::{COUNTING, CURRENT},
    },
    sys::{cpu::PinGuard, hook::CallHook},
};

pub(super) struct Counting;

impl CallHook for Counting {
    #[inline(always)]
    fn call(pin: PinGuard, address: usize) {
        let site = site_at(address);
        let buffers = COUNTING.get(&pin);
        match buffers.and_then(|buffers| buffers.counters.find(site.key(0))) {
            Some((_, counter)) => counter.hit(),
            None => count_slowly(pin, site),
        }
    }
}

/// Takes the guard, so that the fast path can end by jumping here.
#[cold]
#[inline(never)]
fn count_slowly(pin: PinGuard, site: Site) {
    let Some(cpu) = CURRENT.get(&pin).filter(|cpu| cpu.admits(&pin)) else {
        return;
    };
    let buffers = cpu.buffers.get(&pin);
    if let Some(buffers) = buffers.filter(|_| cpu.is_steady(&pin)) {
        // SAFETY: Buffers are freed only after `wait_for_hooks`, which clears the link.
        unsafe { COUNTING.set(&pin, buffers) };
    }
    match buffers.and_then(|buffers| buffers.counters.find_or_add(site.key(0))) {
        Some((_, counter)) => counter.hit(),
        None => cpu.losses.add(Loss::TableFull, 1),
    }
}
