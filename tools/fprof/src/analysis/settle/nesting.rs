// SPDX-License-Identifier: MIT

//! Making the events of a kept call lie within each other, by depth and by time alike.

use crate::model::kept::Call;
use crate::model::Symbols;

/// Moves events as little as that takes. Their order and their durations stay.
pub(super) fn repair(call: &mut Call, symbols: &Symbols) {
    lift_strays(call, symbols);
    fit_starts(call);
}

/// A wait or an interrupt that comes between a hook's steps can have the depth of a call that had
/// ended. It shows by being far longer than that call.
fn lift_strays(call: &mut Call, symbols: &Symbols) {
    let (mut parents, ends, events) = (call.parents(), call.ends(), &mut call.events);
    for index in 1..events.len() {
        let (event, mut parent) = (events[index], parents[index].unwrap_or(0));
        let can_stray = event.is_interrupt || symbols[event.symbol].is_off_cpu();
        let had_ended = |caller: usize| {
            let durations = events[caller].duration_ns.zip(event.duration_ns);
            ends[caller] == ends[index] && durations.is_some_and(|(outer, own)| outer < own / 2)
        };
        while let Some(above) = parents[parent].filter(|_| can_stray && had_ended(parent)) {
            parent = above;
        }
        parents[index] = Some(parent);
        events[index].depth = events[parent].depth + 1;
    }
}

/// The hooks' cost is taken out at returns, so a start is less exact than a duration.
fn fit_starts(call: &mut Call) {
    let parents = call.parents();
    let duration = |index: usize, call: &Call| call.events[index].duration_ns;
    // For each event: the time that its remaining callees need, and when the next may begin.
    let (mut needed, mut free) = (vec![0u64; parents.len()], vec![0u64; parents.len()]);
    for (index, parent) in parents.iter().enumerate() {
        if let Some((parent, ns)) = parent.zip(duration(index, call)) {
            needed[parent] = needed[parent].saturating_add(ns);
        }
    }
    call.events[0].start_ns = 0;
    for (index, parent) in parents.into_iter().enumerate() {
        let Some(parent) = parent else { continue };
        let caller_ns = duration(parent, call).unwrap_or(u64::MAX);
        let end = call.events[parent].start_ns.saturating_add(caller_ns);
        let latest = end.saturating_sub(needed[parent]);
        let event = &mut call.events[index];
        event.start_ns = event.start_ns.min(latest).max(free[parent]);

        let ns = event.duration_ns.unwrap_or(0);
        needed[parent] = needed[parent].saturating_sub(ns);
        (free[index], free[parent]) = (event.start_ns, event.start_ns.saturating_add(ns));
    }
}
