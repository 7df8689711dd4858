// SPDX-License-Identifier: MIT

//! What Total, Self and Off-CPU mean where calls are timed.

use crate::support::*;
use fprof::model::{info, Mode, PartKind, Profile, Setting};

const COLUMNS: [&str; 5] = ["function", "total_ns", "self_ns", "off_cpu_ns", "open"];

fn add_part(profile: &mut Profile, name: &str, kind: PartKind, ns: u64) {
    let id = profile.symbols.intern(function(name));
    profile.cpu_mut(0).record_mut(id).parts.add(kind, ns);
}

/// `f` ran for 100 ns and slept for 900, and then again for 20 and 500 without returning.
fn flat() -> Profile {
    let mut profile = profile(Mode::Time);
    profile.info.set(Setting::Overhead, "subtract");
    add_call(&mut profile, 0, function("f"), 1000, 1000);
    add_hits(&mut profile, 0, function("f"), 1);
    for (kind, ns) in [
        (PartKind::Open, 520),
        (PartKind::OpenSelf, 520),
        (PartKind::OffCpu, 1400),
        (PartKind::OffCpuSelf, 1400),
    ] {
        add_part(&mut profile, "f", kind, ns);
    }
    profile
}

#[test]
fn parts_and_paths_give_the_same_times() {
    let mut tree = graph(&[("t;f", 120), ("t;f;[sleep]", 1400)]);
    add_path(&mut tree, &frames("t;f;[open]"), 1, 0);
    for profile in [flat(), tree] {
        let folder = Folder::with(&profile);
        assert_eq!(pick(&folder.rows(&[]), &COLUMNS), ["f 1520 120 1400 1"]);
        assert_eq!(
            pick(&folder.rows(&["--on-cpu"]), &COLUMNS),
            ["f 120 120 0 1"]
        );
        assert!(folder.table(&["report"])[1].starts_with("f (open)"));
        assert!(folder
            .stdout(&["export", "--format=dot", "--on-cpu"])
            .contains("self=120,"));
    }
}

#[test]
fn time_outside_all_calls_has_rows() {
    let paths = [
        ("t;[user]", 50),
        ("t;[sleep]", 30),
        ("t;f", 5),
        ("t;f;[sleep]", 5),
    ];
    assert_eq!(
        pick(&Folder::with(&graph(&paths)).rows(&[]), &COLUMNS),
        ["[user] 50 50 0 0", "[sleep] 30 0 30 0", "f 10 5 5 0"]
    );
}

#[test]
fn a_profile_that_cannot_tell_sleep_apart_says_so() {
    let mut old = profile(Mode::Time);
    add_call(&mut old, 0, function("f"), 1000, 1000);
    let folder = Folder::with(&old);
    assert_eq!(pick(&folder.rows(&[]), &COLUMNS), ["f 1000 1000 null 0"]);
    assert!(folder
        .stdout(&["report"])
        .contains("# Self includes time off the CPU"));
    folder.assert_error(&["report", "--on-cpu"], "needs the time off the CPU");

    folder.write("new", bytes_of(&flat()));
    folder.assert_error(
        &["merge", "-o", "sum", "new", "profile.fprof"],
        "the hooks' cost",
    );
}

#[test]
fn a_time_within_the_error_of_its_correction_is_marked() {
    // Each call lost 100 ns, give or take 10. `outer` has 50 of them and itself.
    let mut flat = profile(Mode::Time);
    add_call(&mut flat, 0, function("outer"), 400, 300);
    add_part(&mut flat, "outer", PartKind::Subtracted, 5100);
    add_call(&mut flat, 0, function("long"), 11, 11);
    let mut tree = graph(&[("t;outer", 400), ("t;long", 11)]);
    add_path(&mut tree, &frames("t;outer;inner"), 50, 0);
    for profile in [&mut flat, &mut tree] {
        profile.info.set(Setting::Overhead, "subtract");
        profile.info.set(info::CALL_COST_PS, 100_000);
        profile.info.set(info::COST_ERROR_PS, 10_000);
    }
    let doubts = |profile| pick(&Folder::with(profile).rows(&["--top=2"]), &["uncertain"]);
    assert_eq!(
        doubts(&flat),
        ["total_ns avg_ns min_ns max_ns p50_ns p90_ns p99_ns", ""]
    );
    assert_eq!(doubts(&tree), ["total_ns self_ns", ""]);
    let lines = Folder::with(&tree).table(&["graph"]);
    assert!(
        lines[2].contains("~400 ns  ~400 ns") && !lines[4].contains('~'),
        "{lines:?}"
    );
}

#[test]
fn the_slowdown_is_of_time_on_the_cpu() {
    let mut profile = graph(&[("t;f", 100), ("t;f;[sleep]", 1_000_000)]);
    profile.info.set(Setting::Overhead, "subtract");
    profile.info.set(info::CALL_COST_PS, 1_300_000);
    let overhead = |profile: &mut Profile, cpu_ns| {
        profile.info.set(info::CPU_TIME_NS, cpu_ns);
        Folder::with(profile).stdout(&["report"])
    };
    assert!(overhead(&mut profile, 1400).contains("# overhead: 14.00 times slower on the CPU"));
    assert!(overhead(&mut profile, 1200).contains("# overhead: nearly all time"));
    assert!(overhead(&mut profile, 0).contains("the tasks did not run"));

    profile.info.set(info::COST_ERROR_PS, 2_000_000);
    assert!(overhead(&mut profile, 1400).contains("could not measure its hooks; times may include"));
}

#[test]
fn calls_that_the_tree_lost_keep_their_time() {
    let mut profile = graph(&[("t;f", 100), ("t;[lost]", 900)]);
    add_call(&mut profile, 0, function("f"), 900, 900);
    profile.info.set("lost_paths", 1);
    assert_eq!(
        pick(&Folder::with(&profile).rows(&["--top=1"]), &COLUMNS),
        ["f 1000 1000 0 0"]
    );
}

#[test]
fn a_run_without_graph_time_has_totals_without_callees() {
    let mut profile = graph(&[("t;f", 100), ("t;f;[sleep]", 20), ("t;f;g", 3)]);
    profile.info.set(Setting::GraphTime, 0);
    assert_eq!(
        pick(&Folder::with(&profile).rows(&[]), &["total_ns"]),
        ["120", "3"]
    );
}
