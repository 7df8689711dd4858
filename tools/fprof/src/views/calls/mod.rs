// SPDX-License-Identifier: MIT

//! A kept call as text: a line that names it, what stands out, and then its events.

mod events;

pub use events::Detail;

use super::name::full_name;
use crate::analysis::calls::{Finding, Story};
use crate::model::kept::{Reason, Value};
use crate::model::{Errno, Labels, SymbolId, Symbols};
use crate::text::{fill, printable, shorten};
use crate::units::{Grouped, Time, TimeOfDay};

/// A name is on many lines, so a damaged file could make much of a long one.
const LONGEST_NAME: usize = 200;
/// A long chain of functions shows only this many at each of its ends.
const CHAIN_END: usize = 3;
const INDENT: &str = "  ";

/// One line about a call.
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The text, which is printable.
    pub text: String,
    /// The function that it is about.
    pub symbol: Option<SymbolId>,
    /// The lines that follow it with a higher level belong to it.
    pub level: usize,
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

/// Turns the stories of one profile into lines.
pub struct Teller<'a> {
    /// What the calls refer to.
    pub symbols: &'a Symbols,
    /// The names of those symbols.
    pub labels: &'a Labels,
    /// The columns that there are.
    pub width: Option<usize>,
}

impl Teller<'_> {
    /// Returns the call with its duration, its arguments and its result.
    pub fn headline(&self, story: &Story) -> String {
        let call = &story.call;
        let arguments = call.arguments();
        let arguments = arguments.map(|value| format!("{}={}", value.name, text_of(value)));
        let result = match (call.own().errno, call.result()) {
            (0, None) => String::new(),
            (0, Some(result)) => format!(" = {}", text_of(result)),
            _ => format!(" = {}", events::error_of(call.own())),
        };
        printable(&format!(
            "{} in {}({}){result}",
            Time(call.duration_ns()),
            self.name(call.own().symbol),
            Vec::from_iter(arguments).join(", ")
        ))
        .into()
    }

    /// Returns all that goes below the headline.
    pub fn lines(&self, story: &Story, detail: Detail) -> Vec<Line> {
        let mut lines = Vec::from_iter(self.error(story).into_iter().map(Line::from));
        lines.extend(self.comparison(story));
        lines.extend(self.circumstances(story).into_iter().map(Line::from));
        lines.push(Line::default());
        lines.extend(self.events(story, detail));
        if let Some(width) = self.width {
            for line in &mut lines {
                line.text = shorten(&line.text, width).into();
            }
        }
        lines
    }

    fn name(&self, id: SymbolId) -> String {
        shorten(&printable(&self.labels[id]), LONGEST_NAME).into()
    }

    fn name_with_module(&self, id: SymbolId) -> String {
        let name = full_name(&self.symbols[id], &self.labels[id], false);
        shorten(&name, LONGEST_NAME).into()
    }

    /// Returns `text` on as many indented lines as it takes.
    fn paragraph(&self, text: &str) -> Vec<String> {
        let room = self
            .width
            .map(|width| width.saturating_sub(2 * INDENT.len()));
        let lines = fill(text.split(' '), " ", room).into_iter().enumerate();
        let indent = |(index, line): (usize, String)| INDENT.repeat(1 + index.min(1)) + &line;
        lines.map(indent).collect()
    }

    fn error(&self, story: &Story) -> Vec<String> {
        let (events, path) = (&story.call.events, &story.error_path);
        let Some(origin) = story.origin() else {
            return Vec::new();
        };
        let mut text = format!(
            "{} began in {}",
            Errno(events[origin].errno),
            self.name(events[origin].symbol)
        );
        if origin != 0 {
            let callers = path[..path.len() - 1].iter();
            let callers = callers.map(|index| self.name(events[*index].symbol));
            text += &format!(", below {}", Vec::from_iter(callers).join(" > "));
        }
        if story.is_origin_a_guess() {
            text += "; that is a guess, for want of BTF";
        }
        if story.call.lost > 0 {
            text += "; or else in a call that was lost";
        }
        self.paragraph(&text)
    }

    fn comparison(&self, story: &Story) -> Vec<Line> {
        let paragraph =
            |text: &str| Vec::from_iter(self.paragraph(text).into_iter().map(Line::from));
        let Some(usual) = story.usual else {
            return match story.reasons.contains(&Reason::Slowest) {
                true => paragraph("The profile has no other calls to compare it with."),
                false => Vec::new(),
            };
        };
        let typical = format!(
            "the typical call ({}, the mean of {})",
            Time(usual.duration_ns),
            match usual.calls {
                1 => "1 other".into(),
                calls => format!("{} others", Grouped(calls)),
            }
        );
        if story.findings.is_empty() {
            return paragraph(&format!("Nothing took longer than in {typical}."));
        }
        let mut lines = paragraph(&format!("Unlike {typical}:"));
        lines.push(format!("{:>11}  {:>7}  {:>7}  Where", "Extra", "Calls", "Typical").into());
        lines.extend(story.findings.iter().map(|finding| self.finding(finding)));
        lines
    }

    fn finding(&self, finding: &Finding) -> Line {
        let mut names = finding.path.iter().map(|id| self.name(*id));
        let mut place = names.next().unwrap_or_default();
        if finding.has_lost_callees {
            place += ", with the calls that were lost";
        } else if !finding.is_extra_work && self.symbols[finding.path[0]].is_code() {
            place += " itself";
        }
        if let Some(caller) = finding.caller {
            place += &format!(" (in {})", self.name(caller));
        }
        let mut callees = Vec::from_iter(names);
        if callees.len() > 2 * CHAIN_END {
            callees.splice(CHAIN_END - 1..callees.len() - CHAIN_END, ["…".into()]);
        }
        place.extend(callees.iter().map(|name| format!(" > {name}")));
        let usual = match finding.usual_calls {
            0.0 => "0".into(),
            ..0.01 => "<0.01".into(),
            mean @ ..100.0 => format!("{mean:.2}"),
            mean => Grouped(mean.round() as u64).to_string(),
        };
        let extra = format!("+{}", Time(finding.extra_ns));
        Line {
            text: format!(
                "{extra:>11}  {:7}  {usual:>7}  {place}",
                Grouped(finding.calls)
            ),
            symbol: Some(finding.path[0]),
            level: 0,
        }
    }

    fn circumstances(&self, story: &Story) -> Vec<String> {
        let call = &story.call;
        let mut lines = self.paragraph(&format!(
            "Task {}, thread {}, on CPU {}, at {}",
            self.name(call.task),
            call.thread,
            call.cpu,
            TimeOfDay(call.began_ns)
        ));
        if !call.callchain.is_empty() {
            let frames = Vec::from_iter(call.callchain.iter().map(|frame| self.name(*frame)));
            lines.extend(self.paragraph(&format!("Called from {}", frames.join(" > "))));
        }
        lines
    }
}

fn text_of(value: &Value) -> &str {
    value.text.as_deref().unwrap_or("<hidden>")
}

/// Says what a reader cannot tell from the lines of `stories`.
pub fn legend(stories: &[Story]) -> Vec<String> {
    let has_guesses = stories.iter().any(|story| {
        let mut events = story.call.events.iter();
        events.any(|event| event.is_guess() && story.has_error(event))
    });
    let has_numbers = stories
        .iter()
        .any(|story| story.call.has_guessed_arguments());
    let lines = [
        (
            has_guesses,
            "? marks an errno that is a guess, as BTF does not have its function",
        ),
        (
            has_numbers,
            "arg1 to arg6 are registers with small numbers, and as arguments a guess",
        ),
    ];
    let lines = lines.into_iter().filter(|(is_needed, _)| *is_needed);
    lines.map(|(_, line)| line.into()).collect()
}
