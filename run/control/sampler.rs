// SPDX-License-Identifier: GPL-2.0

//! A perf counter on each selected CPU that is online.

use crate::{
    profile::{
        event::{Event, Origin},
        meter::EventRate,
    },
    run::{
        hooks::{HardwareEvents, Sampling, SoftwareEvents},
        state::HookState,
    },
    sys::{
        clock,
        cpu::{self, CpuId},
        hotplug::{self, Phase},
        memory,
        perf::Counter,
        tracefs::error_log::refuse,
    },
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
    state: Arc<HookState>,
    /// By CPU.
    #[pin]
    slots: Mutex<KVVec<Slot>>,
}

impl Counters {
    /// Starts to sample `cpu` if it is selected, and returns by what.
    fn start(&self, cpu: CpuId) -> Result<Option<Event>> {
        if !self.state.cpu(cpu).is_selected() {
            return Ok(None);
        }
        let config = self.state.global().config();
        // For cycles this guesses at 1 GHz, until the first samples have measured the frequency.
        let of_time = |event: Event| {
            Counter::new::<Sampling>(event.attributes(), config.periods.first, cpu)
                .map(|counter| (event, counter))
        };
        let (source, counter) = match config.event.map(|event| (event, event.origin())) {
            None => of_time(Event::Cycles).or_else(|_| of_time(Event::CpuClock))?,
            Some((event, Origin::Timer)) => of_time(event)?,
            Some((event, Origin::Hardware)) => {
                let period = EventRate::FIRST_PERIOD;
                (
                    event,
                    Counter::new::<HardwareEvents>(event.attributes(), period, cpu)?,
                )
            }
            Some((event, Origin::Fault | Origin::Scheduler)) => (
                event,
                Counter::new::<SoftwareEvents>(event.attributes(), 1, cpu)?,
            ),
        };
        self.slots.lock()[cpu::index(cpu)].counter = Some(counter);
        Ok(Some(source))
    }
}

impl hotplug::Watcher for Counters {
    const PHASE: Phase = Phase::Online;

    fn coming(&self, cpu: CpuId) {
        // A failure is no reason to keep the CPU offline.
        if let Err(error) = self.start(cpu) {
            pr_notice!("perf cannot sample CPU {}: {error:?}\n", cpu.as_u32());
            self.slots.lock()[cpu::index(cpu)].refused_at_ns = Some(clock::monotonic_ns());
        }
    }

    fn going(&self, cpu: CpuId) {
        let slot = &mut self.slots.lock()[cpu::index(cpu)];
        *slot = Slot {
            unsampled_ns: slot.unsampled_ns(clock::monotonic_ns()),
            ..Slot::default()
        };
    }
}

fn refusal(event: Option<Event>, cpu: CpuId, error: Error) -> Error {
    let cpu = cpu.as_u32();
    let hardware = event.filter(|event| event.origin() == Origin::Hardware);
    match hardware.map(Event::name) {
        Some(name) if error == EBUSY => {
            refuse!(
                error,
                "CPU {cpu} has no free counter that can interrupt for {name}"
            )
        }
        Some(name) if error != ENOMEM && error != EACCES => {
            refuse!(error, "CPU {cpu} has no counter for {name}")
        }
        _ => refuse!(error, "perf cannot sample CPU {cpu}: {error:?}"),
    }
}

/// Samples until it is dropped.
pub(super) struct Sampler {
    _hotplug: hotplug::Registration<Counters>,
    counters: Arc<Counters>,
    /// The worst source that a CPU had at the start.
    source: Event,
}

impl Sampler {
    pub(super) fn start(state: Arc<HookState>) -> Result<Self> {
        let counters = try_pin_init!(Counters {
            state,
            slots <- new_mutex!(memory::collect((0..cpu::limit()).map(|_| Slot::default()))?),
        });
        let counters = Arc::pin_init(counters, GFP_KERNEL)?;

        let lock = hotplug::Lock::new();
        let event = counters.state.global().config().event;
        let mut source = event.unwrap_or(Event::Cycles);
        for cpu in cpu::online() {
            let started = counters.start(cpu);
            if started.map_err(|error| refusal(event, cpu, error))? == Some(Event::CpuClock) {
                source = Event::CpuClock;
            }
        }
        Ok(Self {
            _hotplug: hotplug::Registration::new(counters.clone(), &lock)?,
            counters,
            source,
        })
    }

    pub(super) fn source(&self) -> Event {
        self.source
    }

    /// Returns how many samples have been due on CPUs that had no counter.
    pub(super) fn missed(&self) -> u64 {
        let (slots, now) = (self.counters.slots.lock(), clock::monotonic_ns());
        let unsampled_ns: u64 = slots.iter().map(|slot| slot.unsampled_ns(now)).sum();
        unsampled_ns.div_ceil(self.counters.state.global().config().periods.last)
    }
}
