// SPDX-License-Identifier: MIT

//! One run of the module, from claiming it to its last profile.

use super::claim::{last_snapshot, Claim};
use super::{settings, Plan, Settings, Tracefs};
use crate::analysis::{merge, settle, without_rare_addresses};
use crate::model::{info, Info, Mode, Profile};
use crate::output::note;
use crate::sources::symbols::{Scope, Symbolizer};
use crate::sources::types::{Types, BTF_FOLDER};
use crate::text::shell_words;
use anyhow::{Context, Result};
use fprof_profile::snapshot::info::FUNCTIONS;
use std::time::SystemTime;

/// A run that is going on. Dropping it, or dying, stops the run and restores the settings.
pub struct Session {
    claim: Claim,
    mode: Mode,
    finisher: Finisher,
    /// What the present interval's profile gets on top of the module's info.
    origin: Info,
    /// The same for a closed interval that has not been read, and that a rotation would discard.
    unread: Option<Info>,
}

/// Makes a profile of a snapshot.
struct Finisher {
    all_addresses: bool,
    symbolizer: Option<Symbolizer>,
    types: Option<Types>,
}

impl Finisher {
    fn complete(&mut self, mut profile: Profile, origin: &Info) -> Profile {
        for (key, value) in origin.iter() {
            profile.info.set(key, value);
        }
        if let Some(types) = &self.types {
            types.explain(&mut profile);
        }
        settle(&mut profile);
        match &mut self.symbolizer {
            Some(symbolizer) if self.all_addresses => symbolizer.name_frames(profile),
            Some(symbolizer) => without_rare_addresses(symbolizer.name_frames(profile)),
            None => profile,
        }
    }
}

impl Session {
    /// Claims the module and starts a run, of `child` if that is given. It has yet to execute.
    pub(super) fn start(plan: &Plan, child: Option<u32>) -> Result<Self> {
        let mut settings = plan.settings.clone();
        settings.pids.extend(child);
        let claim = Claim::new()?;
        let tasks = [&settings.pids[..], &settings.threads].concat();
        if tasks.is_empty() {
            note_global_pids(&claim.tracefs);
        }
        let types = types(&settings, &claim.tracefs)?;
        let scope = Scope::new(&tasks, settings.cgroup.as_deref());
        let symbolizer = settings.has_addresses(settings.modes()[0]);
        let symbolizer = symbolizer
            .then(|| Symbolizer::start(&plan.debug, scope))
            .transpose()?;
        let origin = origin(plan, child.is_some());
        let mode = enable(&claim, &settings)?;
        if mode.needs().entries
            && claim
                .tracefs
                .status(FUNCTIONS)
                .is_ok_and(|count| count == "0")
        {
            note("no function is hooked until a module that :mod: names is loaded");
        }
        let mut session = Self {
            finisher: Finisher {
                symbolizer: symbolizer.filter(|_| settings.has_addresses(mode)),
                types,
                all_addresses: plan.all_addresses,
            },
            origin,
            unread: None,
            claim,
            mode,
        };
        session.begin_interval();
        if let Some((symbolizer, period)) =
            (session.finisher.symbolizer.as_ref()).zip(settings.stack_period(mode))
        {
            symbolizer.unwind(session.claim.user_stacks()?, period)?;
        }
        Ok(session)
    }

    /// Returns the mode, which the kernel decides if the settings do not.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Returns the profile since the start or the last one, and goes on without a gap.
    ///
    /// A failure loses nothing: a later call, or [`Self::stop`], has that time too.
    pub fn rotate(&mut self) -> Result<Profile> {
        if self.unread.is_none() {
            settings::write(&self.claim.tracefs, "rotate", &["1"])?;
            self.unread = Some(self.origin.clone());
            self.begin_interval();
        }
        let profile = self.claim.snapshot(self.finisher.symbolizer.as_mut())?;
        let origin = self.unread.take().unwrap_or_default();
        Ok(self.finisher.complete(profile, &origin))
    }

