// SPDX-License-Identifier: GPL-2.0 OR MIT

//! How much time each sample of one CPU stands for, and how much no sample does.
//!
//! A timer's sample stands for the time since the last. A cycles counter's period is a number of cycles, whose
//! length changes with the clock frequency, and which may or may not pass while the CPU is idle.
//! So this divides the time outside the idle task by the cycles that were sampled there.

use super::{frames::not_negative, local64::Local64};

/// What a CPU is doing.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Activity {
    /// It runs a task other than the idle one.
    Busy {
        /// Whether the run profiles that task.
        selected: bool,
    },
    /// It runs the idle task.
    Idle {
        /// Whether the run profiles that.
        selected: bool,
    },
}

/// Adds up stretches of time. It is one word, so that an NMI never finds it half switched.
///
/// Bit 0: running. Bits 63..1: the sum, less the start of the current stretch if it is running.
#[derive(Default)]
struct Stopwatch(Local64);

impl Stopwatch {
    #[inline(always)]
    fn read(&self, now: u64) -> u64 {
        let word = self.0.load();
        word.wrapping_add((now << 1).wrapping_mul(word & 1)) >> 1
    }

    #[inline(always)]
    fn is_running(&self) -> bool {
        self.0.load() & 1 != 0
    }

    #[inline(always)]
    fn set_running(&self, running: bool, now: u64) {
        let start = now.wrapping_mul(running.into());
        let word = self.read(now).wrapping_sub(start) << 1;
        self.0.store(word | u64::from(running));
    }
}

/// Each sample takes this fraction off the weight of the earlier ones in the length of a cycle.
const DECAY: u64 = 8;
/// Bounds on the clock frequency that a period is chosen for: from 0.1 to 10 GHz.
const MAX_SKEW: u64 = 10;

/// The accounts of one CPU. All times are nanoseconds of its `local_clock()`.
#[derive(Default)]
pub struct Meter {
    busy: Stopwatch,
    selected_busy: Stopwatch,
    selected_idle: Stopwatch,

    /// When the last sample was taken, or 0 if the next does not follow on from it.
    sampled_at: Local64,
    /// The counter at the last sample.
    cycles_seen: Local64,
    /// `busy` at the last sample of a busy CPU.
    busy_seen: Local64,
    /// Decaying sums over those samples, whose ratio is the length of a cycle.
    recent_ns: Local64,
    recent_cycles: Local64,
    /// How much of `selected_idle` is in the profile.
    idle_charged: Local64,
    /// One more than `selected_busy` when the next sample was due, while perf throttles; else 0.
    throttled_from: Local64,
    /// When perf's count of interrupts last started again.
    counting_since: Local64,
}

impl Meter {
    /// Notes what the CPU does from now on: nothing, if it is offline. Only an NMI may interrupt.
    #[inline(always)]
    pub fn switch_to(&self, activity: Option<Activity>, clock: impl FnOnce() -> u64) {
        if activity.is_none() {
            self.sampled_at.store(0);
        }
        let watches = [&self.busy, &self.selected_busy, &self.selected_idle];
        let running = [
            matches!(activity, Some(Activity::Busy { .. })),
            activity == Some(Activity::Busy { selected: true }),
            activity == Some(Activity::Idle { selected: true }),
        ];
        if watches.map(Stopwatch::is_running) != running {
            let now = clock();
            for (watch, running) in watches.into_iter().zip(running) {
                watch.set_running(running, now);
            }
        }
    }

    /// Forgets how long the selected tasks have run. [`Self::switch_to`] must follow.
    pub fn restart(&self) {
        self.selected_busy.0.store(0);
        self.throttled_from.store(0);
    }

    /// Returns how long the selected tasks have run, without the idle one.
    pub fn selected_ns(&self, now: u64) -> u64 {
        self.selected_busy.read(now)
    }

