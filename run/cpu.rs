// SPDX-License-Identifier: GPL-2.0

//! A run's state on one CPU.

use super::{
    buffers::Buffers, frames::Frames, links::close_fast_paths, pool::Owner, settings::Mode,
    shared::Shared,
};
use crate::{
    profile::{
        label::TaskLabel,
        loss::Losses,
        words::{order_for_interrupts, Word},
    },
    sys::{
        cpu::{CpuId, Interrupts, Pinned},
        link::Link,
        task::Task,
        tracepoint::Departure,
    },
};
use core::sync::atomic::Ordering;
use kernel::sync::Arc;

/// Only its own CPU writes this, except for `buffers`, and while the CPU is offline.
#[repr(align(128))]
pub(super) struct Cpu {
    pub(super) id: CpuId,
    /// Whether `cpus` has it.
    pub(super) selected: bool,
    pub(super) shared: Arc<Shared>,
    /// Not set if the CPU needs none, or there was no memory for them when it came online.
    pub(super) buffers: Link<Buffers>,
    pub(super) losses: Losses,

    /// The frames of the task that was last switched in.
    frames: Link<Frames>,
    /// The task before it and its frames. That one still makes calls after `sched_switch`.
    previous: Word,
    previous_frames: Link<Frames>,
    /// Frames that can be freed at the next switch.
    exited: Link<Frames>,

    /// One more than the [`Interrupts`] of the sampler while it runs.
    sampling: Word,
    /// When perf began to throttle the sampler, or 0.
    pub(super) throttled_at: Word,
}

impl Cpu {
    pub(super) fn new(id: CpuId, selected: bool, shared: Arc<Shared>) -> Self {
        Self {
            id,
            selected,
            shared,
            buffers: Link::default(),
            losses: Losses::default(),
            frames: Link::default(),
            previous: Word::default(),
            previous_frames: Link::default(),
            exited: Link::default(),
            sampling: Word::default(),
            throttled_at: Word::default(),
        }
    }

    /// Returns whether the settings select `task` on this CPU.
    #[inline(always)]
    pub(super) fn selects(&self, task: Task<'_>) -> bool {
        self.selected && self.shared.tasks.admits(task)
    }

    /// Returns whether what the running task does now belongs in the profile.
    #[inline(always)]
    pub(super) fn admits(&self, pin: &Pinned) -> bool {
        self.selects(Task::current(pin))
            && self.shared.open.load(Ordering::Relaxed)
            && self.sampling.load() != sampling_mark()
    }

    /// Returns whether [`Self::admits`] will stay true until something closes the fast paths.
    #[inline(always)]
    pub(super) fn is_steady(&self, pin: &Pinned) -> bool {
        !self.is_switching(pin) && self.sampling.load() == 0
    }

    #[inline(always)]
    fn is_switching(&self, pin: &Pinned) -> bool {
        self.previous.load() == Task::current(pin).identity() as u64
    }

    /// Returns the frames of the running task.
    #[inline(always)]
    pub(super) fn frames<'a>(&self, pin: &'a Pinned) -> Option<&'a Frames> {
        let link = if self.is_switching(pin) {
            &self.previous_frames
        } else {
            &self.frames
        };
        link.get(pin)
    }

    /// Returns, on any CPU, whether this one's task still writes to buffers that were replaced.
    pub(super) fn uses_old_buffers(&self, pin: &Pinned) -> bool {
        let frames = self.frames.get(pin);
        frames.is_some_and(|frames| !frames.buffers.has_target_of(&self.buffers))
    }

    /// Follows a task switch. Only an NMI can interrupt this, and it sees the old task's frames.
    pub(super) fn switch(&self, pin: &Pinned, departure: Departure, next: Task<'_>) {
        let leaving = self.frames.get(pin);
        // SAFETY: The pool outlives the run's hooks.
        unsafe { self.previous_frames.set(leaving) };
        order_for_interrupts();
        self.previous.store(Task::current(pin).identity() as u64);
        order_for_interrupts();
        close_fast_paths(pin);

        let Shared { options, pool, .. } = &*self.shared;
        if !options.mode.is_timed() {
            return;
        }
        let now = options.clock.now(pin);
        if let Some(exited) = self.exited.get(pin) {
            exited.finish(pin, self, now);
            pool.free(pin, exited);
            self.exited.clear();
        }
        if let Some(leaving) = leaving {
            leaving.suspend(pin, departure, now);
            if departure == Departure::Exited {
                pool.disown(pin, leaving);
                // SAFETY: As above.
                unsafe { self.exited.set(Some(leaving)) };
            }
        }
        self.bind_task(pin, next, now);
    }

    /// Gives frames to the task that is running when the run starts. Interrupts must be off.
    pub(super) fn bind_running_task(&self, pin: &Pinned) {
        if self.shared.options.mode.is_timed() {
            self.bind_task(pin, Task::current(pin), self.shared.options.clock.now(pin));
        }
    }

    /// Gives frames to the idle task, from another CPU, before this one comes online.
    pub(super) fn bind_idle_task(&self, pin: &Pinned) {
        if !self.shared.options.mode.is_timed() {
            return;
        }
        let now = self.shared.options.clock.now(pin);
        // The calls with which it went offline never return.
        if let Some(frames) = self.frames.get(pin) {
            frames.finish(pin, self, now);
        }
        // Its first switch gives the root the task's full name.
        let mut label = TaskLabel::default();
        label.name[..7].copy_from_slice(b"swapper");
        self.bind(pin, Owner::idle(self.id), 0, Some(label), now);
    }

    #[inline(always)]
    fn bind_task(&self, pin: &Pinned, task: Task<'_>, now: u64) {
        let label = (self.shared.options.mode == Mode::Graph).then(|| self.shared.label(task));
        if let Some(frames) = self.bind(pin, Owner::of(task, self.id), task.thread_id(), label, now)
        {
            frames.ignore_overruns(task);
        }
    }

    fn bind(
        &self,
        pin: &Pinned,
        owner: Owner,
        thread_id: u32,
        label: Option<TaskLabel>,
        now: u64,
    ) -> Option<&Frames> {
        let buffers = self
            .buffers
            .get(pin)
            .filter(|_| self.shared.tasks.admits_thread(thread_id));
        let frames = buffers.and_then(|buffers| {
            let frames = self.shared.pool.find_or_claim(owner)?;
            frames.resume(pin, self, buffers, label, now);
            Some(frames)
        });
        // SAFETY: The pool outlives the run's hooks.
        unsafe { self.frames.set(frames) };
        frames
    }

    /// Counts the running task's overruns now, and not when it leaves the CPU.
    pub(super) fn note_overruns(&self, pin: &Pinned) {
        if let Some(frames) = self.frames(pin) {
            frames.note_overruns(pin, Task::current(pin).shadow_depth());
        }
    }

    /// Runs `action` so that the calls that it makes are neither counted nor lost.
    pub(super) fn unprofiled(&self, pin: &Pinned, action: impl FnOnce()) {
        self.note_overruns(pin);
        let outer = self.sampling.load();
        self.sampling.store(sampling_mark());
        order_for_interrupts();
        close_fast_paths(pin);

        action();

        if let Some(frames) = self.frames(pin) {
            frames.ignore_overruns(Task::current(pin));
        }
        order_for_interrupts();
        self.sampling.store(outer);
    }
}

#[inline(always)]
fn sampling_mark() -> u64 {
    u64::from(Interrupts::current().bits()) + 1
}
