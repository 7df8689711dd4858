// SPDX-License-Identifier: MIT

//! Telling a row without times from a note such as `cpus 4`, which only their places can.

use super::line::Extent;

/// The heading is at least this wide if its spaces have been kept.
const PADDED_HEADING: usize = 40;

/// How the lines of a table have been laid out so far.
#[derive(Default)]
pub struct Layout {
    heading: Extent,
    has_rows: bool,
    /// Whether the last row was indented or padded, as a note is not.
    is_neat: bool,
    is_double_spaced: bool,
    is_interrupted: bool,
}

impl Layout {
    pub fn below(heading: Extent) -> Self {
        Self {
            heading,
            is_neat: heading.indented,
            ..Self::default()
        }
    }

    /// Whether a name and a number at this place are the table's next row.
    pub fn takes(&mut self, row: Extent) -> bool {
        let lines_up = self.heading.width >= PADDED_HEADING && row.width >= self.heading.width;
        let is_neat = row.indented || lines_up;
        let is_row = lines_up || !self.is_interrupted && (is_neat || !self.is_neat);
        if is_row {
            (self.has_rows, self.is_neat) = (true, is_neat);
        }
        self.is_interrupted = !is_row;
        is_row
    }

    pub fn skip_empty_line(&mut self) {
        self.is_double_spaced |= !self.has_rows;
        self.is_interrupted |= !self.is_double_spaced;
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }
}
