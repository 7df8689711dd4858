// SPDX-License-Identifier: MIT

//! What a reader should know about a profile: its origin, its losses, and the profiler's share.

use crate::model::{info, Info, Measurements, Mode, Profile, Setting, Stats, Symbols};
use crate::output::Screen;
use crate::text::{fill, printable, shorten};
use crate::units::{Grouped, Percent, Time};
use fprof_profile::loss::Loss;
use std::io::{self, Write};

const LONGEST_SETTING: usize = 60;
const MOST_BUFFER_KB: u64 = Setting::BufferKb.syntax().max();

/// What `fprof` itself can lose.
const NAME_LOSSES: [(&str, &str); 2] = [
    (
        info::LOST_MAPPINGS,
        "records of user mappings, so some frames may lack names",
    ),
    (
        info::LOST_NAMES,
        "files that were overwritten, gone or unreadable, so their frames show offsets",
    ),
];

/// Returns the lines that go with every report. `all` is the sum over the CPUs.
pub fn all(info: &Info, symbols: &Symbols, all: &Measurements) -> Vec<String> {
    let mut lines = vec![origin(info)];
    lines.extend(
        info.get(info::COMMAND)
            .map(|command| format!("command: {command}")),
    );
    lines.extend(settings(info).map(|settings| format!("settings: {settings}")));
    match losses(info) {
        _ if info.is_from_text() => lines.push("lost: unknown, as trace_stat does not say".into()),
        _ if matches!(
            info.get(info::HOOK),
            Some(info::FOLDED_HOOK | info::PERF_HOOK)
        ) =>
        {
            lines.push("lost: unknown, as imported text does not say".into())
        }
        losses if losses.is_empty() => lines.push("lost: nothing".into()),
        losses => lines.extend(losses),
    }
    if info.mode() != Some(Mode::Sample) && (all.samples.is_empty() || !all.records.is_empty()) {
        lines.push(format!("overhead: {}", hook_overhead(info, symbols, all)));
    }
    if info.sample_hz().is_some() || !all.samples.is_empty() {
        lines.push(format!(
            "sampling overhead: {}",
            sampler_overhead(info, all)
        ));
    }
    lines
}

/// Writes `lines` as the comments around a table.
pub fn write(mut out: impl Write, lines: &[String], screen: Screen) -> io::Result<()> {
    let room = screen.width.map(|width| width.saturating_sub(2));
    let mut wrapped = lines
        .iter()
        .flat_map(|line| fill(printable(line).split(' '), " ", room));
    wrapped.try_for_each(|line| writeln!(out, "# {line}"))
}

