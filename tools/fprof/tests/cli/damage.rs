// SPDX-License-Identifier: MIT

//! Input that is cut, damaged, foreign, newer or absurd.

use crate::support::*;
use fprof::analysis::*;
use fprof::exports::{chrome, flame, folded, report as plain};
use fprof::model::{self, *};
use fprof::views::{calls::Teller, caveats, graph, histogram, report};
use fprof_profile::snapshot::{self as format, Kind, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use std::io;

fn whole() -> Vec<u8> {
    let mut profile = graph(&[
        ("t;f", 100),
        ("t;f;g", 200),
        ("t;f;g;f", 50),
        ("t;f;[sleep]", 9),
    ]);
    add_samples(&mut profile, &frames("t;f;g"), 3);
    let script = "f 90 22\n g 9\n  f 5\n g 9\n  f 5\n [sleep] 9\n g 3 22";
    keep(&mut profile, kept::Reason::Slowest, 5, script);
    profile.info.set(info::CALL_COST_NS, 40);
    bytes_of(&profile)
}

/// Puts the checksum right, by the formula in `Documentation/interfaces/snapshot.md`.
fn reseal(bytes: &mut [u8]) {
    let (body, sum) = bytes.split_last_chunk_mut().unwrap();
    let words = body
        .chunks_exact(8)
        .map(|word| u64::from_le_bytes(word.try_into().unwrap()));
    let step = |sum: u64, word: u64| {
        (sum ^ word)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    };
    *sum = words.fold(0, step).to_le_bytes();
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let whole = whole();
    let changed = |index: usize, byte| {
        let mut bytes = whole.clone();
        bytes[index] = byte;
        bytes
    };
    let cases = [
        (Vec::new(), "is empty"),
        (whole[..3].to_vec(), "truncated"),
        (whole[..12].to_vec(), "truncated"),
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (changed(40, b'!'), "damaged"),
        (changed(8, 2), "use a newer fprof"),
        ([&whole[..6], &whole[7..]].concat(), "transfer as text"),
        (whole.repeat(2), "bytes after its end"),
        (
            b"PERFILE2\x68\0\0\0\0\0\0\0".to_vec(),
            "not an fprof profile",
        ),
        (b"Dear diary 2027\n".to_vec(), "not an fprof profile"),
    ];
    for (bytes, words) in cases {
        Folder::with_bytes(bytes).assert_error(&["report"], words);
    }
    Folder::new().assert_error(&["report"], "profile.fprof: no such file");
    Folder::new().assert_error(&["report", "-i", "."], "a folder without");
}

#[test]
fn endless_input_is_not_read_to_its_end() {
    for device in ["/dev/zero", "/dev/urandom"] {
        Folder::new().assert_error(&["report", "-i", device], "not an fprof profile");
    }
}

#[test]
fn no_cut_and_no_flipped_bit_goes_unnoticed() {
    let mut bytes = whole();
    for index in 0..bytes.len() {
        assert!(
            model::load(&bytes[..index], Cpus::Merged).is_err(),
            "cut at {index}"
        );
        bytes[index] ^= 1 << (index % 8);
        assert!(
            model::load(&bytes, Cpus::Merged).is_err(),
            "flip at {index}"
        );
        bytes[index] ^= 1 << (index % 8);
    }
}

fn written(strings: &[u8], symbols: &[format::Symbol], nodes: &[format::Node]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(|part: &[u8]| io::Write::write_all(&mut bytes, part)).unwrap();
    writer.section(Kind::Info, ALL_CPUS, b"").unwrap();
    writer.section(Kind::Strings, ALL_CPUS, strings).unwrap();
    writer.section(Kind::Symbols, ALL_CPUS, symbols).unwrap();
    writer.section(Kind::CallTree, 0, nodes).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn a_cycle_is_refused() {
    let node = |parent: u32| format::Node {
        parent: parent.into(),
        ..Default::default()
    };
    let bytes = written(
        b"",
        &[format::Symbol::new(SymbolKind::Function)],
        &[node(1), node(0)],
    );
    Folder::with_bytes(bytes).assert_error(&["graph"], "damaged");
}

#[test]
fn shared_strings_cannot_blow_up_a_small_file() {
    let symbol = |twin: u32| format::Symbol {
        twin: twin.into(),
        name: format::Span {
            start: 0.into(),
            length: 1_000_000.into(),
        },
        ..format::Symbol::new(SymbolKind::Function)
    };
    let bytes = written(
        &vec![b'x'; 1_000_000],
        &Vec::from_iter((0..20_000).map(symbol)),
        &[],
    );
    Folder::with_bytes(bytes).assert_error(&["report"], "implausibly long");
}

/// Runs every view, and checks what must hold whatever the numbers are.
fn show(profile: Profile) {
    let (symbols, all) = (&profile.symbols, profile.merged());
    caveats::all(&profile.info);
    let shape = Shape::new(&profile.info, &all);
    for grouping in [Grouping::Function, Grouping::Module] {
        let report = Report {
            info: &profile.info,
            symbols,
            labels: &Labels::new(symbols),
            shape,
            grouping,
            per_cpu: false,
            summaries: vec![(
                ALL_CPUS,
                Summary::new(&all, &Groups::new(symbols, grouping), shape),
            )],
        };
        let table = report::table(&report, Default::default());
        assert_eq!(
            table.lines(&table.layout(Some(40))).count(),
            1 + plain::rows(&report).1.count()
        );
        report
            .rows()
            .for_each(|(.., row)| drop(histogram::lines(&row.record.histogram, Some(40))));
    }
    show_calls(profile.clone());
    for paths in [Wanted::Calls, Wanted::Samples]
        .into_iter()
        .flat_map(|wanted| Paths::new(profile.clone(), wanted))
    {
        show_paths(Explorer::new(paths));
    }
}

fn show_calls(mut profile: Profile) {
    let narrowing = Narrowing {
        hide: vec!["g".into()],
        on_cpu: true,
        ..Narrowing::default()
    };
    let mut stories = Narrowing::default().apply_with_stories(&mut profile.clone());
    stories.extend(narrowing.apply_with_stories(&mut profile));
    let teller = Teller {
        symbols: &profile.symbols,
        labels: &Labels::new(&profile.symbols),
        width: Some(60),
    };
    for story in &stories {
        let mut lines = teller.lines(story, Default::default()).into_iter();
        assert!(lines.all(|line| !line.text.contains(char::is_control)));
    }
    chrome::write(io::sink(), &stories, teller.symbols, teller.labels).unwrap();
}

fn show_paths(explorer: Explorer) {
    let paths = &explorer.paths;
    folded::write(io::sink(), paths, Weight::Calls, true).unwrap();
    let drawn = flame::write(io::sink(), paths, Default::default());
    assert_eq!(drawn.is_ok(), (1..u64::MAX).contains(&explorer.whole_ns()));
    for direction in [Direction::Callees, Direction::Callers] {
        for top in [
            explorer.top(direction),
            explorer.focus(&paths.tree.symbols(), direction),
        ] {
            let mut lines = graph::Lines::new(paths, graph::Base::Parent, Some(60));
            explorer.walk(top, 0, |visit| {
                assert!(!lines.line(visit, "").contains(char::is_control));
                Step::Descend
            });
        }
    }
}

/// Values that are valid somewhere, values at the limits, and any.
fn word() -> impl Strategy<Value = u32> {
    prop_oneof![
        0..8u32,
        Just(u32::MAX),
        Just(1 << 31),
        Just(251),
        any::<u32>()
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn resealed_mutations_are_refused_or_shown(
        changes in vec((any::<prop::sample::Index>(), word(), 1..4usize), 1..5),
        key in prop::sample::select(&[Key::Function, Key::Address, Key::Srcline][..]),
    ) {
        let mut bytes = whole();
        for (index, word, repeats) in changes {
            let start = index.index(bytes.len() / 4);
            for place in bytes.chunks_exact_mut(4).skip(start).take(repeats) {
                place.copy_from_slice(&word.to_le_bytes());
            }
        }
        reseal(&mut bytes);
        if let Ok(profile) = model::load(&bytes, Cpus::Apart) {
            show(with_key(profile, key));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, failure_persistence: None, ..Default::default() })]

    #[test]
    fn absurd_text_is_refused_or_shown(
        rows in vec((
            "(function[0-9]{1,11}:)?  [a-c]  (0|1|18446744073709551615|[0-9]{1,21})",
            vec("(0|18446744073709551.615|[0-9]{1,36}(\\.[0-9]{0,3})?) us", 2..4),
        ), 1..4),
    ) {
        let text: String = rows.iter().map(|(start, times)| [start, " ", &times.join(" "), "\n"].concat()).collect();
        let outcome = Folder::with_bytes(text).run(&["report", "--per-cpu"]);
        prop_assert!(matches!(outcome.status, Some(0 | 1)), "{outcome:?}");
    }
}

#[test]
fn the_documented_checksum_is_the_real_one() {
    let mut bytes = whole();
    reseal(&mut bytes);
    assert_eq!(bytes, whole());
}
