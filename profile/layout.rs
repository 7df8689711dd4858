// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The tables that each CPU can have, and how they share its memory.

use super::{
    label::LabelRecord,
    mode::Needs,
    record::{Counter, Timer},
    snapshot::Kind,
    table::slots_for,
    tree::Node,
};
use core::ops::Index;

const KIB: usize = 1 << 10;
/// Room for sixteen calls of the most events that a log can have.
const KEPT_BYTES: usize = 8448 * KIB;

/// One of a CPU's tables.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum TableKind {
    /// A [`Counter`] for each function.
    Counts,
    /// A [`Timer`] for each function.
    Timings,
    /// A [`Counter`] for each function and bucket.
    Histograms,
    /// A [`Counter`] of clock ticks for each function and kind of part.
    Parts,
    /// A [`Node`] for each call path, in clock ticks.
    CallTree,
    /// A [`Node`] for each sampled path, in nanoseconds.
    SampleTree,
    /// The events of the calls that are kept whole.
    Kept,
    /// The tasks and user addresses that the trees refer to.
    Labels,
}

impl TableKind {
    /// Every table, in the order of their discriminants.
    pub const ALL: [Self; 8] = [
        Self::Counts,
        Self::Timings,
        Self::Histograms,
        Self::Parts,
        Self::CallTree,
        Self::SampleTree,
        Self::Kept,
        Self::Labels,
    ];

    /// Returns the section of a snapshot that the table goes into.
    pub fn section(self) -> Kind {
        match self {
            Self::Counts => Kind::Counts,
            Self::Timings => Kind::Timings,
            Self::Histograms => Kind::Histograms,
            Self::Parts => Kind::Parts,
            Self::CallTree => Kind::CallTree,
            Self::SampleTree => Kind::SampleTree,
            Self::Kept => Kind::Kept,
            Self::Labels => Kind::Symbols,
        }
    }

    /// Returns what it should have for `functions` functions, in whole pages of `page` bytes.
    fn ideal_bytes(self, needs: Needs, functions: usize, page: usize) -> usize {
        // What a function is allowed beyond its record keeps lookups short, and is room for modules.
        let flat = |record: usize, allowance: usize| {
            (slots_for(functions) * record).max(whole_pages(functions * allowance, page))
        };
        let bytes = match self {
            Self::Counts if needs.entries && !needs.returns => flat(size_of::<Counter>(), 24),
            Self::Timings if needs.returns => flat(size_of::<Timer>(), 100),
            Self::Histograms if needs.histograms => {
                (functions * 128).clamp(512, 192 * KIB) * size_of::<Counter>()
            }
            Self::Parts if needs.parts => (functions * 8).min(32 * KIB) * size_of::<Counter>(),
            Self::CallTree if needs.call_tree => {
                let least = if needs.stacks { 256 * KIB } else { 32 * KIB };
                (functions * KIB).clamp(least, 960 * KIB) * size_of::<Node>()
            }
            Self::SampleTree if needs.samples => 256 * KIB * size_of::<Node>(),
            Self::SampleTree if needs.wakers => 64 * KIB * size_of::<Node>(),
            Self::Kept if needs.logs => KEPT_BYTES,
            Self::Labels if needs.samples || needs.stacks => 64 * KIB * size_of::<LabelRecord>(),
            Self::Labels if needs.call_tree => 16 * KIB * size_of::<LabelRecord>(),
            _ => 0,
        };
        bytes.next_multiple_of(page)
    }

    /// Returns whether it has the hits of each function, which matter more than any detail.
    fn is_flat(self) -> bool {
        matches!(self, Self::Counts | Self::Timings)
    }
}

/// Rounds down, but not to nothing.
fn whole_pages(bytes: usize, page: usize) -> usize {
    (bytes - bytes % page).max(page)
}

/// The bytes of each table of one CPU. A table that the run does not need has none.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Layout<const PAGE: usize>([usize; TableKind::ALL.len()]);

impl<const PAGE: usize> Layout<PAGE> {
    /// Returns what `functions` functions should have if memory is no concern.
    pub fn ideal(needs: Needs, functions: usize) -> Self {
        Self(TableKind::ALL.map(|table| table.ideal_bytes(needs, functions, PAGE)))
    }

    /// Divides `bytes` in the same proportions, except that the flat table comes first.
    pub fn scaled_to(self, bytes: usize) -> Self {
        let flat_tables = TableKind::ALL.into_iter().filter(|table| table.is_flat());
        let flat: usize = flat_tables.map(|table| self[table]).sum();
        let others = self.bytes() - flat;
        let share = |part: usize, of: usize, bytes: usize| (part * bytes).checked_div(of);
        let for_flat = match share(flat, self.bytes(), bytes) {
            Some(share) if others != 0 => share.max(flat.min(bytes / 2)),
            _ => bytes,
        };
        Self(TableKind::ALL.map(|table| match self[table] {
            0 => 0,
            _ if table.is_flat() => whole_pages(for_flat, PAGE),
            ideal => whole_pages(share(ideal, others, bytes - for_flat).unwrap_or(0), PAGE),
        }))
    }

    /// Returns the bytes of all tables.
    pub fn bytes(&self) -> usize {
        self.0.iter().sum()
    }
}

impl<const PAGE: usize> Index<TableKind> for Layout<PAGE> {
    type Output = usize;

    fn index(&self, table: TableKind) -> &usize {
        &self.0[table as usize]
    }
}
