// SPDX-License-Identifier: MIT

//! From what the module wrote to what is saved and shown.

mod overhead;
mod trees;

use crate::model::{info, Profile};

/// Takes the profiler's own samples out of a module's snapshot, and completes the trees of `paths`
/// mode. Any other profile stays as it is.
pub fn settle(profile: &mut Profile) {
    let info = &mut profile.info;
    if info.overhead().is_none() || info.get(info::HOOK_TIME_NS).is_some() {
        return;
    }
    if let Some(tasks) = info.tasks() {
        info.set(info::TASKS, tasks);
    }
    overhead::account(profile);
    if profile.info.has_sampled_calls() {
        trees::complete(profile);
    }
    if profile.info.is_sampled() {
        profile.drop_unused_symbols();
    }
}
