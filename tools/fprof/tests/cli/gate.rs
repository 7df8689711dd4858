// SPDX-License-Identifier: MIT

//! `fprof diff --fail-above`, and folders of repeated runs.

use crate::diff::{counted, rows, timed};
use crate::support::*;
use fprof::model::{info, Mode, Profile, Setting};

fn sides(before: &[Profile], after: &[Profile]) -> Folder {
    let folder = Folder::new();
    for (side, runs) in [("a", before), ("b", after)] {
        std::fs::create_dir(folder.path(side)).unwrap();
        for (index, run) in runs.iter().enumerate() {
            folder.write(&format!("{side}/{index}.fprof"), bytes_of(run));
        }
    }
    folder
}

/// Returns the status, and the notes.
fn gate(folder: &Folder, limit: &str, options: &[&str]) -> (i32, String) {
    let outcome = folder.run(&[&["diff", "a", "b", "--fail-above", limit], options].concat());
    (outcome.status.unwrap(), outcome.stderr)
}

/// Runs in which `f` has 100 calls of this length.
fn runs_of(lengths: &[u64]) -> Vec<Profile> {
    lengths
        .iter()
        .map(|ns| timed(&[("f", &[*ns; 100])]))
        .collect()
}

fn calls(hits: &[(&str, u64)]) -> Profile {
    counted(&Vec::from_iter(
        hits.iter().map(|(name, hits)| (function(name), *hits)),
    ))
}

#[test]
fn growth_fails_only_beyond_the_limit_and_the_spread_between_runs() {
    let (fast, slow) = (runs_of(&[990, 1000, 1010]), runs_of(&[1490, 1500, 1510]));
    let folder = sides(&fast, &slow);
    let (status, notes) = gate(&folder, "49%", &["--top=0", "--metric=total"]);
    assert!(
        notes.contains("total of f went from 100 us to 150 us: +50.0%"),
        "{notes}"
    );
    assert!(status == 3 && !notes.contains("one run"));
    assert_eq!(gate(&folder, "51", &["--metric=total,self"]).0, 0);
    assert_eq!(gate(&folder, "9", &["--metric=hits"]).0, 0);
    assert_eq!(gate(&folder, "nan", &[]).0, 2);
    assert_eq!(gate(&sides(&slow, &fast), "0", &[]).0, 0);

    let noisy = sides(&runs_of(&[600, 1000, 1400]), &runs_of(&[1000, 1500, 2000]));
    assert_eq!(gate(&noisy, "10", &[]).0, 0);
    let columns = ["hits_before", "total_ns_after", "total_ns_within_noise"];
    assert_eq!(pick(&rows(&noisy, &[]), &columns), ["100 150000 true"]);
}

#[test]
fn a_machine_that_is_slow_through_one_side_is_excused() {
    let on_machine = |lengths, cost_ps: u64| {
        let mut runs = runs_of(lengths);
        runs.iter_mut()
            .for_each(|run| run.info.set(info::CALL_COST_PS, cost_ps));
        runs
    };
    let before = on_machine(&[990, 1000, 1010], 200);
    let slower = sides(&before, &on_machine(&[1690, 1700, 1710], 340));
    assert_eq!(gate(&slower, "10", &[]).0, 0);
    assert!(slower
        .stdout(&["diff", "a", "b"])
        .contains("a hook took 1.70 times as long"));
    assert_eq!(
        gate(
            &sides(&before, &on_machine(&[3390, 3400, 3410], 340)),
            "10",
            &[]
        )
        .0,
        3
    );
    assert_eq!(
        gate(
            &sides(&before, &on_machine(&[990, 1000, 1010], 100)),
            "10",
            &[]
        )
        .0,
        0
    );
}

#[test]
fn neighbouring_buckets_are_no_change_of_a_percentile() {
    let run = |ns| timed(&[("f", &[&[ns; 1000][..], &[10, 9000]].concat())]);
    let folder = sides(&[1023; 3].map(run), &[1024; 3].map(run));
    assert_eq!(gate(&folder, "5", &[]).0, 0);
}

#[test]
fn sides_may_differ_in_their_number_of_runs() {
    let folder = sides(&runs_of(&[990, 1000, 1010, 1000]), &runs_of(&[1500]));
    assert_eq!(
        pick(&rows(&folder, &[]), &["hits_ratio", "total_ns_ratio"]),
        ["1 1.5"]
    );
    assert_eq!(gate(&folder, "10", &[]).0, 3);
}

#[test]
fn each_run_is_normalized_on_its_own() {
    let run = |seconds: u64, rate: u64| {
        let mut run = calls(&[("f", seconds * rate)]);
        run.info.set(info::DURATION_NS, seconds * 1_000_000_000);
        run
    };
    let folder = sides(
        &[1, 5, 9].map(|s| run(s, 1000)),
        &[9, 2, 4].map(|s| run(s, 1300)),
    );
    assert_eq!(gate(&folder, "20", &[]).0, 0);
    assert_eq!(gate(&folder, "20", &["--normalize=duration"]).0, 3);
}

