// SPDX-License-Identifier: MIT

//! A latency histogram as bars.

use crate::model::Histogram;
use crate::units::{Grouped, Percent, Time};
use fprof_profile::histogram::bounds;

const LONGEST_BAR: usize = 50;
/// A longer run of empty buckets is shown as one line.
const LONGEST_GAP: u32 = 3;

/// Returns a heading and a line per bucket, from the fastest call to the slowest.
pub fn lines(histogram: &Histogram, width: Option<usize>) -> Vec<String> {
    let counts = || histogram.buckets().map(|(_, calls)| calls);
    let (all, most) = (
        counts().fold(0, u64::saturating_add),
        counts().max().unwrap_or(1),
    );
    let digits = Grouped(most).to_string().len().max("Calls".len());
    let heading = format!(
        "{:>7}    {:>7}  {:>digits$}  {:>7}",
        "From", "Below", "Calls", "Share"
    );
    let room = width.map_or(LONGEST_BAR, |width| width.saturating_sub(heading.len() + 2));

    let line = |first: u32, last: u32, calls: u64| {
        let (from, below) = (*bounds(first).start(), bounds(last).end().saturating_add(1));
        let length = (u128::from(calls) * room.min(LONGEST_BAR) as u128).div_ceil(most.into());
        let (from, below, share) = (Time(from), Time(below), Percent::of(calls, all));
        let bar = "#".repeat(length as usize);
        format!(
            "{from:7} .. {below:7}  {:digits$}  {share:7}  {bar}",
            Grouped(calls)
        )
        .trim_end()
        .into()
    };
    let mut lines = vec![heading];
    let mut next = None;
    for (bucket, calls) in histogram.buckets() {
        match next.unwrap_or(bucket) {
            empty if bucket - empty > LONGEST_GAP => lines.push(line(empty, bucket - 1, 0)),
            empty => lines.extend((empty..bucket).map(|empty| line(empty, empty, 0))),
        }
        lines.push(line(bucket, bucket, calls));
        next = Some(bucket + 1);
    }
    lines
}
