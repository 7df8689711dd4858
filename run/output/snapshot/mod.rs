// SPDX-License-Identifier: GPL-2.0

//! A run's data in the snapshot format.

mod info;
mod kept;
mod narrowing;
mod symbols;

use crate::{
    profile::{
        clock::TickRate,
        event::Event,
        layout::TableKind,
        site::Marker,
        site::{Place, Site},
        snapshot::{Bucket, Count, Entry, Kind, Node, Part, Timing, Writer, NO_CPU},
        stats::Stats,
        trail::Trail,
    },
    run::{
        control::{Results, Summary},
        state::{CallTree, CpuTables},
        symbols::Catalog,
    },
    sys::{cpu::CpuId, memory, sort, tracefs::Contents},
};
use kernel::prelude::*;
use narrowing::Narrowing;
use symbols::{Code, Symbols};

/// Writes the interval that the last rotation closed, or else the current one.
pub(crate) fn write(
    mut summary: Summary,
    run: Results<'_>,
    catalog: &Catalog,
    out: &mut Contents,
) -> Result {
    summary.interval = run.closed.unwrap_or(summary.interval);
    let mut writer = Writer::new(|bytes: &[u8]| out.push(bytes))?;
    let store = run.store.lock();
    let interval = run.closed.map_or(store.current(), |_| store.closed());
    let info = info::of(&summary, run.settings, run.config, interval)?;
    writer.section(Kind::Info, NO_CPU, &info)?;

    let mut sections = Sections {
        writer,
        symbols: Symbols::new(run.functions, run.places, catalog)?,
        marks_masked: summary.sampler == Event::CpuClock.name(),
    };
    for tables in interval {
        TableKind::ALL
            .into_iter()
            .try_for_each(|kind| sections.table(tables, kind))?;
    }
    drop(store);

    // Calls that a rotation finds open belong to the interval in which they return.
    if let (Some(state), None) = (run.state, run.closed) {
        sections.open_calls(&mut state.open_calls(|_| true)?)?;
    }

    let Sections {
        mut writer,
        symbols,
        ..
    } = sections;
    writer.section(Kind::Symbols, NO_CPU, symbols.entries())?;
    writer.section(Kind::Strings, NO_CPU, symbols.strings())?;
    writer.finish()
}

struct Sections<'a, F> {
    writer: Writer<F>,
    symbols: Symbols<'a>,
    /// Whether samples cannot tell the hooks' time from the kernel's where interrupts are off.
    marks_masked: bool,
}

