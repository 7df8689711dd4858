// SPDX-License-Identifier: MIT

//! Adding up the samples of one event.

use super::event::Event;
use super::frame::{root_first, Frame};
use super::header::Header;
use crate::model::{info, Profile, Setting, Symbol, SymbolId, SymbolKind, ALL_CPUS};
use crate::output::note;
use crate::sources::import::{Options, NS_PER_SECOND, UNKNOWN};
use anyhow::{bail, Result};
use foldhash::HashMap;
use std::collections::BTreeSet;

/// What the first line says about a sample that is taken.
pub struct Sample {
    task: SymbolId,
    cpu: u32,
    weight: u64,
}

#[derive(Default)]
pub struct Sums {
    pub profile: Profile,
    sample_hz: Option<u32>,
    /// The event that the user asked for, or else the first.
    event: Option<String>,
    other_events: BTreeSet<String>,
    tasks: HashMap<String, SymbolId>,
    count: u64,
    /// The sum of the periods, if they are nanoseconds on a CPU.
    clock_ns: u64,
    /// The earliest and the latest time.
    span: Option<(f64, f64)>,
    /// Whether the times are those of `--deltatime`, which start at 0 and do not only grow.
    has_deltas: bool,
}

impl Sums {
    pub fn new(options: &Options) -> Self {
        let mut sums = Self {
            sample_hz: options.sample_hz,
            event: options.event.clone(),
            ..Self::default()
        };
        sums.profile.info.set(info::HOOK, info::PERF_HOOK);
        sums
    }

    /// Counts a sample, unless it is of another event.
    pub fn admit(&mut self, header: &Header<'_>) -> Option<Sample> {
        let event = header.event.unwrap_or_default();
        let wanted = self.event.get_or_insert_with(|| event.name.into());
        if wanted != event.name && !Event::parse(wanted).includes(event) {
            self.other_events.insert(event.name.into());
            return None;
        }
        if let Some(now) = header.seconds.filter(|_| !event.is_off_cpu()) {
            let (first, last) = self.span.unwrap_or((now, now));
            self.has_deltas |= first == 0.0 && now < last;
            self.span = Some((first.min(now), last.max(now)));
        }
        let weight = self.weigh(event, header.period);
        self.count += 1;
        let task = Some(header.task).filter(|name| !name.is_empty());
        Some(Sample {
            task: self.task(task.unwrap_or(UNKNOWN)),
            cpu: header.cpu.unwrap_or(ALL_CPUS),
            weight,
        })
    }

    fn task(&mut self, name: &str) -> SymbolId {
        self.tasks.get(name).copied().unwrap_or_else(|| {
            let task = Symbol::new(SymbolKind::Task, name);
            let id = self.profile.symbols.intern(task);
            *self.tasks.entry(name.into()).or_insert(id)
        })
    }

    /// Adds `sample` with its `frames`, leaf first.
    pub fn add(&mut self, sample: Sample, frames: Vec<Frame>) {
        let Profile { symbols, cpus, .. } = &mut self.profile;
        let tree = &mut cpus.entry(sample.cpu).or_default().samples;
        let frames = root_first(frames).map(|symbol| symbols.intern(symbol));
        if let Some(end) = tree.descend([sample.task].into_iter().chain(frames)) {
            tree.count(end, 1, sample.weight);
        }
    }

    /// Returns a sample's time where that is known, and else its period.
    fn weigh(&mut self, event: Event<'_>, period: Option<u64>) -> u64 {
        match (period, self.sample_hz) {
            (Some(ns), _) if event.is_off_cpu() => ns,
            (Some(ns), _) if event.is_clock() => {
                self.clock_ns = self.clock_ns.saturating_add(ns);
                ns
            }
            (_, Some(hz)) => (NS_PER_SECOND / f64::from(hz)).round() as u64,
            (period, None) => {
                if self.count == 0 {
                    let name = Some(event.name).filter(|name| !name.is_empty());
                    let unit = period.map(|_| name.unwrap_or("events"));
                    let unit = unit.unwrap_or(info::UNKNOWN_UNIT);
                    self.profile.info.set(info::UNIT, unit);
                }
                period.unwrap_or(1)
            }
        }
    }

    pub fn finish(mut self) -> Result<Profile> {
        let event = self.event.unwrap_or_default();
        let others = Vec::from_iter(self.other_events).join(", ");
        match (self.count, others.is_empty()) {
            (_, true) => {}
            (0, false) => bail!("there are no samples of {event}; give --event one of: {others}"),
            (_, false) => note(format_args!(
                "took the samples of {event}; --event chooses one of the others: {others}"
            )),
        }

        let info = &mut self.profile.info;
        let measured_hz = (self.clock_ns > 0)
            .then(|| (NS_PER_SECOND * self.count as f64 / self.clock_ns as f64).round() as u32);
        if let Some(hz) = measured_hz.or(self.sample_hz) {
            info.set(Setting::SampleHz, hz);
        }
        let span = self.span.filter(|_| !self.has_deltas);
        if let Some((first, last)) = span.filter(|(first, last)| first < last) {
            let ns = ((last - first) * NS_PER_SECOND).round();
            info.set(info::DURATION_NS, ns as u64);
        }
        Ok(self.profile)
    }
}
