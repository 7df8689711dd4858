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
        work::{Job, Queue, Worker},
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
    /// How often the CPU has come or gone.
    changes: u64,
    /// When it came online, if it has had no counter since.
    came_at_ns: Option<u64>,
    /// How long it was online without one before that.
    unsampled_ns: u64,
}

impl Slot {
    fn unsampled_ns(&self, now: u64) -> u64 {
        self.unsampled_ns + self.came_at_ns.map_or(0, |at| now.saturating_sub(at))
    }

    fn end_gap(&mut self) {
        self.unsampled_ns = self.unsampled_ns(clock::monotonic_ns());
        self.came_at_ns = None;
    }
}

struct Counters {
    state: Arc<HookState>,
    /// By CPU.
    slots: Pin<KBox<Mutex<KVVec<Slot>>>>,
}

impl Counters {
    /// Whether making or releasing one flips a static key, and so takes the hotplug lock.
    fn take_hotplug_lock(&self) -> bool {
        let origin = self.state.global().config().event.map(Event::origin);
        matches!(origin, Some(Origin::Fault | Origin::Scheduler))
    }

    /// Starts to sample `cpu` if it is selected, and returns by what.
    fn start(&self, cpu: CpuId) -> Result<Option<Event>> {
        if !self.state.cpu(cpu).is_selected() {
            return Ok(None);
        }
        let config = self.state.global().config();
        let changes = self.slots.lock()[cpu::index(cpu)].changes;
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
        // Whichever is left over is released after the lock, which hotplug callbacks take.
        let mut counter = Some(counter);
        let mut slots = self.slots.lock();
        if let Some(slot) = slots
            .get_mut(cpu::index(cpu))
            .filter(|slot| slot.changes == changes)
        {
            core::mem::swap(&mut slot.counter, &mut counter);
            slot.end_gap();
        }
        Ok(Some(source))
    }

    /// A failure is no reason to keep the CPU offline. Returns whether it has a counter.
    fn start_late(&self, cpu: CpuId) -> bool {
        self.start(cpu)
            .inspect_err(|error| pr_notice!("perf cannot sample CPU {}: {error:?}\n", cpu.as_u32()))
            .is_ok()
    }
}

impl Job for Counters {
    fn run(&self) {
        for cpu in cpu::online() {
            if self.slots.lock()[cpu::index(cpu)].came_at_ns.is_some() {
                self.start_late(cpu);
            }
        }
    }
}

struct Watcher(Pin<KBox<Worker<Counters>>>);

impl hotplug::Watcher for Watcher {
    const PHASE: Phase = Phase::Online;

    fn coming(&self, cpu: CpuId) {
        let (counters, is_deferred) = (&self.0, self.0.take_hotplug_lock());
        if !counters.state.cpu(cpu).is_selected() || (!is_deferred && counters.start_late(cpu)) {
            return;
        }
        let slot = &mut counters.slots.lock()[cpu::index(cpu)];
        (slot.changes, slot.came_at_ns) = (slot.changes + 1, Some(clock::monotonic_ns()));
        if is_deferred {
            counters.schedule();
        }
    }

    fn going(&self, cpu: CpuId) {
        let slot = &mut self.0.slots.lock()[cpu::index(cpu)];
        slot.changes += 1;
        slot.end_gap();
        // Otherwise perf stops it, and it stays until it is replaced.
        if !self.0.take_hotplug_lock() {
            slot.counter = None;
        }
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
    _hotplug: hotplug::Registration<Watcher>,
    watcher: Arc<Watcher>,
    /// The worst source that a CPU had at the start.
    source: Event,
}

impl Sampler {
    pub(super) fn start(state: Arc<HookState>, queue: Arc<Queue>) -> Result<Self> {
        let slots = memory::collect((0..cpu::limit()).map(|_| Slot::default()))?;
        let slots = KBox::pin_init(new_mutex!(slots), GFP_KERNEL)?;
        let watcher = Watcher(Worker::new(Counters { state, slots }, queue)?);
        let watcher = Arc::new(watcher, GFP_KERNEL)?;
        let counters = &watcher.0;

        let lock = hotplug::Lock::new();
        let hotplug = hotplug::Registration::new(watcher.clone(), &lock)?;
        let _lock = (!counters.take_hotplug_lock()).then_some(lock);
        let event = counters.state.global().config().event;
        let mut source = event.unwrap_or(Event::Cycles);
        for cpu in cpu::online() {
            let started = counters.start(cpu);
            if started.map_err(|error| refusal(event, cpu, error))? == Some(Event::CpuClock) {
                source = Event::CpuClock;
            }
        }
        Ok(Self {
            _hotplug: hotplug,
            watcher,
            source,
        })
    }

    pub(super) fn source(&self) -> Event {
        self.source
    }

    /// Returns how many samples have been due on CPUs that had no counter.
    pub(super) fn missed(&self) -> u64 {
        let (slots, now) = (self.watcher.0.slots.lock(), clock::monotonic_ns());
        let unsampled_ns: u64 = slots.iter().map(|slot| slot.unsampled_ns(now)).sum();
        unsampled_ns.div_ceil(self.watcher.0.state.global().config().periods.last)
    }
}
