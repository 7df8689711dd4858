// SPDX-License-Identifier: MIT

//! Adding up records and trees by function.

use super::{below::Below, Groups, Outline, Row, Shape, Times};
use crate::model::{Measurements, Node, PartKind, SymbolId, SymbolKind, Tree, Weight};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// Returns a row for each of `groups`, and the time on the CPU that all samples stand for.
pub(super) fn rows(
    measurements: &Measurements,
    groups: &Groups<'_>,
    shape: Shape,
) -> (Vec<Row>, u64) {
    let mut rows = Rows(IndexMap::default(), groups);
    for (symbol, record) in &measurements.records {
        rows.of(*symbol).record.merge(record);
    }
    if shape.timed {
        rows.0
            .values_mut()
            .for_each(|row| take_times_from_record(row, shape));
    }
    rows.add_calls(&measurements.calls, shape);
    let sampled_ns = rows.add_samples(&measurements.samples);
    (rows.0.into_values().collect(), sampled_ns)
}

fn take_times_from_record(row: &mut Row, shape: Shape) {
    let (whole, parts) = (row.record.whole(), &row.record.parts);
    row.open = whole.hits.saturating_sub(whole.finished);
    row.times = Some(Times {
        total_ns: whole.total,
        self_ns: whole.self_time,
        off_cpu_ns: parts[PartKind::OffCpu],
        total_calls: shape
            .precision
            .calls_costing(parts[PartKind::Subtracted])
            .max(whole.hits),
        self_calls: whole.hits,
    });
}

fn add(sum: &mut u64, part: u64) {
    *sum = sum.saturating_add(part);
}

/// What the call tree says about one row.
#[derive(Default)]
struct Traced {
    times: Times,
    calls: u64,
    open: u64,
    /// The time off the CPU outside profiled callees.
    own_wait_ns: u64,
}

struct Rows<'a>(IndexMap<SymbolId, Row, RandomState>, &'a Groups<'a>);

impl Rows<'_> {
    fn of(&mut self, symbol: SymbolId) -> &mut Row {
        let symbol = self.1.leader(symbol);
        self.0.entry(symbol).or_insert_with(|| Row {
            symbol,
            ..Row::default()
        })
    }

    /// Whether a node needs a row. Time off the CPU is in that of its function, if it has one.
    fn is_shown(&self, tree: &Tree, node: &Node, below: &Below) -> bool {
        match below.is_wait {
            true => node
                .parent
                .is_some_and(|parent| tree[parent].parent.is_none()),
            false => node.self_ns > 0 || self.1.symbols[node.symbol].is_code(),
        }
    }

    /// Only the tree tells recursion and interrupts apart, so its times replace those of records.
    fn add_calls(&mut self, tree: &Tree, shape: Shape) {
        let symbols = self.1.symbols;
        let (outline, below) = (Outline::new(tree, Weight::Time), Below::of(tree, symbols));
        let mut traced = IndexMap::<_, Traced, RandomState>::default();
        for (id, enclosing) in outline.recursion(tree, |symbol| self.1.leader(symbol)) {
            let (node, below) = (&tree[id], &below[id.index()]);
            if !self.is_shown(tree, node, below) {
                if let Some(parent) = node.parent.filter(|_| symbols[node.symbol].is_off_cpu()) {
                    traced
                        .entry(self.1.leader(tree[parent].symbol))
                        .and_modify(|sums| add(&mut sums.own_wait_ns, below.off_cpu_ns));
                }
                continue;
            }
            let Traced {
                times, calls, open, ..
            } = traced.entry(self.1.leader(node.symbol)).or_default();
            add(open, below.open);
            if !below.is_wait {
                add(calls, node.calls);
                add(&mut times.self_ns, node.self_ns);
                add(
                    &mut times.self_calls,
                    node.calls.saturating_add(below.child_calls),
                );
            }
            if enclosing.is_none() {
                add(&mut times.total_ns, outline.total(id));
                add(&mut times.off_cpu_ns, below.off_cpu_ns);
                add(&mut times.total_calls, below.calls);
            }
        }

        for (symbol, mut sums) in traced {
            if !shape.timed {
                // The rows are those of the sample tree, which has all of the time.
                self.0.entry(symbol).and_modify(|row| row.open = sums.open);
                continue;
            }
            if shape.stacks && self.1.symbols[symbol].is_code() && !self.0.contains_key(&symbol) {
                // What an unwound caller has below it is not its time.
                continue;
            }
            let (row, times) = (self.of(symbol), &mut sums.times);
            row.open = row.open.max(sums.open);
            if shape.without_callees {
                times.total_ns = times.self_ns.saturating_add(sums.own_wait_ns);
            }
            let stats = &row.record.stats;
            match &mut row.times {
                Some(recorded)
                    if shape.lost_paths && sums.calls < stats.finished.min(stats.hits) =>
                {
                    recorded.off_cpu_ns = times.off_cpu_ns;
                    recorded.self_ns = recorded.self_ns.saturating_sub(sums.own_wait_ns);
                }
                recorded => *recorded = Some(*times),
            }
        }
    }

    fn add_samples(&mut self, tree: &Tree) -> u64 {
        let symbols = self.1.symbols;
        let (outline, below) = (Outline::new(tree, Weight::Time), Below::of(tree, symbols));
        for (id, enclosing) in outline.recursion(tree, |symbol| self.1.leader(symbol)) {
            let (node, below) = (&tree[id], &below[id.index()]);
            if enclosing.is_none() && self.is_shown(tree, node, below) {
                let sampled = &mut self.of(node.symbol).sampled;
                add(
                    &mut sampled.total_ns,
                    outline.total(id).saturating_sub(below.off_cpu_ns),
                );
                add(&mut sampled.off_cpu_ns, below.off_cpu_ns);
                add(&mut sampled.total_samples, below.calls);
            }
        }

        // Inlined code is part of the function that has the hits, unless rows are source lines.
        let mut owners: Vec<SymbolId> = Vec::with_capacity(tree.len());
        let mut on_cpu_ns = 0;
        for (id, node) in tree.iter() {
            let symbol = &symbols[node.symbol];
            let host = node
                .parent
                .filter(|_| symbol.kind == SymbolKind::Inlined && symbol.line == 0);
            let owner = host.map_or(node.symbol, |host| owners[host.index()]);
            owners.push(owner);
            if node.has_weight() && !below[id.index()].is_wait {
                let sampled = &mut self.of(owner).sampled;
                add(&mut sampled.samples, node.calls);
                add(&mut sampled.self_ns, node.self_ns);
                add(&mut on_cpu_ns, node.self_ns);
            }
        }
        on_cpu_ns
    }
}
