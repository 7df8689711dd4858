// SPDX-License-Identifier: MIT

//! The marks on a number or a name that is not all that it seems.

use crate::analysis::{Amounts, Paths};
use crate::model::Weight;
use crate::units::{Count, Time};
use std::fmt::{self, Display};

/// Goes before a time that is uncertain.
pub const UNCERTAIN: &str = "~";
/// Goes after a function that has calls which had not returned.
pub const OPEN: &str = "(open)";

/// A time or a number of events.
#[derive(Clone, Copy, Debug)]
pub struct Marked {
    /// Nanoseconds, or the number.
    pub value: u64,
    /// Which of them.
    pub is_time: bool,
    /// Whether it gets a mark.
    pub is_uncertain: bool,
}

impl Marked {
    /// Returns the total and the self time of a branch of `paths`.
    pub fn of_branch(paths: &Paths, amounts: Amounts, are_calls: bool) -> [Self; 2] {
        let [total, own] = amounts.doubts(paths.precision, are_calls);
        [(amounts.total_ns, total), (amounts.self_ns, own)].map(|(value, is_uncertain)| Self {
            value,
            is_time: paths.is_time(Weight::Time) && !paths.counted,
            is_uncertain,
        })
    }
}

impl Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number: &dyn Display = match self.is_time {
            true => &Time(self.value),
            false => &Count(self.value),
        };
        match self.is_uncertain {
            true => write!(
                f,
                "{:>1$}",
                format!("{UNCERTAIN}{number}"),
                f.width().unwrap_or(0)
            ),
            false => number.fmt(f),
        }
    }
}

/// Returns `name`, with its mark if any calls are `open`.
pub fn with_open(name: String, open: u64) -> String {
    match open {
        0 => name,
        _ => format!("{name} {OPEN}"),
    }
}
