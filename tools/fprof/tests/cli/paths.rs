// SPDX-License-Identifier: MIT

//! Snapshots of `paths` mode, as the module writes them.

use crate::export::{export, PATH_FORMATS};
use crate::readers;
use crate::support::*;
use fprof::model::{info, Mode, Profile, Setting, Symbol, SymbolKind};

const MS: u64 = 1_000_000;

/// Turns `task;.user;entry;place+8` into the symbols of a sample.
pub fn sample(path: &str) -> Vec<Symbol> {
    let convert = |symbol: Symbol| match symbol.name.strip_prefix('.') {
        Some(name) => Symbol {
            module: "/bin/app".into(),
            ..Symbol::new(SymbolKind::UserCode, name)
        },
        None if symbol.is_code() => {
            let (name, offset) = symbol.name.split_once('+').unwrap_or((&symbol.name, "4"));
            Symbol {
                offset: offset.parse().unwrap(),
                ..Symbol::new(SymbolKind::KernelCode, name)
            }
        }
        None => symbol,
    };
    frames(path).into_iter().map(convert).collect()
}

/// 200 ms on the CPU, of which 30 in hooks and 20 in the sampler, and 507 ms off it.
fn snapshot(overhead: &str) -> Profile {
    let mut profile = profile(Mode::Paths);
    for (path, calls) in [
        ("app;read", 10),
        ("app;read;copy", 20),
        ("app;read;copy;lock", 40),
    ] {
        add_path(&mut profile, &frames(path), calls, 0);
        add_hits(&mut profile, 0, frames(path).pop().unwrap(), calls);
    }
    add_path(&mut profile, &frames("app;read;[sleep]"), 2, 500 * MS);
    add_path(&mut profile, &frames("app;read;[open]"), 1, 0);
    add_path(&mut profile, &frames("app;[preempted]"), 1, 7 * MS);
    for (path, samples, ms) in [
        ("app;.main", 60, 60),
        ("app;.main;do_syscall+9", 15, 15),
        ("app;.main;read;read+16", 20, 20),
        ("app;.main;read;copy;lock;read+32", 10, 10),
        ("app;.main;read;copy;memcpy+8", 42, 42),
        ("app;.main;read;copy;lock;lock+8", 3, 3),
        ("app;[rust_fprof]", 30, 50),
    ] {
        add_to_tree(&mut profile, &sample(path), true, samples, ms * MS);
    }
    profile.info.set(Setting::Overhead, overhead);
    profile.info.set(Setting::SampleHz, 0);
    profile.info.set(Setting::Pids, 7);
    profile.info.set(info::CPU_TIME_NS, 200 * MS);
    profile.info.set(info::SAMPLER_TIME_NS, 20 * MS);
    profile
}

#[test]
fn a_report_has_exact_hits_and_sampled_times() {
    assert_eq!(
        Vec::from_iter(Folder::with(&snapshot("subtract")).stdout(&["report"]).lines()),
        [
            "# paths mode",
            "# profiled: process 7 and its descendants",
            "# lost: nothing",
            "# overhead: 1.33 times slower on the CPU; times leave out the hooks' cost",
            "# ~ marks a time that rests on fewer than 10 samples; (open) marks calls that had not returned",
            "Function         Hits     Total      Self  Off-CPU       Avg   Total%   Self%  Samples",
            "[.] main [app]      -    150 ms   60.0 ms     0 ns         -  100.00%  40.00%       60",
            "[k] memcpy          -   42.0 ms   42.0 ms     0 ns         -   28.00%  28.00%       42",
            "[k] read (open)    10    575 ms   30.0 ms   500 ms   57.5 ms   50.00%  20.00%       30",
            "[k] do_syscall      -   15.0 ms   15.0 ms     0 ns         -   10.00%  10.00%       15",
            "[k] lock           40  ~3.00 ms  ~3.00 ms     0 ns  ~75.0 us    2.00%   2.00%        3",
            "[k] copy           20   45.0 ms     ~0 ns     0 ns   2.25 ms   30.00%   0.00%        0",
            "[preempted]         -   7.00 ms      0 ns  7.00 ms         -    0.00%   0.00%        0",
        ]
    );
    let rows = Folder::with(&snapshot("subtract")).rows(&["--sort=hits", "--top=3"]);
    assert_eq!(
        pick(&rows, &["function", "open", "uncertain"]),
        [
            "lock 0 total_ns self_ns avg_ns",
            "copy 0 self_ns",
            "read 1 "
        ]
    );
}