    /// Stops the run, and hands `keep` all that [`Self::rotate`] has not returned.
    pub fn stop(mut self, keep: impl FnOnce(Profile) -> Result<()>) -> Result<()> {
        let tracefs = self.claim.tracefs.clone();
        let symbolizer = &mut self.finisher.symbolizer;
        let unread = self
            .unread
            .map(|origin| (last_snapshot(&tracefs, symbolizer), origin));
        // Giving up the claim stops the run too, and the module keeps the data.
        let claim = self.claim.enable(false).is_ok().then_some(self.claim);
        let last = last_snapshot(&tracefs, symbolizer).with_context(|| {
            let path = tracefs.module_file("snapshot");
            format!(
                "the last data stays in {} until the next run",
                path.display()
            )
        });

        let unread = unread.map(|(part, origin)| (part.context("an interval is lost"), origin));
        if let Some(symbolizer) = &mut self.finisher.symbolizer {
            symbolizer.wind_down();
        }
        let (mut sum, mut outcome) = (None::<Profile>, Ok(()));
        for (part, origin) in unread.into_iter().chain([(last, self.origin)]) {
            match (
                part.map(|part| self.finisher.complete(part, &origin)),
                &mut sum,
            ) {
                (Ok(part), Some(sum)) => outcome = merge(sum, &part),
                (Ok(part), None) => sum = Some(part),
                (Err(error), _) => outcome = Err(error),
            }
        }
        drop((claim, self.finisher));
        sum.map_or(Ok(()), keep).and(outcome)
    }

    fn begin_interval(&mut self) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.origin.set(info::STARTED_NS, now.as_nanos());
    }
}

/// Returns the kernel's types, if it has them and the run needs them.
fn types(settings: &Settings, tracefs: &Tracefs) -> Result<Option<Types>> {
    if !settings.keeps_calls() {
        return Ok(None);
    }
    let types = Types::open(BTF_FOLDER.as_ref()).inspect_err(|error| {
        note(format_args!(
            "without BTF, arguments and errors are guesses: {error:#}"
        ));
    });
    if let (Ok(types), Some(_)) = (&types, settings.keep_failed) {
        types.ensure_can_fail(settings.outermost(), || tracefs.functions())?;
    }
    Ok(types.ok())
}

/// Starts the run in the first of its modes that the module takes.
fn enable(claim: &Claim, settings: &Settings) -> Result<Mode> {
    let modes = settings.modes();
    let attempt = |mode| {
        settings
            .apply(&claim.tracefs, mode)
            .and_then(|()| claim.enable(true))
    };
    let Err(refusal) = attempt(modes[0]) else {
        return Ok(modes[0]);
    };
    // A mistake in another setting fails in every mode, and is then the error.
    let Some(mode) = modes[1..].iter().find(|mode| attempt(**mode).is_ok()) else {
        return Err(refusal);
    };
    note(format_args!(
        "using {mode} mode in place of {}: {refusal:#}",
        modes[0]
    ));
    Ok(*mode)
}

/// The module has no way to ignore these, and they belong to whoever set them.
fn note_global_pids(tracefs: &Tracefs) {
    for name in ["set_ftrace_pid", "set_ftrace_notrace_pid"] {
        if tracefs
            .read(name)
            .is_ok_and(|pids| pids.first().is_some_and(u8::is_ascii_digit))
        {
            let path = tracefs.root().join(name);
            note(format_args!(
                "{name} limits this run; `echo > {}` clears it",
                path.display()
            ));
        }
    }
}

fn origin(plan: &Plan, follows_command: bool) -> Info {
    let system = rustix::system::uname();
    let mut origin = Info::default();
    origin.set(info::HOST, system.nodename().to_string_lossy());
    origin.set(info::KERNEL, system.release().to_string_lossy());
    origin.set(info::ARCH, system.machine().to_string_lossy());
    origin.set(
        info::COMMAND,
        shell_words(plan.command.iter().map(|word| word.to_string_lossy())),
    );
    if follows_command {
        origin.set(info::TASKS, "the command and its descendants");
    } else if let Some(tasks) = named_tasks(&plan.settings) {
        origin.set(info::TASKS, tasks);
    }
    origin.set(info::FPROF_VERSION, env!("CARGO_PKG_VERSION"));
    origin
}

fn named_tasks(settings: &Settings) -> Option<String> {
    let processes = settings.pids.iter().map(|pid| with_name("process", *pid));
    let processes = Vec::from_iter(processes).join(", ");
    let family = (!processes.is_empty()).then(|| format!("{processes} and descendants"));
    let threads = settings.threads.iter().map(|tid| with_name("thread", *tid));
    let all = Vec::from_iter(family.into_iter().chain(threads));
    (!all.is_empty()).then(|| all.join(", "))
}

fn with_name(kind: &str, id: u32) -> String {
    let name = std::fs::read(format!("/proc/{id}/comm")).unwrap_or_default();
    format!(
        "{kind} {id} ({})",
        String::from_utf8_lossy(&name).trim_end()
    )
}
