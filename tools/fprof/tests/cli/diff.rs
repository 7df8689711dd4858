// SPDX-License-Identifier: MIT

//! `fprof diff`.

use crate::flame::frames_of;
use crate::support::*;
use fprof::model::{info, Mode, Profile, Symbol, SymbolKind};
use serde_json::Value;

pub fn folder_of(before: &Profile, after: &Profile) -> Folder {
    let folder = Folder::new();
    folder.write("a", bytes_of(before));
    folder.write("b", bytes_of(after));
    folder
}

#[track_caller]
pub fn rows(folder: &Folder, options: &[&str]) -> Vec<Value> {
    let arguments = [&["diff", "a", "b", "--format", "json"], options].concat();
    serde_json::from_str(&folder.stdout(&arguments)).unwrap()
}

fn status(folder: &Folder, options: &[&str]) -> i32 {
    let outcome = folder.run(&[&["diff", "a", "b"], options].concat());
    outcome.status.unwrap()
}

pub fn timed(functions: &[(&str, &[u64])]) -> Profile {
    let mut profile = profile(Mode::Time);
    for (name, durations) in functions {
        for ns in *durations {
            add_call(&mut profile, 0, function(name), *ns, *ns);
        }
    }
    profile
}

pub fn counted(functions: &[(Symbol, u64)]) -> Profile {
    let mut profile = profile(Mode::Count);
    for (symbol, hits) in functions {
        add_hits(&mut profile, 0, symbol.clone(), *hits);
    }
    profile
}

/// Imports `stacks` as samples at `hz`.
fn import(folder: &Folder, name: &str, hz: &str, stacks: &str) {
    folder.write("stacks", stacks);
    folder.stdout(&["import", "stacks", "-F", hz, "-o", name]);
}

#[test]
fn the_tables_have_changes_and_what_is_gone_and_new() {
    let before = timed(&[("f", &[1000, 1000]), ("g", &[90, 110]), ("old", &[5])]);
    let after = timed(&[("f", &[3000; 3]), ("g", &[95, 115]), ("young", &[7])]);
    assert_eq!(
        folder_of(&before, &after).table(&["diff", "a", "b"]),
        [
            "",
            "Function  Hits diff  ratio  Total before    after      diff   ratio  Self diff   ratio  Avg diff   ratio",
            "f                +1  1.50x       2.00 us  9.00 us  +7.00 us   4.50x   +7.00 us   4.50x  +2.00 us   3.00x",
            "g                 0  1.00x        200 ns   210 ns    +10 ns  ~1.05x     +10 ns  ~1.05x     +5 ns  ~1.05x",
            "",
            "Gone (only before)  Hits  Total  Self   Avg",
            "old                    1   5 ns  5 ns  5 ns",
            "",
            "New (only after)  Hits  Total  Self   Avg",
            "young                1   7 ns  7 ns  7 ns",
        ]
    );
}

#[test]
fn functions_match_by_name_and_module_across_builds() {
    let rust = |hash| function(&format!("_ZN3net4poll17h{hash:016x}E"));
    let before = counted(&[
        (in_module("f", "xfs"), 1),
        (in_module("f", "ext4"), 2),
        (function("g.isra.0"), 3),
        (rust(0x0123_4567_89ab_cdef_u64), 4),
    ]);
    let after = counted(&[
        (rust(0xfedc_ba98_7654_3210), 40),
        (function("g.constprop.1.isra.0"), 30),
        (in_module("f", "ext4"), 20),
        (in_module("f", "btrfs"), 10),
    ]);
    let folder = folder_of(&before, &after);
    let columns = ["function", "module", "status", "hits_diff", "hits_ratio"];
    assert_eq!(
        pick(&rows(&folder, &[]), &columns),
        [
            "net::poll vmlinux both 36 10",
            "g vmlinux both 27 10",
            "f ext4 both 18 10",
            "f xfs gone -1 0",
            "f btrfs new 10 null",
        ]
    );
    let by_name = rows(&folder, &["--ignore", "modules"]);
    assert!(pick(&by_name, &["function", "hits_diff"]).contains(&"f 27".into()));
}

#[test]
fn one_workload_at_two_rates_differs_by_noise() {
    let folder = Folder::new();
    import(&folder, "a", "1000", "t;f 3010\nt;g 990\nt;rare 9\n");
    import(&folder, "b", "100", "t;f 296\nt;g 104\n");
    let columns = [
        "function",
        "hits_after",
        "self_ns_ratio",
        "self_ns_within_noise",
    ];
    assert_eq!(
        pick(&rows(&folder, &[]), &columns),
        [
            "f 2960 0.9834 true",
            "g 1040 1.0505 true",
            "t 0 1 null",
            "rare 0 0 true"
        ]
    );
    assert_eq!(status(&folder, &["--fail-above", "1"]), 0);

    import(&folder, "b", "100", "t;f 296\nt;g 200\n");
    let changes = pick(&rows(&folder, &[]), &["function", "self_ns_within_noise"]);
    assert_eq!(changes[0], "g false");
}

