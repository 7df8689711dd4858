// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Runs `profile/` through every interleaving, and every reordering that a weak processor allows.
//!
//! An interrupt is modelled as a second thread. That includes each point at which it can nest.

#![cfg(test)]

#[allow(dead_code, unused_imports)]
#[path = "../../../profile/mod.rs"]
mod profile;

mod pool;
mod rotation;

use loom::{sync::Arc, thread};
use profile::{
    frames::Call,
    record::{Counter, Timer},
    site::{Place, Site},
    stats::Stats,
    table::{Record, Storage, Table},
    tree::{Node, NodeId, Tree},
};
use std::ops::Deref;

struct Slots<R>(Box<[R]>);

impl<R> Deref for Slots<R> {
    type Target = [R];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

// SAFETY: The box is never replaced.
unsafe impl<R> Storage for Slots<R> {}

fn new_table<R: Record + Default>(slots: usize) -> Table<Slots<R>> {
    Table::new(Slots((0..slots).map(|_| R::default()).collect())).unwrap()
}

/// Runs `first` and `second` at once on what `new` makes, and then `check` on the results.
fn race<T: Send + Sync + 'static, A: Send + 'static, B: 'static>(
    new: fn() -> T,
    first: fn(&T) -> A,
    second: fn(&T) -> B,
    check: fn(&T, A, B),
) {
    loom::model(move || {
        let shared = Arc::new(new());
        let for_first = shared.clone();
        let running = thread::spawn(move || first(&for_first));
        let second = second(&shared);
        check(&shared, running.join().unwrap(), second);
    });
}

type Counters = Table<Slots<Counter>>;

fn hit<const KEY: u64>(table: &Counters) -> bool {
    let found = table.find(KEY).or_else(|| table.find_or_add(KEY));
    found.map(|(_, counter)| Counter::hit(counter)).is_some()
}

fn contents(table: &Counters) -> Vec<(u64, u64)> {
    let mut records: Vec<_> = table
        .records()
        .map(|(_, key, hits)| (key, hits.hits()))
        .collect();
    records.sort_unstable();
    records
}

fn add<const TICKS: u64>(timer: &Timer) {
    let call = Call {
        total: TICKS,
        self_time: TICKS,
        subtracted: 0,
    };
    if !timer.add_ordinary(&call) {
        timer.add_call(call);
    }
}

fn stats_of(calls: &[u64]) -> Stats {
    let mut sum = Stats::default();
    for &ticks in calls {
        sum.merge(&Stats {
            finished: 1,
            total: ticks,
            self_time: ticks,
            min: ticks,
            max: ticks,
            squares: u128::from(ticks).pow(2),
            ..Stats::untimed(1)
        });
    }
    sum
}

#[test]
fn one_function_added_twice_at_once_gets_one_record() {
    race(
        || new_table(4),
        hit::<1>,
        hit::<1>,
        |table, _, _| {
            assert_eq!((contents(table), table.used()), (vec![(1, 2)], 1));
        },
    );
}

#[test]
fn two_functions_that_want_one_slot_both_get_one() {
    // Keys 1 and 3 are both at home in the second slot, so the loser also wraps around.
    race(
        || new_table(2),
        hit::<1>,
        hit::<3>,
        |table, _, _| {
            assert_eq!(contents(table), [(1, 1), (3, 1)]);
        },
    );
}

#[test]
fn the_last_room_serves_both_who_want_it_for_one_function() {
    race(
        || new_table(1),
        hit::<1>,
        hit::<1>,
        |table, first, second| {
            assert_eq!((first, second, contents(table)), (true, true, vec![(1, 2)]));
        },
    );
}

#[test]
fn of_two_functions_that_want_the_last_room_one_is_refused() {
    race(
        || new_table(1),
        hit::<1>,
        hit::<3>,
        |table, first, second| {
            assert_ne!(first, second);
            assert_eq!(contents(table), [(if first { 1 } else { 3 }, 1)]);
        },
    );
}

#[test]
fn a_reader_sees_old_records_and_at_most_the_new_one() {
    let new = || Some(new_table(2)).filter(hit::<1>).unwrap();
    race(new, hit::<3>, contents, |_, _, seen| {
        assert!(
            matches!(seen[..], [(1, 1)] | [(1, 1), (3, 0 | 1)]),
            "{seen:?}"
        );
    });
}

#[test]
fn nested_updates_keep_both_extremes_and_the_carry() {
    const LONG: u64 = (1 << 32) - 1;
    race(
        Timer::default,
        add::<LONG>,
        add::<{ LONG - 1 }>,
        |timer, (), ()| {
            assert_eq!(
                timer.stats_unless_changing(),
                Some(stats_of(&[LONG, LONG - 1]))
            );
        },
    );
}

#[test]
fn a_reader_sees_a_call_wholly_or_not_at_all() {
    race(
        Timer::default,
        add::<5>,
        Timer::stats_unless_changing,
        |_, (), seen| {
            assert!(
                [None, Some(stats_of(&[])), Some(stats_of(&[5]))].contains(&seen),
                "{seen:?}"
            );
        },
    );
}

#[test]
fn a_reader_of_a_tree_finds_the_parent_of_each_node() {
    const ROOT: Site = Site::new(Place::Retired(1));
    const CALLEE: Site = Site::new(Place::Retired(2));

    let add_path = |tree: &Tree<Slots<Node>>| {
        let root = tree.child(NodeId::TOP, ROOT).unwrap();
        tree.add_calls(tree.child(root, CALLEE).unwrap(), 1);
    };
    let read = |tree: &Tree<Slots<Node>>| {
        let mut seen = Vec::new();
        let walked = tree.walk(&mut [0; 3], |node| {
            seen.push((node.parent, node.site));
            Ok::<_, ()>(())
        });
        walked.map(|()| seen)
    };
    race(
        || Tree::new(new_table(3)),
        add_path,
        read,
        |_, (), seen| {
            let seen = seen.unwrap();
            assert!(
                seen.is_empty() || seen == [(u32::MAX, ROOT), (0, CALLEE)],
                "{seen:?}"
            );
        },
    );
}
