// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The ways in which a run can lose data.

use super::words::Word;

/// One way of losing data.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Loss {
    /// A call of a function that had no room for a record.
    TableFull,
    /// A call nested too deeply for the shadow stack.
    ShadowStack,
    /// A call whose return never came.
    Recursion,
    /// A call by a task without frames.
    NoFrames,
    /// A call that is missing from its function's histogram.
    Histogram,
    /// A call whose path had no room in the tree.
    Paths,
    /// A sample whose path had no room in the tree.
    Samples,
    /// A sample that perf withheld.
    Throttled,
    /// A function that could not be hooked.
    Functions,
    /// A sample that was due on a CPU for which perf had no counter.
    NoCounter,
}

impl Loss {
    /// Every kind of loss, in the order of their discriminants.
    pub const ALL: [Self; 10] = [
        Self::TableFull,
        Self::ShadowStack,
        Self::Recursion,
        Self::NoFrames,
        Self::Histogram,
        Self::Paths,
        Self::Samples,
        Self::Throttled,
        Self::Functions,
        Self::NoCounter,
    ];

    /// The name of the counter in `status` and in a snapshot's info.
    pub fn key(self) -> &'static str {
        match self {
            Self::TableFull => "lost_table_full",
            Self::ShadowStack => "lost_shadow_stack",
            Self::Recursion => "lost_recursion",
            Self::NoFrames => "lost_no_frames",
            Self::Histogram => "lost_histogram",
            Self::Paths => "lost_paths",
            Self::Samples => "lost_samples",
            Self::Throttled => "lost_throttled",
            Self::Functions => "lost_functions",
            Self::NoCounter => "lost_no_counter",
        }
    }
}

/// One CPU's loss counters.
#[derive(Default)]
pub struct Losses([Word; Loss::ALL.len()]);

impl Losses {
    /// Counts `count` losses.
    #[inline(always)]
    pub fn add(&self, loss: Loss, count: u64) {
        self.0[loss as usize].add::<0>(count);
    }

    /// Returns how many were counted.
    pub fn get(&self, loss: Loss) -> u64 {
        self.0[loss as usize].load()
    }
}
