// SPDX-License-Identifier: MIT

//! `fprof tui`.

use super::options::PathInput;
use crate::analysis::Wanted;
use crate::sources::live::Signals;
use crate::views::browser::{Browser, Data, Flow, Terminal};
use anyhow::Result;
use std::time::Duration;

/// Browse a saved profile: fold, search, and jump between callers and callees
///
/// Press ? for the keys, and q to quit.
#[derive(clap::Args)]
pub struct Tui {
    #[command(flatten)]
    paths: PathInput,
}

impl Tui {
    pub fn run(self) -> Result<()> {
        Terminal::require("use `fprof report` or `fprof graph` instead")?;
        let (profile, stories) = self.paths.input.read_with_stories(None)?;
        let mut browser = Browser::saved(Data::new(profile, stories, |profile| {
            self.paths.select(profile, Wanted::Calls)
        })?);

        let signals = Signals::catch()?;
        let mut terminal = Terminal::open()?;
        while !signals.stop_requested() && terminal.step(&mut browser, Duration::MAX)? != Flow::Quit
        {
        }
        Ok(())
    }
}
