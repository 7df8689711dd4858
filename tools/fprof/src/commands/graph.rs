// SPDX-License-Identifier: MIT

//! `fprof graph`.

use super::options::{percentage, Destination, PathInput};
use crate::analysis::{find_functions, percent_of, Direction, Explorer, Step, Top, Wanted};
use crate::model::{info, Labels, Profile, SymbolId, Weight};
use crate::output::Output;
use crate::units::Percent;
use crate::views::caveats;
use crate::views::graph::{Base, Lines};
use anyhow::Result;
use std::io::{self, Write};
use std::num::NonZeroUsize;

const WORDS: &str =
    "The function to start from: a name as reports show it, or a glob; or a file, as with -i";

/// On a terminal, a tree with more nodes than this shows only what has [`WORTH_READING`] percent.
const SMALL_TREE: usize = 200;
const WORTH_READING: f64 = 0.5;

/// Show call paths as a tree, from the top or from a function
#[derive(clap::Args)]
#[command(mut_arg("words", |words| words.help(WORDS)))]
pub struct Graph {
    /// Invert the tree, so that callers hang from their callees
    #[arg(long)]
    callers: bool,

    /// Show only the first N levels
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,

    /// Leave out what has less than P percent of the whole [default: 0.5 on a terminal if the tree
    /// is large, or else 0]
    #[arg(long, value_name = "P", value_parser = percentage)]
    min_percent: Option<f64>,

    /// What to rank by [default: time, or calls in a profile without times]
    #[arg(long, value_enum)]
    weight: Option<Weight>,

    /// What percentages are of
    #[arg(long, value_enum, value_name = "OF", default_value_t)]
    percent: Base,

    #[command(flatten)]
    paths: PathInput,

    #[command(flatten)]
    destination: Destination,
}

impl Graph {
    pub fn run(self) -> Result<()> {
        let output = self.destination.output.as_deref();
        let (profile, functions) = self.paths.input.read_with_functions(output)?;
        let mut caveats = caveats::all(&profile.info);
        let wanted = tree_with(&functions, &profile);
        let mut paths = self.paths.select(profile, wanted)?;
        let chosen = find_functions(
            &functions,
            &paths.tree.symbols(),
            &paths.symbols,
            &paths.labels,
        )?;
        let unit = match paths.weight(self.weight)? {
            Weight::Time => paths.info.get(info::UNIT).unwrap_or("time").to_owned(),
            Weight::Calls => {
                // Callers are ranked by their calls of the function, not by what it then called.
                paths.count_calls(if self.callers { &chosen } else { &[] });
                let unit = if paths.sampled { "samples" } else { "calls" };
                caveats.push(format!("Total and Self are numbers of {unit}"));
                unit.into()
            }
        };
        let explorer = Explorer::new(paths);
        let (paths, top) = (&explorer.paths, self.top(&explorer, &chosen));
        let has_open_calls = paths.tree.iter().any(|(_, node)| node.open > 0);
        caveats.extend(caveats::legend(paths.precision, has_open_calls));
        if !functions.is_empty() {
            let share = Percent::of(top.whole_ns, explorer.whole_ns());
            caveats.push(format!(
                "{} has {share} of the {unit}",
                functions.join(" or ")
            ));
        }

        self.destination.write(|out| {
            let screen = out.screen();
            let is_long = screen.width.is_some() && paths.tree.len() > SMALL_TREE;
            let usual = (is_long && self.min_percent.is_none()).then_some(WORTH_READING);
            caveats.extend(usual.map(|least| {
                format!("lines below {least}% are left out; --min-percent 0 shows all")
            }));
            let least_ns = percent_of(top.whole_ns, self.min_percent.or(usual).unwrap_or(0.0));
            caveats::write(&mut *out, &caveats, screen)?;
            Ok(self.write_tree(out, &explorer, top, least_ns)?)
        })
    }

    fn top(&self, explorer: &Explorer, functions: &[SymbolId]) -> Top {
        let direction = if self.callers {
            Direction::Callers
        } else {
            Direction::Callees
        };
        match functions {
            [] => explorer.top(direction),
            _ => explorer.focus(functions, direction),
        }
    }

    fn write_tree(
        &self,
        out: &mut Output,
        explorer: &Explorer,
        top: Top,
        least_ns: u64,
    ) -> io::Result<()> {
        let screen = out.screen();
        let mut lines = Lines::new(&explorer.paths, self.percent, screen.width);
        let mut written = writeln!(out, "{}", screen.heading(&lines.heading()));
        explorer.walk(top, least_ns, |visit| {
            written = writeln!(out, "{}", lines.line(visit, ""));
            match self.depth {
                _ if written.is_err() => Step::Stop,
                Some(levels) if visit.depth + 1 >= levels.get() => Step::Skip,
                _ => Step::Descend,
            }
        });
        written
    }
}

/// Prefers the exact calls, unless only samples can have the functions, as with those of a program.
fn tree_with(functions: &[String], profile: &Profile) -> Wanted {
    let (all, symbols) = (profile.merged(), &profile.symbols);
    if functions.is_empty() || all.samples.is_empty() {
        return Wanted::Calls;
    }
    match find_functions(
        functions,
        &all.calls.symbols(),
        symbols,
        &Labels::new(symbols),
    ) {
        Ok(_) => Wanted::Calls,
        Err(_) => Wanted::Samples,
    }
}
