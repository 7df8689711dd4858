// SPDX-License-Identifier: GPL-2.0 OR MIT

use crate::{frames::depth, site};
use fprof_profile::{
    local64::Local64,
    log::{Chunks, Log, Share, Slot, CHUNK_EVENTS, MAX_EVENTS, OPEN},
};
use zerocopy::FromZeros;

type Pool = Chunks<&'static [Slot], &'static [Local64]>;

pub fn zeros<T: FromZeros>(count: usize) -> &'static [T] {
    (0..count)
        .map(|_| T::new_zeroed())
        .collect::<Vec<_>>()
        .leak()
}

fn pool(chunks: usize) -> Pool {
    Chunks {
        slots: zeros((chunks + 1) * CHUNK_EVENTS),
        links: zeros(chunks + 1),
    }
}

/// Logs an outermost call that makes `calls` others, each of which returns its number.
fn fill(log: &Log, pool: &Pool, share: &Share, calls: u64) {
    let enter = |at, start| {
        log.enter(
            pool.slots,
            log.take_or_grow(pool.links, share),
            depth(at),
            site('a'),
            0,
            start,
        )
    };
    enter(3, 0);
    for call in 1..=calls {
        enter(4, call);
        log.leave(pool.slots, depth(4), 1, call);
    }
}

fn results(log: &Log, pool: &Pool) -> Vec<u64> {
    log.events(pool, depth(3))
        .skip(1)
        .map(|event| event.result)
        .collect()
}

#[test]
fn events_keep_their_order_across_chunks_of_other_tasks() {
    for calls in [0, 62, 63, 64, 127, 300] {
        let (pool, share) = (pool(12), Share::new(1..13));
        let [first, second] = [Log::new_zeroed(), Log::new_zeroed()];
        fill(&first, &pool, &share, 1);
        fill(&second, &pool, &share, 70);
        first.clear(pool.links);
        fill(&first, &pool, &share, calls);
        assert_eq!(results(&first, &pool), Vec::from_iter(1..=calls));
        assert_eq!(results(&second, &pool), Vec::from_iter(1..=70));
        assert_eq!(first.events(&pool, depth(3)).next().unwrap().duration, OPEN);
    }
}

#[test]
fn the_last_events_are_lost_and_counted() {
    for (chunks, room) in [(2, 2 * CHUNK_EVENTS), (300, MAX_EVENTS)] {
        let (pool, share, log) = (pool(chunks), Share::new(1..chunks + 1), Log::new_zeroed());
        for _ in 0..2 {
            fill(&log, &pool, &share, room as u64 + 9);
            assert_eq!((results(&log, &pool).len(), log.lost()), (room - 1, 10));
            log.clear(pool.links);
        }
        assert!(pool.links.iter().all(|link| link.load() == 0));
    }
}

#[test]
fn a_cpu_claims_only_its_share() {
    let (pool, log) = (pool(4), Log::new_zeroed());
    fill(&log, &pool, &Share::new(3..4), 100);
    let claimed: Vec<_> = pool.links.iter().map(|link| link.load() != 0).collect();
    assert_eq!(claimed, [false, false, false, true, false]);
}
