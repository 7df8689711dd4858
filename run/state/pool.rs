// SPDX-License-Identifier: GPL-2.0

//! The [`TaskState`] of all tasks.
//!
//! A task gets one when it is first switched in or woken, and keeps it until it exits. Only the scheduler's
//! probes claim and free them, so function hooks share no write with another CPU.

use super::{
    callers::Callers,
    task::{Parts, TaskState},
};
use crate::{
    profile::{
        log::Log,
        mode::Needs,
        owners::{Directory, Owner, Ownership},
        path::Path,
        trail::Trail,
    },
    sys::{
        memory::{self, Zeroed},
        work::Job,
    },
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        SetOnce,
    },
};

/// Each segment adds half to the pool, so these are enough for every possible thread id.
const SEGMENTS: usize = 28;
/// How many tasks can be forked while the pool grows, at the least.
const MIN_HEADROOM: usize = 256;

/// # Invariants
///
/// `states` is as long as `owners`, and so is each of the others unless it is empty.
struct Segment {
    /// Apart from the states, so that a search reads no line that hooks write.
    owners: Zeroed<Ownership>,
    states: Zeroed<TaskState>,
    paths: Zeroed<Path>,
    trails: Zeroed<Trail>,
    logs: Zeroed<Log>,
    callers: Zeroed<Callers>,
}

impl AsRef<[Ownership]> for Segment {
    #[inline(always)]
    fn as_ref(&self) -> &[Ownership] {
        &self.owners
    }
}

/// # Invariants
///
/// Segments are filled in order, and none is freed before the pool. A free slot has no open call.
pub(crate) struct Pool {
    segments: [SetOnce<KBox<Segment>>; SEGMENTS],
    directory: Directory,
    needs: Needs,
    may_grow: bool,
    capacity: Atomic<usize>,
    /// About how many tasks have a state, or will want one when they run.
    demand: Atomic<isize>,
}

impl Pool {
    pub(crate) fn bytes_per_task(needs: Needs) -> usize {
        let path = match needs.call_tree {
            _ if needs.trails() => size_of::<Trail>(),
            true => size_of::<Path>(),
            false => 0,
        };
        size_of::<Ownership>()
            + size_of::<TaskState>()
            + path
            + usize::from(needs.logs) * size_of::<Log>()
            + usize::from(needs.stacks) * size_of::<Callers>()
    }

    /// Returns the capacity that keeps searches short for `tasks` tasks, and stays ahead of forks.
    pub(crate) fn capacity_for(tasks: usize) -> usize {
        tasks.saturating_add((tasks / 2).max(MIN_HEADROOM))
    }

    pub(crate) fn new(needs: Needs, capacity: usize, may_grow: bool) -> Result<Self> {
        let pool = Self {
            segments: Default::default(),
            directory: Directory::default(),
            needs,
            may_grow,
            capacity: Atomic::new(0),
            demand: Atomic::new(0),
        };
        pool.grow(capacity)?;
        Ok(pool)
    }

    fn grow(&self, tasks: usize) -> Result {
        let mut unused = self.segments.iter().skip(self.segments().count());
        let unused = unused.next().ok_or(ENOSPC)?;
        let paths = Zeroed::new(
            usize::from(self.needs.call_tree && self.needs.returns) * tasks,
            None,
        )?;
        paths.iter().for_each(Path::clear);
        let segment = Segment {
            owners: Zeroed::new(tasks, None)?,
            states: Zeroed::new(tasks, None)?,
            paths,
            logs: Zeroed::new(usize::from(self.needs.logs) * tasks, None)?,
            callers: Zeroed::new(usize::from(self.needs.stacks) * tasks, None)?,
            trails: Zeroed::new(usize::from(self.needs.trails()) * tasks, None)?,
        };
        unused.populate(KBox::new(segment, GFP_KERNEL)?);
        self.capacity.add(tasks, Relaxed);
        Ok(())
    }

    /// Notes that there are `tasks` more tasks, or fewer.
    #[inline(always)]
    pub(super) fn expect(&self, tasks: isize) {
        self.demand.add(tasks, Relaxed);
    }

    pub(super) fn should_grow(&self) -> bool {
        let demand = self.demand.load(Relaxed).max(0) as usize;
        self.may_grow && self.capacity.load(Relaxed) < Self::capacity_for(demand)
    }

    /// Returns the state of `owner`, which no other CPU may be claiming.
    pub(super) fn find(&self, owner: Owner) -> Option<&TaskState> {
        let (segment, index) = self.directory.find(owner, self.segments())?;
        segment.states.get(index)
    }

    /// Returns a state for an `owner` that has none.
    #[cold]
    pub(super) fn claim(&self, owner: Owner) -> Option<&TaskState> {
        let (segment, index) = self.directory.claim(owner, self.segments())?;
        let state = segment.states.get(index)?;
        let parts = Parts {
            path: segment.paths.get(index),
            trail: segment.trails.get(index),
            log: segment.logs.get(index),
            callers: segment.callers.get(index),
        };
        // SAFETY: All are in one segment, which is freed as a whole.
        unsafe { state.reset(segment.owners.get(index)?, parts) };
        Some(state)
    }

    /// Not an iterator, whose nested types would make a symbol too long for objtool.
    pub(super) fn for_each_in_use<E>(
        &self,
        mut visit: impl FnMut(&TaskState) -> Result<(), E>,
    ) -> Result<(), E> {
        for segment in self.segments() {
            for (owner, state) in segment.owners.iter().zip(&*segment.states) {
                if !owner.is_free() {
                    visit(state)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        let bytes = |s: &Segment| {
            s.owners.bytes()
                + s.states.bytes()
                + s.paths.bytes()
                + s.trails.bytes()
                + s.logs.bytes()
                + s.callers.bytes()
        };
        self.segments().map(bytes).sum()
    }

    #[inline(always)]
    fn segments(&self) -> impl Iterator<Item = &Segment> + Clone {
        self.segments
            .iter()
            .map_while(SetOnce::as_ref)
            .map(|segment| &**segment)
    }
}

impl Job for Pool {
    fn run(&self) {
        while self.should_grow() {
            // The new tasks need several times as much themselves, and must not be killed for us.
            let spare = memory::available().saturating_sub(memory::total() / 16) / 4;
            let tasks =
                (spare / Self::bytes_per_task(self.needs)).min(self.capacity.load(Relaxed) / 2);
            // Calls of tasks that find no room are counted, and the next fork tries again.
            if tasks < MIN_HEADROOM / 2 || self.grow(tasks).is_err() {
                break;
            }
        }
    }
}
