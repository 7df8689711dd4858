// SPDX-License-Identifier: GPL-2.0 OR MIT

//! One task's open calls.
//!
//! Frames are indexed by the depth of the kernel's shadow stack. An interrupt's calls are deeper
//! than the one that it interrupts, so they never share a frame, and a return that never comes
//! spoils no other call. Depths that another tracer or an earlier run took simply stay empty.
//!
//! Self time needs no link to the parent either. The stack adds up the self time of every call
//! that finishes, and whatever that sum gains during a call was spent in its callees. The hooks'
//! cost leaves a call in the same way, by a sum that each call adds its own to.

use super::{
    cost::{Cost, FRACTION_BITS},
    local64::{barrier, Local64, Local64Array},
    site::Site,
};

/// The kernel's shadow stack is a 4 KiB page, and holds fewer calls than this.
pub const MAX_DEPTH: usize = 124;

/// The durations of a finished call, in clock ticks.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Call {
    /// From entry to return.
    pub total: u64,
    /// The part of that outside profiled callees.
    pub self_time: u64,
    /// The hooks' cost, which has been taken out of both.
    pub subtracted: u64,
}

impl Call {
    /// Makes zero of a duration that is negative because the clock stepped back.
    #[inline(always)]
    pub fn clamped(self) -> Self {
        Self {
            total: not_negative(self.total),
            self_time: not_negative(self.self_time),
            ..self
        }
    }

    /// Gives back what was subtracted beyond the total. Self time stays, so that its errors cancel.
    #[inline(always)]
    pub fn without_excess(self) -> Self {
        let total = not_negative(self.total);
        Self {
            total,
            subtracted: self.subtracted.wrapping_add(self.total).wrapping_sub(total),
            ..self
        }
    }
}

/// Reads a wrapped difference of ticks as zero.
#[inline(always)]
pub fn not_negative(ticks: u64) -> u64 {
    (ticks as i64).max(0) as u64
}

/// A depth below [`MAX_DEPTH`].
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Depth(usize);

impl Depth {
    /// Checks a depth that the kernel gives.
    #[inline(always)]
    pub fn new(depth: usize) -> Option<Self> {
        (depth < MAX_DEPTH).then_some(Self(depth))
    }

    /// Returns the depths below `count`, from the outermost.
    #[inline(always)]
    pub fn first(count: usize) -> impl DoubleEndedIterator<Item = Self> {
        (0..count.min(MAX_DEPTH)).map(Self)
    }

    /// Returns the depth as an index.
    #[inline(always)]
    pub fn index(self) -> usize {
        // This is what lets the compiler drop the bounds checks, and their panics with them.
        //
        // SAFETY: The constructors above make only depths below `MAX_DEPTH`.
        unsafe { core::hint::assert_unchecked(self.0 < MAX_DEPTH) };
        self.0
    }
}

/// The clock and a [`Stack`]'s sums. An interrupt's calls are before all of them or after all.
#[derive(Clone, Copy)]
pub struct Reading {
    now: u64,
    self_sum: u64,
    cost_sum: u64,
}

impl Reading {
    /// Returns the time by a clock that stands still within hooks.
    #[inline(always)]
    pub fn without_cost(self) -> u64 {
        self.now.wrapping_sub(self.cost_sum >> FRACTION_BITS)
    }
}

/// One call on the shadow stack.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
#[repr(transparent)]
struct Frame(Local64Array<3>);

/// The key of the function's record, or [`CLOSED`], or zero if no call has been this deep.
const KEY: usize = 0;
const START: usize = 1;
const SELF_SUM_AT_START: usize = 2;

/// Not zero, so that the fast path can tell a depth that `reached` covers. No key is negative.
const CLOSED: i64 = -1;

/// The frames of one task. Its methods may be given a false `SUBTRACT` while it has no cost.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
#[repr(C)] // The frames come first, where they need no offset.
pub struct Stack {
    frames: [Frame; MAX_DEPTH],
    self_sum: Local64,
    /// How many depths calls have reached. It spares a task's exit the search of all frames.
    reached: Local64,
    /// These four have the binary places of a [`Cost`]. The first would make a frame's size one that
    /// takes an instruction more to index by.
    cost_sums_at_start: [Local64; MAX_DEPTH],
    cost_sum: Local64,
    whole_cost: Local64,
    inner_cost: Local64,
    /// The time outside all calls, from some origin, as far as it has been taken.
    outside_seen: Local64,
}

impl Stack {
    /// Sets what each call is to lose from now on.
    #[inline(always)]
    pub fn set_cost(&self, cost: Cost) {
        self.whole_cost.store(cost.whole);
        self.inner_cost.store(cost.inner);
    }

    /// Takes `ticks` that a hook needed beyond its usual cost out of the open calls.
    #[inline(always)]
    pub fn subtract(&self, ticks: u64) {
        self.cost_sum.add(not_negative(ticks) << FRACTION_BITS);
    }

    /// The same for a `cost` with the binary places of a [`Cost`].
    #[inline(always)]
    pub fn subtract_cost(&self, cost: u64) {
        self.cost_sum.add(cost);
    }

