// SPDX-License-Identifier: GPL-2.0

//! The memory that hooks write their results to.

use super::{scope::Scope, user_stacks::StackRings};
use crate::{
    profile::{
        callchain::Scratch,
        frames::not_negative,
        kept::{self, Kept},
        label::{LabelRecord, Labels},
        layout::{self, TableKind},
        local64::Local64,
        log::{Chunks, Log, Share, Slot},
        loss::{Loss, Losses},
        record::{Counter, Timer},
        site::Site,
        snapshot::PartKind,
        stats::Stats,
        table::{FlatTable, Record, Storage, Table},
        trampoline::Counters,
        tree::{Node, NodeId, Tree},
        user_stack::{Credit, Handle, StackId},
    },
    run::settings::RunConfig,
    sys::{context::Level, cpu::CpuId, memory::Zeroed},
};
use kernel::{page::PAGE_SIZE, prelude::*, sync::Arc};
use zerocopy::FromZeros;

// SAFETY: A `Zeroed` never changes its length.
unsafe impl<T> Storage for Zeroed<T> {}

pub(crate) type CallTree = Tree<Zeroed<Node>>;
pub(crate) type Layout = layout::Layout<PAGE_SIZE>;

/// Whose tables they are.
#[derive(Clone)]
pub(crate) struct Writer {
    /// The CPU that writes them.
    pub(crate) cpu: CpuId,
    /// The CPU that readers show them as.
    pub(crate) shown_as: CpuId,
    /// The writing CPU's, for the whole run.
    pub(crate) losses: Arc<Losses>,
    pub(super) chunks: Arc<Share>,
    pub(crate) stack_rings: Option<Arc<StackRings>>,
    /// The run's.
    pub(crate) scope: Arc<Scope>,
}

/// One CPU's tables, as [`TableKind`] describes them. One that the run does not need has one slot.
///
/// # Invariants
///
/// - The keys of all but the labels have a [`Site`] in their low half.
/// - `serial` is not zero, and no other tables of the run have it.
#[repr(align(128))] // No other CPU's writes may share a cache line with these.
pub(crate) struct CpuTables {
    pub(crate) counts: FlatTable<Zeroed<Counter>>,
    pub(crate) timings: FlatTable<Zeroed<Timer>>,
    /// What each slot of `timings` lacks of the time as it was measured, if the run subtracts.
    subtracted: Zeroed<Local64>,
    pub(crate) histograms: Table<Zeroed<Counter>>,
    pub(crate) parts: Table<Zeroed<Counter>>,
    pub(crate) call_tree: CallTree,
    pub(crate) sample_tree: CallTree,
    pub(crate) kept: Kept<Zeroed<kept::Place>, Zeroed<Slot>>,
    /// How many timed calls the scope has left out.
    pub(crate) skipped: Local64,
    /// The ticks that timed calls have spent on their callchains.
    pub(crate) unwinding: Local64,
    pub(crate) labels: Labels<Zeroed<LabelRecord>>,
    /// A copy, which saves hooks a pointer.
    pub(crate) config: RunConfig,
    pub(crate) writer: Writer,
    /// One for each [`Level`], if the run takes callchains.
    callchains: Zeroed<Scratch>,
    /// Where the slots of `counts` are.
    pub(super) counters: Counters,
    serial: u64,
    bytes: usize,
}

