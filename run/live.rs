// SPDX-License-Identifier: GPL-2.0

//! The state of all CPUs during a run, and the swapping of their buffers.

use super::{
    buffers::{Buffers, Store},
    cpu::Cpu,
    layout::Layout,
    links,
    shared::Shared,
};
use crate::{
    profile::{loss::Loss, site::Site},
    sys::{
        cpu::{self, CpuId, PinGuard},
        hotplug,
    },
};
use kernel::{
    prelude::*,
    sync::{Arc, Mutex},
};

/// All that hooks can reach.
pub(super) struct Live {
    pub(super) shared: Arc<Shared>,
    /// By number.
    cpus: KVVec<Option<KBox<Cpu>>>,
    /// The CPU whose table also shows the calls that return on one that is not selected.
    first_selected: CpuId,
    store: Arc<Mutex<Store>>,
}

impl Live {
    /// Allocates for the CPUs that are online. `selected` says for each whether `cpus` has it.
    pub(super) fn new(
        shared: Arc<Shared>,
        store: Arc<Mutex<Store>>,
        selected: &[bool],
    ) -> Result<Arc<Self>> {
        let mut cpus = KVVec::with_capacity(CpuId::limit(), GFP_KERNEL)?;
        for id in CpuId::possible() {
            while cpus.len() < id.index() {
                cpus.push(None, GFP_KERNEL)?;
            }
            let cpu = Cpu::new(id, selected[id.index()], shared.clone());
            cpus.push(Some(KBox::new(cpu, GFP_KERNEL)?), GFP_KERNEL)?;
        }
        let live = Self {
            shared,
            cpus,
            first_selected: CpuId::possible()
                .find(|id| selected[id.index()])
                .ok_or(EINVAL)?,
            store,
        };
        CpuId::online().try_for_each(|id| live.provide_buffers(id))?;
        Ok(Arc::new(live, GFP_KERNEL)?)
    }

    pub(super) fn cpu(&self, id: CpuId) -> Option<&Cpu> {
        self.cpus.get(id.index())?.as_deref()
    }

    fn cpus(&self) -> impl Iterator<Item = &Cpu> {
        self.cpus.iter().filter_map(Option::as_deref)
    }

    fn shown_as(&self, cpu: &Cpu) -> CpuId {
        if cpu.selected {
            cpu.id
        } else {
            self.first_selected
        }
    }

    /// Gives a CPU buffers if it has none and needs some.
    pub(super) fn provide_buffers(&self, id: CpuId) -> Result {
        let cpu = self.cpu(id).ok_or(EINVAL)?;
        let needed = cpu.selected || self.shared.options.mode.is_timed();
        let mut store = self.store.lock();
        if !needed || cpu.buffers.get(&PinGuard::new()).is_some() {
            return Ok(());
        }
        store.current.reserve(1, GFP_KERNEL)?;
        let buffers = store.allocate(id, self.shown_as(cpu))?;
        self.install(&mut store, buffers)
    }

    /// Has a CPU write to `buffers` from now on, or from its next task switch.
    fn install(&self, store: &mut Store, buffers: KBox<Buffers>) -> Result {
        let cpu = self.cpu(buffers.cpu).ok_or(EINVAL)?;
        store.current.push_within_capacity(buffers)?;
        // SAFETY: The box stays in the store, which outlives the `Cpu`. Only `rotate` drops one,
        // long after it has made the CPU leave it.
        unsafe {
            cpu.buffers
                .set(store.current.last().map(|buffers| &**buffers))
        };
        Ok(())
    }

    /// Moves every CPU that has buffers to empty ones, and waits until the old ones are still.
    ///
    /// `set_aside` gets the store just before the new ones are added to its current interval.
    fn replace_buffers(&self, set_aside: impl FnOnce(&mut Store)) -> Result {
        let _hotplug = hotplug::Lock::new();
        let mut store = self.store.lock();
        store.layout.check_affordable()?;
        let mut fresh = KVVec::new();
        for cpu in self
            .cpus()
            .filter(|cpu| cpu.buffers.get(&PinGuard::new()).is_some())
        {
            fresh.push(store.allocate(cpu.id, self.shown_as(cpu))?, GFP_KERNEL)?;
        }
        store.current.reserve(fresh.len(), GFP_KERNEL)?;
        store.closed.reserve(fresh.len(), GFP_KERNEL)?;

        set_aside(&mut store);
        fresh
            .into_iter()
            .try_for_each(|buffers| self.install(&mut store, buffers))?;
        drop(store);

        // A task's frames point into one tree, and can only move while it is in no hook.
        cpu::synchronize();
        for cpu in CpuId::online().filter_map(|id| self.cpu(id)) {
            while cpu.uses_old_buffers(&PinGuard::new()) {
                cpu.id.provoke_context_switch();
            }
        }
        links::wait_for_hooks();
        Ok(())
    }

    /// Closes the current interval, in place of the one that was closed before.
    pub(super) fn rotate(&self) -> Result {
        self.replace_buffers(|store| {
            store.closed.clear();
            core::mem::swap(&mut store.current, &mut store.closed);
        })
    }

    /// Continues the current interval in larger buffers.
    pub(super) fn grow(&self, layout: Layout) -> Result {
        let old = core::mem::replace(&mut self.store.lock().layout, layout);
        self.replace_buffers(|_| ())
            .inspect_err(|_| self.store.lock().layout = old)
    }

    pub(super) fn lost(&self, loss: Loss) -> u64 {
        self.cpus().map(|cpu| cpu.losses.get(loss)).sum()
    }

    /// Visits the calls that are open now, each with the CPU that it is shown on.
    pub(super) fn for_each_open_call(
        &self,
        wanted: impl Fn(CpuId) -> bool,
        mut visit: impl FnMut(CpuId, Site) -> Result,
    ) -> Result {
        for frames in self.shared.pool.in_use() {
            let shown_as = frames
                .cpu
                .get(&PinGuard::new())
                .map(|cpu| self.shown_as(cpu));
            if let Some(cpu) = shown_as.filter(|cpu| wanted(*cpu)) {
                frames.open_calls().try_for_each(|site| visit(cpu, site))?;
            }
        }
        Ok(())
    }

    /// Moves the calls that are still open into the records. No hook may reach the run any more.
    pub(super) fn finish_open_calls(&self) {
        let now = self.shared.options.clock.now(&PinGuard::new());
        for frames in self.shared.pool.in_use() {
            let pin = PinGuard::new();
            if let Some(cpu) = frames.cpu.get(&pin) {
                frames.finish(&pin, cpu, now);
            }
        }
    }
}
