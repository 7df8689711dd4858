// SPDX-License-Identifier: MIT

//! The command line itself, and where output goes.

use crate::support::*;
use std::fs;
use std::os::unix::fs::symlink;

#[test]
fn mistakes_in_the_command_line_exit_with_2() {
    let mistakes: [&[&str]; 10] = [
        &[],
        &["report", "--sort", "colour"],
        &["report", "--top", "-1"],
        &["graph", "--min-percent", "101"],
        &["graph", "--depth", "0"],
        &["record", "-a", "-p", "1"],
        &["record", "-d", "0"],
        &["record", "-d", "nan"],
        &["record", "-f", " "],
        &["record", "-F", "20001"],
    ];
    for arguments in mistakes {
        let outcome = Folder::new().run(arguments);
        assert_eq!(
            (outcome.status, outcome.stdout.as_str()),
            (Some(2), ""),
            "{arguments:?}"
        );
    }
}

#[test]
fn record_checks_what_it_can_before_it_touches_the_kernel() {
    let folder = Folder::new();
    folder.assert_error(&["record", "-o", "missing/out.fprof"], "there is no folder");
    folder.assert_error(&["record", "-o", "."], "cannot write");
    folder.assert_error(&["record", "-p", "2147483647"], "no process 2147483647");
    folder.assert_error(&["record", "--", "no-such-command"], "command not found");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn full_screen_views_need_a_terminal() {
    Folder::new().assert_error(&["top"], "not a terminal");
    Folder::new().assert_error(&["tui"], "not a terminal");
}

#[test]
fn output_goes_through_links_and_into_devices() {
    let folder = Folder::with(&graph(&[("t;f", 1)]));
    let report = folder.stdout(&["report"]);
    folder.write("target", "old");
    symlink("target", folder.path("link")).unwrap();
    assert_eq!(folder.stdout(&["report", "-o", "link"]), "");
    assert_eq!(folder.read("target"), report);
    assert_eq!(folder.stdout(&["report", "-o", "-"]), report);
    folder.assert_error(&["report", "-o", "/dev/full"], "No space left");
}

#[test]
fn a_profile_can_come_from_standard_input() {
    let folder = Folder::with(&graph(&[("t;f", 1)]));
    let stdin = fs::File::open(folder.path("profile.fprof")).unwrap();
    let output = folder
        .command(&["report", "-i", "-"])
        .stdin(stdin)
        .output()
        .unwrap();
    assert_eq!(output.stdout, folder.stdout(&["report"]).as_bytes());
}

#[test]
fn a_profile_can_be_named_without_an_option() {
    let folder = Folder::with(&graph(&[("t;usual", 1)]));
    folder.write("other", bytes_of(&graph(&[("t;named", 1)])));
    for verb in [&["report"][..], &["flame"], &["export", "--format", "dot"]] {
        let output = folder.stdout(&[verb, &["other"]].concat());
        assert!(output.contains("named") && !output.contains("usual"));
        let both = [verb, &["-i", "profile.fprof", "other"]].concat();
        folder.assert_error(&both, "one profile at a time");
    }
}

#[test]
fn advice_about_a_wrong_input_suits_the_verb() {
    let folder = Folder::new();
    folder.write("stacks", "main;f 1\n");
    folder.assert_error(&["report"], "name one with -i");
    folder.assert_error(&["diff", "a", "b"], "a: no such file; check its name");
    folder.assert_error(&["flame", "stacks"], "`fprof import`");
    folder.assert_error(&["merge", "."], "without *.fprof files");
    for verb in ["graph", "hist"] {
        let outcome = folder.run(&[verb, "a.fprof"]);
        assert_eq!(outcome.status, Some(2));
        assert!(outcome.stderr.contains("name a profile with -i"));
    }
}

#[test]
fn each_verb_has_a_man_page_and_completions() {
    let folder = Folder::new();
    folder.stdout(&["generate", "man", "man1"]);
    assert!(folder.read("man1/fprof.1").contains("fprof\\-record(1)"));
    assert!(folder
        .read("man1/fprof-report.1")
        .contains("\\-\\-per\\-cpu"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder
            .stdout(&["generate", "completions", shell])
            .contains("min-percent"));
    }
}
