// SPDX-License-Identifier: GPL-2.0

//! The rings in which user stacks wait for a reader that unwinds them.

use crate::{
    profile::user_stack::{Lane, Writer},
    sys::{
        cpu::{self, CpuId},
        memory::{self, Zeroed},
        tracefs::Contents,
    },
};
use core::sync::atomic::AtomicU64;
use kernel::{prelude::*, sizes::SZ_128K, sync::Arc};
use zerocopy::IntoBytes;

/// One CPU's lanes. The second is for a hook that interrupts the writer of the first.
pub(crate) struct StackRings([Lane<Zeroed<AtomicU64>>; 2]);

impl StackRings {
    /// Gives the first ring up to `bytes`, as far as all CPUs together can afford that.
    pub(super) fn new(cpu: CpuId, bytes: usize) -> Result<Arc<Self>> {
        let share = memory::total() / 64 / cpu::present().count();
        let words = (1 << bytes.min(share).max(SZ_128K).ilog2()) / size_of::<u64>();
        let lane = |second: u32, words| {
            let number = u16::try_from(2 * cpu.as_u32() + second)?;
            Lane::new(number, words, |length| Zeroed::new(length, Some(cpu)))
        };
        let lanes = [lane(0, words)?, lane(1, words / 8)?];
        Ok(Arc::new(Self(lanes), GFP_KERNEL)?)
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(Lane::bytes).sum()
    }

    /// Only the rings' CPU may call this while hooks can run.
    #[inline(always)]
    pub(crate) fn writer(&self) -> Option<Writer<'_>> {
        self.0[0].writer().or_else(|| self.0[1].writer())
    }
}

/// The reading end of all of a run's rings. There must be only one.
pub(crate) struct StackReader(pub(super) KVVec<Arc<StackRings>>);

impl StackReader {
    /// Moves all records to `out`. If that fails, the rings keep them.
    pub(crate) fn drain(&self, out: &mut Contents) -> Result {
        let lanes = || self.0.iter().flat_map(|rings| &rings.0);
        let unread = memory::collect(lanes().map(Lane::unread))?;
        let words = unread.iter().map(|range| range.end - range.start + 1);
        out.reserve(words.sum::<u64>() as usize * size_of::<u64>())?;

        for (lane, positions) in lanes().zip(&unread) {
            let (mut words, mut chunk) = (lane.records(positions.clone()), [0; 64]);
            loop {
                let filled = chunk.iter_mut().zip(&mut words);
                match filled.map(|(to, word)| *to = word).count() {
                    0 => break,
                    length => out.push(chunk[..length].as_bytes())?,
                }
            }
        }
        for (lane, positions) in lanes().zip(&unread).filter(|(_, read)| !read.is_empty()) {
            lane.release(positions.end);
        }
        Ok(())
    }
}
