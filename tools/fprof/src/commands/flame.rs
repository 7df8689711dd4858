// SPDX-License-Identifier: MIT

//! `fprof flame`.

use super::options::{percentage, PathInput};
use crate::exports::flame::{self, Picture, LEGEND};
use crate::model::{Cpus, Info, Weight};
use crate::output::{note, Output};
use crate::views::caveats;
use anyhow::Result;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

const DEFAULT_FILE: &str = "flame.svg";
const LONGEST_TITLE: usize = 80;

/// Draw an interactive flame graph as SVG
///
/// Kernel frames are orange, user frames green, and time off the CPU is blue. In a browser, a
/// click zooms in and Ctrl-F searches.
#[derive(clap::Args)]
pub struct Flame {
    #[command(flatten)]
    paths: PathInput,

    /// What a frame's width stands for [default: time, or calls in a profile without times]
    #[arg(long, value_enum)]
    weight: Option<Weight>,

    /// Draw what has less than P percent of the whole as part of its caller
    #[arg(long, value_name = "P", value_parser = percentage)]
    min_percent: Option<f64>,

    /// Start from the functions in which time is spent, and stack their callers on them
    #[arg(long, alias = "reversed")]
    reverse: bool,

    /// Hang the graph from the top
    #[arg(long, alias = "inverted")]
    icicle: bool,

    /// The heading [default: the command, or how the profile was taken]
    #[arg(long)]
    title: Option<String>,

    /// Write to FILE [default: standard output, or flame.svg if that is a terminal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Flame {
    pub fn run(self) -> Result<()> {
        let on_terminal = io::stdout()
            .is_terminal()
            .then_some(Path::new(DEFAULT_FILE));
        let file = self.output.as_deref().or(on_terminal);
        let profile = self.paths.input.read(Cpus::Merged, file)?;
        let caveats = caveats::all(&profile.info);
        let paths = self
            .paths
            .select(profile, self.weight.unwrap_or_default().into())?;
        let weight = paths.weight(self.weight)?;
        let usual = caveats::title(&paths.info, LONGEST_TITLE);
        let title = self.title.as_deref().unwrap_or(&usual);

        let mut out = Output::create(file)?;
        let file = file.filter(|_| out.is_file());
        let picture = Picture {
            weight,
            min_percent: self.min_percent.unwrap_or(0.0),
            reversed: self.reverse,
            icicle: self.icicle,
            title,
            subtitle: &subtitle(&paths.info),
        };
        let left_out = flame::write(&mut out, &paths, picture)?;
        out.finish()?;

        caveats.iter().for_each(note);
        if left_out > 0 {
            note(format_args!(
                "the {left_out} narrowest frames are drawn as part of their callers; \
                 --focus, --task or `fprof tui` shows them"
            ));
        }
        if let Some(file) = file {
            note(format_args!(
                "wrote {}; open it in a browser",
                file.display()
            ));
        }
        Ok(())
    }
}

/// A picture is passed on without the notes that came with it, so it has those that matter most.
fn subtitle(info: &Info) -> String {
    let has_losses = !caveats::losses(info).is_empty();
    let notes = [
        caveats::tasks(info).map(|tasks| format!("profiled: {tasks}")),
        Some(caveats::slowdown(info)),
        caveats::left_out(info),
        has_losses.then(|| "some data was lost: see fprof report".into()),
        Some(LEGEND.into()),
    ];
    Vec::from_iter(notes.into_iter().flatten()).join(" | ")
}
