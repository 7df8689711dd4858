// SPDX-License-Identifier: MIT

//! A diff as tables: what both profiles have, what is gone, and what is new.

use super::caveats;
use super::name::full_name;
use super::table::{Column, Table, MISSING};
use crate::analysis::diff::{
    Change, Comparison, Diff, Entry, Metric, Normalization, Pair, Presence, Regression,
};
use crate::model::{info, Info, Setting, Symbols};
use crate::output::Screen;
use crate::units::{Grouped, Time};
use std::io::{self, Write};

const NOISE_MARK: &str = "~";
const NOTABLE_SLOWDOWN: f64 = 1.1;
const NAMED_REGRESSIONS: usize = 10;

/// Settings under which the same work gives other numbers.
const SETTINGS: [&str; 6] = [
    Setting::Mode.name(),
    info::HOOK,
    Setting::Filter.name(),
    Setting::Notrace.name(),
    Setting::SleepTime.name(),
    Setting::GraphTime.name(),
];

/// Returns what a reader should know about the two profiles and their scale.
pub fn caveats(diff: &Diff) -> Vec<String> {
    let Pair { before, after } = diff.info();
    let mut lines = Vec::new();
    for (side, info) in [("before", before), ("after", after)] {
        let facts = [caveats::origin(info)].into_iter();
        let facts = facts
            .chain(caveats::losses(info))
            .chain(caveats::left_out(info));
        lines.extend(facts.map(|fact| format!("{side}: {fact}")));
    }
    let differing = |key: &&str| before.get(key) != after.get(key);
    let settings: Vec<_> = SETTINGS.into_iter().filter(differing).collect();
    if !settings.is_empty() {
        lines.push(format!("the runs differ in: {}", settings.join(", ")));
    }
    if diff.differs_in_overhead() {
        let side = if before.includes_hooks() == Some(true) {
            "before"
        } else {
            "after"
        };
        lines.push(format!(
            "times do not compare: only those of {side} include the hooks' cost; see record --raw"
        ));
    }
    if diff.runs()
        != (Pair {
            before: 1,
            after: 1,
        })
    {
        lines.push("sums are means per run".into());
    }
    if let Some(factor) = diff
        .machine_slowdown()
        .filter(|factor| factor.max(1.0 / factor) > NOTABLE_SLOWDOWN)
    {
        lines.push(format!(
            "the machine's speed differs: a hook took {factor:.2} times as long after"
        ));
    }
    if diff.hits_are_samples() {
        lines.push("hits are samples, counted at the rate of the first profile".into());
    }
    lines.extend(diff.normalization.map(|normalization| {
        let common = match normalization {
            Normalization::Duration => "duration",
            Normalization::Total => "total",
        };
        format!(
            "after is scaled by {:.3}, to the same {common}",
            diff.scale()
        )
    }));
    lines
}

/// A comparison, with all that it takes to show it.
pub struct View<'a> {
    comparison: &'a Comparison,
    symbols: &'a Symbols,
    /// The earlier profile's, whose unit both are in.
    info: &'a Info,
    of_paths: bool,
}

/// A column, and how to fill it.
type Source<'a> = (Column, Box<dyn Fn(&Entry) -> String + 'a>);

impl<'a> View<'a> {
    /// Shows the functions or the paths of `diff` that are in `comparison`.
    pub fn new(diff: &'a Diff, comparison: &'a Comparison, of_paths: bool) -> Self {
        Self {
            comparison,
            symbols: &diff.symbols,
            info: diff.info().before,
            of_paths,
        }
    }

