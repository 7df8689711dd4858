// SPDX-License-Identifier: MIT

//! Call trees with unwound callers, and ranking by calls.

use crate::support::*;
use fprof::model::{info, Mode, Profile, Setting, Symbol, SymbolKind};

/// `wake` has one slow call from `rare`, and nine from two places in `often`.
fn with_stacks(mode: Mode) -> Profile {
    let mut profile = profile(mode);
    profile.info.set(Setting::Stacks, 1);
    for (caller, offset, calls, ns) in [
        ("rare", 4, 1, 900),
        ("often", 4, 5, 50),
        ("often", 9, 4, 50),
    ] {
        let place = Symbol {
            offset,
            ..Symbol::new(SymbolKind::KernelCode, caller)
        };
        let ns = if mode == Mode::Graph { ns } else { 0 };
        add_path(
            &mut profile,
            &[task("t"), place, function("wake")],
            calls,
            ns,
        );
        add_hits(&mut profile, 0, function("wake"), calls);
    }
    profile
}

const BY_CALLS: [&str; 6] = [
    "  Share        Total         Self  Function",
    "100.00%           10           10  wake",
    " 90.00%            9            9  ├ often",
    " 90.00%            9            9  │ └ t",
    " 10.00%            1            1  └ rare",
    " 10.00%            1            1    └ t",
];

#[test]
fn paths_without_times_are_ranked_by_calls() {
    let folder = Folder::with(&with_stacks(Mode::Count));
    assert_eq!(folder.table(&["graph", "--callers", "wake"]), BY_CALLS);
    assert_eq!(folder.folded(&[]), ["t;often;wake 9", "t;rare;wake 1"]);
    assert!(folder.stdout(&["flame"]).contains("often (9 calls"));
    assert_eq!(
        folder.table(&["report"]),
        ["Function  Hits", "wake        10"]
    );
    for verb in [
        &["graph"][..],
        &["flame"],
        &["export", "--format", "folded"],
    ] {
        folder.assert_error(&[verb, &["--weight", "time"]].concat(), "no times");
    }
}

#[test]
fn callers_are_ranked_by_their_calls_of_the_function_itself() {
    let mut profile = with_stacks(Mode::Graph);
    add_path(&mut profile, &frames("t;rare;wake;inner"), 100, 0);
    let arguments = ["graph", "--callers", "wake", "--weight", "calls"];
    assert_eq!(Folder::with(&profile).table(&arguments), BY_CALLS);
}

#[test]
fn an_unwound_caller_has_the_calls_below_it_and_no_row() {
    let folder = Folder::with(&with_stacks(Mode::Graph));
    let lines = folder.table(&["graph", "--depth", "2"]);
    assert_eq!(lines[3], " 10.00%   100 ns     0 ns            9  └ often");
    assert_eq!(pick(&folder.rows(&[]), &["function", "hits"]), ["wake 10"]);
    assert_eq!(pick(&folder.rows(&["--focus", "often"]), &["hits"]), ["9"]);
}

#[test]
fn the_calls_that_were_left_out_are_part_of_the_slowdown() {
    let mut profile = graph(&[("t;f", 100)]);
    profile.info.set(Setting::Overhead, "subtract");
    profile.info.set(info::CPU_TIME_NS, 1000);
    profile.info.set(info::CALL_COST_PS, 100_000);
    profile.info.set(info::SKIPPED_TIME_NS, 650);
    let report = Folder::with(&profile).stdout(&["report"]);
    assert!(report.contains("4.00 times slower"), "{report}");
}

#[test]
fn runs_that_cannot_work_are_refused_before_they_start() {
    let folder = Folder::new();
    folder.assert_error(&["record", "--stacks", "true"], "choose some with -f");
    folder.assert_error(&["record", "-t", "2147483647"], "no thread 2147483647");
    let every = [
        "record",
        "--every=1",
        "-o.",
        "--format=pprof",
        "--slowest=1",
    ];
    folder.assert_error(&every, "no room for single calls");
    for option in ["--slowest=0", "--failed=101", "--depth=0", "--below= "] {
        assert_eq!(folder.run(&["record", option]).status, Some(2), "{option}");
    }
}
