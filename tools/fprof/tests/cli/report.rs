// SPDX-License-Identifier: MIT

//! `fprof report` and `fprof hist` on exact profiles.

use crate::support::*;
use fprof::model::{info, Mode, Profile, Setting, Symbol};
use std::io::Read;

/// Calls of 1, 2 and 3 us spread over two CPUs, and two other functions.
fn timed() -> Profile {
    let mut profile = profile(Mode::Time);
    for (cpu, ns) in [(0, 1_000), (0, 2_000), (1, 3_000)] {
        add_call(&mut profile, cpu, function("vfs_read"), ns, ns / 2);
    }
    add_call(
        &mut profile,
        1,
        in_module("xfs_iget", "xfs"),
        7_000_000,
        1_000,
    );
    add_call(&mut profile, 1, in_module("xfs_ilock", "xfs"), 4_000, 4_000);
    profile
}

#[test]
fn the_table_merges_cpus_and_has_readable_units() {
    assert_eq!(
        Folder::with(&timed()).table(&["report"]),
        [
            "Function         Hits    Total     Self      Avg      Min      Max   Stddev      p50      p90      p99    p99.9",
            "xfs_iget [xfs]      1  7.00 ms  1.00 us  7.00 ms  7.00 ms  7.00 ms     0 ns  7.00 ms  7.00 ms  7.00 ms  7.00 ms",
            "vfs_read            3  6.00 us  3.00 us  2.00 us  1.00 us  3.00 us  1.00 us  1.92 us  2.82 us  2.82 us  2.82 us",
            "xfs_ilock [xfs]     1  4.00 us  4.00 us  4.00 us  4.00 us  4.00 us     0 ns  4.00 us  4.00 us  4.00 us  4.00 us",
        ]
    );
}

#[test]
fn csv_holds_only_data_in_nanoseconds() {
    let outcome = Folder::with(&timed()).run(&["report", "--format=csv", "--sort=hits", "--top=1"]);
    assert_eq!(
        outcome.stdout,
        "function,module,hits,total_ns,self_ns,avg_ns,min_ns,max_ns,stddev_ns,p50_ns,p90_ns,p99_ns,finished,off_cpu_ns,open,uncertain,p999_ns\n\
         vfs_read,vmlinux,3,6000,3000,2000,1000,3000,1000,1919,2815,2815,3,,0,,2815\n"
    );
    assert!(
        outcome.stderr.contains("lost: nothing") && outcome.stderr.contains("leaves out 2 rows")
    );
}

#[test]
fn later_sort_keys_break_ties() {
    let folder = Folder::with(&timed());
    let order = |keys| pick(&folder.rows(&["--sort", keys]), &["function"]);
    assert_eq!(order("hits,self"), ["vfs_read", "xfs_ilock", "xfs_iget"]);
    assert_eq!(order("hits,max_ns"), ["vfs_read", "xfs_iget", "xfs_ilock"]);
    assert_eq!(order("function"), ["vfs_read", "xfs_iget", "xfs_ilock"]);
}

#[test]
fn each_cpu_has_its_own_top() {
    let rows = Folder::with(&timed()).rows(&["--per-cpu", "--top", "1", "--sort", "hits,min"]);
    assert_eq!(
        pick(&rows, &["cpu", "function", "hits"]),
        ["0 vfs_read 2", "1 xfs_iget 1"]
    );
}

#[test]
fn a_module_adds_up_its_functions() {
    let rows = Folder::with(&timed()).rows(&["--by", "module"]);
    assert_eq!(
        pick(&rows, &["module", "hits", "self_ns"]),
        ["xfs 2 5000", "vmlinux 3 3000"]
    );
}

#[test]
fn long_calls_do_not_wrap_the_deviation() {
    let mut profile = profile(Mode::Time);
    add_call(&mut profile, 0, function("f"), 1_000_000_000, 0);
    add_call(&mut profile, 1, function("f"), 7_000_000_000, 0);
    assert_eq!(
        pick(&Folder::with(&profile).rows(&[]), &["stddev_ns"]),
        ["4242640687"]
    );
}

#[test]
fn a_running_call_is_a_hit_and_not_in_the_average() {
    let mut profile = profile(Mode::Time);
    add_call(&mut profile, 0, function("f"), 10_000_000, 0);
    for name in ["f", "never_returned"] {
        add_hits(&mut profile, 1, function(name), 1);
    }
    let rows = Folder::with(&profile).rows(&[]);
    assert_eq!(
        pick(&rows, &["hits", "finished", "avg_ns"]),
        ["2 1 10000000", "1 0 null"]
    );
}

#[test]
fn counts_have_no_times() {
    let mut profile = profile(Mode::Count);
    add_hits(&mut profile, 0, function("f"), 1_234_567);
    let folder = Folder::with(&profile);
    assert_eq!(
        folder.table(&["report"]),
        ["Function       Hits", "f         1,234,567"]
    );
    assert_eq!(
        pick(&folder.rows(&[]), &["hits", "total_ns"]),
        ["1234567 null"]
    );
    folder.assert_error(&["hist", "f"], "no histograms");
    folder.assert_error(&["graph"], "record with -m graph");
}