#[test]
fn one_stalled_call_neither_hides_a_change_nor_makes_one() {
    let stalled = |ns| timed(&[("f", &[[ns; 99].as_slice(), &[1_000_000]].concat())]);
    let is_noise = |after| {
        let folder = folder_of(&timed(&[("f", &[1000; 100])]), &after);
        pick(&rows(&folder, &[]), &["avg_ns_within_noise"])
    };
    assert_eq!(is_noise(stalled(1000)), ["true"]);
    assert_eq!(is_noise(stalled(2000)), ["false"]);
}

#[test]
fn duration_counts_only_on_request() {
    let (mut before, mut after) = (timed(&[("f", &[10; 2])]), timed(&[("f", &[10; 6])]));
    folder_of(&before, &after).assert_error(
        &["diff", "a", "b", "--normalize", "duration"],
        "how long it ran",
    );
    before.info.set(info::DURATION_NS, 1000);
    after.info.set(info::DURATION_NS, 3000);
    let folder = folder_of(&before, &after);
    let ratios = |options| {
        let columns = ["hits_ratio", "total_ns_ratio", "avg_ns_ratio"];
        pick(&rows(&folder, options), &columns)
    };
    assert_eq!(ratios(&[]), ["3 3 1"]);
    assert_eq!(ratios(&["--normalize", "duration"]), ["1 1 1"]);
    assert_eq!(ratios(&["--normalize", "total"]), ["1 1 1"]);
}

#[test]
fn paths_come_in_pairs_and_then_alone() {
    let before = graph(&[("t;a", 10), ("t;a;x", 20), ("t;a;[sleep]", 70), ("t;b", 5)]);
    let mut after = graph(&[("t;a", 10), ("t;a;x", 40), ("t;c", 5)]);
    add_path(&mut after, &frames("t;a;x"), 1, 60);
    assert_eq!(
        folder_of(&before, &after).table(&["diff", "a", "b", "--paths"]),
        [
            "",
            "Share before   after  Hits before  after  Avg before   after  ratio  Path",
            "      33.33%  50.00%            1      2       20 ns   50 ns  2.50x  t;a;x",
            "      33.33%  25.00%            1      1      100 ns  110 ns  1.10x  t;a",
            "",
            " Share  Hits   Avg  Gone (only before)",
            "33.33%     1  5 ns  t;b",
            "",
            " Share  Hits   Avg  New (only after)",
            "25.00%     1  5 ns  t;c",
        ]
    );
}

#[test]
fn paths_match_by_source_line_on_request() {
    let sampled = |line| {
        let place = Symbol {
            file: "w.c".into(),
            line,
            ..Symbol::new(SymbolKind::UserCode, "work")
        };
        let mut profile = profile(Mode::Sample);
        add_samples(&mut profile, &[task("t"), place], 5);
        profile
    };
    let folder = folder_of(&sampled(3), &sampled(4));
    let paths = |key| {
        pick(
            &rows(&folder, &["--paths", "--key", key]),
            &["path", "status"],
        )
    };
    assert_eq!(paths("function"), ["t;work both"]);
    assert_eq!(
        paths("srcline"),
        ["t;work (w.c:3) gone", "t;work (w.c:4) new"]
    );
}

#[test]
fn the_flame_graph_is_red_for_more_and_blue_for_less() {
    let before = graph(&[("t;up", 10), ("t;down", 50), ("t;same", 20)]);
    let after = graph(&[("t;up", 40), ("t;down", 20), ("t;same", 20)]);
    let folder = folder_of(&before, &after);
    folder.stdout(&["diff", "a", "b", "--flame", "d.svg"]);
    let svg = folder.read("d.svg");
    for frame in [
        ("up (40 ns, 50.00%; +37.50%)", [255, 100, 100]),
        ("down (20 ns, 25.00%; -37.50%)", [100, 100, 255]),
        ("same (20 ns, 25.00%; 0.00%)", [250, 250, 250]),
    ] {
        assert!(frames_of(&svg).contains(&frame), "{:?}", frames_of(&svg));
    }
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let (hits, mut samples) = (counted(&[(function("f"), 1)]), profile(Mode::Sample));
    add_samples(&mut samples, &frames("t;f"), 1);
    folder_of(&hits, &samples).assert_error(&["diff", "a", "b"], "only hits");

    let folder = folder_of(&hits, &timed(&[("f", &[1])]));
    folder.assert_error(&["diff", "a", "b", "--paths"], "-m graph");
    folder.assert_error(&["diff", "a", "b", "--metric", "avg"], "one of: hits");
}
