// SPDX-License-Identifier: GPL-2.0 OR MIT

use crate::{log::zeros, site};
use fprof_profile::{
    kept::{errno_of, may_be_kernel_address, Header, Kept, Place, Quota, Reason},
    label::TaskLabel,
    log::{Event, Slot},
};

type TestKept = Kept<&'static [Place], &'static [Slot]>;

const EINVAL: u64 = -22i64 as u64;

fn new_kept(slowest: usize, failed: usize, events: usize) -> TestKept {
    let quota = Quota { slowest, failed };
    Kept::new(zeros(quota.total()), zeros(quota.total() * events), quota)
}

fn event(duration: u64) -> Event {
    Event {
        site: site('a'),
        depth: 2,
        context: 1 << 16,
        start: 5,
        duration,
        result: 7,
    }
}

fn durations(kept: &TestKept, wanted: Reason) -> Vec<u64> {
    let places = kept.places().filter(|(_, reason)| *reason == wanted);
    let calls = places.filter_map(|(index, _)| kept.read(index, |slots| slots[0].get().duration));
    let mut durations: Vec<_> = calls.map(|(_, duration)| duration).collect();
    durations.sort_unstable();
    durations
}

#[test]
fn the_slowest_and_the_last_that_failed_stay() {
    let kept = new_kept(3, 2, 1);
    for (duration, result) in [
        (5, EINVAL),
        (0, 0),
        (9, EINVAL),
        (1, EINVAL),
        (7, 0),
        (2, EINVAL),
        (6, 0),
    ] {
        for reason in [Reason::Slowest, Reason::Failed] {
            if kept.wants(reason, duration, result) {
                kept.keep(
                    reason,
                    duration,
                    Header::default(),
                    [event(duration)].into_iter(),
                );
            }
        }
    }
    assert_eq!(durations(&kept, Reason::Slowest), [6, 7, 9]);
    assert_eq!(durations(&kept, Reason::Failed), [1, 2]);
}

#[test]
fn a_call_reads_back_with_the_count_of_what_had_no_room() {
    let kept = new_kept(1, 0, 4);
    let header = Header {
        task: TaskLabel {
            name: *b"sixteen letters!",
            pid: 3,
        },
        thread: 4,
        returned_ns: [5, 6],
        elapsed: 7,
        arguments: [8, 9, 10, 11, 12, 13],
        callers: 1,
        lost: 20,
    };
    assert_eq!(kept.keep(Reason::Slowest, 1, header, (0..7).map(event)), 23);
    let read = kept.read(0, |slots| slots.iter().map(Slot::get).collect::<Vec<_>>());
    assert_eq!(
        read,
        Some((Header { lost: 23, ..header }, (0..4).map(event).collect()))
    );
}

#[test]
fn an_errno_is_an_int_or_a_long() {
    let results = [
        EINVAL,
        EINVAL & 0xffff_ffff,
        0,
        -4096i64 as u64,
        0xffff_8880_ffff_ffea,
    ];
    assert_eq!(
        results.map(errno_of),
        [Some((22, false)), Some((22, true)), None, None, None]
    );
}

#[test]
fn small_negative_numbers_are_no_addresses() {
    let values = [
        EINVAL,
        0x7fff_ffff_f000,
        0xffff_ffff_8100_0000,
        0xffff_8880_0000_0000,
    ];
    assert_eq!(
        values.map(may_be_kernel_address),
        [false, false, true, true]
    );
}
