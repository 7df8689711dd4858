// SPDX-License-Identifier: GPL-2.0

//! The part of a run's state that is the same on all CPUs.

use super::{pool::Pool, scope::Scope};
use crate::{
    profile::{
        cost::Cost,
        frames::not_negative,
        label::TaskLabel,
        local64::{smp_rmb, smp_wmb},
        rotation::Generation,
        site::{Marker, Site},
    },
    run::{
        filter::TaskFilter,
        settings::RunConfig,
        symbols::{site_at, Catalog},
    },
    sys::{
        context::IrqContext,
        module,
        stack::Landmarks,
        task::{self, Namespace, Task},
        unwind::Unwinder,
        work::{Queue, Worker},
    },
};
// The kernel crate's atomics are calls into C, and a task that is not selected reads these at
// every call.
use core::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};
use kernel::{prelude::*, sync::Arc};

/// A function at the edge of a hard interrupt, which runs without `HARDIRQ_OFFSET` in the count.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Edge {
    /// It adds that.
    Enter,
    /// It finishes the handler's work, after the interrupt has left its stack.
    Finish,
    /// It preempts the interrupted task if that is due.
    Reschedule,
}

const EDGES: [(&[u8], Edge); 4] = [
    (b"irq_enter_rcu", Edge::Enter),
    (b"__hrtimer_rearm_deferred", Edge::Finish),
    (b"raw_irqentry_exit_cond_resched", Edge::Reschedule),
    (b"dynamic_irqentry_exit_cond_resched", Edge::Reschedule),
];

/// # Invariants
///
/// Function hooks only read this, so its cache lines stay shared.
pub(crate) struct GlobalState {
    config: RunConfig,
    tasks: TaskFilter,
    pool: Pin<KBox<Worker<Pool>>>,
    generation: Generation,
    /// Whether new calls and samples count.
    open: AtomicBool,
    /// Whether fgraph is active, so that each task should have a shadow stack.
    hooks_returns: AtomicBool,
    scope: Arc<Scope>,
    unwinder: Unwinder,
    /// Where the process ids in the profile are valid.
    namespace: Namespace,
    /// The sites of [`EDGES`], or a marker for each that this kernel lacks.
    edges: [Site; EDGES.len()],
    landmarks: Landmarks,
    own_code: Range<usize>,
    /// The whole and the inner [`Cost`] that each call loses, and that of a call that is left out.
    subtracted: [AtomicU64; 3],
    /// When the run began, by `CLOCK_MONOTONIC` and by its own clock. Zero until then.
    began_ns: AtomicU64,
    began_ticks: AtomicU64,
}

impl GlobalState {
    pub(crate) fn new(
        config: RunConfig,
        tasks: TaskFilter,
        pool: Pool,
        scope: Arc<Scope>,
        queue: Arc<Queue>,
        catalog: &Catalog,
    ) -> Result<Arc<Self>> {
        let global = Self {
            config,
            tasks,
            pool: Worker::new(pool, queue)?,
            generation: Generation::default(),
            open: AtomicBool::new(false),
            hooks_returns: AtomicBool::new(false),
            scope,
            unwinder: Unwinder::new(catalog.landmarks()),
            namespace: Namespace::current()?,
            edges: EDGES.map(|(name, _)| {
                catalog
                    .kernel_function(name)
                    .map_or(Marker::Lost.into(), site_at)
            }),
            landmarks: catalog.landmarks().clone(),
            own_code: module::own_text(),
            subtracted: Default::default(),
            began_ns: AtomicU64::new(0),
            began_ticks: AtomicU64::new(0),
        };
        Ok(Arc::new(global, GFP_KERNEL)?)
    }

    #[inline(always)]
    pub(crate) fn config(&self) -> &RunConfig {
        &self.config
    }

    #[inline(always)]
    pub(crate) fn tasks(&self) -> &TaskFilter {
        &self.tasks
    }

    #[inline(always)]
    pub(super) fn pool(&self) -> &Pool {
        &self.pool
    }

    #[inline(always)]
    pub(super) fn generation(&self) -> &Generation {
        &self.generation
    }

    pub(crate) fn scope(&self) -> &Arc<Scope> {
        &self.scope
    }

    pub(crate) fn unwinder(&self) -> &Unwinder {
        &self.unwinder
    }

    #[inline(always)]
    pub(crate) fn landmarks(&self) -> &Landmarks {
        &self.landmarks
    }

    pub(crate) fn is_own_code(&self, address: usize) -> bool {
        self.own_code.contains(&address)
    }

