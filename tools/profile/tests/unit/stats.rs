// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::{clock::TickRate, frames::Call, record::Timer, stats::Stats};
use proptest::prelude::*;

const SECOND: u64 = 1_000_000_000;

/// Records calls as the hook does.
pub fn recorded(durations: &[u64]) -> Stats {
    let timer = Timer::default();
    for &total in durations {
        let self_time = total;
        let call = Call {
            total,
            self_time,
            subtracted: 0,
        };
        if !timer.add_ordinary(&call) {
            timer.add_call(call);
        }
    }
    timer.stats()
}

/// Returns the statistics of `calls` calls of one nanosecond.
pub fn nanosecond_calls(calls: u64) -> Stats {
    Stats {
        hits: calls,
        finished: calls,
        total: calls,
        self_time: calls,
        min: 1,
        max: 1,
        squares: calls.into(),
    }
}

fn rate(khz: u32) -> TickRate {
    TickRate::from_khz(khz.try_into().unwrap())
}

#[test]
fn huge_counts_neither_wrap_nor_divide_by_zero() {
    for calls in [1 << 32, 1 << 61] {
        let stats = nanosecond_calls(calls).to_ns(TickRate::NANOSECONDS);
        assert_eq!((stats.average(), stats.variance()), (1, 0));
    }
}

#[test]
fn variance_is_right_beyond_64_bits() {
    assert_eq!(recorded(&[1000, 2000, 3000]).variance(), 1_000_000);
    assert_eq!(
        recorded(&[SECOND, 7 * SECOND]).variance(),
        18 * 10u128.pow(18)
    );
    assert_eq!(recorded(&[0, 1 << 62]).variance(), 1 << 123);
}

#[test]
fn an_unfinished_call_is_a_hit_and_no_more() {
    let timer = Timer::default();
    timer.add_unfinished();
    assert_eq!(timer.stats(), Stats::untimed(1));

    timer.add_call(Call {
        total: 10_000_000,
        self_time: 4,
        subtracted: 0,
    });
    let stats = timer.stats();
    assert_eq!(
        (stats.hits, stats.finished, stats.average()),
        (2, 1, 10_000_000)
    );
    assert_eq!(
        (stats.self_time, stats.min, stats.variance()),
        (4, 10_000_000, 0)
    );
}

#[test]
fn a_clock_that_steps_back_gives_zero() {
    let stats = recorded(&[5, 3u64.wrapping_sub(9)]);
    assert_eq!(
        (stats.finished, stats.total, stats.min, stats.max),
        (2, 5, 0, 5)
    );
}

#[test]
fn a_record_stays_readable_when_its_update_count_wraps() {
    let timer = Timer::default();
    (0..70_000).for_each(|_| {
        timer.add_call(Call {
            total: 1,
            self_time: 1,
            subtracted: 0,
        })
    });
    assert_eq!(
        timer.stats_unless_changing(),
        Some(nanosecond_calls(70_000))
    );
}

#[test]
fn rounding_to_nanoseconds_makes_no_variance() {
    let stats = recorded(&[7_000_000_001; 3]).to_ns(rate(2_999_999));
    assert_eq!((stats.average(), stats.variance()), (2_333_334_111, 0));
}

proptest! {
    #[test]
    fn a_record_has_the_sums_of_its_calls(calls in prop::collection::vec(0u64..1 << 50, 1..50)) {
        let total = calls.iter().sum();
        let expected = Stats {
            hits: calls.len() as u64,
            finished: calls.len() as u64,
            total,
            self_time: total,
            min: *calls.iter().min().unwrap(),
            max: *calls.iter().max().unwrap(),
            squares: calls.iter().map(|call| u128::from(*call).pow(2)).sum(),
        };
        prop_assert_eq!(recorded(&calls), expected);
    }

    #[test]
    fn variance_follows_its_definition(calls in prop::collection::vec(0u64..1 << 50, 2..50)) {
        let (stats, count) = (recorded(&calls), calls.len() as u128);
        let exact = (count * stats.squares - u128::from(stats.total).pow(2)) / (count * (count - 1));
        prop_assert!(stats.variance().abs_diff(exact) <= 1);
    }

    #[test]
    fn merging_equals_recording_together(
        calls in prop::collection::vec(0u64..1 << 50, 0..20),
        split in 0usize..20,
    ) {
        let (first, second) = calls.split_at(split.min(calls.len()));
        let mut merged = recorded(first);
        merged.merge(&recorded(second));
        prop_assert_eq!(merged, recorded(&calls));
    }

    #[test]
    fn ticks_convert_exactly(ticks: u64, khz in 1_000_000u32..6_000_000) {
        let exact = (u128::from(ticks) * 1_000_000 / u128::from(khz)) as u64;
        prop_assert_eq!(rate(khz).to_ns(ticks), exact);
        prop_assert!(exact - rate(khz).to_ns_roughly(ticks) <= 1 + exact / 500_000_000);
    }

    #[test]
    fn converting_keeps_the_variance(
        calls in prop::collection::vec(0u64..1 << 58, 2..10),
        tick in 1u32..5,
    ) {
        let ticks: Vec<_> = calls.iter().map(|ns| ns * u64::from(tick)).collect();
        let converted = recorded(&ticks).to_ns(rate(tick * 1_000_000));
        prop_assert!(converted.variance().abs_diff(recorded(&calls).variance()) <= 2);
    }
}
