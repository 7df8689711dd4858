// SPDX-License-Identifier: MIT

//! Narrowing the calls that were kept whole.

use super::sieve::Sieve;
use crate::model::kept::{Call, Event};
use crate::model::{SymbolId, Symbols};

impl Sieve {
    /// Whether `call` is of a chosen task, and has a chosen function above or within it.
    pub(super) fn admits(&self, call: &Call) -> bool {
        let (tasks, focus) = (self.tasks.as_ref(), self.focus.as_ref());
        tasks.is_none_or(|tasks| tasks[call.task.index()])
            && focus.is_none_or(|focus| call.frames().any(|frame| focus[frame.index()]))
    }

    /// Takes hidden frames out of `call`. The time of a wait goes with it.
    pub(super) fn narrow(&self, call: &mut Call, symbols: &Symbols) {
        let is_hidden = |id: SymbolId| self.hidden.as_ref().is_some_and(|all| all[id.index()]);
        call.callchain.retain(|frame| !is_hidden(*frame));

        let is_cut = |event: &Event| {
            symbols[event.symbol].is_off_cpu() && (self.on_cpu || is_hidden(event.symbol))
        };
        // The time that is cut before each event, and after the last one.
        let mut cut = vec![0u64];
        for event in &call.events {
            let ns = event.duration_ns.filter(|_| is_cut(event)).unwrap_or(0);
            cut.push(cut[cut.len() - 1].saturating_add(ns));
        }

        let (parents, ends) = (call.parents(), call.ends());
        // For each event, the depth of its callees, and whether they begin an interrupt for it.
        let mut below: Vec<(u32, bool)> = Vec::with_capacity(parents.len());
        call.events.retain_mut(|event| {
            let index = below.len();
            let (depth, inherited) = parents[index].map_or((0, false), |parent| below[parent]);
            let stays = index == 0 || !(is_cut(event) || is_hidden(event.symbol));
            let within = cut[ends[index]] - cut[index];
            event.depth = depth;
            event.is_interrupt |= inherited;
            event.start_ns = event.start_ns.saturating_sub(cut[index]);
            event.duration_ns = event.duration_ns.map(|ns| ns.saturating_sub(within));
            below.push((depth + u32::from(stays), event.is_interrupt && !stays));
            stays
        });
    }
}
