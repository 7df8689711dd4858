// SPDX-License-Identifier: MIT

//! pprof's gzipped protocol buffer, which Pyroscope and Parca take too.

mod code;
mod fit;
mod layer;
mod proto;
mod stack;

use crate::analysis::{with_key, Key, Outline};
use crate::model::{info, Info, Profile, Symbol, SymbolKind, Symbols, Weight};
use crate::text::printable;
use flate2::{read::GzDecoder, write::GzEncoder, Compression};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use layer::{layers, Layer, CPU, NANOSECONDS, TIME};
use prost::Message;
use stack::{PlainStack, RunStack, Stack};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::{Duration, SystemTime};

const BUFFER_BYTES: usize = 1 << 17;
/// Readers take some gigabytes for this many frames in all, so any more are written in runs.
const MOST_PLAIN_FRAMES: u64 = 200_000_000;
const RUNS_NOTE: &str = "the paths are very deep, so runs of frames are stored as if inlined";
const THINNED_NOTE: &str = "to fit a store, the lightest paths have [other paths] as their caller";

/// How a profile is to be written.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// What pprof shows first, if there is such.
    pub weight: Weight,
    /// What makes two frames one function. They keep the source lines that they have.
    pub key: Key,
    /// The file's comments.
    pub notes: &'a [String],
}

/// Writes all of `profile`.
pub fn write(out: impl Write, profile: &Profile, options: Options<'_>) -> io::Result<()> {
    let all = profile.merged();
    let layers = layers(&profile.info, &profile.symbols, &all);
    pack(out, |out| {
        encode(out, &profile.info, &profile.symbols, &layers, options)
    })
}

/// Writes `profile` within the default limits of stores, at the cost of detail if need be.
pub fn write_fitted(out: impl Write, profile: &Profile, options: Options<'_>) -> io::Result<()> {
    let (all, mut bytes) = (profile.merged(), Vec::new());
    let whole = layers(&profile.info, &profile.symbols, &all);
    if whole.iter().map(Layer::samples).sum::<usize>() <= fit::MOST_SAMPLES {
        encode(&mut bytes, &profile.info, &profile.symbols, &whole, options)?;
    }
    if !(1..=fit::MOST_BYTES).contains(&bytes.len()) {
        bytes = encode_thinned(with_key(profile.clone(), options.key), options)?;
    }
    pack(out, |out| out.write_all(&bytes))
}

/// Returns the `file` that was written earlier, with the present as its time.
pub fn redated(file: &[u8]) -> io::Result<Vec<u8>> {
    // Of two values for one field, the later counts.
    let date = proto::Profile {
        time_nanos: nanoseconds(now()),
        ..Default::default()
    };
    let mut redated = Vec::new();
    pack(&mut redated, |out| {
        io::copy(&mut GzDecoder::new(file), out)?;
        out.write_all(&date.encode_to_vec())
    })?;
    Ok(redated)
}

fn pack<W: Write>(
    out: W,
    fill: impl FnOnce(&mut BufWriter<GzEncoder<W>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(out, Compression::fast()));
    fill(&mut out)?;
    out.into_inner()?.finish().map(drop)
}

fn encode_thinned(mut profile: Profile, options: Options<'_>) -> io::Result<Vec<u8>> {
    let all = profile.take_merged();
    let Profile { info, symbols, .. } = &mut profile;
    let other = symbols.intern(Symbol::new(SymbolKind::Marker, fit::OTHER_PATHS));
    let mut budget = fit::MOST_SAMPLES;
    loop {
        let (mut layers, mut notes) = (layers(info, symbols, &all), options.notes.to_vec());
        notes.extend(fit::thin(&mut layers, budget, other).then(|| THINNED_NOTE.into()));
        let (notes, mut bytes) = (&notes[..], Vec::new());
        encode(
            &mut bytes,
            info,
            symbols,
            &layers,
            Options { notes, ..options },
        )?;
        if bytes.len() <= fit::MOST_BYTES || budget == fit::FEWEST_SAMPLES {
            return Ok(bytes);
        }
        // Names do not shrink in proportion, hence the margin.
        let samples: usize = layers.iter().map(Layer::samples).sum();
        budget = (samples * (fit::MOST_BYTES / 10 * 9) / bytes.len()).max(fit::FEWEST_SAMPLES);
    }
}

