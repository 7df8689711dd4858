// SPDX-License-Identifier: MIT

//! The stacks of bcc's and libbpf-tools' `profile`, `offcputime` and `stackcount`.
//!
//! ```text
//!     vfs_read
//!     entry_SYSCALL_64_after_hwframe
//!     read
//!     -                app (4100)
//!         40
//! ```

use super::{Frame, Side};
use crate::model::{Profile, Symbol, SymbolKind};
use crate::sources::import::tally::{Amount, Tally};
use crate::sources::import::{is_digits, with_next, Options, Parser, Unit, UNKNOWN};
use anyhow::{ensure, Result};

/// With `-d`, this line follows the kernel's frames.
const DELIMITER: &str = "--";
/// An address that perf prints ends further to the right than a count does.
const WIDEST_COUNT: usize = 16;
const NO_COUNT: &str = "a stack has no count below it; check that the text is not cut";

pub struct Stacks {
    options: Options,
    tally: Tally,
    /// The side of all frames, if the title names only one.
    side: Option<Side>,
    /// The lines of the stack that is being read.
    lines: Vec<String>,
}

/// Whether some frame or task has a count below it.
pub fn is_in(start: &[String]) -> bool {
    let mut pairs = with_next(start).zip(with_next(start).skip(1));
    pairs.any(|((above, line), (_, below))| {
        let is_count = line.starts_with(' ') && is_digits(line.trim());
        let is_frame = above.starts_with(' ') && !above.contains(';');
        is_count
            && is_frame
            && above.contains(char::is_alphabetic)
            && line.trim_end().len() <= WIDEST_COUNT
            && below.trim().is_empty()
    })
}

impl Stacks {
    pub fn new(options: &Options) -> Result<Self> {
        ensure!(
            options.event.is_none(),
            "bcc's stacks name no event; leave out --event"
        );
        Ok(Self {
            options: options.clone(),
            tally: Tally::default(),
            side: None,
            lines: Vec::new(),
        })
    }

    /// Takes what a tool says about its numbers before it starts, where the user has not.
    fn title(&mut self, line: &str) -> bool {
        let options = &mut self.options;
        if options.unit.is_none() && options.sample_hz.is_none() {
            let before = line.split_once(" Hertz").map(|(before, _)| before);
            let hz = before.and_then(|text| text.rsplit(' ').next()?.parse().ok());
            options.sample_hz = hz.filter(|hz| *hz > 0);
            options.unit = line.contains(" time (us)").then_some(Unit::Us);
        }
        for (words, side) in [
            ("by kernel stack", Side::Kernel),
            ("by user stack", Side::User),
        ] {
            self.side = self.side.or(line.contains(words).then_some(side));
        }
        ["Sampling at ", "Tracing ", "Detaching"]
            .iter()
            .any(|start| line.starts_with(start))
    }

    fn add(&mut self, count: Amount) {
        let mut lines = &self.lines[..];
        let task = lines.last().and_then(|line| task_of(line));
        lines = &lines[..lines.len() - usize::from(task.is_some())];

        let delimiter = lines.iter().position(|line| line == DELIMITER);
        let frames = lines.iter().filter(|line| *line != DELIMITER);
        let frames: Vec<_> = frames.map(|line| Frame::parse(line)).collect();
        let entry = frames.iter().rposition(|f| f.side == Some(Side::Kernel));
        let in_kernel = match self.side {
            Some(Side::Kernel) => frames.len(),
            Some(Side::User) => 0,
            None => delimiter.or(entry.map(|at| at + 1)).unwrap_or(0),
        };
        let symbols = frames.iter().enumerate().rev().map(|(at, frame)| {
            let side = if at < in_kernel {
                Side::Kernel
            } else {
                Side::User
            };
            side.symbol(frame.name)
        });
        let root = task.or(frames.is_empty().then_some(UNKNOWN));
        let root = root.map(|name| Symbol::new(SymbolKind::Task, name));
        let path = root.into_iter().chain(symbols);
        let path: Vec<_> = path.map(|symbol| self.tally.intern(symbol)).collect();
        self.tally.add(path, count);
        self.lines.clear();
    }
}

impl Parser for Stacks {
    fn line(&mut self, line: &str, next: &str) -> Result<bool> {
        let text = line.trim();
        ensure!(
            !text.starts_with("waker:") && !text.starts_with("target:"),
            "this has the stacks of wakers; have the tool fold them with -f"
        );
        if text.is_empty() || !line.starts_with(char::is_whitespace) {
            ensure!(self.lines.is_empty(), NO_COUNT);
            return Ok(text.is_empty() || self.title(text));
        }
        let is_last = next.trim().is_empty() || !next.starts_with(char::is_whitespace);
        match is_digits(text) || is_last && text.starts_with(|c: char| c.is_ascii_digit()) {
            true => self.add(Amount::parse(text)?),
            false => self.lines.push(text.into()),
        }
        Ok(true)
    }

    fn finish(self: Box<Self>) -> Result<Profile> {
        ensure!(self.lines.is_empty(), NO_COUNT);
        self.tally.finish(&self.options)
    }
}

/// Finds the name in `- NAME (PID)`, or in stackcount's `NAME [PID]`.
fn task_of(line: &str) -> Option<&str> {
    let (name, pid) = match line.strip_prefix("- ") {
        Some(task) => task.strip_suffix(')')?.rsplit_once(" (")?,
        None => line.strip_suffix(']')?.rsplit_once(" [")?,
    };
    // Some releases print the name as Python's bytes.
    let name = name.trim();
    let bytes = name.strip_prefix("b'").and_then(|n| n.strip_suffix('\''));
    is_digits(pid).then_some(bytes.unwrap_or(name))
}
