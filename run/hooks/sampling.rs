// SPDX-License-Identifier: GPL-2.0

//! Sampling. This hook calls traceable code: the unwinders.

use super::chains;
use crate::{
    profile::{
        callchain::Callchain,
        detail,
        loss::Loss,
        site::{Marker, Place, Site},
        tree::NodeId,
        user_stack::StackId,
    },
    run::{
        state::{CpuState, CpuTables, Process, SlowPath},
        symbols::address_of,
    },
    sys::{
        arch::MCOUNT_INSN_SIZE,
        clock,
        cpu::PreemptOff,
        perf::{self, Adjustment, Overflow, Sampler},
        stack::Stack,
        task::Task,
        unwind::{Interrupted, Unwinder},
    },
};

pub(crate) struct Sampling;

impl Sampler for Sampling {
    fn sample(preempt: &PreemptOff, overflow: Overflow<'_>) -> Adjustment {
        let Some(cpu) = CpuState::get(preempt) else {
            return Adjustment::default();
        };
        let (meter, own_time, config) = (cpu.meter(), cpu.own_time(), cpu.global().config());
        let (now, period) = (clock::local_ns(), cpu.pace().period(config.periods));
        let (is_timer, throttled) = (overflow.is_software, overflow.interrupts.is_none());
        let is_idle = Task::current(preempt).is_idle();
        cpu.losses()
            .add(Loss::Throttled, meter.take_withheld(period, now));
        let weight = meter.weigh(is_idle, (!is_timer).then_some(overflow.count), period, now);
        meter.set_throttled(throttled, period, now);

        let admitted = cpu.admits(preempt);
        match admitted && !is_idle {
            true if is_timer => own_time.begin_timer_sample(now),
            true => {}
            false => own_time.end_interrupt(),
        }
        let (own, in_probe) = (own_time.take().min(weight), own_time.take_due_in_probe());
        if admitted {
            let (slow, was_unwinding) = (SlowPath::enter(cpu, preempt), cpu.is_muted());
            match slow.tables() {
                Some(tables) => slow.unprofiled(|| {
                    let (sample, code) =
                        (Sample::new(&slow, preempt, tables), overflow.interrupted);
                    match config.needs.trails() {
                        true if was_unwinding || in_probe => sample.add_overhead(weight, 1),
                        true => sample.add_by_trail(code, weight, own),
                        false => sample.add_by_unwinding(code, weight),
                    }
                }),
                None => cpu.losses().add(Loss::Samples, 1),
            }
            if !is_idle {
                own_time.end_sample(now, clock::local_ns());
            }
        }

        let mut next = cpu.pace().next(config.periods, throttled);
        if config.periods.first != config.periods.last {
            // However slow the sampler is, the task then gets a period's work done.
            next = next.wrapping_add(own.min(config.periods.last));
        }
        if is_timer && config.needs.trails() {
            let monotonic_ns = SlowPath::enter(cpu, preempt).unprofiled(clock::monotonic_ns);
            let (late, now) = (
                monotonic_ns.wrapping_sub(overflow.expiry_ns),
                clock::local_ns(),
            );
            own_time.expect_timer(now.wrapping_sub(late), next, now);
        }
        let is_overdue = |interrupts| meter.is_tick_overdue(interrupts, perf::tick_ns(), now);
        Adjustment {
            period: Some(if is_timer {
                next
            } else {
                meter.cycles_in(next)
            }),
            forgive_interrupts: overflow.interrupts.is_some_and(is_overdue),
        }
    }
}

/// Returns the addresses of `count` functions among `sites`, after the first `skipped`.
pub(super) fn addresses(
    sites: impl Iterator<Item = Site>,
    skipped: usize,
    count: usize,
) -> impl Iterator<Item = usize> {
    // `skip` and `take` together could panic.
    let numbered = sites
        .filter_map(address_of)
        .zip(0..skipped.wrapping_add(count));
    numbered.filter_map(move |(address, index)| (index >= skipped).then_some(address))
}

