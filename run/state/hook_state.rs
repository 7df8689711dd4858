// SPDX-License-Identifier: GPL-2.0

//! The state of all CPUs during a run, and the swapping of their tables.

use super::{
    cpu::CpuState,
    fast_path::AllHooks,
    global::GlobalState,
    slow_path::SlowPath,
    store::{Intervals, TableStore},
    tables::{CpuTables, Layout},
    task::TaskState,
    user_stacks::{StackReader, StackRings},
};
use crate::{
    profile::{clock::Timestamp, loss::Loss, site::Site},
    sys::{
        cpu::{self, CpuId, PreemptGuard},
        hotplug, memory,
        rcu::GracePeriod,
        task,
    },
};
use core::convert::Infallible;
use kernel::{cpumask::Cpumask, prelude::*, sync::Arc};

/// All that hooks can reach.
///
/// # Invariants
///
/// - `cpus` has an element for each CPU, by number.
/// - While `store` is not locked, their tables are those of the current generation only, and are
///   in the store's current interval.
pub(crate) struct HookState {
    global: Arc<GlobalState>,
    cpus: KVVec<KBox<CpuState>>,
    store: Arc<TableStore>,
}

impl HookState {
    /// Allocates for the CPUs that are online.
    pub(crate) fn new(
        global: Arc<GlobalState>,
        layout: Layout,
        selected: &Cpumask,
    ) -> Result<Arc<Self>> {
        // Its table also shows the calls that return on a CPU that is not selected.
        let first = cpu::of_mask(selected).next().ok_or(EINVAL)?;
        let mut cpus = KVVec::with_capacity(cpu::limit(), GFP_KERNEL)?;
        for id in (0..).map_while(CpuId::from_u32) {
            let shown_as = if selected.test(id) { id } else { first };
            cpus.push(CpuState::new(id, shown_as, global.clone())?, GFP_KERNEL)?;
        }
        let state = Self {
            store: TableStore::new(*global.config(), layout)?,
            global,
            cpus,
        };
        cpu::online().try_for_each(|id| state.provide_tables(id))?;
        Ok(Arc::new(state, GFP_KERNEL)?)
    }

    pub(crate) fn global(&self) -> &GlobalState {
        &self.global
    }

    pub(crate) fn cpu(&self, id: CpuId) -> &CpuState {
        &self.cpus[cpu::index(id)]
    }

    pub(crate) fn store(&self) -> &Arc<TableStore> {
        &self.store
    }

    fn stack_rings(&self) -> impl Iterator<Item = &Arc<StackRings>> {
        let writers = self.cpus.iter().map(|cpu| cpu.writer());
        writers.filter_map(|writer| writer.stack_rings.as_ref())
    }

    pub(crate) fn stack_reader(&self) -> Result<StackReader> {
        memory::collect(self.stack_rings().cloned()).map(StackReader)
    }

    pub(crate) fn stack_ring_bytes(&self) -> usize {
        self.stack_rings().map(|rings| rings.bytes()).sum()
    }

    /// CPUs are left out of `cpus` so that nothing disturbs them.
    pub(super) fn hooks(&self) -> AllHooks {
        match cpu::online().all(|id| self.cpu(id).is_selected()) {
            true => AllHooks(GracePeriod::Expedited),
            false => AllHooks(GracePeriod::Normal),
        }
    }

    /// Gives a CPU tables if it has none and needs some.
    pub(super) fn provide_tables(&self, id: CpuId) -> Result {
        let (cpu, mut store) = (self.cpu(id), self.store.lock_mut());
        if cpu.has_tables() || !(cpu.is_selected() || self.global.config().needs.task_state) {
            return Ok(());
        }
        let layout = store.layout();
        let fresh = store.allocate(layout, [cpu.writer().clone()].into_iter())?;
        // SAFETY: They go into the store's current interval.
        unsafe { self.install(self.global.generation().current(), &fresh) };
        store.extend(fresh);
        Ok(())
    }

    /// # Safety
    ///
    /// The caller must lock the store, and put `tables` into its current interval before unlocking.
    unsafe fn install(&self, generation: usize, tables: &[KBox<CpuTables>]) {
        for tables in tables {
            // SAFETY: We hold the store, and they leave its current interval only in `rotate`,
            // after `replace_tables` has ended this generation and taken them out again.
            unsafe {
                self.cpu(tables.writer.cpu)
                    .set_tables(generation, Some(tables))
            };
        }
    }

