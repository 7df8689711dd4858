// SPDX-License-Identifier: GPL-2.0 OR MIT

//! All that happens within one call, in order, for as long as it may turn out to be worth keeping.
//!
//! Most calls need a few events and some need thousands, so a task's log is a list of chunks from
//! a pool. Each CPU claims only from its own part of the pool, which takes no locked instruction,
//! and any CPU frees a chunk with a plain store.

use super::{
    frames::{Depth, MAX_DEPTH},
    local64::{smp_rmb, smp_wmb, Local64, Local64Array},
    site::Site,
    table::Storage,
};
use core::ops::Range;

/// How many events a chunk has.
pub const CHUNK_EVENTS: usize = 64;
/// How many events one call can have.
pub const MAX_EVENTS: usize = 256 * CHUNK_EVENTS;

/// The duration of a call that has not returned. No other is this far below zero.
pub const OPEN: u64 = i32::MIN as u64;

/// A chunk's link is this, [`LAST`], or else the next chunk.
const FREE: u64 = 0;
const LAST: u64 = u64::MAX;
/// How many chunks a claim looks at.
const MOST_TRIES: usize = 512;

/// A call or a wait.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Event {
    /// The function or the marker.
    pub site: Site,
    /// Its depth on the shadow stack.
    pub depth: u8,
    /// Its interrupt context, whose low byte is zero.
    pub context: u32,
    /// When it began, in clock ticks without the hooks' cost.
    pub start: u64,
    /// How long it took, or [`OPEN`].
    pub duration: u64,
    /// The register of its result.
    pub result: u64,
}

/// Where an [`Event`] is stored.
#[derive(zerocopy_derive::FromZeros)]
#[repr(transparent)]
pub struct Slot(Local64Array<4>);

/// Bits 63..40: the context. 39..32: the depth. 31..0: the site.
const KEY: usize = 0;
const START: usize = 1;
const DURATION: usize = 2;
const RESULT: usize = 3;

impl Slot {
    /// Reads the event.
    #[inline(always)]
    pub fn get(&self) -> Event {
        let (site, place) = Site::split(self.0.get::<KEY>());
        Event {
            site,
            depth: place as u8,
            context: place & !0xff,
            start: self.0.get::<START>(),
            duration: self.0.get::<DURATION>(),
            result: self.0.get::<RESULT>(),
        }
    }

    /// Overwrites the event.
    #[inline(always)]
    pub fn set(&self, event: Event) {
        self.begin(event.site, event.depth, event.context, event.start);
        self.end(event.duration, event.result);
    }

    /// Replaces the site from any CPU, unless the slot is being overwritten.
    pub fn retire(&self, replace: impl FnOnce(Site) -> Option<Site>) {
        let key = self.0.get::<KEY>();
        let (site, place) = Site::split(key);
        if let Some(site) = replace(site) {
            let _ = self.0.cmpxchg::<KEY>(key, site.key(place));
        }
    }

    #[inline(always)]
    fn begin(&self, site: Site, depth: u8, context: u32, start: u64) {
        self.0.set::<KEY>(site.key(context | u32::from(depth)));
        self.0.set::<START>(start);
        self.0.set::<DURATION>(OPEN);
    }

    #[inline(always)]
    fn end(&self, duration: u64, result: u64) {
        self.0.set::<DURATION>(duration);
        self.0.set::<RESULT>(result);
    }
}

/// The chunks of all logs. Chunk 0 is never used, so that event 0 can mean none.
pub struct Chunks<E, L> {
    /// [`CHUNK_EVENTS`] for each link.
    pub slots: E,
    /// One for each chunk, and all zero at first.
    pub links: L,
}

/// The chunks that one CPU may claim.
pub struct Share {
    chunks: Range<usize>,
    next: Local64,
}

impl Share {
    /// No other share may have any of `chunks`, and none has chunk 0.
    pub fn new(chunks: Range<usize>) -> Self {
        Self {
            next: Local64::default(),
            chunks,
        }
    }

    fn claim(&self, links: &[Local64]) -> Option<usize> {
        let own = links.get(self.chunks.clone())?;
        let mut index = self.next.load() as usize;
        for _ in 0..MOST_TRIES.min(own.len()) {
            index = if index < own.len() { index } else { 0 };
            if own.get(index)?.load() == FREE && own.get(index)?.cmpxchg(FREE, LAST).is_ok() {
                // Pairs with `Log::clear`, which may have freed it on another CPU.
                smp_rmb();
                self.next.store(index as u64);
                return Some(self.chunks.start.wrapping_add(index));
            }
            index = index.wrapping_add(1);
        }
        self.next.store(index as u64);
        None
    }
}

