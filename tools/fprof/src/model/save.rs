// SPDX-License-Identifier: MIT

//! From a [`Profile`] to the snapshot format.

use super::kept_format::{call_payload, values_payload};
use super::{Marker, Measurements, PartKind, Profile, Stats, Symbol, Tree, ALL_CPUS};
use foldhash::HashMap;
use fprof_profile::snapshot::{self, Bucket, Count, Entry, Kind, Node, Part, Span, Timing, Writer};
use std::io::{self, Write};

/// Writes `profile` in the newest version of the format.
pub fn save(profile: &Profile, mut output: impl Write) -> io::Result<()> {
    let mut writer = Writer::new(|bytes: &[u8]| output.write_all(bytes))?;

    let fields = profile
        .info
        .iter()
        .flat_map(|(key, value)| [key, "\0", value, "\0"]);
    writer.section(Kind::Info, ALL_CPUS, fields.collect::<String>().as_bytes())?;

    let marker = Symbol::marker(Marker::Open);
    let known = profile.symbols.find(&marker).map(|id| id.0);
    let open = known.unwrap_or(profile.symbols.iter().len() as u32);
    let is_needed = known.is_none() && profile.cpus.values().any(Measurements::has_open_paths);

    let mut strings = Strings::default();
    let symbols = profile.symbols.iter().map(|(_, symbol)| symbol);
    let symbols = symbols.chain(is_needed.then_some(&marker));
    let entries = symbols.map(|symbol| strings.entry(symbol));
    let symbols = entries.collect::<io::Result<Vec<_>>>()?;
    writer.section(Kind::Strings, ALL_CPUS, strings.bytes.as_bytes())?;
    writer.section(Kind::Symbols, ALL_CPUS, &symbols)?;

    for (cpu, measurements) in &profile.cpus {
        write_measurements(&mut writer, *cpu, measurements, open)?;
    }
    for call in &profile.kept {
        writer.section(Kind::Kept, call.cpu, &call_payload(call))?;
        writer.section(Kind::Values, call.cpu, values_payload(call).as_bytes())?;
    }
    writer.finish()
}

#[derive(Default)]
struct Strings<'a> {
    bytes: String,
    spans: HashMap<&'a str, Span>,
}

impl<'a> Strings<'a> {
    fn span(&mut self, text: &'a str) -> io::Result<Span> {
        if u32::try_from(self.bytes.len() + text.len()).is_err() {
            return Err(io::Error::other(
                "a profile cannot hold more than 4 GiB of names",
            ));
        }
        Ok(*self.spans.entry(text).or_insert_with(|| {
            let start = self.bytes.len() as u32;
            self.bytes.push_str(text);
            Span {
                start: start.into(),
                length: (text.len() as u32).into(),
            }
        }))
    }

    fn entry(&mut self, symbol: &'a Symbol) -> io::Result<snapshot::Symbol> {
        Ok(snapshot::Symbol {
            twin: symbol.twin.into(),
            pid: symbol.pid.into(),
            line: symbol.line.into(),
            name: self.span(&symbol.name)?,
            module: self.span(&symbol.module)?,
            file: self.span(&symbol.file)?,
            offset: symbol.offset.into(),
            seen_ns: symbol.seen_ns.into(),
            ..snapshot::Symbol::new(symbol.kind)
        })
    }
}

fn write_measurements(
    writer: &mut Writer<impl FnMut(&[u8]) -> io::Result<()>>,
    cpu: u32,
    measurements: &Measurements,
    open: u32,
) -> io::Result<()> {
    let mut parts = Vec::new();
    let (mut counts, mut timings, mut buckets) = (Vec::new(), Vec::new(), Vec::new());
    for (symbol, record) in &measurements.records {
        match record.stats == Stats::untimed(record.stats.hits) {
            true => counts.push(Count::new(symbol.0, record.stats.hits)),
            false => timings.push(Timing::new(symbol.0, &record.stats)),
        }
        buckets.extend(record.histogram.buckets().map(|(bucket, calls)| Bucket {
            symbol: symbol.0.into(),
            bucket: bucket.into(),
            calls: calls.into(),
        }));
        let kinds = PartKind::ALL.into_iter();
        parts.extend(
            kinds
                .filter(|kind| record.parts[*kind] > 0)
                .map(|kind| Part {
                    symbol: symbol.0.into(),
                    kind: (kind as u32).into(),
                    ns: record.parts[kind].into(),
                }),
        );
    }
    write_unless_empty(writer, Kind::Counts, cpu, &counts)?;
    write_unless_empty(writer, Kind::Timings, cpu, &timings)?;
    write_unless_empty(writer, Kind::Histograms, cpu, &buckets)?;
    write_unless_empty(writer, Kind::Parts, cpu, &parts)?;
    write_unless_empty(
        writer,
        Kind::CallTree,
        cpu,
        &nodes(&measurements.calls, open),
    )?;
    write_unless_empty(
        writer,
        Kind::SampleTree,
        cpu,
        &nodes(&measurements.samples, open),
    )
}

fn write_unless_empty(
    writer: &mut Writer<impl FnMut(&[u8]) -> io::Result<()>>,
    kind: Kind,
    cpu: u32,
    entries: &[impl Entry],
) -> io::Result<()> {
    match entries.is_empty() {
        true => Ok(()),
        false => writer.section(kind, cpu, entries),
    }
}

/// `open` is the symbol of the marker that stands below open calls.
fn nodes(tree: &Tree, open: u32) -> Vec<Node> {
    let entries = tree.iter().map(|(_, node)| Node {
        parent: node
            .parent
            .map_or(Node::NO_PARENT, |parent| parent.0)
            .into(),
        symbol: node.symbol.0.into(),
        calls: node.calls.into(),
        self_ns: node.self_ns.into(),
    });
    let left_open = tree.iter().filter(|(_, node)| node.open > 0);
    let markers = left_open.map(|(id, node)| Node {
        parent: id.0.into(),
        symbol: open.into(),
        calls: u64::from(node.open).into(),
        self_ns: 0.into(),
    });
    entries.chain(markers).collect()
}
