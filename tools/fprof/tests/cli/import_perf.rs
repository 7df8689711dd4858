// SPDX-License-Identifier: MIT

//! `fprof import` of what `perf script` prints.

use crate::import::{assert_refused, import, import_file, samples};
use crate::support::*;
use flate2::read::GzDecoder;
use std::{fs, io};

/// The paths of the three page faults that `tests/outside/perf-fields` records.
fn expected_paths(options: &str) -> Vec<String> {
    let has = |field| options.contains(field) || options.contains("-addr");
    let task = if has("comm") { "pool_2" } else { "[unknown]" };
    let paths = match options.starts_with("flat") {
        true => ["_start 1", "add 2"],
        false => ["[unknown];_start;work;add 2", "_start 1"],
    };
    paths.map(|path| format!("{task};{path}")).into()
}

#[test]
fn every_choice_of_fields_gives_the_same_paths() {
    let file = fs::File::open(data("perf-fields.txt.gz")).unwrap();
    let all = format!("\n{}", io::read_to_string(GzDecoder::new(file)).unwrap());
    let cases: Vec<_> = all.split("\n== ").skip(1).collect();
    assert!(cases.len() > 800);
    let is_misread = |case: &&str| {
        let (options, text) = case.split_once('\n').unwrap();
        let folder = Folder::new();
        folder.write("text", text);
        // A profile in a pipe needs no fsync.
        let saved = folder.command(&["import", "text"]).output().unwrap();
        folder.write("profile.fprof", saved.stdout);
        let notes = String::from_utf8(saved.stderr).unwrap();
        !saved.status.success()
            || notes.contains("passed over") && !options.contains("namespace")
            || samples(&folder) != expected_paths(options)
    };
    let misread = Vec::from_iter(cases.into_iter().filter(is_misread));
    let names = Vec::from_iter(misread.iter().filter_map(|case| case.lines().next()));
    assert!(misread.is_empty(), "{names:#?}\n{}", misread[0]);
}

#[test]
fn files_as_people_have_them() {
    let files: [(_, &[&str]); 8] = [
        ("hybrid-cpu", &["app;main;compute 2", "app;main;startup 1"]),
        ("task-events", &["app;work 1"]),
        ("flat-no-event", &["app;work 2"]),
        ("flat-no-time", &["app;work 1"]),
        ("relative-module", &["app;main;[unknown];work 1"]),
        ("no-time-spaces", &["app;main;work 1"]),
        ("no-indent", &["app;main;work 1"]),
        ("page-faults", &["app;work 1"]),
    ];
    for (name, paths) in files {
        let folder = import_file(&format!("{name}.perf"), &[]);
        assert_eq!(samples(&folder), paths, "{name}");
    }
    let relative = import_file("relative-module.perf", &[]).rows(&["--sort", "function"]);
    assert_eq!(pick(&relative, &["module"]), ["libplugin.so", "app", "app"]);
}

#[test]
fn one_kind_of_core_can_be_chosen() {
    for (event, sum) in [("cycles", 6_000_001), ("cpu_atom/cycles/", 1)] {
        let rows = import_file("hybrid-cpu.perf", &["--event", event]).rows(&["--sort", "total"]);
        assert_eq!(
            pick(&rows[..1], &["total", "unit"]),
            [format!("{sum} cycles")]
        );
    }
}

#[test]
fn counts_are_not_called_nanoseconds() {
    let rows = import_file("page-faults.perf", &[]).rows(&[]);
    let columns = ["total_ns", "self_ns", "total", "self", "unit"];
    assert_eq!(pick(&rows, &columns), ["null null 1 1 page-faults"]);
}

#[test]
fn a_number_is_a_period_or_an_id_by_its_width() {
    for (header, path) in [
        ("app     250000 cpu-clock: ", "app;f 250000"),
        ("app  250000 cpu-clock: ", "app;f 1"),
        ("app 4100 250000 cpu-clock:", "app;f 250000"),
        ("app       1/1           250000 cpu-clock: ", "app;f 250000"),
        ("tmux: server    4100 cpu-clock: ", "tmux: server;f 1"),
    ] {
        let folder = import(format!("{header}\n\t1171 f (/app)\n"), &[]);
        assert_eq!(folder.folded(&[]), [path], "{header}");
    }
}

#[test]
fn other_lines_do_not_become_samples_or_frames() {
    let flat = "     55d0c0001178 work\n     55d0c0001159 main\n";
    let chain = "app 7 1.5: cycles:\n\t1171 work (/app)\n";
    let cases: [(_, &[&str]); 5] = [
        (
            format!("Run 2\n{flat}"),
            &["[unknown];main 1", "[unknown];work 1"],
        ),
        (format!("Output:\n\n{chain}"), &["app;work 1"]),
        (format!("{chain}{chain}"), &["app;work 2"]),
        (
            format!("{chain}\t7f02404fbca8 [unknown] (/libc.so.6)"),
            &["app;[unknown];work 1"],
        ),
        (
            "w 7 1.5: sched:sched_wakeup: 12 tasks (/a)".into(),
            &["w 1"],
        ),
    ];
    for (text, paths) in cases {
        assert_eq!(samples(&import(&text, &[])), paths, "{text}");
    }
}

#[test]
fn damaged_callchains_are_refused() {
    let header = "app 7 1.5: cycles:\n\t1171 work (/app)\n";
    for (rest, words) in [
        (
            "\n\t1233 main (/app)\n",
            "line 4, '1233 main (/app)': some frames lack",
        ),
        (
            "\t1233 main (/ap",
            "line 3, '1233 main (/ap': this is no whole frame",
        ),
        ("\tmain+3:\n", "brstackinsn"),
        (
            "Warning: lost\n\t1233 main (/app)\n",
            "line 3, 'Warning: lost'",
        ),
        ("\napp 7 1.6: 401234 work (/app)\n", "no address"),
    ] {
        assert_refused(&format!("{header}{rest}"), words);
    }
    assert_refused("             app   18873 \n", "add ip and sym");
}
