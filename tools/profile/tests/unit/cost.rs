// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::cost::{Cost, FRACTION_BITS};

const TICK: u64 = 1 << FRACTION_BITS;

#[test]
fn interrupted_rounds_do_not_count() {
    let cost = Cost::of_rounds(
        &[40, 40, 40, 900],
        &[3240, 3240, 3240, 1 << 30],
        &[800; 4],
        10,
    );
    assert_eq!(
        [cost.whole, cost.inner, cost.error],
        [320, 80, 10].map(|ticks| ticks * TICK)
    );
}

#[test]
fn a_cost_can_be_less_than_a_tick() {
    assert_eq!(
        Cost::of_rounds(&[0; 4], &[8; 4], &[0; 4], 32).whole,
        TICK / 4
    );
}

#[test]
fn the_error_covers_the_spread_and_the_drift() {
    let cost = Cost::of_rounds(&[0; 4], &[0, 80, 120, 999], &[0; 4], 1);
    assert_eq!(cost.error, 20 * TICK);
    let later = Cost {
        whole: 150 * TICK,
        ..cost
    };
    assert_eq!(
        cost.checked_against(later),
        Cost {
            error: 50 * TICK,
            ..cost
        }
    );
}
