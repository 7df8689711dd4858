// SPDX-License-Identifier: MIT

//! `fprof report`.

use super::options::{Input, Listing};
use crate::analysis::{self, Field, Grouping, Groups, Shape, Summary};
use crate::exports::report as plain;
use crate::model::{info, Cpus, Labels};
use crate::output::note;
use crate::views::{caveats, report as view};
use anyhow::Result;
use clap::ValueEnum;

const GUESSED_CPUS: &str = "CPUs are numbered in the order of the tables, in which a shell puts \
    function10 before function2; give the files or their folder to be sure";

/// Show hits and times per function, with the CPUs merged
///
/// The input is a saved profile, the module's snapshot, or the text of trace_stat/function*, from
/// the module or from the kernel's own profiler. Every report says whom it profiled, what was
/// lost, and how much slower the tasks ran.
#[derive(clap::Args)]
pub struct Report {
    #[command(flatten)]
    input: Input,

    /// Sort by these keys, separated by commas [default: total; self for samples; hits for counts]
    #[arg(
        short,
        long,
        value_name = "KEYS",
        value_delimiter = ',',
        ignore_case = true
    )]
    sort: Vec<Field>,

    /// Keep the CPUs apart
    #[arg(long)]
    per_cpu: bool,

    /// What a row is about
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,

    /// Show only the first N rows, of each CPU with --per-cpu
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    listing: Listing,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let cpus = match self.per_cpu {
            true => Cpus::Apart,
            false => Cpus::Merged,
        };
        let output = self.listing.destination.output.as_deref();
        let profile = self.input.read(cpus, output)?;
        let (symbols, all) = (&profile.symbols, profile.merged());
        let (labels, shape) = (Labels::new(symbols), Shape::new(&profile.info, &all));
        let missing = self.sort.iter().filter(|key| !shape.has(**key));
        for key in missing.filter_map(ValueEnum::to_possible_value) {
            note(format_args!(
                "this profile has no {} to sort by",
                key.get_name()
            ));
        }

        let (groups, mut left_out) = (Groups::new(symbols, self.by), 0);
        let summaries = profile.cpus.iter().map(|(cpu, measurements)| {
            let mut summary = Summary::new(measurements, &groups, shape);
            summary.sort(&self.sort_keys(), shape, symbols, &labels);
            left_out += summary.keep_first(self.top.unwrap_or(usize::MAX));
            (*cpu, summary)
        });
        let report = analysis::Report {
            summaries: summaries.collect(),
            info: &profile.info,
            symbols,
            labels: &labels,
            shape,
            grouping: self.by,
            per_cpu: self.per_cpu,
        };
        let rows = report.summaries.iter().flat_map(|(_, cpu)| &cpu.rows);
        let mut caveats = caveats::of_rows(&profile.info, shape, rows);
        if self.per_cpu && profile.info.get(info::CPUS_GUESSED).is_some() {
            caveats.push(GUESSED_CPUS.into());
        }
        caveats.extend((left_out > 0).then(|| format!("--top leaves out {left_out} rows")));
        self.write(&report, &caveats)
    }

    /// A module's row has no function to go by.
    fn sort_keys(&self) -> Vec<Field> {
        let by_module = self.by == Grouping::Module;
        let key = |key: &Field| {
            if by_module && *key == Field::Function {
                Field::Module
            } else {
                *key
            }
        };
        self.sort.iter().map(key).collect()
    }

    fn write(&self, report: &analysis::Report<'_>, caveats: &[String]) -> Result<()> {
        let style = view::Style {
            interval: None,
            sorted_by: self.sort.first().copied(),
        };
        self.listing
            .write(caveats, plain::rows(report), |out, screen| {
                let table = view::table(report, style);
                let dropped = table.write(&mut *out, screen)?;
                if dropped.is_empty() {
                    return Ok(());
                }
                let hint = format!("no room for {}; use a pipe", dropped.join(", "));
                caveats::write(out, &[hint], screen)
            })
    }
}
