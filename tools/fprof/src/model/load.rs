// SPDX-License-Identifier: MIT

//! From the snapshot format to a [`Profile`].

use super::kept_format::{read_call, read_values};
use super::{
    Cpus, Marker, Measurements, PartKind, Profile, Stats, Symbol, SymbolId, SymbolKind, Symbols,
    Tree, ALL_CPUS,
};
use fprof_profile::snapshot::{self, Error, Node, Section, Snapshot};
use zerocopy::little_endian::U64;

/// Symbols share their strings, so a small file could name terabytes. Real ones stay far below.
const NAME_BYTES_PER_FILE_BYTE: u64 = 64;

/// Makes other nodes of a tree's nodes and their handles. It can add symbols, and their ids to those
/// that nodes refer to by index.
pub type Rewrite<'a> =
    dyn FnMut(&[Node], &[U64], &mut Symbols, &mut Vec<SymbolId>) -> Vec<Node> + 'a;

/// Reads a snapshot or a saved profile, in time and memory linear in its size.
pub fn load(bytes: &[u8], cpus: Cpus) -> Result<Profile, Error> {
    load_with(bytes, cpus, None)
}

/// The same, with each tree passed through `rewrite`.
pub fn load_with(
    bytes: &[u8],
    cpus: Cpus,
    mut rewrite: Option<&mut Rewrite<'_>>,
) -> Result<Profile, Error> {
    let snapshot = Snapshot::parse(bytes)?;
    let spans = snapshot
        .symbols()
        .iter()
        .flat_map(|s| [s.name, s.module, s.file]);
    let name_bytes: u64 = spans.map(|span| u64::from(span.length.get())).sum();
    if name_bytes / NAME_BYTES_PER_FILE_BYTE > bytes.len() as u64 {
        return Err(Error::Damaged("its names are implausibly long"));
    }

    let mut profile = Profile::default();
    for (key, value) in snapshot.info() {
        profile
            .info
            .set(String::from_utf8_lossy(key), String::from_utf8_lossy(value));
    }
    let intern = |entry| profile.symbols.intern(symbol(&snapshot, entry));
    let mut ids: Vec<_> = snapshot.symbols().iter().map(intern).collect();
    let open = profile.symbols.find(&Symbol::marker(Marker::Open));
    // Hundreds of CPUs add up much faster in an array that fits the cache than in the records.
    let mut sums = vec![Stats::default(); ids.len()];
    for (cpu, mut section, handles) in snapshot.sections_with_handles() {
        let rewritten;
        if let (Section::CallTree(nodes) | Section::SampleTree(nodes), Some(rewrite)) =
            (&mut section, &mut rewrite)
        {
            rewritten = rewrite(nodes, handles, &mut profile.symbols, &mut ids);
            *nodes = &rewritten;
        }
        match (section, cpus) {
            (Section::Timings(timings), Cpus::Merged) => {
                for timing in timings {
                    sums[timing.symbol.get() as usize].merge(&timing.stats());
                }
            }
            (Section::Kept(call, events), _) => {
                profile.kept.push(read_call(cpu, call, events, &ids)?);
            }
            (Section::Values(values), _) => {
                let orphan = Error::Damaged("it has the values of no call");
                read_values(profile.kept.last_mut().ok_or(orphan)?, values);
            }
            _ => add_section(profile.cpu_mut(cpus.slot(cpu)), section, &ids, open),
        }
    }
    for (id, sum) in ids
        .iter()
        .zip(&sums)
        .filter(|(_, sum)| **sum != Stats::default())
    {
        profile.cpu_mut(ALL_CPUS).record_mut(*id).stats.merge(sum);
    }
    Ok(profile)
}

fn symbol(snapshot: &Snapshot<'_>, entry: &snapshot::Symbol) -> Symbol {
    let text = |span| String::from_utf8_lossy(snapshot.string(span)).into_owned();
    let kind = entry.kind().unwrap_or(SymbolKind::Marker);
    Symbol {
        name: text(entry.name),
        module: text(entry.module),
        twin: entry.twin.get(),
        kind,
        file: text(entry.file),
        line: entry.line.get(),
        // A function is the same function wherever a build happens to put it.
        offset: if kind == SymbolKind::Function {
            0
        } else {
            entry.offset.get()
        },
        pid: entry.pid.get(),
        seen_ns: entry.seen_ns.get(),
    }
}

fn add_section(
    to: &mut Measurements,
    section: Section<'_>,
    ids: &[SymbolId],
    open: Option<SymbolId>,
) {
    let id = |symbol: u32| ids[symbol as usize];
    match section {
        Section::Counts(counts) => {
            for count in counts {
                let stats = Stats::untimed(count.hits.get());
                to.record_mut(id(count.symbol.get())).stats.merge(&stats);
            }
        }
        Section::Timings(timings) => {
            for timing in timings {
                to.record_mut(id(timing.symbol.get()))
                    .stats
                    .merge(&timing.stats());
            }
        }
        Section::Histograms(buckets) => {
            for entry in buckets {
                let histogram = &mut to.record_mut(id(entry.symbol.get())).histogram;
                histogram.add(entry.bucket.get(), entry.calls.get());
            }
        }
        Section::Parts(parts) => {
            for part in parts {
                if let Some(kind) = PartKind::ALL.get(part.kind.get() as usize) {
                    let record = to.record_mut(id(part.symbol.get()));
                    record.parts.add(*kind, part.ns.get());
                }
            }
        }
        Section::Kept(..) | Section::Values(_) => {}
        Section::CallTree(nodes) => add_nodes(&mut to.calls, nodes, ids, open),
        Section::SampleTree(nodes) => add_nodes(&mut to.samples, nodes, ids, open),
    }
}

/// A node of the marker `open` is no frame, and becomes a count of its parent.
fn add_nodes(tree: &mut Tree, nodes: &[Node], symbols: &[SymbolId], open: Option<SymbolId>) {
    let mut ids = Vec::with_capacity(nodes.len());
    for node in nodes {
        let parent = ids.get(node.parent.get() as usize).copied();
        let (symbol, calls) = (symbols[node.symbol.get() as usize], node.calls.get());
        let (id, calls) = match parent.filter(|_| Some(symbol) == open) {
            Some(parent) => {
                tree.count_open(parent, calls.try_into().unwrap_or(u32::MAX));
                (parent, 0)
            }
            None => (tree.child(parent, symbol), calls),
        };
        tree.count(id, calls, node.self_ns.get());
        ids.push(id);
    }
}
