// SPDX-License-Identifier: GPL-2.0

//! What a run holds of the kernel while it goes on.

use super::{
    attachment::Hooked, buffers::Store, catalog::Catalog, functions::site_at, hooks,
    interval::Lost, layout::Plan, list::Key, live::Live, options::Options, pool::Pool,
    published::Published, sampler::Sampler, selection::Selection, settings::Settings,
    shared::Shared, tasks::TaskFilter,
};
use crate::{
    profile::loss::Loss,
    sys::{
        hook::Backend, perf::Source, task::Namespace, tracefs::Mount, tracepoint::Probe,
        unwind::Unwinder, work::Worker,
    },
};
use core::sync::atomic::AtomicBool;
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
};

/// Fields drop in order: the profile ends before the kernel is patched back, and probes follow
/// tasks for as long as hooks use their frames.
pub(super) struct Session {
    sampler: Option<Sampler>,
    published: Published,
    _probes: KVec<Probe>,
    /// There is none in `sample` mode.
    pub(super) hooked: Option<Hooked>,
    plan: Plan,
    /// At most how many records in a CPU's newest table are of code that has gone.
    pub(super) retired: usize,
}

impl Session {
    /// Sets everything up. Nothing counts until [`Self::open`].
    pub(super) fn start(
        settings: &Settings,
        options: Options,
        catalog: &Catalog,
        tracefs: &Mount,
    ) -> Result<(Self, Arc<Mutex<Store>>)> {
        let select = |backend: Backend| {
            let selection = Selection::new(settings, tracefs, backend.shares_filter)?;
            Hooked::select(backend, selection, catalog)
        };
        let mut hooked = hooks::backend(&options).map(select).transpose()?;
        let functions = hooked.as_ref().map_or(0, Hooked::count);
        let plan = Plan::new(&options, functions, settings.values.buffer_kb)?;

        // All is allocated first, since hooked code is slow even before it is profiled.
        let shared = Shared {
            options,
            open: AtomicBool::new(false),
            tasks: TaskFilter::new(settings, tracefs)?,
            pool: Worker::new(Pool::new(&options, plan.frames, plan.max_frames)?)?,
            unwinder: (options.sample_hz != 0).then(Unwinder::new),
            namespace: Namespace::current()?,
            interrupt_entry: catalog.kernel_function(b"irq_enter_rcu").map(site_at),
        };
        let store = Arc::pin_init(new_mutex!(Store::new(options, plan.layout)), GFP_KERNEL)?;
        let cpus = settings.list(Key::Cpus).cpu_mask()?;
        let live = Live::new(Arc::new(shared, GFP_KERNEL)?, store.clone(), &cpus)?;

        let probes = hooks::probes(&live.shared)?;
        hooked.as_mut().map_or(Ok(()), Hooked::attach)?;
        let published = Published::new(live.clone())?;
        let sampler = (options.sample_hz != 0).then(|| Sampler::start(live));
        let session = Self {
            sampler: sampler.transpose()?,
            published,
            _probes: probes,
            hooked,
            plan,
            retired: 0,
        };
        Ok((session, store))
    }

    pub(super) fn open(&self) {
        self.published.open();
    }

    pub(super) fn live(&self) -> &Live {
        &self.published.live
    }

    pub(super) fn sample_source(&self) -> Option<Source> {
        self.sampler.as_ref().map(|sampler| sampler.source)
    }

    /// Returns the losses since the start.
    pub(super) fn lost(&self) -> Lost {
        self.published.note_overruns();
        total_lost(self.live(), self.hooked.as_ref(), self.missed_samples())
    }

    fn missed_samples(&self) -> u64 {
        self.sampler.as_ref().map_or(0, Sampler::missed)
    }

    /// Returns the bytes that the run holds beside its tables.
    pub(super) fn bytes(&self) -> usize {
        let shared = &self.live().shared;
        shared.pool.bytes() + shared.tasks.bytes()
    }

    /// Moves to larger tables if the functions might not fit any more, and the plan allows it.
    pub(super) fn make_room(&mut self, store: &Mutex<Store>) {
        let functions = self.hooked.as_ref().map_or(0, Hooked::count);
        let records = functions + self.retired;
        let larger = {
            let store = store.lock();
            let newest = store
                .current
                .last()
                .filter(|newest| newest.record_capacity() < records);
            newest.and_then(|newest| {
                self.plan
                    .grown(&newest.options, records, store.bytes_per_cpu())
            })
        };
        // Otherwise the old tables serve until they are full, and what follows is counted as lost.
        if larger.is_some_and(|layout| self.live().grow(layout).is_ok()) {
            self.retired = 0;
        }
    }

    /// Ends the run, and returns its losses.
    pub(super) fn stop(self) -> Lost {
        let (live, missed_samples) = (self.published.live.clone(), self.missed_samples());
        drop(self.sampler);
        drop(self.published);
        live.finish_open_calls();
        total_lost(&live, self.hooked.as_ref(), missed_samples)
    }
}

fn total_lost(live: &Live, hooked: Option<&Hooked>, missed_samples: u64) -> Lost {
    let mut lost = Loss::ALL.map(|loss| live.lost(loss));
    lost[Loss::ShadowStack as usize] += hooked.map_or(0, Hooked::missed);
    lost[Loss::NoCounter as usize] = missed_samples;
    lost
}
