// SPDX-License-Identifier: MIT

//! Folded stacks, as stackcollapse scripts, bcc, py-spy and `fprof export` write them.

use super::tally::{is_decimal, Amount, Tally};
use super::{Options, Parser, UNKNOWN};
use crate::model::{Profile, Symbol, SymbolId, SymbolKind};
use crate::text::KERNEL_MARK;
use anyhow::{bail, ensure, Result};
use foldhash::HashMap;
use fprof_profile::site::Marker;

/// The suffixes by which flame graph tools choose colours, other than the kernel's.
const MARKS: [&str; 3] = ["_[j]", "_[i]", "_[w]"];

/// How many lines there were of each kind that can show a text to be something else.
#[derive(Default)]
struct Census {
    stacks: u64,
    others: u64,
    with_callers: u64,
    with_two_weights: u64,
    with_point: u64,
    with_thousands: u64,
}

pub(super) struct Stacks<'a> {
    options: &'a Options,
    tally: Tally,
    frames: HashMap<String, SymbolId>,
    census: Census,
}

impl<'a> Stacks<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        ensure!(
            options.event.is_none(),
            "folded stacks name no event; leave out --event"
        );
        Ok(Self {
            options,
            tally: Tally::default(),
            frames: HashMap::default(),
            census: Census::default(),
        })
    }

    fn symbol(&mut self, frame: &str) -> SymbolId {
        if let Some(id) = self.frames.get(frame) {
            return *id;
        }
        let id = self.tally.intern(symbol(frame));
        self.frames.insert(frame.into(), id);
        id
    }
}

impl Parser for Stacks<'_> {
    fn line(&mut self, line: &str, _next: &str) -> Result<bool> {
        let line = line.trim();
        if line.is_empty() || line == "#" || line.starts_with("# ") {
            return Ok(true);
        }
        let (stack, weight) = line.rsplit_once(char::is_whitespace).unwrap_or(("", line));
        let (stack, has_callers) = (stack.trim_end(), line.contains(';'));
        // `Total: 12` is a note, but a number alone is the weight of an empty stack.
        let is_note = !has_callers && (stack.ends_with(':') || !is_meant_as_weight(weight));
        if is_note || is_prompt(line) {
            self.census.others += 1;
            return Ok(false);
        } else if !is_meant_as_weight(weight) {
            bail!("the stack has no weight; end it with a space and a number");
        }
        let amount = Amount::parse(weight)?;
        self.census.count(stack, weight, has_callers);
        let path: Vec<_> = frames(stack).map(|frame| self.symbol(frame)).collect();
        self.tally.add(path, amount);
        Ok(true)
    }

    fn finish(self: Box<Self>) -> Result<Profile> {
        self.census.check(self.options)?;
        self.tally.finish(self.options)
    }
}

impl Census {
    fn count(&mut self, stack: &str, weight: &str, has_callers: bool) {
        let last_word = stack.rsplit_once(char::is_whitespace);
        self.stacks += 1;
        self.with_callers += u64::from(has_callers);
        self.with_two_weights += u64::from(last_word.is_some_and(|(_, word)| is_decimal(word)));
        if let Some((whole, fraction)) = weight.split_once('.') {
            self.with_point += 1;
            let could_be_grouped = whole.len() <= 3 && whole != "0" && fraction.len() == 3;
            self.with_thousands += u64::from(could_be_grouped);
        }
    }

    fn check(&self, options: &Options) -> Result<()> {
        ensure!(
            self.stacks < 2 || self.with_two_weights < self.stacks,
            "every stack has two weights, as in a differential file; \
             import each side on its own, and compare them with `fprof diff`"
        );
        let has_doubt = self.stacks > 0 && self.with_callers == 0 && self.others > 0;
        ensure!(
            !has_doubt || options.format.is_some(),
            "this is no format that fprof knows: some lines end in a number, but none has frames \
             joined by semicolons; if they are stacks of one frame, give --format folded"
        );
        let are_grouped = (1..self.stacks).contains(&self.with_thousands)
            && self.with_thousands == self.with_point;
        ensure!(
            !are_grouped || options.unit.is_some(),
            "the point in weights such as 1.234 may group thousands or start a fraction; \
             take it out, or give --unit if they are times"
        );
        Ok(())
    }
}

fn is_meant_as_weight(word: &str) -> bool {
    let is_foreign = |c: char| c.is_alphabetic() || c == ':' || c == '/';
    word.contains(|c: char| c.is_ascii_digit())
        && (!word.contains(is_foreign) || word.parse::<f64>().is_ok())
}

/// Whether a line is a shell's prompt and a command, which may well end in a number.
fn is_prompt(line: &str) -> bool {
    let Some(end) = line.find(['$', '#']) else {
        return false;
    };
    let prompt = &line[..end];
    line[end + 1..].starts_with(' ')
        && (prompt.is_empty() || prompt.contains('@') && !prompt.contains(';'))
}

/// Splits at semicolons, but not at the one in a Rust array such as `[u8; 4]`.
fn frames(stack: &str) -> impl Iterator<Item = &str> {
    let depth = |text: &str| text.matches('[').count() as i64 - text.matches(']').count() as i64;
    let mut rest = Some(stack);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let (mut start, mut open_brackets) = (0, 0);
        while let Some(end) = text[start..].find(';').map(|length| start + length) {
            let after = &text[end + 1..];
            if after.starts_with(' ') {
                open_brackets += depth(&text[start..end]);
            }
            if !after.starts_with(' ') || open_brackets <= 0 {
                rest = Some(after);
                return Some(text[..end].trim());
            }
            start = end + 1;
        }
        Some(text.trim())
    })
}

/// The format does not say whether a root is a task, so it is taken for code like any frame.
fn symbol(frame: &str) -> Symbol {
    let unmarked = MARKS.iter().find_map(|mark| frame.strip_suffix(mark));
    let (kind, name) = match frame.strip_suffix(KERNEL_MARK) {
        Some(name) => (SymbolKind::Function, name),
        None if Marker::ALL.iter().any(|m| m.name() == frame) => (SymbolKind::Marker, frame),
        None => (SymbolKind::UserCode, unmarked.unwrap_or(frame)),
    };
    Symbol::new(kind, if name.is_empty() { UNKNOWN } else { name })
}
