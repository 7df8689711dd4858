// SPDX-License-Identifier: GPL-2.0

//! The one profiler, and the requests that it takes: from its files, and from modules that come
//! and go.

use super::{
    control::Run,
    output,
    settings::{self, List, ListSetting, Settings},
    state::StackReader,
    symbols::Catalog,
};
use crate::{
    profile::setting::{Effect, Setting},
    sys::{
        cpu::{CpuId, PreemptGuard},
        errno,
        internals::Mount,
        module::{self, Module, Notifier, Section},
        task::Task,
        tracefs::{error_log::refuse, Contents, FileId},
        work::Queue,
    },
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex, MutexGuard},
};

/// The lock around the [`ProfilerState`].
#[pin_data]
pub(crate) struct Profiler {
    #[pin]
    state: Mutex<ProfilerState>,
}

impl Profiler {
    pub(crate) fn lock(&self) -> MutexGuard<'_, ProfilerState> {
        self.state.lock()
    }
}

impl module::Watcher for Profiler {
    fn arrived(&self, module: Module<'_>, section: Section) {
        let state = &mut *self.lock();
        let added = state.catalog.add(module, section);
        let profiled = added.and_then(|object| match &mut state.run {
            Some(run) => run.add_object(object),
            None => Ok(()),
        });
        if let Err(error) = profiled {
            pr_warn!("cannot profile module {}: {error:?}\n", module.name());
            let text = module.text(section);
            let functions = module.hook_addresses().filter(|hook| text.contains(hook));
            if let Some(run) = &mut state.run {
                run.lose_functions(functions.count());
            }
        }
    }

    fn leaving(&self, module: Module<'_>, section: Section) {
        let state = &mut *self.lock();
        let text = module.text(section);
        if let Some(run) = state.run.as_mut().filter(|_| !text.is_empty()) {
            run.remove_code(&text, &state.catalog);
        }
        state.catalog.remove(&text);
    }
}

/// Whoever has `owner` open.
struct Claim {
    pid: u32,
    file: FileId,
    /// As they were at the open.
    settings: KBox<Settings>,
}

/// All that outlasts a run.
pub(crate) struct ProfilerState {
    /// The current run, or the last.
    run: Option<KBox<Run>>,
    settings: KBox<Settings>,
    claim: Option<Claim>,
    catalog: Catalog,
    tracefs: Mount,
    queue: Arc<Queue>,
}

impl ProfilerState {
    pub(crate) fn tracefs(&self) -> &Mount {
        &self.tracefs
    }

