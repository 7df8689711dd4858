// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a profile is made of, for the module and for `fprof` alike.
//!
//! Nothing here knows the kernel or allocates: callers hand in storage, timestamps and a writer.
//!
//! The types that hooks write belong to one CPU, or to the task that runs on it. Any of their
//! updates can be interrupted by another on the same CPU, and other CPUs may read at any time.

pub mod callchain;
pub mod clock;
pub mod cost;
pub mod detail;
pub mod event;
pub mod filter;
pub mod frames;
pub mod gate;
pub mod histogram;
#[cfg(not(loom))]
pub mod kept;
pub mod label;
pub mod layout;
pub mod local64;
#[cfg(not(loom))]
pub mod log;
pub mod loss;
pub mod meter;
pub mod mode;
pub mod owners;
pub mod pace;
pub mod path;
pub mod record;
pub mod rotation;
pub mod setting;
pub mod site;
pub mod snapshot;
pub mod stats;
pub mod table;
pub mod text;
#[cfg(not(loom))]
pub mod trail;
#[cfg(not(loom))]
pub mod trampoline;
pub mod tree;
pub mod user_stack;
mod wide;

/// Tells the compiler to keep what follows off the fast path.
#[cold]
#[inline]
fn unlikely() {}
