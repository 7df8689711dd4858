// SPDX-License-Identifier: MIT

//! Kept calls as JSON.

use crate::analysis::calls::{Finding, Story};
use crate::model::kept::{self, Call};
use crate::model::{Errno, Labels, SymbolId, Symbols};
use crate::text::write_json;
use crate::units::TimeOfDay;
use serde::Serialize;
use serde_json::{Number, Value};
use std::io::{self, Write};

#[derive(Serialize)]
struct Whole<'a> {
    function: &'a str,
    module: &'a str,
    duration_ns: u64,
    #[serde(flatten)]
    facts: Facts<'a>,
    typical_ns: Option<u64>,
    unusual: Vec<Unusual<'a>>,
    events: Vec<Event<'a>>,
}

/// What is known of a call besides its events.
#[derive(Serialize)]
pub(super) struct Facts<'a> {
    reasons: Vec<&'static str>,
    task: &'a str,
    pid: u32,
    thread: u32,
    cpu: u32,
    began: String,
    began_ns: u64,
    arguments: Vec<Argument<'a>>,
    result: Value,
    error: Option<String>,
    error_origin: Option<&'a str>,
    error_is_guess: bool,
    callchain: Vec<&'a str>,
    lost_events: u32,
}

#[derive(Serialize)]
struct Argument<'a> {
    name: &'a str,
    value: Value,
}

#[derive(Serialize)]
struct Unusual<'a> {
    path: Vec<&'a str>,
    caller: Option<&'a str>,
    extra_ns: u64,
    calls: u64,
    typical_calls: f64,
}

#[derive(Serialize)]
struct Event<'a> {
    function: &'a str,
    module: &'a str,
    depth: u32,
    start_ns: u64,
    duration_ns: Option<u64>,
    #[serde(flatten)]
    marks: Marks,
}

/// What sets an event apart from most.
#[derive(Serialize)]
pub(super) struct Marks {
    error: Option<String>,
    error_is_guess: bool,
    interrupt: bool,
}

impl Marks {
    pub(super) fn of(event: &kept::Event) -> Self {
        Self {
            error: error_of(event),
            error_is_guess: event.is_guess(),
            interrupt: event.is_interrupt,
        }
    }
}

fn error_of(event: &kept::Event) -> Option<String> {
    (event.errno != 0).then(|| Errno(event.errno).to_string())
}

/// Returns a number where the value is one, and null where it is hidden.
fn value_of(value: &kept::Value) -> Value {
    let typed = |text: &str| text.parse::<Number>().map_or(text.into(), Value::Number);
    value.text.as_deref().map_or(Value::Null, typed)
}

fn names<'a>(labels: &'a Labels, ids: &[SymbolId]) -> Vec<&'a str> {
    ids.iter().map(|id| &labels[*id]).collect()
}

impl<'a> Facts<'a> {
    pub(super) fn of(story: &'a Story, symbols: &'a Symbols, labels: &'a Labels) -> Self {
        let call = &story.call;
        let arguments = call.arguments().map(|argument| Argument {
            name: &argument.name,
            value: value_of(argument),
        });
        Self {
            reasons: story.reasons.iter().map(|reason| reason.name()).collect(),
            task: &symbols[call.task].name,
            pid: symbols[call.task].pid,
            thread: call.thread,
            cpu: call.cpu,
            began: TimeOfDay(call.began_ns).to_string(),
            began_ns: call.began_ns,
            arguments: arguments.collect(),
            result: call.result().map_or(Value::Null, value_of),
            error: error_of(call.own()),
            error_origin: story.origin().map(|at| &labels[call.events[at].symbol]),
            error_is_guess: story.is_origin_a_guess(),
            callchain: names(labels, &call.callchain),
            lost_events: call.lost,
        }
    }
}

fn events<'a>(call: &Call, symbols: &'a Symbols, labels: &'a Labels) -> Vec<Event<'a>> {
    let events = call.events.iter().map(|event| Event {
        function: &labels[event.symbol],
        module: symbols[event.symbol].module_name(),
        depth: event.depth,
        start_ns: event.start_ns,
        duration_ns: event.duration_ns,
        marks: Marks::of(event),
    });
    events.collect()
}

/// Writes an array with a line for each of `stories`.
pub fn write(
    mut out: impl Write,
    stories: &[Story],
    symbols: &Symbols,
    labels: &Labels,
) -> io::Result<()> {
    let unusual = |finding: &Finding| Unusual {
        path: names(labels, &finding.path),
        caller: finding.caller.map(|caller| &labels[caller]),
        extra_ns: finding.extra_ns,
        calls: finding.calls,
        typical_calls: finding.usual_calls,
    };
    write!(out, "[")?;
    for (index, story) in stories.iter().enumerate() {
        let function = story.call.own().symbol;
        let whole = Whole {
            function: &labels[function],
            module: symbols[function].module_name(),
            duration_ns: story.call.duration_ns(),
            facts: Facts::of(story, symbols, labels),
            typical_ns: story.usual.map(|usual| usual.duration_ns),
            unusual: story.findings.iter().map(unusual).collect(),
            events: events(&story.call, symbols, labels),
        };
        writeln!(out, "{}", if index == 0 { "" } else { "," })?;
        write_json(&mut out, &whole)?;
    }
    writeln!(out, "\n]")
}
