// SPDX-License-Identifier: MIT

//! The keys and values that describe a run.

use super::kept::Reason;
use fprof_profile::setting::{Overhead, Setting};
use fprof_profile::{loss::Loss, mode::Mode};
use std::collections::BTreeMap;
use std::time::Duration;

pub use fprof_profile::snapshot::info::{
    CALL_COST_PS, COST_ERROR_PS, CPU_TIME_NS, DURATION_NS, HOOK, SAMPLER, SAMPLER_TIME_NS,
    SKIPPED_TIME_NS, UNIT,
};

/// The hook of a profile that was read from `trace_stat` text.
pub const TEXT_HOOK: &str = "trace_stat";
/// Set if such text had tables that were numbered by their order, for want of CPU numbers.
pub const CPUS_GUESSED: &str = "cpus_guessed";
/// The hook of a profile that was imported from folded stacks, which have no modules.
pub const FOLDED_HOOK: &str = "folded stacks";
/// The hook of a profile that was imported from `perf script`.
pub const PERF_HOOK: &str = "perf script";
/// The [`UNIT`] of weights that come without one.
pub const UNKNOWN_UNIT: &str = "samples";
/// How many profiles were added up, if more than one.
pub const RUNS: &str = "runs";
/// What the keys of the user's own labels start with.
pub const LABEL: &str = "label.";
/// The name of the profiled machine.
pub const HOST: &str = "host";
/// Its kernel's release.
pub const KERNEL: &str = "kernel";
/// Its architecture.
pub const ARCH: &str = "arch";
/// The command that was profiled.
pub const COMMAND: &str = "command";
/// When the run started, in nanoseconds since 1970.
pub const STARTED_NS: &str = "started_ns";
/// The release of `fprof` that recorded the profile.
pub const FPROF_VERSION: &str = "fprof_version";
/// Whom the run profiled, in words.
pub const TASKS: &str = "tasks";
/// Its value for a run without a limit on tasks.
pub const WHOLE_SYSTEM: &str = "the whole system";
/// The part of [`CPU_TIME_NS`] that went to hooks. A module's snapshot does not have it yet.
pub const HOOK_TIME_NS: &str = "hook_time_ns";
/// What hooking adds to one call, in profiles from before [`CALL_COST_PS`].
pub const CALL_COST_NS: &str = "call_cost_ns";
/// What a view has left out, in words.
pub const LEFT_OUT: &str = "left_out";
/// How many of perf's records about user mappings were lost.
pub const LOST_MAPPINGS: &str = "lost_mappings";
/// How many sampled files could not be read as they were when they ran.
pub const LOST_NAMES: &str = "lost_names";
/// The table memory per CPU that a run had, if it lost anything.
pub const CPU_MEMORY_KB: &str = "cpu_memory_kb";

/// Settings, losses and origin. Any key can be missing, and unknown ones are kept.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Info(BTreeMap<String, String>);

impl Info {
    /// Returns a value, unless it is missing or empty.
    pub fn get(&self, key: impl AsRef<str>) -> Option<&str> {
        self.0
            .get(key.as_ref())
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Returns a value that is a number.
    pub fn number(&self, key: impl AsRef<str>) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    /// Sets a value. Zero bytes are dropped, since they end a value in a file.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl ToString) {
        self.0.insert(
            key.as_ref().replace('\0', ""),
            value.to_string().replace('\0', ""),
        );
    }

    /// Returns all keys and values, ordered by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Returns the mode of the run.
    pub fn mode(&self) -> Option<Mode> {
        Mode::named(self.get(Setting::Mode)?)
    }

    /// Whether calls were timed from entry to return.
    pub fn is_timed(&self) -> bool {
        self.mode().is_some_and(|mode| mode.needs().returns)
    }

    /// Returns a setting's value, or its default if there is none.
    pub fn setting(&self, setting: Setting) -> String {
        self.get(setting)
            .map_or_else(|| setting.syntax().default_text().to_string(), String::from)
    }

    /// Returns how long the run took.
    pub fn duration(&self) -> Option<Duration> {
        self.number(DURATION_NS).map(Duration::from_nanos)
    }

    /// Whether the run took samples, at a fixed rate or at one that adapts.
    pub fn is_sampled(&self) -> bool {
        self.sample_hz().is_some() || self.mode().is_some_and(|mode| mode.needs().samples)
    }

