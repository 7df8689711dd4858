// SPDX-License-Identifier: MIT

//! Callchains that other tools have written as text.
//!
//! The text is read a line at a time, so memory follows the number of distinct paths.

mod bpf;
mod folded;
mod guess;
mod lines;
mod perf;
mod tally;

use crate::model::{Mode, Profile, Setting};
use crate::output::note;
use crate::text::shorten;
use anyhow::{ensure, Context, Result};
use lines::Lines;
use std::io::Read;

/// The format is guessed from at most this many lines.
const PROBE_LINES: usize = 1000;
const NS_PER_SECOND: f64 = 1e9;
const UNKNOWN: &str = "[unknown]";

/// A kind of text.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// A line per path: frames joined by semicolons, root first, and a weight
    #[value(alias = "collapsed")]
    Folded,
    /// The output of `perf script`
    #[value(alias = "perf-script")]
    Perf,
    /// A map that bpftrace has printed, with stacks in its keys
    Bpftrace,
    /// A frame per line and then a number, as from bcc's profile, offcputime and stackcount
    Bcc,
}

/// What the weights of stacks count.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Unit {
    /// Nanoseconds, as from `fprof export`
    Ns,
    /// Microseconds, as from bcc's offcputime
    Us,
    /// Milliseconds
    Ms,
    /// Seconds
    S,
}

/// What the text itself may not say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Its format.
    pub format: Option<Format>,
    /// The rate at which its samples were taken.
    pub sample_hz: Option<u32>,
    /// The unit of weights that are times.
    pub unit: Option<Unit>,
    /// Which of perf's events or bpftrace's maps to take.
    pub event: Option<String>,
}

/// Takes the lines of one format.
trait Parser {
    /// Returns whether `line` meant anything in this format. `next` is the one below it.
    fn line(&mut self, line: &str, next: &str) -> Result<bool>;

    fn finish(self: Box<Self>) -> Result<Profile>;
}

/// Reads text of any [`Format`] into a sampled profile.
pub fn read(input: impl Read, options: &Options) -> Result<Profile> {
    let mut lines = Lines::new(input);
    let start = lines.peek(PROBE_LINES)?;
    let format = options.format.map_or_else(|| guess::format(&start), Ok)?;
    let mut parser: Box<dyn Parser> = match format {
        Format::Folded => Box::new(folded::Stacks::new(options)?),
        Format::Perf => Box::new(perf::Samples::new(options, &start)?),
        Format::Bpftrace => Box::new(bpf::bpftrace::Maps::new(options)),
        Format::Bcc => Box::new(bpf::bcc::Stacks::new(options)?),
    };

    let (mut skipped, mut first_skipped) = (0u64, None);
    let (mut line, mut next, mut number) = (String::new(), String::new(), 0u64);
    let mut has_next = lines.read(&mut next)?;
    while has_next {
        std::mem::swap(&mut line, &mut next);
        (has_next, number) = (lines.read(&mut next)?, number + 1);
        let quote = || format!("line {number}, '{}'", shorten(line.trim(), 60));
        if !parser.line(&line, &next).with_context(quote)? {
            skipped += 1;
            first_skipped.get_or_insert_with(quote);
        }
    }
    let mut profile = parser.finish()?;
    ensure!(
        profile.cpus.values().any(|cpu| !cpu.samples.is_empty()),
        "no stacks found{}; expected lines such as `main;work 12`, or the stacks that \
         `perf script`, bpftrace or bcc print",
        first_skipped.map_or(String::new(), |first| format!(" in or after {first}"))
    );
    if let Some(first) = first_skipped {
        note(format_args!(
            "lines that are no stacks were passed over: {skipped}, from {first}"
        ));
    }
    profile.info.set(Setting::Mode, Mode::Sample);
    Ok(profile)
}

/// Returns each of `lines` with the one below it.
fn with_next(lines: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let lines = lines.iter().map(String::as_str);
    lines.clone().zip(lines.skip(1).chain([""]))
}

fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(word: &str) -> bool {
    (1..=16).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
