// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::histogram::{bounds, bucket_of, quantile, BUCKETS};
use proptest::prelude::*;
use std::collections::BTreeMap;

#[test]
fn buckets_cover_all_durations_once() {
    let mut next = Some(0);
    for bucket in 0..BUCKETS {
        let (low, high) = bounds(bucket).into_inner();
        assert_eq!(
            (Some(low), bucket_of(low), bucket_of(high)),
            (next, bucket, bucket)
        );
        next = high.checked_add(1);
    }
    assert_eq!(next, None);
}

#[test]
fn no_calls_have_no_percentile() {
    assert_eq!(quantile([(9, 0)].into_iter(), 500), None);
}

proptest! {
    #[test]
    fn percentiles_are_within_an_eighth(
        calls in prop::collection::vec((any::<u64>(), 0u32..64), 1..3000),
        per_mille in prop::sample::select(vec![500u16, 900, 990, 999]),
    ) {
        let mut calls: Vec<_> = calls.into_iter().map(|(ns, shift)| ns >> shift).collect();
        let mut buckets = BTreeMap::new();
        calls.iter().for_each(|ns| *buckets.entry(bucket_of(*ns)).or_insert(0) += 1);
        calls.sort_unstable();

        let exact = calls[(calls.len() * usize::from(per_mille)).div_ceil(1000) - 1];
        let estimate = quantile(buckets.iter().map(|(b, calls)| (*b, *calls)), per_mille).unwrap();
        prop_assert!(estimate.abs_diff(exact) <= exact / 8);
    }
}
