// SPDX-License-Identifier: MIT

//! `fprof import` of what bpftrace and bcc print.

use crate::import::{assert_refused, import, import_file, samples};

const READ: &str = "do_syscall_64_[k];ksys_read_[k];vfs_read_[k] 40";
const WRITE: &str = "do_syscall_64_[k];ksys_write_[k];vfs_write_[k] 2";

#[test]
fn a_map_of_stacks() {
    let folder = import_file("bpftrace-map.txt", &[]);
    assert_eq!(samples(&folder), [READ, WRITE]);
}

/// The file is from bpftrace 0.23, which could not name the frames of its own program.
#[test]
fn keys_have_their_parts_in_any_order() {
    let kernel = "handshake_exit_[k];handshake_exit_[k]";
    let (one, two) = ("[unknown]", "[unknown];[unknown]");
    for (map, paths) in [
        (
            "@cuk",
            [
                format!("dd;{two};{kernel} 21"),
                format!("dd;{one};{kernel} 280"),
            ],
        ),
        (
            "ku",
            [
                format!("dd;{two};{kernel} 3"),
                format!("dd;{one};{kernel} 40"),
            ],
        ),
        (
            "@perf",
            [format!("{two};{kernel} 3"), format!("{one};{kernel} 40")],
        ),
    ] {
        let folder = import_file("bpftrace-keys.txt", &["--event", map]);
        assert_eq!(samples(&folder), paths, "{map}");
    }
    let raw = import_file("bpftrace-keys.txt", &["--event", "@raw"]);
    assert_eq!(samples(&raw), ["[unknown]_[k];[unknown]_[k] 43"]);
    let words = "no stacks in @h; give --event one of: @cuk, @e, @k, @ku, @perf, @raw, @t";
    raw.assert_error(&["import", "text", "-e", "@h", "-o", "out"], words);
}

#[test]
fn an_entry_with_empty_stacks_counts() {
    let text = "@[, , a, b]: 3\n@[\n    schedule+4\n    ret_from_fork+9\n, \n, kswapd0]: 5\n";
    assert_eq!(
        samples(&import(text, &[])),
        ["a, b 3", "kswapd0;ret_from_fork_[k];schedule_[k] 5"]
    );
}

#[test]
fn a_map_that_is_printed_twice_gets_a_note() {
    let folder = import("@[\n    f+1\n]: 2\n".repeat(2), &[]);
    assert_eq!(samples(&folder), ["f 4"]);
    let outcome = folder.run(&["import", "text", "-o", "out"]);
    assert!(outcome.stderr.contains("more than once"), "{outcome:?}");
}

#[test]
fn bcc_gives_its_rate_or_its_unit() {
    let folder = import_file("bcc-multiline.txt", &[]);
    assert_eq!(
        samples(&folder),
        [READ, WRITE].map(|path| format!("app;{path}"))
    );
    assert!(folder.stdout(&["report"]).contains("sampled at 49 Hz"));

    let title = "Tracing off-CPU time (us) of all threads by kernel stack for 1 secs.\n";
    let asleep = import(
        format!("{title}\n    schedule\n    -   a b (7)\n        12\n"),
        &[],
    );
    assert_eq!(asleep.folded(&["--annotate"]), ["a b;schedule_[k] 12000"]);

    let untitled = import_file("libbpf-offcputime.txt", &["--unit", "us"]).folded(&["--idle"]);
    assert_eq!(untitled.len(), 3);
    assert!(untitled[1].starts_with("rcu_preempt;schedule;") && untitled[1].ends_with(" 23809000"));
}

#[test]
fn bcc_has_user_frames_below_the_kernels() {
    for (text, path) in [
        (
            "    f\n    --\n    main\n    -  w (7)\n        3\n",
            "w;main;f_[k] 3",
        ),
        (
            "  f+0x1\n  el0t_64_sync\n  read\n    w [7]\n    3\n",
            "w;read;el0t_64_sync_[k];f_[k] 3",
        ),
        (
            "  ffffffff81000010 f\n  401136           main\n    3\n",
            "main;f_[k] 3",
        ),
    ] {
        assert_eq!(samples(&import(text, &[])), [path], "{text}");
    }
}

#[test]
fn what_is_no_count_of_a_stack_is_refused() {
    for (text, words) in [
        ("@[\n    f+1\n]: count 4, average 5, total 20\n", "stats()"),
        ("@[dd]: 4\n", "no map has stacks"),
        ("@[\n    f+1\n]: 4\n@[\n    g+1\n]: -4\n", "negative"),
        ("@[\n    f+1\n]: 4\n@[\n    g+1\n", "not cut"),
        (
            "@[\n    main+1\n, \n    main+2\n]: 4\n",
            "several stacks of one kind",
        ),
        ("    f\n        3\n\n    g\n", "no count"),
        (
            "    waker:  a\n    f\n    target: b\n        3\n",
            "fold them with -f",
        ),
    ] {
        assert_refused(text, words);
    }
}
