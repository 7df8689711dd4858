// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::user_stack::{
    window_index, Credit, Handle, Lane, Record, Registers, Stack, StackId, ABSENT, BLOCK_WORDS,
    WINDOW_BYTES, WINDOW_WORDS,
};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type TestLane = Lane<Vec<AtomicU64>>;

const SP: u64 = 0x7fff_fe08;
const CREDIT: Credit = Credit {
    stack: StackId(7),
    node: Handle(8),
    time: 9,
};

fn new_lane(words: usize) -> TestLane {
    let zeros = |length| Ok::<_, ()>((0..length).map(|_| AtomicU64::new(0)).collect());
    Lane::new(3, words, zeros).unwrap()
}

/// Copies up to `height` bytes of a memory whose words are what `word_at` says.
fn copy(lane: &TestLane, height: u64, word_at: impl Fn(u64) -> Option<u64>) -> Option<(u64, bool)> {
    let read = |start: u64, words: &[AtomicU64]| {
        let mut places = words.iter().zip((start..).step_by(8));
        places.all(|(to, address)| {
            word_at(address)
                .map(|word| to.store(word, Relaxed))
                .is_some()
        })
    };
    lane.writer().unwrap().copy(SP, [0, SP + height], read)
}

fn drain(lane: &TestLane) -> Vec<u64> {
    let unread = lane.unread();
    let words = lane.records(unread.clone()).collect();
    lane.release(unread.end);
    words
}

fn parse(mut words: &[u64]) -> Vec<Record<'_>> {
    let records = std::iter::from_fn(|| Record::take(&mut words)).collect();
    assert!(words.is_empty());
    records
}

/// Brings a reader's window up to date, and returns how many blocks that took.
fn follow(lane: &TestLane, window: &mut [u64]) -> usize {
    let (words, mut blocks) = (drain(lane), 0);
    for record in parse(&words) {
        if let Record::Block(index, block) = record {
            window[index..][..BLOCK_WORDS].copy_from_slice(block);
            blocks += 1;
        }
    }
    blocks
}

#[test]
fn only_what_changed_travels() {
    let (lane, mut window) = (new_lane(4096), vec![0; WINDOW_WORDS]);
    assert!(copy(&lane, 9000, Some).unwrap().1);
    assert_eq!(follow(&lane, &mut window), 71);
    let mut addresses = (SP..SP + 9000).step_by(8);
    assert!(addresses.all(|address| window[window_index(address)] == address));

    copy(&lane, 9000, Some).unwrap();
    assert_eq!(follow(&lane, &mut window), 0);
    copy(&lane, 9000, |at| Some(at + u64::from(at == SP + 800))).unwrap();
    assert_eq!(follow(&lane, &mut window), 1);
    assert_eq!(window[window_index(SP + 800)], SP + 801);
}

#[test]
fn a_copy_ends_with_the_window_and_goes_past_absent_pages() {
    let (lane, mut window) = (new_lane(1 << 14), vec![0; WINDOW_WORDS]);
    let hole = 0x8000_1000..0x8000_2000;
    let memory = |address| Some(address).filter(|address| !hole.contains(address));
    let end = SP - 8 + WINDOW_BYTES;
    assert_eq!(copy(&lane, 1 << 20, memory), Some((end, false)));
    follow(&lane, &mut window);
    assert_eq!(window[window_index(hole.start)], ABSENT);
    assert_eq!(window[window_index(end - 8)], end - 8);
    // Without a top, a fault is the only sign of the stack's end.
    assert_eq!(copy(&lane, 1 << 40, memory), Some((hole.start, false)));
}

#[test]
fn a_full_ring_keeps_both_windows_alike_and_has_room_for_credits() {
    let (lane, mut window) = (new_lane(256), vec![0; WINDOW_WORDS]);
    let mut attempts = 1;
    while copy(&lane, 9000, Some).is_none() {
        lane.writer().unwrap().credit(CREDIT).unwrap();
        follow(&lane, &mut window);
        attempts += 1;
    }
    follow(&lane, &mut window);
    assert_eq!(attempts, 6);
    let mut addresses = (SP..SP + 9000).step_by(8);
    assert!(addresses.all(|address| window[window_index(address)] == address));
}

#[test]
fn records_arrive_whole_once_their_writer_is_done() {
    let lane = new_lane(64);
    let mut writer = lane.writer().unwrap();
    let stack = Stack {
        id: writer.next_id(4_000_000),
        is_held: true,
        pid: 2,
        time_ns: 3,
        registers: Registers {
            ip: 4,
            sp: 5,
            fp: 6,
            lr: 7,
        },
        end: 8,
    };
    writer.stack(&stack).unwrap();
    writer.credit(CREDIT).unwrap();
    assert!(lane.writer().is_none() && lane.unread().is_empty());
    drop(writer);

    assert_eq!(stack.id.thread(), 4_000_000);
    let sent = [
        Record::Lane(3),
        Record::Stack(stack),
        Record::Credit(CREDIT),
    ];
    assert_eq!(parse(&drain(&lane)), sent);
    assert!(drain(&lane).is_empty());
}
