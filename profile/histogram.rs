// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Latency histograms with four buckets to each power of two.
//!
//! A bucket is at most a quarter as wide as its lower bound, so its middle is within 12.5% of
//! every duration in it.

use core::ops::RangeInclusive;

/// How many buckets it takes to cover all 64-bit durations.
pub const BUCKETS: u32 = 252;

/// Returns the bucket of a duration.
#[inline(always)]
pub fn bucket_of(ns: u64) -> u32 {
    let shift = ((ns >> 2) | 1).ilog2();
    (shift << 2).wrapping_add(ns.wrapping_shr(shift) as u32)
}

/// Returns the durations in `bucket`, which must be below [`BUCKETS`].
pub fn bounds(bucket: u32) -> RangeInclusive<u64> {
    let shift = (bucket / 4).saturating_sub(1);
    let low = u64::from(bucket - 4 * shift) << shift;
    low..=low + ((1 << shift) - 1)
}

/// Estimates the duration that `per_mille` thousandths of the calls do not exceed.
///
/// `buckets` gives each bucket with its number of calls, in ascending order.
pub fn quantile(buckets: impl Iterator<Item = (u32, u64)> + Clone, per_mille: u16) -> Option<u64> {
    let calls: u128 = buckets.clone().map(|(_, calls)| u128::from(calls)).sum();
    let mut passed = 0;
    for (bucket, in_bucket) in buckets {
        passed += u128::from(in_bucket);
        if in_bucket != 0 && passed * 1000 >= calls * u128::from(per_mille) {
            let (low, high) = bounds(bucket).into_inner();
            return Some(low + (high - low) / 2);
        }
    }
    None
}
