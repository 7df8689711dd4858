// SPDX-License-Identifier: MIT

//! The events of a kept call, in the manner of the `function_graph` tracer.

use super::{Line, Teller, INDENT};
use crate::analysis::calls::{steps, Step, Story};
use crate::model::kept::Event;
use crate::model::Errno;
use crate::units::{Grouped, Time};
use crate::views::table::MISSING;

/// Indentation starts again at the left after this many levels, or output would be quadratic.
const MOST_LEVELS: usize = 64;

/// How much of a call is shown.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// The levels of calls, of which the kept one is the first.
    pub levels: usize,
    /// Whether repeats are shown once.
    pub fold: bool,
}

impl Default for Detail {
    fn default() -> Self {
        Self {
            levels: usize::MAX,
            fold: true,
        }
    }
}

/// Returns the errno of `event` as the source has it, with a mark if it is a guess.
pub(super) fn error_of(event: &Event) -> String {
    let mark = if event.is_guess() { "?" } else { "" };
    format!("-{}{mark}", Errno(event.errno))
}

fn row(start: &str, duration: &str, level: usize, text: &str) -> String {
    let indent = INDENT.repeat(level % MOST_LEVELS);
    match level - level % MOST_LEVELS {
        0 => format!("{start:>11}  {duration:>8}  {indent}{text}"),
        hidden => format!("{start:>11}  {duration:>8}  +{hidden} {indent}{text}"),
    }
}

impl Teller<'_> {
    pub(super) fn events(&self, story: &Story, detail: Detail) -> Vec<Line> {
        let steps = steps(story, detail.levels, detail.fold);
        let mut lines = vec![Line::from(row("Start", "Duration", 0, "Function"))];
        for (index, step) in steps.iter().enumerate() {
            let next_level = steps.get(index + 1).map_or(0, |next| next.level);
            lines.push(self.step(story, step, next_level > step.level));
            lines.extend((next_level..step.level).rev().map(|level| Line {
                text: row("", "", level, "}"),
                symbol: None,
                level: level + 1,
            }));
        }
        if story.call.lost > 0 {
            let lost = Grouped(story.call.lost.into());
            let text = format!("/* {lost} later calls and waits had no room */");
            lines.push(row("", "", 0, &text).into());
        }
        lines
    }

    fn step(&self, story: &Story, step: &Step, opens: bool) -> Line {
        let event = &story.call.events[step.event];
        let times = format!("{} times", Grouped(step.times as u64));
        let text = if step.is_loop {
            format!("{times} {{")
        } else {
            let remarks = [
                event.is_interrupt.then(|| "interrupt".into()),
                (step.times > 1).then_some(times),
                story
                    .has_error(event)
                    .then(|| format!("= {}", error_of(event))),
                (story.origin() == Some(step.event)).then(|| "the error began here".into()),
                event
                    .duration_ns
                    .is_none()
                    .then(|| "its return was not seen".into()),
            ];
            let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(", ");
            let mut text = self.name_with_module(event.symbol);
            text += match opens {
                true => "() {",
                false if self.symbols[event.symbol].is_code() => "();",
                false => "",
            };
            match remarks.is_empty() {
                true => text,
                false => format!("{text}  /* {remarks} */"),
            }
        };
        let duration = step.duration_ns.map(|ns| Time(ns).to_string());
        let start = Time(event.start_ns).to_string();
        Line {
            text: row(
                &start,
                duration.as_deref().unwrap_or(MISSING),
                step.level,
                &text,
            ),
            symbol: (!step.is_loop).then_some(event.symbol),
            level: step.level,
        }
    }
}
