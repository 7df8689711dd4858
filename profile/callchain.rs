// SPDX-License-Identifier: GPL-2.0 OR MIT

//! One sampled callchain, from the unwinders to the tree.

use super::{
    frames::{Depth, MAX_DEPTH},
    local64::Local64,
    site::{Marker, Site},
    table::Storage,
    tree::{Node, NodeId, Tree},
    unlikely,
    user_stack::StackId,
};

/// The most frames that a chain keeps, kernel and user together. They are the innermost.
pub const MAX_FRAMES: usize = 127;

/// Stands between the kernel and the user frames. No code has this address.
const USER_MARKER: u64 = u64::MAX;
/// Stands for frames that an unwinder could not find.
const GAP: u64 = u64::MAX - 1;
/// Tells a [`StackId`] from a user address.
const STACK: u64 = StackId::LIMIT;

/// Where a chain is collected. Each context that can interrupt another needs its own.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
pub struct Scratch([Local64; MAX_FRAMES + 1]);

/// The address space of a frame.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Space {
    Kernel,
    User,
}

/// One entry of a chain.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Frame {
    /// A kernel address.
    Kernel(u64),
    /// A user address.
    User(u64),
    /// All user frames, in a stack that went to a reader.
    Stack(StackId),
    /// Frames that were not found, or that had no room.
    Gap,
}

/// Where a chain is in a tree.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Merged {
    /// The node of the innermost frame.
    pub end: NodeId,
    /// Whether the path has all of the chain's user frames.
    pub has_user_frames: bool,
}

/// The frames of one sample, innermost first.
pub struct Callchain<'a> {
    entries: &'a [Local64],
    length: usize,
    space: Space,
    cut: bool,
}

impl<'a> Callchain<'a> {
    /// Begins a chain with its kernel part.
    pub fn new(scratch: &'a Scratch) -> Self {
        Self {
            entries: &scratch.0,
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

    /// Adds the user frames as a stack that went to a reader.
    pub fn store_stack(&mut self, stack: StackId) {
        self.store(STACK | stack.0);
    }

    /// Adds the user frames of another chain.
    pub fn store_user_part_of(&mut self, other: &Callchain<'_>) {
        let entries = other.entries.get(..other.length).unwrap_or_default();
        let entries = entries.iter().map(Local64::load);
        let mut user_part = entries.skip_while(|entry| *entry != USER_MARKER).skip(1);
        self.cut |= !user_part.all(|entry| self.store(entry)) || other.cut;
    }

    /// Returns the stack that has the user frames, if one does.
    #[inline(always)]
    pub fn stack(&self) -> Option<StackId> {
        match self.frames().next()? {
            Frame::Stack(stack) => Some(stack),
            _ => None,
        }
    }

    fn push(&mut self, entry: u64) {
        if let Some(slot) = self.entries.get(self.length) {
            slot.store(entry);
            self.length = self.length.wrapping_add(1);
        }
    }

    /// Returns the frames, from the outermost.
    #[inline(always)]
    pub fn frames(&self) -> impl Iterator<Item = Frame> + 'a {
        let mut space = self.space;
        let entries = self.entries.iter().take(self.length).rev();
        let frames = entries.filter_map(move |entry| match (entry.load(), space) {
            (USER_MARKER, _) => {
                space = Space::Kernel;
                None
            }
            (GAP, _) => Some(Frame::Gap),
            (address, Space::Kernel) => Some(Frame::Kernel(address)),
            (entry, Space::User) if entry & STACK != 0 => {
                Some(Frame::Stack(StackId(entry & !STACK)))
            }
            (address, Space::User) => Some(Frame::User(address)),
        });
        self.cut.then_some(Frame::Gap).into_iter().chain(frames)
    }

    /// Finds or adds the chain's path below `root`.
    ///
    /// From the first user frame that `user_site` declines, one `[truncated]` stands for the rest
    /// of them. If the tree runs out of room, the path ends in `[lost]` where that happened.
    pub fn merge_into<S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        root: NodeId,
        kernel_site: impl Fn(u64) -> Site,
        mut user_site: impl FnMut(u64) -> Option<Site>,
    ) -> Result<Merged, NodeId> {
        let truncated = Site::from(Marker::Truncated);
        let (mut end, mut has_user_frames) = (root, true);
        for frame in self.frames() {
            let site = match frame {
                Frame::User(_) if !has_user_frames => continue,
                Frame::Gap => truncated,
                Frame::Stack(_) => Marker::UserStack.into(),
                Frame::Kernel(address) => kernel_site(address),
                Frame::User(address) => user_site(address).unwrap_or_else(|| {
                    has_user_frames = false;
                    truncated
                }),
            };
            end = tree.child(end, site)?;
        }
        Ok(Merged {
            end,
            has_user_frames,
        })
    }
}

/// The chains of one task's open calls. That of an inner call ends in those of the outer ones, so
/// they share their entries.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
pub struct Saved {
    /// The outermost is the last.
    entries: Scratch,
    /// Bits 63..1: how many entries the chain of the call at each depth has. 0: whether it is cut.
    shapes: [Local64; MAX_DEPTH],
}

impl Saved {
    /// Saves the chain of the call at `depth`, which must have its user part.
    pub fn set(&self, depth: Depth, chain: &Callchain<'_>) {
        let outward = chain.entries.iter().take(chain.length);
        for (to, from) in self.entries.0.iter().rev().zip(outward.rev()) {
            to.store(from.load());
        }
        self.shapes[depth.index()].store(((chain.length as u64) << 1) | u64::from(chain.cut));
    }

    /// Returns the chain of the open call at `depth`.
    pub fn get(&self, depth: Depth) -> Callchain<'_> {
        let shape = self.shapes[depth.index()].load();
        let length = (shape >> 1) as usize;
        let first = self.entries.0.len().saturating_sub(length);
        Callchain {
            entries: self.entries.0.get(first..).unwrap_or_default(),
            length,
            space: Space::User,
            cut: shape & 1 != 0,
        }
    }

    /// Returns whether the call at `depth` has the chain of the one before it, as after a jump.
    pub fn is_tail_call(&self, depth: Depth) -> bool {
        let before = self.shapes.get(depth.index().wrapping_sub(1));
        let shape = self.shapes[depth.index()].load();
        shape & 1 == 0 && before.is_some_and(|before| before.load() == shape)
    }
}
