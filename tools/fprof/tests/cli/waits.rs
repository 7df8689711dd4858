// SPDX-License-Identifier: MIT

//! The causes of waits, and samples of events, from snapshots as the module writes them.

use crate::paths::sample;
use crate::support::*;
use fprof::model::{info, Mode, Profile, Setting, Symbol, SymbolKind};

const PIPE: &str =
    "try_to_wake_up;autoremove_wake_function;__wake_up_sync_key;pipe_write;vfs_write";

/// Makes a task of the frame that follows `[sleep]`, unless that is a marker.
fn with_waker(mut path: Vec<Symbol>) -> Vec<Symbol> {
    let sleep = path.iter().position(|frame| frame.name == "[sleep]");
    let waker = sleep.and_then(|sleep| path.get_mut(sleep + 1));
    if let Some(waker) = waker.filter(|waker| waker.kind != SymbolKind::Marker) {
        *waker = task(&waker.name);
    }
    path
}

fn snapshot(mode: Mode, exact: &[(&str, u64)], sampled: &[(&str, u64)]) -> Profile {
    let mut profile = profile(mode);
    profile.info.set(Setting::Overhead, "subtract");
    profile.info.set(Setting::Waits, 1);
    profile.info.set(Setting::Pids, 7);
    for (path, ns) in exact {
        add_path(&mut profile, &with_waker(frames(path)), 1, *ns);
    }
    for (path, ns) in sampled {
        add_to_tree(&mut profile, &with_waker(sample(path)), true, 0, *ns);
    }
    profile
}

fn two_callers(mode: Mode) -> Profile {
    let exact = [
        ("app;read", 0),
        ("app;read;[sleep]", 0),
        ("app;read;[sleep];db", 1001),
        ("app;read;[sleep];cron", 50),
        ("app;read;[sleep];[wait for CPU]", 20),
    ];
    let sampled = [
        (&*format!("app;.join;read;[sleep];db;{PIPE}"), 10),
        ("app;.lock;read;[sleep];db;wake_up_q;futex_wake", 30),
        ("app;.lock;read;[sleep];[wait for CPU]", 999),
        ("app;.other;write;[sleep];db;wake_up_q;futex_wake", 500),
    ];
    let mut profile = snapshot(mode, &exact, &sampled);
    add_call(&mut profile, 0, function("read"), 1071, 0);
    profile
}

#[test]
fn exact_time_is_split_among_user_frames_and_wakers_by_their_samples() {
    let folder = Folder::with(&two_callers(Mode::Paths));
    assert_eq!(
        folder.folded(&[]),
        [
            "app;join;read;[sleep];[woken by db in pipe_write] 250",
            "app;lock;read;[sleep];[wait for CPU] 20",
            "app;lock;read;[sleep];[woken by db in futex_wake] 751",
            "app;read;[sleep];[woken by cron] 50",
        ]
    );
    assert_eq!(
        folder.folded(&["--weight", "calls"]),
        ["app;read 1", "app;read;[sleep] 1"]
    );
}

#[test]
fn a_wakers_functions_are_not_the_sleepers() {
    let folder = Folder::with(&two_callers(Mode::Graph));
    assert_eq!(
        folder.folded(&[]),
        [
            "app;read;[sleep];[wait for CPU] 20",
            "app;read;[sleep];[woken by cron] 50",
            "app;read;[sleep];[woken by db in futex_wake] 751",
            "app;read;[sleep];[woken by db in pipe_write] 250",
        ]
    );
    let columns = ["function", "total_ns", "self_ns", "off_cpu_ns"];
    assert_eq!(pick(&folder.rows(&[]), &columns), ["read 1071 0 1071"]);
    assert_eq!(
        folder.folded(&["--hide", "*woken by*", "--hide", "*wait for*"]),
        ["app;read;[sleep] 1071"]
    );
    assert_eq!(folder.folded(&["--on-cpu"]), [""; 0]);
}

#[test]
fn a_waker_is_named_by_its_handler_and_its_function() {
    for (frames, marker) in [
        ("db", "db"),
        ("db;__do_trace_sched_waking;trace_sched_waking;try_to_wake_up;futex_wake", "db in futex_wake"),
        ("db;try_to_wake_up;complete.part.0;[ftrace];flush.isra.0;main", "db in flush"),
        ("[hardirq];try_to_wake_up;hrtimer_wakeup;__hrtimer_run_queues;hrtimer_interrupt", "interrupt in hrtimer_wakeup"),
        ("[hardirq];complete;end_io;nvme_irq;__handle_irq_event_percpu;handle_edge_irq", "interrupt (nvme_irq) in end_io"),
        ("[softirq];wake_up_process;process_timeout;call_timer_fn;run_timer_softirq;handle_softirqs", "softirq in process_timeout"),
        ("kworker/u8:3;wake_up_bit;done;wb_workfn;process_one_work;worker_thread", "kworker (wb_workfn) in done"),
    ] {
        let path = format!("app;.main;[sleep];{frames}");
        let folder = Folder::with(&snapshot(Mode::Sample, &[], &[(&path, 5)]));
        assert_eq!(folder.folded(&[]), [format!("app;main;[sleep];[woken by {marker}] 5")]);
    }
}

#[test]
fn sampled_waits_are_off_the_cpu_and_idle_ones_are_left_out() {
    let waits = [
        (&*format!("app;read;[sleep];db;{PIPE}"), 3_000_000),
        ("daemon;poll;[sleep];[hardirq]", 900_000_000),
    ];
    let mut profile = snapshot(Mode::Sample, &[], &waits);
    add_samples(&mut profile, &sample("app;read"), 2);
    profile.info.set(Setting::Pids, "");
    profile.info.set(Setting::Filter, "*");
    let columns = ["function", "total_ns", "self_ns", "off_cpu_ns", "samples"];
    assert_eq!(
        pick(&Folder::with(&profile).rows(&[]), &columns),
        ["read 5000000 2000000 3000000 2"]
    );
}

#[test]
fn events_are_shown_as_numbers() {
    let mut profile = profile(Mode::Sample);
    profile.info.set(info::UNIT, "page-faults");
    add_to_tree(&mut profile, &sample("app;read"), true, 20, 48_211);
    add_to_tree(&mut profile, &sample("app;write"), true, 20, 1_250_000);
    let folder = Folder::with(&profile);
    for verb in ["report", "graph"] {
        let text = folder.stdout(&[verb]);
        for part in ["weights in page-faults", " 48,211 ", " 1.25 M "] {
            assert!(text.contains(part), "{text}");
        }
    }
}

#[test]
fn options_that_cannot_go_together_are_refused() {
    for (options, words) in [
        (&["-e", "page-fault"][..], "page-faults, context-switches"),
        (&["-e", "cs", "-m", "graph"], "-e needs -m sample"),
        (&["-e", "cs", "--off-cpu"], "cannot be added to events"),
        (&["--off-cpu", "-m", "time"], "--off-cpu needs call paths"),
    ] {
        let outcome = Folder::new().run(&[&["record"], options, &["true"]].concat());
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}