#[test]
fn functions_of_one_name_are_told_apart() {
    let mut profile = profile(Mode::Time);
    let namesakes = [
        Symbol {
            twin: 1,
            ..function("show")
        },
        Symbol {
            twin: 2,
            ..function("show")
        },
        in_module("show", "xfs"),
        function("_ZN6kernel4sync4lock17h0123456789abcdefE"),
        function("_ZN6kernel4sync4lock17hfedcba9876543210E"),
        function("_RNvNtCs1234_6kernel5print11call_printk"),
    ];
    for (symbol, ns) in namesakes.into_iter().zip((1..10).rev()) {
        add_call(&mut profile, 0, symbol, ns, ns);
    }
    let folder = Folder::with(&profile);
    assert_eq!(
        pick(&folder.rows(&[]), &["function", "module"]),
        [
            "show#1 vmlinux",
            "show#2 vmlinux",
            "show xfs",
            "kernel::sync::lock#1 vmlinux",
            "kernel::sync::lock#2 vmlinux",
            "kernel::print::call_printk vmlinux",
        ]
    );
    let histograms = |name| folder.stdout(&["hist", name]).matches("Below").count();
    assert_eq!(
        ["show", "show#2", "show [xfs]", "kernel::*"].map(histograms),
        [3, 1, 1, 3]
    );
}

#[test]
fn the_advice_for_a_loss_fits_the_run() {
    let advice = |keys: &[(&str, u64)]| {
        let mut profile = graph(&[("sh;a", 600)]);
        profile.info.set(Setting::BufferKb, 0);
        for (key, value) in keys {
            profile.info.set(key, value);
        }
        let stdout = Folder::with(&profile).stdout(&["report"]);
        let line = stdout.lines().find(|line| line.starts_with("# lost"));
        line.unwrap().to_owned()
    };
    for loss in fprof_profile::loss::Loss::ALL {
        let line = advice(&[(loss.key(), 1)]);
        assert!(
            !line.contains("leave out") && !line.contains("raise"),
            "{line}"
        );
    }
    for (keys, remedy) in [
        (
            [("lost_no_frames", 1), ("buffer_kb", 64)],
            "leave out --buffer-kb",
        ),
        ([("lost_no_frames", 1), ("buffer_kb", 0)], "-m count"),
        ([("lost_paths", 1), ("buffer_kb", 64)], "--buffer-kb 256"),
        ([("lost_paths", 1), ("buffer_kb", 1 << 20)], "profile less"),
        (
            [("lost_samples", 1), ("cpu_memory_kb", 9000)],
            "--buffer-kb 36000",
        ),
        ([("lost_throttled", 1), ("sample_hz", 997)], "-F 499"),
    ] {
        assert!(advice(&keys).contains(remedy), "{}", advice(&keys));
    }
}

#[test]
fn losses_and_overhead_are_stated() {
    let mut profile = graph(&[("sh;a", 600), ("sh;a;b", 400)]);
    assert!(Folder::with(&profile)
        .stdout(&["report"])
        .contains("# overhead: unknown"));

    profile.info.set("lost_table_full", 12);
    profile.info.set(info::CALL_COST_NS, 100);
    for verb in [&["report"][..], &["graph"], &["hist", "a"]] {
        let stdout = Folder::with(&profile).stdout(verb);
        assert!(
            stdout.contains("# lost: 12 calls without room in the table"),
            "{stdout}"
        );
        assert!(
            stdout
                .contains("# overhead: unknown slowdown, at about 100 ns per call; times include"),
            "{stdout}"
        );
    }
}

#[test]
fn a_histogram_has_a_bar_per_bucket() {
    let mut profile = profile(Mode::Time);
    for ns in [1_100, 1_100, 1_600, 900_000] {
        add_call(&mut profile, 0, function("vfs_read"), ns, ns);
    }
    let folder = Folder::with(&profile);
    assert_eq!(
        folder.table(&["hist", "vfs_read"])[4..],
        [
            "   From      Below  Calls    Share",
            "1.02 us .. 1.28 us      2   50.00%  ##################################################",
            "1.28 us .. 1.54 us      0    0.00%",
            "1.54 us .. 1.79 us      1   25.00%  #########################",
            "1.79 us ..  786 us      0    0.00%",
            " 786 us ..  918 us      1   25.00%  #########################",
        ]
    );
    folder.assert_error(&["hist", "read"], "no function 'read'; it has vfs_read");
}

#[test]
fn a_reader_that_leaves_early_causes_no_complaint() {
    let mut profile = profile(Mode::Time);
    for index in 0..5_000 {
        add_call(
            &mut profile,
            0,
            function(&format!("function_{index}")),
            index,
            index,
        );
    }
    let folder = Folder::with(&profile);
    for format in ["table", "csv", "json"] {
        let mut command = folder.command(&["report", "--format", format]);
        let piped = std::process::Stdio::piped;
        let mut child = command.stdout(piped()).stderr(piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{format}: {output:?}");
    }
}
