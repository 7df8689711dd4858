// SPDX-License-Identifier: MIT

//! `fprof export`.

use super::options::{Destination, PathInput};
use crate::analysis::{CallGraph, Grouping, Groups, Key, Paths, Shape, Summary, Wanted};
use crate::exports::{chrome, dot, firefox, folded, pprof, speedscope, sqlite};
use crate::model::{Cpus, Info, Labels, Profile, Weight};
use crate::output::{note, Output};
use crate::views::caveats;
use anyhow::{ensure, Result};

const LONGEST_TITLE: usize = 60;

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line per call path, for flame graph tools
    Folded,
    /// A gzipped protocol buffer, for `go tool pprof`, Pyroscope and Parca
    Pprof,
    /// JSON for the Firefox Profiler
    Firefox,
    /// JSON for speedscope
    Speedscope,
    /// A graph of callers and callees, for Graphviz
    Dot,
    /// A database with the tables functions, call_paths, histograms and info
    Sqlite,
    /// The calls that were kept, on a time line for Perfetto and speedscope
    Chrome,
}

/// Write a profile in another tool's format
///
/// Folded stacks need call paths. In the other formats, each function of a flat profile is a path
/// of one frame.
#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    paths: PathInput,

    /// The format to write
    #[arg(long, value_enum)]
    format: Format,

    /// What a path weighs [default: time, or calls in a profile without times]
    #[arg(long, value_enum)]
    weight: Option<Weight>,

    /// Add _[k] to kernel frames in folded stacks
    #[arg(long)]
    annotate: bool,

    /// Draw only the N functions with the largest totals in a dot graph
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    destination: Destination,
}

impl Export {
    pub fn run(mut self) -> Result<()> {
        ensure!(
            self.top.is_none() || self.format == Format::Dot,
            "--top is only for --format dot; the other formats keep every path"
        );
        if self.format == Format::Chrome {
            return self.write_chrome();
        }
        let key = self.paths.input.lens.key;
        if self.format == Format::Pprof {
            self.paths.input.lens.key = key.with_lines();
        }
        let mut profile = self
            .paths
            .input
            .read(Cpus::Merged, self.destination.output.as_deref())?;
        let weight = self.choose_weight(&profile)?;
        let title = caveats::title(&profile.info, LONGEST_TITLE);
        notes(&profile.info).iter().for_each(note);
        if self.format != Format::Folded {
            // The others list every symbol.
            profile.kept.clear();
            profile.drop_unused_symbols();
        }

        let mut output = match self.format {
            Format::Pprof | Format::Sqlite => self.destination.open_binary()?,
            _ => Output::create(self.destination.output.as_deref())?,
        };
        let out = &mut output;
        match self.format {
            Format::Folded => folded::write(
                out,
                &self.paths.select(profile, weight.into())?,
                weight,
                self.annotate,
            )?,
            Format::Pprof => self.write_pprof(out, profile, weight, key)?,
            Format::Firefox => firefox::write(out, &self.select(profile, weight)?, weight, &title)?,
            Format::Speedscope => {
                speedscope::write(out, &self.select(profile, weight)?, weight, &title)?
            }
            Format::Dot => self.write_dot(out, &self.select(profile, weight)?, weight, &title)?,
            Format::Sqlite => self.write_sqlite(out, profile)?,
            Format::Chrome => unreachable!("it has no use for paths"),
        }
        output.finish()
    }

    fn write_chrome(&self) -> Result<()> {
        let output = self.destination.output.as_deref();
        let (profile, stories) = self.paths.input.read_calls(output)?;
        ensure!(
            !stories.is_empty(),
            "no call was kept, so there is no time line"
        );
        notes(&profile.info).iter().for_each(note);
        let (symbols, labels) = (&profile.symbols, &Labels::new(&profile.symbols));
        Output::write_with(output, |out| {
            Ok(chrome::write(out, &stories, symbols, labels)?)
        })
    }

    fn choose_weight(&self, profile: &Profile) -> Result<Weight> {
        let shape = Shape::new(&profile.info, &profile.merged());
        let has_paths = Paths::exist_in(profile);
        if shape.timed || shape.sampled || has_paths && !profile.info.has_untimed_calls() {
            return Ok(self.weight.unwrap_or(Weight::Time));
        }
        ensure!(
            self.weight != Some(Weight::Time) || self.format == Format::Folded && !has_paths,
            "the profile has no times; leave out --weight, or record with -m time or -m graph"
        );
        Ok(Weight::Calls)
    }

    fn select(&self, profile: Profile, weight: Weight) -> Result<Paths> {
        match Paths::exist_in(&profile) || self.paths.samples {
            true => self.paths.select(profile, weight.into()),
            false => Ok(Paths::of_records(profile)),
        }
    }

    fn write_pprof(
        &self,
        out: &mut Output,
        mut profile: Profile,
        weight: Weight,
        key: Key,
    ) -> Result<()> {
        let notes = &notes(&profile.info);
        if self.paths.samples && !profile.info.has_sampled_calls() {
            profile = self.paths.select(profile, Wanted::Samples)?.into_profile();
        }
        Ok(pprof::write(
            out,
            &profile,
            pprof::Options { weight, key, notes },
        )?)
    }

    fn write_dot(
        &self,
        out: &mut Output,
        paths: &Paths,
        weight: Weight,
        title: &str,
    ) -> Result<()> {
        let mut graph = CallGraph::new(&paths.tree, weight);
        let left_out = graph.keep_heaviest(self.top.unwrap_or(usize::MAX));
        if left_out > 0 {
            note(format_args!("--top leaves out {left_out} functions"));
        }
        if graph.edges.len() > dot::MOST_LAYERED_EDGES {
            note(format_args!(
                "{} edges are too many to draw in layers; --top 80 gives a readable graph",
                graph.edges.len()
            ));
        }
        Ok(dot::write(out, paths, &graph, weight, title)?)
    }

    fn write_sqlite(&self, out: &mut Output, profile: Profile) -> Result<()> {
        let (symbols, all) = (&profile.symbols, profile.merged());
        let shape = Shape::new(&profile.info, &all);
        let mut summary = Summary::new(&all, &Groups::new(symbols, Grouping::Function), shape);
        summary.sort(&[], shape, symbols, &Labels::new(symbols));
        let paths = match Paths::exist_in(&profile) || self.paths.samples {
            true => self.paths.select(profile, Wanted::Calls)?,
            false => Paths::none(profile),
        };
        sqlite::write(out, &paths, &summary.rows, shape)
    }
}

/// Says what an export lacks.
fn notes(info: &Info) -> Vec<String> {
    caveats::losses(info)
        .into_iter()
        .chain(caveats::left_out(info))
        .collect()
}
