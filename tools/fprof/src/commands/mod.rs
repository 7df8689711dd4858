// SPDX-License-Identifier: MIT

//! The command line: one file per verb.

mod calls;
mod diff;
mod doctor;
mod export;
mod flame;
mod generate;
mod graph;
mod hist;
mod import;
mod list;
mod merge;
mod options;
mod record;
mod report;
mod top;
mod tui;

use crate::output::note;
use crate::sources::symbols;
use anyhow::Result;
use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

/// Record and show profiles of the Linux kernel
///
/// fprof drives the rust_fprof module, which counts and times kernel functions, builds exact call
/// graphs, and samples kernel and user callchains. Recording needs root. Reading a saved profile
/// does not, and works on any machine.
///
/// Results go to standard output, and notes to standard error. The exit status is 1 after an error
/// and 2 after a mistake in the command line.
#[derive(Parser)]
#[command(name = "fprof", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Record(Box<record::Record>),
    Report(report::Report),
    Hist(hist::Hist),
    Graph(graph::Graph),
    Calls(calls::Calls),
    Flame(flame::Flame),
    Top(top::Top),
    Tui(tui::Tui),
    Diff(diff::Diff),
    Merge(merge::Merge),
    Export(export::Export),
    Import(import::Import),
    List(list::List),
    Doctor(doctor::Doctor),
    Generate(generate::Generate),
}

impl Verb {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Record(record) => return record.run(),
            Self::Report(report) => report.run(),
            Self::Hist(hist) => hist.run(),
            Self::Graph(graph) => graph.run(),
            Self::Calls(calls) => calls.run(),
            Self::Flame(flame) => flame.run(),
            Self::Top(top) => top.run(),
            Self::Tui(tui) => tui.run(),
            Self::Diff(diff) => return diff.run(),
            Self::Merge(merge) => merge.run(),
            Self::Export(export) => export.run(),
            Self::Import(import) => import.run(),
            Self::List(list) => list.run(),
            Self::Doctor(doctor) => doctor.run(),
            Self::Generate(generate) => generate.run(),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

/// Runs the verb that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match std::env::args_os().next() {
        Some(name) if name == symbols::READER_NAME => symbols::serve().map(|()| ExitCode::SUCCESS),
        _ => parse(std::env::args_os().collect()).run(),
    };
    match result {
        Ok(status) => status,
        // Whoever reads our output has seen enough, as `head` does.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: Vec<OsString>) -> Verb {
    let verb = Cli::parse_from(&arguments).verb;
    match &verb {
        Verb::Record(record) => record.with_stray_pids(&arguments).map_or(verb, parse),
        _ => verb,
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_options_do_not_contradict_each_other() {
        super::Cli::command().debug_assert();
    }
}
