// SPDX-License-Identifier: GPL-2.0 OR MIT

use crate::site;
use fprof_profile::{
    cost::{Cost, FRACTION_BITS},
    frames::{Call, Depth, Stack, MAX_DEPTH},
};
use std::cell::Cell;
use zerocopy::FromZeros;

pub fn depth(index: usize) -> Depth {
    Depth::new(index).unwrap()
}

fn leave(stack: &Stack, index: usize, now: u64) -> Option<(u64, u64)> {
    let (
        _,
        Call {
            total, self_time, ..
        },
    ) = stack.leave::<true>(depth(index), stack.read::<true>(|| now))?;
    Some((total, self_time))
}

#[test]
fn depths_end_where_the_frames_do() {
    assert!(Depth::new(MAX_DEPTH - 1).is_some() && Depth::new(MAX_DEPTH).is_none());
    assert_eq!(Depth::first(usize::MAX).count(), MAX_DEPTH);
}

#[test]
fn self_time_passes_over_depths_that_others_took() {
    let stack = Stack::new_zeroed();
    stack.enter(depth(2), site('a'), || 0);
    stack.enter(depth(7), site('b'), || 10);
    assert_eq!(stack.sites().collect::<Vec<_>>(), [site('a'), site('b')]);
    assert_eq!(leave(&stack, 7, 40), Some((30, 30)));
    assert_eq!(leave(&stack, 2, 100), Some((100, 70)));
}

#[test]
fn the_fast_path_takes_only_depths_that_readers_search() {
    let stack = Stack::new_zeroed();
    assert!(!stack.is_vacant(depth(5)));
    stack.enter(depth(5), site('a'), || 0);
    assert!(!stack.is_vacant(depth(5)));
    leave(&stack, 5, 1);
    assert!(stack.is_vacant(depth(5)) && !stack.is_vacant(depth(6)));

    stack.enter(depth(0), site('b'), || 2);
    stack.enter_vacant::<true>(depth(5), site('c'), stack.read::<true>(|| 3));
    assert_eq!(stack.sites().collect::<Vec<_>>(), [site('b'), site('c')]);
    assert_eq!(stack.depths_in_use().count(), 6);
}

#[test]
fn a_return_without_its_entry_is_ignored() {
    let stack = Stack::new_zeroed();
    stack.enter(depth(1), site('a'), || 0);
    assert_eq!(leave(&stack, 0, 5), None);
    assert_eq!(leave(&stack, 1, 9), Some((9, 9)));
    assert_eq!(leave(&stack, 1, 12), None);
}

#[test]
fn a_return_that_never_comes_leaves_its_time_to_the_caller() {
    let stack = Stack::new_zeroed();
    stack.enter(depth(0), site('a'), || 0);
    stack.enter(depth(1), site('b'), || 10);
    stack.enter(depth(1), site('c'), || 50);
    assert_eq!(leave(&stack, 1, 60), Some((10, 10)));
    assert_eq!(leave(&stack, 0, 100), Some((100, 90)));
}

#[test]
fn skipped_time_is_in_no_open_call() {
    let stack = Stack::new_zeroed();
    stack.enter(depth(0), site('a'), || 0);
    stack.enter(depth(1), site('b'), || 1);
    stack.skip(2, 50);
    assert_eq!(leave(&stack, 1, 53), Some((2, 2)));
    assert_eq!(leave(&stack, 0, 54), Some((4, 2)));
}

/// Returns a clock at `start`, during whose first reading an interrupt makes a call of 20 ticks.
fn interrupted_clock(stack: &Stack, start: u64, read_first: bool) -> impl Fn() -> u64 + '_ {
    let pending = Cell::new(true);
    move || {
        if !pending.replace(false) {
            return start + 20;
        }
        stack.enter(depth(1), site('i'), || start);
        leave(stack, 1, start + 20);
        if read_first {
            start
        } else {
            start + 20
        }
    }
}

#[test]
fn an_interrupt_within_a_hook_is_wholly_inside_or_outside_the_call() {
    for read_first in [false, true] {
        let stack = Stack::new_zeroed();
        stack.enter(
            depth(0),
            site('a'),
            interrupted_clock(&stack, 0, read_first),
        );
        let (_, call) = stack
            .leave::<true>(
                depth(0),
                stack.read::<true>(interrupted_clock(&stack, 25, read_first)),
            )
            .unwrap();
        assert_eq!((call.total, call.self_time), (25, 5));
    }
}

fn stack_with_cost(whole: u64, inner: u64) -> Stack {
    let stack = Stack::new_zeroed();
    stack.set_cost(Cost {
        whole,
        inner,
        error: 0,
    });
    stack
}

#[test]
fn a_call_loses_its_inner_cost_and_all_of_its_callees() {
    let stack = stack_with_cost(10 << FRACTION_BITS, 4 << FRACTION_BITS);
    stack.enter(depth(0), site('a'), || 0);
    for start in [20, 50] {
        stack.enter(depth(1), site('b'), || start);
        assert_eq!(leave(&stack, 1, start + 7), Some((3, 3)));
    }
    stack.subtract(30);
    assert_eq!(leave(&stack, 0, 100), Some((46, 40)));
}

#[test]
fn fractions_of_a_tick_add_up() {
    let third = (1 << FRACTION_BITS) / 3;
    let stack = stack_with_cost(third, third);
    let total: u64 = (0..300)
        .map(|_| {
            stack.enter(depth(0), site('a'), || 0);
            leave(&stack, 0, 1).unwrap().0
        })
        .sum();
    assert!((200..=201).contains(&total));
}

#[test]
fn time_outside_calls_is_taken_once() {
    let stack = stack_with_cost(2 << FRACTION_BITS, 1 << FRACTION_BITS);
    stack.take_time_outside_calls(|| 100);
    stack.enter(depth(0), site('a'), || 130);
    assert_eq!(stack.take_time_outside_calls(|| 150), 30);
    leave(&stack, 0, 200);
    assert_eq!(stack.take_time_outside_calls(|| 210), 9);
}
