// SPDX-License-Identifier: GPL-2.0 OR MIT

//! One sampled callchain, from the unwinders to the tree.

use super::{
    site::{Marker, Site},
    table::Storage,
    tree::{NodeId, Slot, Tree},
    unlikely,
    words::Word,
};

/// The most frames that a chain keeps, kernel and user together. They are the innermost.
pub const MAX_FRAMES: usize = 127;

/// Stands between the kernel and the user frames. No code has this address.
const USER_MARKER: u64 = u64::MAX;
/// Stands for frames that an unwinder could not find.
const GAP: u64 = u64::MAX - 1;

/// Where a chain is collected. Each context that can interrupt another needs its own.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
pub struct Scratch([Word; MAX_FRAMES + 1]);

/// The address space of a frame.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Space {
    /// The kernel's.
    Kernel,
    /// The sampled process's.
    User,
}

/// The frames of one sample, innermost first.
pub struct Callchain<'a> {
    entries: &'a Scratch,
    length: usize,
    space: Space,
    cut: bool,
}

impl<'a> Callchain<'a> {
    /// Begins a chain with its kernel part.
    pub fn new(scratch: &'a Scratch) -> Self {
        Self {
            entries: scratch,
            length: 0,
            space: Space::Kernel,
            cut: false,
        }
    }

    /// Ends the kernel part.
    pub fn begin_user(&mut self) {
        if self.space == Space::Kernel {
            self.push(USER_MARKER);
            self.space = Space::User;
        }
    }

    /// Adds the next outer frame. Returns whether it fitted, and so whether to go on.
    pub fn store(&mut self, address: u64) -> bool {
        let markers = usize::from(self.space == Space::User);
        if self.length.wrapping_sub(markers) >= MAX_FRAMES {
            unlikely();
            self.cut = true;
            return false;
        }
        self.push(address);
        true
    }

    /// Notes that frames are missing here.
    pub fn store_gap(&mut self) {
        self.store(GAP);
    }

    fn push(&mut self, entry: u64) {
        if let Some(slot) = self.entries.0.get(self.length) {
            slot.store(entry);
            self.length = self.length.wrapping_add(1);
        }
    }

    /// Finds or adds the chain's path below `root`, and returns its end.
    ///
    /// If the tree or `site_of` runs out of room, returns the `[lost]` node where that happened.
    pub fn merge_into<S: Storage<Target = [Slot]>>(
        &self,
        tree: &Tree<S>,
        root: NodeId,
        mut site_of: impl FnMut(Space, u64) -> Option<Site>,
    ) -> Result<NodeId, NodeId> {
        let mut node = root;
        if self.cut {
            node = tree.child(node, Marker::Truncated.into())?;
        }

        let mut space = self.space;
        for entry in self.entries.0.iter().take(self.length).rev() {
            match entry.load() {
                USER_MARKER => space = Space::Kernel,
                GAP => node = tree.child(node, Marker::Truncated.into())?,
                address => {
                    let site = site_of(space, address);
                    node =
                        tree.child(node, site.ok_or_else(|| tree.marker(node, Marker::Lost))?)?;
                }
            }
        }
        Ok(node)
    }
}
