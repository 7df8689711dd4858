// SPDX-License-Identifier: MIT

//! The marks on a number or a name that is not all that it seems.

use crate::units::Time;
use std::fmt::{self, Display};

/// Goes before a time that is uncertain.
pub const UNCERTAIN: &str = "~";
/// Goes after a function that has calls which had not returned.
pub const OPEN: &str = "(open)";

/// A time, and whether it is uncertain.
#[derive(Clone, Copy, Debug)]
pub struct Marked(pub u64, pub bool);

impl Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Time(self.0);
        match self.1 {
            true => write!(
                f,
                "{:>1$}",
                format!("{UNCERTAIN}{time}"),
                f.width().unwrap_or(0)
            ),
            false => time.fmt(f),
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
