// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The records of the flat tables.

use super::{
    frames::{not_negative, Call},
    local64::{barrier, smp_rmb, smp_wmb, Local64Array},
    stats::Stats,
    table::record,
};

record! {
    /// A count: of a function's hits, of the calls in a histogram bucket, or of ticks.
    pub struct Counter(Local64Array<2>);
}

const COUNT: usize = 1;

impl Counter {
    /// Where the count is, in bytes. The key comes first.
    pub const HITS_OFFSET: usize = COUNT * size_of::<u64>();

    /// Counts one.
    #[inline(always)]
    pub fn hit(&self) {
        self.0.increment::<COUNT>();
    }

    /// Counts many.
    #[inline(always)]
    pub fn add(&self, count: u64) {
        self.0.add::<COUNT>(count);
    }

    /// Returns the count.
    pub fn hits(&self) -> u64 {
        self.0.get::<COUNT>()
    }
}

record! {
    /// The [`Stats`] of a function, in clock ticks.
    pub struct Timer(Local64Array<9>);
}

/// Bits 63..48: updates that have begun, as in a seqcount. 47..0: calls that will never finish.
const PROGRESS: usize = 1;
const FINISHED: usize = 2;
const TOTAL: usize = 3;
const SELF: usize = 4;
/// The shortest duration, signed. Zero means none, so -1 stands for zero.
const MIN: usize = 5;
/// One more than the longest duration, so that zero can mean none.
const ABOVE_MAX: usize = 6;
const SQUARES_LOW: usize = 7;
const SQUARES_HIGH: usize = 8;

const BEGUN_SHIFT: u32 = 48;

/// An update takes nanoseconds, unless a hypervisor stops its CPU. Readers do not wait for that.
const READ_ATTEMPTS: usize = 10_000;

impl Timer {
    /// Adds a finished call if it sets no new extreme, as nearly all do. Returns whether it did.
    ///
    /// It comes by reference for the reason that a key does in `Table::find_at_home`.
    #[inline(always)]
    pub fn add_ordinary(&self, &call: &Call) -> bool {
        let ordinary = call.total < self.0.get::<ABOVE_MAX>()
            && call.total as i64 >= self.0.get::<MIN>() as i64;
        if ordinary {
            self.update(call, || ());
        }
        ordinary
    }

    /// Adds any finished call.
    #[inline(always)]
    pub fn add_call(&self, call: Call) {
        let call = call.clamped();
        self.update(call, || {
            let min = if call.total == 0 {
                -1
            } else {
                call.total as i64
            };
            // In this order, an interrupt takes no call for ordinary while there is no minimum.
            self.0
                .modify::<MIN>(|old| if old == 0 { min } else { min.min(old as i64) } as u64);
            barrier();
            self.0
                .modify::<ABOVE_MAX>(|old| old.max(call.total.wrapping_add(1)));
        });
    }

    #[inline(always)]
    fn update(&self, call: Call, update_extremes: impl FnOnce()) {
        self.0.increment_top::<PROGRESS>();
        smp_wmb();
        update_extremes();
        self.0.add::<TOTAL>(call.total);
        self.0.add::<SELF>(call.self_time);
        let total = u128::from(call.total);
        self.0
            .add_wide::<SQUARES_LOW, SQUARES_HIGH>(total.wrapping_mul(total));
        smp_wmb();
        self.0.increment::<FINISHED>();
    }

    /// Adds a call whose return will not be seen.
    #[inline(always)]
    pub fn add_unfinished(&self) {
        self.0.increment::<PROGRESS>();
    }

    /// Reads the record from any CPU.
    pub fn stats(&self) -> Stats {
        let whole = (0..READ_ATTEMPTS).find_map(|_| self.stats_unless_changing());
        whole.unwrap_or_else(|| self.read().0)
    }

    /// Reads the record, unless an update overlaps the reading.
    pub fn stats_unless_changing(&self) -> Option<Stats> {
        let (stats, begun) = self.read();
        let whole = begun == stats.finished as u16 && self.0.get::<FINISHED>() == stats.finished;
        whole.then_some(stats)
    }

    fn read(&self) -> (Stats, u16) {
        let finished = self.0.get::<FINISHED>();
        smp_rmb();
        let total = self.0.get::<TOTAL>();
        let mut stats = Stats {
            hits: finished,
            finished,
            total,
            self_time: not_negative(self.0.get::<SELF>()).min(total),
            min: not_negative(self.0.get::<MIN>()),
            max: self.0.get::<ABOVE_MAX>().saturating_sub(1),
            squares: (u128::from(self.0.get::<SQUARES_HIGH>()) << 64)
                | u128::from(self.0.get::<SQUARES_LOW>()),
        };
        smp_rmb();
        let progress = self.0.get::<PROGRESS>();
        stats.hits += progress & ((1 << BEGUN_SHIFT) - 1);
        (stats, (progress >> BEGUN_SHIFT) as u16)
    }
}
