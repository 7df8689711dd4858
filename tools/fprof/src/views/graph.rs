// SPDX-License-Identifier: MIT

//! Call paths as an indented tree.

use super::marks::{with_open, Marked};
use super::name::full_name;
use crate::analysis::{Paths, Visit};
use crate::text::shorten;
use crate::units::{Grouped, Percent};
use std::fmt::Write;

/// Indentation starts again at the left after this many levels, or output would be quadratic.
const MOST_LEVELS: usize = 64;
const FEWEST_LEVELS: usize = 4;
const NUMBERS_WIDTH: usize = 40;
const ROOM_FOR_NAME: usize = 26;

/// What a percentage is of.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, clap::ValueEnum)]
pub enum Base {
    /// All that is shown
    #[default]
    Whole,
    /// The line that it hangs from
    Parent,
}

/// Turns the visits of a walk into lines.
pub struct Lines<'a> {
    paths: &'a Paths,
    base: Base,
    width: Option<usize>,
    levels: usize,
    whole_ns: u64,
    names: Vec<Option<String>>,
    /// The vertical lines that lead past the present branch, and where each level's ends.
    guides: String,
    guide_ends: Vec<usize>,
    line: String,
}

impl<'a> Lines<'a> {
    /// Prepares lines of at most `width`.
    pub fn new(paths: &'a Paths, base: Base, width: Option<usize>) -> Self {
        let fitting = |width: usize| width.saturating_sub(NUMBERS_WIDTH + ROOM_FOR_NAME) / 2;
        Self {
            paths,
            base,
            width,
            levels: width
                .map_or(MOST_LEVELS, fitting)
                .clamp(FEWEST_LEVELS, MOST_LEVELS),
            whole_ns: 0,
            names: vec![None; paths.symbols.iter().len()],
            guides: String::new(),
            guide_ends: Vec::new(),
            line: String::new(),
        }
    }

    /// Returns the titles of the columns.
    pub fn heading(&self) -> String {
        let share = if self.base == Base::Whole {
            "Share"
        } else {
            "Parent"
        };
        let calls = if self.paths.sampled {
            "Samples"
        } else {
            "Calls"
        };
        match self.paths.counted {
            true => format!("{share:>7}  {:>11}  {:>11}  Function", "Total", "Self"),
            false => format!(
                "{share:>7}  {:>7}  {:>7}  {calls:>11}  Function",
                "Total", "Self"
            ),
        }
    }

    /// Returns the line for `visit`, with `sign` before the name. It must see every visit.
    pub fn line(&mut self, visit: &Visit<'_>, sign: &str) -> &str {
        let (amounts, symbol) = (visit.branch.amounts, visit.branch.symbol);
        if visit.depth == 0 {
            self.whole_ns = visit.parent_ns;
        }
        let base_ns = if self.base == Base::Whole {
            self.whole_ns
        } else {
            visit.parent_ns
        };
        let paths = self.paths;
        let are_calls = !paths.sampled && paths.symbols[symbol].is_code();
        let [total, own] = Marked::of_branch(paths, amounts, are_calls);
        let (share, calls) = (Percent::of(total.value, base_ns), Grouped(amounts.calls));
        self.line.clear();
        let _ = match paths.counted {
            true => write!(
                self.line,
                "{share:7}  {:11}  {:11}  ",
                Grouped(total.value),
                Grouped(own.value)
            ),
            false => write!(self.line, "{share:7} {total:8} {own:8}  {calls:11}  "),
        };
        self.indent(visit);
        self.line.push_str(sign);

        let name = self.names[symbol.index()].get_or_insert_with(|| {
            full_name(&paths.symbols[symbol], &paths.labels[symbol], paths.sampled)
        });
        // A task is no call, though it has those that were open below it.
        let name = with_open(name.clone(), if are_calls { amounts.open } else { 0 });
        let room = self
            .width
            .map(|width| width.saturating_sub(self.line.chars().count()));
        self.line
            .push_str(&shorten(&name, room.unwrap_or(usize::MAX)));
        &self.line
    }

    fn indent(&mut self, visit: &Visit<'_>) {
        let Some(above) = visit.depth.checked_sub(1) else {
            return;
        };
        self.guide_ends.truncate(above);
        self.guides
            .truncate(self.guide_ends.last().copied().unwrap_or(0));

        let hidden = above - above % self.levels;
        if hidden > 0 {
            let _ = write!(self.line, "+{hidden} ");
        }
        let start = hidden
            .checked_sub(1)
            .map_or(0, |last| self.guide_ends[last]);
        self.line.push_str(&self.guides[start..]);
        self.line.push_str(if visit.is_last { "└ " } else { "├ " });

        self.guides
            .push_str(if visit.is_last { "  " } else { "│ " });
        self.guide_ends.push(self.guides.len());
    }
}
