// SPDX-License-Identifier: MIT

//! A diff as rows of plain numbers.

use super::rows::Cell;
use crate::analysis::diff::{Change, Comparison, Entry, Metric, Presence};
use crate::model::Symbols;

const PARTS: [&str; 5] = ["before", "after", "diff", "ratio", "within_noise"];

/// The columns are the same in every mode.
fn names(of_paths: bool) -> Vec<String> {
    let leading: &[&str] = match of_paths {
        true => &["path", "status", "percent_before", "percent_after"],
        false => &["function", "module", "status"],
    };
    let metrics = [
        "hits", "total_ns", "self_ns", "avg_ns", "p50_ns", "p90_ns", "p99_ns",
    ]
    .into_iter();
    let numbers = metrics.flat_map(|metric| PARTS.map(|part| format!("{metric}_{part}")));
    let leading = leading.iter().map(ToString::to_string);
    leading.chain(numbers).collect()
}

/// Returns the names of the columns, and the rows.
pub fn rows<'a>(
    comparison: &'a Comparison,
    symbols: &'a Symbols,
    of_paths: bool,
) -> (Vec<String>, impl Iterator<Item = Vec<Cell<'a>>>) {
    let row = move |entry: &Entry, presence| {
        let status = Cell::Text(["both", "gone", "new"][presence as usize].into());
        let mut cells = if of_paths {
            let shares = comparison.shares(entry, Metric::Hits);
            let shares = shares.map(|share| rounded(Some(share), 2));
            let path = Cell::Text(entry.path(symbols).into());
            vec![path, status, shares.before, shares.after]
        } else {
            let symbol = &symbols[entry.frames[0]];
            let module = Cell::Text(symbol.module_name().into());
            vec![Cell::Text(symbol.name.as_str().into()), module, status]
        };
        let changes = Metric::ALL.map(|metric| entry.change(metric));
        cells.extend(changes.into_iter().flat_map(numbers));
        cells
    };
    let rows = Presence::ALL.into_iter().flat_map(move |presence| {
        let entries = comparison.section(presence);
        entries.map(move |entry| row(entry, presence))
    });
    (names(of_paths), rows)
}

fn numbers<'a>(change: Change) -> [Cell<'a>; PARTS.len()] {
    [
        rounded(change.values.before, 0),
        rounded(change.values.after, 0),
        rounded(change.difference(), 0),
        rounded(change.ratio(), 4),
        Cell::plain(change.within_noise),
    ]
}

fn rounded<'a>(value: Option<f64>, decimals: i32) -> Cell<'a> {
    let places = 10f64.powi(decimals);
    // Adding zero turns -0 into 0.
    Cell::plain(value.map(|value| (value * places).round() / places + 0.0))
}
