// SPDX-License-Identifier: GPL-2.0 OR MIT

use crate::{expect_paths, frames::depth, new_tree, paths, root, site, TestTree};
use fprof_profile::{
    frames::Stack,
    path::{Context, Path},
    site::Marker,
    tree::NodeId,
};
use proptest::prelude::*;
use zerocopy::FromZeros;

const HARDIRQ: Context = Context(1 << 24);

fn interrupt_root(context: Context) -> Option<Marker> {
    (context == HARDIRQ).then_some(Marker::Hardirq)
}

/// A task that is driven as the hooks drive one.
struct Task {
    stack: Stack,
    path: Path,
    depth: usize,
    now: u64,
    context: Context,
}

impl Task {
    fn new(tree: &TestTree) -> Self {
        let task = Self {
            stack: Stack::new_zeroed(),
            path: Path::new_zeroed(),
            depth: 0,
            now: 0,
            context: Context::TASK,
        };
        task.path.clear();
        task.move_to(tree, 'T');
        task
    }

    fn move_to(&self, tree: &TestTree, name: char) {
        self.path
            .move_to(tree, root(tree, name), &self.stack, interrupt_root, |_| {
                None
            });
    }

    /// Plays words: a letter calls it, `)` returns, a number passes that much time, `z` and a
    /// number sleeps, and `!` begins or ends a hard interrupt.
    fn play(&mut self, tree: &TestTree, script: &str) {
        for word in script.split_whitespace() {
            match (word, word.parse::<u64>(), word.strip_prefix('z')) {
                (_, Ok(ticks), _) => self.now += ticks,
                (_, _, Some(ticks)) => {
                    let ticks = ticks.parse().unwrap();
                    if let Some(node) = self.path.take_out_of_innermost(self.depth, ticks) {
                        tree.add_call(tree.marker(node, Marker::Sleep), ticks);
                    }
                    self.now += ticks;
                }
                ("!", ..) => self.context.0 ^= HARDIRQ.0,
                (")", ..) => self.leave(tree),
                _ => self.enter(tree, word.parse().unwrap()),
            }
        }
    }

    fn enter(&mut self, tree: &TestTree, name: char) {
        let (at, context) = (depth(self.depth), self.context);
        if let Some(known) = self
            .path
            .find_known::<true, _>(tree, at, site(name), context)
        {
            known.enter();
        } else {
            self.path
                .enter(tree, at, site(name), context, interrupt_root);
        }
        self.stack.enter(at, site(name), || self.now);
        self.depth += 1;
    }

    fn leave(&mut self, tree: &TestTree) {
        self.depth -= 1;
        let (_, call) = self
            .stack
            .leave::<true>(depth(self.depth), self.stack.read::<true>(|| self.now))
            .unwrap();
        self.path.leave(tree, depth(self.depth), call.self_time);
    }
}

fn expect_script(script: &str, expected: &[(&str, u64, u64)]) {
    let tree = new_tree(256);
    Task::new(&tree).play(&tree, script);
    expect_paths(&tree, expected);
}

#[test]
fn self_time_leaves_out_callees() {
    expect_script(
        "f 100 ) b 150 c 200 ) 150 )",
        &[
            ("T", 0, 0),
            ("T;f", 1, 100),
            ("T;b", 1, 300),
            ("T;b;c", 1, 200),
        ],
    );
}

#[test]
fn a_path_that_is_taken_again_adds_up() {
    expect_script(
        "a 1 b 2 ) b 3 ) ) a 4 )",
        &[("T", 0, 0), ("T;a", 2, 5), ("T;a;b", 2, 5)],
    );
}

#[test]
fn each_level_of_recursion_is_a_node() {
    expect_script(
        "r 1 r 1 r 1 ) ) )",
        &[
            ("T", 0, 0),
            ("T;r", 1, 1),
            ("T;r;r", 1, 1),
            ("T;r;r;r", 1, 1),
        ],
    );
}

