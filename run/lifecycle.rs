// SPDX-License-Identifier: GPL-2.0

//! One run, from its start until the next one replaces its data.

use super::{
    buffers::Store,
    catalog::Catalog,
    functions::Functions,
    hooks,
    interval::{Interval, Lost},
    options::Options,
    places::Places,
    session::Session,
    settings::{Mode, Settings},
};
use crate::{
    profile::loss::Loss,
    sys::{clock, perf::Source, tracefs::Mount},
};
use kernel::{
    prelude::*,
    sync::{Arc, Mutex},
};

/// What `status` and a snapshot say about a run.
#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) functions: usize,
    pub(crate) bytes: usize,
    pub(crate) bytes_per_cpu: usize,
    pub(crate) sampler: Option<Source>,
    pub(crate) interval: Interval,
}

pub(crate) struct Run {
    /// There is none once the run has stopped.
    pub(super) session: Option<Session>,
    /// As they were in effect.
    pub(super) settings: Settings,
    pub(super) options: Options,
    pub(super) store: Arc<Mutex<Store>>,
    pub(super) functions: Functions,
    pub(super) places: Places,
    pub(super) reachable: usize,
    pub(super) unhooked_functions: u64,

    sampler: Option<Source>,
    global_filter: &'static str,
    started_at_ns: u64,
    /// From the start to the last rotation, and to the stop.
    until_rotation: Interval,
    until_stop: Interval,
    /// What the last rotation closed, while the run goes on.
    pub(super) closed: Option<Interval>,
}

impl Run {
    /// Sets up a run. Nothing counts until [`Self::open`].
    pub(super) fn start(
        settings: &Settings,
        catalog: &Catalog,
        tracefs: &Mount,
    ) -> Result<KBox<Self>> {
        let run = KBox::new_uninit(GFP_KERNEL)?;
        let mut settings = settings.try_clone()?;
        let options = Options::settle(&mut settings.values);
        let functions = Functions::new(catalog)?;
        let (session, store) = Session::start(&settings, options, catalog, tracefs)?;
        let hooked = session.hooked.as_ref();
        Ok(run.write(Self {
            settings,
            options,
            store,
            functions,
            places: Places::new(hooked.map_or(0..0, |hooked| hooked.trampoline())),
            reachable: hooked.map_or(0, |hooked| hooked.count()),
            sampler: session.sample_source(),
            global_filter: hooked.map_or("unused", |hooked| hooked.selection.source.name()),
            unhooked_functions: 0,
            started_at_ns: 0,
            until_rotation: Interval::default(),
            until_stop: Interval::default(),
            closed: None,
            session: Some(session),
        }))
    }

    pub(super) fn open(&mut self) {
        self.started_at_ns = clock::monotonic_ns();
        self.session.iter().for_each(Session::open);
    }

    pub(crate) fn is_running(&self) -> bool {
        self.session.is_some()
    }

    pub(crate) fn mode(&self) -> Mode {
        self.options.mode
    }

    pub(super) fn hook_name(&self) -> &'static str {
        hooks::name(&self.options)
    }

    pub(crate) fn clock_name(&self) -> &'static str {
        self.options.clock.name()
    }

    pub(super) fn stop(&mut self, catalog: &Catalog) {
        let Some(session) = self.session.take() else {
            return;
        };
        let duration_ns = self.age_ns();
        self.until_stop = self.since_start(duration_ns, session.stop());
        self.closed = None;
        self.store.lock().closed.clear();

        // Nothing will tell the run of modules that go from now on.
        if let Some(kernel) = catalog.objects().first() {
            self.name_samples(&(0..kernel.origin.text.start), catalog);
            self.name_samples(&(kernel.origin.text.end..usize::MAX), catalog);
        }

        let lost = self.until_stop.lost;
        if let Some(worst) = Loss::ALL
            .into_iter()
            .max_by_key(|loss| lost[*loss as usize])
        {
            let (total, key) = (lost.iter().sum::<u64>(), worst.key());
            if total != 0 {
                pr_notice!("the run lost {total} events, most as {key}; see rust_fprof/status\n");
            }
        }
    }

    /// Closes the current interval and begins another.
    pub(super) fn rotate(&mut self) -> Result {
        let session = self.session.as_mut().ok_or(EINVAL)?;
        session.live().rotate()?;
        session.retired = 0;

        let so_far = self.so_far();
        self.closed = Some(so_far.since(self.until_rotation));
        self.until_rotation = so_far;
        Ok(())
    }

    fn age_ns(&self) -> u64 {
        clock::monotonic_ns().saturating_sub(self.started_at_ns)
    }

    fn since_start(&self, duration_ns: u64, mut lost: Lost) -> Interval {
        lost[Loss::Functions as usize] = self.unhooked_functions;
        Interval {
            duration_ns: duration_ns.max(self.until_rotation.duration_ns),
            lost,
        }
    }

    fn so_far(&self) -> Interval {
        match &self.session {
            Some(session) => self.since_start(self.age_ns(), session.lost()),
            None => self.until_stop,
        }
    }

    /// Describes the run and its current interval.
    pub(crate) fn summary(&self) -> Summary {
        let interval = self.so_far().since(self.until_rotation);
        let store = self.store.lock();
        let tables: usize = store.all().map(|buffers| buffers.bytes).sum();
        Summary {
            functions: self.reachable,
            bytes: tables + self.session.as_ref().map_or(0, Session::bytes),
            bytes_per_cpu: store.bytes_per_cpu(),
            sampler: self.sampler,
            interval,
        }
    }

    /// Describes the run's relation to the global filter, for `status`.
    pub(crate) fn global_filter(&self, tracefs: &Mount) -> Result<&'static str> {
        let hooked = self
            .session
            .as_ref()
            .and_then(|session| session.hooked.as_ref());
        let changed = hooked.map_or(Ok(false), |hooked| hooked.selection.is_outdated(tracefs))?;
        Ok(if changed {
            "changed"
        } else {
            self.global_filter
        })
    }
}
