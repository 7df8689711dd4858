// SPDX-License-Identifier: GPL-2.0

//! Putting one task's calls into one CPU's tables.

use super::{
    callers::Process,
    lanes,
    scope::OpenScope,
    tables::CpuTables,
    task::{SchedState, TaskState},
    wakeup::Wakeup,
};
use crate::{
    profile::{
        callchain::Callchain,
        clock::Timestamp,
        detail,
        frames::{not_negative, Call, Depth, Reading, Stack, MAX_DEPTH},
        label::TaskLabel,
        local64::barrier,
        log::Log,
        loss::Loss,
        path::{Context, KnownCall, Path},
        site::{Marker, Site},
        snapshot::PartKind,
        trail::Trail,
        tree::NodeId,
        user_stack::StackId,
    },
    sys::context::{IrqContext, Level},
};

/// How to find the node above a call.
#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    /// It is the innermost open call, or the root of an interrupt.
    Innermost {
        own_softirq: bool,
    },
    Chain(&'a Callchain<'a>, Process),
}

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

    pub(crate) fn wakeup(self) -> &'a Wakeup {
        &self.task.wakeup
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

    /// Opens any call. `began` is when its hook did, if the time since is to be subtracted.
    #[inline(always)]
    pub(crate) fn open_call(
        self,
        depth: Depth,
        site: Site,
        context: IrqContext,
        caller: Caller<'_>,
        began: Option<u64>,
        clock: impl Fn() -> u64,
    ) {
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
            let (context, tree) = (Context(context.bits()), &self.tables.call_tree);
            let has_room = match caller {
                Caller::Chain(chain, process) if self.is_in_tables() => {
                    self.open_below(path, depth, site, context, chain, process)
                }
                Caller::Chain(..) => path.enter(tree, depth, site, context, interrupt_root(false)),
                Caller::Innermost { own_softirq } => {
                    path.enter(tree, depth, site, context, interrupt_root(own_softirq))
                }
            };
            if !has_room {
                self.lose(Loss::Paths, 1);
            }
        }
        if let Some(began) = began {
            self.stack().subtract(clock().wrapping_sub(began));
        }
        let start = self.stack().enter(depth, site, clock);
        self.log_entry(depth, site, start);
    }

    /// Puts a call that has begun into the task's log, if it has one.
    #[inline(always)]
    pub(crate) fn log_entry(self, depth: Depth, site: Site, start: Reading) {
        let Some(log) = self.log() else {
            return;
        };
        match log.take() {
            Some(index) => begin_event(log, self.tables, index, depth, site, start.without_cost()),
            None => begin_in_new_chunk(log, self.tables, depth, site, start.without_cost()),
        }
    }

    /// Opens a call's step at the end of its callchain, and returns whether that had room.
    fn open_below(
        self,
        path: &Path,
        depth: Depth,
        site: Site,
        context: Context,
        chain: &Callchain<'_>,
        process: Process,
    ) -> bool {
        if let Some(callers) = self.task.callers() {
            callers.chains.set(depth, chain);
            callers.set_process(process);
        }
        let tree = &self.tables.call_tree;
        let parent = self.end_of_chain(depth, path.root());
        let jumper = Depth::new(depth.index().wrapping_sub(1)).map(|before| path.node(before));
        let found = tree.child(parent.or(jumper).unwrap_or(path.root()), site);
        path.enter_at(depth, found, context);
        found.is_ok()
    }

    /// Returns where the saved callchain of the call at `depth` ends, unless it is a tail call,
    /// which goes below the call before it.
    fn end_of_chain(self, depth: Depth, root: NodeId) -> Option<NodeId> {
        let (callers, tree) = (self.task.callers()?, &self.tables.call_tree);
        let before = Depth::new(depth.index().wrapping_sub(1));
        let follows_call = before.is_some_and(|before| self.stack().site(before).is_some());
        (!follows_call || !callers.chains.is_tail_call(depth)).then(|| {
            let found = callers
                .process()
                .find(&callers.chains.get(depth), self.tables, tree, root);
            found.unwrap_or_else(|lost| lost)
        })
    }

    /// Returns the saved callchain of the innermost open call within `depths`.
    #[inline(always)]
    pub(crate) fn innermost_chain(self, depths: usize) -> Option<Callchain<'a>> {
        let callers = self.task.callers()?;
        let depth = Depth::first(depths).rfind(|depth| self.stack().site(*depth).is_some())?;
        Some(callers.chains.get(depth))
    }

    /// Returns the user stack of the same call, if that went to a reader.
    #[inline(always)]
    pub(super) fn innermost_stack(self, depths: usize) -> Option<StackId> {
        self.innermost_chain(depths)?.stack()
    }

    /// Has `close` close the call at `depth`, and credits its user stack with the self time.
    #[inline(always)]
    pub(crate) fn crediting<T>(
        self,
        depth: Depth,
        close: impl FnOnce() -> Option<(T, Call)>,
    ) -> Option<(T, Call)> {
        let stack = self
            .task
            .callers()
            .and_then(|callers| callers.chains.get(depth).stack());
        let open = stack.zip(self.task.path());
        let open = open.map(|(stack, path)| (stack, path.node(depth), path.off_cpu(depth)));
        let (closed, call) = close()?;
        if let Some((stack, node, off_cpu)) = open {
            let time = call.self_time.wrapping_sub(off_cpu);
            self.tables
                .credit(stack, &self.tables.call_tree, node, time);
        }
        Some((closed, call))
    }

    #[inline(always)]
    pub(crate) fn log(self) -> Option<&'a Log> {
        self.task.log()
    }

    #[inline(always)]
    pub(crate) fn scope(self) -> &'a OpenScope {
        &self.task.scope
    }

    /// Makes the call at `depth` the outermost in scope. `call` has its registers.
    #[inline(always)]
    pub(crate) fn open_scope(self, depth: Depth, call: impl FnOnce() -> [u64; 7]) {
        if self.scope().is_open() {
            // The last one's return never came.
            self.close_scope();
        }
        self.scope().open(depth, &self.tables.writer.scope);
        if self.log().is_some() {
            for (word, value) in self.scope().entry.iter().zip(call()) {
                word.store(value);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn close_scope(self) {
        self.scope().close();
        if let Some(log) = self.log() {
            log.clear(&self.tables.chunks().links);
        }
    }

    /// Counts a call that the scope leaves out.
    #[inline(always)]
    pub(crate) fn skip_call(self) {
        self.tables.skipped.add(1);
        self.stack().subtract_cost(self.task.skip_cost.load());
    }

    #[inline(always)]
    pub(crate) fn subtracts(self) -> bool {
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
            Some(_) => self.crediting(depth, || self.close_call::<true, true>(depth, end)),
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
        self.switch_in(None, now, false);
        let last = self.task.last_switch_out();
        let (end, depths) = match last.state {
            SchedState::Exited => (last.at.ticks, last.depths),
            _ => (now.ticks, MAX_DEPTH),
        };
        if let Some(node) = self.innermost_call(depths) {
            let tree = &self.tables.call_tree;
            let open = tree.marker(node, Marker::Open);
            tree.add_calls(open, 1);
            if let Some(stack) = self.innermost_stack(depths) {
                self.tables.credit(stack, tree, open, 0);
            }
        }
        self.task.trail().map(Trail::end_calls);
        self.close_scope();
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
            let end_of_chain = |depth| self.end_of_chain(depth, root);
            let lost = path.move_to(
                tree,
                root,
                self.stack(),
                interrupt_root(own_softirq),
                end_of_chain,
            );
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

#[inline(always)]
fn begin_event(log: &Log, tables: &CpuTables, index: usize, depth: Depth, site: Site, start: u64) {
    let (slots, context) = (&tables.chunks().slots, IrqContext::current().bits());
    log.enter(slots, index, depth, site, context, start);
}

#[cold]
#[inline(never)]
fn begin_in_new_chunk(log: &Log, tables: &CpuTables, depth: Depth, site: Site, start: u64) {
    begin_event(log, tables, tables.take_event(log), depth, site, start);
}

/// Returns the root of a call in `context` whose caller is in another, unless it stays below that.
#[inline(always)]
fn interrupt_root(own_softirq: bool) -> impl Fn(Context) -> Option<Marker> {
    move |context| match IrqContext::from_bits(context.0).level() {
        Level::Softirq if own_softirq => None,
        level => lanes::root_of(level),
    }
}