#[test]
fn more_functions_take_more_evidence() {
    // Alone, this change has a chance of 1 in 650.
    let status = |others: usize| {
        let run = |hits| {
            let names = Vec::from_iter((0..others).map(|index| format!("g{index}")));
            let rest = names.iter().map(|name| (name.as_str(), 10_000));
            calls(&Vec::from_iter(rest.chain([("f", hits)])))
        };
        let (before, after) = (
            [9_500, 10_000, 10_500].map(run),
            [12_350, 13_000, 13_650].map(run),
        );
        gate(&sides(&before, &after), "10", &[]).0
    };
    assert_eq!([status(1), status(50)], [3, 0]);
}

#[test]
fn what_is_small_does_not_fail() {
    let run = |small, rare| calls(&[("large", 100_000), ("small", small), ("rare", rare)]);
    let folder = sides(
        &[run(100, 1), run(100, 1), run(100, 1)],
        &[run(300, 2), run(300, 2), run(300, 2)],
    );
    assert_eq!(gate(&folder, "10", &[]).0, 0);
    let (status, notes) = gate(&folder, "10", &["--min-percent=0"]);
    assert!(
        status == 3 && notes.contains("of small") && !notes.contains("of rare"),
        "{notes}"
    );
}

#[test]
fn a_slower_tail_fails_by_its_percentile() {
    // The slow calls gain what the others lose.
    let run =
        |usual: u64, tail: u64| timed(&[("f", &[vec![usual; 1940], vec![tail; 60]].concat())]);
    let (before, after) = (
        [0, 5, 9].map(|n| run(1000 + n, 3000)),
        [0, 5, 9].map(|n| run(900 + n, 6000)),
    );
    let folder = sides(&before, &after);
    assert_eq!(gate(&folder, "20", &["--metric=total,p50,p90"]).0, 0);
    let (status, notes) = gate(&folder, "20", &[]);
    assert!(status == 3 && notes.contains("p99 of f went"), "{notes}");
    assert!(folder
        .stdout(&["diff", "a", "b", "--metric=p99"])
        .contains("p99 before"));
}

#[test]
fn one_run_fails_only_on_what_it_can_show() {
    let (status, notes) = gate(&sides(&runs_of(&[1000]), &runs_of(&[2000])), "10", &[]);
    assert!(status == 0 && notes.contains("one run a side"), "{notes}");
    assert_eq!(
        gate(&sides(&runs_of(&[1000]), &runs_of(&[5000])), "10", &[]).0,
        3
    );

    let hits = |before, after| {
        gate(
            &sides(&[calls(&[("f", before)])], &[calls(&[("f", after)])]),
            "10",
            &[],
        )
        .0
    };
    assert_eq!([hits(1, 2), hits(100, 200)], [0, 3]);

    let sampled = |samples, ms: u64| {
        let mut run = profile(Mode::Sample);
        add_samples(&mut run, &frames("t;other"), 1000);
        add_to_tree(&mut run, &frames("t;f"), true, samples, ms * 1_000_000);
        [run]
    };
    let status = |after: [Profile; 1]| gate(&sides(&sampled(20, 20), &after), "10", &[]).0;
    assert_eq!(
        [sampled(40, 40), sampled(21, 400), sampled(400, 400)].map(status),
        [0, 0, 3]
    );
}

#[test]
fn one_run_excuses_the_calls_of_timers_and_of_the_kernels_state() {
    let run = |path: &str, hits| {
        let mut run = profile(Mode::Paths);
        add_path(&mut run, &frames(path), hits, 0);
        add_hits(&mut run, 0, function("f"), hits);
        [run]
    };
    let status = |(path, hits)| gate(&sides(&run(path, 10_000), &run(path, hits)), "10", &[]).0;
    let cases = [
        ("t;f", 12_000),
        ("t;f", 14_000),
        ("[hardirq];f", 25_000),
        ("[hardirq];f", 50_000),
    ];
    assert_eq!(cases.map(status), [0, 3, 0, 3]);
}

#[test]
fn a_new_function_is_measured_against_the_whole() {
    let folder = sides(&[calls(&[("f", 100)])], &[calls(&[("f", 100), ("g", 20)])]);
    assert_eq!(gate(&folder, "19", &[]).0, 3);
    assert_eq!(gate(&folder, "21", &[]).0, 0);
    assert_eq!(gate(&folder, "19", &["--min-percent=50"]).0, 0);
}

#[test]
fn runs_that_do_not_compare_are_refused() {
    let (raw, mut corrected) = (runs_of(&[1000]), runs_of(&[1000]));
    corrected[0].info.set(Setting::Overhead, "subtract");
    let folder = sides(&corrected, &raw);
    folder.assert_error(
        &["diff", "a", "b", "--fail-above=5"],
        "only one side has the hooks' cost",
    );
    assert_eq!(gate(&folder, "5", &["--metric=hits"]).0, 0);

    sides(&[raw.clone(), corrected].concat(), &raw)
        .assert_error(&["diff", "a", "b"], "BEFORE are not of one kind");
    sides(&raw, &[]).assert_error(&["diff", "a", "b"], "b: a folder without *.fprof files");
}
