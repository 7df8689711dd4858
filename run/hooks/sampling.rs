// SPDX-License-Identifier: GPL-2.0

//! Sampling. This hook calls traceable code: the unwinders.

use crate::{
    profile::{
        callchain::{Callchain, Merged},
        detail::{self, Detail, Fill},
        label::{self, UserLabel},
        loss::Loss,
        site::{Marker, Place, Site},
        trail::Trail,
        tree::NodeId,
    },
    run::{
        state::{CpuState, CpuTables, SlowPath},
        symbols::{address_of, site_at},
    },
    sys::{
        arch::MCOUNT_INSN_SIZE,
        clock,
        context::IrqContext,
        cpu::PreemptOff,
        perf::{self, Adjustment, Overflow, Sampler},
        stack::Stack,
        task::Task,
        unwind::{self, Interrupted},
    },
};

/// A thread that has run for less than this may be one of thousands like it.
const BRIEF_NS: u64 = 100_000_000;

pub(crate) struct Sampling;

impl Sampler for Sampling {
    fn sample(preempt: &PreemptOff, overflow: Overflow<'_>) -> Adjustment {
        let Some(cpu) = CpuState::get(preempt) else {
            return Adjustment::default();
        };
        let (meter, own_time, config) = (cpu.meter(), cpu.own_time(), cpu.global().config());
        let (now, period) = (clock::local_ns(), cpu.pace().period(config.periods));
        let (is_timer, throttled) = (overflow.cycles.is_none(), overflow.interrupts.is_none());
        let is_idle = Task::current(preempt).is_idle();
        cpu.losses()
            .add(Loss::Throttled, meter.take_withheld(period, now));
        let weight = meter.weigh(is_idle, overflow.cycles, period, now);
        meter.set_throttled(throttled, period, now);

        let admitted = cpu.admits(preempt);
        match admitted && !is_idle {
            true if is_timer => own_time.begin_timer_sample(now),
            true => {}
            false => own_time.end_interrupt(),
        }
        let own = own_time.take().min(weight);
        if admitted {
            let slow = SlowPath::enter(cpu, preempt);
            match slow.tables() {
                Some(tables) => slow.unprofiled(|| {
                    let sample = Sample {
                        slow: &slow,
                        preempt,
                        tables,
                        interrupted: overflow.interrupted,
                    };
                    match config.needs.trails() {
                        true => sample.add_by_trail(weight, own, is_timer),
                        false => sample.add_by_unwinding(weight),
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

/// One sample that belongs in the profile.
struct Sample<'a> {
    slow: &'a SlowPath<'a>,
    preempt: &'a PreemptOff,
    tables: &'a CpuTables,
    interrupted: Interrupted<'a>,
}

impl Sample<'_> {
    fn add_by_unwinding(&self, weight: u64) {
        let unwinder = self.slow.cpu().global().unwinder();
        self.add(None, weight, |chain| {
            let store = |address| chain.store(address as u64);
            if !unwinder.is_some_and(|unwinder| self.interrupted.kernel_frames(unwinder, store)) {
                chain.store_gap();
            }
        });
    }

    /// Takes the kernel's frames from the call tree, which unlike the stack has the tail calls.
    ///
    /// `own` is the sampler's part in `weight`.
    fn add_by_trail(&self, weight: u64, own: u64, is_timer: bool) {
        let (cpu, calls) = (self.slow.cpu(), &self.tables.call_tree);
        let mut work = weight.wrapping_sub(own);
        if self.interrupted.in_user_mode() || Task::current(self.preempt).is_in_guest() {
            self.add_overhead(own, 0);
            return self.add(None, work, |_| ());
        }

        let address = self.interrupted.address();
        let stack = Stack::of(self.interrupted, cpu.global().landmarks(), self.preempt);
        let lane = self.slow.lane(IrqContext::current().interrupted(), &stack);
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
        // A timer waits until interrupts are on, and then stands for the hooks before that too.
        let was_deferred = is_timer
            && node == last_call.map(|(node, _)| node)
            && node.is_some_and(|node| Trail::is_masked(calls, node));
        if !Task::current(self.preempt).is_idle() {
            match was_deferred && !in_hook {
                true => work = work.wrapping_sub(cpu.own_time().hooks_part_of(work)),
                false => cpu.own_time().count_sample(in_hook),
            }
        }
        if in_hook {
            return self.add_overhead(weight, 1);
        }
        self.add_overhead(weight.wrapping_sub(work), 0);

        let sites = || node.into_iter().flat_map(|node| calls.sites_above(node));
        let interrupt = sites().last().and_then(|root| match root.place() {
            Place::Marker(marker @ (Marker::Softirq | Marker::Hardirq | Marker::Nmi)) => {
                Some(marker)
            }
            _ => None,
        });
        self.add(interrupt, work, |chain| {
            let mut addresses = [address].into_iter().chain(sites().filter_map(address_of));
            addresses.all(|address| chain.store(address as u64));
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

    /// Adds the frames that `kernel_frames` stores: below `interrupt`, or else below the task and
    /// its user frames.
    fn add(
        &self,
        interrupt: Option<Marker>,
        weight: u64,
        kernel_frames: impl FnOnce(&mut Callchain<'_>),
    ) {
        let tree = &self.tables.sample_tree;
        let lose = |loss| self.tables.writer.losses.add(loss, 1);
        let root = match interrupt {
            Some(marker) => Ok(tree.marker(NodeId::TOP, marker)),
            None => self.task_root(),
        };
        let (Ok(root) | Err(root)) = root.inspect_err(|_| lose(Loss::Roots));

        let end = match self.tables.scratch(IrqContext::current().level()) {
            // The registers are the host's, at the point where it entered the guest.
            _ if Task::current(self.preempt).is_in_guest() => {
                tree.child(root, Marker::Guest.into())
            }
            Some(scratch) => {
                let mut chain = Callchain::new(scratch);
                kernel_frames(&mut chain);
                if interrupt.is_none() {
                    chain.begin_user();
                    unwind::user_frames(self.preempt, |address| chain.store(address as u64));
                }
                self.merge(&chain, root).map(|merged| {
                    if !merged.has_user_frames {
                        lose(Loss::UserFrames);
                    }
                    merged.end
                })
            }
            None => Err(root),
        };
        let (Ok(end) | Err(end)) = end.inspect_err(|_| lose(Loss::Samples));
        tree.add_call(end, weight);
    }

    fn merge(&self, chain: &Callchain<'_>, root: NodeId) -> Result<Merged, NodeId> {
        let (task, tables) = (Task::current(self.preempt), self.tables);
        let detail = match task.cpu_time_ns() {
            ..BRIEF_NS => Detail::BriefProcess,
            _ => Detail::UserFrames,
        };
        let may_add = Fill::of(&tables.sample_tree, &tables.labels).allows(detail);
        let generation = label::hash(Task::mapping_generation(self.preempt));
        let pid = self.slow.cpu().global().process_id(task);
        let seen_ns = clock::monotonic_ns();
        chain.merge_into(&tables.sample_tree, root, kernel_site, |address| {
            let label = UserLabel {
                pid,
                address,
                seen_ns,
            };
            tables.labels.user(&label, generation, may_add)
        })
    }
}

/// Firmware runs outside the addresses that a site can hold, and has no names anyway.
fn kernel_site(address: u64) -> Site {
    let site = site_at(address as usize);
    let nameless = Site::new(Place::Retired(0));
    if address_of(site) == Some(address as usize) {
        site
    } else {
        nameless
    }
}