/// One sample that belongs in the profile.
pub(super) struct Sample<'a> {
    slow: &'a SlowPath<'a>,
    preempt: &'a PreemptOff,
    tables: &'a CpuTables,
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        slow: &'a SlowPath<'a>,
        preempt: &'a PreemptOff,
        tables: &'a CpuTables,
    ) -> Self {
        Self {
            slow,
            preempt,
            tables,
        }
    }

    fn add_by_unwinding(&self, interrupted: Interrupted<'_>, weight: u64) {
        self.add(None, weight, |unwinder, chain| {
            interrupted.kernel_frames(unwinder, |address| chain.store(address as u64))
        });
    }

    /// Takes the kernel's frames from the call tree, which unlike the stack has the tail calls.
    ///
    /// `own` is the sampler's part in `weight`.
    fn add_by_trail(&self, interrupted: Interrupted<'_>, weight: u64, own: u64) {
        let (cpu, calls) = (self.slow.cpu(), &self.tables.call_tree);
        let work = weight.wrapping_sub(own);
        if interrupted.in_user_mode() || Task::current(self.preempt).is_in_guest() {
            self.add_overhead(own, 0);
            if self.tables.writer.scope.has_all_paths() {
                self.add(None, work, |_, _| true);
            }
            return;
        }

        let address = interrupted.address();
        let stack = Stack::of(interrupted, cpu.global().landmarks(), self.preempt);
        let lane = self.slow.lane(interrupted.context(), &stack);
        let last_call = lane.map(|(_, lane)| lane.trail.last_call());
        let node = lane.and_then(|(_, lane)| {
            let innermost = lane.trail.innermost(&stack);
            innermost.or_else(|| lane.root(self.tables, &stack))
        });

        // A sample comes after the instruction that took the time, which here is the hook's last.
        let follows_hook =
            |site| address_of(site) == Some(address.wrapping_sub(MCOUNT_INSN_SIZE as usize));
        let in_hook = cpu.global().is_own_code(address)
            || last_call.is_some_and(|(_, site)| follows_hook(site));
        if in_hook {
            return self.add_overhead(weight, 1);
        }
        self.add_overhead(own, 0);

        let sites = || node.into_iter().flat_map(|node| calls.sites_above(node));
        let interrupt = sites().last().and_then(|root| match root.place() {
            Place::Marker(marker @ (Marker::Softirq | Marker::Hardirq | Marker::Nmi)) => {
                Some(marker)
            }
            _ => None,
        });
        let scope = &self.tables.writer.scope;
        let Some((too_deep, inside)) = scope
            .part_of(sites())
            .or(scope.has_all_paths().then_some((0, 0)))
        else {
            return;
        };
        self.add(interrupt, work, |_, chain| {
            let path = addresses(sites(), too_deep, inside);
            let leaf = (too_deep == 0 && inside < scope.levels()).then_some(address);
            leaf.into_iter()
                .chain(path)
                .all(|address| chain.store(address as u64));
            true
        });
    }

    fn add_overhead(&self, ns: u64, samples: u64) {
        let tree = &self.tables.sample_tree;
        let (Ok(root) | Err(root)) = self.task_root();
        let node = tree.marker(root, Marker::Profiler);
        tree.add_calls(node, samples);
        tree.add_time(node, ns);
    }

    fn task_root(&self) -> Result<NodeId, NodeId> {
        let label = self.slow.cpu().global().label(Task::current(self.preempt));
        detail::root_of(&label, &self.tables.sample_tree, &self.tables.labels)
    }

    /// Counts it at the end of [`Self::path`].
    pub(super) fn add(
        &self,
        interrupt: Option<Marker>,
        weight: u64,
        kernel_frames: impl FnOnce(&Unwinder, &mut Callchain<'_>) -> bool,
    ) {
        let (end, stack) = self.path(interrupt, kernel_frames);
        self.tables.sample_tree.add_calls(end, 1);
        self.add_time(end, stack, weight);
    }

    /// Adds to a node at or below the end of [`Self::path`].
    pub(super) fn add_time(&self, node: NodeId, stack: Option<StackId>, time: u64) {
        let tree = &self.tables.sample_tree;
        tree.add_time(node, time);
        if let Some(stack) = stack {
            self.tables.credit(stack, tree, node, time);
        }
    }

    /// Finds or adds the frames that `kernel_frames` stores: below `interrupt`, or else below the
    /// task and its user frames. Also returns the stack that has those, if one does.
    pub(super) fn path(
        &self,
        interrupt: Option<Marker>,
        kernel_frames: impl FnOnce(&Unwinder, &mut Callchain<'_>) -> bool,
    ) -> (NodeId, Option<StackId>) {
        let (tree, global) = (&self.tables.sample_tree, self.slow.cpu().global());
        let lose = |loss| self.tables.writer.losses.add(loss, 1);
        let root = match interrupt {
            Some(marker) => Ok(tree.marker(NodeId::TOP, marker)),
            None => self.task_root(),
        };
        let (Ok(root) | Err(root)) = root.inspect_err(|_| lose(Loss::Roots));

        let mut stack = None;
        let end = if Task::current(self.preempt).is_in_guest() {
            // The registers are the host's, at the point where it entered the guest.
            tree.child(root, Marker::Guest.into())
        } else {
            // A run without a counter has not asked for the permission to see user addresses.
            let chain = match interrupt.is_none() && self.tables.config.needs.samples {
                true => chains::take(self.slow, self.preempt, kernel_frames),
                false => chains::take_kernel_part(self.slow, kernel_frames),
            };
            let process = Process::current(global, self.preempt);
            chain.map_or(Err(root), |chain| {
                stack = chain.stack();
                process.find(&chain, self.tables, tree, root)
            })
        };
        let (Ok(end) | Err(end)) = end.inspect_err(|_| lose(Loss::Samples));
        (end, stack)
    }
}
