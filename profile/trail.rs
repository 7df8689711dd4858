// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Call paths from entries alone.
//!
//! A trail has the calls that have begun, each with its position on the machine's stack. Nothing
//! says when one returns, but a later call at or above its position shows that it has. What then
//! remains on top is usually the caller. It is not if the caller cannot be hooked, and a finished
//! call's position lies within that caller's frame.
//!
//! So a new edge is checked against the machine's stack, and its node remembers how far below its
//! parent the call was. A later call at just that distance needs no check.

use super::{
    local64::{barrier, Local64, Local64Array},
    site::{Marker, Site},
    table::{Storage, GOLDEN_RATIO_64},
    tree::{Node, NodeId, Tree},
};
use core::mem::offset_of;

/// How many calls a trail has room for.
pub const MAX_DEPTH: usize = 125;

/// The step below the root, which no position is above.
const GUARD: usize = 0;
const ROOT: usize = 1;
const LAST: usize = ROOT + MAX_DEPTH;

/// How many finished calls [`Trail::follow_known`] looks past.
const MOST_STALE_STEPS: usize = 4;

/// A node's hint. Bits 31..3: its distance from its parent, which is 0 for a tail call.
mod hint {
    /// It is called indirectly, so its step needs the caller's registers.
    pub(super) const INDIRECT: u64 = 1;
    /// No distance fits, so each call is checked.
    pub(super) const UNSETTLED: u64 = 4;
    /// It is called with interrupts off.
    pub(super) const MASKED: u64 = 1 << 32;
    /// It is a system call, and the bits above have part of its return address. Otherwise they
    /// have the distance that it had before, as when one caller has two ways to it.
    pub(super) const SYSTEM_CALL: u64 = 1 << 33;
    pub(super) const REST_SHIFT: u32 = 34;

    /// Returns the distance, if it is settled.
    #[inline(always)]
    pub(super) fn distance(hint: u64) -> u64 {
        u64::from((hint & !INDIRECT) as u32)
    }

    #[inline(always)]
    pub(super) fn system_call(return_address: u32) -> u64 {
        UNSETTLED | SYSTEM_CALL | (u64::from(return_address) << REST_SHIFT)
    }
}

/// The beginning of a call.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The function.
    pub site: Site,
    /// A multiple of 8 that is lower than its callers', and equal only for a tail call.
    pub position: usize,
    /// The low half of the return address.
    pub return_address: u32,
    /// A hash of the caller's state, which a tail call leaves as it is, or 0 if that is unknown.
    pub fingerprint: u32,
}

/// How a call was made, as far as its hook can tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// Whether interrupts are off.
    pub masked: bool,
    /// Whether it is made by the entry of a system call, whose number is then its fingerprint.
    pub is_system_call: bool,
    /// Whether the hook has to see each such call itself.
    pub is_watched: bool,
}

/// The machine's stack, as it is at one moment.
pub trait MachineStack {
    /// Whether a function can jump to another, which then returns in its place.
    const HAS_TAIL_CALLS: bool;

    /// Returns whether a call that began at `position` still has its return address there.
    fn holds(&self, position: usize, return_address: u32) -> bool;

    /// Returns whether the call at `position` has returned after all, just before an exception.
    fn precedes_exception(&self, position: usize) -> bool;

    /// Returns whether the instruction before `return_address` is a direct call of `site`.
    fn calls_directly(&self, return_address: u32, site: Site) -> bool;
}

/// One call that has begun.
#[derive(zerocopy_derive::FromZeros)]
#[repr(transparent)]
struct Step(Local64Array<4>);

const POSITION: usize = 0;
/// Bits 63..32: the node. The rest is zero, as in the key of a child without its site.
const NODE: usize = 1;
/// Bits 31..0: the site.
const SITE: usize = 2;
/// Bits 63..32: the fingerprint, if the node is [`hint::INDIRECT`]. 31..0: the return address.
const CALLER: usize = 3;

impl Step {
    #[inline(always)]
    fn position(&self) -> usize {
        self.0.get::<POSITION>() as usize
    }

    #[inline(always)]
    fn node(&self) -> NodeId {
        NodeId((self.0.get::<NODE>() >> 32) as u32)
    }

    #[inline(always)]
    fn set_node(&self, node: NodeId) {
        self.0.set::<NODE>(u64::from(node.0) << 32);
    }

    #[inline(always)]
    fn site(&self) -> Site {
        Site::split(self.0.get::<SITE>()).0
    }

    #[inline(always)]
    fn return_address(&self) -> u32 {
        self.0.get::<CALLER>() as u32
    }
}

