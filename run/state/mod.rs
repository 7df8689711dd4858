// SPDX-License-Identifier: GPL-2.0

//! All that hooks touch during a run, and all the `unsafe` code that lets them.
//!
//! A [`HookState`] owns a [`GlobalState`], and a [`CpuState`] for each CPU. Each task borrows a
//! `TaskState` from the global pool. The [`TableStore`] owns the [`CpuTables`], and outlasts the
//! rest, since readers want the results after the stop.
//!
//! While there is a [`HookAccess`], hooks get in by the [`fast_path`] or by a [`SlowPath`]. Either
//! lends them the tables for one call. No task keeps a pointer to any, as it could sleep for longer
//! than they last.

mod access;
mod callers;
mod causes;
mod cpu;
pub(crate) mod fast_path;
mod global;
mod hook_state;
mod lanes;
mod pool;
mod recorder;
mod rig;
mod running;
mod scope;
mod slow_path;
mod store;
mod tables;
mod task;
mod trampoline;
mod user_stacks;
mod waits;
mod wakeup;

pub(crate) use access::HookAccess;
pub(crate) use callers::{kernel_site, Process};
pub(crate) use cpu::CpuState;
pub(crate) use global::{Edge, GlobalState};
pub(crate) use hook_state::HookState;
pub(crate) use pool::Pool;
pub(crate) use recorder::{Caller, Recorder};
pub(crate) use rig::Rig;
pub(crate) use scope::{Position, Scope};
pub(crate) use slow_path::SlowPath;
pub(crate) use store::TableStore;
pub(crate) use tables::{CallTree, CpuTables, Layout};
pub(crate) use user_stacks::StackReader;
pub(crate) use wakeup::{Waker, Wakeup};
