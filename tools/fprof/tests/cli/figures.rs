// SPDX-License-Identifier: MIT

//! A function or a module has one Total, whichever verb shows it.

use crate::support::*;
use fprof::model::{Mode, Profile, Symbol, SymbolKind};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;

const FUNCTIONS: usize = 4;
const MS: u64 = 1_000_000;

/// Functions, each maybe with an inlined frame of its own name, and the milliseconds at their end.
type Stack = (Vec<(usize, bool)>, u64);

fn stacks() -> impl Strategy<Value = Vec<Stack>> {
    // Sums below a second show in whole milliseconds.
    vec((vec((0..FUNCTIONS, any::<bool>()), 1..6), 1..100u64), 1..10)
}

fn module_of(function: usize) -> String {
    format!("m{}", function % 2)
}

fn symbol(function: usize) -> Symbol {
    in_module(&format!("f{function}"), &module_of(function))
}

fn sampled(stacks: &[Stack]) -> Profile {
    let mut profile = profile(Mode::Sample);
    for (functions, ms) in stacks {
        let mut path = vec![task("t")];
        for (function, has_inlined) in functions {
            let kind = SymbolKind::Inlined;
            path.push(symbol(*function));
            path.extend(has_inlined.then(|| Symbol {
                kind,
                ..symbol(*function)
            }));
        }
        add_samples(&mut profile, &path, *ms);
    }
    profile
}

/// Each stack is a chain of calls, of which the last takes all the time.
fn exact(stacks: &[Stack]) -> Profile {
    let mut profile = profile(Mode::Graph);
    for (functions, ms) in stacks {
        let mut path = vec![task("t")];
        for (depth, (function, _)) in functions.iter().enumerate() {
            let self_ns = u64::from(depth + 1 == functions.len()) * ms * MS;
            path.push(symbol(*function));
            add_path(&mut profile, &path, 1, self_ns);
            add_call(&mut profile, 0, symbol(*function), ms * MS, self_ns);
        }
    }
    profile
}

fn time_within(stacks: &[Stack], is_chosen: impl Fn(usize) -> bool) -> u64 {
    let chosen = |(functions, _): &&Stack| functions.iter().any(|(f, _)| is_chosen(*f));
    stacks.iter().filter(chosen).map(|(_, ms)| ms * MS).sum()
}

/// Adds up the rows of each name, so that a function with two rows shows.
fn totals(rows: &[Value], name: &str, total: &str) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for row in rows {
        let name = row[name].as_str().unwrap().into();
        *totals.entry(name).or_default() += row[total].as_u64().unwrap();
    }
    totals
}

fn diff_totals(folder: &Folder) -> BTreeMap<String, u64> {
    let diff = folder.stdout(&["diff", "profile.fprof", "profile.fprof", "--format=json"]);
    let rows: Vec<_> = serde_json::from_str(&diff).unwrap();
    totals(&rows, "function", "total_ns_after")
}

/// Returns the share that `graph` states for `typed`, and the Total of its first line in ms.
fn graph_figures(folder: &Folder, typed: &str, direction: &[&str]) -> (f64, f64) {
    let text = folder.stdout(&[&["graph", typed], direction].concat());
    let (_, rest) = text.split_once(&format!("# {typed} has ")).unwrap();
    let total = rest.lines().nth(2).unwrap().split_whitespace().nth(1);
    let share = rest.split_once('%').unwrap().0;
    (
        share.parse().unwrap(),
        total.unwrap().trim_start_matches('~').parse().unwrap(),
    )
}

fn dot_total(dot: &str, name: &str) -> u64 {
    let vertex = format!("[label=\"{name}");
    let total = |line: &str| {
        let rest = line.rsplit_once("total=").unwrap().1;
        rest.split_once(',').unwrap().0.parse::<u64>().unwrap()
    };
    dot.lines()
        .filter(|line| line.contains(&vertex))
        .map(total)
        .sum()
}

proptest! {
    // Each case starts several processes.
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn every_verb_has_the_same_total(stacks in stacks(), is_sampled in any::<bool>()) {
        let folder = Folder::with(&if is_sampled { sampled(&stacks) } else { exact(&stacks) });
        let share = |ns| 100.0 * ns as f64 / time_within(&stacks, |_| true) as f64;

        let mut expected = BTreeMap::from_iter((0..FUNCTIONS).map(|function| {
            (symbol(function).name, time_within(&stacks, |f| f == function))
        }));
        expected.retain(|_, ns| *ns > 0);
        prop_assert_eq!(&totals(&folder.rows(&[]), "function", "total_ns"), &expected);
        prop_assert_eq!(&diff_totals(&folder), &expected);
        let dot = folder.stdout(&["export", "--format=dot"]);
        for (name, ns) in expected {
            prop_assert_eq!(dot_total(&dot, &name), ns);
            for direction in [&[][..], &["--callers"]] {
                let (percent, ms) = graph_figures(&folder, &name, direction);
                prop_assert!((percent - share(ns)).abs() < 0.006, "{} has {}%", name, percent);
                prop_assert_eq!(ms, (ns / MS) as f64);
            }
        }

        for (module, ns) in totals(&folder.rows(&["--by=module"]), "module", "total_ns") {
            prop_assert_eq!(ns, time_within(&stacks, |f| module_of(f) == module));
            let (percent, _) = graph_figures(&folder, &format!(":mod:{module}"), &[]);
            prop_assert!((percent - share(ns)).abs() < 0.006, "{} has {}%", module, percent);
        }
    }

    #[test]
    fn a_total_leaves_out_interrupts(stacks in stacks(), interrupt_ms in 1..1000u64) {
        // The records have the time of an interrupt in the first stack, and its path has not.
        let mut profile = exact(&stacks);
        let mut interrupted = stacks.clone();
        interrupted[0].1 += interrupt_ms;
        profile.cpu_mut(0).records = exact(&interrupted).take_merged().records;

        for options in [&[][..], &["--by=module"]] {
            let times = |profile: &Profile| pick(&Folder::with(profile).rows(options), &["total_ns", "self_ns"]);
            prop_assert_eq!(times(&profile), times(&exact(&stacks)));
        }
    }
}

#[test]
fn a_function_that_is_also_inlined_into_its_callee_counts_once() {
    let inlined = Symbol {
        kind: SymbolKind::Inlined,
        ..symbol(0)
    };
    let mut profile = profile(Mode::Sample);
    add_samples(&mut profile, &[task("t"), symbol(0), symbol(2), inlined], 3);
    add_samples(&mut profile, &[task("t"), symbol(1)], 1);
    let folder = Folder::with(&profile);
    assert_eq!(diff_totals(&folder)["f0"], 3 * MS);
    assert_eq!(graph_figures(&folder, "f0", &[]), (75.0, 3.0));
}
