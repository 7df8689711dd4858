// SPDX-License-Identifier: MIT

//! `fprof import`.

use crate::support::*;
use std::fs;

const IMPORT: [&str; 4] = ["import", "text", "-o", "profile.fprof"];

#[track_caller]
pub fn import(text: impl AsRef<[u8]>, options: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("text", text);
    folder.stdout(&[&IMPORT, options].concat());
    folder
}

#[track_caller]
pub fn import_file(name: &str, options: &[&str]) -> Folder {
    import(fs::read(data("import").join(name)).unwrap(), options)
}

/// Asserts that `text` gives a message with `words`, and that the old output stays.
#[track_caller]
pub fn assert_refused(text: &str, words: &str) {
    let folder = Folder::with_bytes("precious");
    folder.write("text", text);
    folder.assert_error(&IMPORT, words);
    assert_eq!(folder.read("profile.fprof"), "precious");
}

pub fn samples(folder: &Folder) -> Vec<String> {
    folder.folded(&["--weight", "samples", "--annotate"])
}

fn perf_script() -> String {
    fs::read_to_string(data("perf-script.txt")).unwrap()
}

#[test]
fn folded_stacks_come_back_under_either_weight() {
    let folder = import("main;read_[k] 3\nmain 1\nmain;read_[k] 4\n", &[]);
    assert_eq!(samples(&folder), ["main 1", "main;read_[k] 7"]);
    assert_eq!(folder.folded(&[]), ["main 1", "main;read 7"]);
}

#[test]
fn a_rate_or_a_unit_gives_times() {
    assert_eq!(import("f 3", &["-F", "100"]).folded(&[]), ["f 30000000"]);
    assert_eq!(import("f 1.5", &["--unit", "us"]).folded(&[]), ["f 1500"]);
}

#[test]
fn fractions_keep_their_shares() {
    let rows = import_file("fractional.folded", &[]).rows(&["--top", "2"]);
    assert_eq!(
        pick(&rows, &["function", "self_percent", "self", "unit"]),
        ["work 96.15 12500 thousandths", "idle 3.85 500 thousandths"]
    );
    assert_eq!(
        import("f 2\ng 1e-05", &[]).folded(&[]),
        ["f 2000000", "g 10"]
    );
    assert_eq!(import("f 1.25e+06", &[]).folded(&[]), ["f 1250000"]);
    assert_eq!(import("f 0.5", &["-F", "100"]).folded(&[]), ["f 5000000"]);
}

#[test]
fn flame_graphs_do_not_call_other_weights_nanoseconds() {
    let folder = import("f 3", &[]);
    assert!(folder.stdout(&["flame"]).contains("<title>f (3 samples,"));

    // The later profile is scaled to the earlier one, and so to its unit.
    folder.stdout(&["import", "text", "-F", "100", "-o", "timed"]);
    let svg = |before, after| folder.stdout(&["diff", "--flame", "-", before, after]);
    assert!(svg("profile.fprof", "timed").contains("<title>f (3 samples,"));
    assert!(svg("timed", "profile.fprof").contains("<title>f (30,000,000 ns,"));
}

#[test]
fn times_are_not_announced_as_no_samples() {
    let outcome = import("f 1500", &[]).run(&[&IMPORT[..], &["--unit", "us"]].concat());
    assert!(outcome.stderr.contains("saved 1.50 ms of"), "{outcome:?}");
}

#[test]
fn the_callers_of_a_recursion_have_no_empty_lines() {
    let folder = import("main;f;g;f 3", &[]);
    let lines = folder.table(&["graph", "f", "--callers"]);
    let names: Vec<_> = lines.iter().filter_map(|l| l.rsplit(' ').next()).collect();
    assert_eq!(names, ["Function", "f", "g", "f", "main"]);
}

