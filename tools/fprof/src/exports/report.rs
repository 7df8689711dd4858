// SPDX-License-Identifier: MIT

//! A flat profile as rows of plain numbers.

use super::rows::Cell;
use crate::analysis::{Field, Grouping, Report, Row, Summary};
use crate::model::{SymbolKind, ALL_CPUS};

/// Every report has these columns, so that a script need not know the mode.
const NUMBERS: [(&str, Field); 10] = [
    ("hits", Field::Hits),
    ("total_ns", Field::Total),
    ("self_ns", Field::SelfTime),
    ("avg_ns", Field::Avg),
    ("min_ns", Field::Min),
    ("max_ns", Field::Max),
    ("stddev_ns", Field::Stddev),
    ("p50_ns", Field::P50),
    ("p90_ns", Field::P90),
    ("p99_ns", Field::P99),
];

#[derive(Clone, Copy)]
enum Source {
    Cpu,
    Function,
    Module,
    Number(Field),
    Share(Field),
    Finished,
    Unit,
    Absent,
    Kernel,
    Inlined,
    Open,
    Uncertain,
}

fn columns(report: &Report<'_>) -> Vec<(String, Source)> {
    let (shape, by_function) = (report.shape, report.grouping == Grouping::Function);
    let leading = [
        (report.per_cpu, "cpu", Source::Cpu),
        (by_function, "function", Source::Function),
        (true, "module", Source::Module),
    ];
    // The weights of events such as page faults are no nanoseconds, and get columns of their own.
    let of_events = shape.of_events;
    let numbers = NUMBERS.map(|(name, field)| match of_events && field != Field::Hits {
        true => (true, name, Source::Absent),
        false => (true, name, Source::Number(field)),
    });
    let both = shape.timed && shape.sampled;
    let trailing = [
        (shape.timed, "finished", Source::Finished),
        (shape.sampled, "samples", Source::Number(Field::Samples)),
        (
            shape.sampled,
            "total_percent",
            Source::Share(Field::SampledTotal),
        ),
        (
            shape.sampled,
            "self_percent",
            Source::Share(Field::SampledSelf),
        ),
        (
            both,
            "sampled_total_ns",
            Source::Number(Field::SampledTotal),
        ),
        (both, "sampled_self_ns", Source::Number(Field::SampledSelf)),
        (shape.sampled, "kernel", Source::Kernel),
        (shape.sampled && by_function, "inlined", Source::Inlined),
        (of_events, "total", Source::Number(Field::SampledTotal)),
        (of_events, "self", Source::Number(Field::SampledSelf)),
        (of_events, "unit", Source::Unit),
        (true, "off_cpu_ns", Source::Number(Field::OffCpu)),
        (true, "open", Source::Open),
        (true, "uncertain", Source::Uncertain),
        (true, "p999_ns", Source::Number(Field::P999)),
    ];
    let all = leading.into_iter().chain(numbers).chain(trailing);
    all.filter(|(wanted, ..)| *wanted)
        .map(|(_, name, source)| (name.into(), source))
        .collect()
}

/// Returns the names of the columns, and the rows.
pub fn rows<'a>(report: &'a Report<'a>) -> (Vec<String>, impl Iterator<Item = Vec<Cell<'a>>>) {
    let (names, sources): (_, Vec<_>) = columns(report).into_iter().unzip();
    let rows = report.rows().map(move |(cpu, summary, row)| {
        sources
            .iter()
            .map(|source| cell(report, cpu, summary, row, *source))
            .collect()
    });
    (names, rows)
}

fn cell<'a>(report: &'a Report<'a>, cpu: u32, of: &Summary, row: &Row, source: Source) -> Cell<'a> {
    let (symbol, shape) = (&report.symbols[row.symbol], report.shape);
    let value = |field| shape.value(row, field);
    match source {
        Source::Cpu => Cell::count((cpu != ALL_CPUS).then_some(cpu.into())),
        Source::Function => Cell::Text(report.labels[row.symbol].into()),
        Source::Module => Cell::Text(report.module(row).into()),
        Source::Number(field) => Cell::count(value(field)),
        Source::Share(field) => Cell::plain(
            value(field)
                .map(|ns| format!("{:.2}", 100.0 * ns as f64 / of.sampled_ns.max(1) as f64)),
        ),
        Source::Unit => Cell::Text(report.info.unit().into()),
        Source::Absent => Cell::Missing,
        Source::Finished => {
            Cell::count(value(Field::Hits).map(|hits| hits.min(row.record.stats.finished)))
        }
        Source::Open => Cell::count((shape.timed || shape.off_cpu).then_some(row.open)),
        Source::Uncertain => {
            let doubted = NUMBERS
                .iter()
                .filter(|(_, field)| shape.is_uncertain(row, *field));
            Cell::Text(
                Vec::from_iter(doubted.map(|(name, _)| *name))
                    .join(" ")
                    .into(),
            )
        }
        Source::Kernel => Cell::plain(Some(symbol.is_kernel())),
        Source::Inlined => Cell::plain(Some(symbol.kind == SymbolKind::Inlined)),
    }
}
