// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The fixed-size entries that sections hold.

use super::super::stats::Stats;
use zerocopy::little_endian::{U128, U32, U64};
use zerocopy_derive::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// What a section can be an array of.
pub trait Entry: zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable {}

impl<T: zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable> Entry for T {}

macro_rules! entries {
    ($($entry:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
        #[derive(FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
        #[repr(C)]
        $entry
    )*};
}

entries! {
    /// A range of the strings section.
    pub struct Span {
        /// The index of the first byte.
        pub start: U32,
        /// The number of bytes.
        pub length: U32,
    }

    /// A function, a place in code, a task or a marker.
    pub struct Symbol {
        /// A [`SymbolKind`], which says what the other fields mean.
        pub kind: U32,
        /// Which of its module's functions of this name it is, from 1; 0 if it is the only one.
        pub twin: U32,
        /// The process.
        pub pid: U32,
        /// The line in `file`.
        pub line: U32,
        /// The name, as the system gives it.
        pub name: Span,
        /// The kernel module or the mapped file.
        pub module: Span,
        /// The source file.
        pub file: Span,
        /// An offset or a user address.
        pub offset: U64,
        /// `CLOCK_MONOTONIC` at a user address's first sample.
        pub seen_ns: U64,
    }

    /// One function's hits.
    pub struct Count {
        /// The function.
        pub symbol: U32,
        reserved: U32,
        /// How often it was called.
        pub hits: U64,
    }

    /// One function's [`Stats`], in nanoseconds.
    pub struct Timing {
        /// The function.
        pub symbol: U32,
        reserved: U32,
        hits: U64,
        finished: U64,
        total: U64,
        self_time: U64,
        min: U64,
        max: U64,
        squares: U128,
    }

    /// One bucket of one function's histogram.
    pub struct Bucket {
        /// The function.
        pub symbol: U32,
        /// The number of the bucket.
        pub bucket: U32,
        /// The calls in it.
        pub calls: U64,
    }

    /// Time of one function's calls that its [`Timing`] does not tell apart, or leaves out.
    pub struct Part {
        /// The function.
        pub symbol: U32,
        /// A [`PartKind`]. A reader skips those that it does not know.
        pub kind: U32,
        /// The time.
        pub ns: U64,
    }

    /// One call that was kept whole.
    pub struct KeptCall {
        /// [`Self::SLOWEST`] or [`Self::FAILED`].
        pub reason: U32,
        /// Its task's symbol, with the process.
        pub task: U32,
        /// The thread.
        pub thread: U32,
        /// How many of its last events had no room.
        pub lost: U32,
        /// When it began, in nanoseconds since 1970.
        pub began_ns: U64,
        /// The registers of the first six arguments, and then that of the result.
        pub values: [U64; 7],
        /// A bit for each of `values` that may have been a kernel address, and is 0 in its place.
        pub hidden: U64,
    }

    /// A frame above a kept call, the call itself, or a call or a wait within it.
    pub struct Event {
        /// The function, the place of a frame, or `[sleep]` or `[preempted]`.
        pub symbol: U32,
        /// How far below the kept call it is. Another tracer's calls can make it skip.
        pub depth: U32,
        /// [`Self::CALLER`] and the like.
        pub flags: U32,
        /// The error that its result is, if the function returns errors; or 0.
        pub errno: U32,
        /// How long after the kept call it began.
        pub start_ns: U64,
        /// How long it took.
        pub duration_ns: U64,
    }

    /// The end of one call path.
    pub struct Node {
        /// The index of an earlier node of the section, or [`Node::NO_PARENT`].
        pub parent: U32,
        /// The last frame of the path.
        pub symbol: U32,
        /// The calls, or the samples that end here.
        pub calls: U64,
        /// The time spent here and not in a child.
        pub self_ns: U64,
    }
}

/// What a [`Symbol`] stands for.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum SymbolKind {
    /// A hooked kernel function.
    Function = 1,
    /// A sampled place in the kernel.
    KernelCode,
    /// A sampled user address that has no name yet.
    UserAddress,
    /// A named place in user code.
    UserCode,
    /// A function that was inlined into its parent node.
    Inlined,
    /// A task name or a process, as the root of its paths.
    Task,
    /// A node that is no code, such as `[sleep]`.
    Marker,
}

/// What a [`Part`] is. All add up the levels of a recursion, as a [`Timing`] does.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PartKind {
    /// The hooks' cost that was taken out of the total.
    Subtracted,
    /// The time off the CPU, within finished and open calls.
    OffCpu,
    /// The part of that outside profiled callees.
    OffCpuSelf,
    /// How long the calls that did not return had lasted.
    Open,
    /// The part of that outside profiled callees.
    OpenSelf,
}

impl PartKind {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Self; 5] = [
        Self::Subtracted,
        Self::OffCpu,
        Self::OffCpuSelf,
        Self::Open,
        Self::OpenSelf,
    ];
}

impl Symbol {
    /// A symbol of `kind` with all other fields empty.
    pub fn new(kind: SymbolKind) -> Self {
        Self {
            kind: (kind as u32).into(),
            ..Self::default()
        }
    }

    /// Returns the kind. A symbol from a [`Snapshot`](super::Snapshot) always has one.
    pub fn kind(&self) -> Option<SymbolKind> {
        use SymbolKind::*;
        let kinds = [
            Function,
            KernelCode,
            UserAddress,
            UserCode,
            Inlined,
            Task,
            Marker,
        ];
        kinds.into_iter().find(|kind| self.kind == *kind as u32)
    }
}

impl Count {
    /// Creates an entry.
    pub fn new(symbol: u32, hits: u64) -> Self {
        Self {
            symbol: symbol.into(),
            reserved: U32::ZERO,
            hits: hits.into(),
        }
    }
}

impl Timing {
    /// Creates an entry.
    pub fn new(symbol: u32, stats: &Stats) -> Self {
        Self {
            symbol: symbol.into(),
            reserved: U32::ZERO,
            hits: stats.hits.into(),
            finished: stats.finished.into(),
            total: stats.total.into(),
            self_time: stats.self_time.into(),
            min: stats.min.into(),
            max: stats.max.into(),
            squares: stats.squares.into(),
        }
    }

    /// Returns the statistics.
    #[inline]
    pub fn stats(&self) -> Stats {
        Stats {
            hits: self.hits.get(),
            finished: self.finished.get(),
            total: self.total.get(),
            self_time: self.self_time.get(),
            min: self.min.get(),
            max: self.max.get(),
            squares: self.squares.get(),
        }
    }
}

impl KeptCall {
    /// It was among the slowest of its CPU.
    pub const SLOWEST: u32 = 1;
    /// It was among the last of its CPU that returned an errno.
    pub const FAILED: u32 = 2;
}

impl Event {
    /// It is a frame of the callchain. Those come first, from the outermost, and have no times.
    pub const CALLER: u32 = 1;
    /// Its return was not seen, so it has no duration.
    pub const OPEN: u32 = 2;
    /// Only the low half of its result is an errno, as for an `int`.
    pub const NARROW_ERRNO: u32 = 4;
    /// It is the first call of a hard interrupt, an NMI or a soft interrupt that no task ran itself.
    pub const INTERRUPT: u32 = 8;
    /// By BTF, its function can return an errno. Only `fprof` sets this flag and the next.
    pub const CAN_FAIL: u32 = 16;
    /// By BTF, it cannot.
    pub const CANNOT_FAIL: u32 = 32;
}

impl Node {
    /// The parent of a root.
    pub const NO_PARENT: u32 = u32::MAX;
}
