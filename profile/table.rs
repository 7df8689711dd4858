// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A per-CPU hash table whose slots are allocated before it is used.
//!
//! It is open-addressed, so a lookup usually touches only the record that it is after. A slot is
//! claimed by one compare-and-swap of its key. That is the guard against an interrupt or NMI that
//! adds a record at the same moment: whoever comes second finds the key there, or moves on. A
//! fresh record is all zeros, so there is nothing to initialise, and none ever moves or goes.

use super::{
    local64::{barrier, smp_rmb, smp_wmb, Local64},
    unlikely,
};
use core::ops::{Deref, Range};

const FREE: u64 = 0;
const STRETCHES: usize = 1024;

pub(super) const GOLDEN_RATIO_32: u32 = 0x61c8_8647;
pub(super) const GOLDEN_RATIO_64: u64 = 0x61c8_8646_80b5_83eb;

/// The memory of a table.
///
/// # Safety
///
/// It must dereference to a slice of the same length every time.
pub unsafe trait Storage: Deref {}

// SAFETY: A reference always refers to the same slice.
unsafe impl<T> Storage for &[T] {}

/// What a [`Table`] holds. A fresh one is all zeros.
pub trait Record {
    /// Returns the word that holds the record's key, or zero while it is free.
    fn key(&self) -> &Local64;
}

/// Declares a [`Record`] as an array of words, of which word 0 is the key.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident($words:ty);) => {
        $(#[$doc])*
        #[derive(Default)]
        #[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
        #[repr(transparent)]
        pub struct $name($words);

        impl super::table::Record for $name {
            #[inline(always)]
            fn key(&self) -> &super::local64::Local64 {
                self.0.first()
            }
        }
    };
}
pub(super) use record;

/// A table of records. Keys are not zero. If it is `FLAT`, only their low half is hashed.
///
/// # Invariants
///
/// There is at least one slot, and there are fewer than 2^31.
pub struct Table<S, const FLAT: bool = false> {
    slots: S,
    used: Local64,
    /// A bit for each stretch of slots that has a record, so that readers skip the others.
    occupied: [Local64; STRETCHES / 64],
    /// The base-2 logarithm of the length of a stretch.
    stretch_shift: u32,
}

/// A table whose keys are sites without a detail, which hash in fewer registers.
pub type FlatTable<S> = Table<S, true>;

/// Returns how many slots a table needs for `records` records.
pub fn slots_for(records: usize) -> usize {
    records + records.div_ceil(7)
}

impl<R: Record, S: Storage<Target = [R]>, const FLAT: bool> Table<S, FLAT> {
    /// Creates a table in `slots`, which must be all zeros, unless there are none or 2^31.
    pub fn new(slots: S) -> Option<Self> {
        (1..1 << 31).contains(&slots.len()).then(|| Self {
            stretch_shift: slots.len().div_ceil(STRETCHES).next_power_of_two().ilog2(),
            slots,
            used: Local64::default(),
            occupied: Default::default(),
        })
    }

