// SPDX-License-Identifier: MIT

//! What to profile, for the verbs that start a run.

use super::calls::CallOptions;
use crate::model::{Mode, Setting};
use crate::output::note;
use crate::sources::live::{Plan, Settings};
use crate::sources::symbols::{procfs, DebugFiles};
use anyhow::{ensure, Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use fprof_profile::event::Event;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

const CGROUP_MOUNT: &str = "/sys/fs/cgroup";

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Roots {
    /// One root for all tasks of a name
    Name,
    /// One root per process
    Process,
}

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Unwind {
    /// By .eh_frame, and by frame pointers in code that has none
    Auto,
    /// By frame pointers alone, which costs less
    Fp,
}

#[derive(clap::Args)]
pub struct RunOptions {
    /// What to collect [default: paths, or graph if functions are chosen]
    #[arg(short, long, value_parser = modes())]
    mode: Option<Mode>,

    /// Profile only these functions: a name, a glob such as 'vfs_*', or GLOB:mod:MODULE
    #[arg(short, long, value_name = "GLOB", value_parser = not_blank)]
    filter: Vec<String>,

    /// Leave these functions out
    #[arg(short = 'N', long, value_name = "GLOB", value_parser = not_blank)]
    notrace: Vec<String>,

    #[command(flatten)]
    calls: CallOptions,

    /// Profile these processes, their threads and their descendants
    #[arg(short, long, value_name = "PID", group = "tasks", value_parser = pids)]
    pid: Vec<Box<[u32]>>,

    /// Profile these threads, without the rest of their processes
    #[arg(short, long, value_name = "TID", conflicts_with_all = ["all", "cgroup"], value_parser = pids)]
    tid: Vec<Box<[u32]>>,

    /// Profile the whole system, which is the default without a command
    #[arg(short, long, group = "tasks")]
    all: bool,

    /// Profile the tasks in or below this cgroup v2 group
    #[arg(long, value_name = "PATH", group = "tasks", value_parser = not_blank)]
    cgroup: Option<String>,

    /// Profile only on these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS", value_parser = not_blank)]
    cpus: Option<String>,

    /// Take this many samples per second and CPU, in any mode [default: 10,000 at first, falling to 997]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = value_parser!(u32).range(up_to_max(Setting::SampleHz)))]
    freq: Option<u32>,

    /// Sample on this event in place of time, such as page-faults, context-switches or cache-misses
    #[arg(short, long, value_name = "EVENT", value_parser = event, conflicts_with_all = ["filter", "notrace"])]
    event: Option<Event>,

    /// Add time off the CPU and its causes to sample mode; paths and graph always have them
    #[arg(long, conflicts_with = "no_sleep_time")]
    off_cpu: bool,

    /// How to find the user frames of a callchain
    #[arg(long, value_enum, value_name = "HOW", default_value = "auto")]
    unwind: Unwind,

    /// What call paths start from
    #[arg(long, value_enum, default_value = "name")]
    roots: Roots,

    /// Leave the time off the CPU out of a call's time
    #[arg(long)]
    no_sleep_time: bool,

    /// Leave the time in profiled callees out of a call's time
    #[arg(long)]
    no_graph_time: bool,

    /// Keep times as they were measured, with the hooks' cost in them
    #[arg(long)]
    raw: bool,

    /// Table memory per CPU [default: automatic]
    #[arg(long, value_name = "KB", value_parser = value_parser!(u32).range(up_to_max(Setting::BufferKb)))]
    buffer_kb: Option<u32>,

    /// Keep the address of every sampled frame, and not only of those with 0.1% of the samples
    #[arg(long)]
    all_addresses: bool,

    /// Also look for separate debug files in DIR/.build-id
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// Take source lines and inlined frames of sampled kernel code from this image
    #[arg(long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
}

impl RunOptions {
    /// Whether `-p` is given.
    pub fn has_pids(&self) -> bool {
        !self.pid.is_empty()
    }

    /// Returns a plan without a command or a duration.
    pub fn plan(self) -> Result<Plan> {
        let pids = self.pid.concat().into_iter().map(process_of);
        let (pids, threads) = (pids.collect::<Result<_>>()?, self.tid.concat());
        for thread in &threads {
            let exists = Path::new(&format!("/proc/{thread}")).exists();
            ensure!(exists, "there is no thread {thread}; check -t");
        }
        for folder in &self.debug_dir {
            ensure!(
                folder.is_dir(),
                "there is no folder {}; check --debug-dir",
                folder.display()
            );
        }
        let mode = self.mode.or(self.event.map(|_| Mode::Sample));
        if let Some(mode) = mode {
            ensure!(
                self.event.is_none() || mode == Mode::Sample,
                "-e needs -m sample, and not {mode}; leave -m out"
            );
            ensure!(
                !self.off_cpu || mode.needs().samples || mode.needs().call_tree,
                "--off-cpu needs call paths, which {mode} mode lacks; use -m sample, paths or graph"
            );
        }
        ensure!(
            !self.off_cpu || !self.event.is_some_and(Event::is_counted),
            "--off-cpu adds time, which cannot be added to events; leave out -e or --off-cpu"
        );
        Ok(Plan {
            follow_command: self.pid.is_empty()
                && threads.is_empty()
                && !self.all
                && self.cgroup.is_none(),
            settings: self.calls.settings(Settings {
                mode,
                filter: self.filter,
                notrace: self.notrace,
                pids,
                threads,
                cgroup: self.cgroup.as_deref().map(group_path),
                cpus: self.cpus,
                sample_hz: self.freq,
                event: self.event,
                off_cpu: self.off_cpu,
                process_roots: self.roots == Roots::Process,
                no_sleep_time: self.no_sleep_time,
                no_graph_time: self.no_graph_time,
                raw: self.raw,
                frame_pointers: self.unwind == Unwind::Fp,
                buffer_kb: self.buffer_kb,
                ..Settings::default()
            })?,
            all_addresses: self.all_addresses,
            debug: DebugFiles {
                folders: self.debug_dir,
                vmlinux: self.vmlinux,
            },
            ..Plan::default()
        })
    }
}

/// Returns the process that `-p` means by `id`.
fn process_of(id: u32) -> Result<u32> {
    let process = procfs::status_number(id, "Tgid");
    let process = process.with_context(|| format!("there is no process {id}; check -p"))?;
    if process != id {
        note(format_args!(
            "{id} is a thread, and -p profiles all of its process {process}; \
             -t {id} profiles the thread alone"
        ));
    }
    Ok(process)
}

fn modes() -> impl TypedValueParser<Value = Mode> {
    let modes = Mode::ALL.map(|mode| PossibleValue::new(mode.name()).help(mode.description()));
    PossibleValuesParser::new(modes)
        .try_map(|name| Mode::named(&name).ok_or("there is no such mode"))
}

fn event(name: &str) -> Result<Event, String> {
    let names = || Event::ALL.map(Event::name).join(", ");
    Event::named(name).ok_or_else(|| format!("expected one of {}", names()))
}

/// Leaving an option out stands for the setting's 0.
pub(super) fn up_to_max(setting: Setting) -> RangeInclusive<i64> {
    1..=setting.syntax().max() as i64
}

/// People name a group by its folder as often as by its path in the hierarchy.
fn group_path(typed: &str) -> String {
    let path = Path::new(typed.trim());
    let group = path.strip_prefix(CGROUP_MOUNT).unwrap_or(path);
    Path::new("/")
        .join(group)
        .components()
        .collect::<PathBuf>()
        .display()
        .to_string()
}

/// Parses a list with commas, or as `pidof` and `pgrep` print it.
fn pids(text: &str) -> Result<Box<[u32]>, &'static str> {
    let pid = |word: &str| {
        word.parse()
            .ok()
            .filter(|pid| (1..=i32::MAX as u32).contains(pid))
    };
    let pids: Option<Box<_>> = text.replace(',', " ").split_whitespace().map(pid).collect();
    pids.filter(|pids| !pids.is_empty())
        .ok_or("expected process ids, such as 812 or 812,813")
}

/// An empty value would clear the setting, and so select everything.
pub(super) fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned())
        .filter(|text| !text.trim().is_empty())
        .ok_or("it is empty")
}

/// Parses a time above zero, in seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let duration = number.and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected seconds above 0, such as 2.5")
}
