// SPDX-License-Identifier: MIT

//! Adding up the profiles of many runs.
//!
//! Every rule here is associative and commutative, so a sum depends only on what went into it.

use super::settle::choose_calls;
use crate::model::{info, kept::Reason, Info, Mode, Profile, Setting};
use anyhow::{ensure, Result};
use fprof_profile::loss::{Loss, Scope};
use std::collections::BTreeSet;

/// Stands for values that differ, where leaving the key out would mean something else.
const VARIOUS: &str = "various";
const DESCRIPTIONS: [&str; 11] = [
    info::TASKS,
    info::HOST,
    info::KERNEL,
    info::COMMAND,
    Setting::Filter.name(),
    Setting::Notrace.name(),
    Setting::Below.name(),
    Setting::MaxDepth.name(),
    Setting::Threads.name(),
    Setting::Cgroup.name(),
    Setting::Cpus.name(),
];

/// Something in which profiles must agree, and what would go wrong otherwise.
struct Aspect {
    describe: fn(&Info) -> String,
    harm: &'static str,
}

const ASPECTS: [Aspect; 11] = [
    Aspect {
        describe: |info| match info.get(info::HOOK) {
            Some(info::TEXT_HOOK) => "trace_stat text as its source".into(),
            Some(info::FOLDED_HOOK) => "folded stacks as its source".into(),
            _ => "a recording as its source".into(),
        },
        harm: "text lacks modules and some of the statistics",
    },
    Aspect {
        describe: |info| format!("mode {}", info.get(Setting::Mode).unwrap_or("unknown")),
        harm: "times, call paths or samples would cover only some of the hits",
    },
    Aspect {
        describe: |info| format!("stacks {}", info.setting(Setting::Stacks)),
        harm: "only some calls would be below their callers",
    },
    Aspect {
        describe: |info| format!("weights in {}", info.unit()),
        harm: "the sums would have no unit",
    },
    Aspect {
        describe: |info| match info.sample_hz() {
            Some(hz) => format!("samples at {hz} Hz"),
            None => "no fixed sampling rate".into(),
        },
        harm: "a sample would not stand for one length of time",
    },
    Aspect {
        describe: |info| match info.includes_hooks() {
            Some(true) => "times with the hooks' cost".into(),
            _ => "times without the hooks' cost".into(),
        },
        harm: "the sums would have only some of it",
    },
    Aspect {
        describe: |info| timing_switch(info, Setting::Overhead),
        harm: "time off the CPU would cover only some of the calls",
    },
    Aspect {
        describe: |info| match info.mode() == Some(Mode::Sample) && info.follows_waits() {
            true => "samples off the CPU".into(),
            false => "no samples off the CPU".into(),
        },
        harm: "only some of the waits would show",
    },
    Aspect {
        describe: |info| timing_switch(info, Setting::SleepTime),
        harm: "only some times would include time off the CPU",
    },
    Aspect {
        describe: |info| timing_switch(info, Setting::GraphTime),
        harm: "only some times would include callees",
    },
    Aspect {
        describe: |info| timing_switch(info, Setting::Histogram),
        harm: "percentiles would cover only some of the calls",
    },
];

fn timing_switch(info: &Info, setting: Setting) -> String {
    let untimed = Info::default();
    let value = if info.is_timed() { info } else { &untimed }.setting(setting);
    format!("{} {value}", setting.name())
}

/// Adds all of `other` to `sum`, info included, or nothing if it is of another kind.
pub fn merge(sum: &mut Profile, other: &Profile) -> Result<()> {
    for Aspect { describe, harm } in ASPECTS {
        let (ours, theirs) = (describe(&sum.info), describe(&other.info));
        ensure!(
            ours == theirs,
            "one has {ours} and the other has {theirs}, so {harm}"
        );
    }
    sum.info = combine(&sum.info, &other.info);
    sum.add(other);
    choose_calls(sum);
    Ok(())
}

fn combine(a: &Info, b: &Info) -> Info {
    let keys: BTreeSet<_> = a.iter().chain(b.iter()).map(|(key, _)| key).collect();
    let mut combined = Info::default();
    for key in keys {
        if let Some(value) = combined_value(key, a, b) {
            combined.set(key, value);
        }
    }
    let runs = |info: &Info| info.number(info::RUNS).unwrap_or(1);
    combined.set(info::RUNS, runs(a).saturating_add(runs(b)));
    combined
}

fn combined_value(key: &str, a: &Info, b: &Info) -> Option<String> {
    let numbers = a.number(key).into_iter().chain(b.number(key));
    let number = match key {
        info::DURATION_NS | info::CPU_TIME_NS | info::SAMPLER_TIME_NS | info::HOOK_TIME_NS => {
            Some(a.number(key)?.saturating_add(b.number(key)?))
        }
        info::SKIPPED_TIME_NS => numbers.reduce(u64::saturating_add),
        // Beyond the smaller number, the slowest of one run may be missing.
        _ if Reason::ALL
            .iter()
            .any(|reason| reason.setting().name() == key) =>
        {
            numbers.min_by_key(|count| (*count == 0, *count))
        }
        info::STARTED_NS => numbers.min(),
        info::CALL_COST_NS | info::CALL_COST_PS | info::COST_ERROR_PS => numbers.max(),
        info::CPU_MEMORY_KB => numbers.max(),
        _ if Loss::ALL
            .iter()
            .any(|loss| loss.key() == key && loss.scope() == Scope::Run) =>
        {
            numbers.max()
        }
        _ if key.starts_with("lost_") => numbers.reduce(u64::saturating_add),
        _ if a.get(key) == b.get(key) => return a.get(key).map(String::from),
        _ => return DESCRIPTIONS.contains(&key).then(|| VARIOUS.into()),
    };
    number.map(|number| number.to_string())
}
