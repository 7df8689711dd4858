// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Where a task's open calls are in a [`Tree`].

use super::{
    frames::{Depth, Stack, MAX_DEPTH},
    local64::Local64Array,
    site::{Marker, Site},
    table::Storage,
    tree::{Node, NodeId, Tree},
};

/// The interrupt context in which a call begins: 0 in a task, and any other even value otherwise.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Context(pub u32);

impl Context {
    /// Task context.
    pub const TASK: Self = Self(0);
}

/// Where one open call is in the tree.
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
#[repr(transparent)]
struct Step(Local64Array<2>);

/// Bits 63..32: node. 31..1: interrupt context. 0: [`LOST`]. All ones: no open call.
const PLACE: usize = 0;
/// The part of the call's self time in which the task was off the CPU.
const OFF_CPU: usize = 1;

const CLOSED: u64 = u64::MAX;
/// The node is a `[lost]` one.
const LOST: u64 = 1;

impl Step {
    #[inline(always)]
    fn place(&self) -> (NodeId, Context) {
        let place = self.0.get::<PLACE>();
        (
            NodeId((place >> 32) as u32),
            Context((place & !LOST) as u32),
        )
    }

    #[inline(always)]
    fn set_place(&self, found: Result<NodeId, NodeId>, context: Context) {
        let (Ok(node) | Err(node)) = found;
        let lost = if found.is_ok() { 0 } else { LOST };
        self.0
            .set::<PLACE>((u64::from(node.0) << 32) | u64::from(context.0) | lost);
    }

    #[inline(always)]
    fn open(&self, found: Result<NodeId, NodeId>, context: Context) {
        self.0.set::<OFF_CPU>(0);
        self.set_place(found, context);
    }

    /// Returns the parent of a call in `context` that begins within this one.
    #[inline(always)]
    fn parent_for<S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        context: Context,
        interrupt_root: impl Fn(Context) -> Option<Marker>,
    ) -> NodeId {
        let (node, own_context) = self.place();
        match interrupt_root(context) {
            Some(root) if context != own_context => tree.marker(NodeId::TOP, root),
            _ => node,
        }
    }

    #[inline(always)]
    fn is_open(&self) -> bool {
        self.0.get::<PLACE>() != CLOSED
    }
}

/// A call that has a node, and has not begun.
pub struct KnownCall<'a> {
    path: &'a Path,
    depth: Depth,
    node: NodeId,
    context: Context,
}

impl KnownCall<'_> {
    /// Begins it.
    #[inline(always)]
    pub fn enter(self) {
        self.path.step(self.depth).open(Ok(self.node), self.context);
    }
}

/// The nodes of the calls in a [`Stack`]. It is ready after [`Self::clear`] and [`Self::move_to`].
#[cfg_attr(not(loom), derive(zerocopy_derive::FromZeros))]
pub struct Path {
    /// The task's root, and then one step for each depth.
    steps: [Step; MAX_DEPTH + 1],
}

impl Path {
    /// Marks every step closed. Needed after allocation, since `CLOSED` is not zero.
    pub fn clear(&self) {
        self.steps
            .iter()
            .for_each(|step| step.0.set::<PLACE>(CLOSED));
    }