#[test]
fn an_interrupt_has_its_own_root_and_its_own_time() {
    expect_script(
        "a 5 ! i 7 j 2 ) ) ! 5 )",
        &[
            ("T", 0, 0),
            ("T;a", 1, 10),
            ("[hardirq]", 0, 0),
            ("[hardirq];i", 1, 7),
            ("[hardirq];i;j", 1, 2),
        ],
    );
}

#[test]
fn sleep_is_a_child_of_the_call_that_sleeps() {
    expect_script(
        "z9 a 1 z50 2 )",
        &[("T", 0, 0), ("T;a", 1, 3), ("T;a;[sleep]", 1, 50)],
    );
}

#[test]
fn overruns_are_below_the_deepest_call() {
    let tree = new_tree(256);
    let mut task = Task::new(&tree);
    task.play(&tree, "a 1");
    task.path.add_lost_calls(&tree, 1, 7);
    task.play(&tree, ")");
    expect_paths(&tree, &[("T", 0, 0), ("T;a", 1, 1), ("T;a;[lost]", 7, 0)]);
}

#[test]
fn open_calls_follow_a_task_to_another_tree_and_root() {
    let (first, second) = (new_tree(256), new_tree(64));
    let mut task = Task::new(&first);
    task.play(&first, "a 1 b 2 c 3 )");
    task.move_to(&second, 'U');
    task.play(&second, "c 4 ) ) 5 )");
    expect_paths(
        &first,
        &[
            ("T", 0, 0),
            ("T;a", 0, 0),
            ("T;a;b", 0, 0),
            ("T;a;b;c", 1, 3),
        ],
    );
    expect_paths(
        &second,
        &[
            ("U", 0, 0),
            ("U;a", 1, 6),
            ("U;a;b", 1, 2),
            ("U;a;b;c", 1, 4),
        ],
    );
}

#[test]
fn an_interrupt_that_is_under_way_keeps_its_root_in_the_next_tree() {
    let (first, second) = (new_tree(256), new_tree(64));
    let mut task = Task::new(&first);
    task.play(&first, "a 1 ! i 2");
    task.move_to(&second, 'T');
    task.play(&second, "j 4 ) ) ! )");
    expect_paths(
        &second,
        &[
            ("T", 0, 0),
            ("T;a", 1, 1),
            ("[hardirq]", 0, 0),
            ("[hardirq];i", 1, 2),
            ("[hardirq];i;j", 1, 4),
        ],
    );
}

#[test]
fn all_calls_below_a_lost_root_are_reported_and_none_twice() {
    let tree = new_tree(256);
    let mut task = Task::new(&tree);
    task.play(&tree, "a b");
    let lost = tree.marker(NodeId::TOP, Marker::Lost);
    assert_eq!(
        task.path
            .move_to(&tree, lost, &task.stack, interrupt_root, |_| None),
        2
    );
    assert_eq!(
        task.path
            .move_to(&tree, lost, &task.stack, interrupt_root, |_| None),
        0
    );
    assert!(!task
        .path
        .enter(&tree, depth(2), site('c'), Context::TASK, interrupt_root));
    assert!(task
        .path
        .find_known::<true, _>(&tree, depth(2), site('c'), Context::TASK)
        .is_none());
}

proptest! {
    #[test]
    fn no_call_and_no_time_is_missing_however_small_the_tree(
        slots in 16usize..400,
        steps in prop::collection::vec((prop::option::of(prop::char::range('a', 'e')), 0u64..99), 0..200),
    ) {
        let tree = new_tree(slots);
        let mut task = Task::new(&tree);
        task.enter(&tree, 'm');
        let mut calls = 1;
        for (callee, ticks) in steps {
            task.now += ticks;
            match callee {
                Some(name) if task.depth < 100 => {
                    task.enter(&tree, name);
                    calls += 1;
                }
                _ if task.depth > 1 => task.leave(&tree),
                _ => {}
            }
        }
        (0..task.depth).for_each(|_| task.leave(&tree));

        let sums = paths(&tree).into_values().fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        prop_assert_eq!(sums, (calls, task.now));
    }
}