/// One task's events. All zeros is an empty log.
#[derive(zerocopy_derive::FromZeros)]
#[repr(C)] // `next` comes first, where it needs no offset.
pub struct Log {
    /// The index of the next event. At the start of a chunk, there is no room for it yet.
    next: Local64,
    first_chunk: Local64,
    chunks: Local64,
    lost: Local64,
    /// The index of the event of each open call, or 0.
    open: [Local64; MAX_DEPTH],
}

impl Log {
    /// Takes the next event of the current chunk.
    #[inline(always)]
    pub fn take(&self) -> Option<usize> {
        let next = self.next.load();
        let taken = next % CHUNK_EVENTS as u64 != 0
            && self.next.cmpxchg(next, next.wrapping_add(1)).is_ok();
        taken.then_some(next as usize)
    }

    /// Takes the next event, or else returns 0 and counts it as lost.
    #[inline(never)]
    pub fn take_or_grow(&self, links: &[Local64], share: &Share) -> usize {
        loop {
            if let Some(index) = self.take() {
                return index;
            }
            let next = self.next.load();
            if next % CHUNK_EVENTS as u64 != 0 {
                continue;
            }
            // After a gap, later events would seem to be within the wrong call.
            let may_grow =
                self.lost.load() == 0 && self.chunks.load() < (MAX_EVENTS / CHUNK_EVENTS) as u64;
            let Some(chunk) = may_grow.then(|| share.claim(links)).flatten() else {
                self.lost.add(1);
                return 0;
            };
            let index = chunk.wrapping_mul(CHUNK_EVENTS);
            let previous = (next as usize / CHUNK_EVENTS).checked_sub(1);
            let (link, value) = match self.next.cmpxchg(next, (index as u64).wrapping_add(1)) {
                Ok(()) => (
                    previous.map_or(Some(&self.first_chunk), |at| links.get(at)),
                    chunk as u64,
                ),
                // An interrupt has added one.
                Err(_) => (links.get(chunk), FREE),
            };
            if let Some(link) = link {
                link.store(value);
            }
            if value != FREE {
                self.chunks.add(1);
                return index;
            }
        }
    }

    /// Begins a call in the event `index`.
    #[inline(always)]
    pub fn enter(
        &self,
        slots: &[Slot],
        index: usize,
        depth: Depth,
        site: Site,
        context: u32,
        start: u64,
    ) {
        self.open[depth.index()].store(index as u64);
        if let Some(slot) = slots.get(index) {
            slot.begin(site, depth.index() as u8, context, start);
        }
    }

    /// Ends the call at `depth`, which must have been entered since the last [`Self::clear`].
    #[inline(always)]
    pub fn leave(&self, slots: &[Slot], depth: Depth, duration: u64, result: u64) {
        if let Some(slot) = slots.get(self.open[depth.index()].load() as usize) {
            slot.end(duration, result);
        }
    }

    /// Returns how many events had no room.
    pub fn lost(&self) -> u64 {
        self.lost.load()
    }

    /// Returns the events so far, from that of the call at `depth` on.
    pub fn events<'a, E, L>(
        &self,
        pool: &'a Chunks<E, L>,
        depth: Depth,
    ) -> impl Iterator<Item = Event> + 'a
    where
        E: Storage<Target = [Slot]>,
        L: Storage<Target = [Local64]>,
    {
        let (first, end) = (
            self.open[depth.index()].load() as usize,
            self.next.load() as usize,
        );
        let after = move |index: &usize| match index.wrapping_add(1) {
            next if next == end => None,
            next if next % CHUNK_EVENTS != 0 => Some(next),
            _ => (pool.links.get(index / CHUNK_EVENTS)?.load() as usize).checked_mul(CHUNK_EVENTS),
        };
        let indices = core::iter::successors(Some(first).filter(|first| *first != 0), after);
        indices
            .take(MAX_EVENTS)
            .map_while(|index| pool.slots.get(index).map(Slot::get))
    }

    /// Forgets all events, and frees their chunks.
    #[inline(always)]
    pub fn clear(&self, links: &[Local64]) {
        let (next, mut chunk) = (self.next.load(), self.first_chunk.load());
        self.lost.store(0);
        // If an interrupt gets in between, it has cleared the log itself.
        if next == 0 || self.next.cmpxchg(next, 0).is_err() {
            return;
        }
        self.chunks.store(0);
        smp_wmb();
        while let Some(link) = links.get(chunk as usize).filter(|_| chunk != FREE) {
            chunk = link.load();
            link.store(FREE);
        }
    }
}