    /// Finds the open calls again below `root`, which may be in another tree than before.
    /// Returns how many of them had room there and have none now.
    ///
    /// `interrupt_root` is as for [`Self::enter`]. `parent` may give another parent for each call.
    pub fn move_to<S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        root: NodeId,
        stack: &Stack,
        interrupt_root: impl Fn(Context) -> Option<Marker>,
        parent: impl Fn(Depth) -> Option<NodeId>,
    ) -> u64 {
        self.steps[0].set_place(Ok(root), Context::TASK);
        let (mut caller, mut newly_lost) = (&self.steps[0], 0u64);
        for depth in stack.depths_in_use() {
            let Some(site) = stack.site(depth) else {
                continue;
            };
            let step = self.step(depth);
            let context = step.place().1;
            let parent =
                parent(depth).unwrap_or_else(|| caller.parent_for(tree, context, &interrupt_root));
            let found = tree.child(parent, site);
            let had_room = step.0.get::<PLACE>() & LOST == 0;
            newly_lost = newly_lost.wrapping_add((had_room && found.is_err()).into());
            step.set_place(found, context);
            caller = step;
        }
        newly_lost
    }

    /// Looks up a call on the fast path: one that its caller has made before, in the same context.
    /// Unless `SEARCH`, it looks only in the node's home slot.
    #[inline(always)]
    pub fn find_known<const SEARCH: bool, S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        depth: Depth,
        site: Site,
        context: Context,
    ) -> Option<KnownCall<'_>> {
        // If the contexts agree, this leaves the parent's half of the node's key.
        let parent = self.steps[depth.index()].0.get::<PLACE>() ^ u64::from(context.0);
        if parent as u32 != 0 {
            return None;
        }
        let key = parent | site.key(0);
        let (index, _) = match SEARCH {
            true => tree.table().find(key),
            false => tree.table().find_at_home(&key),
        }?;
        Some(KnownCall {
            path: self,
            depth,
            node: NodeId(index as u32),
            context,
        })
    }

    /// Begins any call, and returns whether its node had room.
    ///
    /// The first call of an interrupt goes below the root that `interrupt_root` gives for it.
    #[inline(always)]
    pub fn enter<S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        depth: Depth,
        site: Site,
        context: Context,
        interrupt_root: impl Fn(Context) -> Option<Marker>,
    ) -> bool {
        let caller = self.innermost(depth.index());
        let found = tree.child(caller.parent_for(tree, context, interrupt_root), site);
        self.step(depth).open(found, context);
        found.is_ok()
    }

    /// Begins a call whose node has been `found` in another way.
    #[inline(always)]
    pub fn enter_at(&self, depth: Depth, found: Result<NodeId, NodeId>, context: Context) {
        self.step(depth).open(found, context);
    }

    /// Ends the call at `depth`, and counts it.
    #[inline(always)]
    pub fn leave<S: Storage<Target = [Node]>>(&self, tree: &Tree<S>, depth: Depth, self_time: u64) {
        let step = self.step(depth);
        tree.add_call(
            step.place().0,
            self_time.wrapping_sub(step.0.get::<OFF_CPU>()),
        );
        step.0.set::<PLACE>(CLOSED);
    }

    /// Moves `ticks` off the CPU out of the innermost call within `depths`, and returns its node.
    pub fn take_out_of_innermost(&self, depths: usize, ticks: u64) -> Option<NodeId> {
        let step = self.innermost(depths);
        (!core::ptr::eq(step, &self.steps[0])).then(|| {
            step.0.add::<OFF_CPU>(ticks);
            step.place().0
        })
    }

    /// Returns the node of the open call at `depth`.
    pub fn node(&self, depth: Depth) -> NodeId {
        self.step(depth).place().0
    }

    /// Returns how much of its self time [`Self::leave`] will keep from the call at `depth`.
    pub fn off_cpu(&self, depth: Depth) -> u64 {
        self.step(depth).0.get::<OFF_CPU>()
    }

    /// Returns the task's root.
    pub fn root(&self) -> NodeId {
        self.steps[0].place().0
    }

    /// Counts `calls` that were too deep to see, below the innermost call within `depths`.
    #[inline(always)]
    pub fn add_lost_calls<S: Storage<Target = [Node]>>(
        &self,
        tree: &Tree<S>,
        depths: usize,
        calls: u64,
    ) {
        let parent = self.innermost(depths).place().0;
        tree.add_calls(tree.marker(parent, Marker::Lost), calls);
    }

    /// Returns the innermost open step of the first `depths` depths, or else the root's.
    #[inline(always)]
    fn innermost(&self, depths: usize) -> &Step {
        let mut steps = Depth::first(depths).rev().map(|depth| self.step(depth));
        steps.find(|step| step.is_open()).unwrap_or(&self.steps[0])
    }

    #[inline(always)]
    fn step(&self, depth: Depth) -> &Step {
        &self.steps[depth.index() + 1]
    }
}
