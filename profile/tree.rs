// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A tree of call paths: a [`Table`] keyed by parent and site.
//!
//! A node holds its calls and its self time. Its total is the sum over its subtree, so self plus
//! children equals total whatever migrates, gets lost or is still running.

use super::{
    frames::not_negative,
    local64::{smp_rmb, Local64Array},
    site::{Marker, Site},
    snapshot,
    table::{record, Storage, Table},
};

record! {
    /// The end of one call path. Bits 63..32 of its key: the parent. 31..0: the site.
    pub struct Node(Local64Array<3>);
}

const KEY: usize = 0;
const CALLS: usize = 1;
/// Or else a hint, in a function's node that a [trail](super::trail) counts, since that has no time.
const SELF: usize = 2;

#[cfg(not(loom))]
impl Node {
    pub(super) const CALLS_OFFSET: usize = CALLS * size_of::<u64>();
    pub(super) const HINT_OFFSET: usize = SELF * size_of::<u64>();

    #[inline(always)]
    pub(super) fn hint(&self) -> u64 {
        self.0.get::<SELF>()
    }

    #[inline(always)]
    pub(super) fn add_call(&self) {
        self.0.increment::<CALLS>();
    }
}

/// A node of one [`Tree`]. It stays the same for as long as the tree exists.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The parent of the roots.
    pub const TOP: Self = Self(snapshot::Node::NO_PARENT);
    /// A node that is in no tree, and has no children.
    pub const NONE: Self = Self(snapshot::Node::NO_PARENT - 1);

    /// Returns the index of its slot.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0
    }

    /// Undoes [`Self::index`].
    #[inline(always)]
    pub fn from_index(index: u32) -> Self {
        Self(index)
    }
}

/// A node, as [`Tree::walk`] shows it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Visit {
    /// The node.
    pub node: NodeId,
    /// How many nodes were visited before the parent, or [`snapshot::Node::NO_PARENT`].
    pub parent: u32,
    /// The last frame of the path.
    pub site: Site,
    /// The calls.
    pub calls: u64,
    /// The time outside the children.
    pub self_time: u64,
}

/// One CPU's call paths.
pub struct Tree<S> {
    nodes: Table<S>,
    /// Takes what does not fit even below its own parent.
    lost_root: NodeId,
}

impl<S: Storage<Target = [Node]>> Tree<S> {
    /// Creates a tree in the slots of an empty table.
    pub fn new(nodes: Table<S>) -> Self {
        let mut tree = Self {
            nodes,
            lost_root: NodeId::TOP,
        };
        tree.lost_root = tree.marker(NodeId::TOP, Marker::Lost);
        tree
    }

    /// Returns the table of nodes. The low half of each key is the node's site.
    pub fn table(&self) -> &Table<S> {
        &self.nodes
    }

    /// Finds or adds a node. Without room for it, returns the `[lost]` node that stands in.
    #[inline(always)]
    pub fn child(&self, parent: NodeId, site: Site) -> Result<NodeId, NodeId> {
        if let Some((index, _)) = self.nodes.find(site.key(parent.0)) {
            return Ok(NodeId(index as u32));
        }
        // Nothing grows below `[lost]`, or its callees would pass for calls that had room.
        if self.is_lost(parent) {
            return Err(parent);
        }
        match self.nodes.find_or_add(site.key(parent.0)) {
            Some((index, _)) => Ok(NodeId(index as u32)),
            None => Err(self.marker(parent, Marker::Lost)),
        }
    }

    /// Finds a node of detail that can be done without, or adds it if it `may_add` and has room.
    #[inline(always)]
    pub fn child_if(
        &self,
        parent: NodeId,
        site: Site,
        may_add: impl FnOnce() -> bool,
    ) -> Option<NodeId> {
        let key = site.key(parent.0);
        let add = || (!self.is_lost(parent) && may_add()).then(|| self.nodes.find_or_add(key))?;
        let (index, _) = self.nodes.find(key).or_else(add)?;
        Some(NodeId(index as u32))
    }

    /// Finds or adds a marker, for which even a full tree keeps some room.
    #[inline(never)]
    pub fn marker(&self, parent: NodeId, marker: Marker) -> NodeId {
        if marker == Marker::Lost && self.is_lost(parent) {
            return parent;
        }
        let key = Site::from(marker).key(parent.0);
        let found = self.nodes.find_or_add_in_reserve(key);
        found.map_or(self.lost_root, |(index, _)| NodeId(index as u32))
    }