    /// Moves every CPU that has tables to empty ones, and returns those once the old ones are still.
    ///
    /// # Safety
    ///
    /// The caller must put the result into the current interval of `store` before unlocking it.
    unsafe fn replace_tables(
        &self,
        store: &mut Intervals,
        layout: Layout,
    ) -> Result<KVVec<KBox<CpuTables>>> {
        let in_use = self.cpus.iter().filter(|cpu| cpu.has_tables());
        let fresh = store.allocate(layout, in_use.map(|cpu| cpu.writer().clone()))?;
        let (generation, old) = (self.global.generation(), self.global.generation().current());
        // SAFETY: The caller promises the same. There is nothing to promise of no tables.
        unsafe {
            self.install(old ^ 1, &fresh);
            generation.advance(&self.hooks());
            self.cpus.iter().for_each(|cpu| cpu.set_tables(old, None));
        }
        Ok(fresh)
    }

    /// Closes the current interval, in place of the one that was closed before.
    pub(crate) fn rotate(&self) -> Result {
        // RCU does not wait for a CPU that is on its way up or down.
        let _hotplug = hotplug::Lock::new();
        let mut store = self.store.lock_mut();
        let layout = store.layout();
        // SAFETY: The new tables become the current interval, and no hook can reach the old ones.
        unsafe {
            let fresh = self.replace_tables(&mut store, layout)?;
            store.close(fresh);
        }
        Ok(())
    }

    /// Continues the current interval in larger tables.
    pub(crate) fn grow(&self, layout: Layout) -> Result {
        let _hotplug = hotplug::Lock::new();
        let mut store = self.store.lock_mut();
        // SAFETY: The new tables join the current interval.
        let fresh = unsafe { self.replace_tables(&mut store, layout) }?;
        store.extend(fresh);
        Ok(())
    }

    pub(crate) fn lost(&self, loss: Loss) -> u64 {
        self.cpus.iter().map(|cpu| cpu.losses().get(loss)).sum()
    }

    /// Returns the selected tasks' time on the CPUs, as of the last settling, and the sampler's.
    pub(crate) fn time_spent_ns(&self) -> (u64, u64) {
        let sum = |of: fn(&CpuState) -> u64| self.cpus.iter().map(|cpu| of(cpu)).sum();
        (
            sum(|cpu| cpu.cpu_time_ns().load()),
            sum(|cpu| cpu.own_time().total()),
        )
    }

    pub(super) fn timestamp(&self) -> Timestamp {
        let preempt = PreemptGuard::new();
        self.cpu(CpuId::current()).timestamp(&preempt)
    }

    /// Returns the calls that are open now on the CPUs that are shown as `wanted` ones.
    pub(crate) fn open_calls(
        &self,
        wanted: impl Fn(CpuId) -> bool,
    ) -> Result<KVVec<(CpuId, Site)>> {
        let mut calls = KVVec::new();
        self.for_each_task(|cpu, task| {
            let shown_as = cpu.writer().shown_as;
            if !wanted(shown_as) {
                return Ok(());
            }
            let mut sites = task.stack().sites();
            sites.try_for_each(|site| calls.push((shown_as, site), GFP_KERNEL))
        })?;
        Ok(calls)
    }

    /// Puts the calls and the waits that were not over by `end` into the tables, once no hook can
    /// reach the run.
    pub(crate) fn abandon_open_calls(&self, end: Timestamp) {
        let with_tables = self.cpus.iter().find(|cpu| cpu.has_tables());
        if let Some(cpu) = with_tables.filter(|_| self.global.config().whole_time) {
            task::for_each_thread(|thread| {
                if !thread.is_zombie() {
                    SlowPath::enter(cpu, &PreemptGuard::new()).add_last_wait(thread, end);
                }
            });
        }
        let Ok(()) = self.for_each_task::<Infallible>(|cpu, task| {
            let preempt = PreemptGuard::new();
            SlowPath::enter(cpu, &preempt).abandon_calls(task, end);
            Ok(())
        });
    }

    /// Visits each task that has a state, with the CPU that it last ran on.
    fn for_each_task<E>(
        &self,
        mut visit: impl FnMut(&CpuState, &TaskState) -> Result<(), E>,
    ) -> Result<(), E> {
        let pool = self.global.pool();
        pool.for_each_in_use(|task| task.cpu().map_or(Ok(()), |id| visit(self.cpu(id), task)))
    }
}
