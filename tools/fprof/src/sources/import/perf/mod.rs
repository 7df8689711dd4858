// SPDX-License-Identifier: MIT

//! The samples in `perf script` output.
//!
//! ```text
//! pool worker 812/815 [003] 5021.371902:     250000 cpu-clock:pppH:
//!         ffffffff8131b2c4 vfs_read+0x94 ([kernel.kallsyms])
//!                    f81fd read+0x4d (/usr/lib/x86_64-linux-gnu/libc.so.6)
//! ```
//!
//! inferno's collapser would drop modules and sample counts, and cut names at their parentheses.

mod event;
pub mod frame;
mod header;
mod sums;

use super::{is_digits, is_hex, with_next, Options, Parser};
use crate::model::{info, Profile};
use anyhow::{bail, ensure, Context, Result};
use event::Event;
use frame::Frame;
use header::{strip_late_fields, Header, ADDRESS_WIDTH};
use sums::{Sample, Sums};

/// What `perf script --header` says about the machine.
const ORIGIN: [(&str, &str); 4] = [
    ("hostname", info::HOST),
    ("os release", info::KERNEL),
    ("arch", info::ARCH),
    ("cmdline", info::COMMAND),
];
/// What the lines of `--show-task-events` and its like have.
const SIDEBAND: &str = "PERF_RECORD_";
/// Without a callchain, a short name is padded on the left.
const PADDED_COMM: &str = "     ";
const NO_FRAME: &str = "this is no whole frame; mend the text, or print it without -F brstackinsn";

/// The sample whose frames are being read.
#[derive(Default)]
struct Open {
    /// None if it is of another event.
    sample: Option<Sample>,
    is_timed: bool,
    /// The frame on its first line, which counts if no callchain follows.
    only_frame: Option<Frame>,
    /// Leaf first.
    frames: Vec<Frame>,
    /// Whether those are indented as perf does it, so that no other line can be one.
    is_indented: bool,
}

pub(super) struct Samples {
    sums: Sums,
    open: Option<Open>,
    has_ids: bool,
    /// With `-F ip,sym`, a sample has no first line.
    has_headers: Option<bool>,
}

/// Whether some line can only be from `perf script`, and not a folded stack.
pub(super) fn is_in(start: &[String]) -> bool {
    with_next(start).any(|(line, next)| {
        let header = Header::parse(line, true);
        let ends_in_weight = strip_late_fields(line)
            .split_whitespace()
            .skip(1)
            .last()
            .is_some_and(is_digits);
        let is_frame = is_indented_frame(line) && Frame::parse(line).is_some();
        let has_frames = header.frame.is_some() || header.event.is_some() && has_address(next);
        let is_header = header.seconds.is_some() || has_frames && !ends_in_weight;
        is_frame && !ends_in_weight || is_header && !header.task.contains(';')
    })
}

/// Whether the samples have a PID or a TID, even if its padding is gone.
fn has_ids(start: &[String]) -> bool {
    let has_padded_frames = start.iter().any(|line| line.starts_with("\t "));
    with_next(start).all(|(line, next)| {
        let header = Header::parse(line, true);
        // Source lines are followed by frames too.
        let starts_callchain = is_indented_frame(next) && !line.starts_with([' ', '\t']);
        let is_header = header.seconds.is_some() || header.frame.is_some() || starts_callchain;
        let has_padding = has_padded_frames || line.starts_with(PADDED_COMM);
        let has_id = header.has_id && !(header.is_id_short && has_padding);
        has_id || !is_header || has_address(line) || header.task.is_empty()
    })
}

impl Samples {
    pub fn new(options: &Options, start: &[String]) -> Result<Self> {
        ensure!(
            options.unit.is_none(),
            "perf's samples have periods of their own; leave out --unit"
        );
        Ok(Self {
            sums: Sums::new(options),
            open: None,
            has_ids: has_ids(start),
            has_headers: None,
        })
    }

    fn begin(&mut self, header: Option<&Header<'_>>) -> Result<&mut Open> {
        self.end();
        ensure!(
            *self.has_headers.get_or_insert(header.is_some()) == header.is_some(),
            "some frames lack the first line of their sample; \
             check that the text is not cut, and has no empty lines within a callchain"
        );
        let none = Header::default();
        let header = header.unwrap_or(&none);
        let only_frame = header.frame.map(|f| Frame::parse(f).context(NO_FRAME));
        Ok(self.open.insert(Open {
            only_frame: only_frame.transpose()?,
            sample: self.sums.admit(header),
            is_timed: header.seconds.is_some(),
            ..Open::default()
        }))
    }

