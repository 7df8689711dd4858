// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::pace::{Pace, Periods, FIRST_PERIOD_NS};

const MS: u64 = 1_000_000;

/// Returns when each sample of a busy CPU comes.
fn samples(first: u64) -> impl Iterator<Item = u64> {
    let (pace, mut now) = (Pace::default(), 0);
    std::iter::repeat_with(move || {
        now += pace.next(Periods { first, last: MS }, false);
        now
    })
}

#[test]
fn the_rate_falls_from_what_a_short_command_needs_to_the_usual_one() {
    let until = |ns| samples(FIRST_PERIOD_NS).take_while(|at| *at < ns).count();
    assert!((450..550).contains(&until(50 * MS)));
    assert!((4800..5200).contains(&until(1000 * MS)));
    assert!((9900..10_100).contains(&(until(20_000 * MS) - until(10_000 * MS))));
}

#[test]
fn work_that_repeats_at_the_period_is_sampled_evenly() {
    let mut by_phase = [0; 10];
    for at in samples(MS).take(100_000) {
        by_phase[(at % MS * 10 / MS) as usize] += 1;
    }
    assert!(
        by_phase.iter().all(|count| (9000..11_000).contains(count)),
        "{by_phase:?}"
    );
}

#[test]
fn throttling_halves_a_rate_that_adapts() {
    let (pace, periods) = (
        Pace::default(),
        Periods {
            first: MS / 8,
            last: MS,
        },
    );
    let means = [(); 4].map(|()| {
        pace.next(periods, true);
        pace.period(periods)
    });
    assert_eq!(means, [MS / 4, MS / 2, MS, MS]);
}
