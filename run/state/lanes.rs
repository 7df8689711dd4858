// SPDX-License-Identifier: GPL-2.0

//! Which [`Trail`] a call or a sample belongs to: its task's, or one of its CPU's.

use super::{recorder::Recorder, tables::CpuTables};
use crate::{
    profile::{
        local64::Local64,
        site::{Marker, Site},
        trail::{MachineStack, Trail},
        tree::NodeId,
    },
    run::symbols::address_of,
    sys::{
        context::{IrqContext, Level},
        cpu::CpuId,
        memory::Zeroed,
        stack::{self, Stack},
    },
};
use kernel::prelude::*;

impl MachineStack for Stack<'_> {
    const HAS_TAIL_CALLS: bool = stack::HAS_TAIL_CALLS;

    #[inline(always)]
    fn holds(&self, position: usize, return_address: u32) -> bool {
        Stack::holds(self, position, return_address)
    }

    #[inline(always)]
    fn precedes_exception(&self, position: usize) -> bool {
        Stack::precedes_exception(self, position)
    }

    #[inline(always)]
    fn calls_directly(&self, return_address: u32, site: Site) -> bool {
        address_of(site).is_some_and(|hook| Stack::calls_directly(self, return_address, hook))
    }
}

/// A trail, and what its outermost calls go below.
#[derive(Clone, Copy)]
pub(crate) struct Lane<'a> {
    pub(crate) trail: &'a Trail,
    pub(crate) level: Level,
    /// The task's, if this is a soft interrupt that the task runs on another stack.
    host: Option<&'a Trail>,
}

impl Lane<'_> {
    /// Returns the parent of an interrupt's outermost calls. A task's trail knows its own.
    #[inline(always)]
    pub(crate) fn root(self, tables: &CpuTables, stack: &Stack<'_>) -> Option<NodeId> {
        match self.host {
            Some(host) => Some(host.host(stack)),
            None => Some(tables.call_tree.marker(NodeId::TOP, root_of(self.level)?)),
        }
    }
}

/// Returns the root of the interrupts at `level`.
#[inline(always)]
pub(super) fn root_of(level: Level) -> Option<Marker> {
    match level {
        Level::Task => None,
        Level::Softirq => Some(Marker::Softirq),
        Level::Hardirq => Some(Marker::Hardirq),
        Level::Nmi => Some(Marker::Nmi),
    }
}

/// The trails of one CPU's interrupts.
pub(super) struct Lanes {
    /// One for each level but the task's, if the run has trails.
    trails: Zeroed<Trail>,
    /// The serial of the tables that their nodes are in.
    tree: Local64,
    /// The context that the last hard interrupt came in.
    interrupted: Local64,
}

impl Lanes {
    pub(super) fn new(needed: bool, cpu: CpuId) -> Result<Self> {
        let trails = Zeroed::<Trail>::new(usize::from(needed) * (Level::COUNT - 1), Some(cpu))?;
        trails.iter().for_each(Trail::clear);
        Ok(Self {
            trails,
            tree: Local64::default(),
            interrupted: Local64::default(),
        })
    }

    #[inline(always)]
    fn trail(&self, level: Level) -> Option<&Trail> {
        self.trails.get((level as usize).checked_sub(1)?)
    }

    /// Takes all interrupts to be over.
    #[inline(always)]
    pub(super) fn end_calls(&self) {
        if let [softirq, hardirq, nmi] = &*self.trails {
            [softirq, hardirq, nmi].map(Trail::end_calls);
        }
    }

    /// Notes the first call of a hard interrupt, which came in `interrupted`.
    #[inline(always)]
    pub(super) fn begin_hardirq(&self, interrupted: IrqContext) {
        self.interrupted.store(interrupted.bits().into());
        self.trail(Level::Hardirq).map(Trail::end_calls);
    }

    /// Returns the lane of the code in `context` whose stack is `stack`.
    ///
    /// `own_softirq` says that a soft interrupt, if that is one, is run by the task itself.
    #[inline(always)]
    pub(super) fn choose<'a>(
        &'a self,
        recorder: Recorder<'a>,
        context: IrqContext,
        own_softirq: bool,
        stack: &Stack<'_>,
    ) -> Option<Lane<'a>> {
        if self.tree.load() != recorder.tables.serial() {
            self.end_calls();
            self.tree.store(recorder.tables.serial());
        }
        let (task, hardirq) = (recorder.task.trail()?, self.trail(Level::Hardirq)?);
        // The end of a hard interrupt runs with the count of what it interrupts.
        let is_ending = || {
            hardirq.has_calls()
                && self.interrupted.load() == context.bits().into()
                && hardirq.innermost(stack).is_some()
        };
        let level = match context.level() {
            level @ (Level::Nmi | Level::Hardirq) => level,
            _ if !recorder.is_in_tables() || is_ending() => Level::Hardirq,
            Level::Task if stack.is_tasks() => Level::Task,
            Level::Softirq if stack.is_tasks() && own_softirq => Level::Task,
            Level::Task | Level::Softirq => Level::Softirq,
        };
        Some(Lane {
            trail: self.trail(level).unwrap_or(task),
            level,
            host: (level == Level::Softirq && own_softirq).then_some(task),
        })
    }
}
