// SPDX-License-Identifier: MIT

//! Views of sampled profiles.

use crate::support::*;
use fprof::analysis::without_rare_addresses;
use fprof::model::{Mode, Profile, Symbol, SymbolKind};

fn code(kind: SymbolKind, name: &str, offset: u64, line: u32) -> Symbol {
    let is_user = kind != SymbolKind::KernelCode;
    Symbol {
        module: if is_user { "/usr/bin/app" } else { "" }.into(),
        file: if line > 0 { "/src/app.cc" } else { "" }.into(),
        offset,
        line,
        ..Symbol::new(kind, name)
    }
}

/// 100 samples: 70 in `work`, of which 10 in inlined code; 25 in the kernel; 5 in unknown code.
fn sampled(mode: Mode) -> Profile {
    use SymbolKind::{Inlined, KernelCode, UserCode};
    let work = |offset, line| code(UserCode, "_ZN3app4workEi", offset, line);
    let stacks = [
        (vec![work(0x110, 10)], 30),
        (vec![work(0x114, 10)], 10),
        (vec![work(0x120, 11)], 20),
        (vec![work(0x130, 12), code(Inlined, "step", 0x130, 3)], 10),
        (vec![code(KernelCode, "vfs_read", 0x8, 0)], 15),
        (vec![code(KernelCode, "vfs_read", 0x20, 0)], 10),
        (vec![code(UserCode, "", 0x999, 0)], 5),
    ];
    let mut profile = profile(mode);
    for (frames, samples) in stacks {
        let path = [vec![task("app"), code(UserCode, "main", 0x50, 20)], frames].concat();
        add_samples(&mut profile, &path, samples);
    }
    profile
}

#[test]
fn idle_time_without_samples_has_its_row() {
    let mut profile = sampled(Mode::Sample);
    let idle = [task("swapper/0"), Symbol::new(SymbolKind::Marker, "[idle]")];
    add_to_tree(&mut profile, &idle, true, 0, 300_000_000);
    let table = Folder::with(&profile).table(&["report", "--idle"]);
    let row: Vec<_> = table[1].split_whitespace().collect();
    assert_eq!(
        row,
        ["[idle]", "300", "ms", "300", "ms", "75.00%", "75.00%", "0"]
    );
}

#[test]
fn a_report_marks_kernel_frames_and_gives_shares() {
    assert_eq!(
        Folder::with(&sampled(Mode::Sample)).table(&["report"]),
        [
            "Function                     Total      Self   Total%   Self%  Samples",
            "[.] app::work(int) [app]   70.0 ms   70.0 ms   70.00%  70.00%       70",
            "[k] vfs_read               25.0 ms   25.0 ms   25.00%  25.00%       25",
            "[.] app+0x999             ~5.00 ms  ~5.00 ms    5.00%   5.00%        5",
            "[.] main [app]              100 ms      0 ns  100.00%   0.00%        0",
            "[.] step (inlined)         10.0 ms      0 ns   10.00%   0.00%        0",
        ]
    );
}

#[test]
fn the_key_decides_which_frames_are_one() {
    let folder = Folder::with(&sampled(Mode::Sample));
    let leaves = |options: &[&str]| -> Vec<String> {
        let lines = folder.folded(&[&["--weight", "samples"], options].concat());
        lines
            .iter()
            .map(|line| line.splitn(3, ';').nth(2).unwrap().into())
            .collect()
    };
    assert_eq!(
        leaves(&["--annotate"]),
        [
            "app+0x999 5",
            "app::work(int) 60",
            "app::work(int);step 10",
            "vfs_read_[k] 25"
        ]
    );
    assert_eq!(
        leaves(&["--no-inline"]),
        ["app+0x999 5", "app::work(int) 70", "vfs_read 25"]
    );
    assert_eq!(
        leaves(&["--key", "srcline"]),
        [
            "app+0x999 5",
            "app::work(int) (app.cc:10) 40",
            "app::work(int) (app.cc:11) 20",
            "app::work(int) (app.cc:12);step (app.cc:3) 10",
            "vfs_read 25",
        ]
    );
    assert_eq!(
        leaves(&["--key", "address"]),
        [
            "app+0x999 5",
            "app::work(int)@0x110 30",
            "app::work(int)@0x114 10",
            "app::work(int)@0x120 20",
            "app::work(int)@0x130;step 10",
            "vfs_read+0x20 10",
            "vfs_read+0x8 15",
        ]
    );
}

#[test]
fn a_rare_address_keeps_its_function_and_line() {
    let mut profile = sampled(Mode::Sample);
    add_samples(&mut profile, &[task("hot")], 10_900);
    let (whole, thinned) = (
        Folder::with(&profile),
        Folder::with(&without_rare_addresses(profile)),
    );
    for key in ["function", "srcline"] {
        assert_eq!(
            thinned.folded(&["--key", key]),
            whole.folded(&["--key", key])
        );
    }
    let addresses = thinned
        .folded(&["--key=address", "--weight=samples", "--task=app"])
        .join("\n");
    for kept in [
        "work(int)@0x120 20",
        "work(int) 10",
        "vfs_read+0x8 15",
        "vfs_read 10",
        "app+0x999 5",
    ] {
        assert!(addresses.contains(kept), "{kept} in {addresses}");
    }
}

#[test]
fn exact_hits_stand_beside_sampled_time() {
    let mut profile = sampled(Mode::Count);
    add_hits(&mut profile, 1, function("vfs_read"), 5_000);
    let rows = Folder::with(&profile).rows(&["--sort", "hits", "--top", "2"]);
    assert_eq!(
        pick(
            &rows,
            &["function", "hits", "self_ns", "total_ns", "avg_ns", "kernel"]
        ),
        [
            "vfs_read 5000 25000000 25000000 5000 true",
            "app::work(int) null 70000000 70000000 null false"
        ]
    );
}

#[test]
fn a_module_counts_each_sample_once() {
    let rows = Folder::with(&sampled(Mode::Sample)).rows(&["--by", "module"]);
    let columns = ["module", "self_percent", "total_percent"];
    assert_eq!(
        pick(&rows, &columns),
        ["app 75.0 100.0", "vmlinux 25.0 25.0"]
    );
}

#[test]
fn a_graph_counts_the_samples_below_each_frame() {
    assert_eq!(
        Folder::with(&sampled(Mode::Sample)).table(&["graph", "main", "--min-percent", "20"]),
        [
            "  Share    Total     Self      Samples  Function",
            "100.00%   100 ms     0 ns          100  [.] main [app]",
            " 70.00%  70.0 ms  60.0 ms           70  ├ [.] app::work(int) [app]",
            " 25.00%  25.0 ms  25.0 ms           25  └ [k] vfs_read",
        ]
    );
}

#[test]
fn exact_paths_win_unless_samples_are_asked_for() {
    let mut profile = graph(&[("t;exact", 5)]);
    Folder::with(&profile).assert_error(&["graph", "--samples"], "no samples");
    add_samples(&mut profile, &frames("t;sampled"), 1);
    let folder = Folder::with(&profile);
    assert_eq!(folder.folded(&[]), ["t;exact 5"]);
    assert_eq!(folder.folded(&["--samples"]), ["t;sampled 1000000"]);
}
