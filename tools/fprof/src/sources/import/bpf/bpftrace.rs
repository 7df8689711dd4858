// SPDX-License-Identifier: MIT

//! The maps that bpftrace prints, such as that of `@[kstack, ustack, comm] = count()`.
//!
//! ```text
//! @[
//!     vfs_read+148
//! ,
//!     read+77
//! , app]: 40
//! ```

use super::{Frame, Side};
use crate::model::{Profile, Symbol, SymbolKind};
use crate::output::note;
use crate::sources::import::tally::{Amount, Tally};
use crate::sources::import::{is_digits, Options, Parser, UNKNOWN};
use anyhow::{bail, ensure, Context, Result};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;

const NO_VALUE: &str = "an entry does not end in `]: VALUE`; check that the text is not cut";

#[derive(Default, Eq, Hash, PartialEq)]
struct Key {
    /// Its parts that are neither stacks nor numbers.
    words: Vec<String>,
    /// Its frames, each with the position of its stack in the key and the index of its line.
    frames: Vec<(u32, u32)>,
}

#[derive(Default)]
struct Map {
    entries: IndexMap<Key, Vec<Amount>, RandomState>,
    /// Whether some value is not a number of 0 or more.
    has_other_values: bool,
}

/// The entry that is being read.
struct Open {
    map: usize,
    key: Key,
    /// The text around the stacks.
    scalars: String,
}

pub struct Maps<'a> {
    options: &'a Options,
    maps: IndexMap<String, Map, RandomState>,
    frames: IndexSet<String, RandomState>,
    open: Option<Open>,
}

/// Whether some line starts an entry of a map, and does not go on as a folded stack.
pub fn is_in(start: &[String]) -> bool {
    let is_entry = |key: &str| split_value(key).is_some() || key.is_empty() || key.ends_with(',');
    let mut starts = start.iter().filter_map(|line| split_name(line.trim()));
    starts.any(|(_, key)| is_entry(key))
}

/// Splits `@NAME[REST`.
fn split_name(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once('[')?;
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_name = name.strip_prefix('@')?.chars().all(is_letter);
    is_name.then_some((name, rest))
}

/// Splits `REST]: VALUE`. A histogram has its value on the next lines.
fn split_value(line: &str) -> Option<(&str, &str)> {
    let (rest, value) = line.rsplit_once("]:")?;
    (value.is_empty() || value.starts_with(char::is_whitespace)).then(|| (rest, value.trim()))
}

impl<'a> Maps<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            maps: IndexMap::default(),
            frames: IndexSet::default(),
            open: None,
        }
    }

    /// Takes the text before, between or after the stacks of `open`.
    fn scalars(&mut self, mut open: Open, text: &str) {
        let Some((rest, value)) = split_value(text) else {
            open.scalars += text;
            self.open = Some(open);
            return;
        };
        open.scalars += rest;
        let words = open.scalars.split(',').map(str::trim);
        open.key.words = words.filter(|w| !w.is_empty()).map(String::from).collect();
        let map = &mut self.maps[open.map];
        match Amount::parse(value) {
            Ok(amount) => map.entries.entry(open.key).or_default().push(amount),
            Err(_) => map.has_other_values = true,
        }
    }

    /// Returns the map that the user asked for, or else the first that has stacks and numbers.
    fn choose(&self) -> Result<&Map> {
        let is_usable = |map: &Map| map.entries.keys().any(|key| !key.frames.is_empty());
        let usable = self.maps.iter().filter(|(_, map)| is_usable(map));
        let mut names: Vec<_> = usable.map(|(name, _)| name.as_str()).collect();
        let first = *names.first().context(
            "no map has stacks in its keys and a number as its value; \
             make one as `@[kstack] = count()` or `sum()` does, and not with hist() or stats()",
        )?;
        let asked = self.options.event.as_deref().unwrap_or(first);
        let name = format!("@{}", asked.trim_start_matches('@'));
        if !names.contains(&name.as_str()) {
            let names = names.join(", ");
            bail!("there are no stacks in {name}; give --event one of: {names}");
        }
        names.retain(|other| *other != name);
        if !names.is_empty() {
            let others = names.join(", ");
            note(format_args!(
                "took the stacks of {name}; --event chooses one of the others: {others}"
            ));
        }
        let map = &self.maps[&name];
        ensure!(
            !map.has_other_values,
            "{name} has a value that is negative, missing or no number"
        );
        Ok(map)
    }
}