    /// Returns the time outside all calls since this was last asked. It can be negative.
    #[inline(always)]
    pub fn take_time_outside_calls(&self, clock: impl Fn() -> u64) -> u64 {
        let outermost = self
            .depths_in_use()
            .find(|depth| self.site(*depth).is_some());
        let until = match outermost.map(|depth| (depth, &self.frames[depth.index()].0)) {
            Some((depth, frame)) => Reading {
                now: frame.get::<START>(),
                self_sum: frame.get::<SELF_SUM_AT_START>(),
                cost_sum: self.cost_sums_at_start[depth.index()].load(),
            },
            None => self.read::<true>(clock),
        };
        let inside = until.self_sum.wrapping_add(until.cost_sum >> FRACTION_BITS);
        let (outside, seen) = (until.now.wrapping_sub(inside), self.outside_seen.load());
        self.outside_seen.store(outside);
        outside.wrapping_sub(seen)
    }

    /// Returns the function of the open call at `depth`.
    #[inline(always)]
    pub fn site(&self, depth: Depth) -> Option<Site> {
        let key = self.frames[depth.index()].0.get::<KEY>();
        if key as i64 <= 0 {
            return None;
        }
        // This spares the fast path the widening of the site back into a key.
        //
        // SAFETY: Only `enter_vacant` writes a positive word, and that is a key without detail.
        unsafe { core::hint::assert_unchecked(key >> 32 == 0) };
        Some(Site::split(key).0)
    }

    /// Returns whether `depth` has had a call, and has none now.
    #[inline(always)]
    pub fn is_vacant(&self, depth: Depth) -> bool {
        (self.frames[depth.index()].0.get::<KEY>() as i64) < 0
    }

    /// Returns the depths as far as any call has ever been open.
    #[inline(always)]
    pub fn depths_in_use(&self) -> impl DoubleEndedIterator<Item = Depth> {
        Depth::first(self.reached.load() as usize)
    }

    /// Returns the functions of all open calls.
    pub fn sites(&self) -> impl Iterator<Item = Site> + '_ {
        self.depths_in_use().filter_map(|depth| self.site(depth))
    }

    /// Opens a call, in place of any that is still open at `depth`. Returns when it began.
    #[inline(always)]
    pub fn enter(&self, depth: Depth, site: Site, clock: impl Fn() -> u64) -> Reading {
        let depths = (depth.index() + 1) as u64;
        self.reached.modify(|reached| reached.max(depths));
        let start = self.read::<true>(clock);
        self.enter_vacant::<true>(depth, site, start);
        start
    }

    /// Opens a call on the fast path, at a depth that [`Self::is_vacant`].
    #[inline(always)]
    pub fn enter_vacant<const SUBTRACT: bool>(&self, depth: Depth, site: Site, start: Reading) {
        let frame = &self.frames[depth.index()].0;
        frame.set::<KEY>(site.key(0));
        frame.set::<START>(start.now);
        frame.set::<SELF_SUM_AT_START>(start.self_sum);
        if SUBTRACT {
            self.cost_sums_at_start[depth.index()].store(start.cost_sum);
        }
    }

    /// Closes the call at `depth`. A return from before this stack's time finds none.
    #[inline(always)]
    pub fn leave<const SUBTRACT: bool>(&self, depth: Depth, end: Reading) -> Option<(Site, Call)> {
        let site = self.site(depth)?;
        let frame = &self.frames[depth.index()].0;
        let mut subtracted = 0;
        if SUBTRACT {
            // Rounding each end, and not the difference, loses nothing on average.
            let until = end.cost_sum.wrapping_add(self.inner_cost.load()) >> FRACTION_BITS;
            subtracted =
                until.wrapping_sub(self.cost_sums_at_start[depth.index()].load() >> FRACTION_BITS);
            self.cost_sum.add(self.whole_cost.load());
        }
        let measured = end.now.wrapping_sub(frame.get::<START>());
        let total = measured.wrapping_sub(subtracted);
        let in_callees = end.self_sum.wrapping_sub(frame.get::<SELF_SUM_AT_START>());
        let self_time = total.wrapping_sub(in_callees);
        frame.set::<KEY>(CLOSED as u64);
        self.self_sum.add(self_time);
        Some((
            site,
            Call {
                total,
                self_time,
                subtracted,
            },
        ))
    }

    /// Takes `ticks` out of the calls at the first `depths` depths.
    pub fn skip(&self, depths: usize, ticks: u64) {
        for depth in Depth::first(depths) {
            self.frames[depth.index()].0.add::<START>(ticks);
        }
    }

    /// Takes a reading, unless an interrupt's calls come between its parts.
    #[inline(always)]
    pub fn try_read<const SUBTRACT: bool>(&self, clock: impl Fn() -> u64) -> Option<Reading> {
        let self_sum = self.self_sum.load();
        barrier();
        let cost_sum = if SUBTRACT { self.cost_sum.load() } else { 0 };
        let now = clock();
        barrier();
        (self_sum == self.self_sum.load()).then_some(Reading {
            now,
            self_sum,
            cost_sum,
        })
    }

    /// Repeats [`Self::try_read`] until it succeeds.
    #[inline(always)]
    pub fn read<const SUBTRACT: bool>(&self, clock: impl Fn() -> u64) -> Reading {
        loop {
            if let Some(reading) = self.try_read::<SUBTRACT>(&clock) {
                return reading;
            }
        }
    }
}
