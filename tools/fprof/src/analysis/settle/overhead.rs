// SPDX-License-Identifier: MIT

//! How much of a run's time went to its hooks.

use crate::model::{info, Marker, Profile, Symbol, Symbols, Tree};
use fprof_profile::setting::Overhead;

/// The module's own code, and the kernel's trampolines that call it.
const PROFILER: [&str; 3] = ["[rust_fprof]", "[ftrace]", "[fgraph]"];
/// With fewer, the calibrated cost of a call says more than the samples do.
const ENOUGH_SAMPLES: u64 = 100;

fn is_profiler(symbol: &Symbol) -> bool {
    symbol.is_marker(Marker::Profiler) || symbol.is_kernel() && PROFILER.contains(&&*symbol.name)
}

/// The sampled time of all but idle tasks.
#[derive(Default)]
struct Sampled {
    samples: u64,
    all_ns: f64,
    profiler_ns: f64,
    /// The part of that at the marker, which has the sampler's own time too.
    marked_ns: f64,
}

/// Notes the hooks' time in the info, and drops their samples unless times are to stay as measured.
///
/// Returns whether that time is from those samples.
pub(super) fn account(profile: &mut Profile) -> bool {
    let Profile {
        info,
        symbols,
        cpus,
        ..
    } = profile;
    let own = symbols.those(is_profiler);
    let marker = symbols.find(&Symbol::marker(Marker::Profiler));
    let (mut sampled, mut calls) = (Sampled::default(), 0.0);
    for cpu in cpus.values_mut() {
        let tree = &cpu.samples;
        let (in_profiler, idle) = (
            tree.within(|node| own[node.symbol.index()]),
            tree.idle(symbols),
        );
        for (id, node) in tree.iter().filter(|(id, _)| !idle[id.index()]) {
            let ns = node.self_ns as f64;
            sampled.samples = sampled.samples.saturating_add(node.calls);
            sampled.all_ns += ns;
            sampled.profiler_ns += if in_profiler[id.index()] { ns } else { 0.0 };
            sampled.marked_ns += if Some(node.symbol) == marker { ns } else { 0.0 };
        }
        if info.overhead() != Some(Overhead::Measure) {
            cpu.samples = tree.paths_to(|id| !in_profiler[id.index()]);
        }
        calls += cpu.all_calls().hits as f64 - idle_calls(&cpu.calls, symbols);
    }

    let number = |key| info.number(key).unwrap_or(0) as f64;
    let sampler_ns = number(info::SAMPLER_TIME_NS);
    // Return hooks are mostly the kernel's code, which samples do not tell from the workload's.
    let is_sampled = sampled.samples >= ENOUGH_SAMPLES && !info.is_timed();
    let hook_ns = if is_sampled {
        let known_ns = sampled.marked_ns.min(sampler_ns);
        let share = (sampled.profiler_ns - known_ns) / (sampled.all_ns - known_ns).max(1.0);
        share * (number(info::CPU_TIME_NS) - sampler_ns)
    } else {
        calls * number(info::CALL_COST_PS) / 1000.0 + number(info::SKIPPED_TIME_NS)
    };
    info.set(info::HOOK_TIME_NS, hook_ns.round() as u64);
    is_sampled
}

fn idle_calls(tree: &Tree, symbols: &Symbols) -> f64 {
    let idle = tree.idle(symbols);
    let nodes = tree
        .iter()
        .filter(|(id, node)| idle[id.index()] && symbols[node.symbol].is_code());
    nodes.map(|(_, node)| node.calls as f64).sum()
}