    /// Adds calls of unknown length to a node.
    #[inline(always)]
    pub fn add_calls(&self, node: NodeId, calls: u64) {
        if let Some(slot) = self.slot(node) {
            slot.add::<CALLS>(calls);
        }
    }

    /// Adds time without a call to a node.
    pub fn add_time(&self, node: NodeId, time: u64) {
        if let Some(slot) = self.slot(node) {
            slot.add::<SELF>(time);
        }
    }

    /// Adds one call and its self time to a node.
    #[inline(always)]
    pub fn add_call(&self, node: NodeId, time: u64) {
        if let Some(slot) = self.slot(node) {
            slot.increment::<CALLS>();
            slot.add::<SELF>(time);
        }
    }

    /// Returns the sites of the path to `node`, from the innermost to the root.
    pub fn sites_above(&self, mut node: NodeId) -> impl Iterator<Item = Site> + '_ {
        core::iter::from_fn(move || {
            let key = self.slot(node)?.get::<KEY>();
            let (site, parent) = Site::split(key);
            node = NodeId(parent);
            (key != 0).then_some(site)
        })
    }

    /// Returns each node that has calls, with its site and their number, from any CPU.
    pub fn calls(&self) -> impl Iterator<Item = (NodeId, Site, u64)> + '_ {
        self.nodes.records().filter_map(|(index, key, Node(slot))| {
            let calls = slot.get::<CALLS>();
            (calls != 0).then_some((NodeId(index as u32), Site::split(key).0, calls))
        })
    }

    /// Visits, from any CPU, the nodes that have calls or time and their ancestors, parents first.
    ///
    /// `scratch` needs a zero for each slot.
    pub fn walk<E>(
        &self,
        scratch: &mut [u32],
        mut visit: impl FnMut(Visit) -> Result<(), E>,
    ) -> Result<(), E> {
        const NONE: u32 = NodeId::TOP.0;
        // Entries of `scratch` are offset so that zero can mean a node that has not been seen.
        const OFFSET: u32 = 2;

        let slots = self.nodes.slots();
        let key_of = |node: u32| Site::split(slots[node as usize].0.get::<KEY>());
        let mut visited = 0;

        for (start, _, Node(slot)) in self.nodes.records() {
            if slot.get::<CALLS>() | slot.get::<SELF>() == 0 {
                continue;
            }

            // Climb to a visited ancestor, leaving the way back down in `scratch`.
            let (mut above, mut below) = (start as u32, NONE);
            while above != NONE && scratch[above as usize] == 0 {
                smp_rmb();
                scratch[above as usize] = below.wrapping_add(OFFSET);
                (above, below) = (key_of(above).1, above);
            }

            let mut parent = scratch
                .get(above as usize)
                .map_or(NONE, |seen| seen - OFFSET);
            while below != NONE {
                let slot = &slots[below as usize].0;
                visit(Visit {
                    node: NodeId(below),
                    parent,
                    site: key_of(below).0,
                    calls: slot.get::<CALLS>(),
                    self_time: not_negative(slot.get::<SELF>()),
                })?;
                let way_down = core::mem::replace(&mut scratch[below as usize], visited + OFFSET);
                below = way_down.wrapping_sub(OFFSET);
                parent = visited;
                visited += 1;
            }
        }
        Ok(())
    }

    #[cfg(not(loom))]
    #[inline(always)]
    pub(super) fn hint(&self, node: NodeId) -> u64 {
        self.hinted(node).map_or(0, Local64Array::get::<SELF>)
    }

    #[cfg(not(loom))]
    #[inline(always)]
    pub(super) fn set_hint(&self, node: NodeId, hint: u64) {
        if let Some(slot) = self.hinted(node) {
            slot.set::<SELF>(hint);
        }
    }

    /// A marker has time in place of a hint.
    #[cfg(not(loom))]
    #[inline(always)]
    fn hinted(&self, node: NodeId) -> Option<&Local64Array<3>> {
        self.slot(node)
            .filter(|slot| Site::split(slot.get::<KEY>()).0.is_code())
    }

    #[inline(always)]
    fn is_lost(&self, node: NodeId) -> bool {
        self.slot(node)
            .is_some_and(|slot| Site::split(slot.get::<KEY>()).0 == Marker::Lost.into())
    }

    #[inline(always)]
    fn slot(&self, node: NodeId) -> Option<&Local64Array<3>> {
        Some(&self.nodes.slots().get(node.0 as usize)?.0)
    }
}
