// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The single calls that one CPU keeps whole: its slowest, and its last that failed.

use super::{
    label::TaskLabel,
    local64::{barrier, smp_rmb, smp_wmb, Local64},
    log::{Event, Slot},
    site::Site,
    table::Storage,
};

const MAX_ERRNO: u32 = 4095;

/// A copy takes microseconds, unless a hypervisor stops its CPU. Readers do not wait for that.
const READ_ATTEMPTS: usize = 100;

/// Returns the errno that a register holds, and whether it does so only as an `int`.
#[inline(always)]
pub fn errno_of(result: u64) -> Option<(u32, bool)> {
    let errno = (result as u32).wrapping_neg();
    let is_errno = (1..=MAX_ERRNO).contains(&errno) && matches!(result >> 32, 0 | 0xffff_ffff);
    is_errno.then_some((errno, result >> 32 == 0))
}

/// Returns whether `value` could be a kernel address, and not just a small negative number.
pub fn may_be_kernel_address(value: u64) -> bool {
    (value as i64) < -(1 << 20)
}

/// Why a call is kept.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Reason {
    /// Few took longer.
    Slowest,
    /// It returned an errno.
    Failed,
}

/// How many calls are kept for each [`Reason`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Quota {
    /// For [`Reason::Slowest`].
    pub slowest: usize,
    /// For [`Reason::Failed`].
    pub failed: usize,
}

impl Quota {
    /// Returns how many that makes.
    #[inline(always)]
    pub fn total(self) -> usize {
        self.slowest.wrapping_add(self.failed)
    }
}

/// What is known of a kept call beside its events.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Header {
    /// Its task, with the process.
    pub task: TaskLabel,
    /// Its thread.
    pub thread: u32,
    /// When it returned, by `CLOCK_REALTIME` and by `CLOCK_MONOTONIC`.
    pub returned_ns: [u64; 2],
    /// How many ticks before that it began.
    pub elapsed: u64,
    /// The registers of its first arguments.
    pub arguments: [u64; 6],
    /// How many of its events are frames of its callchain.
    pub callers: u32,
    /// How many events had no room.
    pub lost: u64,
}

const HEADER_WORDS: usize = 14;

impl Header {
    #[inline(always)]
    fn to_words(self) -> [u64; HEADER_WORDS] {
        let (name, [a, b, c, d, e, f]) = (u128::from_le_bytes(self.task.name), self.arguments);
        let ids = (u64::from(self.task.pid) << 32) | u64::from(self.thread);
        let ([real, monotonic], callers) = (self.returned_ns, self.callers.into());
        let (low, high) = (name as u64, (name >> 64) as u64);
        [
            low,
            high,
            ids,
            real,
            monotonic,
            self.elapsed,
            callers,
            self.lost,
            a,
            b,
            c,
            d,
            e,
            f,
        ]
    }

    fn from_words(words: [u64; HEADER_WORDS]) -> Self {
        let [low, high, ids, real, monotonic, elapsed, callers, lost, arguments @ ..] = words;
        Self {
            task: TaskLabel {
                name: ((u128::from(high) << 64) | u128::from(low)).to_le_bytes(),
                pid: (ids >> 32) as u32,
            },
            thread: ids as u32,
            returned_ns: [real, monotonic],
            elapsed,
            arguments,
            callers: callers as u32,
            lost,
        }
    }
}

/// The room for one call.
#[derive(zerocopy_derive::FromZeros)]
pub struct Place {
    /// A seqcount: odd while the call is being replaced.
    sequence: Local64,
    /// The place with the lowest is the next to be taken. It is 0 while the place is empty.
    rank: Local64,
    length: Local64,
    header: [Local64; HEADER_WORDS],
}

/// One CPU's kept calls.
pub struct Kept<P, E> {
    /// Those for the slowest calls come first.
    places: P,
    /// An equal part for each place.
    slots: E,
    quota: Quota,
    /// The lowest rank among the slowest calls.
    threshold: Local64,
    /// How many calls have been kept, which ranks those that failed.
    serial: Local64,
    busy: Local64,
}