    /// Returns the time that a sample stands for, or else `period`. `count` is all the cycles that
    /// its counter has seen, unless it is a timer's.
    pub fn weigh(&self, is_idle: bool, count: Option<u64>, period: u64, now: u64) -> u64 {
        let cycles = count.map(|count| take_count(&self.cycles_seen, count));
        if let Some(cycles) = cycles.filter(|_| !is_idle) {
            decayed(
                &self.recent_ns,
                self.busy_seen.raise_to(self.busy.read(now)),
            );
            decayed(&self.recent_cycles, cycles);
        }
        let measured = cycles
            .and_then(|cycles| scale(cycles, self.recent_ns.load(), self.recent_cycles.load()));
        let last = self.sampled_at.load();
        self.sampled_at.store(now);
        let elapsed = (last != 0 && cycles.is_none()).then(|| not_negative(now.wrapping_sub(last)));
        let weight = measured.or(elapsed).unwrap_or(period);
        if is_idle {
            self.charge_idle(weight, now)
        } else {
            weight
        }
    }

    /// Returns how many cycles make `period` at the recent clock frequency.
    pub fn cycles_in(&self, period: u64) -> u64 {
        let cycles = scale(period, self.recent_cycles.load(), self.recent_ns.load());
        let cycles = cycles.unwrap_or(period);
        cycles
            .max(period / MAX_SKEW)
            .min(period.saturating_mul(MAX_SKEW))
    }

    /// Returns the idle task's time that is not in the profile yet, and takes it to be there.
    pub fn take_unsampled_idle(&self, now: u64) -> u64 {
        self.charge_idle(u64::MAX, now)
    }

    fn charge_idle(&self, at_most: u64, now: u64) -> u64 {
        let idle = self.selected_idle.read(now);
        let charge = not_negative(idle.wrapping_sub(self.idle_charged.load())).min(at_most);
        self.idle_charged.add(charge);
        charge
    }

    /// Notes a sample, after which perf may hold back the next ones.
    pub fn set_throttled(&self, throttled: bool, period: u64, now: u64) {
        if throttled {
            self.sampled_at.store(0);
        }
        let due = self.selected_busy.read(now).wrapping_add(period);
        self.throttled_from
            .store(if throttled { due.wrapping_add(1) } else { 0 });
    }

    /// Returns how many more samples of the selected tasks perf has held back.
    pub fn take_withheld(&self, period: u64, now: u64) -> u64 {
        let Some(from) = self.throttled_from.load().checked_sub(1) else {
            return 0;
        };
        let unsampled = self.selected_busy.read(now).saturating_sub(from);
        let samples = unsampled.checked_div(period).unwrap_or(0);
        self.throttled_from.add(samples.wrapping_mul(period));
        samples
    }

    /// Takes perf's count of `interrupts` since the last tick, and returns whether a tick is late.
    ///
    /// perf throttles by that count, so without a tick it sooner or later throttles any rate.
    pub fn is_tick_overdue(&self, interrupts: u64, tick: u64, now: u64) -> bool {
        if interrupts <= 1 {
            self.counting_since.store(now);
        }
        not_negative(now.wrapping_sub(self.counting_since.load())) >= tick
    }
}

/// Returns what a counter has gained since `seen`.
fn take_count(seen: &Local64, count: u64) -> u64 {
    let before = seen.load();
    seen.store(count);
    // A CPU that comes online again has a new counter.
    count.checked_sub(before).unwrap_or(count)
}

fn decayed(sum: &Local64, new: u64) {
    sum.add(new.wrapping_sub(sum.load() / DECAY));
}

/// How often a hardware event has lately happened on one CPU.
#[derive(Default)]
pub struct EventRate {
    seen: Local64,
    sampled_at: Local64,
    /// Decaying sums, whose ratio is the rate.
    recent_ns: Local64,
    recent_events: Local64,
}

impl EventRate {
    /// The period until the rate is known.
    pub const FIRST_PERIOD: u64 = 10_000;
    /// Below this, a counter would mostly count what its own interrupt does.
    const SHORTEST_PERIOD: u64 = 100;
    /// A pause counts as at most so many periods, or a flood of samples would follow it.
    const LONGEST_PAUSE: u64 = 4;

