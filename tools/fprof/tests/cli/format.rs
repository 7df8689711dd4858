// SPDX-License-Identifier: MIT

//! Saved files: those of each format version, and what saving keeps.

use crate::support::*;
use fprof::model::{self, Cpus, Mode, Symbol};
use proptest::collection::vec;
use proptest::prelude::*;

/// Recorded in `graph` mode with `-F 997`, from the guest tests' fixture. It is never regenerated.
#[test]
fn version_1_stays_readable() {
    let folder = Folder::with_bytes(std::fs::read(data("version-1.fprof")).unwrap());
    let columns = [
        "function",
        "module",
        "hits",
        "total_ns",
        "self_ns",
        "stddev_ns",
        "p50_ns",
    ];
    assert_eq!(
        pick(&folder.rows(&["--sort", "hits", "--top", "3"]), &columns),
        [
            "fx_twin#2 fprof_fixture 5 2994 2994 1014 143",
            "fx_twin#1 fprof_fixture 3 7441 7441 3447 831",
            "fx_foo fprof_fixture 1 51801639 4070216 0 51801642",
        ]
    );
    assert!(folder
        .folded(&[])
        .contains(&"sh;fx_nap;[sleep] 5839631".into()));
    assert!(folder
        .folded(&["--samples"])
        .concat()
        .contains(";main;both;split::heavy() "));
    let origin = "# graph mode, hook fgraph, sampled at 997 Hz, 343 ms, host fprof, Linux 7.3.8\n";
    assert!(folder.stdout(&["report"]).starts_with(origin));
}

#[test]
fn a_functions_place_in_its_build_does_not_tell_it_apart() {
    let mut profile = profile(Mode::Time);
    for offset in [0x10, 0x20] {
        add_call(
            &mut profile,
            0,
            Symbol {
                offset,
                ..function("f")
            },
            5,
            5,
        );
    }
    assert_eq!(
        pick(&Folder::with(&profile).rows(&[]), &["function", "hits"]),
        ["f 2"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn loading_gives_back_what_was_saved(
        calls in vec((0..3u32, "\\PC{0,4}", any::<u64>()), 0..12),
        paths in vec(("[ab](;[a-c]){0,5}", any::<u64>(), 0..9u64), 0..12),
    ) {
        let mut profile = profile(Mode::Graph);
        for (cpu, name, ns) in calls {
            add_call(&mut profile, cpu, in_module(&name, &name), ns, ns / 2);
        }
        for (path, ns, calls) in paths {
            add_path(&mut profile, &frames(&path), calls, ns);
            add_samples(&mut profile, &frames(&path), calls);
        }

        let bytes = bytes_of(&profile);
        let loaded = model::load(&bytes, Cpus::Apart).unwrap();
        prop_assert_eq!(&loaded.info, &profile.info);
        prop_assert!(loaded.symbols.iter().eq(profile.symbols.iter()));
        prop_assert!(loaded.cpus.keys().eq(profile.cpus.keys()));
        for (loaded, saved) in loaded.cpus.values().zip(profile.cpus.values()) {
            prop_assert_eq!(&loaded.records, &saved.records);
            prop_assert!(loaded.calls.iter().eq(saved.calls.iter()));
            prop_assert!(loaded.samples.iter().eq(saved.samples.iter()));
        }
        let merged = model::load(&bytes, Cpus::Merged).unwrap();
        prop_assert_eq!(&merged.merged().records, &profile.merged().records);
    }
}
