// SPDX-License-Identifier: MIT

//! What a reader should know about a profile: its origin, its losses, and the profiler's share.

use super::marks::{OPEN, UNCERTAIN};
use crate::analysis::{Precision, Row, Shape};
use crate::model::{info, Info, Measurements, Mode, Profile, Setting};
use crate::output::Screen;
use crate::text::{fill, printable, shorten};
use crate::units::{Grouped, Time};
use fprof_profile::loss::Loss;
use std::io::{self, Write};

const LONGEST_SETTING: usize = 60;
/// Beyond this, what is left of the time is less than the error of the profiler's share.
const MOST_SLOWDOWN: f64 = 100.0;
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

/// Returns the lines that go with every view.
pub fn all(info: &Info) -> Vec<String> {
    let mut lines = vec![origin(info)];
    lines.extend(tasks(info).map(|tasks| format!("profiled: {tasks}")));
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
    lines.push(format!("overhead: {}", overhead(info)));
    lines.extend(left_out(info));
    lines
}

/// Says whom the run profiled.
pub fn tasks(info: &Info) -> Option<String> {
    Some(shorten(&info.tasks()?, LONGEST_SETTING).into())
}

/// Says how the view is narrowed.
pub fn left_out(info: &Info) -> Option<String> {
    Some(format!("left out: {}", info.get(info::LEFT_OUT)?))
}

/// Explains the marks on times of this precision, and on open calls if there are any.
pub fn legend(precision: Precision, has_open_calls: bool) -> Option<String> {
    let marks = [
        precision
            .limit()
            .map(|limit| format!("{UNCERTAIN} marks a time that {limit}")),
        has_open_calls.then(|| format!("{OPEN} marks calls that had not returned")),
    ];
    let marks: Vec<_> = marks.into_iter().flatten().collect();
    (!marks.is_empty()).then(|| marks.join("; "))
}

/// Returns the lines that go with `rows`.
pub fn of_rows<'a>(
    info: &Info,
    shape: Shape,
    mut rows: impl Iterator<Item = &'a Row> + Clone,
) -> Vec<String> {
    let mut lines = all(info);
    if shape.detailed && !shape.off_cpu && !shape.without_sleep {
        lines.push("Self includes time off the CPU, which this run did not tell apart".into());
    }
    if shape.timed && rows.clone().any(|row| row.record.is_partial) {
        lines.push("a function that is only partly shown has no extremes or percentiles".into());
    }
    lines.extend(legend(shape.precision, rows.any(|row| row.open > 0)));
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
        info.get(info::UNIT)
            .map(|unit| format!("weights in {unit}")),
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

    let unusual = [
        Filter,
        Notrace,
        Below,
        MaxDepth,
        Stacks,
        KeepSlowest,
        KeepFailed,
        Cgroup,
        Cpus,
        SleepTime,
        GraphTime,
    ]
    .into_iter()
    .filter_map(|setting| {
        let value = info.get(setting)?.trim().replace('\n', " ");
        let usual = if setting == Filter {
            "*".into()
        } else {
            setting.syntax().default_text().to_string()
        };
        (value != usual).then(|| format!("{} {}", setting.name(), shorten(&value, LONGEST_SETTING)))
    });
    Some(unusual.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

/// Says how many calls and samples a profile has.
pub fn contents(profile: &Profile) -> String {
    let cpus = || profile.cpus.values();
    let calls = sum(cpus().map(|cpu| cpu.all_calls().hits));
    let samples = sum(cpus().map(Measurements::sample_count));
    let ns = sum(cpus().map(Measurements::sampled_ns));
    match (profile.info.mode(), profile.info.is_sampled()) {
        // Imported times come without a number of samples.
        (Some(Mode::Sample), _) if samples == 0 && ns > 0 => match profile.info.get(info::UNIT) {
            Some(unit) => format!("{} {unit}", Grouped(ns)),
            None => format!("{} of stacks", Time(ns)),
        },
        (Some(Mode::Sample), _) => format!("{} samples", Grouped(samples)),
        (_, true) => format!("{} calls and {} samples", Grouped(calls), Grouped(samples)),
        (_, false) => format!("{} calls", Grouped(calls)),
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
        | Loss::Wakers
        | Loss::UserFrames => more_memory,
        Loss::UserStacks => "take fewer callchains, or use --unwind fp".into(),
        Loss::ShadowStack => "narrow the run with -f or -N".into(),
        Loss::Events => format!("keep fewer calls, or less of each with --depth, or {more_memory}"),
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

/// Says how much the profiler slowed the tasks, and whether that is in the times.
fn overhead(info: &Info) -> String {
    let effect = match info.includes_hooks() {
        Some(true) => "; times include the hooks' cost",
        Some(false) if is_cost_unknown(info) => "; times may include the hooks' cost",
        Some(false) => "; times leave out the hooks' cost",
        None => "",
    };
    format!("{}{effect}", slowdown(info))
}

/// Says how much the profiler slowed the tasks.
pub fn slowdown(info: &Info) -> String {
    match (slowdown_factor(info), info.number(info::CALL_COST_NS)) {
        _ if info.number(info::CPU_TIME_NS) == Some(0) => {
            "no slowdown, as the tasks did not run".into()
        }
        _ if is_cost_unknown(info) => {
            "unknown slowdown, as the run could not measure its hooks".into()
        }
        (Some(factor @ ..=MOST_SLOWDOWN), _) => format!("{factor:.2} times slower on the CPU"),
        (Some(_), _) => "nearly all time on the CPU was the profiler's".into(),
        (None, Some(ns)) => format!("unknown slowdown, at about {} per call", Time(ns)),
        (None, None) => "unknown slowdown".into(),
    }
}

/// Whether the figures depend on a cost per call that is no more than its own error.
fn is_cost_unknown(info: &Info) -> bool {
    let has_failed = info.get(info::CALL_COST_PS).is_some() && info.call_cost_ps().is_none();
    has_failed && (info.is_timed() || !info.is_sampled())
}

fn slowdown_factor(info: &Info) -> Option<f64> {
    let on_cpu = info.number(info::CPU_TIME_NS).filter(|ns| *ns > 0)?;
    let sampler = info.number(info::SAMPLER_TIME_NS).unwrap_or(0);
    let profiler = info.number(info::HOOK_TIME_NS)?.saturating_add(sampler);
    Some(on_cpu as f64 / on_cpu.saturating_sub(profiler) as f64)
}
