// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The binary form of a profile, as `Documentation/interfaces/snapshot.md` describes it.

mod checksum;
mod entries;
pub mod info;
mod read;
mod write;

pub use entries::{
    Bucket, Count, Entry, Event, KeptCall, Node, Part, PartKind, Span, Symbol, SymbolKind, Timing,
};
pub use read::{pairs, Error, Section, Snapshot};
pub use write::Writer;

use zerocopy::little_endian::{U32, U64};
use zerocopy_derive::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The first bytes of every snapshot. They do not survive a transfer as text.
pub const MAGIC: [u8; 8] = *b"\x89FPROF\r\n";

/// The version that [`Writer`] writes, and the newest that [`Snapshot`] reads.
pub const VERSION: u64 = 1;

/// The CPU of a section that belongs to none, or to all.
pub const NO_CPU: u32 = u32::MAX;

const ALIGNMENT: usize = 8;

/// The kinds of section.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// Keys and values.
    Info = 1,
    /// The bytes that [`Span`]s refer to.
    Strings,
    /// [`Symbol`]s.
    Symbols,
    /// [`Count`]s.
    Counts,
    /// [`Timing`]s.
    Timings,
    /// [`Bucket`]s.
    Histograms,
    /// [`Node`]s of exact calls.
    CallTree,
    /// [`Node`]s from the sampler.
    SampleTree,
    /// The checksum.
    End,
    /// [`Part`]s.
    Parts,
    /// One [`KeptCall`], and then its [`Event`]s.
    Kept,
    /// What `user_stacks` calls each [`Node`] of the next section.
    Handles,
    /// The names and values of the arguments and the result of the call before it.
    Values,
}

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
struct SectionHeader {
    kind: U32,
    cpu: U32,
    length: U64,
}
