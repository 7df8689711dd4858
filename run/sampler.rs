// SPDX-License-Identifier: GPL-2.0

//! A perf counter on each selected CPU that is online.

use super::{hooks::Sampling, live::Live};
use crate::sys::{
    clock,
    cpu::CpuId,
    hotplug::{self, Phase},
    memory,
    perf::{Counter, Source},
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
};

/// One CPU's counter, or the lack of it.
#[derive(Default)]
struct Slot {
    counter: Option<Counter>,
    /// When the CPU came online, if perf then refused it a counter.
    refused_at_ns: Option<u64>,
    /// How long it was online without one before that.
    unsampled_ns: u64,
}

impl Slot {
    fn unsampled_ns(&self, now: u64) -> u64 {
        self.unsampled_ns + self.refused_at_ns.map_or(0, |at| now.saturating_sub(at))
    }
}

#[pin_data]
struct Counters {
    live: Arc<Live>,
    /// By CPU.
    #[pin]
    slots: Mutex<KVVec<Slot>>,
}

impl Counters {
    /// Starts to sample `cpu` if it is selected, and returns by what.
    fn start(&self, cpu: CpuId) -> Result<Option<Source>> {
        if !self.live.cpu(cpu).is_some_and(|cpu| cpu.selected) {
            return Ok(None);
        }
        let hz = self.live.shared.options.sample_hz;
        let create = |source| Ok::<_, Error>((source, Counter::new::<Sampling>(source, hz, cpu)?));
        let (source, counter) = create(Source::Cycles)
            .or_else(|_| create(Source::CpuClock))
            .inspect_err(|_| pr_notice!("perf cannot sample CPU {}\n", cpu.number()))?;
        self.slots.lock()[cpu.index()].counter = Some(counter);
        Ok(Some(source))
    }
}

impl hotplug::Watcher for Counters {
    const PHASE: Phase = Phase::Online;

    fn coming(&self, cpu: CpuId) {
        // A failure is no reason to keep the CPU offline.
        if self.start(cpu).is_err() {
            self.slots.lock()[cpu.index()].refused_at_ns = Some(clock::monotonic_ns());
        }
    }

    fn going(&self, cpu: CpuId) {
        let slot = &mut self.slots.lock()[cpu.index()];
        *slot = Slot {
            unsampled_ns: slot.unsampled_ns(clock::monotonic_ns()),
            ..Slot::default()
        };
    }
}

/// Samples until it is dropped.
pub(super) struct Sampler {
    _hotplug: hotplug::Registration<Counters>,
    counters: Arc<Counters>,
    /// The worst source that a CPU had at the start.
    pub(super) source: Source,
}

impl Sampler {
    pub(super) fn start(live: Arc<Live>) -> Result<Self> {
        let counters = try_pin_init!(Counters {
            live,
            slots <- new_mutex!(memory::collect((0..CpuId::limit()).map(|_| Slot::default()))?),
        });
        let counters = Arc::pin_init(counters, GFP_KERNEL)?;

        let lock = hotplug::Lock::new();
        let mut source = Source::Cycles;
        for cpu in CpuId::online() {
            if counters.start(cpu)? == Some(Source::CpuClock) {
                source = Source::CpuClock;
            }
        }
        Ok(Self {
            _hotplug: hotplug::Registration::new(counters.clone(), &lock)?,
            counters,
            source,
        })
    }

    /// Returns how many samples have been due on CPUs that had no counter.
    pub(super) fn missed(&self) -> u64 {
        let (slots, now) = (self.counters.slots.lock(), clock::monotonic_ns());
        let unsampled_ns: u64 = slots.iter().map(|slot| slot.unsampled_ns(now)).sum();
        unsampled_ns.div_ceil(self.counters.live.shared.options.sample_period_ns())
    }
}