    /// Sets what each timed call loses. No task may have a state yet.
    pub(crate) fn subtract(&self, cost: Cost, skipped: Cost) {
        self.subtracted[0].store(cost.whole, Relaxed);
        self.subtracted[1].store(cost.inner, Relaxed);
        self.subtracted[2].store(skipped.whole, Relaxed);
    }

    #[inline(always)]
    pub(super) fn subtracted(&self) -> (Cost, u64) {
        let [whole, inner, skipped] = self.subtracted.each_ref().map(|cost| cost.load(Relaxed));
        (
            Cost {
                whole,
                inner,
                error: 0,
            },
            skipped,
        )
    }

    pub(super) fn begin(&self, ns: u64, ticks: u64) {
        self.began_ticks.store(ticks, Relaxed);
        smp_wmb();
        self.began_ns.store(ns, Relaxed);
    }

    #[inline(always)]
    pub(super) fn has_begun(&self) -> bool {
        self.began_ns.load(Relaxed) != 0
    }

    /// Returns how long a task has waited, if no hook has seen it since the run began, and all of
    /// its time is to show.
    #[inline(always)]
    pub(super) fn first_wait(&self, task: Task<'_>, now: u64) -> Option<u64> {
        let is_old = task.created_ns() < self.began_ns.load(Relaxed) && !task.is_idle();
        smp_rmb();
        (self.config.first_waits && is_old && self.tasks.admits(task))
            .then(|| not_negative(now.wrapping_sub(self.began_ticks.load(Relaxed))))
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.open.load(Relaxed)
    }

    pub(super) fn set_open(&self, open: bool) {
        self.open.store(open, Relaxed);
    }

    #[inline(always)]
    pub(super) fn hooks_returns(&self) -> bool {
        self.hooks_returns.load(Relaxed)
    }

    /// Says whether the run has any function hooked.
    pub(crate) fn set_attached(&self, attached: bool) {
        self.hooks_returns
            .store(attached && self.config.needs.returns, Relaxed);
    }

    /// Returns the id of a task's process in the profile.
    #[inline(always)]
    pub(crate) fn process_id(&self, task: Task<'_>) -> u32 {
        task.process_id_in(&self.namespace)
    }

    pub(crate) fn thread_id(&self, task: Task<'_>) -> u32 {
        task.thread_id_in(&self.namespace)
    }

    /// Returns the root of a task's paths.
    #[inline(always)]
    pub(crate) fn label(&self, task: Task<'_>) -> TaskLabel {
        TaskLabel {
            name: task.name(),
            pid: if self.config.process_roots {
                self.process_id(task)
            } else {
                0
            },
        }
    }

    #[inline(always)]
    pub(crate) fn edge(&self, site: Site) -> Option<Edge> {
        let index = self.edges.iter().position(|edge| *edge == site)?;
        Some(EDGES.get(index)?.1)
    }

    /// Returns the context of a call of `site` that begins now.
    #[inline(always)]
    pub(crate) fn context_of(&self, site: Site) -> IrqContext {
        match self.is_in_hardirq(site) {
            true => IrqContext::current().with_hardirq(),
            false => IrqContext::current(),
        }
    }

    /// Returns whether `site` belongs to a hard interrupt, whatever the preempt count says.
    #[inline(always)]
    pub(crate) fn is_in_hardirq(&self, site: Site) -> bool {
        matches!(self.edge(site), Some(Edge::Enter | Edge::Finish))
    }

    /// Takes in the tasks that exist. [`Self::forked`] must be in use already.
    pub(super) fn admit_old_tasks(&self) {
        self.tasks.include_descendants();
        if self.config.needs.task_state {
            let mut admitted = 0;
            task::for_each_thread(|thread| {
                admitted += isize::from(self.tasks.admits_thread(thread.thread_id()));
            });
            self.pool.expect(admitted);
        }
    }

    /// Takes in a task that has not run yet. This may call traceable code.
    pub(crate) fn forked(&self, creator: Task<'_>, child: Task<'_>) {
        self.tasks.forked(creator, child);
        if self.config.needs.task_state && self.tasks.admits_thread(child.thread_id()) {
            self.pool.expect(1);
            if self.pool.should_grow() {
                self.pool.schedule();
            }
        }
    }

    /// Returns the bytes of what is allocated apart from this.
    pub(crate) fn bytes(&self) -> usize {
        self.pool.bytes() + self.scope.bytes() + self.tasks.bytes()
    }
}
