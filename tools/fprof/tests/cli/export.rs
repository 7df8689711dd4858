// SPDX-License-Identifier: MIT

//! `fprof export`, other than folded stacks.

use crate::graph::chain;
use crate::readers::{self, Pprof, Times};
use crate::support::*;
use fprof::model::{info, Mode};
use std::path::PathBuf;

/// The formats that keep whole paths.
pub const PATH_FORMATS: [&str; 4] = ["pprof", "speedscope", "firefox", "sqlite"];

#[track_caller]
pub fn export(folder: &Folder, format: &str, options: &[&str]) -> PathBuf {
    folder.stdout(&[&["export", "--format", format, "-o", "out"], options].concat());
    folder.path("out")
}

fn times_of(paths: &[(&[&str], u64)]) -> Times {
    let owned = |path: &[&str]| path.iter().map(ToString::to_string).collect();
    readers::times(paths.iter().map(|(path, ns)| (owned(path), *ns)))
}

#[test]
fn awkward_names_are_one_frame_of_text() {
    for (name, shown) in [
        ("f<[u8; 4]>(x)", "f<[u8; 4]>(x)"),
        ("<b>&'\"", "<b>&'\""),
        ("=1+1", "=1+1"),
        ("two\nlines\x1b[2J", r"two\nlines\x1b[2J"),
    ] {
        let mut profile = profile(Mode::Graph);
        add_path(&mut profile, &[task("t"), function(name)], 1, 7);
        let folder = Folder::with(&profile);
        for format in PATH_FORMATS {
            let times = readers::read(format, &export(&folder, format, &[]));
            assert_eq!(times, times_of(&[(&["t", shown], 7)]), "{format}");
        }
        let diff = folder.stdout(&["diff", "--paths", "profile.fprof", "profile.fprof"]);
        assert!(diff.contains(&format!("t;{}\n", shown.replace(';', ":"))));
    }
}

#[test]
fn dot_has_a_vertex_per_function_and_counts_recursion_once() {
    let name = "\\N\"&\n";
    let nested = format!("t;{name};{name}");
    let profile = graph(&[(&format!("t;{name}"), 10), (&nested, 30)]);
    let dot = Folder::with(&profile).stdout(&["export", "--format", "dot"]);
    for line in [
        r#"n1 [label="\\N\"&amp;\\n\ntotal 40 ns (100.00%)\nself 40 ns (100.00%)\n2x", calls=2,"#,
        r#"n0 -> n1 [label="  40 ns\n1x", calls=1, total=40,"#,
        r#"n1 -> n1 [label="  0 ns\n1x", calls=1, total=0,"#,
    ] {
        assert!(dot.contains(line), "{line} in {dot}");
    }
}

#[test]
fn namesakes_stay_apart() {
    let mut profile = profile(Mode::Graph);
    let path = [task("f"), function("f"), in_module("f", "xfs")];
    add_path(&mut profile, &path, 1, 7);
    let times = readers::read("pprof", &export(&Folder::with(&profile), "pprof", &[]));
    assert_eq!(times, times_of(&[(&["f [task]", "f", "f [xfs]"], 7)]));
}

#[test]
fn pprof_has_every_kind_of_number_and_the_host() {
    let mut timed = profile(Mode::Time);
    add_call(&mut timed, 0, function("f"), 30, 10);
    timed.info.set(info::HOST, "box");
    timed.info.set("label.rack", "b7");
    let pprof = Pprof::read(&export(&Folder::with(&timed), "pprof", &[]));
    assert_eq!(pprof.sums(), ["total=30", "calls=1", "time=10"]);
    assert_eq!(pprof.labels(), ["host=box", "rack=b7"]);

    let idle = Pprof::read(&export(&Folder::with(&graph(&[])), "pprof", &[]));
    assert_eq!(idle.sums(), ["calls=0", "time=0"]);

    let mut both = profile(Mode::Count);
    add_hits(&mut both, 0, function("f"), 500);
    add_samples(&mut both, &frames("t;f"), 2);
    add_samples(&mut both, &frames("u;f"), 1);
    let folder = Folder::with(&both);
    let sums = |options| Pprof::read(&export(&folder, "pprof", options)).sums();
    assert_eq!(sums(&[]), ["calls=500", "samples=3", "cpu=3000000"]);
    assert_eq!(
        sums(&["--task", "u"]),
        ["calls=0", "samples=1", "cpu=1000000"]
    );
}

#[test]
fn pprof_keeps_very_deep_paths_whole_in_few_locations() {
    let mut profile = chain(30_000);
    let mut expected = Times::new();
    for (shared, own, ns) in [(0, 20, 10), (513, 1, 20), (4095, 5000, 30), (30_000, 1, 40)] {
        let trunk = ["f", "g"]
            .into_iter()
            .cycle()
            .take(shared)
            .map(String::from);
        let branch = (0..own).map(|level| format!("h{}", level % 11));
        let path: Vec<_> = trunk.chain(branch).collect();
        let symbols: Vec<_> = path.iter().map(|name| function(name)).collect();
        add_path(&mut profile, &symbols, 1, ns);
        expected.insert(path, ns);
    }
    let read = |profile| Pprof::read(&export(&Folder::with(profile), "pprof", &[]));
    let pprof = read(&profile);
    assert_eq!(pprof.sums(), ["calls=30004", "time=30100"]);
    assert!(pprof.most_locations() < 80);
    assert!(pprof.at_least(10).times() == expected);

    assert_eq!(read(&chain(1000)).most_locations(), 1000);
}

#[test]
fn a_flat_profile_has_paths_of_one_frame() {
    let mut counted = profile(Mode::Count);
    add_hits(&mut counted, 0, function("f"), 500);
    let folder = Folder::with(&counted);
    for format in ["pprof", "speedscope"] {
        let hits = readers::read(format, &export(&folder, format, &[]));
        assert_eq!(hits, times_of(&[(&["f"], 500)]));
    }
    let by_time = ["export", "--format", "dot", "--weight", "time"];
    folder.assert_error(&by_time, "no times");
}

#[test]
fn sqlite_has_the_functions_of_the_report_and_replaces_an_old_database() {
    let names: Vec<_> = (0..200).map(|index| format!("t;f{index}")).collect();
    let paths: Vec<_> = names.iter().map(String::as_str).zip(1..).collect();
    let folder = Folder::with(&graph(&paths));
    export(&folder, "sqlite", &[]);
    let database = rusqlite::Connection::open(export(&folder, "sqlite", &[])).unwrap();
    let query = "SELECT count(*), sum(hits), sum(f.self_ns), sum(h.calls), sum(p.in_kernel)
        FROM functions f
        JOIN histograms h ON h.function_id = f.id
        JOIN call_paths p ON p.function_id = f.id AND p.function = f.name";
    let sums = database.query_row(query, [], |row| row.try_into());
    assert_eq!(sums, Ok((200, 200, 20_100, 200, 200)));
}
