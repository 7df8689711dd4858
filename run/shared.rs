// SPDX-License-Identifier: GPL-2.0

//! The part of a run's state that is the same on all CPUs.

use super::{options::Options, pool::Pool, settings::Roots, tasks::TaskFilter};
use crate::{
    profile::{label::TaskLabel, site::Site},
    sys::{
        task::{Namespace, Task},
        unwind::Unwinder,
        work::Worker,
    },
};
use core::sync::atomic::AtomicBool;
use kernel::prelude::*;

/// Function hooks only read this.
pub(super) struct Shared {
    pub(super) options: Options,
    /// Whether new calls and samples count.
    pub(super) open: AtomicBool,
    pub(super) tasks: TaskFilter,
    pub(super) pool: Pin<KBox<Worker<Pool>>>,
    /// There is one if the run samples.
    pub(super) unwinder: Option<Unwinder>,
    /// Where the process ids in the profile are valid.
    pub(super) namespace: Namespace,
    /// The function that announces a hard interrupt, and so runs in one that is not announced.
    pub(super) interrupt_entry: Option<Site>,
}

impl Shared {
    /// Returns the root of a task's paths.
    #[inline(always)]
    pub(super) fn label(&self, task: Task<'_>) -> TaskLabel {
        TaskLabel {
            name: task.name(),
            pid: match self.options.roots {
                Roots::Name => 0,
                Roots::Process => task.process_id_in(&self.namespace),
            },
        }
    }
}
