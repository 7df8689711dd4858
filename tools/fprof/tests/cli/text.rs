// SPDX-License-Identifier: MIT

//! `trace_stat` text, as people save it.

use crate::support::*;
use std::fs;

const COLUMNS: [&str; 6] = [
    "function",
    "hits",
    "total_ns",
    "avg_ns",
    "stddev_ns",
    "self_ns",
];
const ROWS: [&str; 2] = [
    "schedule 140 713288000 5094914 19610279 null",
    "vfs_read 3 6000 2000 1000 null",
];
const HITS_HEADING: &str = "  Function    Hit\n  --------    ---\n";

/// The tables of three CPUs, of which the second is empty.
fn clean() -> String {
    fs::read_to_string(data("trace_stat.txt")).unwrap()
}

fn tables() -> Vec<String> {
    clean()
        .split("  Function")
        .skip(1)
        .map(|table| format!("  Function{table}"))
        .collect()
}

#[test]
fn every_way_of_saving_reads_like_the_clean_one() {
    let text = clean();
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes);
    let without = |word: &str| {
        text.lines()
            .filter(|l| !l.contains(word))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let variants: [Vec<u8>; 11] = [
        text.clone().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', "\n\n").into(),
        format!("\u{feff}{text}").into(),
        format!("root@host:/sys/kernel/tracing# cat trace_stat/function*\n{text}root@host:~# ")
            .into(),
        format!("Run 2\n\x1b[01;32mme@host\x1b[0m$ sudo cat function[0-2]\n{text}$ exit 0").into(),
        text.replace("    ", "\t").into(),
        text.replace("  ", "\u{a0} ").into(),
        without("---").replace("\n  ", "\n").into(),
        utf16.collect(),
    ];
    for bytes in variants {
        let rows = Folder::with_bytes(&bytes).rows(&[]);
        assert_eq!(
            pick(&rows, &COLUMNS),
            ROWS,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn cpus_come_from_file_names_or_else_from_the_order() {
    let per_cpu = |folder: &Folder, input: &[&str]| {
        pick(
            &folder.rows(&[&["--per-cpu", "--sort", "function"], input].concat()),
            &["cpu", "hits"],
        )
    };
    assert_eq!(
        per_cpu(&Folder::with_bytes(clean()), &[]),
        ["0 140", "0 2", "2 1"]
    );

    let (folder, mut head, mut grep) = (Folder::new(), String::new(), String::new());
    for (name, table) in ["function0", "function1", "function10"]
        .into_iter()
        .zip(tables())
    {
        folder.write(name, &table);
        head += &format!("==> trace_stat/{name} <==\n{table}\n");
        let rows = table.lines().skip(2);
        grep.extend(rows.map(|row| format!("trace_stat/{name}:{row}\n")));
    }
    folder.write("head", head);
    folder.write("grep", grep);
    let inputs: [&[&str]; 4] = [
        &["-i", "."],
        &["-i", "function0", "function10"],
        &["head"],
        &["grep"],
    ];
    for input in inputs {
        assert_eq!(
            per_cpu(&folder, input),
            ["0 140", "0 2", "10 1"],
            "{input:?}"
        );
    }
}

#[test]
fn tables_of_hits_keep_namesakes_apart() {
    let text = format!("{HITS_HEADING}  show  5\n  show  3\n  f  1\n{HITS_HEADING}  f  1\n");
    let rows = Folder::with_bytes(text).rows(&[]);
    assert_eq!(
        pick(&rows, &["function", "hits"]),
        ["show#1 5", "show#2 3", "f 2"]
    );
}

#[test]
fn an_average_over_finished_calls_is_kept() {
    let rows = Folder::with_bytes("  f  2  10000.00 us  10000.00 us  0.000 us\n").rows(&[]);
    assert_eq!(
        pick(&rows, &["hits", "finished", "avg_ns"]),
        ["2 1 10000000"]
    );
}

#[test]
fn a_mangled_row_is_an_error_and_not_a_smaller_sum() {
    let text = clean();
    let cut = |end: &str| text[..text.find(end).unwrap() + end.len()].to_owned();
    for mangled in [
        cut("  14"),
        cut("713288.0"),
        cut("713288.0 us"),
        text.replace("713288.0", "713288,0"),
    ] {
        Folder::with_bytes(mangled).assert_error(&["report"], "line 3 is not a whole row");
    }
}

#[test]
fn text_admits_what_it_cannot_know() {
    let stdout = Folder::with_bytes(clean()).stdout(&["report"]);
    assert!(
        stdout.contains("# lost: unknown") && stdout.contains("# overhead: unknown"),
        "{stdout}"
    );
}

fn saved(name: &str) -> Folder {
    Folder::with_bytes(fs::read(data("tables").join(name)).unwrap())
}

#[test]
fn a_spread_that_is_missing_or_impossible_is_unknown() {
    for name in ["no-s2.txt", "impossible-variance.txt"] {
        let folder = saved(name);
        folder.stdout(&["merge", "profile.fprof", "profile.fprof", "-o", "sum"]);
        for input in ["profile.fprof", "sum"] {
            assert_eq!(pick(&folder.rows(&[input]), &["stddev_ns"]), ["null"]);
        }
    }
    // One call took all of the time.
    let extreme = Folder::with_bytes("  f  4  100.000 us  25.000 us  2500.000 us\n");
    assert_eq!(pick(&extreme.rows(&[]), &["stddev_ns"]), ["50000"]);
}

#[test]
fn two_runs_are_not_added_up() {
    saved("same-cpu-twice.txt").assert_error(&["report"], "line 10: CPU 0 has demo_irq twice");
    let all_cpus = format!("# cat trace_stat/function*\n{}", clean());
    Folder::with_bytes(all_cpus.repeat(2)).assert_error(&["report"], "two runs");

    let two_greps =
        "function0:  f  1  1.0 us  1.0 us  0.0 us\nfunction1:  f  1  1.0 us  1.0 us  0.0 us\n\
        function0:  g  1  1.0 us  1.0 us  0.0 us\n";
    assert_eq!(
        pick(&Folder::with_bytes(two_greps).rows(&[]), &["hits"]),
        ["2", "1"]
    );
}

#[test]
fn quotes_and_notes_are_not_part_of_the_table() {
    let hits = |folder: Folder| pick(&folder.rows(&[]), &["function", "hits"]);
    assert_eq!(
        hits(saved("quoted-mail.txt")),
        ["demo_irq 12000", "demo_poll 500"]
    );
    let noted = saved("hits-only-notes.txt").read("profile.fprof");
    for text in [
        noted.clone(),
        noted.replace("\n\n", "\n"),
        noted.replace('\n', "\n\n"),
        noted.replace("\n  ", "\n").replace("\n\n", "\n"),
        noted.replace("cpus", "  cpus"),
        "Function Hit\ndemo_irq 12000\n\nKernel 6\n".into(),
    ] {
        assert_eq!(
            hits(Folder::with_bytes(&text)),
            ["demo_irq 12000"],
            "{text}"
        );
    }
}
