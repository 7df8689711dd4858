// SPDX-License-Identifier: GPL-2.0

//! The [`Frames`] of all tasks.
//!
//! A task gets its frames when it is first switched in, and keeps them until it exits. Only the
//! scheduler's probe claims and frees them, so function hooks share no write with another CPU.

use super::{frames::Frames, options::Options, settings::Mode};
use crate::{
    profile::path::Path,
    sys::{
        cpu::{CpuId, Pinned},
        memory::Zeroed,
        task::Task,
        work::Job,
    },
};
use core::sync::atomic::{AtomicUsize, Ordering};
use kernel::{prelude::*, sync::SetOnce};

const FREE: usize = 0;
/// The task has exited and its address may be another's, but its CPU still uses the frames.
const EXITED: usize = 1;

/// Each segment doubles the pool.
const SEGMENTS: usize = 16;
/// How many places in each segment an owner can have.
const CHOICES: usize = 32;

/// Whose frames they are.
#[derive(Clone, Copy)]
pub(super) struct Owner(usize);

impl Owner {
    #[inline(always)]
    pub(super) fn of(task: Task<'_>, cpu: CpuId) -> Self {
        if task.is_idle() {
            Self::idle(cpu)
        } else {
            Self(task.identity())
        }
    }

    /// An idle task needs frames before its CPU starts, when a module cannot know its address.
    #[inline(always)]
    pub(super) fn idle(cpu: CpuId) -> Self {
        Self(cpu.index().wrapping_add(EXITED + 1))
    }
}

struct Segment {
    /// Apart from the frames, so that a search reads no line that hooks write.
    owners: Zeroed<AtomicUsize>,
    frames: Zeroed<Frames>,
    /// Empty but in `graph` mode.
    paths: Zeroed<Path>,
}

pub(super) struct Pool {
    segments: [SetOnce<Segment>; SEGMENTS],
    with_paths: bool,
    capacity: AtomicUsize,
    max_capacity: usize,
    claimed: AtomicUsize,
    /// The most choices that any owner has needed, beyond which none is to be found.
    choices_used: AtomicUsize,
}

impl Pool {
    pub(super) fn bytes_per_task(options: &Options) -> usize {
        let path = usize::from(options.mode == Mode::Graph) * size_of::<Path>();
        size_of::<AtomicUsize>() + size_of::<Frames>() + path
    }

    pub(super) fn new(options: &Options, capacity: usize, max_capacity: usize) -> Result<Self> {
        let pool = Self {
            segments: Default::default(),
            with_paths: options.mode == Mode::Graph,
            capacity: AtomicUsize::new(0),
            max_capacity,
            claimed: AtomicUsize::new(0),
            choices_used: AtomicUsize::new(0),
        };
        pool.grow(capacity)?;
        Ok(pool)
    }

    fn grow(&self, tasks: usize) -> Result {
        let paths = Zeroed::new(usize::from(self.with_paths) * tasks, CpuId::first())?;
        paths.iter().for_each(Path::clear);
        let mut unused = self
            .segments
            .iter()
            .filter(|segment| segment.as_ref().is_none());
        unused.next().ok_or(ENOSPC)?.populate(Segment {
            owners: Zeroed::new(tasks, CpuId::first())?,
            frames: Zeroed::new(tasks, CpuId::first())?,
            paths,
        });
        self.capacity.fetch_add(tasks, Ordering::Relaxed);
        Ok(())
    }

    /// Returns whether the pool should grow, and can. It does so early, to stay ahead of forks.
    pub(super) fn is_crowded(&self) -> bool {
        let capacity = self.capacity.load(Ordering::Relaxed);
        self.claimed.load(Ordering::Relaxed) > capacity / 3 && capacity < self.max_capacity
    }

    /// Returns the frames of `owner`, which only one CPU at a time may ask for.
    pub(super) fn find_or_claim(&self, owner: Owner) -> Option<&Frames> {
        let owned = |slot: &AtomicUsize| slot.load(Ordering::Relaxed) == owner.0;
        match self.search(owner, self.choices_used.load(Ordering::Relaxed), owned) {
            Some((segment, index, _)) => segment.frames.get(index),
            None => self.claim(owner),
        }
    }

    #[cold]
    fn claim(&self, owner: Owner) -> Option<&Frames> {
        let (segment, index, choices) = self.search(owner, CHOICES, |slot| {
            slot.load(Ordering::Relaxed) == FREE
                && slot
                    .compare_exchange(FREE, owner.0, Ordering::Acquire, Ordering::Relaxed)
                    .is_ok()
        })?;
        self.claimed.fetch_add(1, Ordering::Relaxed);
        // The scheduler orders this before the owner is next looked for.
        self.choices_used.fetch_max(choices, Ordering::Relaxed);

        let frames = segment.frames.get(index)?;
        // SAFETY: Both live in the segment, as the frames that link to them do.
        unsafe {
            frames.owner.set(segment.owners.get(index));
            frames.path.set(segment.paths.get(index));
        }
        frames.reset();
        Some(frames)
    }

    /// Tries the owner's first choice in each segment, then its second, and so on.
    /// Returns the place that is accepted, and how many choices that took.
    #[inline(always)]
    fn search(
        &self,
        owner: Owner,
        choices: usize,
        accept: impl Fn(&AtomicUsize) -> bool,
    ) -> Option<(&Segment, usize, usize)> {
        let mut hash = owner.0 as u64;
        for choice in 0..choices {
            hash = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            for segment in self.segments() {
                let index = ((hash >> 32).wrapping_mul(segment.owners.len() as u64) >> 32) as usize;
                if segment.owners.get(index).is_some_and(&accept) {
                    return Some((segment, index, choice.wrapping_add(1)));
                }
            }
        }
        None
    }

    /// Keeps the frames of a task that exits from being found, until [`Self::free`].
    pub(super) fn disown(&self, pin: &Pinned, frames: &Frames) {
        if let Some(owner) = frames.owner.get(pin) {
            owner.store(EXITED, Ordering::Relaxed);
        }
    }

    /// Frees frames that have no open call.
    pub(super) fn free(&self, pin: &Pinned, frames: &Frames) {
        if let Some(owner) = frames.owner.get(pin) {
            owner.store(FREE, Ordering::Release);
            self.claimed.fetch_sub(1, Ordering::Relaxed);
        }
    }

    pub(super) fn in_use(&self) -> impl Iterator<Item = &Frames> {
        let slots = self
            .segments()
            .flat_map(|segment| segment.owners.iter().zip(&*segment.frames));
        slots
            .filter(|(owner, _)| owner.load(Ordering::Relaxed) != FREE)
            .map(|(_, frames)| frames)
    }

    pub(super) fn bytes(&self) -> usize {
        let bytes = |s: &Segment| s.owners.bytes() + s.frames.bytes() + s.paths.bytes();
        self.segments().map(bytes).sum()
    }

    #[inline(always)]
    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().map_while(SetOnce::as_ref)
    }
}

impl Job for Pool {
    fn run(&self) {
        while self.is_crowded() {
            let capacity = self.capacity.load(Ordering::Relaxed);
            // Tasks that find no room are counted, and the next fork tries again.
            if self
                .grow(capacity.min(self.max_capacity - capacity))
                .is_err()
            {
                break;
            }
        }
    }
}
