// SPDX-License-Identifier: MIT

//! The pages with the calls that were kept: their list, and one of them whole.

use super::page::{matches, Item, Listing};
use super::Data;
use crate::analysis::calls::Story;
use crate::model::Symbol;
use crate::text::{printable, shorten};
use crate::views::calls::{Detail, Teller};
use foldhash::HashSet;
use ratatui::crossterm::event::KeyCode;

fn teller(data: &Data, width: Option<usize>) -> Teller<'_> {
    Teller {
        symbols: &data.paths().symbols,
        labels: &data.paths().labels,
        width,
    }
}

/// Lists the calls. A line's identity is the index of its story, plus one.
pub fn list(data: &Data, search: &str, width: Option<usize>) -> Listing {
    let (teller, labels) = (teller(data, width), &data.paths().labels);
    let is_match = Vec::from_iter(labels.iter().map(|label| matches(label, search)));
    let stories = data.stories.iter().zip(1..).filter(|(story, _)| {
        let mut frames = story.call.frames().chain([story.call.task]);
        frames.any(|frame| is_match[frame.index()])
    });
    let items = stories.map(|(story, identity)| {
        let reasons = Vec::from_iter(story.reasons.iter().map(|reason| reason.name())).join(",");
        let task = printable(&labels[story.call.task]);
        let text = format!(
            "{reasons:16}{:24}{}",
            shorten(&task, 23),
            teller.headline(story)
        );
        Item {
            text: shorten(&text, width.unwrap_or(usize::MAX)).into(),
            symbol: Some(story.call.own().symbol),
            identity,
            depth: 0,
        }
    });
    Listing {
        title: "kept calls".into(),
        heading: format!("{:16}{:24}Call", "Kept as", "Task"),
        items: items.collect(),
    }
}

/// One call. It has its own lines, since the next interval of a live view has other calls.
pub struct Call {
    headline: String,
    /// The text of each, its function and its level.
    lines: Vec<(String, Option<Symbol>, usize)>,
    /// The numbers of the lines that hide those below them, from 1.
    folded: HashSet<u64>,
}

impl Call {
    pub fn new(data: &Data, story: &Story, width: Option<usize>) -> Self {
        let teller = teller(data, width.map(|width| width.saturating_sub(2)));
        let lines = teller.lines(story, Detail::default()).into_iter();
        let symbol = |id| teller.symbols[id].clone();
        Self {
            headline: teller.headline(story),
            lines: Vec::from_iter(lines.map(|l| (l.text, l.symbol.map(symbol), l.level))),
            folded: HashSet::default(),
        }
    }

    fn has_more_below(&self, number: u64) -> bool {
        let level = |index: u64| self.lines.get(index as usize).map(|line| line.2);
        level(number) > level(number - 1)
    }

    pub fn list(&self, data: &Data) -> Listing {
        let (mut items, mut hiding) = (Vec::new(), None);
        for ((text, symbol, level), number) in self.lines.iter().zip(1..) {
            if hiding.is_some_and(|above| *level > above) {
                continue;
            }
            hiding = self.folded.contains(&number).then_some(*level);
            let sign = if hiding.is_some() { '+' } else { ' ' };
            items.push(Item {
                text: format!("{sign} {text}"),
                symbol: symbol.as_ref().and_then(|s| data.paths().symbols.find(s)),
                identity: number,
                depth: *level,
            });
        }
        Listing {
            title: "a kept call".into(),
            heading: self.headline.clone(),
            items,
        }
    }

    /// Handles a key on the line of this `number`.
    pub fn press(&mut self, code: KeyCode, number: u64) {
        let level = self.lines[number as usize - 1].2;
        let below = self.lines[number as usize..].iter();
        let last = number + below.take_while(|line| line.2 > level).count() as u64;
        let (numbers, fold) = match code {
            KeyCode::Enter | KeyCode::Char(' ') => {
                (number..=number, !self.folded.contains(&number))
            }
            KeyCode::Left => (number..=number, true),
            KeyCode::Right => (number..=number, false),
            KeyCode::Char('-') => (number..=last, true),
            KeyCode::Char('+' | '*') => (number..=last, false),
            _ => return,
        };
        for number in numbers {
            match fold && self.has_more_below(number) {
                true => self.folded.insert(number),
                false => self.folded.remove(&number),
            };
        }
    }

    /// Unfolds the way to the first match after the line `from`, going round, and returns it.
    pub fn reveal(&mut self, text: &str, from: u64) -> Option<u64> {
        let count = self.lines.len();
        let mut order = (0..count).map(|step| (from as usize + step) % count);
        let found = order.find(|index| matches(&self.lines[*index].0, text))?;
        let mut level = self.lines[found].2;
        for index in (0..found).rev() {
            if self.lines[index].2 < level {
                level = self.lines[index].2;
                self.folded.remove(&(index as u64 + 1));
            }
        }
        Some(found as u64 + 1)
    }
}
