// SPDX-License-Identifier: MIT

//! `fprof import`.

use super::options::Destination;
use crate::model::{info, Profile};
use crate::output::{note, spare_inputs};
use crate::sources::file;
use crate::sources::import::{self, Format, Options, Unit};
use anyhow::{ensure, Context, Result};
use clap::value_parser;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

/// Make a profile from folded stacks, or from the stacks of perf, bpftrace or bcc
///
/// The result is a sampled profile, for report, graph, flame, diff, merge and export. It has the
/// callchains that perf printed, whether from frame pointers, DWARF or LBR. Branch records and
/// their cycle counts are not read.
#[derive(clap::Args)]
pub struct Import {
    /// The text to read [default: standard input]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,

    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// The kind of text [default: what it looks like]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The rate at which the samples were taken, if the text has no times for them
    #[arg(short = 'F', long, value_name = "HZ", value_parser = value_parser!(u32).range(1..=1_000_000))]
    freq: Option<u32>,

    /// The weights of the stacks are times in this unit, and not samples
    #[arg(long, value_enum, conflicts_with = "freq")]
    unit: Option<Unit>,

    /// Take the samples of this perf event, or the stacks of this bpftrace map [default: the first]
    #[arg(short, long, value_name = "NAME")]
    event: Option<String>,

    #[command(flatten)]
    destination: Destination,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let path = self.file.as_deref().or(self.input.as_deref());
        let name = path.unwrap_or(Path::new("standard input")).display();
        let output = self.destination.output.as_deref();
        spare_inputs(output, &[path.unwrap_or(Path::new("-"))])?;
        self.destination
            .save(|| self.read(path).with_context(|| name.to_string()))
    }

    fn read(&self, path: Option<&Path>) -> Result<Profile> {
        let input = file::open(path.unwrap_or(Path::new("-")))?;
        ensure!(
            path.is_some() || !input.is_terminal(),
            "it is a terminal; name a file, or use a pipe"
        );
        let options = Options {
            format: self.format,
            sample_hz: self.freq,
            unit: self.unit,
            event: self.event.clone(),
        };
        let length = input.metadata()?.len();
        let profile = import::read(&input, &options)?;
        file::ensure_not_cut(&input, length)?;
        if let Some(unit) = profile.info.get(info::UNIT) {
            note(format_args!(
                "the text has no times, so views show its {unit} as nanoseconds; \
                 -F HZ gives real times"
            ));
        }
        Ok(profile)
    }
}
