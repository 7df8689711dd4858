// SPDX-License-Identifier: MIT

//! An SQLite database. `sqlite.sql` has its tables.

use crate::analysis::{Field, Paths, Row, Shape};
use crate::text::printable;
use anyhow::Result;
use fprof_profile::histogram;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{params_from_iter, Connection, MAIN_DB};
use std::io::Write;

/// One statement per row would spend most of its time starting and ending.
const ROWS_PER_STATEMENT: usize = 64;

/// The numbers of `functions` after `hits`.
const FIELDS: [Field; 12] = [
    Field::Total,
    Field::SelfTime,
    Field::Avg,
    Field::Min,
    Field::Max,
    Field::Stddev,
    Field::P50,
    Field::P90,
    Field::P99,
    Field::Samples,
    Field::OffCpu,
    Field::P999,
];

/// Writes a database with `functions`, which are rows of this `shape`, and with `paths`.
pub fn write(mut out: impl Write, paths: &Paths, functions: &[Row], shape: Shape) -> Result<()> {
    // Built in memory, it can go to a pipe, or replace a file at once.
    let database = Connection::open_in_memory()?;
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; BEGIN")?;
    database.execute_batch(include_str!("sqlite.sql"))?;

    let names: Vec<_> = paths.labels.iter().map(printable).collect();
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    insert_info(&database, paths)?;
    insert_functions(&database, paths, &names, functions, shape)?;
    insert_histograms(&database, functions)?;
    insert_paths(&database, paths, &names, functions)?;

    database.execute_batch("COMMIT")?;
    out.write_all(&database.serialize(MAIN_DB)?)?;
    Ok(())
}

fn insert_info(database: &Connection, paths: &Paths) -> Result<()> {
    let pairs = paths.info.iter();
    let pairs: Vec<_> = pairs.map(|(k, v)| [printable(k), printable(v)]).collect();
    let rows = pairs.iter().map(|[key, value]| [text(key), text(value)]);
    insert(database, "info", rows)
}

fn insert_functions(
    database: &Connection,
    paths: &Paths,
    names: &[&str],
    functions: &[Row],
    shape: Shape,
) -> Result<()> {
    let symbols = paths.symbols.iter();
    let modules: Vec<_> = symbols.map(|(_, s)| printable(s.module_name())).collect();
    let hits = match shape.counted {
        true => Field::Hits,
        false => Field::Samples,
    };
    let rows = functions.iter().zip(1..).map(|(row, id)| {
        let leading = [
            number(id),
            text(names[row.symbol.index()]),
            text(&modules[row.symbol.index()]),
            number(paths.symbols[row.symbol].is_kernel().into()),
            optional(shape.value(row, hits)),
        ];
        let numbers = FIELDS.map(|field| optional(shape.value(row, field)));
        [&leading[..], &numbers].concat()
    });
    insert(database, "functions", rows)
}

fn insert_histograms(database: &Connection, functions: &[Row]) -> Result<()> {
    let rows = functions.iter().zip(1..).flat_map(|(row, id)| {
        let buckets = row.record.histogram.buckets();
        buckets
            .map(move |(bucket, calls)| [id, *histogram::bounds(bucket).start(), calls].map(number))
    });
    insert(database, "histograms", rows)
}

fn insert_paths(
    database: &Connection,
    paths: &Paths,
    names: &[&str],
    functions: &[Row],
) -> Result<()> {
    let symbols = paths.symbols.iter();
    let mut facts: Vec<_> = symbols.map(|(_, s)| (None, s.is_kernel())).collect();
    for (row, id) in functions.iter().zip(1..) {
        facts[row.symbol.index()].0 = Some(id);
    }
    let totals = paths.tree.totals(|node| node.self_ns);
    let rows = paths.tree.iter().map(|(id, node)| {
        let (function_id, in_kernel) = facts[node.symbol.index()];
        [
            number(id.index() as u64 + 1),
            optional(node.parent.map(|parent| parent.index() as u64 + 1)),
            text(names[node.symbol.index()]),
            optional(function_id),
            number(in_kernel.into()),
            number(node.calls),
            number(totals[id.index()]),
            number(node.self_ns),
        ]
    });
    insert(database, "call_paths", rows)
}

fn insert<'a>(
    database: &Connection,
    table: &str,
    mut rows: impl Iterator<Item = impl AsRef<[ValueRef<'a>]>>,
) -> Result<()> {
    let (mut values, mut prepared) = (Vec::new(), None);
    loop {
        values.clear();
        let batch = rows.by_ref().take(ROWS_PER_STATEMENT);
        let count = batch.map(|row| values.extend(row.as_ref())).count();
        if count == 0 {
            return Ok(());
        }
        let statement = match &mut prepared {
            Some(statement) if count == ROWS_PER_STATEMENT => statement,
            slot => {
                let row = format!("({})", vec!["?"; values.len() / count].join(","));
                let sql = format!("INSERT INTO {table} VALUES {}", vec![row; count].join(","));
                slot.insert(database.prepare(&sql)?)
            }
        };
        let bound = values.iter().copied().map(ToSqlOutput::Borrowed);
        statement.execute(params_from_iter(bound))?;
    }
}

fn text(text: &str) -> ValueRef<'_> {
    ValueRef::Text(text.as_bytes())
}

/// SQLite's integers are signed.
fn number<'a>(number: u64) -> ValueRef<'a> {
    i64::try_from(number).map_or(ValueRef::Real(number as f64), ValueRef::Integer)
}

fn optional<'a>(value: Option<u64>) -> ValueRef<'a> {
    value.map_or(ValueRef::Null, number)
}
