// SPDX-License-Identifier: MIT

//! Aligned columns that fit the terminal.

use crate::output::Screen;
use crate::text::{self, printable, shorten};
use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// What a table shows where a row has no value.
pub const MISSING: &str = "-";

/// The space between columns.
const GAP: usize = 2;

/// Names give up room down to this width before any column is dropped.
const COMFORTABLE_TEXT: usize = 24;
const NARROWEST_TEXT: usize = 8;
/// One very long name in a file or a pipe juts out, and does not pad all other rows.
const WIDEST_PADDING: usize = 48;

/// The heading and manners of one column.
#[derive(Clone, Debug)]
pub struct Column {
    title: String,
    is_text: bool,
    expendable: u8,
}

impl Column {
    /// A column of names, aligned left and shortened if need be.
    pub fn text(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            is_text: true,
            expendable: 0,
        }
    }

    /// A column of numbers, aligned right and never shortened.
    pub fn number(title: impl Into<String>) -> Self {
        Self {
            is_text: false,
            ..Self::text(title)
        }
    }

    /// Lets a narrow terminal drop the column. Higher ranks go first, and 0 never does.
    pub fn expendable(self, rank: u8) -> Self {
        Self {
            expendable: rank,
            ..self
        }
    }
}

/// A heading and rows of printable cells.
#[derive(Clone, Debug)]
pub struct Table {
    columns: Vec<Column>,
    /// The width of each column's widest cell.
    widest: Vec<usize>,
    /// All cells end to end, since a string for each would take ten times the memory.
    cells: String,
    /// Where each of them starts, and where the last one ends.
    bounds: Vec<usize>,
}

/// The width of each column of a [`Table`], or none for one that was dropped.
pub struct Layout {
    widths: Vec<Option<usize>>,
    limited: bool,
}

impl Table {
    /// A table without rows.
    pub fn new(columns: Vec<Column>) -> Self {
        let mut table = Self {
            widest: vec![0; columns.len()],
            columns: columns.clone(),
            cells: String::new(),
            bounds: vec![0],
        };
        columns.iter().for_each(|column| table.push(&column.title));
        table
    }

    /// Adds the next cell, making it printable. Cells fill one row after the other.
    pub fn push(&mut self, cell: impl Display) {
        let (start, column) = (
            self.cells.len(),
            (self.bounds.len() - 1) % self.columns.len(),
        );
        let _ = write!(self.cells, "{cell}");
        if let Cow::Owned(escaped) = printable(&self.cells[start..]) {
            self.cells.replace_range(start.., &escaped);
        }
        self.widest[column] = self.widest[column].max(text::width(&self.cells[start..]));
        self.bounds.push(self.cells.len());
    }

    /// Writes the table, and returns the titles of the columns that did not fit.
    pub fn write(&self, mut out: impl Write, screen: Screen) -> io::Result<Vec<&str>> {
        let layout = self.layout(screen.width);
        for (index, line) in self.lines(&layout).enumerate() {
            writeln!(
                out,
                "{}",
                if index == 0 {
                    screen.heading(&line)
                } else {
                    line
                }
            )?;
        }
        let columns = self.columns.iter().zip(layout.widths);
        Ok(columns
            .filter(|(_, width)| width.is_none())
            .map(|(c, _)| c.title.as_str())
            .collect())
    }

    /// Chooses columns and their widths for lines of at most `limit`.
    pub fn layout(&self, limit: Option<usize>) -> Layout {
        let natural = |&widest: &usize| match limit {
            Some(_) => Some(widest),
            None => Some(widest.min(WIDEST_PADDING)),
        };
        let mut widths: Vec<_> = self.widest.iter().map(natural).collect();
        if let Some(limit) = limit {
            self.drop_columns(&mut widths, limit);
            self.narrow_text(&mut widths, limit);
        }
        Layout {
            widths,
            limited: limit.is_some(),
        }
    }

    /// Returns the heading and then the rows.
    pub fn lines<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = String> + 'a {
        let (count, room) = (
            self.columns.len(),
            span(layout.widths.iter().copied()) + GAP,
        );
        self.bounds
            .windows(count + 1)
            .step_by(count)
            .map(move |row| {
                let cells = row.windows(2).map(|cell| &self.cells[cell[0]..cell[1]]);
                let mut line = String::with_capacity(room);
                for ((cell, column), width) in cells.zip(&self.columns).zip(&layout.widths) {
                    let Some(width) = *width else { continue };
                    let cell = if layout.limited {
                        shorten(cell, width)
                    } else {
                        cell.into()
                    };
                    let padding = width.saturating_sub(text::width(&cell));
                    let (before, after) = if column.is_text {
                        (0, padding)
                    } else {
                        (padding, 0)
                    };
                    line.extend(std::iter::repeat_n(' ', before));
                    line.push_str(&cell);
                    line.extend(std::iter::repeat_n(' ', after + GAP));
                }
                line.truncate(line.trim_end().len());
                line
            })
    }

    fn drop_columns(&self, widths: &mut [Option<usize>], limit: usize) {
        loop {
            let comfortable = widths.iter().zip(&self.columns).map(|(width, column)| {
                width.map(|width| {
                    if column.is_text {
                        width.min(COMFORTABLE_TEXT)
                    } else {
                        width
                    }
                })
            });
            let kept = (0..widths.len()).filter(|index| widths[*index].is_some());
            match kept.max_by_key(|index| self.columns[*index].expendable) {
                Some(next) if self.columns[next].expendable > 0 && span(comfortable) > limit => {
                    widths[next] = None;
                }
                _ => return,
            }
        }
    }

    fn narrow_text(&self, widths: &mut [Option<usize>], limit: usize) {
        for _ in limit..span(widths.iter().copied()) {
            let texts = widths
                .iter_mut()
                .zip(&self.columns)
                .filter(|(_, column)| column.is_text);
            match texts.filter_map(|(width, _)| width.as_mut()).max() {
                Some(widest) if *widest > NARROWEST_TEXT => *widest -= 1,
                _ => return,
            }
        }
    }
}

fn span(widths: impl Iterator<Item = Option<usize>>) -> usize {
    widths
        .flatten()
        .map(|width| width + GAP)
        .sum::<usize>()
        .saturating_sub(GAP)
}
