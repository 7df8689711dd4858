// SPDX-License-Identifier: MIT

//! The latency histogram of one function.

use fprof_profile::histogram;

/// The buckets that have calls, in ascending order.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Histogram(Vec<(u32, u64)>);

impl Histogram {
    /// Adds `calls` to a bucket below [`histogram::BUCKETS`].
    pub fn add(&mut self, bucket: u32, calls: u64) {
        match self.0.binary_search_by_key(&bucket, |entry| entry.0) {
            Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(calls),
            Err(index) if calls > 0 => self.0.insert(index, (bucket, calls)),
            Err(_) => {}
        }
    }

    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (bucket, calls) in other.buckets() {
            self.add(bucket, calls);
        }
    }

    /// Returns each bucket that has calls, with their number.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = (u32, u64)> + Clone + '_ {
        self.0.iter().copied()
    }

    /// Whether it has no calls.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Estimates the duration that `per_mille` thousandths of the calls do not exceed.
    pub fn quantile(&self, per_mille: u16) -> Option<u64> {
        histogram::quantile(self.buckets(), per_mille)
    }
}