    /// Takes the `count` at a sample, of which one is wanted in each `period`. Returns the events
    /// since the last.
    pub fn take(&self, count: u64, period: u64, now: u64) -> u64 {
        let (events, last) = (take_count(&self.seen, count), self.sampled_at.load());
        self.sampled_at.store(now);
        if last != 0 {
            let longest = period.saturating_mul(Self::LONGEST_PAUSE);
            decayed(
                &self.recent_ns,
                not_negative(now.wrapping_sub(last)).min(longest),
            );
            decayed(&self.recent_events, events);
        }
        events
    }

    /// Returns the period that should give the next sample in `ns`.
    pub fn events_in(&self, ns: u64) -> u64 {
        let events = scale(ns, self.recent_events.load(), self.recent_ns.load());
        events.map_or(Self::FIRST_PERIOD, |events| {
            events.max(Self::SHORTEST_PERIOD)
        })
    }
}

/// The profiler's own part in what one CPU's samples stand for.
#[derive(Default)]
pub struct OwnTime {
    /// Bits 63..1: when the running interrupt was last seen. 0: whether it has sampled.
    mark: Local64,
    total: Local64,
    taken: Local64,
    /// When the timer is next due.
    due: Local64,
    was_due_in_probe: Local64,
}

impl OwnTime {
    const SAMPLED: u64 = 1;

    /// Notes the first hook of a hard interrupt.
    #[inline(always)]
    pub fn begin_interrupt(&self, now: u64) {
        self.mark.store(now << 1);
    }

    /// Notes a later hook of it. If it has sampled, the interrupt so far was the sampler's.
    #[inline(always)]
    pub fn continue_interrupt(&self, clock: impl FnOnce() -> u64) {
        if self.mark.load() & Self::SAMPLED != 0 {
            let now = clock();
            self.add_since(self.mark.load() >> 1, now);
            self.mark.store((now << 1) | Self::SAMPLED);
        }
    }

    /// Notes that it is over, or is none of the sampler's time.
    #[inline(always)]
    pub fn end_interrupt(&self) {
        self.mark.store(0);
    }

    /// Notes the start of a timer's sample.
    pub fn begin_timer_sample(&self, now: u64) {
        let mark = self.mark.load();
        if mark != 0 && mark & Self::SAMPLED == 0 {
            self.add_since(mark >> 1, now);
            self.mark.store((now << 1) | Self::SAMPLED);
        }
    }

    /// Notes the end of a sample that counts.
    pub fn end_sample(&self, began: u64, now: u64) {
        self.add_since(began, now);
        if self.mark.load() == (began << 1) | Self::SAMPLED {
            self.mark.store((now << 1) | Self::SAMPLED);
        }
    }

    #[inline(always)]
    fn add_since(&self, then: u64, now: u64) {
        self.total.add(not_negative(now.wrapping_sub(then)));
    }

    /// Returns all of the sampler's time.
    pub fn total(&self) -> u64 {
        self.total.load()
    }

    /// Returns the sampler's time since this was last asked.
    pub fn take(&self) -> u64 {
        self.taken.raise_to(self.total())
    }

    /// Notes when the timer will be due: whole periods after its `expiry`, as it is forwarded.
    pub fn expect_timer(&self, expiry: u64, period: u64, now: u64) {
        let late = not_negative(now.wrapping_sub(expiry));
        let into_period = late.checked_rem(period).unwrap_or(0);
        self.due
            .store(now.wrapping_sub(into_period).wrapping_add(period));
    }

    /// Notes a probe or a slow path that has run with interrupts off.
    #[inline(always)]
    pub fn note_probe(&self, began: u64, now: u64) {
        if (began..now).contains(&self.due.load()) {
            self.was_due_in_probe.store(1);
        }
    }

    /// Returns whether the timer has waited for a probe since this was last asked.
    pub fn take_due_in_probe(&self) -> bool {
        let was_due = self.was_due_in_probe.load() != 0;
        self.was_due_in_probe.store(0);
        was_due
    }
}

/// Returns `value * numerator / denominator` to within a thousandth, by one 64-bit division.
fn scale(value: u64, numerator: u64, denominator: u64) -> Option<u64> {
    let product = u128::from(value).wrapping_mul(numerator.into());
    let excess = 64u32.saturating_sub(product.leading_zeros());
    let product = product.wrapping_shr(excess) as u64;
    product.checked_div(denominator.checked_shr(excess)?)
}
