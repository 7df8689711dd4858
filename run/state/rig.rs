// SPDX-License-Identifier: GPL-2.0

//! Measuring what a run's hooks cost, while they are attached and nothing counts.
//!
//! The rig is a run of its own, for one CPU and a few functions that do nothing. The hooks cannot
//! tell, so they take the very paths that they take in the real one.

use super::{
    cpu::{CpuState, THIS_CPU},
    fast_path,
    global::GlobalState,
    pool::Pool,
    scope::Scope,
    slow_path::SlowPath,
    tables::{CpuTables, Layout},
};
use crate::{
    profile::{cost::Cost, kept::Quota, mode::Needs, site::Site},
    run::{
        filter::TaskFilter,
        settings::RunConfig,
        symbols::{site_at, Catalog},
    },
    sys::{
        cpu::{self, CpuId, PreemptOff},
        decoys, sort,
        work::Queue,
    },
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};

/// The first rounds add records and set their extremes.
const WARM_UP: usize = 4;
const ROUNDS: usize = 16;
/// Makes collisions in the tables about as rare as in a real run.
const FUNCTIONS: usize = 4096;
const TABLE_BYTES: usize = 512 << 10;
const LOG_BYTES: usize = 4 << 10;
/// A round runs on top of whichever task has the CPU.
const TASKS: usize = 16;

/// # Invariants
///
/// `cpu` points to `tables`. Hooks reach either only within [`Self::round`].
pub(crate) struct Rig {
    cpu: KBox<CpuState>,
    tables: KBox<CpuTables>,
    /// The function that calls the decoys.
    caller: Option<Site>,
    /// The ticks of each round before anything was hooked, in order.
    plain: [u64; ROUNDS],
}

impl Rig {
    /// Must come before the decoys are hooked.
    pub(crate) fn new(config: RunConfig, queue: Arc<Queue>, catalog: &Catalog) -> Result<Self> {
        let config = RunConfig {
            needs: Needs {
                samples: false,
                // A timed call measures its own unwinding.
                stacks: config.needs.stacks && !config.needs.returns,
                ..config.needs
            },
            whole_time: false,
            quota: Quota::default(),
            ..config
        };
        let pool = Pool::new(
            config.needs,
            usize::from(config.needs.task_state) * TASKS,
            false,
        )?;
        let scope = Scope::new(&config, None, usize::from(config.needs.logs) * LOG_BYTES)?;
        let global = GlobalState::new(config, TaskFilter::none(), pool, scope, queue, catalog)?;
        global.set_open(true);

        let id = CpuId::current();
        let cpu = CpuState::new(id, id, global)?;
        let layout = Layout::ideal(config.needs, FUNCTIONS).scaled_to(TABLE_BYTES);
        let tables = CpuTables::new(config, layout, cpu.writer().clone(), 1)?;
        // SAFETY: They are dropped after `cpu`, and no hook can then reach that.
        unsafe { cpu.set_tables(0, Some(&tables)) };

        let mut rig = Self {
            cpu,
            tables,
            caller: catalog.own_function(decoys::CALLER).map(site_at),
            plain: [0; ROUNDS],
        };
        rig.plain = rig.rounds().0;
        Ok(rig)
    }

    /// Returns the cost of a call as it is now. There must be no `HookAccess`.
    pub(crate) fn measure(&self) -> Cost {
        let (hooked, timed) = self.rounds();
        Cost::of_rounds(&self.plain, &hooked, &timed, decoys::CALLS)
    }

    /// Returns the ticks of each round in order: from outside, and as the hooks timed the calls.
    fn rounds(&self) -> ([u64; ROUNDS], [u64; ROUNDS]) {
        let (mut outside, mut timed) = ([0; ROUNDS], [0; ROUNDS]);
        for round in 0..WARM_UP + ROUNDS {
            let (ticks, before, here) = (Atomic::new(0u64), self.timed(), CpuId::current());
            cpu::on_some(
                |id| id == here,
                |preempt| ticks.store(self.round(preempt), Relaxed),
            );
            outside[round % ROUNDS] = ticks.load(Relaxed);
            timed[round % ROUNDS] = self.timed().saturating_sub(before);
        }
        sort::by_key(&mut outside, |ticks| *ticks);
        sort::by_key(&mut timed, |ticks| *ticks);
        (outside, timed)
    }

    fn timed(&self) -> u64 {
        let decoys = self
            .tables
            .timed()
            .filter(|(site, _)| Some(*site) != self.caller);
        decoys.map(|(_, stats)| stats.total).sum()
    }

    /// Interrupts must be off.
    fn round(&self, preempt: &PreemptOff) -> u64 {
        if CpuState::get(preempt).is_some() {
            return 0;
        }
        // SAFETY: Only this CPU follows its pointers, and they are cleared below. Any NMI that
        // has got them has ended by then.
        unsafe { THIS_CPU.set(preempt, &self.cpu) };
        SlowPath::enter(&self.cpu, preempt).start();
        let ticks = decoys::time(preempt, self.tables.config.clock);
        THIS_CPU.clear(preempt);
        fast_path::close(preempt);
        ticks
    }
}