    fn end(&mut self) {
        let Some(mut open) = self.open.take() else {
            return;
        };
        if open.frames.is_empty() {
            open.frames.extend(open.only_frame);
        }
        if let Some(sample) = open.sample {
            self.sums.add(sample, open.frames);
        }
    }

    fn comment(&mut self, text: &str) {
        let (name, value) = text.split_once(" : ").unwrap_or_default();
        if let Some((_, key)) = ORIGIN.iter().find(|(known, _)| *known == name.trim()) {
            self.sums.profile.info.set(key, value.trim());
        }
    }

    fn indented_frame(&mut self, line: &str) -> Result<bool> {
        let frame = Frame::parse(line);
        let open = match &mut self.open {
            Some(open) => open,
            None if frame.is_some() => self.begin(None)?,
            None => return Ok(false),
        };
        open.frames.push(frame.context(NO_FRAME)?);
        open.is_indented = true;
        Ok(true)
    }

    /// Takes `line` for a part of the open sample, if it can be one.
    fn continues(&mut self, line: &str, header: &Header<'_>) -> Result<bool> {
        let Some(open) = self.open.as_mut().filter(|_| header.seconds.is_none()) else {
            return Ok(false);
        };
        let takes_any_frame = open.only_frame.is_none() && !open.is_indented;
        if takes_any_frame && has_address(line) && !line.trim_end().ends_with(':') {
            open.frames.push(Frame::parse(line).context(NO_FRAME)?);
            return Ok(true);
        } else if header.frame.is_some() && header.is_padded {
            return Ok(false);
        }
        let source = strip_late_fields(line);
        let frame = open.frames.last_mut().or(open.only_frame.as_mut());
        if source.is_empty() {
            // These fields take the place of the empty line.
            self.end();
            return Ok(true);
        }
        Ok(frame.is_some_and(|frame| frame.add_source(source)))
    }

    /// Takes `line` for the start of a sample, unless it may as well be a title or a prompt.
    fn starts(&mut self, line: &str, header: &Header<'_>, next: &str) -> Result<bool> {
        if header.frame.is_some() && header.seconds.is_some() {
            return self.begin(Some(header)).map(|_| true);
        }
        let is_labelled = header.seconds.is_some() || header.event.is_some() && header.has_id;
        // Below a title, a padded address is a sample of its own.
        let has_field = header.has_id || header.event.is_some();
        let takes_any_frame = is_labelled || has_field && !next.starts_with(' ');
        let has_callchain = is_indented_frame(next) || takes_any_frame && has_address(next);
        let has_text = header.event.is_some_and(Event::is_tracepoint);
        if header.frame.is_none() && !has_callchain && !has_text && names_file(line) {
            bail!("the frame has no address that stands out; keep the spaces that perf prints");
        }
        let is_sure = header.seconds.is_some() || is_labelled && header.is_padded;
        if !(is_sure || has_callchain || header.frame.is_some()) {
            return Ok(false);
        }
        let is_inside_callchain = self.open.as_ref().is_some_and(|open| open.is_timed);
        ensure!(is_labelled || !is_inside_callchain, NO_FRAME);
        self.begin(Some(header))?;
        Ok(true)
    }
}

impl Parser for Samples {
    fn line(&mut self, line: &str, next: &str) -> Result<bool> {
        if line.trim_start().is_empty() {
            self.end();
            return Ok(true);
        } else if is_indented_frame(line) {
            return self.indented_frame(line);
        }
        let header = Header::parse(line, self.has_ids);
        match line.as_bytes()[0] {
            b'#' if header.seconds.is_none() => self.comment(&line[1..]),
            // `-F +srccode`.
            b'|' if header.seconds.is_none() => {}
            _ if self.continues(line, &header)? => {}
            _ if line.contains(SIDEBAND) => self.end(),
            _ => return self.starts(line, &header, next),
        }
        Ok(true)
    }

    fn finish(mut self: Box<Self>) -> Result<Profile> {
        self.end();
        self.sums.finish()
    }
}

/// Whether a line starts with a tab, or with an address that ends where a tab would put it.
fn is_indented_frame(line: &str) -> bool {
    let text = line.trim_start_matches(' ');
    if text.starts_with('\t') {
        return !text.trim_start().is_empty();
    }
    let address = text.split(' ').next().unwrap_or(text);
    line.len() - text.len() + address.len() > ADDRESS_WIDTH && is_hex(address)
}

fn has_address(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(is_hex)
}

fn names_file(line: &str) -> bool {
    let file = frame::split_file(line.trim_end()).map_or("", |(_, file)| file);
    file.starts_with(['/', '['])
}
