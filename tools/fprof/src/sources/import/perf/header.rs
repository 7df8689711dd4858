// SPDX-License-Identifier: MIT

//! The line that starts a sample, with whichever of its fields `perf script -F` has chosen.
//!
//! ```text
//! COMM PID/TID [CPU] MISC DATE CLOCK TIME: PERIOD EVENT: TEXT ADDRESS NAME (FILE) MORE
//! ```
//!
//! Nothing marks a number as an id, a period or an address but the width that perf pads it to.

use super::event::Event;
use crate::sources::import::{is_digits, is_hex};

/// The least columns of each field, with the space before it.
const ID_WIDTH: usize = 6;
const PERIOD_WIDTH: usize = 10;
pub const ADDRESS_WIDTH: usize = 17;
/// The columns that the TID in `PID/TID` is padded to, on its right.
const TID_WIDTH: usize = 7;
/// No period or id has this many digits and a letter, even if the padding is gone.
const LONG_ADDRESS: usize = 12;
/// The labels of fields that follow the frame.
const LATE_FIELDS: [&str; 5] = ["ABI:", "ilen:", "insn:", "IPC:", "=>"];

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    start: usize,
    /// Its length with the padding on its left.
    width: usize,
}

#[derive(Default)]
pub struct Header<'a> {
    pub task: &'a str,
    pub has_id: bool,
    /// Whether that is a digit or two without padding, as at the end of `pool 2`.
    pub is_id_short: bool,
    pub cpu: Option<u32>,
    pub seconds: Option<f64>,
    pub period: Option<u64>,
    pub event: Option<Event<'a>>,
    /// The only frame of a sample without a callchain.
    pub frame: Option<&'a str>,
    /// Whether an id or an address is padded as perf does it.
    pub is_padded: bool,
}

impl<'a> Header<'a> {
    /// Takes any line for a header. `has_ids` says what the 2 in `pool 2` is.
    pub fn parse(line: &'a str, has_ids: bool) -> Self {
        let words = words(line);
        let mut header = Self::default();
        let time = (0..).zip(&words).find_map(|(at, w)| Some((at, w.time()?)));
        let (task, mut rest) = words.split_at(time.map_or_else(|| task_end(&words), |t| t.0));
        if let Some((_, seconds)) = time {
            (header.seconds, rest) = (Some(seconds), &rest[1..]);
        }
        if let [period, after @ ..] = rest {
            if is_digits(period.text) && !period.is_address() {
                (header.period, rest) = (period.text.parse().ok(), after);
            }
        }
        if let Some(event) = rest.first().and_then(|word| word.text.strip_suffix(':')) {
            (header.event, rest) = (Some(Event::parse(event)), &rest[1..]);
        }
        header.read_task(line, task, has_ids);
        header.read_frame(line, rest);
        header
    }

    /// Reads from the right, since the name can hold anything.
    fn read_task(&mut self, line: &'a str, mut words: &[Word<'a>], has_ids: bool) {
        if let [before @ .., date, clock] = words {
            if date.is_numbers('-') && clock.is_numbers(':') {
                words = before;
            }
        }
        if let [before @ .., misc] = words {
            let follows_field = before
                .last()
                .is_some_and(|w| w.is_id() || w.cpu().is_some());
            if misc.is_misc() && (follows_field || line[misc.end()..].starts_with("   ")) {
                words = before;
            }
        }
        if let [before @ .., last] = words {
            self.cpu = last.cpu();
            words = self.cpu.map_or(words, |_| before);
        }
        if let [before @ .., id] = words {
            self.is_padded = id.is_id() && id.width >= ID_WIDTH;
            self.has_id = self.is_padded || id.is_id() && has_ids;
            self.is_id_short = self.has_id && id.width <= 3;
            words = if self.has_id { before } else { words };
        }
        self.task = span(line, words);
    }

    fn read_frame(&mut self, line: &'a str, words: &[Word<'a>]) {
        // Data addresses and weights are as wide as the frame's address, and come before it.
        let count = words
            .iter()
            .take_while(|word| !word.is_late_label())
            .count();
        let address = words[..count].iter().rposition(Word::is_address);
        self.is_padded |= address.is_some_and(|at| words[at].width >= ADDRESS_WIDTH);
        let has_text = self.event.is_some_and(Event::is_tracepoint);
        let is_unpadded_frame = !has_text && words.len() > 1 && is_hex(words[0].text);
        let start = address.or(is_unpadded_frame.then_some(0));
        self.frame = start.map(|start| span(line, without_late_fields(&words[start..])));
    }
}

/// Returns `line` without the fields that perf prints after a sample's last frame or source line.
pub fn strip_late_fields(line: &str) -> &str {
    let words = words(line);
    match words.first() {
        Some(first) if first.is_late_field() || first.is_page_size() => "",
        _ => span(line, without_late_fields(&words)),
    }
}

