// SPDX-License-Identifier: GPL-2.0

//! How much memory a run takes.

use crate::{
    profile::mode::Needs,
    run::state::{Layout, Pool},
    sys::{cpu, memory, task, tracefs::error_log::refuse},
};
use kernel::{
    prelude::*,
    sizes::{SZ_128K, SZ_128M, SZ_1K, SZ_4M},
};

/// The memory of a whole run.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    needs: Needs,
    /// What each CPU's tables have at first.
    pub(super) layout: Layout,
    /// How many tasks the pool has room for at first.
    pub(super) tasks: usize,
    /// What each CPU has for the logs of calls that may be kept.
    pub(super) log_bytes: usize,
    /// The bytes that one CPU's tables may grow to.
    max_cpu_bytes: usize,
}

impl Budget {
    pub(super) fn new(needs: Needs, functions: usize, buffer_kb: usize) -> Result<Self> {
        let (ram, cpus) = (memory::total(), cpu::present().count());
        // Something is left for what is not counted here, such as the names of the functions.
        let total = (ram / 54).max((ram / 8).min(SZ_128M));
        let for_tables = if needs.task_state {
            total - total / 4
        } else {
            total
        };

        let mut tasks = 0;
        if needs.task_state {
            let mut threads = cpus;
            task::for_each_thread(|_| threads += 1);
            let generous = (4 * threads)
                .max(512)
                .min(total / 4 / Pool::bytes_per_task(needs));
            let affordable = affordable_bytes() / 2 / Pool::bytes_per_task(needs);
            tasks = generous.max(Pool::capacity_for(threads).min(affordable));
        }

        let log_bytes = usize::from(needs.logs) * (for_tables / cpus / 8).clamp(SZ_128K, SZ_4M);
        let for_tables = for_tables.saturating_sub(log_bytes * cpus);
        let ideal = Layout::ideal(needs, functions);
        let (layout, max_cpu_bytes) = match for_tables / cpus {
            _ if buffer_kb != 0 => (ideal.scaled_to(buffer_kb * SZ_1K), 0),
            share if share < ideal.bytes() => (ideal.scaled_to(share), 0),
            share => (ideal, share),
        };
        check_affordable(layout)?;
        Ok(Self {
            needs,
            layout,
            tasks,
            log_bytes,
            max_cpu_bytes,
        })
    }

    /// Returns a layout for `records` records, if a CPU that has `held` bytes may have that too.
    pub(super) fn grown(&self, records: usize, held: usize) -> Option<Layout> {
        let layout = Layout::ideal(self.needs, records + records / 2);
        (held + layout.bytes() <= self.max_cpu_bytes && fits(layout)).then_some(layout)
    }
}

/// Returns what can be allocated without the kernel killing a process for it.
fn affordable_bytes() -> usize {
    (memory::total() / 2).min(memory::available())
}

fn bytes_on_all_cpus(layout: Layout) -> usize {
    layout.bytes() * cpu::online().count()
}

fn fits(layout: Layout) -> bool {
    bytes_on_all_cpus(layout) <= affordable_bytes()
}

/// Refuses a new set of tables for all CPUs if there is no memory for it.
pub(super) fn check_affordable(layout: Layout) -> Result {
    if fits(layout) {
        return Ok(());
    }
    let (kb, limit_kb) = (
        bytes_on_all_cpus(layout) / SZ_1K,
        affordable_bytes() / SZ_1K,
    );
    Err(refuse!(
        ENOMEM,
        "the tables need {kb} KiB and can have {limit_kb} KiB; limit them with buffer_kb"
    ))
}
