// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::gate::{Gate, BURST, DOUBLINGS, SHORTEST_WAIT_NS};

const MS: u64 = 1_000_000;

/// Offers a wait every `gap`, of each of `sizes` in turn. Returns their passes and their weights.
fn offer<const N: usize>(gate: &Gate, sizes: [u64; N], gap: u64, until: u64) -> [(u64, u64); N] {
    let mut sums = [(0, 0); N];
    for (turn, now) in (0..until).step_by(gap as usize).enumerate() {
        if let Some(pass) = gate.admit(sizes[turn % N], SHORTEST_WAIT_NS, MS, now) {
            sums[turn % N].0 += 1;
            sums[turn % N].1 += pass.weight(sizes[turn % N]);
        }
    }
    sums
}

#[test]
fn waits_below_the_rate_all_pass_with_their_own_length() {
    let sums = offer(&Gate::default(), [2000, 50 * MS], 2 * MS, 4000 * MS);
    assert_eq!(sums, [(1000, 1000 * 2000), (1000, 1000 * 50 * MS)]);
}

#[test]
fn a_flood_keeps_to_the_rate_and_to_its_proportions() {
    let (sizes, each) = ([1000, 3000, 20_000], 2_000_000);
    let sums = offer(&Gate::default(), sizes, 10_000, 60_000 * MS);
    let passes: u64 = sums.iter().map(|(passes, _)| passes).sum();
    assert!((60_000..60_000 + BURST * DOUBLINGS).contains(&passes));
    for (size, (_, weight)) in sizes.into_iter().zip(sums) {
        assert!(weight.abs_diff(size * each) < size * each / 20, "{sums:?}");
    }
}

#[test]
fn thousands_of_threads_that_take_turns_keep_to_the_rate() {
    let [(passes, _)] = offer(&Gate::default(), [2000 * 20_000], 20_000, 60_000 * MS);
    assert!(passes < 60_000 + BURST * DOUBLINGS, "{passes}");
}

#[test]
fn a_long_wait_passes_in_any_flood() {
    let long = SHORTEST_WAIT_NS << DOUBLINGS;
    let [_, (passes, weight)] = offer(&Gate::default(), [MS, long], 1000, 100 * MS);
    assert_eq!((passes, weight), (50_000, 50_000 * long));
}

#[test]
fn the_threshold_falls_again() {
    let gate = Gate::default();
    offer(&gate, [9000 * MS], 1000, 100 * MS);
    let later = (101 + BURST * DOUBLINGS) * MS;
    let pass = gate.admit(2000, SHORTEST_WAIT_NS, MS, later);
    assert_eq!(pass.map(|pass| pass.weight(2000)), Some(2000));
}