/// Says how, for how long and where a profile was taken.
pub fn origin(info: &Info) -> String {
    if info.is_from_text() {
        return "trace_stat tables".into();
    }
    let parts = [
        info.get(Setting::Mode).map(|mode| format!("{mode} mode")),
        info.get(info::HOOK).map(|hook| format!("hook {hook}")),
        info.sample_hz().map(|hz| format!("sampled at {hz} Hz")),
        info.number(info::DURATION_NS)
            .map(|ns| Time(ns).to_string()),
        info.get(info::RUNS).map(|runs| format!("{runs} runs")),
        info.get(info::UNIT).map(|unit| format!("{unit} as ns")),
        info.get(info::HOST).map(|host| format!("host {host}")),
        info.get(info::KERNEL)
            .map(|kernel| format!("Linux {kernel}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        return "a profile of unknown origin".into();
    }
    parts.join(", ")
}

/// Names a profile in at most `width` columns: by its command, or else by its origin.
pub fn title(info: &Info, width: usize) -> String {
    shorten(info.get(info::COMMAND).unwrap_or(&origin(info)), width).into()
}

/// Lists the settings that narrow a profile or change what its times mean.
fn settings(info: &Info) -> Option<String> {
    use Setting::*;

    let unusual = [Filter, Notrace, Cgroup, Cpus, SleepTime, GraphTime]
        .into_iter()
        .filter_map(|setting| {
            let value = info.get(setting)?.trim().replace('\n', " ");
            let usual = if setting == Filter {
                "*".into()
            } else {
                setting.syntax().default_text().to_string()
            };
            (value != usual)
                .then(|| format!("{} {}", setting.name(), shorten(&value, LONGEST_SETTING)))
        });
    Some(unusual.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

/// Says how many calls and samples a profile has.
pub fn contents(profile: &Profile) -> String {
    let cpus = || profile.cpus.values();
    let calls = sum(cpus().map(|cpu| cpu.all_calls().hits));
    let samples = sum(cpus().map(Measurements::sample_count));
    let ns = sum(cpus().map(Measurements::sampled_ns));
    match (profile.info.mode(), profile.info.sample_hz()) {
        // Imported times come without a number of samples.
        (Some(Mode::Sample), _) if samples == 0 && ns > 0 => match profile.info.get(info::UNIT) {
            Some(unit) => format!("{} {unit}", Grouped(ns)),
            None => format!("{} of stacks", Time(ns)),
        },
        (Some(Mode::Sample), _) => format!("{} samples", Grouped(samples)),
        (_, Some(_)) => format!("{} calls and {} samples", Grouped(calls), Grouped(samples)),
        (_, None) => format!("{} calls", Grouped(calls)),
    }
}

/// Returns a line for each way in which data was lost.
pub fn losses(info: &Info) -> Vec<String> {
    let counted = info
        .losses()
        .map(|(loss, count)| (loss.key(), count, meaning(loss, info)));
    let of_names = NAME_LOSSES.into_iter().filter_map(|(key, meaning)| {
        let count = info.number(key).filter(|count| *count > 0)?;
        Some((key, count, meaning.into()))
    });
    let line = |(key, count, meaning)| format!("lost: {count} {meaning} ({key})");
    counted.chain(of_names).map(line).collect()
}

/// Says what was lost, and what helps a run with the settings in `info`.
fn meaning(loss: Loss, info: &Info) -> String {
    let given = info.number(Setting::BufferKb).filter(|kb| *kb > 0);
    let more_memory = match given.or(info.number(info::CPU_MEMORY_KB)) {
        Some(kb) if kb >= MOST_BUFFER_KB => "profile less at a time, with -p, -f or --every".into(),
        Some(kb) => format!("try --buffer-kb {}", (4 * kb).min(MOST_BUFFER_KB)),
        None => "give --buffer-kb more than cpu_memory_kb in the module's status".into(),
    };
    let remedy = match loss {
        Loss::TableFull
        | Loss::Histogram
        | Loss::Paths
        | Loss::Samples
        | Loss::Roots
        | Loss::Parts
        | Loss::Events
        | Loss::UserFrames => more_memory,
        Loss::ShadowStack => "narrow the run with -f or -N".into(),
        Loss::Recursion => return loss.description().into(),
        Loss::NoFrames if given.is_some() => "leave out --buffer-kb".into(),
        Loss::NoFrames => {
            "free memory, profile fewer tasks with -p, or use -m count, which needs no frames"
                .into()
        }
        Loss::Throttled => match info.sample_hz() {
            Some(hz) => format!("try -F {}", hz.div_ceil(2)),
            None => "give -F a lower rate".into(),
        },
        Loss::Functions | Loss::NoCounter => "see the kernel log".into(),
        Loss::Tasks => {
            "they were being forked as the run began, so record again, or use -m count".into()
        }
    };
    format!("{}; {remedy}", loss.description())
}

fn sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

const UNKNOWN: &str = "unknown, as only `fprof record` measures it";

fn hook_overhead(info: &Info, symbols: &Symbols, all: &Measurements) -> String {
    let Some(cost) = info.number(info::CALL_COST_NS) else {
        return UNKNOWN.into();
    };
    let calls = all.all_calls();
    let (overhead, measured) = if info.is_timed() {
        // The part of a hook that is outside its own call's time is inside its caller's, if any.
        let inner = info.number(info::INNER_COST_NS).unwrap_or(0).min(cost);
        let outer = (cost - inner).saturating_mul(nested_calls(symbols, all, &calls));
        (
            inner.saturating_mul(calls.finished).saturating_add(outer),
            calls.self_time,
        )
    } else {
        (cost.saturating_mul(calls.hits), all.sampled_ns())
    };
    estimate(overhead, measured, cost, "call")
}

/// Counts the calls that profiled functions made. Without a tree, it is all or none.
fn nested_calls(symbols: &Symbols, all: &Measurements, calls: &Stats) -> u64 {
    if all.calls.is_empty() {
        return if calls.self_time < calls.total {
            calls.finished
        } else {
            0
        };
    }
    let is_code = |node: &crate::model::Node| symbols[node.symbol].is_code();
    let nodes = all
        .calls
        .iter()
        .map(|(_, node)| node)
        .filter(|node| is_code(node));
    let nested = nodes.filter(|node| node.parent.is_some_and(|id| is_code(&all.calls[id])));
    sum(nested.map(|node| node.calls))
}

fn sampler_overhead(info: &Info, all: &Measurements) -> String {
    info.number(info::SAMPLE_COST_NS)
        .map_or(UNKNOWN.into(), |cost| {
            estimate(
                cost.saturating_mul(all.sample_count()),
                all.sampled_ns(),
                cost,
                "sample",
            )
        })
}

fn estimate(overhead: u64, measured: u64, cost: u64, event: &str) -> String {
    let cost = Time(cost);
    if measured == 0 {
        return format!("about {} in all, at {cost} per {event}", Time(overhead));
    }
    let overhead = overhead.min(measured);
    let share = Percent::of(overhead, measured).value();
    format!(
        "about {share:.1}% of the measured time ({}, at {cost} per {event})",
        Time(overhead)
    )
}
