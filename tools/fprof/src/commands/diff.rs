// SPDX-License-Identifier: MIT

//! `fprof diff`.

use super::is_broken_pipe;
use super::options::{Lens, Listing};
use crate::analysis::diff::{self, Comparison, Ignored, Metric, Normalization, Overlay, Pair};
use crate::analysis::Wanted;
use crate::exports::{diff as plain, diff_flame};
use crate::model::Cpus;
use crate::output::{note, spare_inputs, Output};
use crate::sources::file;
use crate::views::diff::{self as view, View};
use anyhow::{ensure, Result};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Neither an error nor a mistake in the command line.
const REGRESSED: u8 = 3;
const HOTTEST_PATHS: usize = 50;
const NAMED_REGRESSIONS: usize = 10;

/// Show what changed between two profiles
///
/// Functions match by name and module, so the profiles can be of different boots, builds and
/// machines. Different sampling rates are allowed for. Where there is a variance or a sample
/// count, ~ marks the changes that are within noise.
#[derive(clap::Args)]
pub struct Diff {
    /// The baseline: a profile, or trace_stat tables
    before: PathBuf,

    /// The profile to compare with it
    after: PathBuf,

    /// Only the paths through these functions, as with --focus
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,

    /// Compare the hottest call paths instead of functions; --key srcline matches source lines
    #[arg(long)]
    paths: bool,

    /// Also draw a differential flame graph: red is more time, blue is less
    #[arg(long, value_name = "FILE.svg")]
    flame: Option<PathBuf>,

    /// Exit with 3 if a function's metric grew by more than this, and by more than noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,

    /// What to sort and to fail by [default: total; self for samples; hits for counts and paths]
    #[arg(short = 's', long, visible_alias = "sort", ignore_case = true)]
    metric: Option<Metric>,

    /// Scale AFTER to the same duration or total as BEFORE
    #[arg(long, alias = "normalise", value_enum, value_name = "BY")]
    normalize: Option<Normalization>,

    /// Match frames that differ only in these, separated by commas
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    ignore: Vec<Ignored>,

    /// Use the samples of profiles that also have exact times
    #[arg(long)]
    samples: bool,

    #[command(flatten)]
    lens: Lens,

    /// Neither show nor fail on what has less than this share of both profiles
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value_t = 0.0)]
    min_percent: f64,

    /// Show only the first N rows of each table [default: all functions, 50 paths]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    listing: Listing,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("expected a percentage of 0 or more, such as 2.5")
}

impl Diff {
    pub fn run(mut self) -> Result<ExitCode> {
        self.lens.narrowing.focus.append(&mut self.functions);
        let mut diff = self.read()?;
        let wanted = |usual| if self.samples { Wanted::Samples } else { usual };
        if let Some(file) = &self.flame {
            self.draw(&diff.overlay(wanted(Wanted::Time))?, file)?;
        }
        let paths = match self.paths {
            true => Some(self.compare_paths(&diff.overlay(wanted(Wanted::Calls))?)?),
            false => None,
        };
        let functions = match !self.paths || self.fail_above.is_some() {
            true => Some(self.compare_functions(&diff)?),
            false => None,
        };
        let verdict = functions.as_ref().zip(self.fail_above);
        let verdict = verdict.map(|(functions, limit)| regressions(&diff, functions, limit));

        let mut written = Ok(());
        // The flame graph has standard output to itself.
        let drawn_there = self.flame.as_deref() == Some(Path::new("-"));
        if let Some(mut shown) = paths.or(functions) {
            shown.keep_first(self.top.unwrap_or(usize::MAX));
            if !drawn_there || self.listing.destination.output.is_some() {
                written = self.write(&diff, &shown);
            }
        }
        match verdict.filter(|lines| !lines.is_empty()) {
            // `| head` must not turn a failure into a success.
            Some(lines) if written.as_ref().err().is_none_or(is_broken_pipe) => {
                lines.iter().for_each(note);
                Ok(ExitCode::from(REGRESSED))
            }
            _ => written.map(|()| ExitCode::SUCCESS),
        }
    }