#[test]
fn the_call_tree_gets_the_sampled_time() {
    assert_eq!(
        Folder::with(&snapshot("subtract")).table(&["graph"])[1..],
        [
            "100.00%   657 ms     0 ns            0  app",
            " 87.52%   575 ms  30.0 ms           10  ├ read (open)",
            " 76.10%   500 ms   500 ms            2  │ ├ [sleep]",
            "  6.85%  45.0 ms    ~0 ns           20  │ └ copy",
            "  6.39%  42.0 ms  42.0 ms            0  │   ├ memcpy",
            "  0.46% ~3.00 ms ~3.00 ms           40  │   └ lock",
            "  9.13%  60.0 ms  60.0 ms            0  ├ [user]",
            "  2.28%  15.0 ms  15.0 ms            0  ├ do_syscall",
            "  1.07%  7.00 ms  7.00 ms            1  └ [preempted]",
        ]
    );
}

#[test]
fn time_has_user_frames_and_calls_have_none() {
    let folder = Folder::with(&snapshot("subtract"));
    assert_eq!(
        folder.folded(&[]),
        [
            "app;[preempted] 7000000",
            "app;main 60000000",
            "app;main;do_syscall 15000000",
            "app;main;read 30000000",
            "app;main;read;copy;lock 3000000",
            "app;main;read;copy;memcpy 42000000",
            "app;read;[sleep] 500000000",
        ]
    );
    assert_eq!(
        folder.folded(&["--weight=calls", "--on-cpu"]),
        ["app;read 10", "app;read;copy 20", "app;read;copy;lock 40"]
    );
    assert!(folder
        .folded(&["--key=address"])
        .contains(&"app;main;read+0x20 10000000".into()));
    assert!(folder.table(&["graph", "main"])[1].contains("150 ms"));
    for format in PATH_FORMATS {
        let times = readers::read(format, &export(&folder, format, &[]));
        assert_eq!(times.values().sum::<u64>(), 657 * MS, "{format}");
    }
    let listed = folder.stdout(&["export", "--format=speedscope"]);
    assert!(!listed.contains("[open]") && !listed.contains("[rust_fprof]"));
    assert!(folder
        .stdout(&["flame"])
        .contains("process 7 and its descendants | 1.33 times slower"));
}

#[test]
fn a_saved_sum_is_not_completed_again() {
    let folder = Folder::with(&snapshot("subtract"));
    folder.stdout(&["merge", "-o", "sum", "profile.fprof", "profile.fprof"]);
    let rows = folder.rows(&["sum", "--sort=total", "--top=1"]);
    assert_eq!(
        pick(&rows, &["total_ns", "off_cpu_ns", "open"]),
        ["1150000000 1000000000 2"]
    );
    assert!(folder
        .stdout(&["graph", "sum"])
        .contains("1.33 times slower"));
}

#[test]
fn a_raw_recording_keeps_the_profilers_time_and_says_so() {
    let folder = Folder::with(&snapshot("measure"));
    assert!(folder
        .folded(&[])
        .contains(&"app;[rust_fprof] 50000000".into()));
    assert!(folder
        .stdout(&["report"])
        .contains("1.33 times slower on the CPU; times include"));

    folder.write("usual", bytes_of(&snapshot("subtract")));
    folder.assert_error(
        &["merge", "-o", "sum", "usual", "profile.fprof"],
        "the hooks' cost",
    );
    assert!(folder
        .stdout(&["diff", "usual", "profile.fprof"])
        .contains("only those of after include"));
}

#[test]
fn counting_drops_samples_in_trampolines_except_from_old_files() {
    let mut profile = profile(Mode::Count);
    add_hits(&mut profile, 0, function("f"), 5);
    add_samples(&mut profile, &sample("t;f+8"), 150);
    let in_hook = [
        task("t"),
        function("f"),
        Symbol::new(SymbolKind::KernelCode, "[ftrace]"),
        function("g"),
    ];
    add_samples(&mut profile, &in_hook, 50);
    assert_eq!(Folder::with(&profile).folded(&[]).len(), 2);

    profile.info.set(Setting::Overhead, "subtract");
    profile.info.set(info::CPU_TIME_NS, 200 * MS);
    let folder = Folder::with(&profile);
    assert_eq!(folder.folded(&[]), ["t;f 150000000"]);
    assert!(folder.stdout(&["report"]).contains("1.33 times slower"));
}

