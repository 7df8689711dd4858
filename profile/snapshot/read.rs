// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Reading a snapshot in place, in time linear in its size.

use super::super::histogram::BUCKETS;
use super::{
    checksum::Checksum, Bucket, Count, Entry, Event, KeptCall, Kind, Node, Part, SectionHeader,
    Span, Symbol, Timing, ALIGNMENT, MAGIC, VERSION,
};
use core::fmt;
use zerocopy::{little_endian::U64, FromBytes};

/// Why some bytes are not a snapshot.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Error {
    /// They do not begin as one does.
    Foreign,
    /// They are of this version, which is newer than [`VERSION`].
    Newer(u64),
    /// They end too early.
    Cut,
    /// They have this fault.
    Damaged(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("not an fprof profile"),
            Self::Newer(version) => write!(
                f,
                "the profile has format version {version}, and this release reads up to \
                 version {VERSION}; use a newer fprof"
            ),
            Self::Cut => f.write_str("the profile is truncated"),
            Self::Damaged(fault) => write!(f, "the profile is damaged: {fault}"),
        }
    }
}

impl core::error::Error for Error {}

/// The entries of one section of measurements.
#[derive(Clone, Copy, Debug)]
pub enum Section<'a> {
    /// Hits, from `count` mode.
    Counts(&'a [Count]),
    /// Statistics, from `time` and `graph` mode.
    Timings(&'a [Timing]),
    /// Histogram buckets.
    Histograms(&'a [Bucket]),
    /// What the statistics do not tell apart.
    Parts(&'a [Part]),
    /// One call that was kept whole, and its events in the order of their beginning.
    Kept(&'a KeptCall, &'a [Event]),
    /// The [`pairs`] of names and values of the call before it.
    Values(&'a [u8]),
    /// Exact call paths.
    CallTree(&'a [Node]),
    /// Sampled call paths.
    SampleTree(&'a [Node]),
}

/// A snapshot in which every index, span, kind and bucket number is valid.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    sections: RawSections<'a>,
    info: &'a [u8],
    strings: &'a [u8],
    symbols: &'a [Symbol],
}

impl<'a> Snapshot<'a> {
    /// Checks the whole of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let sections = RawSections::after_version(bytes)?;
        check_end(bytes, sections)?;

        let snapshot = Self {
            sections,
            info: sections.only(Kind::Info)?,
            strings: sections.only(Kind::Strings)?,
            symbols: entries(sections.only(Kind::Symbols)?)?,
        };
        snapshot.check_symbols()?;
        for raw in sections {
            if let Some(section) = raw.measurements()? {
                snapshot.check_section(section)?;
            }
        }
        Ok(snapshot)
    }

    /// Returns the keys and values of the info.
    pub fn info(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        pairs(self.info)
    }

    /// Returns the symbols that entries refer to by index.
    pub fn symbols(&self) -> &'a [Symbol] {
        self.symbols
    }

    /// Returns the bytes of a span in one of [`Self::symbols`].
    pub fn string(&self, span: Span) -> &'a [u8] {
        self.checked_string(span).unwrap_or_default()
    }

    /// Returns each section of measurements with its CPU.
    pub fn sections(&self) -> impl Iterator<Item = (u32, Section<'a>)> {
        self.sections_with_handles()
            .map(|(cpu, section, _)| (cpu, section))
    }

    /// The same, with the [handles](Kind::Handles) of each section's nodes, if it has any.
    pub fn sections_with_handles(&self) -> impl Iterator<Item = (u32, Section<'a>, &'a [U64])> {
        let mut before: &[U64] = &[];
        self.sections.filter_map(move |raw| {
            let own = entries(raw.payload).ok().filter(|_| raw.is(Kind::Handles));
            let handles = core::mem::replace(&mut before, own.unwrap_or_default());
            Some((raw.cpu, raw.measurements().ok()??, handles))
        })
    }

    fn checked_string(&self, span: Span) -> Option<&'a [u8]> {
        let rest = self.strings.get(span.start.get() as usize..)?;
        rest.get(..span.length.get() as usize)
    }

    fn check_symbols(&self) -> Result<(), Error> {
        let valid = self.symbols.iter().all(|symbol| {
            let spans = [symbol.name, symbol.module, symbol.file];
            symbol.kind().is_some() && spans.iter().all(|s| self.checked_string(*s).is_some())
        });
        require(valid, "a symbol is malformed")
    }

    fn check_section(&self, section: Section<'_>) -> Result<(), Error> {
        let known = |symbol: u32| (symbol as usize) < self.symbols.len();
        let valid = match section {
            Section::Counts(counts) => counts.iter().all(|count| known(count.symbol.get())),
            Section::Timings(timings) => timings.iter().all(|timing| known(timing.symbol.get())),
            Section::Parts(parts) => parts.iter().all(|part| known(part.symbol.get())),
            Section::Kept(call, events) => {
                known(call.task.get()) && events.iter().all(|event| known(event.symbol.get()))
            }
            Section::Values(_) => true,
            Section::Histograms(buckets) => buckets
                .iter()
                .all(|bucket| known(bucket.symbol.get()) && bucket.bucket < BUCKETS),
            Section::CallTree(nodes) | Section::SampleTree(nodes) => {
                nodes.iter().enumerate().all(|(id, node)| {
                    let parent = node.parent.get();
                    known(node.symbol.get())
                        && (parent == Node::NO_PARENT || (parent as usize) < id)
                })
            }
        };
        require(valid, "an entry refers to something that does not exist")
    }
}

/// Splits keys and values that alternate, each ended by a zero byte.
pub fn pairs(bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut fields = bytes.split(|byte| *byte == 0);
    core::iter::from_fn(move || fields.next().zip(fields.next()))
}

fn require(condition: bool, fault: &'static str) -> Result<(), Error> {
    condition.then_some(()).ok_or(Error::Damaged(fault))
}

fn entries<T: Entry>(payload: &[u8]) -> Result<&[T], Error> {
    <[T]>::ref_from_bytes(payload).map_err(|_| Error::Damaged("a section ends within an entry"))
}

fn check_end(bytes: &[u8], mut sections: RawSections<'_>) -> Result<(), Error> {
    let end = sections.find(|raw| raw.is(Kind::End)).ok_or(Error::Cut)?;
    require(sections.0.is_empty(), "there are bytes after its end")?;

    let mut checksum = Checksum::default();
    checksum.add(&bytes[..bytes.len() - end.payload.len()]);
    let matches = end.payload == checksum.0.to_le_bytes();
    require(matches, "its checksum does not match")
}

struct RawSection<'a> {
    kind: u32,
    cpu: u32,
    payload: &'a [u8],
}

