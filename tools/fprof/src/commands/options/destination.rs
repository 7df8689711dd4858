// SPDX-License-Identifier: MIT

//! Where a result goes.

use crate::model::{self, Profile};
use crate::output::{note, Output};
use crate::views::caveats;
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Destination {
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Destination {
    pub fn write(&self, write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
        Output::write_with(self.output.as_deref(), |out| {
            if self.output.is_none() {
                out.page()?;
            }
            write(out)
        })
    }

    /// Opens the destination, unless it is a terminal or gets notes too.
    pub fn open_binary(&self) -> Result<Output> {
        Output::create_binary(self.output.as_deref())
    }

    /// Saves the profile that `make` returns. A bad destination fails before that work is done.
    pub fn save(&self, make: impl FnOnce() -> Result<Profile>) -> Result<()> {
        let early = self.open_binary()?;
        // A file is created again later, so that Ctrl-C leaves none behind.
        let stream = (!early.is_file()).then_some(early);
        let profile = make()?;
        let mut output = stream.map_or_else(|| self.open_binary(), Ok)?;
        model::save(&profile, &mut output)?;
        output.finish()?;
        announce_saved(&profile, self.output.as_deref());
        Ok(())
    }
}

/// Says what went into the file at `path`, if there is one, and what was lost.
pub fn announce_saved(profile: &Profile, path: Option<&Path>) {
    if let Some(path) = path {
        let contents = caveats::contents(profile);
        note(format_args!("saved {contents} to {}", path.display()));
        if profile.info.keeps_calls() {
            let kept = profile.kept.len();
            note(format_args!("single calls kept for `fprof calls`: {kept}"));
        }
    }
    caveats::losses(&profile.info).iter().for_each(note);
}
