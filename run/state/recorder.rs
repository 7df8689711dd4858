// SPDX-License-Identifier: GPL-2.0

//! Putting one task's calls into one CPU's tables.

use super::{
    lanes,
    tables::CpuTables,
    task::{SchedState, TaskState},
};
use crate::{
    profile::{
        clock::Timestamp,
        detail,
        frames::{not_negative, Call, Depth, Reading, Stack, MAX_DEPTH},
        label::TaskLabel,
        local64::barrier,
        loss::Loss,
        path::{Context, KnownCall},
        site::{Marker, Site},
        snapshot::PartKind,
        trail::Trail,
        tree::NodeId,
    },
    sys::context::{IrqContext, Level},
};

/// A task, together with the tables that its CPU has for the length of one hook.
///
/// # Invariants
///
/// The task's path is [in these tables](Self::is_in_tables), unless the hook has interrupted
/// another that is yet to move it there. The interrupt's calls then begin and end in these tables,
/// below a root of their own.
#[derive(Clone, Copy)]
pub(crate) struct Recorder<'a> {
    pub(super) task: &'a TaskState,
    pub(super) tables: &'a CpuTables,
}

impl<'a> Recorder<'a> {
    #[inline(always)]
    pub(crate) fn tables(self) -> &'a CpuTables {
        self.tables
    }

    #[inline(always)]
    pub(crate) fn stack(self) -> &'a Stack {
        self.task.stack()
    }

    #[inline(always)]
    pub(super) fn is_in_tables(self) -> bool {
        !self.tables.config.needs.call_tree || self.task.tree() == self.tables.serial()
    }

    /// Looks up a call that its caller has made before.
    #[inline(always)]
    pub(crate) fn find_known_call<const SEARCH: bool>(
        self,
        depth: Depth,
        site: Site,
    ) -> Option<KnownCall<'a>> {
        let context = Context(IrqContext::current().bits());
        let path = self.task.path()?;
        path.find_known::<SEARCH, _>(&self.tables.call_tree, depth, site, context)
    }

    /// Opens any call.
    #[inline(always)]
    pub(crate) fn open_call(
        self,
        depth: Depth,
        site: Site,
        context: IrqContext,
        own_softirq: bool,
        clock: impl Fn() -> u64,
    ) {
        let began = self.subtracts().then(&clock);
        if self.stack().site(depth).is_some() {
            self.lose(Loss::Recursion, 1);
        }
        if let Some(path) = self.task.path() {
            self.note_root_in_use();
            let context = if self.is_in_tables() {
                context
            } else {
                context.apart()
            };
            let (context, root) = (Context(context.bits()), interrupt_root(own_softirq));
            if !path.enter(&self.tables.call_tree, depth, site, context, root) {
                self.lose(Loss::Paths, 1);
            }
        }
        if let Some(began) = began {
            self.stack().subtract(clock().wrapping_sub(began));
        }
        self.stack().enter(depth, site, clock);
    }

    #[inline(always)]
    pub(super) fn subtracts(self) -> bool {
        self.tables.config.subtracts()
    }

    /// Closes the call at `depth`, however it ends, and counts it in the call tree.
    ///
    /// `CALL_TREE` says whether the run has one, and `SUBTRACT` is as for a [`Stack`].
    #[inline(always)]
    pub(crate) fn close_call<const CALL_TREE: bool, const SUBTRACT: bool>(
        self,
        depth: Depth,
        end: Reading,
    ) -> Option<(Site, Call)> {
        let (site, call) = self.stack().leave::<SUBTRACT>(depth, end)?;
        if CALL_TREE {
            self.task
                .path()?
                .leave(&self.tables.call_tree, depth, call.self_time);
        }
        Some((site, call))
    }

    /// Like [`Self::close_call`] at a given time, for any run.
    #[inline(always)]
    fn close_call_at(self, depth: Depth, end: u64) -> Option<(Site, Call)> {
        let end = self.stack().read::<true>(|| end);
        match self.task.path() {
            Some(_) => self.close_call::<true, true>(depth, end),
            None => self.close_call::<false, true>(depth, end),
        }
    }

    /// Closes a call at `end` as a hit without a duration.
    #[inline(always)]
    pub(crate) fn abandon_call(self, depth: Depth, end: u64) {
        let Some((site, call)) = self.close_call_at(depth, end) else {
            return;
        };
        if self.tables.config.needs.parts {
            let own = not_negative(call.self_time);
            let total = if self.tables.config.graph_time {
                not_negative(call.total)
            } else {
                own
            };
            self.tables.add_part(site, PartKind::Open, total);
            self.tables.add_part(site, PartKind::OpenSelf, own);
        }
        match self.tables.timings.find_or_add(site.key(0)) {
            Some((_, timer)) => timer.add_unfinished(),
            None => self.lose(Loss::TableFull, 1),
        }
    }

    /// Closes the calls that will not be seen to return, because the task or the run has ended.
    pub(super) fn abandon_calls(self, now: Timestamp) {
        self.switch_in(None, now);
        let last = self.task.last_switch_out();
        let (end, depths) = match last.state {
            SchedState::Exited => (last.at.ticks, last.depths),
            _ => (now.ticks, MAX_DEPTH),
        };
        if let Some(node) = self.innermost_call(depths) {
            let tree = &self.tables.call_tree;
            tree.add_calls(tree.marker(node, Marker::Open), 1);
        }
        self.task.trail().map(Trail::end_calls);
        for depth in self.stack().depths_in_use().rev() {
            if depth.index() < depths {
                self.abandon_call(depth, end);
            } else if self.close_call_at(depth, end).is_some() {
                self.lose(Loss::Recursion, 1);
            }
        }
    }

    /// Returns the node of the innermost open call, of which a path has only the first `depths`.
    fn innermost_call(self, depths: usize) -> Option<NodeId> {
        if let Some(trail) = self.task.trail() {
            return trail.has_calls().then(|| trail.last_call().0);
        }
        let mut open = Depth::first(depths).filter(|depth| self.stack().site(*depth).is_some());
        Some(self.task.path()?.node(open.next_back()?))
    }

    /// Finds the open calls again in these tables, below the root for `label`.
    pub(super) fn move_path(self, label: &TaskLabel, own_softirq: bool) {
        let tree = &self.tables.call_tree;
        let found = detail::root_of(label, tree, &self.tables.labels);
        let (Ok(root) | Err(root)) = found;
        self.task.set_root_shared(found.is_err());
        if self.stack().sites().next().is_some() {
            self.note_root_in_use();
        }
        if let Some(path) = self.task.path() {
            let lost = path.move_to(tree, root, self.stack(), interrupt_root(own_softirq));
            self.lose(Loss::Paths, lost);
        } else if let Some(trail) = self.task.trail() {
            trail.move_to(tree, root);
        }
        // From here on, an interrupt's calls rely on the steps.
        barrier();
        self.task.set_root(self.tables.serial(), label);
    }

    /// A task that makes no profiled call loses nothing by sharing a root.
    #[inline(always)]
    pub(crate) fn note_root_in_use(self) {
        if self.task.take_root_shared() {
            self.lose(Loss::Roots, 1);
        }
    }

    /// Counts `calls` that were too deep, as callees of the innermost call within `depths`.
    #[inline(always)]
    pub(crate) fn lose_deep_calls(self, depths: usize, calls: u32) {
        self.lose(Loss::ShadowStack, calls.into());
        if let Some(path) = self.task.path().filter(|_| self.is_in_tables()) {
            path.add_lost_calls(&self.tables.call_tree, depths, calls.into());
        }
    }

    #[inline(always)]
    fn lose(self, loss: Loss, count: u64) {
        self.tables.writer.losses.add(loss, count);
    }
}

/// Returns the root of a call in `context` whose caller is in another, unless it stays below that.
#[inline(always)]
fn interrupt_root(own_softirq: bool) -> impl Fn(Context) -> Option<Marker> {
    move |context| match IrqContext::from_bits(context.0).level() {
        Level::Softirq if own_softirq => None,
        level => lanes::root_of(level),
    }
}
