// SPDX-License-Identifier: MIT

//! Names from the profiled system stay text, and one frame each.

use crate::flame::frames_of;
use crate::support::*;
use fprof::model::{info, kept, Mode};

const NAMES: [&str; 9] = [
    "f<[u8; 4]>(x)",
    "<b>&",
    "=1+1",
    "two\nlines",
    "\x1b[2Jescape",
    "a,\"quoted\"",
    "worker 12",
    "# comment",
    "]]></svg>\u{202e}",
];

fn folder() -> Folder {
    let mut profile = profile(Mode::Graph);
    for name in NAMES {
        add_call(&mut profile, 0, in_module(name, name), 10, 10);
        add_path(&mut profile, &[task(name), in_module(name, name)], 1, 10);
        let id = profile.symbols.intern(in_module(name, name));
        let began_ns = profile.kept.len() as u64;
        let call = keep(
            &mut profile,
            kept::Reason::Failed,
            began_ns,
            "f 9 2\n f 5 2",
        );
        call.translate(|_| id);
        call.values.push(kept::Value {
            name: name.into(),
            text: Some(name.into()),
        });
    }
    profile.info.set(info::COMMAND, NAMES.join(" "));
    profile.info.set(info::HOST, NAMES.join(" "));
    Folder::with(&profile)
}

#[test]
fn nothing_prints_a_control_character() {
    let commands: [&[&str]; 12] = [
        &["calls"],
        &["calls", "--format", "json"],
        &["export", "--format", "chrome"],
        &["report"],
        &["report", "--by", "module"],
        &["report", "--format", "csv"],
        &["report", "--format", "json"],
        &["hist", "*"],
        &["graph"],
        &["graph", "--callers", NAMES[4]],
        &["flame"],
        &["export", "--format", "folded"],
    ];
    let folder = folder();
    for command in commands {
        let outcome = folder.run(command);
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        let all = outcome.stdout + &outcome.stderr;
        assert!(
            !all.contains(['\x1b', '\u{202e}']) && !all.contains("two\nlines"),
            "{command:?}"
        );
    }
    folder.assert_error(&["hist", "escape"], r"it has \x1b[2Jescape");
}

#[test]
fn json_has_the_very_names() {
    let mut expected = NAMES;
    expected.sort();
    assert_eq!(pick(&folder().rows(&[]), &["function"]), expected);
}

#[test]
fn csv_has_a_row_for_each_and_no_formula() {
    let csv = folder().stdout(&["report", "--format", "csv"]);
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    let names: Vec<_> = records
        .map(|record| record.unwrap()[0].to_owned())
        .collect();
    assert_eq!(names.len(), NAMES.len());
    for name in ["'=1+1", "a,\"quoted\"", r"two\nlines", "f<[u8; 4]>(x)"] {
        assert!(names.contains(&name.into()), "{name} in {names:?}");
    }
}

#[test]
fn each_is_one_frame() {
    let folder = folder();
    let lines = folder.folded(&[]);
    assert_eq!(lines.len(), NAMES.len());
    assert!(lines
        .iter()
        .all(|line| line.split(';').count() == 2 && line.ends_with(" 10")));

    let svg = folder.stdout(&["flame"]);
    assert_eq!(frames_of(&svg).len(), 1 + 2 * NAMES.len());
    assert!(svg.contains("<title>&lt;b&gt;&amp; (10 ns") && !svg.contains("<b>"));
}
