// SPDX-License-Identifier: MIT

//! From what the module wrote to what is saved and shown.

mod kept;
mod masked;
mod nesting;
mod overhead;
mod sampler;
mod trees;
mod waits;
mod waker;

pub(super) use kept::choose_calls;

use super::Key;
use crate::model::{info, Marker, Profile, Symbol, SymbolId, Symbols, Tree};
use fprof_profile::{event::Event, setting::Overhead};

/// The function of each place in the kernel, which is how a call tree knows it.
struct Functions(Vec<SymbolId>);

impl Functions {
    fn new(symbols: &mut Symbols) -> Self {
        let function_of = |(id, symbol): (_, &Symbol)| {
            (id, symbol.is_kernel().then(|| Key::Function.apply(symbol)))
        };
        let functions: Vec<_> = symbols.iter().map(function_of).collect();
        let intern = |(id, function): (_, Option<_>)| function.map_or(id, |f| symbols.intern(f));
        Self(functions.into_iter().map(intern).collect())
    }

    /// Any other symbol stays as it is.
    fn of(&self, id: SymbolId) -> SymbolId {
        self.0.get(id.index()).copied().unwrap_or(id)
    }
}

/// Whether it is a user frame, or stands for some.
fn is_outside_kernel(symbol: &Symbol) -> bool {
    symbol.is_code() && !symbol.is_kernel() || symbol.is_marker(Marker::Truncated)
}

/// Takes the profiler's own samples and calls out of a module's snapshot, names the causes of its waits,
/// completes the trees of `paths` mode, and chooses among the calls that its CPUs kept.
/// Any other profile stays as it is.
pub fn settle(profile: &mut Profile) {
    kept::guess_values(profile);
    choose_calls(profile);
    for call in &mut profile.kept {
        nesting::repair(call, &profile.symbols);
    }
    let info = &mut profile.info;
    if info.overhead().is_none() || info.get(info::HOOK_TIME_NS).is_some() {
        return;
    }
    if let Some(tasks) = info.tasks() {
        info.set(info::TASKS, tasks);
    }
    if !info.is_sampled() && !info.follows_waits() && !info.keeps_calls() {
        overhead::account(profile);
        return;
    }

    let functions = Functions::new(&mut profile.symbols);
    let waits = take_waits(profile, &functions);
    if profile.info.overhead() != Some(Overhead::Measure) {
        correct_for_sampler(profile);
    }
    let is_overhead_sampled = overhead::account(profile);
    if profile.info.has_sampled_calls() {
        let hidden_ns = trees::complete(profile, &functions);
        let hook_ns = profile.info.number(info::HOOK_TIME_NS);
        if let Some(hook_ns) = hook_ns.filter(|_| is_overhead_sampled) {
            profile
                .info
                .set(info::HOOK_TIME_NS, hook_ns.saturating_add(hidden_ns));
        }
    }
    // Beside exact times, samples are of the CPU alone.
    if !profile.info.is_timed() {
        for (cpu, waits) in profile.cpus.values_mut().zip(waits) {
            cpu.samples.add_tree(&waits, |symbol| [symbol]);
        }
    }
    profile.drop_unused_symbols();
}

fn correct_for_sampler(profile: &mut Profile) {
    let is_timer = profile.info.get(info::SAMPLER) == Some(Event::CpuClock.name());
    for cpu in profile.cpus.values_mut() {
        if profile.info.has_sampled_calls() {
            sampler::remove_calls(cpu, &profile.symbols);
        }
        if is_timer {
            masked::return_to_callers(&mut cpu.samples, &profile.symbols);
        }
    }
}

/// Returns each CPU's time off the CPU, as its sample tree is to have it.
fn take_waits(profile: &mut Profile, functions: &Functions) -> Vec<Tree> {
    let Profile {
        info,
        symbols,
        cpus,
        ..
    } = profile;
    let is_exact = info.mode().is_some_and(|mode| mode.needs().call_tree);
    let waits = cpus.values_mut().map(|cpu| {
        let sampled = waits::Sampled::take(&mut cpu.samples, symbols, functions, is_exact);
        match is_exact {
            true => sampled.explain(&mut cpu.calls, symbols, functions),
            false => sampled.into_tree(),
        }
    });
    waits.collect()
}
