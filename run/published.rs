// SPDX-License-Identifier: GPL-2.0

//! Putting a run's state where hooks find it, on each CPU that is or comes online, and taking it
//! away again.

use super::{
    cpu::Cpu,
    links::{self, CURRENT},
    live::Live,
};
use crate::sys::{
    cpu::{self, CpuId, PinGuard},
    hotplug::{self, Phase},
};
use core::sync::atomic::Ordering;
use kernel::{prelude::*, sync::Arc};

impl hotplug::Watcher for Live {
    const PHASE: Phase = Phase::Prepare;

    fn coming(&self, id: CpuId) {
        if self.provide_buffers(id).is_err() {
            pr_warn!(
                "no memory for CPU {}; its calls will be lost\n",
                id.number()
            );
        }
        let cpu = self.cpu(id);
        cpu.inspect(|cpu| cpu.bind_idle_task(&PinGuard::new()));
        // SAFETY: `Published` unregisters this watcher, clears the link and waits.
        unsafe { CURRENT.of(id).set(cpu) };
    }

    /// A dead CPU may still run a little, and RCU no longer waits for it.
    fn going(&self, id: CpuId) {
        CURRENT.of(id).clear();
        links::close_all_fast_paths();
    }
}

/// A [`Live`] that hooks can reach. There is at most one. Once it is dropped, none is in it.
pub(super) struct Published {
    pub(super) live: Arc<Live>,
    hotplug: Option<hotplug::Registration<Live>>,
}

impl Published {
    /// The run's probes must be registered. Nothing counts until [`Self::open`].
    pub(super) fn new(live: Arc<Live>) -> Result<Self> {
        // Declared first, so that on failure it is dropped after the lock that its drop takes.
        let mut published = Self {
            live: live.clone(),
            hotplug: None,
        };
        let lock = hotplug::Lock::new();
        CpuId::online().try_for_each(|id| live.provide_buffers(id))?;
        published.hotplug = Some(hotplug::Registration::new(live.clone(), &lock)?);
        for id in CpuId::online() {
            // SAFETY: `drop` clears the link and waits.
            unsafe { CURRENT.of(id).set(live.cpu(id)) };
        }
        // Any fork that has missed the links is in the list of tasks after this.
        if live.shared.tasks.has_threads() {
            cpu::synchronize();
        }
        live.shared.tasks.include_descendants();
        on_each_cpu(Cpu::bind_running_task);
        drop(lock);
        Ok(published)
    }

    pub(super) fn open(&self) {
        self.live.shared.open.store(true, Ordering::Relaxed);
    }

    /// Brings the loss counters up to date.
    pub(super) fn note_overruns(&self) {
        if self.live.shared.options.mode.is_timed() {
            on_each_cpu(Cpu::note_overruns);
        }
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        self.live.shared.open.store(false, Ordering::Relaxed);
        links::close_all_fast_paths();
        self.hotplug = None;
        self.note_overruns();

        // RCU does not wait for a CPU that is on its way up.
        let _hotplug = hotplug::Lock::new();
        CpuId::possible().for_each(|id| CURRENT.of(id).clear());
        links::wait_for_hooks();
    }
}

fn on_each_cpu(action: fn(&Cpu, &cpu::Pinned)) {
    cpu::on_each(|pin| {
        if let Some(cpu) = CURRENT.get(pin) {
            action(cpu, pin);
        }
    });
}
