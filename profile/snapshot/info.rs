// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The keys that describe a run, in `status` and in a snapshot's info. Each setting and each loss
//! counter has one too.

/// How the calls were seen.
pub const HOOK: &str = "hook";
/// How many functions the run could reach.
pub const FUNCTIONS: &str = "functions";
/// What timed the calls.
pub const CLOCK: &str = "clock";
/// What took the samples.
pub const SAMPLER: &str = "sampler";
/// What the samples weigh, if not nanoseconds.
pub const UNIT: &str = "unit";
/// How long the interval took.
pub const DURATION_NS: &str = "duration_ns";
/// How long the selected tasks were on a CPU, with the hooks and the sampler, and without idle ones.
pub const CPU_TIME_NS: &str = "cpu_time_ns";
/// The part of that which went to the sampler.
pub const SAMPLER_TIME_NS: &str = "sampler_time_ns";
/// What the hooks add to one call, in picoseconds.
pub const CALL_COST_PS: &str = "call_cost_ps";
/// How far that may be off.
pub const COST_ERROR_PS: &str = "cost_error_ps";
/// What the hooks cost beyond that: on the calls that `below` and `max_depth` left out, and on the
/// callchains of timed calls.
pub const SKIPPED_TIME_NS: &str = "skipped_time_ns";
