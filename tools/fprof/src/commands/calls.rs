// SPDX-License-Identifier: MIT

//! `fprof calls`.

use super::options::{Destination, Input};
use crate::exports;
use crate::model::Labels;
use crate::output::note;
use crate::text::fill;
use crate::views::calls::{legend, Detail, Teller};
use crate::views::caveats;
use anyhow::Result;
use std::io::Write;
use std::num::NonZeroUsize;

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Format {
    /// As the function_graph tracer shows calls
    Table,
    /// An array with an object per call, which has every event, in nanoseconds
    Json,
}

/// Show the single calls that `record --slowest` or `--failed` kept
///
/// Each starts with where its error began and with what it did that the typical call did not.
/// Every call and wait within it follows in order. The slowest come first, and then the last that
/// failed.
#[derive(clap::Args)]
pub struct Calls {
    #[command(flatten)]
    input: Input,

    /// How to write the calls
    #[arg(long, value_enum, default_value = "table")]
    format: Format,

    /// Show only the first N calls
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<NonZeroUsize>,

    /// Show only the first N levels of each in a table
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,

    /// Give each round of a loop its own lines in a table
    #[arg(long)]
    no_fold: bool,

    #[command(flatten)]
    destination: Destination,
}

impl Calls {
    pub fn run(self) -> Result<()> {
        let (profile, mut stories) = self.input.read_calls(self.destination.output.as_deref())?;
        let (symbols, labels) = (&profile.symbols, &Labels::new(&profile.symbols));
        let mut caveats = caveats::all(&profile.info);
        let count = stories.len();
        stories.truncate(self.top.map_or(count, NonZeroUsize::get));
        caveats.extend(legend(&stories));
        if count == 0 {
            caveats.push("no call was kept: none of those chosen returned, or none failed".into());
        } else if stories.len() < count {
            caveats.push(format!("--top leaves out {} calls", count - stories.len()));
        }

        self.destination.write(|out| {
            if self.format == Format::Json {
                caveats.iter().for_each(note);
                return Ok(exports::calls::write(out, &stories, symbols, labels)?);
            }
            let screen = out.screen();
            let teller = Teller {
                symbols,
                labels,
                width: screen.width,
            };
            let detail = Detail {
                levels: self.depth.map_or(usize::MAX, NonZeroUsize::get),
                fold: !self.no_fold,
            };
            caveats::write(&mut *out, &caveats, screen)?;
            for (index, story) in stories.iter().enumerate() {
                let headline = format!("{}. {}", index + 1, teller.headline(story));
                let headline = fill(headline.split(' '), " ", screen.width).join("\n");
                writeln!(out, "\n{}", screen.heading(&headline))?;
                for line in teller.lines(story, detail) {
                    writeln!(out, "{}", line.text)?;
                }
            }
            Ok(())
        })
    }
}