    /// Writes a table for each kind of row that there is.
    pub fn write(&self, mut out: impl Write, mut screen: Screen) -> io::Result<()> {
        caveats::write(&mut out, &self.summary(), screen)?;
        if self.of_paths {
            // A path is of no use without its middle.
            screen.width = None;
        }
        for presence in Presence::ALL {
            let sources = match self.of_paths {
                true => self.path_columns(presence),
                false => self.function_columns(presence),
            };
            let mut table = Table::new(sources.iter().map(|source| source.0.clone()).collect());
            let mut entries = self.comparison.section(presence).peekable();
            if entries.peek().is_some() {
                for entry in entries {
                    sources.iter().for_each(|(_, cell)| table.push(cell(entry)));
                }
                writeln!(out)?;
                table.write(&mut out, screen)?;
            }
        }
        Ok(())
    }

    /// Returns a line for each of the first `regressions` of a gate that allows `limit` percent.
    pub fn verdict(&self, regressions: &[Regression<'_>], limit: f64) -> Vec<String> {
        // The whole comes first, since it stands for the many that may follow.
        let (whole, parts): (Vec<_>, Vec<_>) = regressions
            .iter()
            .partition(|found| found.entry.frames.is_empty());
        let named = whole.into_iter().chain(parts).take(NAMED_REGRESSIONS);
        let named = named.map(
            |&Regression {
                 entry,
                 metric,
                 growth,
             }| {
                format!(
                    "{} of {} went {}: {growth:+.1}%, which is above {limit}%",
                    metric.name(),
                    self.name(entry),
                    self.course(entry, metric)
                )
            },
        );
        let unnamed = regressions.len().saturating_sub(NAMED_REGRESSIONS);
        named
            .chain((unnamed > 0).then(|| format!("so did {unnamed} more")))
            .collect()
    }

    /// Returns the name of a row.
    fn name(&self, entry: &Entry) -> String {
        match entry.frames[..] {
            [] => "the whole profile".into(),
            [id] if !self.of_paths => full_name(&self.symbols[id], &self.symbols[id].name, false),
            _ => entry.path(self.symbols),
        }
    }

    /// Says how a number changed: `from 2.00 ms to 3.00 ms`.
    fn course(&self, entry: &Entry, metric: Metric) -> String {
        let values = entry.change(metric).values;
        let Pair { before, after } = values.map(|value| self.amount(value, metric));
        format!("from {before} to {after}")
    }

    fn summary(&self) -> Vec<String> {
        let Comparison { whole, metrics, .. } = self.comparison;
        let sums = [(Metric::Hits, "hits"), (Metric::Total, "time")].into_iter();
        let known = sums.filter(|(metric, _)| metrics.contains(metric));
        let mut lines: Vec<_> = known
            .map(|(metric, name)| format!("{name} in all: {}", self.course(whole, metric)))
            .collect();
        let is_marked = |entry: &Entry| {
            let mut changes = self.shown_metrics().map(|metric| entry.change(metric));
            changes.any(|change| !mark(change).is_empty())
        };
        if self.comparison.entries.iter().any(is_marked) {
            lines.push(format!("{NOISE_MARK} marks a change that is within noise"));
        }
        lines
    }

    /// A percentile has columns only if the rows are ordered by it.
    fn shown_metrics(&self) -> impl Iterator<Item = Metric> + '_ {
        let metrics = self.comparison.metrics.iter().copied();
        metrics.filter(|metric| metric.percentile().is_none() || *metric == self.comparison.metric)
    }

