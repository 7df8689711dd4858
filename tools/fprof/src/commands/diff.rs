// SPDX-License-Identifier: MIT

//! `fprof diff`.

use super::is_broken_pipe;
use super::options::{Lens, Listing};
use crate::analysis::diff::{
    self, Comparison, Gate, Ignored, Metric, Normalization, Overlay, Pair,
};
use crate::analysis::Wanted;
use crate::exports::{diff as plain, diff_flame};
use crate::model::{Cpus, Profile};
use crate::output::{note, spare_inputs, Output};
use crate::sources::file;
use crate::views::diff::{self as view, View};
use anyhow::{bail, ensure, Result};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Neither an error nor a mistake in the command line.
const REGRESSED: u8 = 3;
const HOTTEST_PATHS: usize = 50;
const ONE_RUN: &str = "one run a side cannot show how runs vary, so only more calls or a time that more than triples can fail; give each side a folder of three runs";

/// Show what changed between two profiles, or two folders of repeated runs
///
/// Functions match by name and module, so the profiles can be of different boots, builds and
/// machines. Different sampling rates are allowed for. Where there are several runs, a variance or a
/// sample count, ~ marks the changes that are within noise.
#[derive(clap::Args)]
pub struct Diff {
    /// The baseline: a profile, a folder of repeated runs, or trace_stat tables
    before: PathBuf,

    /// What to compare with it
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

    /// Exit with 3 if hits, a time or a percentile grew by more than this, and by more than noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,

    /// What to fail by, separated by commas, and to sort by the first [default: fail by all but
    /// avg; sort by total, or self for samples, or hits for counts and --paths]
    #[arg(
        short = 's',
        long,
        visible_alias = "sort",
        ignore_case = true,
        value_delimiter = ','
    )]
    metric: Vec<Metric>,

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

    /// Neither show nor fail on what has less than this share of both profiles [default: show all,
    /// and fail from 1 for hits and 5 for times]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_percent: Option<f64>,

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
        let verdict = verdict
            .map(|(functions, limit)| self.judge(&diff, functions, limit))
            .transpose()?;

        let mut written = Ok(());
        // The flame graph has standard output to itself.
        let drawn_there = self.flame.as_deref() == Some(Path::new("-"));
        if let Some(mut shown) = paths.or(functions) {
            shown.keep_above(self.min_percent.unwrap_or(0.0));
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
        let files = Pair {
            before: file::profiles_in(&self.before)?,
            after: file::profiles_in(&self.after)?,
        };
        let inputs = file::files_of(&[&files.before[..], &files.after].concat())?;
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
        let read = |files: &[PathBuf]| -> Result<Vec<Profile>> {
            let profiles = files.iter().map(|path| file::read(path, Cpus::Merged));
            profiles
                .map(|profile| Ok(self.lens.frames(profile?)))
                .collect()
        };
        let mut runs = Pair {
            before: read(&files.before)?,
            after: read(&files.after)?,
        };
        // What is to be kept may be new, or gone.
        let narrowing = &self.lens.narrowing;
        let checks = runs
            .before
            .iter()
            .chain(&runs.after)
            .map(|run| narrowing.check_names(run));
        checks.reduce(Result::or).transpose()?;
        for run in runs.before.iter_mut().chain(&mut runs.after) {
            narrowing.check_kind(run)?;
            narrowing.apply(run);
        }
        let options = diff::Options {
            ignored: self.ignore.clone(),
            normalization: self.normalize,
            samples: self.samples,
        };
        diff::Diff::new(runs, &options)
    }

    fn choose_metric(&self, known: &[Metric], default: Metric) -> Result<Metric> {
        if let Some(metric) = self.metric.iter().find(|metric| !known.contains(metric)) {
            let names: Vec<_> = known.iter().map(|metric| metric.name()).collect();
            bail!(
                "these profiles cannot be compared by {}; give --metric one of: {}",
                metric.name(),
                names.join(", ")
            );
        }
        Ok(self.metric.first().copied().unwrap_or(default))
    }

    fn compare_functions(&self, diff: &diff::Diff) -> Result<Comparison> {
        let known: Vec<_> = diff.metrics().collect();
        Ok(diff.functions(self.choose_metric(&known, diff.main_metric())?))
    }

    fn compare_paths(&self, overlay: &Overlay<'_>) -> Result<Comparison> {
        let metric = self.choose_metric(&overlay.metrics(), Metric::Hits)?;
        Ok(overlay.hottest(metric, self.top.unwrap_or(HOTTEST_PATHS)))
    }

    /// Returns the lines that say why the job fails, if it does.
    fn judge(&self, diff: &diff::Diff, functions: &Comparison, limit: f64) -> Result<Vec<String>> {
        // These say nothing that the others do not.
        let repeats =
            |metric| metric == Metric::Avg || metric == Metric::Hits && diff.hits_are_samples();
        let metrics = match &self.metric[..] {
            [] => diff.metrics().filter(|metric| !repeats(*metric)).collect(),
            chosen => chosen.to_vec(),
        };
        ensure!(
            !diff.differs_in_overhead() || metrics == [Metric::Hits] && !diff.hits_are_samples(),
            "only one side has the hooks' cost in its times; record both with or both without \
             --raw, or give --metric hits"
        );
        if !diff.shows_spread() {
            note(ONE_RUN);
        }
        let gate = Gate {
            limit,
            least_share: self.min_percent,
            metrics,
        };
        Ok(View::new(diff, functions, false).verdict(&gate.regressions(diff, functions), limit))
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
