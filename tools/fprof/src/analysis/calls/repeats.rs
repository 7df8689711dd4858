// SPDX-License-Identifier: MIT

//! The events of a call in order, with the rounds of each loop folded into one.

use super::Story;
use crate::model::kept::children;
use foldhash::HashMap;

/// The most calls in a round of a loop that is found. Each costs a pass over the events.
const LONGEST_ROUND: usize = 32;

/// One event, or several alike; or the head of a loop of several.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Step {
    /// The event, or the first of the loop.
    pub event: usize,
    /// Whether it is the head of a loop, whose body is one level deeper.
    pub is_loop: bool,
    /// The calls and loops that it is within.
    pub level: usize,
    /// How often it comes in a row.
    pub times: usize,
    /// The time of all of those, in all rounds of the loops around it.
    pub duration_ns: Option<u64>,
}

/// Returns the steps of `story` in order, down to the events `levels` deep.
pub fn steps(story: &Story, levels: usize, fold: bool) -> Vec<Step> {
    let (events, ends) = (&story.call.events, story.call.ends());
    let shapes = match fold {
        true => shapes(story, &ends, levels),
        false => (0..events.len()).collect(),
    };
    let mut durations: Vec<_> = events.iter().map(|event| event.duration_ns).collect();
    let add = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
    let call = |event, level, times, durations: &[Option<u64>]| Step {
        event,
        is_loop: false,
        level,
        times,
        duration_ns: durations[event],
    };
    let shows_callees = |event: usize| events[event].depth as usize + 1 < levels;
    let after = |event: usize| match shows_callees(event) {
        true => event + 1,
        false => ends[event],
    };
    let shown_of = |event: usize| {
        let end = ends[event];
        std::iter::successors(Some(event), move |at| {
            Some(after(*at)).filter(|at| *at < end)
        })
    };

    let (mut steps, mut pending) = (Vec::new(), vec![call(0, 0, 1, &durations)]);
    while let Some(step) = pending.pop() {
        steps.push(step);
        if step.is_loop || !shows_callees(step.event) {
            continue;
        }
        let callees: Vec<_> = children(&ends, step.event).collect();
        let (mut rest, mut below, level) = (&callees[..], Vec::new(), step.level + 1);
        while !rest.is_empty() {
            let (length, times) = longest_loop(rest, &shapes);
            let (body, later) = rest[..length * times].split_at(length);
            for (first, other) in body.iter().cycle().zip(later) {
                for (to, from) in shown_of(*first).zip(shown_of(*other)) {
                    durations[to] = add(durations[to], durations[from]);
                }
            }
            if let [only] = body {
                below.push(call(*only, level, times, &durations));
            } else {
                below.push(Step {
                    is_loop: true,
                    duration_ns: body.iter().map(|e| durations[*e]).fold(Some(0), add),
                    ..call(body[0], level, times, &durations)
                });
                below.extend(body.iter().map(|e| call(*e, level + 1, 1, &durations)));
            }
            rest = &rest[length * times..];
        }
        pending.extend(below.into_iter().rev());
    }
    steps
}

/// Numbers the events so that those are equal that look the same, down to `levels`.
fn shapes(story: &Story, ends: &[usize], levels: usize) -> Vec<usize> {
    let events = &story.call.events;
    let (mut shapes, mut known) = (vec![0; events.len()], HashMap::default());
    for (index, event) in events.iter().enumerate().rev() {
        let shown = children(ends, index).filter(|_| event.depth as usize + 1 < levels);
        let callees: Vec<_> = shown.map(|callee| shapes[callee]).collect();
        let marks = (event.is_interrupt, story.origin() == Some(index));
        let look = (
            event.symbol,
            story.has_error(event).then_some(event.errno),
            marks,
            callees,
        );
        shapes[index] = *known.entry(look).or_insert(index);
    }
    shapes
}

/// Returns the length and the rounds of the loop that covers most of the start of `events`.
fn longest_loop(events: &[usize], shapes: &[usize]) -> (usize, usize) {
    let mut best = (1, 1);
    for length in 1..=LONGEST_ROUND.min(events.len() / 2) {
        let pairs = events.iter().zip(&events[length..]);
        let alike = pairs.take_while(|(a, b)| shapes[**a] == shapes[**b]);
        let times = 1 + alike.count() / length;
        // Two calls twice would take as many lines folded.
        let is_worth_it = length == 1 || length * (times - 1) > 2;
        if is_worth_it && length * times > best.0 * best.1 {
            best = (length, times);
        }
    }
    best
}