impl<F: FnMut(&[u8]) -> Result> Sections<'_, F> {
    fn table(&mut self, tables: &CpuTables, kind: TableKind) -> Result {
        let (section, cpu, rate) = (kind.section(), tables.writer.shown_as, tables.config.rate);
        match kind {
            TableKind::Counts => {
                self.of_functions(section, cpu, tables.counted(), |symbol, stats| {
                    Count::new(symbol, stats.hits)
                })
            }
            TableKind::Timings => {
                self.of_functions(section, cpu, tables.timed(), |symbol, stats| {
                    Timing::new(symbol, &stats.to_ns(rate))
                })
            }
            TableKind::Histograms => {
                let buckets = tables.histograms.records().map(|(_, key, counter)| {
                    let (site, bucket) = Site::split(key);
                    (site, (bucket, counter.hits()))
                });
                self.of_functions(section, cpu, buckets, |symbol, (bucket, calls)| Bucket {
                    symbol: symbol.into(),
                    bucket: bucket.into(),
                    calls: calls.into(),
                })
            }
            TableKind::Parts => {
                self.of_functions(section, cpu, tables.parts(), |symbol, (kind, ticks)| Part {
                    symbol: symbol.into(),
                    kind: kind.into(),
                    ns: rate.to_ns(ticks).into(),
                })
            }
            TableKind::Kept => tables.kept.places().try_for_each(|place| {
                let payload = kept::payload(tables, place, &mut self.symbols)?;
                self.write(section, cpu, payload.as_deref().unwrap_or_default())
            }),
            TableKind::CallTree if !tables.config.shows_tree => Ok(()),
            TableKind::CallTree => {
                let nodes = self.nodes(tables, &tables.call_tree, Code::Hooked, rate)?;
                self.write(section, cpu, &nodes)
            }
            TableKind::SampleTree => {
                let rate = TickRate::NANOSECONDS;
                let nodes = self.nodes(tables, &tables.sample_tree, Code::Sampled, rate)?;
                self.write(section, cpu, &nodes)
            }
            // Those that the trees use have become symbols.
            TableKind::Labels => Ok(()),
        }
    }

    fn open_calls(&mut self, open: &mut [(CpuId, Site)]) -> Result {
        sort::by_key(open, |(cpu, _)| cpu.as_u32());
        open.chunk_by(|a, b| a.0 == b.0).try_for_each(|on_cpu| {
            let calls = on_cpu.iter().map(|(_, site)| (*site, Stats::untimed(1)));
            self.of_functions(Kind::Timings, on_cpu[0].0, calls, |symbol, stats| {
                Timing::new(symbol, &stats)
            })
        })
    }

    /// Writes a section with an entry for each value of a hooked function.
    fn of_functions<V, T: Entry>(
        &mut self,
        kind: Kind,
        cpu: CpuId,
        values: impl Iterator<Item = (Site, V)>,
        entry: impl Fn(u32, V) -> T,
    ) -> Result {
        let mut entries = KVVec::new();
        for (site, value) in values {
            entries.push(
                entry(self.symbols.code(Code::Hooked, site)?, value),
                GFP_KERNEL,
            )?;
        }
        self.write(kind, cpu, &entries)
    }

    /// Writes the handles of a tree's nodes, and returns the nodes for the next section.
    fn nodes(
        &mut self,
        tables: &CpuTables,
        tree: &CallTree,
        code: Code,
        rate: TickRate,
    ) -> Result<KVVec<Node>> {
        let mut nodes = KVVec::with_capacity(tree.table().used(), GFP_KERNEL)?;
        let mut scratch = memory::zeros(tree.table().slots().len())?;
        let (mut labels, mut handles, mut masked) = (KVVec::new(), KVVec::new(), KVVec::new());
        let needs = tables.config.needs;
        let is_followed = code == Code::Hooked && needs.trails();
        let mut narrowing =
            (is_followed && needs.scope).then(|| Narrowing::new(&tables.writer.scope));
        tree.walk(&mut scratch, |visit| {
            let narrowed = narrowing.as_mut().map(|narrowing| narrowing.apply(visit));
            let Some(visit) = narrowed.unwrap_or(Ok(Some(visit)))? else {
                return Ok(());
            };
            let symbol = match visit.site.place() {
                Place::Marker(marker) => self.symbols.marker(marker)?,
                Place::Label(index) => self.symbols.label(&mut labels, &tables.labels, index)?,
                Place::Code(_) if code == Code::Hooked && visit.calls == 0 => {
                    self.symbols.frame(visit.site)?
                }
                Place::Code(_) | Place::Retired(_) => self.symbols.code(code, visit.site)?,
            };
            let has_hint = is_followed && visit.site.is_code();
            let node = Node {
                parent: visit.parent.into(),
                symbol: symbol.into(),
                calls: visit.calls.into(),
                self_ns: rate
                    .to_ns(if has_hint { 0 } else { visit.self_time })
                    .into(),
            };
            if has_hint && self.marks_masked && Trail::is_masked(tree, visit.node) {
                masked.push((nodes.len() as u32, visit.calls), GFP_KERNEL)?;
            }
            if tables.writer.stack_rings.is_some() {
                handles.push(tables.handle(tree, visit.node).0.to_le(), GFP_KERNEL)?;
            }
            Ok::<_, Error>(nodes.push(node, GFP_KERNEL)?)
        })?;
        for (parent, calls) in masked {
            let hooks = Node {
                parent: parent.into(),
                symbol: self.symbols.marker(Marker::Profiler)?.into(),
                calls: calls.into(),
                self_ns: 0.into(),
            };
            nodes.push(hooks, GFP_KERNEL)?;
        }
        self.write(Kind::Handles, tables.writer.shown_as, &handles)?;
        Ok(nodes)
    }

    fn write<T: Entry>(&mut self, kind: Kind, cpu: CpuId, entries: &[T]) -> Result {
        match entries {
            [] => Ok(()),
            _ => self.writer.section(kind, cpu.as_u32(), entries),
        }
    }
}
