// SPDX-License-Identifier: MIT

//! The single calls that a run kept.

use crate::support::*;
use fprof::model::kept::{self, Reason::*};
use fprof::model::{self, Cpus, Mode, Profile, Setting, SymbolKind};
use fprof_profile::snapshot::{self as format, KeptCall, Kind, Writer};
use serde_json::{json, Value};
use zerocopy::IntoBytes;

fn calls(folder: &Folder, options: &[&str]) -> Vec<Value> {
    let arguments = [&["calls", "--format", "json"], options].concat();
    serde_json::from_str(&folder.stdout(&arguments)).unwrap()
}

fn only(script: &str) -> Folder {
    let mut profile = profile(Mode::Graph);
    keep(&mut profile, Slowest, 0, script);
    Folder::with(&profile)
}

/// Returns the lines of the first call's events, from the durations on.
fn events(folder: &Folder, options: &[&str]) -> Vec<String> {
    let lines = folder.table(&[&["calls"], options].concat()).into_iter();
    let lines = lines.skip_while(|line| !line.ends_with("Duration  Function"));
    lines.skip(1).map(|line| line[13..].into()).collect()
}

/// 3,000 calls that take a lock and copy a page in 1 us, and one of each kind that is slow.
fn odd_calls(mode: Mode) -> Profile {
    let mut profile = profile(mode);
    profile.info.set(Setting::Below, "read\n");
    let scripts = [
        "read 51000\n lock 100\n copy 50700\n  fault 50000\n   alloc 45000",
        "read 901000\n lock 900100\n  slowpath 900000\n   schedule 899000\n    [sleep] 898000\n copy 700",
        &format!("read 70300\n lock 100{}", "\n copy 700".repeat(100)),
    ];
    for (began_ns, script) in (1..).zip(scripts) {
        keep(&mut profile, Slowest, began_ns * 1_000_000, script);
    }
    let paths = [
        ("t;read", 3003, 3003 * 200),
        ("t;read;lock", 3003, 3003 * 100),
        ("t;read;lock;slowpath", 1, 1000),
        ("t;read;lock;slowpath;schedule", 1, 1000),
        ("t;read;lock;slowpath;schedule;[sleep]", 1, 898_000),
        ("t;read;copy", 3102, 3102 * 700),
        ("t;read;copy;fault", 1, 5000),
        ("t;read;copy;fault;alloc", 1, 45_000),
    ];
    for (path, hits, self_ns) in paths {
        let below = paths.iter().filter(|other| other.0.starts_with(path));
        let mut frames = frames(path);
        if mode == Mode::Graph {
            add_path(&mut profile, &frames, hits, self_ns);
        }
        if let Some(function) = frames.pop().filter(|frame| frame.is_code()) {
            let total = below.map(|other| other.2).sum();
            add_call(&mut profile, 0, function.clone(), total, self_ns);
            add_hits(&mut profile, 0, function, hits - 1);
        }
    }
    profile
}

#[test]
fn a_call_reads_from_its_cause_to_its_events() {
    let mut profile = odd_calls(Mode::Graph);
    let values = [
        ("file", None),
        ("count", Some("64")),
        ("return", Some("64")),
    ];
    profile.kept[1]
        .values
        .extend(values.map(|(name, text)| kept::Value {
            name: name.into(),
            text: text.map(String::from),
        }));
    assert_eq!(
        Folder::with(&profile).table(&["calls", "-n1"])[1..],
        [
            "1. 901 us in read(file=<hidden>, count=64) = 64",
            "  Unlike the typical call (1.00 us, the mean of 3,000 others):",
            "      Extra    Calls  Typical  Where",
            "    +900 us        1        0  slowpath (in lock) > schedule > [sleep]",
            "  Task t-7, thread 8, on CPU 1, at 1970-01-01T00:00:00.002000Z",
            "  Called from entry",
            "",
            "      Start  Duration  Function",
            "       0 ns    901 us  read() {",
            "       0 ns    900 us    lock() {",
            "       0 ns    900 us      slowpath() {",
            "       0 ns    899 us        schedule() {",
            "       0 ns    898 us          [sleep]",
            "                             }",
            "                           }",
            "                         }",
            "     900 us    700 ns    copy();",
            "                       }",
        ]
    );
}

#[test]
fn a_lock_a_size_and_a_fault_are_each_named_alone() {
    for mode in [Mode::Graph, Mode::Time] {
        let calls = calls(&Folder::with(&odd_calls(mode)), &[]);
        let causes = calls.iter().map(|call| call["unusual"].as_array().unwrap());
        assert_eq!(
            Vec::from_iter(causes.map(|causes| pick(causes, &["path", "calls"]).join(" and "))),
            [
                r#"["slowpath","schedule","[sleep]"] 1"#,
                r#"["copy"] 100"#,
                r#"["fault","alloc"] 1"#
            ]
        );
    }
}

