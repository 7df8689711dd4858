// SPDX-License-Identifier: MIT

//! Options that several verbs share.

mod calls;
mod destination;
mod input;
mod listing;
mod run;
mod words;

pub use destination::{announce_saved, Destination};
pub use input::{Input, Lens, PathInput};
pub use listing::Listing;
pub use run::{seconds, RunOptions};

/// The file that `record` writes and the other verbs read, unless told otherwise.
pub const DEFAULT_PROFILE: &str = "profile.fprof";

/// Parses a share of the whole.
pub fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("expected 0 to 100, such as 0.5")
}
