// SPDX-License-Identifier: MIT

//! The names of perf's events.

/// The events whose periods are nanoseconds on a CPU.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
/// The event of `perf record --off-cpu`, whose periods are nanoseconds and whose times are made up.
const OFF_CPU: &str = "offcpu-time";
/// The letters of modifiers, as in `cycles:upp`.
const MODIFIERS: &str = "ukhIGHpPSDWebR";
/// How the names of the cores' own PMUs start. A hybrid processor has one for each kind of core.
const CORE_PMUS: [&str; 3] = ["cpu_", "armv", "apple_"];

/// An event without its modifiers.
#[derive(Clone, Copy, Default)]
pub struct Event<'a> {
    /// The kind of core, in `cpu_atom/cycles/`.
    core: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Event<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = without_modifiers(text);
        let mut parts = text.split('/');
        let (pmu, terms) = (parts.next().unwrap_or(text), parts.next().unwrap_or(""));
        let first_term = terms.split(',').next().unwrap_or(terms);
        let is_core = pmu == "cpu" || CORE_PMUS.iter().any(|core| pmu.starts_with(core));
        // A raw code such as `event=0x3c` means something else on each kind of core.
        let (core, name) = if is_core && !first_term.is_empty() && !first_term.contains('=') {
            (Some(pmu), without_modifiers(first_term))
        } else if CLOCKS.contains(&pmu) {
            (None, pmu)
        } else {
            (None, text)
        };
        Self { core, name }
    }

    /// Whether a user who asks for this event means `other` too.
    pub fn includes(self, other: Event<'_>) -> bool {
        self.name == other.name && (self.core.is_none() || self.core == other.core)
    }

    pub fn is_clock(self) -> bool {
        CLOCKS.contains(&self.name)
    }

    pub fn is_off_cpu(self) -> bool {
        self.name == OFF_CPU
    }

    /// Whether its samples are followed by text of any form.
    pub fn is_tracepoint(self) -> bool {
        self.name.contains(':')
    }
}

fn without_modifiers(event: &str) -> &str {
    match event.rsplit_once(':') {
        Some((name, modifiers)) if modifiers.chars().all(|c| MODIFIERS.contains(c)) => name,
        _ => event,
    }
}
