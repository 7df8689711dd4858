// SPDX-License-Identifier: MIT

//! A flat profile as a table.

use super::marks::{with_open, Marked};
use super::name::{full_name, mark};
use super::table::{Column, Table, MISSING};
use crate::analysis::{Field, Grouping, Report, Row, Shape};
use crate::model::ALL_CPUS;
use crate::units::{Grouped, Percent};
use std::fmt::{self, Display};
use std::time::Duration;

/// The numeric columns: field, title, and how readily a narrow terminal drops it.
const NUMBERS: [(Field, &str, u8); 15] = [
    (Field::Hits, "Hits", 0),
    (Field::Total, "Total", 0),
    (Field::SelfTime, "Self", 1),
    (Field::OffCpu, "Off-CPU", 2),
    (Field::Avg, "Avg", 2),
    (Field::Min, "Min", 9),
    (Field::Max, "Max", 4),
    (Field::Stddev, "Stddev", 8),
    (Field::P50, "p50", 6),
    (Field::P90, "p90", 10),
    (Field::P99, "p99", 5),
    (Field::P999, "p99.9", 7),
    (Field::SampledTotal, "Total%", 7),
    (Field::SampledSelf, "Self%", 1),
    (Field::Samples, "Samples", 3),
];

/// Returns the numeric fields that a table of this shape has, from left to right.
pub fn fields(shape: Shape) -> impl Iterator<Item = Field> {
    NUMBERS
        .into_iter()
        .map(|(field, ..)| field)
        .filter(move |field| shape.has(*field))
}

/// How a table is to differ from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Sums are shown per second of this interval.
    pub interval: Option<Duration>,
    /// This column is never dropped.
    pub sorted_by: Option<Field>,
}

impl Style {
    fn interval_of(self, field: Field) -> Option<Duration> {
        let is_sum = matches!(
            field,
            Field::Hits | Field::Total | Field::SelfTime | Field::OffCpu | Field::Samples
        );
        self.interval
            .filter(|interval| is_sum && !interval.is_zero())
    }

    /// Returns the heading of a column.
    pub fn title(self, field: Field) -> String {
        let title = NUMBERS
            .iter()
            .find(|column| column.0 == field)
            .map_or("Function", |c| c.1);
        format!("{title}{}", self.interval_of(field).map_or("", |_| "/s"))
    }

    /// Returns one number of `row` in its unit. Shares are of `sampled_ns`.
    pub fn cell(self, shape: Shape, row: &Row, field: Field, sampled_ns: u64) -> impl Display {
        let Some(mut value) = shape.value(row, field) else {
            return Number::Missing;
        };
        if let Some(interval) = self.interval_of(field) {
            value = (value as f64 / interval.as_secs_f64()).round() as u64;
        }
        match field {
            Field::Hits | Field::Samples => Number::Count(Grouped(value)),
            Field::SampledTotal | Field::SampledSelf => {
                Number::Share(Percent::of(value, sampled_ns))
            }
            _ => Number::Time(Marked {
                value,
                is_time: !shape.of_events,
                is_uncertain: shape.is_uncertain(row, field),
            }),
        }
    }
}

enum Number {
    Missing,
    Count(Grouped),
    Share(Percent),
    Time(Marked),
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => MISSING.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Share(share) => share.fmt(f),
            Self::Time(time) => time.fmt(f),
        }
    }
}

/// Lays out all rows of `report`.
pub fn table(report: &Report<'_>, style: Style) -> Table {
    let shape = report.shape;
    let subject = match report.grouping {
        Grouping::Function => "Function",
        Grouping::Module => "Module",
    };
    let numbers = NUMBERS
        .into_iter()
        .filter(|(field, ..)| shape.has(*field))
        .map(|(field, _, rank)| {
            let rank = if style.sorted_by == Some(field) {
                0
            } else {
                rank
            };
            Column::number(style.title(field)).expendable(rank)
        });
    let cpu = report.per_cpu.then(|| Column::number("CPU"));
    let mut table = Table::new(
        cpu.into_iter()
            .chain([Column::text(subject)])
            .chain(numbers)
            .collect(),
    );

    for (cpu, summary, row) in report.rows() {
        match cpu {
            _ if !report.per_cpu => {}
            ALL_CPUS => table.push("all"),
            cpu => table.push(cpu),
        }
        let symbol = &report.symbols[row.symbol];
        let name = match report.grouping {
            Grouping::Function => full_name(symbol, &report.labels[row.symbol], shape.sampled),
            Grouping::Module => format!("{}{}", mark(symbol, shape.sampled), report.module(row)),
        };
        table.push(with_open(name, row.open));
        for field in fields(shape) {
            table.push(style.cell(shape, row, field, summary.sampled_ns));
        }
    }
    table
}