fn encode(
    out: &mut impl Write,
    info: &Info,
    symbols: &Symbols,
    layers: &[Layer<'_>],
    options: Options<'_>,
) -> io::Result<()> {
    let mut strings = Strings::new();
    let mut sample = proto::Samples::default();
    sample.sample.label = labels(info, &mut strings);

    let mut head = head(info, layers, options.weight, &mut strings);
    let in_runs = layers.iter().map(Layer::frames).sum::<u64>() > MOST_PLAIN_FRAMES;
    let notes = options.notes.iter().map(String::as_str);
    let notes = notes.chain(in_runs.then_some(RUNS_NOTE));
    head.comment = notes.map(|note| strings.index(note)).collect();
    let locations = code::describe(&mut head, layers, symbols, options.key, &mut strings);
    head.string_table = strings.0.into_iter().collect();

    out.write_all(&head.encode_to_vec())?;
    let mut stack: Box<dyn Stack> = match in_runs {
        true => Box::new(RunStack::new(&head.location)),
        false => Box::new(PlainStack::default()),
    };
    let mut first_type = 0;
    for layer in layers {
        sample.sample.value = vec![0; head.sample_type.len()];
        write_samples(out, layer, first_type, &locations, &mut *stack, &mut sample)?;
        first_type += layer.types.len();
    }
    Ok(())
}

struct Strings(IndexSet<String, RandomState>);

impl Strings {
    fn new() -> Self {
        Self(IndexSet::from_iter([String::new()]))
    }

    /// pprof prints strings as they are, so they are made printable here.
    fn index(&mut self, text: &str) -> u64 {
        self.0.insert_full(printable(text).into_owned()).0 as u64
    }

    fn value_type(&mut self, kind: &str, unit: &str) -> proto::ValueType {
        proto::ValueType {
            kind: self.index(kind),
            unit: self.index(unit),
        }
    }
}

fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Stores refuse a key that comes twice, so the user's `host` replaces ours.
fn labels(info: &Info, strings: &mut Strings) -> Vec<proto::Label> {
    let origin = [info::HOST, info::KERNEL, info::ARCH].map(|key| Some((key, info.get(key)?)));
    let own = info.iter().filter(|(_, value)| !value.is_empty());
    let own = own.map(|(key, value)| Some((key.strip_prefix(info::LABEL)?, value)));
    let labels = BTreeMap::from_iter(origin.into_iter().chain(own).flatten());
    let label = |(key, value)| proto::Label {
        key: strings.index(key),
        text: strings.index(value),
    };
    labels.into_iter().map(label).collect()
}

fn head(info: &Info, layers: &[Layer<'_>], shown: Weight, strings: &mut Strings) -> proto::Profile {
    // Text does not say when it was taken, and stores refuse a profile of 1970.
    let duration = info.duration().unwrap_or_default();
    let started = info.number(info::STARTED_NS).map(Duration::from_nanos);
    let mut head = proto::Profile {
        time_nanos: nanoseconds(started.unwrap_or_else(|| now().saturating_sub(duration))),
        duration_nanos: nanoseconds(duration),
        ..Default::default()
    };
    for (kind, unit, weight) in layers.iter().flat_map(|layer| &layer.types) {
        head.sample_type.push(strings.value_type(kind, unit));
        if *weight == shown {
            head.default_sample_type = strings.index(kind);
        }
    }
    // Stores name a series after its period type, so every profile needs one.
    let mut types = layers.iter().flat_map(|layer| &layer.types);
    let may_sleep = types.any(|(kind, ..)| kind == TIME);
    (head.period_type, head.period) = match info.sample_hz().filter(|_| info.unit() == "ns") {
        Some(hz) => (
            Some(strings.value_type(if may_sleep { TIME } else { CPU }, NANOSECONDS)),
            signed(1_000_000_000 / hz),
        ),
        None => (head.sample_type.last().copied(), 1),
    };
    head
}

/// Writes a sample for each node that has weight, reusing `message`.
fn write_samples(
    out: &mut impl Write,
    layer: &Layer<'_>,
    first_type: usize,
    locations: &[u64],
    stack: &mut dyn Stack,
    message: &mut proto::Samples,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    for (depth, id) in Outline::new(&layer.tree, Weight::Time).walk() {
        let (node, sample) = (&layer.tree[id], &mut message.sample);
        stack.visit(depth, locations[node.symbol.index()]);
        for (value, (.., weight)) in sample.value[first_type..].iter_mut().zip(&layer.types) {
            *value = signed(weight.of(node));
        }
        if sample.value.iter().any(|value| *value != 0) {
            sample.location_id.clear();
            bytes.clear();
            stack.locations(&mut sample.location_id, &mut bytes);
            message.encode(&mut bytes).map_err(io::Error::other)?;
            out.write_all(&bytes)?;
        }
    }
    Ok(())
}
