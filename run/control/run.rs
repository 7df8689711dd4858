// SPDX-License-Identifier: GPL-2.0

//! One run, from its start until the next one replaces its results.

use super::{
    attachment::HookedFunctions,
    calibration::Costs,
    interval::{Interval, Totals},
    registrations::Registrations,
};
use crate::{
    profile::{
        event::Event,
        loss::Loss,
        site::{Place, Site},
    },
    run::{
        hooks,
        settings::{RunConfig, Settings},
        state::{HookState, StackReader, TableStore},
        symbols::{self, Catalog, FunctionIds, Object, Places},
    },
    sys::{clock, errno, internals::Mount, perf, tracefs::error_log::refuse, work::Queue},
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

/// What `status` and a snapshot say about a run.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) hook: &'static str,
    pub(crate) clock: &'static str,
    pub(crate) sampler: &'static str,
    pub(crate) functions: usize,
    pub(crate) interval: Interval,
    /// That of a call, if it was measured.
    pub(crate) cost: Option<Costs>,
}

impl Summary {
    /// Describes a run that has not begun.
    pub(crate) fn before(config: &RunConfig) -> Self {
        Self {
            hook: hooks::name(config),
            clock: config.clock.name(),
            sampler: "off",
            functions: 0,
            interval: Interval::default(),
            cost: None,
        }
    }
}

/// What a reader borrows of a run.
pub(crate) struct Results<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) config: &'a RunConfig,
    pub(crate) store: &'a TableStore,
    /// Has the calls that are still open, while the run goes on.
    pub(crate) state: Option<&'a HookState>,
    /// What the last rotation closed, while the run goes on.
    pub(crate) closed: Option<Interval>,
    pub(crate) functions: &'a FunctionIds,
    pub(crate) places: &'a mut Places,
}

pub(crate) struct Run {
    /// There are none once the run has stopped.
    registrations: Option<Registrations>,
    /// As they were in effect.
    settings: KBox<Settings>,
    config: RunConfig,
    store: Arc<TableStore>,
    functions: FunctionIds,
    places: Places,
    has_stack_reader: bool,

    reachable: usize,
    unhooked_functions: u64,
    sampler: Option<Event>,
    cost: Option<Costs>,
    global_filter: &'static str,
    started_at_ns: u64,
    /// From the start to the last rotation, and to the stop.
    until_rotation: Interval,
    until_stop: Interval,
    closed: Option<Interval>,
}

impl Run {
    /// Sets up a run. Nothing counts until [`Self::open`].
    pub(crate) fn start(
        settings: &Settings,
        catalog: &Catalog,
        tracefs: &Mount,
        queue: Arc<Queue>,
    ) -> Result<KBox<Self>> {
        let run = KBox::new_uninit(GFP_KERNEL)?;
        let settings = settings.in_effect()?;
        let config = RunConfig::new(&settings);
        check_may_see_samples(&config)?;
        let functions = FunctionIds::new(catalog)?;
        let registrations = Registrations::new(&settings, config, catalog, tracefs, queue)?;
        let hooked = registrations.hooked();
        Ok(run.write(Self {
            settings,
            config,
            store: registrations.state().store().clone(),
            functions,
            places: Places::new(hooked.map_or(0..0, HookedFunctions::trampoline)),
            has_stack_reader: false,
            reachable: hooked.map_or(0, HookedFunctions::count),
            sampler: registrations.sample_source(),
            cost: registrations.cost(),
            global_filter: hooked.map_or("unused", |hooked| hooked.filter().source().name()),
            unhooked_functions: 0,
            started_at_ns: 0,
            until_rotation: Interval::default(),
            until_stop: Interval::default(),
            closed: None,
            registrations: Some(registrations),
        }))
    }

    pub(crate) fn open(&mut self) {
        self.started_at_ns = clock::monotonic_ns();
        self.registrations.iter().for_each(Registrations::open);
    }

    pub(crate) fn is_running(&self) -> bool {
        self.registrations.is_some()
    }

    pub(crate) fn stop(&mut self, catalog: &Catalog) {
        let Some(registrations) = self.registrations.take() else {
            return;
        };
        let duration_ns = self.age_ns();
        let (totals, cost) = registrations.stop();
        (self.until_stop, self.cost) = (self.since_start(duration_ns, totals), cost);
        self.closed = None;
        self.store.free_closed();

        // Nothing will tell the run of modules that go from now on.
        if let Some(kernel) = catalog.objects().first() {
            self.name_samples(&(0..kernel.text().start), catalog);
            self.name_samples(&(kernel.text().end..usize::MAX), catalog);
        }

        let lost = |loss: &Loss| self.until_stop.lost(*loss);
        let total: u64 = Loss::ALL.iter().map(lost).sum();
        if let Some(worst) = Loss::ALL
            .into_iter()
            .max_by_key(lost)
            .filter(|_| total != 0)
        {
            let key = worst.key();
            pr_notice!("the run lost {total} events, most as {key}; see rust_fprof/status\n");
        }
    }

    /// Closes the current interval and begins another.
    pub(crate) fn rotate(&mut self) -> Result {
        self.registrations.as_mut().ok_or(EINVAL)?.rotate()?;
        let so_far = self.so_far();
        self.closed = Some(so_far.since(self.until_rotation));
        self.until_rotation = so_far;
        Ok(())
    }