/// The calls of one task, or of one level of interrupt. It is ready after [`Self::clear`].
///
/// An interrupt has a trail of its own, but for a few calls at its edges. If one of those meets a
/// hook that is halfway, some calls get a wrong path, and none is lost.
///
/// # Invariants
///
/// `top` is the offset of a step. The guard's position is the highest, and its node has no child.
#[derive(zerocopy_derive::FromZeros)]
#[repr(C)]
pub struct Trail {
    steps: [Step; LAST + 1],
    /// In bytes, which saves the trampoline a shift.
    top: Local64,
    /// The address and the number of the tree's slots, for the trampoline.
    nodes: Local64,
    node_count: Local64,
}

impl Trail {
    /// The values of `FPROF_TRAIL_*` and the like in `trampoline.S`, by name.
    pub const SYMBOLS: TrailSymbols = TrailSymbols {
        hash: GOLDEN_RATIO_64 as i64,
        top: offset_of!(Self, top),
        nodes: offset_of!(Self, nodes),
        node_count: offset_of!(Self, node_count),
        last: LAST * size_of::<Step>(),
        step_size: size_of::<Step>(),
        step_position: POSITION * 8,
        step_node: NODE * 8,
        step_site: SITE * 8,
        step_caller: CALLER * 8,
        node_size: size_of::<Node>(),
        node_calls: Node::CALLS_OFFSET,
        node_hint: Node::HINT_OFFSET,
        hint_indirect: hint::INDIRECT,
    };

    /// Forgets all calls, and the tree.
    pub fn clear(&self) {
        static NO_NODE: [u64; 3] = [0; size_of::<Node>() / 8];

        self.steps[GUARD].0.set::<POSITION>(u64::MAX);
        self.steps[GUARD].set_node(NodeId::NONE);
        self.steps[ROOT].0.set::<POSITION>(u64::MAX);
        self.steps[ROOT].set_node(NodeId::NONE);
        self.nodes.store(NO_NODE.as_ptr() as u64);
        self.node_count.store(1);
        self.end_calls();
    }

    /// Tells the trampoline where `tree` is.
    #[inline(always)]
    pub fn point_to<S: Storage<Target = [Node]>>(&self, tree: &Tree<S>) {
        let slots = tree.table().slots();
        self.nodes.store(slots.as_ptr() as u64);
        self.node_count.store(slots.len() as u64);
    }

    /// Takes all calls to have returned.
    #[inline(always)]
    pub fn end_calls(&self) {
        self.set_top(ROOT);
    }

    /// Returns whether a call may be open.
    #[inline(always)]
    pub fn has_calls(&self) -> bool {
        self.top() > ROOT
    }

    /// Sets the parent of the outermost calls, of which none may be open.
    #[inline(always)]
    pub fn set_root(&self, root: NodeId) {
        self.steps[ROOT].set_node(root);
    }

    /// Finds the calls again below `root`, which may be in another tree than before.
    pub fn move_to<S: Storage<Target = [Node]>>(&self, tree: &Tree<S>, root: NodeId) {
        self.set_root(root);
        let mut parent = root;
        for step in self.calls() {
            parent = tree.child(parent, step.site()).unwrap_or_else(|lost| lost);
            step.set_node(parent);
        }
    }

    /// Returns the node and the site of the call that began last, or else the root.
    #[inline(always)]
    pub fn last_call(&self) -> (NodeId, Site) {
        let step = self.step(self.top());
        (step.node(), step.site())
    }

    /// Returns the node of the innermost call that is open, if there is one.
    #[inline(always)]
    pub fn innermost(&self, stack: &impl MachineStack) -> Option<NodeId> {
        let top = self.top_of_open(stack);
        (top > ROOT).then(|| self.step(top).node())
    }

    /// Returns the call that has moved to another stack, which it does soon after it begins.
    #[inline(always)]
    pub fn host(&self, stack: &impl MachineStack) -> NodeId {
        let last = self.step(self.top());
        match stack.holds(last.position(), last.return_address()) {
            true => last.node(),
            false => self.step(self.top_of_open(stack)).node(),
        }
    }

    /// Forgets the calls that have returned.
    #[inline(always)]
    pub fn trim(&self, stack: &impl MachineStack) {
        self.set_top(self.top_of_open(stack));
    }

