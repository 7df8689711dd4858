// SPDX-License-Identifier: MIT

//! Kept calls on a time line, in the Trace Event format of Chrome, Perfetto and speedscope.

use super::calls::{Facts, Marks};
use crate::analysis::calls::Story;
use crate::model::{Labels, Symbols};
use crate::text::{printable, write_json};
use serde::Serialize;
use serde_json::json;
use std::io::{self, Write};

/// The kernel's `PID_MAX_LIMIT`, from which ids can be made up.
const UNUSED_IDS: u32 = 1 << 22;

/// A row of the time line.
struct Track {
    pid: u32,
    thread: u32,
    /// What readers know it by.
    tid: u32,
    /// The earliest time of its next event.
    next_ns: u64,
}

#[derive(Serialize)]
struct Record<'a, T> {
    ph: char,
    name: &'a str,
    pid: u32,
    tid: u32,
    /// In microseconds.
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<T>,
}

struct Trace<'a, W> {
    out: W,
    separator: &'static str,
    symbols: &'a Symbols,
    labels: &'a Labels,
}

/// Writes `stories`, with time 0 at the beginning of the first.
pub fn write(
    mut out: impl Write,
    stories: &[Story],
    symbols: &Symbols,
    labels: &Labels,
) -> io::Result<()> {
    let mut stories = Vec::from_iter(stories);
    stories.sort_by_key(|story| story.call.began_ns);
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut trace = Trace {
        out,
        separator: "",
        symbols,
        labels,
    };
    let mut tracks: Vec<Track> = Vec::new();
    for story in &stories {
        let (task, thread) = (&symbols[story.call.task], story.call.thread);
        let start_ns = story.call.began_ns - stories[0].call.began_ns;
        let is_own = |track: &Track| (track.pid, track.thread) == (task.pid, thread);
        let free = tracks
            .iter()
            .position(|t| is_own(t) && t.next_ns <= start_ns);
        let index = free.unwrap_or(tracks.len());
        if free.is_none() {
            // The calls of one id can overlap, as those of the CPUs' idle tasks do.
            let made_up = tracks
                .iter()
                .any(is_own)
                .then_some(UNUSED_IDS + index as u32);
            tracks.push(Track {
                pid: task.pid,
                thread,
                tid: made_up.unwrap_or(thread),
                next_ns: 0,
            });
            for key in ["process_name", "thread_name"] {
                let name = json!({ "name": printable(&task.name) });
                trace.record('M', key, &tracks[index], 0, Some(name))?;
            }
        }
        trace.call(story, start_ns, &mut tracks[index])?;
    }
    writeln!(trace.out, "\n]}}")
}

impl<W: Write> Trace<'_, W> {
    /// Details go with the end of a call, since speedscope makes those of its beginning its name.
    fn call(&mut self, story: &Story, start_ns: u64, track: &mut Track) -> io::Result<()> {
        let (events, mut open) = (&story.call.events, Vec::<usize>::new());
        for index in 0..=events.len() {
            let depth = events.get(index).map_or(0, |event| event.depth as usize);
            for ended in open.drain(depth..).rev() {
                let event = &events[ended];
                let name = printable(&self.labels[event.symbol]);
                let end_ns = event
                    .start_ns
                    .saturating_add(event.duration_ns.unwrap_or(0));
                let at = track.advance(start_ns.saturating_add(end_ns));
                if ended == 0 {
                    let facts = Facts::of(story, self.symbols, self.labels);
                    self.record('E', &name, track, at, Some(facts))?;
                } else {
                    let marks = (event.errno != 0 || event.is_interrupt).then(|| Marks::of(event));
                    self.record('E', &name, track, at, marks)?;
                }
            }
            if let Some(event) = events.get(index) {
                let at = track.advance(start_ns.saturating_add(event.start_ns));
                let name = printable(&self.labels[event.symbol]);
                self.record('B', &name, track, at, None::<()>)?;
                open.push(index);
            }
        }
        Ok(())
    }

    fn record(
        &mut self,
        ph: char,
        name: &str,
        track: &Track,
        ns: u64,
        args: Option<impl Serialize>,
    ) -> io::Result<()> {
        writeln!(self.out, "{}", std::mem::replace(&mut self.separator, ","))?;
        let record = Record {
            ph,
            name,
            pid: track.pid,
            tid: track.tid,
            ts: ns as f64 / 1000.0,
            args,
        };
        write_json(&mut self.out, &record)
    }
}

impl Track {
    /// Returns `ns`, or the first free time after it: readers lose the order of equal times.
    fn advance(&mut self, ns: u64) -> u64 {
        let at = ns.max(self.next_ns);
        self.next_ns = at.saturating_add(1);
        at
    }
}