impl<'a> RawSection<'a> {
    fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u32
    }

    fn measurements(&self) -> Result<Option<Section<'a>>, Error> {
        let payload = self.payload;
        Ok(Some(match self {
            raw if raw.is(Kind::Counts) => Section::Counts(entries(payload)?),
            raw if raw.is(Kind::Timings) => Section::Timings(entries(payload)?),
            raw if raw.is(Kind::Histograms) => Section::Histograms(entries(payload)?),
            raw if raw.is(Kind::Parts) => Section::Parts(entries(payload)?),
            raw if raw.is(Kind::Kept) => {
                let (call, events) = KeptCall::ref_from_prefix(payload)
                    .map_err(|_| Error::Damaged("a kept call is cut short"))?;
                Section::Kept(call, entries(events)?)
            }
            raw if raw.is(Kind::Values) => Section::Values(payload),
            raw if raw.is(Kind::CallTree) => Section::CallTree(entries(payload)?),
            raw if raw.is(Kind::SampleTree) => Section::SampleTree(entries(payload)?),
            _ => return Ok(None),
        }))
    }
}

/// The whole sections at the start of some bytes.
#[derive(Clone, Copy, Debug)]
struct RawSections<'a>(&'a [u8]);

impl<'a> RawSections<'a> {
    fn after_version(bytes: &'a [u8]) -> Result<Self, Error> {
        let Some(rest) = bytes.strip_prefix(&MAGIC) else {
            let cut = MAGIC.starts_with(bytes);
            return Err(if cut { Error::Cut } else { Error::Foreign });
        };
        let (version, rest) = U64::read_from_prefix(rest).map_err(|_| Error::Cut)?;
        match version.get() {
            VERSION => Ok(Self(rest)),
            0 => Err(Error::Damaged("its version is 0")),
            newer => Err(Error::Newer(newer)),
        }
    }

    fn only(self, kind: Kind) -> Result<&'a [u8], Error> {
        let mut found = self.filter(|raw| raw.is(kind));
        match (found.next(), found.next()) {
            (Some(raw), None) => Ok(raw.payload),
            _ => Err(Error::Damaged("a section is missing or repeated")),
        }
    }
}

impl<'a> Iterator for RawSections<'a> {
    type Item = RawSection<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let (header, rest) = SectionHeader::read_from_prefix(self.0).ok()?;
        let length = usize::try_from(header.length.get()).ok()?;
        let (padded, rest) = rest.split_at_checked(length.checked_next_multiple_of(ALIGNMENT)?)?;
        self.0 = rest;
        Some(RawSection {
            kind: header.kind.get(),
            cpu: header.cpu.get(),
            payload: &padded[..length],
        })
    }
}
