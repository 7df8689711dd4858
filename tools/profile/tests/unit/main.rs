// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Unit and property tests of `profile/`.

mod callchain;
mod clock;
mod cost;
mod detail;
mod filter;
mod frames;
mod gate;
mod histogram;
mod kept;
mod label;
mod layout;
mod log;
mod meter;
mod owners;
mod pace;
mod path;
mod snapshot;
mod stats;
mod table;
mod text;
mod trail;
#[cfg(target_arch = "x86_64")]
mod trampoline;
mod tree;
mod user_stack;

use fprof_profile::{
    site::{Place, Site},
    table::{Record, Table},
    tree::{Node, NodeId, Tree},
};
use std::collections::BTreeMap;

type TestTree = Tree<&'static [Node]>;

fn new_table<R: Record + Default>(slots: usize) -> Table<&'static [R]> {
    let slots: Vec<_> = (0..slots).map(|_| R::default()).collect();
    Table::new(&*slots.leak()).unwrap()
}

fn new_tree(slots: usize) -> TestTree {
    Tree::new(new_table(slots))
}

/// Returns the site of a function whose name is one letter.
fn site(name: char) -> Site {
    Site::new(Place::Retired(name.into()))
}

fn root(tree: &TestTree, name: char) -> NodeId {
    tree.child(NodeId::TOP, site(name)).unwrap()
}

/// Returns the calls and the self time of each path, with its frames joined by `;`.
fn paths(tree: &TestTree) -> BTreeMap<String, (u64, u64)> {
    let mut visited: Vec<(String, (u64, u64))> = Vec::new();
    let mut scratch = vec![0; tree.table().slots().len()];
    let walked = tree.walk(&mut scratch, |node| {
        let name = match node.site.place() {
            Place::Retired(letter) => char::from_u32(letter).unwrap().to_string(),
            Place::Marker(marker) => marker.name().to_string(),
            Place::Label(_) => "task".to_string(),
            other => return Err(other),
        };
        let path = match visited.get(node.parent as usize) {
            Some((parent, _)) => format!("{parent};{name}"),
            None => name,
        };
        visited.push((path, (node.calls, node.self_time)));
        Ok(())
    });
    walked.unwrap();
    visited.into_iter().collect()
}

fn expect_paths(tree: &TestTree, expected: &[(&str, u64, u64)]) {
    let expected = expected
        .iter()
        .map(|(path, calls, time)| (path.to_string(), (*calls, *time)));
    assert_eq!(paths(tree), expected.collect());
}
