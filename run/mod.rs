// SPDX-License-Identifier: GPL-2.0

//! The profiler: its settings, and the run that it is making or has made.
//!
//! # Locks
//!
//! From the outermost: an open file's lock, or the module notifier chain's; the [`Profiler`]'s;
//! ftrace's; CPU hotplug's; and a run's [`Store`](buffers::Store) or its sampler's counters.
//! Hotplug callbacks take only the last. Hooks take none.

/// Says in the kernel log why a request is refused, and gives the error to answer it with.
macro_rules! refuse {
    ($error:expr, $($reason:tt)+) => {{
        kernel::pr_notice!("{}\n", kernel::prelude::fmt!($($reason)+));
        $error
    }};
}
pub(crate) use refuse;

mod attachment;
mod buffers;
mod catalog;
mod cpu;
mod frames;
mod functions;
mod hooks;
mod interval;
mod layout;
mod lifecycle;
mod links;
pub(crate) mod list;
mod live;
mod modules;
mod object;
mod options;
mod places;
mod pool;
mod published;
mod rows;
mod rules;
mod sampler;
mod selection;
mod session;
pub(crate) mod settings;
mod shared;
mod snapshot;
mod tasks;

pub(crate) use lifecycle::{Run, Summary};

use crate::sys::{
    errno,
    module::Notifier,
    tracefs::{Contents, Mount},
};
use catalog::Catalog;
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex, MutexGuard},
};
use settings::Settings;

/// All the state of the module.
#[pin_data]
pub(crate) struct Profiler {
    pub(crate) tracefs: Mount,
    #[pin]
    state: Mutex<State>,
}

/// What the [`Profiler`]'s lock protects.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) settings: Settings,
    /// The process that has `owner` open.
    pub(crate) owner: Option<u32>,
    /// The current run, or the last.
    pub(crate) run: Option<KBox<Run>>,
    catalog: Catalog,
}

impl Profiler {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    pub(crate) fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_running())
    }

    /// Starts a run, unless there is one. If that fails, the last run's data stays.
    pub(crate) fn start(&mut self, tracefs: &Mount) -> Result {
        if self.is_running() {
            return Ok(());
        }
        let mut run = Run::start(&self.settings, &self.catalog, tracefs)
            .inspect_err(|error| pr_notice!("cannot start a run: error {}\n", error.to_errno()))?;
        // Freeing the old data would be the first thing in the new profile.
        self.run = None;
        run.open();
        self.run = Some(run);
        Ok(())
    }

    pub(crate) fn stop(&mut self) {
        if let Some(run) = &mut self.run {
            run.stop(&self.catalog);
        }
    }

    pub(crate) fn rotate(&mut self) -> Result {
        let run = self.run.as_mut().filter(|run| run.is_running());
        run.ok_or_else(|| refuse!(EINVAL, "rotate needs a run"))?
            .rotate()
    }

    /// Answers `EBUSY` during a run.
    pub(crate) fn check_stopped(&self, setting: &CStr) -> Result {
        check_unlocked(self.is_running(), setting)
    }

    pub(crate) fn set(&mut self, key: settings::Key, text: &[u8]) -> Result {
        let locked = self.is_running() && !key.is_for_readers();
        self.settings
            .set(key, text, || check_unlocked(locked, key.name()))
    }

    /// Checks an entry that is to be added to one of the lists.
    pub(crate) fn check_entry(&self, key: list::Key, entry: &[u8]) -> Result {
        key.check(entry, &self.catalog)
    }

    pub(crate) fn write_snapshot(&mut self, out: &mut Contents) -> Result {
        let run = self.run.as_mut().ok_or_else(errno::no_data)?;
        snapshot::write(run, &self.catalog, out)
    }

    /// Returns the name of the hook that a run would use now.
    pub(crate) fn hook_name(&self) -> &'static str {
        hooks::name(&options::Options::settle(&mut self.settings.values.clone()))
    }
}

fn check_unlocked(locked: bool, setting: &CStr) -> Result {
    if locked {
        return Err(refuse!(EBUSY, "{setting} cannot change during a run"));
    }
    Ok(())
}

/// The [`Profiler`], kept up to date with modules. Dropping it stops any run.
pub(crate) struct Registration {
    profiler: Arc<Profiler>,
    _modules: Pin<KBox<Notifier<Profiler>>>,
}

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        let profiler = try_pin_init!(Profiler {
            tracefs: Mount::new()?,
            state <- new_mutex!(State::default()),
        });
        let profiler = Arc::pin_init(profiler, GFP_KERNEL)?;
        let modules = Notifier::new(profiler.clone())?;

        // The lock holds up the notifier, and with it any module that would change the list.
        let mut state = profiler.lock();
        state.catalog = Catalog::read(&profiler.tracefs)?;
        drop(state);

        Ok(Self {
            profiler,
            _modules: modules,
        })
    }

    pub(crate) fn profiler(&self) -> &Arc<Profiler> {
        &self.profiler
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.profiler.lock().stop();
    }
}
