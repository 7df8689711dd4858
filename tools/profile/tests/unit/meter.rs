// SPDX-License-Identifier: GPL-2.0 OR MIT

use fprof_profile::meter::{Activity, Meter, OwnTime};

const MS: u64 = 1_000_000;
const BUSY: Activity = Activity::Busy { selected: true };
const IDLE: Activity = Activity::Idle { selected: true };

/// A CPU with a cycles counter, in steps of 10 us.
#[derive(Default)]
struct Cpu {
    meter: Meter,
    now: u64,
    count: u64,
    overflow_at: u64,
    samples: u64,
    /// The weights of the samples outside the idle task, and in it.
    busy_ns: u64,
    idle_ns: u64,
}

impl Cpu {
    /// `period` gives the cycles until the next sample.
    fn run(&mut self, activity: Activity, ns: u64, mhz: u64, period: impl Fn(&Self) -> u64) {
        self.meter.switch_to(Some(activity), || self.now);
        for _ in 0..ns / 10_000 {
            self.now += 10_000;
            self.count += 10 * mhz;
            if self.count > self.overflow_at {
                let weight = self
                    .meter
                    .weigh(activity == IDLE, Some(self.count), MS, self.now);
                *if activity == IDLE {
                    &mut self.idle_ns
                } else {
                    &mut self.busy_ns
                } += weight;
                self.samples += 1;
                self.overflow_at = self.count + period(self);
            }
        }
    }

    fn steered(&self) -> u64 {
        self.meter.cycles_in(MS)
    }
}

#[track_caller]
fn assert_near(value: u64, expected: u64, percent: u64) {
    assert!(
        value.abs_diff(expected) <= expected * percent / 100,
        "{value} is not near {expected}"
    );
}

#[test]
fn short_bursts_weigh_their_own_time_whatever_the_period() {
    let periods: [fn(&Cpu) -> u64; 3] = [
        Cpu::steered,
        // What perf's frequency mode settles on at this load.
        |_| 300_000,
        |cpu| 100_000 << (cpu.samples % 6),
    ];
    for period in periods {
        let mut cpu = Cpu::default();
        for _ in 0..3000 {
            cpu.run(BUSY, 370_000, 3000, period);
            cpu.run(IDLE, 3_330_000, 0, period);
        }
        assert_near(cpu.busy_ns, 3000 * 370_000, 2);
        assert_eq!(cpu.meter.take_unsampled_idle(cpu.now), 3000 * 3_330_000);
    }
}

#[test]
fn weight_and_rate_follow_the_clock_frequency() {
    let mut cpu = Cpu::default();
    for mhz in [800, 4500, 400] {
        let (samples, busy_ns) = (cpu.samples, cpu.busy_ns);
        cpu.run(BUSY, 2000 * MS, mhz, Cpu::steered);
        assert_near(cpu.busy_ns - busy_ns, 2000 * MS, 2);
        assert_near(cpu.samples - samples, 2000, 3);
    }
}

#[test]
fn idle_time_is_whole_when_its_cycles_run_on() {
    let mut cpu = Cpu::default();
    for _ in 0..2000 {
        cpu.run(BUSY, 1_370_000, 3000, Cpu::steered);
        cpu.run(IDLE, 3_330_000, 3000, Cpu::steered);
    }
    assert_near(cpu.busy_ns, 2000 * 1_370_000, 5);
    assert_eq!(
        cpu.idle_ns + cpu.meter.take_unsampled_idle(cpu.now),
        2000 * 3_330_000
    );
}

#[test]
fn only_the_selected_tasks_samples_are_withheld() {
    let meter = Meter::default();
    meter.switch_to(Some(IDLE), || 0);
    meter.set_throttled(true, MS, 0);
    meter.switch_to(Some(Activity::Busy { selected: false }), || 5000 * MS);
    assert_eq!(meter.take_withheld(MS, 6000 * MS), 0);

    meter.switch_to(Some(BUSY), || 6000 * MS);
    assert_eq!(meter.take_withheld(MS, 6011 * MS), 10);
    assert_eq!(meter.take_withheld(MS, 6013 * MS), 2);
    meter.set_throttled(false, MS, 6013 * MS);
    assert_eq!(meter.take_withheld(MS, 7000 * MS), 0);
}

#[test]
fn a_tick_is_overdue_only_if_none_has_reset_the_count() {
    let meter = Meter::default();
    let overdue = |interrupts: [u64; 6]| {
        let mut now = (100..).map(|ms| ms * MS);
        interrupts.map(|count| meter.is_tick_overdue(count, 4 * MS, now.next().unwrap()))
    };
    assert_eq!(overdue([1, 2, 3, 4, 1, 2]), [false; 6]);
    assert_eq!(
        overdue([1, 2, 3, 4, 5, 1]),
        [false, false, false, false, true, false]
    );
}

#[test]
fn a_timers_sample_stands_for_the_time_since_the_last() {
    let meter = Meter::default();
    let weigh = |now| meter.weigh(false, None, MS, now);
    assert_eq!(
        [7 * MS, 8 * MS + 5, 20 * MS].map(weigh),
        [MS, MS + 5, 12 * MS - 5]
    );
    meter.set_throttled(true, MS, 20 * MS);
    assert_eq!(weigh(90 * MS), MS);
}

#[test]
fn only_an_interrupt_that_samples_is_the_samplers_time() {
    let own = OwnTime::default();
    own.begin_interrupt(100);
    own.continue_interrupt(|| 150);
    assert_eq!(own.take(), 0);

    own.begin_interrupt(200);
    own.begin_timer_sample(220);
    own.end_sample(220, 250);
    own.continue_interrupt(|| 260);
    own.end_interrupt();
    own.continue_interrupt(|| 900);
    assert_eq!([own.take(), own.take(), own.total()], [60, 0, 60]);
}

#[test]
fn an_events_period_finds_any_rate_and_its_weights_add_up() {
    for per_ms in [500, 40_000, 10_000_000] {
        let (rate, ms) = (fprof_profile::meter::EventRate::default(), 1_000_000);
        let (mut count, mut now, mut weights) = (0, 1, 0);
        for _ in 0..200 {
            let period = rate.events_in(ms);
            (count, now) = (count + period, now + period * ms / per_ms);
            weights += rate.take(count, ms, now);
        }
        assert_eq!(weights, count);
        assert!(rate.events_in(ms).abs_diff(per_ms) < per_ms / 20);

        // The CPU has been idle for a minute.
        rate.take(count + per_ms, ms, now + 60_000 * ms);
        assert!(rate.events_in(ms) > per_ms / 2);
    }
}

#[test]
fn a_timer_that_is_due_within_a_probe_is_the_profilers() {
    let own = OwnTime::default();
    // It was two and a half periods late, so the third is the next.
    own.expect_timer(1000, 100, 1250);
    for (began, ended, was_due) in [(1260, 1300, false), (1290, 1310, true), (1301, 1400, false)] {
        own.note_probe(began, ended);
        assert_eq!(own.take_due_in_probe(), was_due);
    }
}