/// The first word stays in any case.
fn without_late_fields<'w, 'a>(words: &'w [Word<'a>]) -> &'w [Word<'a>] {
    let late = words.iter().skip(1).position(Word::is_late_field);
    let mut words = &words[..late.map_or(words.len(), |at| at + 1)];
    while words.len() > 1 && words[words.len() - 1].is_page_size() {
        words = &words[..words.len() - 1];
    }
    words
}

/// Finds where the period, the event, the cgroup or the frame starts in a line without a time.
fn task_end(words: &[Word<'_>]) -> usize {
    let is_event = |at: usize| {
        // As in `tmux: server`.
        let is_name = |next: &Word<'_>| {
            next.width == next.text.len() + 1 && !is_hex(next.text) && !next.text.contains('=')
        };
        words[at].text.ends_with(':') && !(at == 0 && words.get(1).is_some_and(is_name))
    };
    let is_end = |at: &usize| words[*at].is_address() || words[*at].is_cgroup() || is_event(*at);
    let end = (0..words.len()).find(is_end);
    let end = end.unwrap_or(words.len());
    let has_period = match &words[..end] {
        [.., last] if !is_digits(last.text) => false,
        [.., last] if last.width >= PERIOD_WIDTH => true,
        // Where the padding is gone, it is the number that follows the id.
        [.., before, last] => {
            let follows_id = before.is_id() && before.text.len() > 2 || before.cpu().is_some();
            follows_id && last.width == last.text.len() + 1
        }
        _ => false,
    };
    end - usize::from(has_period)
}

fn words(line: &str) -> Vec<Word<'_>> {
    let (mut words, mut end, mut field_start) = (Vec::with_capacity(8), 0, 0);
    let find = |from: usize, is_space: bool| {
        let mut bytes = line.as_bytes()[from..].iter();
        let length = bytes.position(|byte| matches!(byte, b' ' | b'\t') == is_space);
        length.map(|length| from + length)
    };
    while let Some(start) = find(end, false) {
        end = find(start, true).unwrap_or(line.len());
        let text = &line[start..end];
        let width = end - usize::min(field_start, start.saturating_sub(1));
        let word = Word { text, start, width };
        let ids = word.is_id().then(|| text.split_once('/')).flatten();
        field_start = end + ids.map_or(0, |(_, tid)| TID_WIDTH.saturating_sub(tid.len()));
        words.push(word);
    }
    words
}

fn span<'a>(line: &'a str, words: &[Word<'_>]) -> &'a str {
    let ends = words.first().zip(words.last());
    ends.map_or("", |(first, last)| &line[first.start..last.end()])
}

impl Word<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn time(&self) -> Option<f64> {
        let number = self.text.strip_suffix(':')?;
        let (whole, fraction) = number.split_once('.')?;
        (is_digits(whole) && is_digits(fraction)).then(|| number.parse().ok())?
    }

    fn cpu(&self) -> Option<u32> {
        self.text.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
    }

    fn is_id(&self) -> bool {
        let is_part = |byte: u8| byte.is_ascii_digit() || byte == b'/' || byte == b'-';
        let is_one = |id| id == "-1" || is_digits(id);
        is_digits(self.text) || self.text.bytes().all(is_part) && self.text.split('/').all(is_one)
    }

    /// The processor's mode: kernel, user, hypervisor, or a guest's kernel or user.
    fn is_misc(&self) -> bool {
        matches!(self.text, "K" | "U" | "H" | "G" | "g")
    }

    /// Whether it is three numbers, as a date or a time of day is.
    fn is_numbers(&self, separator: char) -> bool {
        let is_part = |c: char| c.is_ascii_digit() || c == '.' || c == separator;
        self.text.chars().all(is_part) && self.text.matches(separator).count() == 2
    }

    fn is_address(&self) -> bool {
        let is_long = self.text.len() >= LONG_ADDRESS && !is_digits(self.text);
        (self.width >= ADDRESS_WIDTH || is_long) && is_hex(self.text)
    }

    fn is_cgroup(&self) -> bool {
        self.text.starts_with('/') && self.width >= self.text.len() + 2 && self.width != self.end()
    }

    fn is_late_label(&self) -> bool {
        LATE_FIELDS.iter().any(|label| self.text.starts_with(label))
    }

    fn is_late_field(&self) -> bool {
        // `FROM/TO/PREDICTED/IN_TRANSACTION/ABORTED/CYCLES`.
        let flags = ["/-/-/", "/X/-/", "/-/A/", "/X/A/"];
        let is_branch = !self.text.ends_with(')')
            && self.text.contains('/')
            && flags.iter().any(|flags| self.text.contains(flags));
        let is_physical_address = self.width == ADDRESS_WIDTH - 1 && is_hex(self.text);
        self.is_late_label() || is_branch || is_physical_address
    }

    fn is_page_size(&self) -> bool {
        let number = self.text.strip_suffix(['K', 'M', 'G']);
        self.text == "N/A" || number.is_some_and(is_digits)
    }
}