impl CpuTables {
    pub(super) fn new(
        config: RunConfig,
        layout: Layout,
        writer: Writer,
        serial: u64,
    ) -> Result<KBox<Self>> {
        fn table<R: Record + FromZeros, const FLAT: bool>(
            bytes: usize,
            cpu: CpuId,
        ) -> Result<Table<Zeroed<R>, FLAT>> {
            Table::new(Zeroed::new((bytes / size_of::<R>()).max(1), Some(cpu))?).ok_or(EINVAL)
        }

        let cpu = writer.cpu;
        let callchains = Zeroed::new(
            usize::from(config.needs.callchains() || config.needs.wakers) * Level::COUNT,
            Some(cpu),
        )?;
        let counts = table(layout[TableKind::Counts], cpu)?;
        let timings: FlatTable<_> = table(layout[TableKind::Timings], cpu)?;
        let subtracted = Zeroed::new(
            usize::from(config.subtracts()) * timings.slots().len(),
            Some(cpu),
        )?;
        let tables = try_init!(Self {
            counters: Counters::of(&counts),
            counts,
            timings,
            histograms: table(layout[TableKind::Histograms], cpu)?,
            parts: table(layout[TableKind::Parts], cpu)?,
            call_tree: Tree::new(table(layout[TableKind::CallTree], cpu)?),
            sample_tree: Tree::new(table(layout[TableKind::SampleTree], cpu)?),
            kept: Kept::new(
                Zeroed::new(config.quota.total(), Some(cpu))?,
                Zeroed::new(layout[TableKind::Kept] / size_of::<Slot>(), Some(cpu))?,
                config.quota,
            ),
            skipped: Local64::default(),
            unwinding: Local64::default(),
            labels: Labels::new(table(layout[TableKind::Labels], cpu)?),
            bytes: layout.bytes() + callchains.bytes() + subtracted.bytes(),
            subtracted,
            callchains,
            config,
            writer,
            serial,
        });
        KBox::init(tables, GFP_KERNEL)
    }

    #[inline(always)]
    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn chunks(&self) -> &Chunks<Zeroed<Slot>, Zeroed<Local64>> {
        &self.writer.scope.chunks
    }

    /// Returns the index of the next event of `log`, or 0 if there is no room.
    #[inline(always)]
    pub(super) fn take_event(&self, log: &Log) -> usize {
        log.take_or_grow(&self.chunks().links, &self.writer.chunks)
    }

    /// Returns where a hook at `level` collects its callchain.
    pub(crate) fn scratch(&self, level: Level) -> Option<&Scratch> {
        self.callchains.get(level as usize)
    }

    /// Returns what `user_stacks` calls a node of one of the two trees.
    #[inline(always)]
    pub(crate) fn handle(&self, tree: &CallTree, node: NodeId) -> Handle {
        let is_sampled = core::ptr::eq(tree, &self.sample_tree);
        Handle::new(self.serial, is_sampled, node.index())
    }

    /// Tells the reader of `user_stacks` that one call of `node`, with `time`, came from `stack`.
    #[inline(never)]
    pub(crate) fn credit(&self, stack: StackId, tree: &CallTree, node: NodeId, time: u64) {
        let node = self.handle(tree, node);
        let writer = self
            .writer
            .stack_rings
            .as_deref()
            .and_then(StackRings::writer);
        let sent = writer.and_then(|mut writer| writer.credit(Credit { stack, node, time }));
        if sent.is_none() {
            self.writer.losses.add(Loss::UserStacks, 1);
        }
    }

    /// Notes the hooks' cost that has left the record in slot `index` of `timings`.
    #[inline(always)]
    pub(crate) fn add_subtracted(&self, index: usize, ticks: u64) {
        if let Some(sum) = self.subtracted.get(index) {
            sum.add(ticks);
        }
    }

    fn subtracted(&self, index: usize) -> u64 {
        self.subtracted
            .get(index)
            .map_or(0, |sum| not_negative(sum.load()))
    }

    #[inline(never)]
    pub(super) fn add_part(&self, site: Site, kind: PartKind, ticks: u64) {
        let key = site.key(kind as u32);
        match self.parts.find(key).or_else(|| self.parts.find_or_add(key)) {
            Some((_, counter)) => counter.add(ticks),
            None => self.writer.losses.add(Loss::Parts, 1),
        }
    }