    /// How many records fit. An eighth of the slots stays free so that searches stay short.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.slots.len().wrapping_sub(self.slots.len() / 8)
    }

    /// Looks for a record in the slot that its key hashes to, where most are.
    ///
    /// LLVM folds the slot's load into the comparison only if the key comes by reference.
    #[inline(always)]
    pub fn find_at_home(&self, &key: &u64) -> Option<(usize, &R)> {
        let home = self.home(key);
        // SAFETY: `home` is the number of slots times a fraction below one, and by the invariant
        // that number is not zero. A check here would be a tenth of the cost of counting a call.
        let slot = unsafe { self.slots.get_unchecked(home) };
        (key == slot.key().load()).then_some((home, slot))
    }

    /// Looks for a record without adding it. It may miss one that [`Self::find_or_add`] finds.
    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<(usize, &R)> {
        if let Some(found) = self.find_at_home(&key) {
            return Some(found);
        }
        unlikely();
        // This makes the loop read the table's bounds again, and not hold registers for them.
        barrier();
        for index in self.home(key).wrapping_add(1)..self.slots.len() {
            let slot = self.slots.get(index)?;
            match slot.key().load() {
                found if found == key => return Some((index, slot)),
                FREE => break,
                _ => {}
            }
        }
        None
    }

    /// Returns whether there is a record of `key`, also where [`Self::find`] would miss it.
    #[inline(always)]
    pub fn contains(&self, key: u64) -> bool {
        match self.slots.get(self.home(key)).map(|slot| slot.key().load()) {
            Some(FREE) => false,
            found => found == Some(key) || self.find_or_add_within(key, 0).is_some(),
        }
    }

    /// Returns the record of `key` and its index, unless it is new and the table is full.
    #[inline(always)]
    pub fn find_or_add(&self, key: u64) -> Option<(usize, &R)> {
        self.find_or_add_within(key, self.capacity())
    }

    /// Like [`Self::find_or_add`], but uses half of the free eighth too.
    #[inline(always)]
    pub fn find_or_add_in_reserve(&self, key: u64) -> Option<(usize, &R)> {
        let limit = self.slots.len().wrapping_sub(self.slots.len() / 16);
        self.find_or_add_within(key, limit)
    }

    /// Like [`Self::find_or_add`], but adds only while there are fewer than `limit` records.
    #[inline(always)]
    pub(super) fn find_or_add_within(&self, key: u64, limit: usize) -> Option<(usize, &R)> {
        let home = self.home(key);
        for index in (home..self.slots.len()).chain(0..home) {
            let slot = self.slots.get(index)?;
            // The count is read first. If an interrupt then takes the last room for this very
            // key, the slot shows the key.
            let full = self.used.load() >= limit as u64;
            smp_rmb();
            let found = match slot.key().load() {
                FREE if full => return None,
                FREE => self.claim(index, slot, key),
                found => found,
            };
            if found == key {
                return Some((index, slot));
            }
        }
        None
    }

    /// Returns the key that the slot ends up with.
    #[inline(always)]
    fn claim(&self, index: usize, slot: &R, key: u64) -> u64 {
        let stretch = index.wrapping_shr(self.stretch_shift) % STRETCHES;
        self.occupied[stretch / 64].modify(|bits| bits | (1 << (stretch % 64)));

        // A key can refer to a record that the interrupted code has only just claimed.
        smp_wmb();
        if let Err(other) = slot.key().cmpxchg(FREE, key) {
            return other;
        }
        smp_wmb();
        self.used.add(1);
        key
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        let slots = self.slots.len() as u64;
        if FLAT {
            let hash = (key as u32).wrapping_mul(GOLDEN_RATIO_32);
            (u64::from(hash).wrapping_mul(slots) >> 32) as usize
        } else {
            let hash = key.wrapping_mul(GOLDEN_RATIO_64);
            (u128::from(hash).wrapping_mul(slots.into()) >> 64) as usize
        }
    }

    /// Returns the slots, used or not.
    #[inline(always)]
    pub fn slots(&self) -> &[R] {
        &self.slots
    }

    /// Returns how many records there are.
    pub fn used(&self) -> usize {
        self.used.load() as usize
    }

    /// Returns how full the table is, in sixteenths of its capacity.
    #[inline(always)]
    pub fn sixteenths_used(&self) -> usize {
        let sixteenths = self.used().wrapping_mul(16);
        sixteenths.checked_div(self.capacity()).unwrap_or(16)
    }

    /// Returns each record with its index and key.
    pub fn records(&self) -> Records<'_, R> {
        Records {
            slots: &self.slots,
            occupied: &self.occupied,
            stretch_shift: self.stretch_shift,
            next_stretch: 0,
            indices: 0..0,
        }
    }

    /// Gives records new keys, from any CPU, and returns how many. They stay readable, but
    /// lookups no longer find them.
    ///
    /// No hook may be looking for one of the old keys.
    pub fn retire(&self, mut new_key: impl FnMut(u64) -> Option<u64>) -> usize {
        let mut retired = 0;
        for (_, key, record) in self.records() {
            if let Some(key) = new_key(key) {
                record.key().store(key);
                retired += 1;
            }
        }
        retired
    }
}

/// The iterator of [`Table::records`].
pub struct Records<'a, R> {
    slots: &'a [R],
    occupied: &'a [Local64],
    stretch_shift: u32,
    next_stretch: usize,
    /// What is left of the current stretch.
    indices: Range<usize>,
}

impl<R> Records<'_, R> {
    fn next_occupied_stretch(&mut self) -> Option<usize> {
        loop {
            let first = self.next_stretch;
            let bits = self.occupied.get(first / 64)?.load() >> (first % 64);
            if bits != 0 {
                self.next_stretch += bits.trailing_zeros() as usize + 1;
                return Some(self.next_stretch - 1);
            }
            self.next_stretch = (first + 1).next_multiple_of(64);
        }
    }
}

impl<'a, R: Record> Iterator for Records<'a, R> {
    type Item = (usize, u64, &'a R);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let rest = self.slots.get(self.indices.clone())?;
            if let Some(skipped) = rest.iter().position(|slot| slot.key().load() != FREE) {
                let (index, slot) = (self.indices.nth(skipped)?, &rest[skipped]);
                return Some((index, slot.key().load(), slot));
            }
            let stretch = self.next_occupied_stretch()?;
            let end = self.slots.len().min((stretch + 1) << self.stretch_shift);
            self.indices = stretch << self.stretch_shift..end;
        }
    }
}