impl<P: Storage<Target = [Place]>, E: Storage<Target = [Slot]>> Kept<P, E> {
    /// `places` must be zeros, and as many as `quota` has in total.
    pub fn new(places: P, slots: E, quota: Quota) -> Self {
        Self {
            places,
            slots,
            quota,
            threshold: Local64::default(),
            serial: Local64::default(),
            busy: Local64::default(),
        }
    }

    /// Returns whether a call that took `duration` and returned `result` is to be kept for `reason`.
    #[inline(always)]
    pub fn wants(&self, reason: Reason, duration: u64, result: u64) -> bool {
        match reason {
            Reason::Slowest => self.quota.slowest != 0 && duration >= self.threshold.load(),
            Reason::Failed => self.quota.failed != 0 && errno_of(result).is_some(),
        }
    }

    /// Keeps a call that it [wants](Self::wants) in place of another. Returns how many of `events`
    /// it has lost: all, if this has interrupted itself.
    pub fn keep(
        &self,
        reason: Reason,
        duration: u64,
        mut header: Header,
        mut events: impl Iterator<Item = Event>,
    ) -> u64 {
        if self.busy.cmpxchg(0, 1).is_err() {
            return events.fold(header.lost, |lost, _| lost.wrapping_add(1));
        }
        barrier();
        if let Some((index, place)) = self.lowest(reason) {
            place.sequence.add(1);
            smp_wmb();
            let mut length = 0u64;
            for (slot, event) in self.slots_of(index).iter().zip(&mut events) {
                slot.set(event);
                length = length.wrapping_add(1);
            }
            header.lost = events.fold(header.lost, |lost, _| lost.wrapping_add(1));
            for (word, value) in place.header.iter().zip(header.to_words()) {
                word.store(value);
            }
            place.length.store(length);
            self.serial.add(1);
            place.rank.store(match reason {
                Reason::Slowest => duration.saturating_add(1),
                Reason::Failed => self.serial.load(),
            });
            smp_wmb();
            place.sequence.add(1);
        }
        let lowest = self.lowest(Reason::Slowest);
        self.threshold
            .store(lowest.map_or(0, |(_, place)| place.rank.load()));
        barrier();
        self.busy.store(0);
        header.lost
    }

    /// Returns the index of each place, and what it is for.
    pub fn places(&self) -> impl Iterator<Item = (usize, Reason)> {
        let slowest = self.quota.slowest;
        let reason = move |index| {
            if index < slowest {
                Reason::Slowest
            } else {
                Reason::Failed
            }
        };
        (0..self.places.len()).map(move |index| (index, reason(index)))
    }

    /// Reads the call in place `index` from any CPU, if there is one. `read` gets its events, and
    /// may have to start again.
    pub fn read<T>(&self, index: usize, mut read: impl FnMut(&[Slot]) -> T) -> Option<(Header, T)> {
        let place = self.places.get(index)?;
        (0..READ_ATTEMPTS).find_map(|_| {
            let sequence =
                Some(place.sequence.load()).filter(|count| *count != 0 && count % 2 == 0)?;
            smp_rmb();
            let header = Header::from_words(place.header.each_ref().map(Local64::load));
            let events = read(self.slots_of(index).get(..place.length.load() as usize)?);
            smp_rmb();
            (place.sequence.load() == sequence).then_some((header, events))
        })
    }

    /// Replaces sites, from any CPU.
    pub fn retire(&self, mut replace: impl FnMut(Site) -> Option<Site>) {
        for (index, place) in self.places.iter().enumerate() {
            let slots = self
                .slots_of(index)
                .iter()
                .take(place.length.load() as usize);
            slots.for_each(|slot| slot.retire(&mut replace));
        }
    }

    fn lowest(&self, reason: Reason) -> Option<(usize, &Place)> {
        let indices = match reason {
            Reason::Slowest => 0..self.quota.slowest,
            Reason::Failed => self.quota.slowest..self.places.len(),
        };
        let places = indices.filter_map(|index| Some((index, self.places.get(index)?)));
        places.min_by_key(|(_, place)| place.rank.load())
    }

    fn slots_of(&self, index: usize) -> &[Slot] {
        let each = self.slots.len().checked_div(self.places.len()).unwrap_or(0);
        let rest = self.slots.get(index.wrapping_mul(each)..);
        rest.and_then(|rest| rest.get(..each)).unwrap_or_default()
    }
}