    /// Returns the hits that are counted without a time. A function can have many entries.
    ///
    /// With trails, `counts` has only the calls that found no room in the tree.
    pub(crate) fn counted(&self) -> impl Iterator<Item = (Site, Stats)> + '_ {
        let needs = self.config.needs;
        let flat = with_hits(&self.counts, |_, counter| Stats::untimed(counter.hits()));
        let in_scope = self
            .followed()
            .filter(move |(node, ..)| !needs.scope || self.is_in_scope(*node));
        // Nothing says whether a call without a path was in scope.
        let flat = flat.filter(move |_| !needs.scope);
        Iterator::chain(
            flat,
            in_scope.map(|(_, site, calls)| (site, Stats::untimed(calls))),
        )
    }

    /// Returns how many calls the scope has left out.
    pub(crate) fn skipped_calls(&self) -> u64 {
        let outside = self
            .followed()
            .filter(|(node, ..)| !self.is_in_scope(*node));
        self.skipped.load() + outside.map(|(.., calls)| calls).sum::<u64>()
    }

    /// Returns the nodes of functions that trails have counted, with their calls.
    fn followed(&self) -> impl Iterator<Item = (NodeId, Site, u64)> + '_ {
        let has_trails = self.config.needs.trails();
        let nodes = self.call_tree.calls().take_while(move |_| has_trails);
        nodes.filter(|(_, site, _)| site.is_code())
    }

    fn is_in_scope(&self, node: NodeId) -> bool {
        let part = self.writer.scope.part_of(self.call_tree.sites_above(node));
        part.is_some_and(|(too_deep, _)| too_deep == 0)
    }

    /// Like [`Self::counted`] for `timings`, in clock ticks.
    pub(crate) fn timed(&self) -> impl Iterator<Item = (Site, Stats)> + '_ {
        with_hits(&self.timings, |_, timer| timer.stats())
    }

    /// Like [`Self::timed`], with the hooks' cost back in the totals.
    pub(crate) fn timed_as_measured(&self) -> impl Iterator<Item = (Site, Stats)> + '_ {
        with_hits(&self.timings, |index, timer| {
            timer.stats().lengthened(self.subtracted(index))
        })
    }

    /// Returns each [`PartKind`] of each function that has any, in clock ticks.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (Site, (u32, u64))> + '_ {
        let kept = self
            .parts
            .records()
            .map(|(_, key, ticks)| (Site::split(key), ticks.hits()));
        let subtracted = self.timings.records().map(|(index, key, _)| {
            (
                (Site::split(key).0, PartKind::Subtracted as u32),
                self.subtracted(index),
            )
        });
        let parts = Iterator::chain(kept, subtracted).filter(|(_, ticks)| *ticks != 0);
        parts.map(|((site, kind), ticks)| (site, (kind, ticks)))
    }

    pub(crate) fn record_capacity(&self) -> usize {
        self.counts.capacity().max(self.timings.capacity())
    }

    /// Replaces the sites of hooked functions, and returns how many flat records that affects.
    pub(crate) fn retire_functions(&self, mut replace: impl FnMut(Site) -> Option<Site>) -> usize {
        self.histograms.retire(with_site(&mut replace));
        self.kept.retire(&mut replace);
        self.parts.retire(with_site(&mut replace));
        self.call_tree.table().retire(with_site(&mut replace));
        self.counts.retire(with_site(&mut replace)) + self.timings.retire(with_site(replace))
    }

    /// Replaces the sites of sampled code.
    pub(crate) fn retire_samples(&self, replace: impl FnMut(Site) -> Option<Site>) {
        self.sample_tree.table().retire(with_site(replace));
    }
}

fn with_hits<'a, R: Record>(
    table: &'a FlatTable<Zeroed<R>>,
    stats: impl Fn(usize, &R) -> Stats + 'a,
) -> impl Iterator<Item = (Site, Stats)> + 'a {
    let records = table.records();
    let records =
        records.map(move |(index, key, record)| (Site::split(key).0, stats(index, record)));
    records.filter(|(_, stats)| stats.hits != 0)
}

fn with_site(mut replace: impl FnMut(Site) -> Option<Site>) -> impl FnMut(u64) -> Option<u64> {
    move |key| {
        let (site, detail) = Site::split(key);
        Some(replace(site)?.key(detail))
    }
}
