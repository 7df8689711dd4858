// SPDX-License-Identifier: MIT

//! What a run is to measure.

use super::Tracefs;
use crate::analysis::{copies_of, near_names};
use crate::model::{Mode, Setting};
use anyhow::{anyhow, Result};
use fprof_profile::event::Event;
use fprof_profile::setting::{Entries, Overhead, Roots, Syntax};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

/// The file that starts and stops a run.
pub(super) const SWITCH: &str = "function_profile_enabled";

/// Each CPU's ring of user stacks. Hits can come a hundred times as fast as samples.
const SAMPLES_RING_KB: u32 = 1 << 10;
const HITS_RING_KB: u32 = 4 << 10;

/// All of the module's settings, so that none is left to whoever used it last.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The mode, or none for the best that suits the rest and that the kernel offers.
    pub mode: Option<Mode>,
    /// The functions to profile, or none for all.
    pub filter: Vec<String>,
    /// The functions to leave out.
    pub notrace: Vec<String>,
    /// The functions to whose calls the run is limited, or none.
    pub below: Vec<String>,
    /// How many levels of calls to profile, or none for all.
    pub max_depth: Option<u32>,
    /// Whether each call has its callchain for a path.
    pub stacks: bool,
    /// How many of the slowest calls to keep whole.
    pub keep_slowest: Option<u32>,
    /// How many of the last calls that failed to keep whole.
    pub keep_failed: Option<u32>,
    /// The threads to follow on their own.
    pub threads: Vec<u32>,
    /// The processes to follow, or none for all.
    pub pids: Vec<u32>,
    /// The cgroup to follow, from the root of the hierarchy.
    pub cgroup: Option<String>,
    /// A CPU list.
    pub cpus: Option<String>,
    /// Samples per second and CPU, or none for the mode's default.
    pub sample_hz: Option<u32>,
    /// What to sample on, or none for time.
    pub event: Option<Event>,
    /// Whether `sample` mode has time off the CPU too.
    pub off_cpu: bool,
    /// Whether paths start from processes, and not from task names.
    pub process_roots: bool,
    /// Whether a call's time leaves out the time off the CPU.
    pub no_sleep_time: bool,
    /// Whether a call's time leaves out its callees.
    pub no_graph_time: bool,
    /// Whether times keep the hooks' cost.
    pub raw: bool,
    /// Whether user frames come from frame pointers alone, and not from copies of stacks.
    pub frame_pointers: bool,
    /// Table memory per CPU, or none for automatic.
    pub buffer_kb: Option<u32>,
}

impl Settings {
    /// Returns the functions that were chosen for the outermost calls.
    pub fn outermost(&self) -> &[String] {
        match self.below.is_empty() {
            true => &self.filter,
            false => &self.below,
        }
    }

    /// Whether the run keeps single calls.
    pub fn keeps_calls(&self) -> bool {
        self.keep_slowest.or(self.keep_failed).is_some()
    }

    /// Returns the modes to try, the best first.
    pub(super) fn modes(&self) -> Vec<Mode> {
        // Paths follow from entries only if nearly all functions are hooked.
        let needs_returns =
            !self.outermost().is_empty() || self.no_sleep_time || self.no_graph_time;
        match self.mode {
            Some(mode) => vec![mode],
            None if self.keeps_calls() => vec![Mode::Graph],
            None if needs_returns => vec![Mode::Graph, Mode::Count],
            None => vec![Mode::Paths, Mode::Graph, Mode::Count],
        }
    }

    /// Whether a run in `mode` has addresses that need names.
    pub(super) fn has_addresses(&self, mode: Mode) -> bool {
        mode.needs().samples || self.sample_hz.is_some() || self.stacks || self.keeps_calls()
    }

    /// Returns how long the rings of user stacks can go unread, if a run in `mode` fills any.
    pub(super) fn stack_period(&self, mode: Mode) -> Option<Duration> {
        let milliseconds = match self.sample_hz {
            _ if self.frame_pointers => return None,
            _ if self.stacks => 5,
            Some(hz) => (40_000 / hz).clamp(5, 100),
            None if mode.needs().samples => 20,
            None => return None,
        };
        Some(Duration::from_millis(milliseconds.into()))
    }

    /// Writes every setting.
    pub(super) fn apply(&self, tracefs: &Tracefs, mode: Mode) -> Result<()> {
        for setting in Setting::ALL {
            let default = || vec![setting.syntax().default_text().to_string()];
            let entries = self.value(setting, mode).unwrap_or_else(default);
            match setting.syntax() {
                Syntax::List(Entries::Functions) => {
                    write_functions(tracefs, setting.name(), &entries)?
                }
                _ => write(tracefs, setting.name(), &entries)?,
            }
        }
        Ok(())
    }