#[test]
fn names_keep_their_spaces_and_array_types() {
    let folder = import("pool 2;f<[u8; 4]>(x) 5\n[sleep];=1+1 1\n", &[]);
    assert_eq!(
        pick(&folder.rows(&["--sort", "function"]), &["function"]),
        ["=1+1", "f<[u8; 4]>(x)", "pool 2"]
    );
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let of_bpf = ["bpftrace-map.txt", "bcc-multiline.txt"];
    let of_bpf = of_bpf.map(|name| fs::read_to_string(data("import").join(name)).unwrap());
    for clean in [["a;b 3\na;c 4\n".into(), perf_script()], of_bpf].concat() {
        let expected = samples(&import(&clean, &[]));
        let utf16 = format!("\u{feff}{clean}");
        let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(samples(&import(utf16, &[])), expected);
        for saved in [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replace('\t', "        "),
            clean.trim_end().into(),
            clean.replace(' ', "\u{a0}"),
            format!("> > {}", clean.replace('\n', "\n> > ")),
            format!("me@box:~$ cat out | head -n 90\n{clean}\nme@box:~$ "),
        ] {
            assert_eq!(samples(&import(&saved, &[])), expected, "{saved:?}");
        }
    }
}

#[test]
fn perf_samples_keep_their_modules_inlines_and_times() {
    let folder = import(perf_script(), &[]);
    assert_eq!(
        samples(&folder),
        [
            "pool_2;[unknown];libz.so.1+0x4d2;run(std::function<void (int)>) 1",
            "w;main;heavy;inner 2",
            "w;main;read;vfs_read_[k];xfs_file_read_iter_[k] 1",
        ]
    );
    let rows = pick(&folder.rows(&[]), &["function", "module", "self_ns"]);
    for row in [
        "heavy w 4000000",
        "xfs_file_read_iter xfs 2000000",
        "vfs_read vmlinux 0",
        "run(std::function<void (int)>) my app 2000000",
    ] {
        assert!(rows.contains(&row.into()), "{row} in {rows:?}");
    }
    let by_line = folder.folded(&["--key", "srcline"]).concat();
    assert!(by_line.contains("heavy (w.c:6);inner (w.c:5) 2000000"));
    assert!(folder.stdout(&["report"]).contains("sampled at 500 Hz"));
}

#[test]
fn perf_events_are_not_mixed() {
    let folder = import(perf_script(), &["--event", "sched:sched_switch"]);
    assert_eq!(samples(&folder), ["w;schedule_[k] 1"]);
    let arguments = [&IMPORT[..], &["--event", "cycles"]].concat();
    folder.assert_error(&arguments, "one of: cpu-clock, sched:sched_switch");
}

#[test]
fn perf_can_print_other_fields() {
    for (text, path) in [
        (
            "    dd 7 1.5: 9 cycles:u:  ffffffff81000010 f+0x10 ([kernel.kallsyms])",
            "dd;f_[k] 1",
        ),
        ("w 14789 \n\t11ed f\n\t1090 main\n", "w;main;f 1"),
        ("\n\t11ed f\n\t1090 main\n", "[unknown];main;f 1"),
        (
            "w 7 1.5: cycles:\n\t11 f (/w)\n 0x11/0x22/P/-/-/9 \n",
            "w;f 1",
        ),
    ] {
        assert_eq!(samples(&import(text, &[])), [path], "{text}");
    }
}

#[test]
fn bad_text_is_refused_and_the_old_output_stays() {
    for (text, words) in [
        ("", "no stacks found"),
        ("Dear reader,\n", "no stacks found"),
        ("a;b 1\na;c\n", "line 2, 'a;c': the stack has no weight"),
        ("a;b 1,234\n", "'1,234' is no weight"),
        ("a;b -1\n", "'-1' is no weight"),
        ("a;b 1.234\na;c 567\n", "may group thousands"),
        ("Results\nKernel 6\ncpus 4\n", "give --format folded"),
        ("{\"type\": \"map\", \"n\": 4\n", "this is JSON"),
        ("# Samples: 4K of event 'cycles'\n", "`perf report`"),
        ("  Function   Hit\n  f   3\n", "`fprof report`"),
        ("a;b 99999999999999999999\n", "64 bits"),
        ("a;b 1 2\na;c 3 4\n", "two weights"),
        ("PERFILE2\0", "perf script -i FILE"),
    ] {
        assert_refused(text, words);
    }
}
