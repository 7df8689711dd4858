// SPDX-License-Identifier: MIT

//! `--focus`, `--hide`, `--task`, `--on-cpu` and `--idle`, in every verb.

use crate::export::{export, PATH_FORMATS};
use crate::flame::frames_of;
use crate::readers;
use crate::support::*;
use fprof::model::{Mode, Profile, Setting};
use serde_json::Value;

fn busy() -> Profile {
    graph(&[
        ("cat;read", 1),
        ("cat;read;lock", 2),
        ("cat;read;lock;spin", 4),
        ("cat;read;[sleep]", 8),
        ("cat;write", 16),
        ("cp;write", 32),
        ("cp;write;lock", 64),
        ("swapper/1;halt", 128),
    ])
}

#[test]
fn every_verb_keeps_the_same_time() {
    let folder = Folder::with(&busy());
    for (options, ns) in [
        (&[][..], 127),
        (&["--idle"], 255),
        (&["--task=swap*"], 128),
        (&["--task=c?t"], 31),
        (&["--task=cat", "--task=cp", "--on-cpu"], 119),
        (&["--focus=lock"], 70),
        (&["--focus=re*", "--focus=spin"], 15),
        (&["--hide=lock"], 127),
        (&["--hide=[sleep]"], 119),
        (&["--focus=lock", "--hide=lock", "--task=cp"], 64),
    ] {
        let with = |verb: &[&'static str]| [verb, options].concat();
        for format in PATH_FORMATS {
            let times = readers::read(format, &export(&folder, format, options));
            assert_eq!(times.values().sum::<u64>(), ns, "{format} {options:?}");
        }
        let whole = format!("all ({ns} ns, 100%)");
        assert!(
            folder.stdout(&with(&["flame"])).contains(&whole),
            "{options:?}"
        );
        let diff = folder.stdout(&with(&["diff", "profile.fprof", "profile.fprof"]));
        assert!(
            diff.contains(&format!("time in all: from {ns} ns")),
            "{diff}"
        );

        let roots = folder.table(&with(&["graph", "--depth=1"]));
        let total = |line: &String| {
            line.split_whitespace()
                .nth(1)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        assert_eq!(roots[1..].iter().map(total).sum::<u64>(), ns, "{options:?}");
        let (rows, number) = (folder.rows(options), |value: &Value| {
            value.as_u64().unwrap()
        });
        let on_cpu: u64 = rows.iter().map(|row| number(&row["self_ns"])).sum();
        let off_cpu = rows
            .iter()
            .map(|row| number(&row["off_cpu_ns"]))
            .max()
            .unwrap();
        assert_eq!(on_cpu + off_cpu, ns, "{options:?}");
    }
}

#[test]
fn a_focus_keeps_callers_without_their_own_counts() {
    let folder = Folder::with(&busy());
    assert_eq!(
        pick(
            &folder.rows(&["--focus=lock", "--task=cat"]),
            &["function", "hits", "total_ns", "max_ns"]
        ),
        ["lock 1 6 null", "read null 6 null", "spin 1 4 4"]
    );
    assert!(folder
        .stdout(&["hist", "lock", "--task=cat"])
        .contains("cannot be narrowed"));
    assert!(folder
        .stdout(&["report", "--focus=lock"])
        .contains("# left out: all paths but those through lock"));
}

#[test]
fn a_hidden_function_leaves_its_time_and_callees_to_its_caller() {
    let folder = Folder::with(&busy());
    let options = ["--hide=lock", "--task=cat", "--on-cpu"];
    assert_eq!(
        folder.folded(&options),
        ["cat;read 3", "cat;read;spin 4", "cat;write 16"]
    );
    assert_eq!(
        folder.folded(&[&options[..], &["--weight=calls"]].concat())[0],
        "cat;read 1"
    );
    assert!(folder
        .stdout(&["report", "--hide=nothing"])
        .contains("none matches nothing"));
}

#[test]
fn a_flat_profile_is_narrowed_by_row() {
    let mut profile = profile(Mode::Count);
    for name in ["vfs_read", "vfs_write", "schedule"] {
        add_hits(&mut profile, 0, function(name), 1);
    }
    let folder = Folder::with(&profile);
    assert_eq!(
        pick(&folder.rows(&["vfs_*", "--hide=*write"]), &["function"]),
        ["vfs_read"]
    );
    folder.assert_error(&["report", "--task=sh"], "--task needs call paths");
    folder.assert_error(
        &["report", "vfs_raed"],
        "no function 'vfs_raed'; it has vfs_read",
    );
}

#[test]
fn the_whole_system_opens_on_what_is_busy() {
    let mut profile = graph(&[
        ("busy;read", 50),
        ("busy;read;[sleep]", 50),
        ("daemon;poll", 1),
        ("daemon;poll;[sleep]", 99),
        ("swapper/0;halt", 90),
        ("swapper/0;halt;handle_softirqs", 4),
        ("swapper/0;halt;handle_softirqs;receive", 6),
    ]);
    profile.info.set(Setting::Filter, "*");
    profile.info.set(Setting::Pids, "");
    let folder = Folder::with(&profile);
    assert_eq!(
        folder.folded(&[]),
        [
            "[softirq];handle_softirqs 4",
            "[softirq];handle_softirqs;receive 6",
            "busy;read 50",
            "busy;read;[sleep] 50",
            "daemon;poll 1",
        ]
    );
    assert!(folder.stdout(&["report"]).contains("(see --idle)"));
    assert_eq!(folder.folded(&["--idle"]).len(), 7);
    assert_eq!(folder.folded(&["--task=daemon"]).len(), 2);

    for (setting, value) in [(Setting::Pids, "7"), (Setting::Filter, "poll")] {
        let mut chosen = profile.clone();
        chosen.info.set(setting, value);
        assert!(Folder::with(&chosen)
            .folded(&[])
            .contains(&"daemon;poll;[sleep] 99".into()));
    }
}

#[test]
fn functions_and_files_go_in_the_same_place() {
    let folder = Folder::with(&graph(&[("t;usual", 1)]));
    folder.write(
        "other",
        bytes_of(&graph(&[
            ("t;main", 1),
            ("t;net/http.Get.isra.0", 2),
            ("t;unrelated", 4),
        ])),
    );
    for verb in [
        &["report"][..],
        &["graph"],
        &["hist"],
        &["flame"],
        &["export", "--format=folded"],
    ] {
        for words in [
            ["other", "main"],
            ["main", "./other"],
            ["other", "net/http.Get*"],
        ] {
            let output = folder.stdout(&[verb, &words].concat());
            assert!(
                !output.contains("unrelated") && !output.contains("usual"),
                "{verb:?} {words:?}"
            );
        }
    }
    assert!(folder.stdout(&["graph", "other"]).contains("unrelated"));
    assert!(!folder
        .stdout(&["diff", "other", "other", "main"])
        .contains("unrelated"));
    folder.assert_error(&["diff", "other", "other", "mian"], "it has main");
    folder.assert_error(&["hist", "other"], "name a function");

    // A program that is named like a function is no profile.
    folder.write("main", "#!/bin/sh");
    assert!(folder
        .stdout(&["graph", "main", "other"])
        .contains("main has 14.29%"));
}

#[test]
fn a_reversed_graph_joins_the_callers_of_a_function() {
    let folder = Folder::with(&busy());
    let svg = folder.stdout(&["flame", "--reverse"]);
    assert!(frames_of(&svg)
        .iter()
        .any(|(title, _)| title.starts_with("lock (66 ns")));
    assert!(
        svg.contains("inverted = false")
            && folder
                .stdout(&["flame", "--icicle"])
                .contains("inverted = true")
    );
}
