// SPDX-License-Identifier: MIT

//! `fprof hist`.

use super::options::{Destination, Input};
use crate::analysis::{find_functions, Grouping, Groups, Shape, Summary};
use crate::model::Labels;
use crate::views::{caveats, details, histogram, name::full_name};
use anyhow::{ensure, Result};
use std::io::Write;

const WORDS: &str = "A name as reports show it, or a glob, whose functions each get a histogram; or a file, as with -i";

/// Draw the latency histogram of a function
#[derive(clap::Args)]
#[command(mut_arg("words", |words| words.required(true).help(WORDS)))]
pub struct Hist {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    destination: Destination,
}

impl Hist {
    pub fn run(self) -> Result<()> {
        let output = self.destination.output.as_deref();
        let (profile, functions) = self.input.read_with_functions(output)?;
        ensure!(
            !functions.is_empty(),
            "name a function too, as in `fprof hist vfs_read`, or '*' for all"
        );
        let (symbols, all) = (&profile.symbols, profile.merged());
        let (labels, shape) = (Labels::new(symbols), Shape::new(&profile.info, &all));
        ensure!(
            shape.histograms,
            "the profile has no histograms; make one with `fprof record -m time` or `-m graph`"
        );
        let hooked: Vec<_> = all.records.keys().copied().collect();
        let wanted = find_functions(&functions, &hooked, symbols, &labels)?;
        let mut summary = Summary::new(&all, &Groups::new(symbols, Grouping::Function), shape);
        summary
            .rows
            .retain(|row| wanted.binary_search(&row.symbol).is_ok());
        summary.sort(&[], shape, symbols, &labels);

        self.destination.write(|out| {
            let screen = out.screen();
            caveats::write(
                &mut *out,
                &caveats::of_rows(&profile.info, shape, summary.rows.iter()),
                screen,
            )?;
            for row in &summary.rows {
                writeln!(
                    out,
                    "\n{}",
                    full_name(&symbols[row.symbol], &labels[row.symbol], false)
                )?;
                let numbers = details::numbers(
                    shape,
                    row,
                    summary.sampled_ns,
                    Default::default(),
                    screen.width,
                );
                writeln!(out, "{}\n", numbers.join("\n"))?;
                match row.record.histogram.is_empty() {
                    true if row.record.is_partial => writeln!(
                        out,
                        "Its histogram cannot be narrowed to the calls or the time that are shown."
                    ),
                    true => writeln!(out, "None of its calls is in a histogram."),
                    false => writeln!(
                        out,
                        "{}",
                        histogram::lines(&row.record.histogram, screen.width).join("\n")
                    ),
                }?;
            }
            Ok(())
        })
    }
}
