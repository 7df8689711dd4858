// SPDX-License-Identifier: MIT

//! What pprof and the stores need of a pprof file.

use crate::export::export;
use crate::import::{import, import_file};
use crate::readers::Pprof;
use crate::support::*;
use fprof::exports::pprof;
use fprof::model::{info, Mode, Profile};
use std::collections::BTreeMap;

fn exported(folder: &Folder, options: &[&str]) -> Pprof {
    Pprof::read(&export(folder, "pprof", options))
}

/// Returns the file that `--every` would write.
pub fn fitted(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    pprof::write_fitted(&mut bytes, profile, Default::default()).unwrap();
    bytes
}

#[test]
fn events_have_types_that_stores_accept() {
    let faults = exported(&import_file("page-faults.perf", &[]), &[]);
    assert_eq!(faults.sums(), ["samples=1", "page_faults=1"]);
    assert_eq!(faults.period_type(), "page_faults/count");
    assert_eq!(faults.objection(), None);

    let switches = import("w 7 1.5: 3 sched:sched_switch:\n\t11 f (/w)\n", &[]);
    assert_eq!(exported(&switches, &[]).sums()[1], "sched_sched_switch=3");
}

#[test]
fn only_time_on_a_cpu_is_called_cpu() {
    let last_sum = |text, options| exported(&import(text, options), &[]).sums().remove(1);
    assert_eq!(last_sum("a;b 2", &["-F", "1000"]), "cpu=2000000");
    assert_eq!(last_sum("a;[sleep] 2", &["-F", "1000"]), "time=2000000");
    assert_eq!(last_sum("a;schedule 2", &["--unit", "us"]), "time=2000");
    assert_eq!(
        last_sum("w 7 1.5: 900 offcpu-time:\n\t11 f (/w)\n", &[]),
        "time=900"
    );

    let mut both = graph(&[("t;f;[sleep]", 5)]);
    add_samples(&mut both, &frames("t;f"), 1);
    assert_eq!(
        exported(&Folder::with(&both), &[]).period_type(),
        "time/nanoseconds"
    );
}

const WITH_LINES: &str = "\
w 100 1.1: 10 cpu-clock:\n\tffffffff81000010 f+0x10 ([kernel.kallsyms])\n\t99 g+0x1 (/libc.so.6)\n
x 200 1.2: 20 cpu-clock:\n\t11 main+0x1 (/bin/x)\n
w 100 1.3: 15 cpu-clock:\n\t11 work+0x1 (/opt/w)\n  /src/w.c:5\n\t99 g+0x1 (/libc.so.6)\n
w 100 1.4: 16 cpu-clock:\n\t12 work+0x2 (/opt/w)\n  /src/w.c:6\n\t99 g+0x1 (/libc.so.6)\n";

#[test]
fn the_first_mapping_is_the_program() {
    assert_eq!(
        exported(&import(WITH_LINES, &[]), &[]).first_mapping(),
        "/opt/w"
    );

    let mut kernel = profile(Mode::Graph);
    add_path(
        &mut kernel,
        &[task("t"), in_module("f", "xfs"), function("g")],
        1,
        7,
    );
    assert_eq!(
        exported(&Folder::with(&kernel), &[]).first_mapping(),
        "vmlinux"
    );
}

#[test]
fn functions_have_bare_names_and_their_source_lines() {
    let folder = import(WITH_LINES, &[]);
    let lines = ["work /src/w.c:5=15", "work /src/w.c:6=16"];
    assert_eq!(exported(&folder, &[]).lines(), lines);
    assert_eq!(exported(&folder, &["--task", "w"]).lines(), lines);
    let by_line = exported(&folder, &["--key", "srcline"]).lines();
    assert_eq!(by_line[0], "work (w.c:5) /src/w.c:5=15");
}

#[test]
fn a_label_of_the_users_replaces_ours() {
    let mut profile = graph(&[("t;f", 5)]);
    profile.info.set(info::HOST, "box");
    profile.info.set("label.host", "web1");
    assert_eq!(
        exported(&Folder::with(&profile), &[]).labels(),
        ["host=web1"]
    );
}

/// Adds 40,000 paths through `depth` callers to 200 functions. The last is the heaviest.
fn busy(depth: usize) -> Profile {
    let mut profile = profile(Mode::Graph);
    let mut intern = |name: String| profile.symbols.intern(function(&name));
    let functions: Vec<_> = (0..200).map(|index| intern(format!("f{index}"))).collect();
    let tree = &mut profile.cpu_mut(0).calls;
    for (outer, caller) in (0..).zip(&functions) {
        let parent = tree.descend(vec![*caller; depth]);
        for (inner, callee) in (1..).zip(&functions) {
            let id = tree.child(parent, *callee);
            tree.count(id, 2, outer * 200 + inner);
        }
    }
    profile
}

#[test]
fn a_large_profile_is_made_to_fit_with_each_functions_own_time() {
    // The deeper one is too large in bytes, too.
    for depth in [1, 150] {
        let fitted = Pprof::unpack(&fitted(&busy(depth)));
        assert_eq!(fitted.objection(), None);
        assert_eq!(fitted.sums(), ["calls=80000", "time=800020000"]);

        let (times, mut own) = (fitted.times(), BTreeMap::<_, u64>::new());
        assert!(times.len() > 4000);
        assert_eq!(times[&vec!["f199".to_owned(); depth + 1]], 40_000);
        for (path, ns) in &times {
            *own.entry(path.last().unwrap().clone()).or_default() += ns;
        }
        let expected = (0..200).map(|index| (format!("f{index}"), 3_980_000 + 200 * (index + 1)));
        assert_eq!(own, expected.collect());
    }
}

#[test]
fn each_type_keeps_its_sum_when_several_share_the_room() {
    let mut timed = profile(Mode::Time);
    for index in 0..20_000 {
        add_call(&mut timed, 0, function(&format!("f{index}")), 30, 10);
    }
    add_samples(&mut timed, &frames("t;f"), 2);
    let fitted = Pprof::unpack(&fitted(&timed));
    assert_eq!(fitted.objection(), None);
    assert_eq!(
        fitted.sums(),
        [
            "samples=2",
            "cpu=2000000",
            "total=600000",
            "calls=20000",
            "time=200000"
        ]
    );
}

#[test]
fn a_small_profile_fits_whole() {
    let profile = graph(&[("t;f", 5), ("t;f;g", 1)]);
    let whole = exported(&Folder::with(&profile), &[]);
    assert_eq!(Pprof::unpack(&fitted(&profile)).times(), whole.times());
}