    /// Whether its exact call paths have their time from samples.
    pub fn has_sampled_calls(&self) -> bool {
        self.mode().is_some_and(|mode| mode.needs().trails())
    }

    /// Whether it says who ended each sleep. In `sample` mode, only then does it have any.
    pub fn follows_waits(&self) -> bool {
        self.number(Setting::Waits) == Some(1)
    }

    /// Whether its exact call paths have the unwound callers of each call.
    pub fn has_stacks(&self) -> bool {
        self.number(Setting::Stacks) == Some(1)
    }

    /// Whether those paths have calls and no time.
    pub fn has_untimed_calls(&self) -> bool {
        self.has_stacks() && !self.is_timed()
    }

    /// Whether the run was to keep single calls.
    pub fn keeps_calls(&self) -> bool {
        let mut counts = Reason::ALL.into_iter().map(|r| self.number(r.setting()));
        counts.any(|count| count > Some(0))
    }

    /// Returns what the run did about its own cost, if it had the choice.
    pub fn overhead(&self) -> Option<Overhead> {
        let name = self.get(Setting::Overhead)?;
        let mut all = Overhead::ALL.into_iter();
        all.find(|value| Overhead::NAMES[*value as usize] == name)
    }

    /// Whether the hooks' cost is part of its times, if it has both hooks and times.
    pub fn includes_hooks(&self) -> Option<bool> {
        let needs = self.mode()?.needs();
        match self.overhead() {
            overhead if needs.returns => Some(overhead != Some(Overhead::Subtract)),
            _ if !needs.entries || !self.is_sampled() => None,
            Some(Overhead::Measure) => Some(true),
            _ => Some(self.get(HOOK_TIME_NS).is_none()),
        }
    }

    /// Returns what the hooks added to a call, if that was measured and is more than its error.
    pub fn call_cost_ps(&self) -> Option<u64> {
        let error = self.number(COST_ERROR_PS).unwrap_or(0);
        self.number(CALL_COST_PS).filter(|cost| *cost > error)
    }

    /// Whether the run is known to have had no choice of functions.
    pub fn has_all_functions(&self) -> bool {
        let filter = self.get(Setting::Filter);
        filter.map_or(self.has_sampled_calls(), |filter| filter.trim() == "*")
            && self.get(Setting::Below).is_none()
    }

    /// Says whom the run profiled.
    pub fn tasks(&self) -> Option<String> {
        if let Some(tasks) = self.get(TASKS) {
            return Some(tasks.into());
        }
        let pids = Vec::from_iter(self.0.get(Setting::Pids.name())?.split_whitespace());
        let group = self.get(Setting::Cgroup).map(str::trim);
        let threads = self.get(Setting::Threads).unwrap_or("").split_whitespace();
        let threads = Vec::from_iter(threads.map(|thread| format!("thread {thread}"))).join(", ");
        let others = match (&pids[..], group.filter(|group| !group.is_empty())) {
            ([], None) if !threads.is_empty() => return Some(threads),
            ([], None) => WHOLE_SYSTEM.into(),
            ([], Some(group)) => format!("cgroup {group}"),
            ([pid], _) => format!("process {pid} and its descendants"),
            (pids, _) => format!("processes {} and their descendants", pids.join(", ")),
        };
        Some(match threads.is_empty() {
            true => others,
            false => format!("{others}, and {threads}"),
        })
    }

    /// Returns the sampling rate, if it was a fixed one.
    pub fn sample_hz(&self) -> Option<u64> {
        self.number(Setting::SampleHz).filter(|hz| *hz > 0)
    }

    /// Returns what its times count.
    pub fn unit(&self) -> &str {
        self.get(UNIT).unwrap_or("ns")
    }

    /// Whether the records came from text, which has no modules, self times or extremes.
    pub fn is_from_text(&self) -> bool {
        self.get(HOOK) == Some(TEXT_HOOK)
    }

    /// Returns the module's loss counters that are not zero.
    pub fn losses(&self) -> impl Iterator<Item = (Loss, u64)> + '_ {
        let counted = |loss: Loss| Some((loss, self.number(loss.key()).filter(|n| *n > 0)?));
        Loss::ALL.into_iter().filter_map(counted)
    }
}