    /// Returns how many calls may be open.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.top().saturating_sub(ROOT)
    }

    /// Forgets all calls but the first `depth`.
    #[inline(always)]
    pub fn truncate(&self, depth: usize) {
        self.set_top(self.top().min(ROOT.saturating_add(depth)));
    }

    /// Counts a call along an edge that is known, as `trampoline.S` does. Returns whether it did.
    ///
    /// If `SEARCH`, it also looks beyond the node's home slot, and past some finished calls.
    #[inline(always)]
    pub fn follow_known<const SEARCH: bool, const TAIL_CALLS: bool>(
        &self,
        tree: &Tree<impl Storage<Target = [Node]>>,
        entry: Entry,
    ) -> bool {
        let mut parent = self.top();
        while parent > GUARD && self.step(parent).position() < entry.position {
            parent = parent.wrapping_sub(1);
        }
        if self.step(parent).position() == entry.position {
            let same_site =
                TAIL_CALLS && self.step(parent).return_address() == entry.return_address;
            let first = self.first_at_position(parent);
            if !same_site || self.has_site(first, parent, entry.site) {
                parent = first.wrapping_sub(1);
            }
        }

        for _ in 0..=usize::from(SEARCH) * MOST_STALE_STEPS {
            let step = self.step(parent);
            let key = step.0.get::<NODE>() | entry.site.key(0);
            let found = match SEARCH {
                true => tree.table().find(key),
                false => tree.table().find_at_home(&key),
            };
            let distance = step.position().wrapping_sub(entry.position);
            if let Some((index, node)) = found {
                let (hint, distance) = (node.hint(), u64::from(distance as u32));
                let fitted =
                    SEARCH && distance != 0 && hint >> (hint::REST_SHIFT - 1) == distance << 1;
                let fits = (hint::distance(hint) == distance || fitted) && parent < LAST;
                if fits {
                    node.add_call();
                    self.push(parent, NodeId(index as u32), entry);
                }
                return fits;
            }
            // Whether that is a tail call cannot be told from the tree.
            if distance == 0 || parent <= ROOT {
                break;
            }
            parent = parent.wrapping_sub(1);
        }
        false
    }

    /// Counts a system call that is known, and returns whether it did. The kernel moves its stack
    /// at random for each, so no distance fits.
    #[inline(always)]
    pub fn follow_system_call(
        &self,
        tree: &Tree<impl Storage<Target = [Node]>>,
        entry: Entry,
        fingerprint: impl FnOnce() -> u32,
    ) -> bool {
        let key = self.steps[ROOT].0.get::<NODE>() | entry.site.key(0);
        let mark = |hint: u64| hint >> (hint::REST_SHIFT - 1);
        let is_known =
            |node: &Node| mark(node.hint()) == mark(hint::system_call(entry.return_address));
        let Some((index, node)) = tree.table().find(key).filter(|(_, node)| is_known(node)) else {
            return false;
        };
        node.add_call();
        self.place_root_above(entry);
        let fingerprint = fingerprint();
        self.push(
            ROOT,
            NodeId(index as u32),
            Entry {
                fingerprint,
                ..entry
            },
        );
        true
    }

    /// Counts any call. Returns whether it has a node of its own, and is not below `[lost]`.
    ///
    /// An outermost call goes below `root()`, if that gives one.
    #[inline(always)]
    pub fn follow<M: MachineStack>(
        &self,
        tree: &Tree<impl Storage<Target = [Node]>>,
        entry: Entry,
        manner: Manner,
        stack: &M,
        root: impl FnOnce() -> Option<NodeId>,
    ) -> bool {
        let mut parent = self.top_of_open(stack);
        let mut is_tail_call = M::HAS_TAIL_CALLS && parent > ROOT;
        is_tail_call &= self.step(parent).position() == entry.position;
        if is_tail_call && !self.is_tail_call(tree, parent, entry, stack) {
            (parent, is_tail_call) = (self.first_at_position(parent).wrapping_sub(1), false);
        }

        let mut hint = u64::from(manner.masked).wrapping_mul(hint::MASKED)
            | u64::from(manner.is_watched).wrapping_mul(hint::UNSETTLED);
        if M::HAS_TAIL_CALLS && !is_tail_call {
            hint |= match stack.calls_directly(entry.return_address, entry.site) {
                true => 0,
                false if manner.is_system_call => hint::system_call(entry.return_address),
                false => hint::INDIRECT,
            };
        }
        if parent <= ROOT {
            self.place_root_above(entry);
            if let Some(root) = root() {
                self.set_root(root);
            }
            parent = ROOT;
        }

        let caller = self.step(parent);
        if parent >= LAST {
            tree.add_calls(tree.marker(caller.node(), Marker::Lost), 1);
            return false;
        }
        let found = tree.child(caller.node(), entry.site);
        let (Ok(node) | Err(node)) = found;
        if found.is_ok() {
            let old = tree.hint(node);
            hint |= u64::from(caller.position().wrapping_sub(entry.position) as u32);
            if hint & hint::UNSETTLED == 0 {
                hint |= hint::distance(old) << hint::REST_SHIFT;
            }
            tree.set_hint(node, hint | (old & hint::INDIRECT));
        }
        tree.add_calls(node, 1);
        self.push(parent, node, entry);
        found.is_ok()
    }

    /// Returns whether `node` was called with interrupts off when that was last checked.
    pub fn is_masked<S: Storage<Target = [Node]>>(tree: &Tree<S>, node: NodeId) -> bool {
        tree.hint(node) & hint::MASKED != 0
    }

    /// Tells a jump from the function at `top` from a new call by the same instruction.
    #[inline(always)]
    fn is_tail_call(
        &self,
        tree: &Tree<impl Storage<Target = [Node]>>,
        top: usize,
        entry: Entry,
        stack: &impl MachineStack,
    ) -> bool {
        let first = self.first_at_position(top);
        let called = self.step(first);
        if self.has_site(first, top, entry.site) {
            return false;
        } else if stack.calls_directly(called.return_address(), called.site()) {
            return true;
        }
        // A caller that goes on to another function has changed some register to get there.
        tree.set_hint(called.node(), tree.hint(called.node()) | hint::INDIRECT);
        entry.fingerprint != 0 && called.0.get::<CALLER>() >> 32 == entry.fingerprint.into()
    }

    /// A finished call can leave those below it intact, so this goes from the outermost.
    #[inline(always)]
    fn top_of_open(&self, stack: &impl MachineStack) -> usize {
        let mut top = ROOT;
        for step in self.calls() {
            if !stack.holds(step.position(), step.return_address()) {
                break;
            }
            top = top.wrapping_add(1);
        }
        match top > ROOT && stack.precedes_exception(self.step(top).position()) {
            true => self.first_at_position(top).wrapping_sub(1),
            false => top,
        }
    }

    /// Gives the other outermost calls of the same function a distance that stays the same.
    #[inline(always)]
    fn place_root_above(&self, entry: Entry) {
        let position = entry.position.wrapping_add(size_of::<usize>());
        self.steps[ROOT].0.set::<POSITION>(position as u64);
    }

    /// Returns the first of the calls that have led to the one at `index` by tail calls.
    #[inline(always)]
    fn first_at_position(&self, mut index: usize) -> usize {
        let position = self.step(index).position();
        while index > ROOT && self.step(index.wrapping_sub(1)).position() == position {
            index = index.wrapping_sub(1);
        }
        index
    }

    #[inline(always)]
    fn has_site(&self, first: usize, last: usize, site: Site) -> bool {
        (first..last.wrapping_add(1)).any(|index| self.step(index).site() == site)
    }

    /// `parent` must be below [`LAST`].
    #[inline(always)]
    fn push(&self, parent: usize, node: NodeId, entry: Entry) {
        let index = parent.wrapping_add(1);
        let step = self.step(index);
        step.0.set::<POSITION>(entry.position as u64);
        step.set_node(node);
        step.0.set::<SITE>(entry.site.key(0));
        let caller = (u64::from(entry.fingerprint) << 32) | u64::from(entry.return_address);
        step.0.set::<CALLER>(caller);
        barrier();
        self.set_top(index);
    }

    #[inline(always)]
    fn calls(&self) -> &[Step] {
        let calls = self.steps.get(ROOT + 1..self.top().wrapping_add(1));
        calls.unwrap_or_default()
    }

    #[inline(always)]
    fn step(&self, index: usize) -> &Step {
        self.steps.get(index).unwrap_or(&self.steps[LAST])
    }

    #[inline(always)]
    fn top(&self) -> usize {
        (self.top.load() as usize / size_of::<Step>()).min(LAST)
    }

    #[inline(always)]
    fn set_top(&self, index: usize) {
        self.top.store(index.wrapping_mul(size_of::<Step>()) as u64);
    }
}

/// Sizes and offsets in bytes, and other constants.
#[allow(missing_docs)]
pub struct TrailSymbols {
    pub hash: i64,
    pub top: usize,
    pub nodes: usize,
    pub node_count: usize,
    pub last: usize,
    pub step_size: usize,
    pub step_position: usize,
    pub step_node: usize,
    pub step_site: usize,
    pub step_caller: usize,
    pub node_size: usize,
    pub node_calls: usize,
    pub node_hint: usize,
    pub hint_indirect: u64,
}
