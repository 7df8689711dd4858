// SPDX-License-Identifier: GPL-2.0

//! What a run has registered with the kernel, for as long as it goes on.

use super::{
    attachment::HookedFunctions,
    budget::{self, Budget},
    calibration::{Calibration, Costs},
    interval::Totals,
    sampler::Sampler,
};
use crate::{
    profile::{
        event::Event,
        loss::Loss,
        setting::{Overhead, Setting},
    },
    run::{
        filter::{FunctionFilter, TaskFilter},
        hooks::{self, Scheduling},
        settings::{RunConfig, Settings},
        state::{fast_path, GlobalState, HookAccess, HookState, Pool, Scope},
        symbols::{site_at, Catalog, Object},
    },
    sys::{
        hook::Backend,
        internals::{shadow_stack, Mount},
        suspend, task,
        tracepoint::Probe,
        work::Queue,
    },
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

/// Fields drop in order: the profile ends before the kernel is patched back, and probes follow
/// tasks for as long as hooks use their state.
pub(super) struct Registrations {
    sampler: Option<Sampler>,
    access: HookAccess,
    _probes: KVec<Probe>,
    _suspend: suspend::Registration,
    /// There are none if the run only samples.
    hooked: Option<HookedFunctions>,
    /// There is one if the run is to know what its hooks cost.
    calibration: Option<KBox<Calibration>>,
    budget: Budget,
    /// At most how many records in a CPU's newest table are of code that has gone.
    retired: usize,
}

impl Registrations {
    /// Sets everything up. Nothing counts until [`Self::open`].
    pub(super) fn new(
        settings: &Settings,
        config: RunConfig,
        catalog: &Catalog,
        tracefs: &Mount,
        queue: Arc<Queue>,
    ) -> Result<Self> {
        let measures = config.overhead != Overhead::Ignore && config.needs.entries;
        let select = |backend: Backend| {
            // ftrace's own filter may leave out the decoys.
            let filter =
                FunctionFilter::new(settings, tracefs, backend.shares_filter && !measures)?;
            HookedFunctions::select(backend, filter, catalog)
        };
        let mut hooked = hooks::backend(&config).map(select).transpose()?;
        let functions = hooked.as_ref().map_or(0, HookedFunctions::count);
        let buffer_kb = settings.number(Setting::BufferKb) as usize;
        let budget = Budget::new(config.needs, functions, buffer_kb)?;

        // All is allocated first, since hooked code is slow even before it is profiled.
        let tasks = TaskFilter::new(settings, tracefs)?;
        let pool = Pool::new(config.needs, budget.tasks, buffer_kb == 0)?;
        let objects = || catalog.objects().iter().map(|object| &**object);
        let below = hooked
            .as_ref()
            .map_or(Ok(None), |hooked| hooked.filter().below(objects()))?;
        let scope = Scope::new(
            &config,
            below.as_ref().map(|below| below.len()),
            budget.log_bytes,
        )?;
        add_below(&scope, below)?;
        let global = GlobalState::new(config, tasks, pool, scope, queue.clone(), catalog)?;
        let cpus = settings.list(Setting::Cpus).cpu_mask()?;
        let state = HookState::new(global, budget.layout, &cpus)?;
        let suspend = suspend::Registration::new::<Scheduling>()?;

        fast_path::prepare();
        let mut calibration = measures
            .then(|| Calibration::new(config, &queue, catalog))
            .transpose()?;
        let probes = hooks::probes(state.global())?;
        if let Some(hooked) = &mut hooked {
            hooked.attach(catalog.own_object().filter(|_| measures))?;
            state.global().set_attached(hooked.count() != 0);
        }
        if let Some(calibration) = &mut calibration {
            calibration.measure();
            if config.subtracts() {
                let Costs { profiled, skipped } = calibration.costs();
                state.global().subtract(profiled, skipped);
            }
        }
        let access = HookAccess::new(state.clone())?;
        let sampler = config.needs.samples.then(|| Sampler::start(state, queue));
        Ok(Self {
            sampler: sampler.transpose()?,
            access,
            _probes: probes,
            _suspend: suspend,
            hooked,
            calibration,
            budget,
            retired: 0,
        })
    }

    pub(super) fn open(&self) {
        self.access.open();
    }

    pub(super) fn state(&self) -> &HookState {
        self.access.state()
    }

    pub(super) fn hooked(&self) -> Option<&HookedFunctions> {
        self.hooked.as_ref()
    }

    pub(super) fn sample_source(&self) -> Option<Event> {
        self.sampler.as_ref().map(Sampler::source)
    }

    /// Returns what the hooks cost at the start, if that was measured.
    pub(super) fn cost(&self) -> Option<Costs> {
        self.calibration
            .as_ref()
            .map(|calibration| calibration.costs())
    }

    /// Returns the counts since the start.
    pub(super) fn totals(&self) -> Totals {
        self.access.settle();
        totals(self.state(), self.hooked(), self.missed_samples())
    }

    fn missed_samples(&self) -> u64 {
        self.sampler.as_ref().map_or(0, Sampler::missed)
    }

    /// Returns the bytes that the run holds beside its tables, and that the kernel holds for it.
    pub(super) fn bytes(&self) -> usize {
        let global = self.state().global();
        let mut bytes = global.bytes() + self.hooked().map_or(0, HookedFunctions::bytes);
        bytes += self.state().stack_ring_bytes();
        if global.config().needs.returns {
            task::for_each_thread(|thread| {
                bytes += usize::from(shadow_stack::of(thread).exists) * shadow_stack::BYTES;
            });
        }
        bytes
    }

    pub(super) fn rotate(&mut self) -> Result {
        budget::check_affordable(self.state().store().lock().layout())?;
        self.access.settle();
        self.state().rotate()?;
        self.retired = 0;
        Ok(())
    }

    /// Hooks what the run selects in new code.
    pub(super) fn add_object(&mut self, object: &Object) -> Result {
        let Some(hooked) = &mut self.hooked else {
            return Ok(());
        };
        let below = hooked.filter().below([object].into_iter())?;
        add_below(self.access.state().global().scope(), below)?;
        hooked.add(object)?;
        let (state, functions) = (self.access.state(), hooked.count());
        state.global().set_attached(functions != 0);

        let records = functions + self.retired;
        let store = state.store().lock();
        let too_small =
            (store.current().last()).is_some_and(|newest| newest.record_capacity() < records);
        let larger = too_small.then(|| self.budget.grown(records, store.bytes_per_cpu()));
        drop(store);
        // Otherwise the old tables serve until they are full, and what follows is counted as lost.
        if larger
            .flatten()
            .is_some_and(|layout| state.grow(layout).is_ok())
        {
            self.retired = 0;
        }
        Ok(())
    }

    /// Unhooks the code in `text`. If it was hooked, has `retire` say how many records it leaves.
    pub(super) fn remove_code(&mut self, text: &Range<usize>, retire: impl FnOnce() -> usize) {
        let Some(hooked) = self
            .hooked
            .as_mut()
            .filter(|hooked| hooked.count_in(text) != 0)
        else {
            return;
        };
        let global = self.access.state().global();
        global.set_attached(hooked.count() > hooked.count_in(text));
        hooked.remove(text);
        self.retired += retire();
    }

    /// Ends the run. Returns its counts, and [`Self::cost`] with an error that covers the end.
    pub(super) fn stop(self) -> (Totals, Option<Costs>) {
        let (state, missed_samples) = (self.access.state().clone(), self.missed_samples());
        let end = self.access.close();
        let (cpu_time_ns, sampler_time_ns) = state.time_spent_ns();
        drop(self.sampler);
        drop(self.access);
        state.abandon_open_calls(end);
        let totals = Totals {
            cpu_time_ns,
            sampler_time_ns,
            ..totals(&state, self.hooked.as_ref(), missed_samples)
        };
        let mut calibration = self.calibration;
        if self
            .hooked
            .as_ref()
            .is_some_and(HookedFunctions::is_attached)
        {
            calibration
                .iter_mut()
                .for_each(|calibration| calibration.check());
        }
        (totals, calibration.map(|calibration| calibration.costs()))
    }
}

fn add_below(scope: &Scope, addresses: Option<KVVec<usize>>) -> Result {
    let mut addresses = addresses.iter().flatten();
    addresses.try_for_each(|address| scope.add(site_at(*address)))
}

fn totals(state: &HookState, hooked: Option<&HookedFunctions>, missed_samples: u64) -> Totals {
    let mut lost = Loss::ALL.map(|loss| state.lost(loss));
    lost[Loss::ShadowStack as usize] += hooked.map_or(0, HookedFunctions::missed);
    lost[Loss::NoCounter as usize] = missed_samples;
    let (cpu_time_ns, sampler_time_ns) = state.time_spent_ns();
    Totals {
        lost,
        cpu_time_ns,
        sampler_time_ns,
    }
}
