// SPDX-License-Identifier: MIT

//! A thread's last walk. Its next stack mostly has the same outer frames, which need no second one.

use super::chains::ChainId;
use fprof_profile::user_stack::Registers;

/// An address, and the word that was there if the copy had it.
pub type Read = (u64, Option<u64>);

/// Where a walk is.
#[derive(Clone, Copy, Eq, PartialEq)]
pub struct Cursor {
    pub registers: Registers,
    /// Whether the code was stopped here, and did not make a call.
    pub is_interrupted: bool,
    /// Whether a frame pointer has led here.
    pub is_guess: bool,
}

struct Level {
    cursor: Cursor,
    /// Whether the way out from here depends on the frame pointer, which may be any variable.
    needs_fp: bool,
    /// How many of the trace's reads that way depends on.
    reads: usize,
    /// This frame and its callers.
    chain: ChainId,
}

/// Both lists begin with the outermost frame.
#[derive(Default)]
pub struct Trace {
    /// The process, and the time of the last change to its mappings.
    space: (u32, u64),
    levels: Vec<Level>,
    reads: Vec<Read>,
}

impl Trace {
    /// Keeps the frames from which a walk in `space` would go on as it did, given `read`.
    pub fn check(&mut self, space: (u32, u64), read: impl Fn(u64) -> Option<u64>) {
        if std::mem::replace(&mut self.space, space) != space {
            self.truncate(0);
        }
        let same = self
            .reads
            .iter()
            .take_while(|(at, word)| read(*at) == *word);
        let same = same.count();
        self.truncate(self.levels.partition_point(|level| level.reads <= same));
    }

    /// Drops the frames that a walk has passed at `cursor`. Returns whether it has met the rest.
    pub fn meets(&mut self, cursor: Cursor) -> bool {
        let is_outside = |level: &Level| level.cursor.registers.sp >= cursor.registers.sp;
        self.truncate(
            self.levels
                .iter()
                .rposition(is_outside)
                .map_or(0, |at| at + 1),
        );
        self.levels.last_mut().is_some_and(|level| {
            if !level.needs_fp {
                level.cursor.registers.fp = cursor.registers.fp;
            }
            cursor == level.cursor
        })
    }

    /// Adds the callee of the innermost frame, with what its step to that has read.
    pub fn push(&mut self, cursor: Cursor, reads: &[Read], chain: ChainId) {
        let mut needs_fp = true;
        let mut unneeded = None;
        if let Some(caller) = self.levels.last() {
            let (from, to) = (cursor.registers, caller.cursor.registers);
            // A rule that goes by the frame pointer adds a 32-bit offset to it.
            let has_used_fp = to.sp.wrapping_sub(from.fp) <= i32::MAX as u64
                || caller.cursor.is_guess
                || caller.cursor.is_interrupted;
            let has_loaded_fp = reads.iter().any(|(_, word)| *word == Some(to.fp));
            needs_fp = has_used_fp || caller.needs_fp && (!has_loaded_fp || to.fp == to.ip);
            unneeded = (!has_used_fp && !caller.needs_fp && to.fp != to.ip).then_some(to.fp);
        }
        let is_needed = |(_, word): &&Read| word.is_none() || *word != unneeded;
        self.reads.extend(reads.iter().filter(is_needed));
        self.levels.push(Level {
            cursor,
            needs_fp,
            reads: self.reads.len(),
            chain,
        });
    }

    /// Returns the chain of the innermost frame.
    pub fn chain(&self) -> Option<ChainId> {
        Some(self.levels.last()?.chain)
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    pub fn truncate(&mut self, depth: usize) {
        self.levels.truncate(depth);
        self.reads
            .truncate(self.levels.last().map_or(0, |level| level.reads));
    }
}
