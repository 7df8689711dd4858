// SPDX-License-Identifier: GPL-2.0

//! The stretches of a run between its start, its rotations and its stop.

use crate::profile::loss::Loss;

/// The counts of each [`Loss`], by its discriminant.
pub(super) type Lost = [u64; Loss::ALL.len()];

/// The length and the losses of an interval.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub(super) duration_ns: u64,
    pub(super) lost: Lost,
}

impl Interval {
    pub(crate) fn lost(&self, loss: Loss) -> u64 {
        self.lost[loss as usize]
    }

    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            duration_ns: self.duration_ns - earlier.duration_ns,
            lost: Loss::ALL.map(|loss| match loss {
                // A function that is not hooked is missing from every later interval too.
                Loss::Functions => self.lost(loss),
                // fprobe's own count is racy, and can step back.
                _ => self.lost(loss).saturating_sub(earlier.lost(loss)),
            }),
        }
    }
}