    /// Returns the entries of a setting, unless it is to have its default.
    fn value(&self, setting: Setting, mode: Mode) -> Option<Vec<String>> {
        let one = |value: &dyn ToString| Some(vec![value.to_string()]);
        match setting {
            Setting::Mode => one(&mode),
            // An empty filter would let ftrace's global one apply.
            Setting::Filter if self.filter.is_empty() => one(&"*"),
            Setting::Filter => Some(self.filter.clone()),
            Setting::Notrace => Some(self.notrace.clone()),
            Setting::Below => Some(self.below.clone()),
            Setting::MaxDepth => one(&self.max_depth?),
            Setting::Stacks if self.stacks => one(&1),
            Setting::KeepSlowest => one(&self.keep_slowest?),
            Setting::KeepFailed => one(&self.keep_failed?),
            Setting::Threads => Some(self.threads.iter().map(u32::to_string).collect()),
            Setting::Pids => Some(self.pids.iter().map(u32::to_string).collect()),
            Setting::Cgroup => one(self.cgroup.as_ref()?),
            Setting::Cpus => one(self.cpus.as_ref()?),
            Setting::SampleHz => one(&self.sample_hz?),
            Setting::Event => one(&self.event?.name()),
            Setting::Waits if mode.needs().call_tree || self.off_cpu && mode == Mode::Sample => {
                one(&1)
            }
            Setting::UserStacksKb if self.stack_period(mode).is_none() => None,
            Setting::UserStacksKb if self.stacks => one(&HITS_RING_KB),
            Setting::UserStacksKb => one(&SAMPLES_RING_KB),
            Setting::BufferKb => one(&self.buffer_kb?),
            Setting::Roots if self.process_roots => one(&Roots::NAMES[Roots::Process as usize]),
            Setting::SleepTime if self.no_sleep_time => one(&0),
            Setting::GraphTime if self.no_graph_time => one(&0),
            Setting::Overhead if self.raw => one(&Overhead::NAMES[Overhead::Measure as usize]),
            Setting::Overhead => one(&Overhead::NAMES[Overhead::Subtract as usize]),
            Setting::Histogram if mode.needs().returns => one(&1),
            _ => None,
        }
    }
}

/// Replaces a setting. Each entry is a write of its own, so that an error can name it.
pub(super) fn write(tracefs: &Tracefs, name: &str, entries: &[impl AsRef<str>]) -> Result<()> {
    let mut file = tracefs.replace(name)?;
    for entry in entries.iter().map(AsRef::as_ref) {
        write_line(&mut file, entry).map_err(|error| refusal(tracefs, name, entry, &error))?;
    }
    Ok(())
}

/// Replaces a list of functions, in which a plain name stands for the compiler's copies too.
///
/// Asking the module for those is far quicker than reading ftrace's list. A refusal undoes all
/// that its descriptor wrote, so each entry gets a new one.
fn write_functions(tracefs: &Tracefs, name: &str, entries: &[String]) -> Result<()> {
    drop(tracefs.replace(name)?);
    let add = |entry: &str| anyhow::Ok(write_line(&mut tracefs.append(name)?, entry));
    // The module passes over the "[xfs]" of "show [xfs]" only if it has seen the name.
    let words = entries.iter().flat_map(|entry| match entry.contains(" [") {
        true => vec![entry.as_str()],
        false => entry.split_whitespace().collect(),
    });
    for word in words {
        let copies = copies_of(word).map(|glob| add(&glob)).transpose()?;
        if let (Err(error), None | Some(Err(_))) = (add(word)?, copies) {
            return Err(refusal(tracefs, name, word, &error));
        }
    }
    Ok(())
}

fn write_line(file: &mut File, entry: &str) -> io::Result<()> {
    file.write_all(format!("{entry}\n").as_bytes())
}

/// Adds near names to a `reason` that says that a word of `entry` is no function.
fn suggest(tracefs: &Tracefs, entry: &str, reason: &str) -> Option<String> {
    let is_meant = |word: &&str| reason.contains(&format!("'{word}' matches no function"));
    let word = entry.split_whitespace().find(is_meant)?;
    let functions = tracefs.functions().ok()?;
    let near = near_names(word, functions.iter().map(|function| &*function.name))?;
    Some(format!("{reason}; the nearest are {near}"))
}

fn refusal(tracefs: &Tracefs, name: &str, entry: &str, error: &io::Error) -> anyhow::Error {
    let reason = tracefs.last_refusal();
    let reason = reason.map(|reason| suggest(tracefs, entry, &reason).unwrap_or(reason));
    let setting = Setting::ALL
        .into_iter()
        .find(|setting| setting.name() == name);
    let step = match (setting, error.kind()) {
        (_, ErrorKind::OutOfMemory) => {
            "narrow the run with -f, or limit its tables with --buffer-kb"
        }
        (Some(Setting::Filter | Setting::Notrace | Setting::Below), _) => {
            "`fprof list` shows what can be profiled"
        }
        (Some(Setting::Cgroup), _) => "give the path of a cgroup v2 group, as in /proc/PID/cgroup",
        (Some(Setting::Cpus), _) => "give CPUs that this machine has, as in -C 0,2-3",
        _ if reason.as_ref().is_some_and(|reason| reason.contains("has no counter for")) => {
            "`perf list hw cache` shows what the processor offers, and a virtual machine often has nothing"
        }
        (None, ErrorKind::InvalidInput) if name == SWITCH => "check -f, -N, --below, -m, -p and -C",
        _ => "`fprof doctor` says what this kernel offers",
    };
    let reason = reason.unwrap_or_else(|| format!("{name}: {error}"));
    match name {
        SWITCH => anyhow!("the run cannot start: {reason}; {step}"),
        _ => anyhow!("{reason}; {step}"),
    }
}
