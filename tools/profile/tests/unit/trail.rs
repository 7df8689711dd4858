// SPDX-License-Identifier: GPL-2.0 OR MIT

use crate::{new_tree, paths, root, site, TestTree};
use fprof_profile::{
    site::Site,
    trail::{Entry, MachineStack, Manner, Trail, MAX_DEPTH},
};
use std::collections::HashMap;
use zerocopy::FromZeros;

/// The return address of every indirect call.
const INDIRECT: u32 = 1;

/// A stack whose frames hold nothing but return addresses, so that old ones stay intact.
pub struct Machine {
    pub trail: Box<Trail>,
    pub tree: TestTree,
    slots: HashMap<usize, u32>,
    /// The position and the size of each frame.
    frames: Vec<(usize, usize)>,
    registers: u32,
    /// How many calls the fast path did not take.
    pub checked: usize,
}

impl MachineStack for Machine {
    const HAS_TAIL_CALLS: bool = true;

    fn holds(&self, position: usize, return_address: u32) -> bool {
        position >= self.frames.last().unwrap().0 && self.slots[&position] == return_address
    }

    fn precedes_exception(&self, _position: usize) -> bool {
        false
    }

    fn calls_directly(&self, return_address: u32, callee: Site) -> bool {
        char::from_u32(return_address).map(site) == Some(callee)
    }
}

impl Machine {
    pub fn new(slots: usize) -> Self {
        let (trail, tree) = (Box::new(Trail::new_zeroed()), new_tree(slots));
        trail.clear();
        trail.move_to(&tree, root(&tree, 'T'));
        Self {
            trail,
            tree,
            slots: HashMap::new(),
            frames: vec![(1 << 20, 8)],
            registers: 1,
            checked: 0,
        }
    }

    /// Plays one word, and returns the entry if a hook sees one. A letter calls it, `*` and a
    /// letter does so indirectly, `>` and a letter jumps to it, and `)` returns. Capitals cannot be
    /// hooked, and have large frames.
    pub fn step(&mut self, word: &str) -> Option<Entry> {
        let name = word.chars().last().unwrap();
        let (caller, size) = *self.frames.last().unwrap();
        if name == ')' {
            self.frames.truncate((self.frames.len() - 1).max(1));
            self.registers += 1;
            return None;
        }
        let position = if word.starts_with('>') && self.frames.len() > 1 {
            self.frames.pop();
            caller
        } else {
            let return_address = if word.starts_with('*') {
                INDIRECT
            } else {
                name.into()
            };
            self.slots.insert(caller - size, return_address);
            caller - size
        };
        self.frames
            .push((position, if name.is_uppercase() { 200 } else { 32 }));
        name.is_lowercase().then(|| Entry {
            site: site(name),
            position,
            return_address: self.slots[&position],
            fingerprint: self.registers,
        })
    }

    pub fn check(&mut self, entry: Entry) {
        self.checked += 1;
        self.trail
            .follow(&self.tree, entry, Manner::default(), self, || None);
    }

    fn play(&mut self, script: &str) -> &mut Self {
        for word in script.split_whitespace() {
            match self.step(word) {
                Some(entry) if !self.trail.follow_known::<true, true>(&self.tree, entry) => {
                    self.check(entry)
                }
                _ => {}
            }
        }
        self
    }
}

/// Plays `script` three times. Only the first may need more than `checked` checks.
#[track_caller]
fn expect_calls(script: &str, checked: usize, expected: &[(&str, u64)]) {
    let mut machine = Machine::new(256);
    let first = machine.play(script).checked;
    assert_eq!(
        machine.play(script).play(script).checked - first,
        2 * checked
    );
    let found = paths(&machine.tree)
        .into_iter()
        .filter(|(_, (calls, _))| *calls != 0);
    let found: Vec<_> = found.map(|(path, (calls, _))| (path, calls)).collect();
    let expected = expected
        .iter()
        .map(|(path, calls)| (format!("T;{path}"), 3 * calls));
    assert_eq!(found, expected.collect::<Vec<_>>());
}

#[test]
fn a_later_call_shows_which_have_returned() {
    expect_calls(
        "a b c ) ) c ) c ) )",
        0,
        &[("a", 1), ("a;b", 1), ("a;b;c", 1), ("a;c", 2)],
    );
}

#[test]
fn finished_calls_within_an_unhooked_frame_are_no_callers() {
    let expected = [("a", 1), ("a;b", 1), ("a;b;c", 1), ("a;d", 1)];
    expect_calls("a b c ) ) U d ) ) )", 0, &expected);
}

#[test]
fn a_finished_call_that_knows_the_callee_is_no_caller_either() {
    let expected = [("a", 1), ("a;b", 1), ("a;b;c", 1), ("a;c", 1)];
    expect_calls("a b c ) ) U c ) ) )", 1, &expected);
}

#[test]
fn a_callee_can_be_reached_in_two_ways() {
    expect_calls("a U b ) ) b ) )", 0, &[("a", 1), ("a;b", 2)]);
}

#[test]
fn a_tail_call_is_a_child_however_often_it_repeats() {
    let expected = [("a", 1), ("a;b", 2), ("a;b;c", 2), ("a;b;c;d", 2)];
    expect_calls("a b >c >d ) b >c >d ) )", 0, &expected);
}

#[test]
fn an_indirect_call_of_another_function_is_no_tail_call() {
    let expected = [("a", 1), ("a;b", 1), ("a;c", 1), ("a;c;d", 1), ("a;e", 1)];
    expect_calls("a *b ) *c >d ) *e ) )", 2, &expected);
}

#[test]
fn calls_that_are_too_deep_are_lost_and_the_others_stay() {
    let mut machine = Machine::new(1024);
    let script = "a ".repeat(MAX_DEPTH + 5) + &") ".repeat(MAX_DEPTH + 4) + "b ) )";
    let found = paths(&machine.play(&script).play(&script).tree);
    assert_eq!(found[&format!("T{};[lost]", ";a".repeat(MAX_DEPTH))].0, 10);
    assert_eq!(found["T;a;b"].0, 2);
}

#[test]
fn open_calls_move_to_another_tree() {
    let mut machine = Machine::new(256);
    machine.play("a b").tree = new_tree(256);
    machine
        .trail
        .move_to(&machine.tree, root(&machine.tree, 'U'));
    let found = paths(&machine.play("c ) ) d").tree);
    assert_eq!(
        [found["U;a;b"].0, found["U;a;b;c"].0, found["U;a;d"].0],
        [0, 1, 1]
    );
}

#[test]
fn a_system_call_is_outermost_wherever_the_stack_is() {
    let machine = Machine::new(256);
    let entry = |position, return_address| Entry {
        site: site('s'),
        position,
        return_address,
        fingerprint: 1,
    };
    let follow = |entry| machine.trail.follow_system_call(&machine.tree, entry, || 1);
    assert!(!follow(entry(4096, INDIRECT)));
    let manner = Manner {
        is_system_call: true,
        ..Manner::default()
    };
    machine.trail.follow(
        &machine.tree,
        entry(4096, INDIRECT),
        manner,
        &machine,
        || None,
    );
    assert!(follow(entry(3000, INDIRECT)) && !follow(entry(2000, INDIRECT + 1)));
    assert_eq!(paths(&machine.tree)["T;s"].0, 2);
}
