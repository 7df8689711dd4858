// SPDX-License-Identifier: GPL-2.0

//! Which tasks a run profiles.

use crate::{
    profile::setting::Setting,
    run::settings::{parse_pid, Settings},
    sys::{
        cgroup::Cgroup,
        internals::Mount,
        memory::{self, Zeroed},
        sort,
        task::{self, Task},
        tracefs::error_log::refuse,
    },
};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use kernel::{
    prelude::*,
    sync::atomic::{self, Atomic},
};

/// A set of threads, with a bit for each global id.
///
/// It is no `Bitmap`, which has no test for one bit that a hook could afford.
struct Threads(Zeroed<AtomicU64>);

impl Threads {
    fn new() -> Result<Self> {
        Zeroed::new(task::pid_limit().div_ceil(64), None).map(Self)
    }

    /// Copies one of ftrace's lists of threads, unless it is empty.
    fn from_global(tracefs: &Mount, file: &CStr) -> Result<Option<Self>> {
        let text = tracefs.read(file, 0)?;
        let lines = text.split(|byte| *byte == b'\n');
        let ids =
            memory::collect(lines.filter_map(|id| core::str::from_utf8(id).ok()?.parse().ok()))?;
        if ids.is_empty() {
            return Ok(None);
        }
        let threads = Self::new()?;
        ids.iter().for_each(|id| threads.set(*id, true));
        Ok(Some(threads))
    }

    #[inline(always)]
    fn contains(&self, id: u32) -> bool {
        let word = self.0.get(id as usize / 64);
        word.is_some_and(|word| word.load(Relaxed) >> (id % 64) & 1 != 0)
    }

    fn set(&self, id: u32, member: bool) {
        let bit = 1 << (id % 64);
        match self.0.get(id as usize / 64) {
            Some(word) if member => word.fetch_or(bit, Relaxed),
            Some(word) if self.contains(id) => word.fetch_and(!bit, Relaxed),
            _ => 0,
        };
    }
}

/// The `pids`, `threads` and `cgroup` of a run.
pub(crate) struct TaskFilter {
    included: Option<Threads>,
    excluded: Option<Threads>,
    /// Those of `threads`, which count as included and pass that on to nobody.
    named: Option<Threads>,
    /// Whether a new task joins the sets that its creator is in.
    inherited: bool,
    /// The processes that `pids` names, by global id, in order.
    ancestors: KVVec<u32>,
    /// Whether [`Self::include_descendants`] has finished.
    complete: Atomic<bool>,
    cgroup: Option<Cgroup>,
}

impl TaskFilter {
    /// Admits every task.
    pub(crate) fn none() -> Self {
        Self {
            included: None,
            excluded: None,
            named: None,
            inherited: true,
            ancestors: KVVec::new(),
            complete: Atomic::new(false),
            cgroup: None,
        }
    }

    pub(crate) fn new(settings: &Settings, tracefs: &Mount) -> Result<Self> {
        let mut filter = Self {
            cgroup: settings.cgroup()?,
            ..Self::none()
        };

        if settings.list(Setting::Pids).is_empty() && settings.list(Setting::Threads).is_empty() {
            filter.included = Threads::from_global(tracefs, c"set_ftrace_pid")?;
            filter.excluded = Threads::from_global(tracefs, c"set_ftrace_notrace_pid")?;
            filter.inherited = filter.has_threads() && follows_forks(tracefs)?;
            return Ok(filter);
        }

        let find = |setting: Setting, what: &'static str| {
            let ids = settings.list(setting).entries().filter_map(parse_pid);
            ids.filter_map(move |id| {
                let found = task::global_ids(id);
                found.or_else(|| refuse!(None, "{}: there is no {what} {id}", setting.name()))
            })
        };
        filter.ancestors =
            memory::collect(find(Setting::Pids, "process").map(|(_, process)| process))?;
        let threads = memory::collect(find(Setting::Threads, "thread"))?;
        if filter.ancestors.is_empty() && threads.is_empty() {
            return Err(ESRCH);
        } else if !threads.is_empty() {
            let named = filter.named.insert(Threads::new()?);
            threads
                .iter()
                .for_each(|(thread, _)| named.set(*thread, true));
        }
        sort::by_key(&mut filter.ancestors, |id| *id);
        filter.included = Some(Threads::new()?);
        Ok(filter)
    }

    /// Includes the threads and descendants that exist. [`Self::forked`] must be in use already.
    pub(crate) fn include_descendants(&self) {
        if let Some(included) = self
            .included
            .as_ref()
            .filter(|_| !self.ancestors.is_empty())
        {
            task::for_each_thread(|thread| {
                let mut line = core::iter::successors(Some(thread), |task| task.parent());
                if line.any(|task| self.ancestors.binary_search(&task.process_id()).is_ok()) {
                    included.set(thread.thread_id(), true);
                }
            });
        }
        self.complete.store(true, atomic::Relaxed);
    }

    /// Decides about a new task, whose id an earlier one may have had.
    pub(crate) fn forked(&self, creator: Task<'_>, child: Task<'_>) {
        if let Some(named) = &self.named {
            named.set(child.thread_id(), false);
        }
        for threads in [&self.included, &self.excluded].into_iter().flatten() {
            let member = self.inherited && threads.contains(creator.thread_id());
            // Until then the creator may be about to be included, and the child with it.
            if member || self.complete.load(atomic::Relaxed) {
                threads.set(child.thread_id(), member);
            }
        }
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.included.is_some() || self.excluded.is_some()
    }

    pub(crate) fn has_cgroup(&self) -> bool {
        self.cgroup.is_some()
    }

    /// Applies the part of the filter that is fixed for the life of a thread.
    #[inline(always)]
    pub(crate) fn admits_thread(&self, id: u32) -> bool {
        let is_named = || {
            self.named
                .as_ref()
                .is_some_and(|threads| threads.contains(id))
        };
        self.included
            .as_ref()
            .is_none_or(|threads| threads.contains(id) || is_named())
            && self
                .excluded
                .as_ref()
                .is_none_or(|threads| !threads.contains(id))
    }

    #[inline(always)]
    pub(crate) fn admits(&self, task: Task<'_>) -> bool {
        self.admits_thread(task.thread_id())
            && self
                .cgroup
                .as_ref()
                .is_none_or(|cgroup| cgroup.contains(task))
    }

    /// Like [`Self::admits`] for an idle task, which is in the root group.
    pub(crate) fn admits_idle(&self) -> bool {
        self.admits_thread(0) && self.cgroup.as_ref().is_none_or(Cgroup::is_root)
    }

    pub(crate) fn bytes(&self) -> usize {
        let sets = [&self.included, &self.excluded, &self.named]
            .into_iter()
            .flatten();
        sets.map(|threads| threads.0.bytes()).sum()
    }
}

fn follows_forks(tracefs: &Mount) -> Result<bool> {
    let options = tracefs.read(c"trace_options", 0)?;
    let mut lines = options.split(|byte| *byte == b'\n');
    Ok(lines.any(|option| option == b"function-fork"))
}
