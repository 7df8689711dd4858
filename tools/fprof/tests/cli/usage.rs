// SPDX-License-Identifier: MIT

//! The command line itself, and where output goes.

use crate::support::*;
use std::fs;
use std::io::Seek;
use std::os::unix::fs::symlink;
use std::process::Stdio;

#[test]
fn mistakes_in_the_command_line_exit_with_2() {
    let mistakes: [&[&str]; 13] = [
        &[],
        &["report", "--sort", "colour"],
        &["report", "--top", "-1"],
        &["graph", "--min-percent", "101"],
        &["graph", "--depth", "0"],
        &["record", "-a", "-p", "1"],
        &["record", "-p", " "],
        &["record", "-p", "1", "0"],
        &["record", "--user", "nobody"],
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
fn record_refuses_an_unknown_user() {
    for user in ["--user=no-such-user", "--user=-s", "--user="] {
        Folder::new().assert_error(&["record", user, "true"], "there is no user");
    }
}

#[test]
fn several_pids_may_follow_one_option() {
    let folder = Folder::new();
    let run = |line: &str, error| folder.assert_error(&Vec::from_iter(line.split(' ')), error);
    for line in [
        "record -p 1 1 2147483647",
        "record -p 1 2147483647 -d 1 -- true",
        "record --pid=1 1 -p 1 2147483647 true",
        "record -p 1\n2147483647",
        "top -p 1 2147483647 -n 1",
    ] {
        run(line, "no process 2147483647");
    }
    run("record -p 1 -- 2147483647", "cannot run 2147483647");
    run("record -p 1 1 absent -p 1 2147483647", "cannot run absent");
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
    for verb in ["graph", "hist", "report"] {
        folder.assert_error(&[verb, "a.fprof"], "a.fprof: no such file");
    }
    folder.assert_error(&["report", "typo"], "typo: no such file");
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

#[test]
fn no_result_overwrites_its_input() {
    let profile = graph(&[("t;f", 5)]);
    let folder = Folder::with(&profile);
    folder.write("other", bytes_of(&profile));
    symlink("profile.fprof", folder.path("link")).unwrap();
    for verb in [
        "report -o",
        "report -i link -o",
        "hist f -o",
        "graph -o",
        "flame -o",
        "export --format pprof -o",
        "diff other link -o",
        "diff link other --flame",
        "import link -o",
    ] {
        let arguments: Vec<_> = verb.split(' ').chain(["./profile.fprof"]).collect();
        folder.assert_error(&arguments, "would overwrite the input");
    }

    let path = folder.path("profile.fprof");
    let open = || {
        fs::File::options()
            .read(true)
            .append(true)
            .open(&path)
            .unwrap()
    };
    let mut through_streams = folder.command(&["report", "-i", "-"]);
    let outcome = through_streams.stdin(open()).stdout(open()).output();
    assert_eq!(outcome.unwrap().status.code(), Some(1));
    assert_eq!(fs::read(&path).unwrap(), bytes_of(&profile));

    // A sum has all that its inputs had.
    folder.stdout(&["merge", "-o", "other", "other", "link"]);
    assert_eq!(pick(&folder.rows(&["other"]), &["hits"]), ["2"]);
}

#[test]
fn notes_never_end_up_within_a_profile() {
    let folder = Folder::with(&graph(&[("t;f", 5)]));
    let both = fs::File::create(folder.path("both")).unwrap();
    let mut command = folder.command(&["merge", "-o", "-", "profile.fprof"]);
    command.stdout(both.try_clone().unwrap()).stderr(both);
    assert_eq!(command.status().unwrap().code(), Some(1));
    assert!(folder.read("both").contains("leave out 2>&1"));
}

#[test]
fn an_input_that_is_cut_while_it_is_read_is_an_error() {
    let whole = bytes_of(&crate::graph::chain(400_000));
    let folder = Folder::with_bytes(&whole);
    let mut options = fs::File::options();
    let mut file = options
        .read(true)
        .write(true)
        .open(folder.path("profile.fprof"))
        .unwrap();
    let mut command = folder.command(&["report", "-i", "-"]);
    let command = command.stdin(file.try_clone().unwrap());
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The child shares the position, which shows when it has begun.
    while file.stream_position().unwrap() == 0 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    file.set_len(4096).unwrap();

    // It may have been quick enough to get everything.
    let outcome = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&outcome.stderr);
    let was_told = outcome.status.code() == Some(1) && stderr.contains("cut");
    assert!(was_told || outcome.status.success(), "{outcome:?}");
}
