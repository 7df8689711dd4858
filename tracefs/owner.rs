// SPDX-License-Identifier: GPL-2.0

//! `owner`.

use crate::{
    run::{refuse, settings::Settings, Profiler},
    sys::{cpu::PinGuard, task::Task, tracefs::OpenFile},
};
use kernel::{prelude::*, sync::Arc};

pub(super) struct Owner {
    profiler: Arc<Profiler>,
    /// As they were at the open.
    settings: Settings,
}

impl Owner {
    pub(super) fn claim(profiler: Arc<Profiler>) -> Result<Self> {
        let mut state = profiler.lock();
        if let Some(pid) = state.owner {
            return Err(refuse!(EBUSY, "process {pid} owns the profiler"));
        }
        if state.is_running() {
            return Err(refuse!(EBUSY, "a run that has begun cannot be owned"));
        }
        let settings = state.settings.try_clone()?;
        state.owner = Some(Task::current(&PinGuard::new()).process_id());
        drop(state);
        Ok(Self { profiler, settings })
    }
}

impl OpenFile for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = self.profiler.lock();
        state.stop();
        state.settings = core::mem::take(&mut self.settings);
        state.owner = None;
    }
}