    fn function_columns(&self, presence: Presence) -> Vec<Source<'_>> {
        let mut sources = vec![self.name_column("Function", presence)];
        for metric in self.shown_metrics() {
            let title = ["Hits", "Total", "Self", "Avg", "p50", "p90", "p99"][metric as usize];
            let is_main = metric == self.comparison.metric;
            let mut group = match presence {
                Presence::Both if is_main => self.value_columns(title, metric, presence),
                Presence::Both => Vec::new(),
                _ => self.value_columns(title, metric, presence),
            };
            if presence == Presence::Both {
                let lead = if is_main { "" } else { title };
                let difference = move |entry: &Entry| self.difference(entry.change(metric), metric);
                group.push(number(format!("{lead} diff").trim(), difference));
                group.push(ratio_column(metric));
            }
            let rank = if is_main { 0 } else { 1 + metric as u8 };
            let ranked = |(column, cell): (Column, _)| (column.expendable(rank), cell);
            sources.extend(group.into_iter().map(ranked));
        }
        sources
    }

    fn path_columns(&self, presence: Presence) -> Vec<Source<'_>> {
        let shares = move |entry: &Entry| {
            let shares = self.comparison.shares(entry, Metric::Hits);
            shares.map(|share| format!("{share:.2}%"))
        };
        let (title, time) = match self.comparison.metrics.contains(&Metric::Avg) {
            true => ("Avg", Metric::Avg),
            false => ("Time", Metric::SelfTime),
        };
        let mut sources = side_columns("Share", presence, shares);
        sources.extend(self.value_columns("Hits", Metric::Hits, presence));
        sources.extend(self.value_columns(title, time, presence));
        sources.extend((presence == Presence::Both).then(|| ratio_column(time)));
        sources.push(self.name_column("Path", presence));
        sources
    }

    fn name_column(&self, subject: &str, presence: Presence) -> Source<'_> {
        let title = match presence {
            Presence::Both => subject,
            Presence::Gone => "Gone (only before)",
            Presence::New => "New (only after)",
        };
        (Column::text(title), Box::new(|entry| self.name(entry)))
    }

    fn value_columns(&self, title: &str, metric: Metric, presence: Presence) -> Vec<Source<'_>> {
        side_columns(title, presence, move |entry| {
            let change = entry.change(metric);
            // A row of one side has no ratio to carry the mark.
            let mark = match presence {
                Presence::Both => "",
                _ => mark(change),
            };
            let marked = |value| format!("{mark}{}", self.amount(value, metric));
            change.values.map(marked)
        })
    }

    fn amount(&self, value: Option<f64>, metric: Metric) -> String {
        let is_time = metric != Metric::Hits && self.info.get(info::UNIT).is_none();
        match value.map(|value| value.round() as u64) {
            None => MISSING.into(),
            Some(ns) if is_time => Time(ns).to_string(),
            Some(count) => Grouped(count).to_string(),
        }
    }

    fn difference(&self, change: Change, metric: Metric) -> String {
        let sign = match change.difference().map(f64::round) {
            None => return MISSING.into(),
            Some(0.0) => return "0".into(),
            Some(0.0..) => '+',
            Some(_) => '-',
        };
        let size = self.amount(change.difference().map(f64::abs), metric);
        format!("{sign}{size}")
    }
}

fn number<'a>(title: &str, cell: impl Fn(&Entry) -> String + 'a) -> Source<'a> {
    (Column::number(title), Box::new(cell))
}

/// Returns a column for each side that rows of this kind have.
fn side_columns<'a>(
    title: &str,
    presence: Presence,
    cells: impl Fn(&Entry) -> Pair<String> + Copy + 'a,
) -> Vec<Source<'a>> {
    let before = move |entry: &Entry| cells(entry).before;
    let after = move |entry: &Entry| cells(entry).after;
    match presence {
        Presence::Both => vec![
            number(&format!("{title} before"), before),
            number("after", after),
        ],
        Presence::Gone => vec![number(title, before)],
        Presence::New => vec![number(title, after)],
    }
}

fn ratio_column<'a>(metric: Metric) -> Source<'a> {
    number("ratio", move |entry| {
        let change = entry.change(metric);
        let ratio = change.ratio().map(|ratio| format!("{ratio:.2}x"));
        let otherwise = change.difference().map_or(MISSING, |_| "inf");
        format!("{}{}", mark(change), ratio.as_deref().unwrap_or(otherwise))
    })
}

fn mark(change: Change) -> &'static str {
    match change.within_noise == Some(true) && change.difference() != Some(0.0) {
        true => NOISE_MARK,
        false => "",
    }
}