    fn read(&self) -> Result<diff::Diff> {
        let inputs = file::files_of(&[&self.before, &self.after])?;
        let table = self.listing.destination.output.as_deref();
        spare_inputs(table, &inputs)?;
        if let Some(flame) = self.flame.as_deref() {
            spare_inputs(Some(flame), &inputs)?;
            ensure!(
                table != Some(flame),
                "-o and --flame both name {}; give each a file of its own",
                flame.display()
            );
        }
        let read = |path| file::read(path, Cpus::Merged).map(|read| self.lens.frames(read));
        let mut profiles = Pair {
            before: read(&self.before)?,
            after: read(&self.after)?,
        };
        let narrowing = &self.lens.narrowing;
        narrowing
            .check_names(&profiles.after)
            .or_else(|_| narrowing.check_names(&profiles.before))?;
        for profile in [&mut profiles.before, &mut profiles.after] {
            narrowing.check_kind(profile)?;
            narrowing.apply(profile);
        }
        let options = diff::Options {
            ignored: self.ignore.clone(),
            normalization: self.normalize,
            samples: self.samples,
        };
        diff::Diff::new(profiles, &options)
    }

    fn choose_metric(&self, known: &[Metric], default: Metric) -> Result<Metric> {
        let metric = self.metric.unwrap_or(default);
        let names: Vec<_> = known.iter().map(|metric| metric.name()).collect();
        ensure!(
            known.contains(&metric),
            "these profiles cannot be compared by {}; give --metric one of: {}",
            metric.name(),
            names.join(", ")
        );
        Ok(metric)
    }

    fn compare_functions(&self, diff: &diff::Diff) -> Result<Comparison> {
        let known: Vec<_> = diff.metrics().collect();
        let mut comparison = diff.functions(self.choose_metric(&known, diff.main_metric())?);
        comparison.keep_above(self.min_percent);
        Ok(comparison)
    }

    fn compare_paths(&self, overlay: &Overlay<'_>) -> Result<Comparison> {
        let metric = self.choose_metric(&overlay.metrics(), Metric::Hits)?;
        let mut comparison = overlay.hottest(metric, self.top.unwrap_or(HOTTEST_PATHS));
        comparison.keep_above(self.min_percent);
        Ok(comparison)
    }

    fn draw(&self, overlay: &Overlay<'_>, file: &Path) -> Result<()> {
        let title = format!("{} to {}", self.before.display(), self.after.display());
        let mut out = Output::create(Some(file))?;
        let left_out = diff_flame::write(&mut out, overlay, &title)?;
        out.finish()?;
        if left_out > 0 {
            note(format_args!(
                "the {left_out} narrowest frames are drawn as part of their callers"
            ));
        }
        Ok(())
    }

    fn write(&self, diff: &diff::Diff, shown: &Comparison) -> Result<()> {
        let mut caveats = view::caveats(diff);
        caveats.extend(
            (shown.left_out > 0)
                .then(|| format!("--top and --min-percent leave out {} rows", shown.left_out)),
        );
        let rows = plain::rows(shown, &diff.symbols, self.paths);
        self.listing.write(&caveats, rows, |out, screen| {
            View::new(diff, shown, self.paths).write(out, screen)
        })
    }
}

/// Returns the lines that say why the job fails, if it does.
fn regressions(diff: &diff::Diff, functions: &Comparison, limit: f64) -> Vec<String> {
    let (view, metric) = (View::new(diff, functions, false), functions.metric);
    let found = functions.regressions(limit);
    let named = found.iter().take(NAMED_REGRESSIONS).map(|(entry, growth)| {
        format!(
            "{} of {} went {}: {growth:+.1}%, which is above {limit}%",
            metric.name(),
            view.name(entry),
            view.course(entry, metric)
        )
    });
    let unnamed = found.len().saturating_sub(NAMED_REGRESSIONS);
    let rest = (unnamed > 0).then(|| format!("so did {unnamed} more"));
    named.chain(rest).collect()
}