#[test]
fn the_unwound_path_of_a_blocked_task_is_keyed() {
    let mut profile = profile(Mode::Graph);
    add_path(&mut profile, &sample("t;read+9;schedule+9;[sleep]"), 1, 900);
    let folder = Folder::with(&profile);
    assert_eq!(folder.folded(&[]), ["t;read;schedule;[sleep] 900"]);
    assert_eq!(
        pick(
            &folder.rows(&[]),
            &["function", "hits", "total_ns", "self_ns", "off_cpu_ns"]
        ),
        ["read null 900 0 900", "schedule null 900 0 900"]
    );
}

#[test]
fn a_timers_late_samples_belong_to_the_caller_of_the_unlock() {
    let self_times = |sampler: &str| {
        let mut profile = snapshot("subtract");
        let unlock = "app;.main;read;copy;_raw_spin_unlock_irq;_raw_spin_unlock_irq+12";
        add_to_tree(&mut profile, &sample(unlock), true, 25, 25 * MS);
        profile.info.set(info::SAMPLER, sampler);
        pick(&Folder::with(&profile).rows(&[]), &["function", "self_ns"])
    };
    assert!(self_times("cpu-clock").contains(&"copy 25000000".into()));
    assert!(self_times("cycles").contains(&"_raw_spin_unlock_irq 25000000".into()));
}

#[test]
fn a_section_with_interrupts_off_loses_the_cost_of_its_calls() {
    let folder = |overhead| {
        let mut profile = snapshot(overhead);
        // The 40 calls of `lock` cost 9 ms, of the 45 that it shares with `copy` and `memcpy`.
        add_path(
            &mut profile,
            &frames("app;read;copy;lock;[rust_fprof]"),
            40,
            0,
        );
        profile.info.set(info::CALL_COST_PS, 9 * MS * 1000 / 40);
        Folder::with(&profile)
    };
    let totals = |overhead| pick(&folder(overhead).rows(&[]), &["function", "total_ns"]);
    assert!(totals("subtract").contains(&"copy 36000000".into()));
    assert!(totals("measure").contains(&"copy 45000000".into()));
    assert!(folder("subtract")
        .stdout(&["report"])
        .contains("1.42 times slower"));
    assert!(!folder("subtract")
        .stdout(&["graph"])
        .contains("[rust_fprof]"));
}

#[test]
fn the_samplers_own_interrupts_are_not_counted() {
    let run = "[hardirq];timer_interrupt;__hrtimer_run_queues";
    // Beside the 180 samples: 20 interrupts for 500 other timers, and 170 of a device.
    let paths = [
        ("[hardirq];irq_enter".into(), 370, 190),
        ("[hardirq];device".into(), 170, 170),
        ("[hardirq];timer_interrupt".into(), 200, 20),
        ("[hardirq];timer_interrupt;clock".into(), 400, 40),
        ("[hardirq];timer_interrupt;rare".into(), 7, 7),
        (run.into(), 200, 20),
        (format!("{run};remove"), 680, 500),
        (format!("{run};wakeup"), 500, 500),
        (format!("{run};wakeup;lock"), 500, 500),
        (format!("{run};perf_timer"), 180, 0),
        (format!("{run};perf_timer;lock"), 180, 0),
        (format!("{run};perf_timer;__perf_event_overflow"), 180, 0),
    ];
    let folder = |overhead| {
        let mut profile = snapshot(overhead);
        for (path, calls, _) in &paths {
            add_path(&mut profile, &frames(path), *calls, 0);
            add_hits(&mut profile, 0, frames(path).pop().unwrap(), *calls);
        }
        Folder::with(&profile)
    };

    let mut shown = folder("subtract").folded(&["--weight=calls"]);
    shown.retain(|line| line.starts_with("[hardirq]"));
    shown.sort();
    let real = paths.iter().filter(|(.., calls)| *calls > 0);
    let mut real = Vec::from_iter(real.map(|(path, _, calls)| format!("{path} {calls}")));
    real.sort();
    assert_eq!(shown, real);

    let hits = |overhead| pick(&folder(overhead).rows(&[]), &["function", "hits"]);
    assert!(hits("subtract").contains(&"lock 540".into()));
    assert!(!hits("subtract").iter().any(|row| row.contains("perf_")));
    assert!(hits("measure").contains(&"lock 720".into()));
}