    /// Profiles new code, as far as the run selects it.
    pub(crate) fn add_object(&mut self, object: Arc<Object>) -> Result {
        let Some(registrations) = self
            .registrations
            .as_mut()
            .filter(|_| self.config.needs.entries)
        else {
            return Ok(());
        };
        self.functions.add(object.clone())?;
        registrations.add_object(&object)?;
        self.reachable = registrations.hooked().map_or(0, HookedFunctions::count);
        Ok(())
    }

    /// Counts new functions that the run could not take in.
    pub(crate) fn lose_functions(&mut self, count: usize) {
        if self.is_running() && self.config.needs.entries {
            self.unhooked_functions += count as u64;
        }
    }

    /// Makes the data of the code in `text` independent of its addresses, which are about to be free.
    pub(crate) fn remove_code(&mut self, text: &Range<usize>, catalog: &Catalog) {
        let Some(registrations) = &mut self.registrations else {
            return;
        };
        let scope = registrations.state().global().scope().clone();
        registrations.remove_code(text, || {
            let retire = |site| within(text, site).then(|| retired(self.functions.id_of(site)));
            scope.retire(retire);
            let store = self.store.lock();
            let records = store.all().map(|tables| tables.retire_functions(retire));
            records.max().unwrap_or(0)
        });
        self.functions.unload(text);
        self.name_samples(text, catalog);
    }

    fn name_samples(&mut self, text: &Range<usize>, catalog: &Catalog) {
        for tables in self.store.lock().all() {
            tables.retire_samples(|site| {
                // Without memory for its name, a place is better nameless than misnamed.
                within(text, site).then(|| retired(self.places.id_of(site, catalog).unwrap_or(0)))
            });
        }
        self.places.forget_addresses(text);
    }

    fn age_ns(&self) -> u64 {
        clock::monotonic_ns().saturating_sub(self.started_at_ns)
    }

    fn since_start(&self, duration_ns: u64, mut totals: Totals) -> Interval {
        totals.lost[Loss::Functions as usize] = self.unhooked_functions;
        Interval::new(duration_ns.max(self.until_rotation.duration_ns()), totals)
    }

    fn so_far(&self) -> Interval {
        match &self.registrations {
            Some(registrations) => self.since_start(self.age_ns(), registrations.totals()),
            None => self.until_stop,
        }
    }

    /// Describes the run and its current interval.
    pub(crate) fn summary(&self) -> Summary {
        Summary {
            sampler: self.sampler.map_or("off", Event::name),
            functions: self.reachable,
            interval: self.so_far().since(self.until_rotation),
            cost: self.cost,
            ..Summary::before(&self.config)
        }
    }

    /// Returns all the bytes that the run holds, and those in one CPU's tables.
    pub(crate) fn bytes(&self) -> (usize, usize) {
        let beside = self.registrations.as_ref().map_or(0, Registrations::bytes);
        let store = self.store.lock();
        let tables: usize = store.all().map(|tables| tables.bytes()).sum();
        (tables + beside, store.bytes_per_cpu())
    }

    /// Describes the run's relation to the global filter, for `status`.
    pub(crate) fn global_filter(&self, tracefs: &Mount) -> Result<&'static str> {
        let hooked = self.registrations.as_ref().and_then(Registrations::hooked);
        match hooked.map_or(Ok(false), |hooked| hooked.filter().is_outdated(tracefs))? {
            true => Ok("changed"),
            false => Ok(self.global_filter),
        }
    }

    /// Returns whether the run's calls now take fgraph's fast path.
    pub(crate) fn uses_fast_path(&self) -> bool {
        let hooked = self.registrations.as_ref().and_then(Registrations::hooked);
        hooked.is_some_and(HookedFunctions::uses_fast_path)
    }

    /// Refuses a task that may not see what the run has sampled.
    pub(crate) fn check_may_see_all(&self) -> Result {
        check_may_see_samples(&self.config)
    }

    /// Returns the reader of the user stacks. A second would lack what the first has taken.
    pub(crate) fn stack_reader(&mut self) -> Result<StackReader> {
        self.check_may_see_all()?;
        let registrations = self.registrations.as_ref();
        let registrations = registrations.filter(|_| self.config.stack_ring_bytes != 0);
        let reader = registrations
            .ok_or_else(errno::no_data)?
            .state()
            .stack_reader()?;
        match core::mem::replace(&mut self.has_stack_reader, true) {
            true => Err(refuse!(EBUSY, "user_stacks can be opened once in a run")),
            false => Ok(reader),
        }
    }

    pub(crate) fn results(&mut self) -> Results<'_> {
        Results {
            settings: &self.settings,
            config: &self.config,
            store: &self.store,
            state: self.registrations.as_ref().map(Registrations::state),
            closed: self.closed,
            functions: &self.functions,
            places: &mut self.places,
        }
    }
}

/// Callchains have the user addresses of all processes, which perf does not show to just anyone.
fn check_may_see_samples(config: &RunConfig) -> Result {
    if !config.needs.callchains() {
        return Ok(());
    }
    perf::check_permission().map_err(|error| {
        refuse!(
            error,
            "samples and callchains need CAP_PERFMON, or from Linux 7.3 on kernel.perf_event_paranoid below 1"
        )
    })
}

fn within(text: &Range<usize>, site: Site) -> bool {
    symbols::address_of(site).is_some_and(|address| text.contains(&address))
}

fn retired(id: u32) -> Site {
    Site::new(Place::Retired(id))
}
