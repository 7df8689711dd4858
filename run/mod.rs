// SPDX-License-Identifier: GPL-2.0

//! The profiler: its settings, and the run that it is making or has made.
//!
//! Each folder imports only from those before it: [`symbols`], [`settings`], [`filter`], [`state`],
//! [`hooks`], [`control`], [`output`]. The [`Profiler`] ties them together.
//!
//! # Locks
//!
//! From the outermost: an open file's lock, or the module notifier chain's; the [`Profiler`]'s;
//! ftrace's; CPU hotplug's; a run's [`TableStore`](state::TableStore) or its sampler's counters;
//! and the error log's. Hotplug callbacks take only the last three. Hooks take none. perf takes the
//! hotplug lock for a software event, so such a counter is made and released outside it.

#![deny(unsafe_code)]

mod control;
mod filter;
mod hooks;
mod output;
mod profiler;
pub(crate) mod settings;
#[allow(unsafe_code)]
mod state;
mod symbols;

pub(crate) use profiler::{Profiler, ProfilerState, Registration};
pub(crate) use state::StackReader;