impl Parser for Maps<'_> {
    fn line(&mut self, line: &str, _next: &str) -> Result<bool> {
        let text = line.trim();
        match (self.open.take(), split_name(text)) {
            (Some(_), Some(_)) => bail!(NO_VALUE),
            (None, None) => return Ok(text.is_empty() || text.starts_with("Attach")),
            (None, Some((name, rest))) => {
                let entry = self.maps.entry(name.into());
                let open = Open {
                    map: entry.index(),
                    key: Key::default(),
                    scalars: String::new(),
                };
                entry.or_default();
                self.scalars(open, rest);
            }
            (Some(open), None) if text.is_empty() || text.starts_with([',', ']']) => {
                self.scalars(open, text);
            }
            (Some(mut open), None) => {
                let known = self.frames.get_index_of(text);
                let index = known.unwrap_or_else(|| self.frames.insert_full(text.into()).0);
                let position = open.scalars.matches(',').count();
                open.key.frames.push((position as u32, index as u32));
                self.open = Some(open);
            }
        }
        Ok(true)
    }

    fn finish(self: Box<Self>) -> Result<Profile> {
        ensure!(self.open.is_none(), NO_VALUE);
        let map = self.choose()?;
        if map.entries.values().any(|amounts| amounts.len() > 1) {
            note(
                "the map was printed more than once; the sum is right if it was cleared each time",
            );
        }
        let frames: Vec<_> = self.frames.iter().map(|line| Frame::parse(line)).collect();
        let sides = sides(map, &frames)?;

        let mut tally = Tally::default();
        for (key, amounts) in &map.entries {
            let mut symbols = Vec::from_iter(root(key));
            for side in [Side::User, Side::Kernel] {
                let stack = key.frames.iter().rev().filter(|(at, _)| sides[at] == side);
                symbols.extend(stack.map(|(_, index)| side.symbol(frames[*index as usize].name)));
            }
            let path: Vec<_> = symbols.into_iter().map(|s| tally.intern(s)).collect();
            for amount in amounts {
                tally.add(path.iter().copied(), *amount);
            }
        }
        tally.finish(self.options)
    }
}

/// Names the task after the strings in `key`. Its numbers, such as PIDs, do not split paths.
fn root(key: &Key) -> Option<Symbol> {
    let words = key.words.iter().map(String::as_str);
    let words: Vec<_> = words.filter(|word| !is_digits(word)).collect();
    let name = match words.is_empty() {
        true => key.frames.is_empty().then(|| UNKNOWN.into())?,
        false => words.join(", "),
    };
    Some(Symbol::new(SymbolKind::Task, name))
}

/// Finds out which position in the keys of `map` has the kernel's stack, and which the user's.
fn sides(map: &Map, frames: &[Frame<'_>]) -> Result<BTreeMap<u32, Side>> {
    let mut seen = BTreeMap::<u32, Option<Side>>::new();
    for (position, index) in map.entries.keys().flat_map(|key| &key.frames) {
        let side = seen.entry(*position).or_default();
        // A user stack that was walked without frame pointers can have any address.
        if *side != Some(Side::User) {
            *side = frames[*index as usize].side.or(*side);
        }
    }
    let sides = match Vec::from_iter(seen.values().copied())[..] {
        [only] => vec![only.unwrap_or(Side::User)],
        [None, None] => {
            note("nothing shows which stack in the keys is the kernel's; took the first for it");
            vec![Side::Kernel, Side::User]
        }
        [a, b] if a != b && (a == Some(Side::User) || b == Some(Side::Kernel)) => {
            vec![Side::User, Side::Kernel]
        }
        [a, b] if a != b => vec![Side::Kernel, Side::User],
        _ => bail!("the keys have several stacks of one kind; give each one kstack and one ustack"),
    };
    Ok(seen.into_keys().zip(sides).collect())
}
