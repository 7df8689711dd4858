// SPDX-License-Identifier: MIT

//! A flat profile: one row per function or module.

use super::{tally, Field, Row, Shape};
use crate::model::{Labels, Measurements, SymbolId, Symbols};
use foldhash::HashMap;
use std::cmp::Reverse;

/// What a row is about.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    /// A row per function
    #[default]
    Function,
    /// A row per kernel module or user file
    Module,
}

/// The rows for one CPU, or for all.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The rows, in no particular order until they are sorted.
    pub rows: Vec<Row>,
    /// The time on the CPU that all samples stand for.
    pub sampled_ns: u64,
}

impl Summary {
    /// Summarises `measurements`, with a row for each of `groups`.
    pub fn new(measurements: &Measurements, groups: &Groups<'_>, shape: Shape) -> Self {
        let (rows, sampled_ns) = tally::rows(measurements, groups, shape);
        Self { rows, sampled_ns }
    }

    /// Sorts by `keys` and then by what matters most: numbers descending, names ascending.
    pub fn sort(&mut self, keys: &[Field], shape: Shape, symbols: &Symbols, labels: &Labels) {
        let ties = [
            shape.main_field(),
            Field::Total,
            Field::Hits,
            Field::Function,
            Field::Module,
        ];
        let rank = |row: &Row, key| match key {
            Field::Function => (Reverse(None), Some(&labels[row.symbol])),
            Field::Module => (Reverse(None), Some(symbols[row.symbol].module_name())),
            number => (Reverse(shape.value(row, number)), None),
        };
        sort_by_keys(&mut self.rows, &[keys, &ties].concat(), rank);
    }

    /// Keeps the first `count` rows, and returns how many others there were.
    pub fn keep_first(&mut self, count: usize) -> usize {
        let left_out = self.rows.len().saturating_sub(count);
        self.rows.truncate(count);
        self.rows.shrink_to_fit();
        left_out
    }
}

/// Takes one key at a time, since a percentile is too costly to work out for each comparison.
fn sort_by_keys<R: Ord>(rows: &mut [Row], keys: &[Field], rank: impl Fn(&Row, Field) -> R + Copy) {
    if let ([key, later @ ..], [_, _, ..]) = (keys, &*rows) {
        rows.sort_by_cached_key(|row| rank(row, *key));
        for tied in rows.chunk_by_mut(|a, b| rank(a, *key) == rank(b, *key)) {
            sort_by_keys(tied, later, rank);
        }
    }
}

/// Says which symbols share a row.
pub struct Groups<'a> {
    pub(super) symbols: &'a Symbols,
    /// For each symbol, the first of its group.
    leaders: Vec<SymbolId>,
}

impl<'a> Groups<'a> {
    /// Groups `symbols`. A task or a marker belongs to no module, and stays on its own.
    pub fn new(symbols: &'a Symbols, grouping: Grouping) -> Self {
        let mut modules = HashMap::default();
        let leaders = symbols.iter().map(|(id, symbol)| match grouping {
            Grouping::Module if symbol.is_code() => *modules
                .entry((symbol.is_kernel(), &symbol.module))
                .or_insert(id),
            _ => id,
        });
        Self {
            symbols,
            leaders: leaders.collect(),
        }
    }

    /// Groups the `symbols` that have the same one of `ids`.
    pub fn by_id(symbols: &'a Symbols, ids: &[SymbolId]) -> Self {
        let mut firsts = HashMap::default();
        let leader = |(own, _): (SymbolId, _)| *firsts.entry(ids[own.index()]).or_insert(own);
        Self {
            symbols,
            leaders: symbols.iter().map(leader).collect(),
        }
    }

    pub(super) fn leader(&self, symbol: SymbolId) -> SymbolId {
        self.leaders[symbol.index()]
    }
}
