// SPDX-License-Identifier: MIT

//! `fprof top`.

use super::options::{seconds, Lens, RunOptions};
use crate::analysis::{Field, Paths, Wanted};
use crate::model::Profile;
use crate::output::Output;
use crate::sources::live::{Event, Recording};
use crate::views::browser::{Browser, Data, Flow, Terminal};
use anyhow::Result;
use std::io::Write;
use std::time::{Duration, Instant};

/// A failed rotation only makes the interval longer, until this many have failed in a row.
const MOST_FAILURES: u32 = 10;

/// Watch rates per function, live
///
/// Each screen shows one interval. Hits, total and self time are per second. Press ? for the keys,
/// and q to quit.
#[derive(clap::Args)]
#[command(mut_arg("pid", |pid| pid.num_args(1..)))]
pub struct Top {
    #[command(flatten)]
    run: RunOptions,

    #[command(flatten)]
    view: View,
}

#[derive(clap::Args)]
struct View {
    /// The length of an interval
    #[arg(short = 'd', long, visible_alias = "delay", value_name = "SECONDS")]
    #[arg(default_value = "1", value_parser = seconds)]
    interval: Duration,

    /// The column to sort by at first
    #[arg(short, long, value_name = "KEY", ignore_case = true)]
    sort: Option<Field>,

    /// Print N intervals as plain tables and exit, which needs no terminal
    #[arg(short = 'n', long, value_name = "N")]
    iterations: Option<u32>,

    #[command(flatten)]
    lens: Lens,
}

impl Top {
    pub fn run(self) -> Result<()> {
        if self.view.iterations.is_none() {
            Terminal::require("print some intervals with -n N, or use `fprof record`")?;
        }
        let plan = self.run.plan()?;
        let mut recording = Recording::start(&plan)?;
        match self.view.iterations {
            Some(count) => self.view.print(&mut recording, count),
            None => self.view.show(&mut recording),
        }
    }
}

/// Ends the interval, unless that has to wait for the next try. `failures` counts those.
fn rotate(recording: &mut Recording, failures: &mut u32) -> Result<Option<Profile>> {
    let result = recording.rotate();
    *failures = if result.is_ok() { 0 } else { *failures + 1 };
    match result {
        Err(error) if *failures == MOST_FAILURES => Err(error),
        result => Ok(result.ok()),
    }
}

impl View {
    fn data(&self, profile: Profile) -> Result<Data> {
        // A task or a function that one interval lacks may well be in the next.
        let mut profile = self.lens.frames(profile);
        self.lens.narrowing.check_kind(&profile)?;
        let stories = self.lens.narrowing.apply_with_stories(&mut profile);
        Ok(Data::new(profile, stories, |profile| {
            Paths::new(profile, Wanted::Calls)
        })?
        .with_rates())
    }

    fn print(&self, recording: &mut Recording, mut count: u32) -> Result<()> {
        let (mut failures, tick) = (0, || Instant::now().checked_add(self.interval));
        Output::write_with(None, |out| {
            while count > 0 && recording.wait(tick()) == Event::Tick {
                if let Some(profile) = rotate(recording, &mut failures)? {
                    let lines = self.data(profile)?.plain_lines(self.sort);
                    writeln!(out, "{}\n", lines.join("\n"))?;
                    out.flush()?;
                    count -= 1;
                }
            }
            Ok(())
        })
    }

    fn show(&self, recording: &mut Recording) -> Result<()> {
        let mut browser = Browser::live(self.sort);
        let mut terminal = Terminal::open()?;
        let (mut updated, mut failures) = (Instant::now(), 0);
        while recording.wait(Some(Instant::now())) == Event::Tick {
            if updated.elapsed() >= self.interval {
                // Rotating while paused keeps the first interval after the pause a short one.
                let profile = rotate(recording, &mut failures)?;
                if let Some(profile) = profile.filter(|_| !browser.is_paused()) {
                    browser.update(self.data(profile)?);
                    terminal.refresh();
                }
                updated = Instant::now();
            }
            let patience = self.interval.saturating_sub(updated.elapsed());
            if terminal.step(&mut browser, patience)? == Flow::Quit {
                break;
            }
        }
        Ok(())
    }
}