    pub(crate) fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_running())
    }

    /// Starts a run, unless there is one. If that fails, the last run's results stay.
    pub(crate) fn start(&mut self) -> Result {
        self.check_not_foreign()?;
        if self.is_running() {
            return Ok(());
        }
        let mut run = Run::start(
            &self.settings,
            &self.catalog,
            &self.tracefs,
            self.queue.clone(),
        )?;
        // Freeing the old results would be the first thing in the new profile.
        self.run = None;
        run.open();
        self.run = Some(run);
        Ok(())
    }

    pub(crate) fn stop(&mut self) -> Result {
        self.check_not_foreign()?;
        self.stop_for_anyone();
        Ok(())
    }

    fn stop_for_anyone(&mut self) {
        if let Some(run) = &mut self.run {
            run.stop(&self.catalog);
        }
    }

    pub(crate) fn rotate(&mut self) -> Result {
        self.check_not_foreign()?;
        let run = self.run.as_mut().filter(|run| run.is_running());
        run.ok_or_else(|| refuse!(EINVAL, "rotate needs a run"))?
            .rotate()
    }

    /// Lets only the holders of `file` start, stop or change a run, until [`Self::release`].
    pub(crate) fn claim(&mut self, file: FileId) -> Result {
        if let Some(Claim { pid, .. }) = self.claim {
            return Err(owned_by(pid));
        }
        if self.is_running() {
            return Err(refuse!(EBUSY, "a run that has begun cannot be owned"));
        }
        let pid = Task::current(&PreemptGuard::new()).process_id();
        let settings = self.settings.try_clone()?;
        self.claim = Some(Claim {
            pid,
            file,
            settings,
        });
        Ok(())
    }

    /// Ends the claim and its run, and puts the settings back.
    pub(crate) fn release(&mut self) {
        if let Some(claim) = self.claim.take() {
            self.stop_for_anyone();
            self.settings = claim.settings;
        }
    }

    fn foreign_owner(&self) -> Option<u32> {
        let claim = self.claim.as_ref().filter(|claim| !claim.file.is_held());
        claim.map(|claim| claim.pid)
    }

    fn check_not_foreign(&self) -> Result {
        self.foreign_owner()
            .map_or(Ok(()), |pid| Err(owned_by(pid)))
    }

    /// Sets a setting that is no list.
    pub(crate) fn set(&mut self, setting: Setting, text: &[u8]) -> Result {
        let (owner, running) = (self.foreign_owner(), self.is_running());
        self.settings
            .set(setting, text, || check_unlocked(setting, owner, running))
    }

    /// Returns a list, if the running task may change it now.
    pub(crate) fn edit(&mut self, list: ListSetting) -> Result<&mut List> {
        check_unlocked(list.setting, self.foreign_owner(), self.is_running())?;
        Ok(self.settings.list_mut(list))
    }

    /// Like [`Self::edit`], but a list that is locked is no reason for an entry in the error log.
    pub(crate) fn try_edit(&mut self, list: ListSetting) -> Option<&mut List> {
        let is_locked = self.foreign_owner().is_some() || self.is_running();
        (!is_locked).then(|| self.settings.list_mut(list))
    }

    /// Checks an entry that is to be added to a list.
    pub(crate) fn check_entry(&self, list: ListSetting, entry: &[u8]) -> Result {
        settings::check_entry(list, entry, &self.catalog)
    }

    pub(crate) fn show_setting(&self, setting: Setting, out: &mut Contents) -> Result {
        self.settings.show(setting, out)
    }

    pub(crate) fn show_status(&self, out: &mut Contents) -> Result {
        let owner = self.claim.as_ref().map(|claim| claim.pid);
        output::status::write(
            self.run.as_deref(),
            &self.settings,
            owner,
            &self.tracefs,
            out,
        )
    }

    pub(crate) fn show_table(&mut self, cpu: CpuId, out: &mut Contents) -> Result {
        let results = self.run.as_deref_mut().map(Run::results);
        output::rows::write(results, cpu, &self.settings, out)
    }

    pub(crate) fn stack_reader(&mut self) -> Result<StackReader> {
        self.check_not_foreign()?;
        self.run.as_mut().ok_or_else(errno::no_data)?.stack_reader()
    }

    pub(crate) fn show_snapshot(&mut self, out: &mut Contents) -> Result {
        let run = self.run.as_mut().ok_or_else(errno::no_data)?;
        run.check_may_see_all()?;
        output::snapshot::write(run.summary(), run.results(), &self.catalog, out)
    }
}

fn owned_by(pid: u32) -> Error {
    refuse!(EBUSY, "process {pid} owns the profiler")
}

fn check_unlocked(setting: Setting, foreign_owner: Option<u32>, running: bool) -> Result {
    match foreign_owner {
        _ if setting.effect() == Effect::AtRead => Ok(()),
        Some(pid) => Err(owned_by(pid)),
        None if running => Err(refuse!(
            EBUSY,
            "{} cannot change during a run",
            setting.name()
        )),
        None => Ok(()),
    }
}

/// The [`Profiler`], kept up to date with modules. Dropping it stops any run.
pub(crate) struct Registration {
    profiler: Arc<Profiler>,
    _modules: Pin<KBox<Notifier<Profiler>>>,
}

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        let state = ProfilerState {
            run: None,
            settings: KBox::new(Settings::default(), GFP_KERNEL)?,
            claim: None,
            catalog: Catalog::default(),
            tracefs: Mount::new()?,
            queue: Queue::new()?,
        };
        let profiler = Arc::pin_init(
            pin_init!(Profiler { state <- new_mutex!(state) }),
            GFP_KERNEL,
        )?;
        let modules = Notifier::new(profiler.clone())?;

        // The lock holds up the notifier, and with it any module that would change the list.
        let mut state = profiler.lock();
        state.catalog = Catalog::read(&state.tracefs)?;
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
        self.profiler.lock().stop_for_anyone();
    }
}