#[test]
fn time_without_extra_calls_is_the_functions_own() {
    let mut profile = graph(&[("t;other", 10_000_000)]);
    add_path(&mut profile, &frames("t;read"), 101, 101 * 100);
    add_path(&mut profile, &frames("t;read;zero"), 101, 100 * 50 + 9050);
    keep(&mut profile, Slowest, 0, "read 9150\n zero 9050");
    let text = Folder::with(&profile).stdout(&["calls"]);
    assert!(text.contains("(150 ns, the mean of 100 others)"), "{text}");
    assert!(
        text.contains("+9.00 us        1     1.00  zero itself (in read)"),
        "{text}"
    );
    profile.kept[0].lost = 1;
    let text = Folder::with(&profile).stdout(&["calls"]);
    assert!(
        text.contains("zero, with the calls that were lost"),
        "{text}"
    );
    assert!(only("f 5").stdout(&["calls"]).contains("no other calls"));
}

#[test]
fn a_longer_loop_is_named_even_if_its_calls_take_no_time() {
    let mut profile = profile(Mode::Graph);
    add_path(&mut profile, &frames("t;copy"), 11, 10 * 100 + 5000);
    add_path(&mut profile, &frames("t;copy;page"), 10 + 50, 0);
    keep(
        &mut profile,
        Slowest,
        0,
        &format!("copy 5000{}", "\n page 0".repeat(50)),
    );
    let causes = &calls(&Folder::with(&profile), &[])[0]["unusual"];
    assert_eq!(
        pick(
            causes.as_array().unwrap(),
            &["path", "calls", "typical_calls"]
        ),
        [r#"["copy"] 1 1.0"#, r#"["page"] 50 1.0"#]
    );
}

#[test]
fn a_usual_sleep_is_no_finding_whoever_ends_it() {
    let mut profile = profile(Mode::Graph);
    add_path(&mut profile, &frames("t;sync"), 11, 10 * 100 + 2100);
    add_path(&mut profile, &frames("t;sync;[sleep]"), 11, 0);
    add_path(
        &mut profile,
        &frames("t;sync;[sleep];[disk];wake"),
        0,
        11 * 9000,
    );
    keep(&mut profile, Slowest, 0, "sync 11100\n [sleep] 9000");
    let causes = &calls(&Folder::with(&profile), &[])[0]["unusual"];
    assert_eq!(
        pick(causes.as_array().unwrap(), &["path", "extra_ns"]),
        [r#"["sync"] 2000"#]
    );
}

#[test]
fn events_lie_within_their_callers() {
    let mut profile = profile(Mode::Graph);
    let script =
        "f 1000\n switch 900\n  save 30\n   [sleep] 800\n  finish 20\n short 2\n  irq! 60\n   a 9";
    for event in &mut keep(&mut profile, Slowest, 0, script).events {
        event.start_ns += 25 * u64::from(event.depth);
    }
    let events = &calls(&Folder::with(&profile), &[])[0]["events"];
    assert_eq!(
        pick(events.as_array().unwrap(), &["function", "depth", "start_ns"]).join(", "),
        "f 0 0, switch 1 25, save 2 50, [sleep] 2 80, finish 2 880, short 1 925, irq 1 940, a 2 975"
    );
}

#[test]
fn loops_fold_and_their_times_add_up() {
    let round = "\n get 30\n  find 5\n  find 5\n put 10";
    let folder = only(&format!(
        "f 900{}\n get 30\n  find 5 2\n tick! 7",
        round.repeat(3)
    ));
    assert_eq!(
        events(&folder, &[]),
        [
            "  900 ns  f() {",
            "  120 ns    3 times {",
            "   90 ns      get() {",
            "   30 ns        find();  /* 2 times */",
            "              }",
            "   30 ns      put();",
            "            }",
            "   30 ns    get() {",
            "    5 ns      find();  /* = -ENOENT */",
            "            }",
            "    7 ns    tick();  /* interrupt */",
            "          }",
        ]
    );
    assert_eq!(events(&folder, &["--no-fold"]).len(), 3 * 5 + 6);
    assert_eq!(events(&folder, &["--depth=1"]), ["  900 ns  f();"]);
    let leftovers = only("f 90\n g? 10 1\n g? 20 2");
    assert_eq!(
        events(&leftovers, &[])[1],
        "   30 ns    g();  /* 2 times */"
    );
    let unlike = only("f 90\n g 10\n  a 1\n g 20\n  b 1");
    assert_eq!(
        events(&unlike, &["--depth=2"])[1],
        "   30 ns    g();  /* 2 times */"
    );
}

#[test]
fn an_error_began_where_it_was_first_returned_and_not_got_over() {
    let cases = [
        ("f 9 22\n a 5 22\n  b 2 22\n  log. 1", "b false"),
        ("f 9 22\n a 2 22\n put. 1\n pass_on 1 22", "a false"),
        (
            "f 9 2\n optional 2 2\n works 1\n needed 1 2",
            "needed false",
        ),
        ("f 9 2\n works 5\n  optional 2 2", "f false"),
        ("f 9 22\n other 5 34", "f false"),
        ("f 9 11\n irq! 1 11\n a 1 11", "a false"),
        ("f 9 22\n a? 5 22\n  b 2 22", "b true"),
        ("f 9\n a 5 22", "null false"),
    ];
    for (script, origin) in cases {
        let found = pick(
            &calls(&only(script), &[]),
            &["error_origin", "error_is_guess"],
        );
        assert_eq!(found, [origin], "{script}");
    }

    let text = only("f 9 519\n a 1\n  b? 1 519\n a 1 519\n  b? 1 519").stdout(&["calls"]);
    assert!(
        text.contains("ENOPARAM began in b, below f > a; that is a guess"),
        "{text}"
    );
    assert_eq!(
        text.matches("= -ENOPARAM?, the error began here").count(),
        1
    );
}

#[test]
fn merges_keep_the_slowest_and_the_last_of_all_in_any_order() {
    let folder = Folder::new();
    let runs = [
        ("a", 3, [10, 50]),
        ("b", 2, [60, 20]),
        ("c", 0, [0, 0]),
        ("d", 3, [30, 40]),
    ];
    for (name, count, durations) in runs {
        let mut profile = profile(Mode::Graph);
        for ns in durations.into_iter().filter(|_| count > 0) {
            keep(&mut profile, Slowest, ns, &format!("{name} {ns}"));
            keep(&mut profile, Failed, 1000 - ns, &format!("{name} {ns} 2"));
        }
        profile.info.set(Setting::KeepSlowest, count);
        profile.info.set(Setting::KeepFailed, count);
        profile.info.set(model::info::SKIPPED_TIME_NS, 5);
        folder.write(name, bytes_of(&profile));
    }
    folder.stdout(&["merge", "-o", "profile.fprof", "a", "b", "c", "d"]);
    assert_eq!(
        pick(&calls(&folder, &[]), &["function", "duration_ns"]),
        ["b 60", "a 50", "a 10", "b 20"]
    );
    folder.stdout(&["merge", "-o", "part", "d", "c", "a"]);
    folder.stdout(&["merge", "-o", "other", "b", "part"]);
    let [sum, other] = ["profile.fprof", "other"].map(|f| std::fs::read(folder.path(f)).unwrap());
    assert!(sum == other);
    let info = model::load(&sum, Cpus::Merged).unwrap().info;
    assert_eq!(info.number(model::info::SKIPPED_TIME_NS), Some(20));
}

#[test]
fn a_call_that_is_slow_and_failed_shows_once() {
    let mut profile = profile(Mode::Time);
    keep(&mut profile, Failed, 5, "f 9 2");
    keep(&mut profile, Slowest, 5, "f 9 2");
    let calls = calls(&Folder::with(&profile), &[]);
    assert_eq!(pick(&calls, &["reasons"]), [r#"["slowest","failed"]"#]);
}

#[test]
fn narrowing_chooses_whole_calls_and_hides_within_them() {
    for mode in [Mode::Graph, Mode::Time] {
        let mut profile = odd_calls(mode);
        profile.kept[2].task = profile.symbols.intern(task("large"));
        let folder = Folder::with(&profile);
        let durations = |options: &[&str]| pick(&calls(&folder, options), &["duration_ns"]);
        assert_eq!(durations(&["--focus", "entry"]).len(), 3);
        assert_eq!(durations(&["--task", "large"]), ["70300"]);
        assert_eq!(durations(&["--on-cpu"]), ["3000", "70300", "51000"]);
        let focused = calls(&folder, &["fault"]);
        assert_eq!(focused, calls(&folder, &[])[2..]);

        let hidden = &calls(&folder, &["--hide", "lock", "--hide", "[sleep]"])[0]["events"];
        assert_eq!(
            pick(
                hidden.as_array().unwrap(),
                &["function", "depth", "start_ns", "duration_ns"]
            ),
            [
                "read 0 0 3000",
                "slowpath 1 0 2000",
                "schedule 2 0 1000",
                "copy 1 2100 700"
            ]
        );
    }
}

/// Returns what the module would write for one call with these depths and flags.
fn snapshot(registers: [u64; 7], events: &[(u32, u32)]) -> Vec<u8> {
    let call = KeptCall {
        reason: KeptCall::SLOWEST.into(),
        lost: 3.into(),
        values: registers.map(Into::into),
        hidden: 1.into(),
        ..KeptCall::default()
    };
    let events = events.iter().map(|(depth, flags)| format::Event {
        depth: (*depth).into(),
        flags: (*flags).into(),
        ..Default::default()
    });
    let payload = [call.as_bytes(), Vec::from_iter(events).as_bytes()].concat();
    let symbols = [format::Symbol::new(SymbolKind::Function)];
    let mut bytes = Vec::new();
    let mut writer =
        Writer::new(|part: &[u8]| std::io::Write::write_all(&mut bytes, part)).unwrap();
    writer.section(Kind::Info, 0, b"").unwrap();
    writer.section(Kind::Strings, 0, b"").unwrap();
    writer.section(Kind::Symbols, 0, &symbols).unwrap();
    writer.section(Kind::Kept, 0, &payload).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn of_registers_without_types_only_small_numbers_are_saved() {
    let half = 0x8123_4567;
    let folder = Folder::with_bytes(snapshot(
        [0, half, 4096, half << 32, half, half, 7],
        &[(0, 0)],
    ));
    folder.stdout(&["merge", "-o", "saved", "profile.fprof"]);
    let saved = std::fs::read(folder.path("saved")).unwrap();
    assert!(!saved
        .windows(4)
        .any(|bytes| bytes == (half as u32).to_le_bytes()));
    let text = folder.stdout(&["calls", "saved"]);
    assert!(
        text.contains("(arg3=4096) = 7") && text.contains("a guess"),
        "{text}"
    );
    assert!(
        text.contains("3 later calls and waits had no room"),
        "{text}"
    );
}

#[test]
fn depths_that_skip_and_calls_without_a_return_are_shown() {
    let (caller, open) = (format::Event::CALLER, format::Event::OPEN);
    let entries = [
        (0, caller),
        (0, 0),
        (3, open),
        (7, 0),
        (5, 0),
        (1, 0),
        (0, 0),
    ];
    let calls = calls(&Folder::with_bytes(snapshot([0; 7], &entries)), &[]);
    assert_eq!(
        pick(
            calls[0]["events"].as_array().unwrap(),
            &["depth", "duration_ns"]
        ),
        ["0 0", "1 null", "2 0", "2 0", "1 0", "1 0"]
    );
    Folder::with_bytes(snapshot([0; 7], &[(0, caller)])).assert_error(&["calls"], "damaged");
}

#[test]
fn a_very_deep_call_takes_neither_stack_nor_wide_lines() {
    let entries = Vec::from_iter((0..50_000).map(|depth| (depth, 0)));
    let lines = Folder::with_bytes(snapshot([0; 7], &entries)).table(&["calls"]);
    assert!(lines.len() > 99_999 && lines.iter().all(|line| line.len() < 200));
}

#[test]
fn the_time_line_nests_and_keeps_overlapping_calls_apart() {
    let mut profile = profile(Mode::Graph);
    keep(
        &mut profile,
        Failed,
        5000,
        "f 2000 2\n a 0\n  b 0\n c 1000 2",
    );
    keep(&mut profile, Slowest, 6000, "g 500");
    keep(&mut profile, Slowest, 9000, "h 500");
    let trace = Folder::with(&profile).stdout(&["export", "--format", "chrome"]);
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let mut records = trace["traceEvents"].as_array().unwrap().clone();
    assert_eq!(records[1]["args"], json!({ "name": "t" }));
    records.retain(|record| record["ph"] != "M");
    assert_eq!(
        pick(&records, &["ph", "name", "tid", "ts"]).join(", "),
        "B f 8 0.0, B a 8 0.001, B b 8 0.002, E b 8 0.003, E a 8 0.004, B c 8 0.005, E c 8 1.0, \
         E f 8 2.0, B g 4194305 1.0, E g 4194305 1.5, B h 8 4.0, E h 8 4.5"
    );
    assert_eq!(records[6]["args"]["error"], "ENOENT");
    assert_eq!(records[7]["args"]["error_origin"], "c");
}

#[test]
fn a_profile_without_calls_says_why() {
    let mut profile = graph(&[("t;f", 5)]);
    for verb in [&["calls"][..], &["export", "--format", "chrome"]] {
        Folder::with(&profile).assert_error(verb, "record with --slowest");
    }
    profile.info.set(Setting::KeepFailed, 3);
    assert!(Folder::with(&profile)
        .stdout(&["calls"])
        .contains("none failed"));
    assert!(calls(&Folder::with(&profile), &[]).is_empty());
}

#[test]
fn one_call_in_500_shows_in_the_highest_percentile_alone() {
    let mut profile = profile(Mode::Time);
    for index in 0..1000 {
        let ns = if index < 2 { 7 } else { 3 };
        add_call(&mut profile, 0, function("f"), ns, ns);
    }
    let rows = Folder::with(&profile).rows(&["--sort", "p99.9"]);
    assert_eq!(pick(&rows, &["p99_ns", "p999_ns"]), ["3 7"]);
}
