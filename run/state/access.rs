// SPDX-License-Identifier: GPL-2.0

//! Putting a run's state where hooks find it, on each CPU that is or comes online, and taking it
//! away again.

use super::{
    cpu::{CpuState, THIS_CPU},
    fast_path,
    hook_state::HookState,
    slow_path::SlowPath,
};
use crate::{
    profile::{clock::Timestamp, rotation::Hooks},
    sys::{
        clock,
        cpu::{self, CpuId, PreemptGuard},
        hotplug::{self, Phase},
    },
};
use kernel::{prelude::*, sync::Arc};

/// Extends a [`HookAccess`] to CPUs that come online. It is registered only while that exists.
struct Latecomers(Arc<HookState>);

impl hotplug::Watcher for Latecomers {
    const PHASE: Phase = Phase::Prepare;

    fn coming(&self, id: CpuId) {
        if self.0.provide_tables(id).is_err() {
            pr_warn!(
                "no memory for CPU {}; its calls will be lost\n",
                id.as_u32()
            );
        }
        let cpu = self.0.cpu(id);
        SlowPath::enter(cpu, &PreemptGuard::new()).come_online();
        // SAFETY: The `HookAccess` holds the state until it has unregistered us, cleared the
        // pointer and waited.
        unsafe { THIS_CPU.of(id).set(Some(cpu)) };
    }

    /// A dead CPU may still run a little, and RCU no longer waits for it.
    fn going(&self, id: CpuId) {
        THIS_CPU.of(id).clear();
        fast_path::close_on(id);
        SlowPath::enter(self.0.cpu(id), &PreemptGuard::new()).go_offline();
    }
}

/// Lets hooks reach a [`HookState`]. Once it is dropped, none is in it.
///
/// # Invariants
///
/// The per-CPU pointers are null, or point into `state`. There is no other with a `hotplug`, since
/// each phase takes one watcher.
pub(crate) struct HookAccess {
    state: Arc<HookState>,
    hotplug: Option<hotplug::Registration<Latecomers>>,
}

impl HookAccess {
    /// The run's probes must be registered. Nothing counts until [`Self::open`].
    pub(crate) fn new(state: Arc<HookState>) -> Result<Self> {
        let lock = hotplug::Lock::new();
        cpu::online().try_for_each(|id| state.provide_tables(id))?;
        let latecomers = Arc::new(Latecomers(state.clone()), GFP_KERNEL)?;
        let hotplug = Some(hotplug::Registration::new(latecomers, &lock)?);
        for id in cpu::online() {
            // SAFETY: Nothing can fail from here on, and `drop` clears the pointer and waits.
            unsafe { THIS_CPU.of(id).set(Some(state.cpu(id))) };
        }
        // Any fork that has missed the pointers is in the list of tasks after this.
        if state.global().tasks().has_threads() {
            state.hooks().synchronize();
        }
        state.global().admit_old_tasks();
        Ok(Self { state, hotplug })
    }

    pub(crate) fn state(&self) -> &Arc<HookState> {
        &self.state
    }

    pub(crate) fn open(&self) {
        let global = self.state.global();
        global.begin(clock::monotonic_ns(), self.state.timestamp().ticks);
        self.on_selected_cpus(|slow| slow.start());
        global.set_open(true);
    }

    /// Ends the counting, and returns when that was.
    pub(crate) fn close(&self) -> Timestamp {
        self.settle();
        self.state.global().set_open(false);
        fast_path::close_all();
        self.state.timestamp()
    }

    /// Brings the tables and the loss counters up to date.
    pub(crate) fn settle(&self) {
        self.on_selected_cpus(|slow| slow.settle());
    }

    fn on_selected_cpus(&self, action: fn(SlowPath<'_>)) {
        let config = self.state.global().config();
        if !config.needs.task_state && !config.is_metered() {
            return;
        }
        let state = &*self.state;
        cpu::on_some(
            |id| state.cpu(id).is_selected(),
            |preempt| {
                if let Some(cpu) = CpuState::get(preempt) {
                    action(SlowPath::enter(cpu, preempt));
                }
            },
        );
    }
}

impl Drop for HookAccess {
    fn drop(&mut self) {
        self.state.global().set_open(false);
        fast_path::close_all();
        self.hotplug = None;
        self.settle();

        // RCU does not wait for a CPU that is on its way up.
        let _hotplug = hotplug::Lock::new();
        cpu::possible().for_each(|id| THIS_CPU.of(id).clear());
        self.state.hooks().drain_fast_paths();
    }
}
