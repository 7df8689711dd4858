// SPDX-License-Identifier: MIT

//! Keeping the processes' histories up to date with perf's side-band records.

use super::hotplug::Announcements;
use super::mapping::{FileId, Mapping};
use super::processes::Processes;
use super::rings::{News, Rings};
use super::{procfs, Scope};
use crate::output::note;
use perf_event::data::Mmap2;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// How often to look for CPUs that came unannounced. Each look takes time from the workload.
pub const HOTPLUG_PERIOD: Duration = Duration::from_secs(1);

/// A ring per online CPU, and what their records have told so far.
pub struct Sideband {
    pub processes: Processes,
    rings: Rings,
    announcements: Option<Announcements>,
    /// Records that arrived during the last drain. Their causes may have gone to a drained ring.
    early: Vec<(u64, News)>,
}

impl Sideband {
    /// Starts following `scope`. The epoll set `arrivals` is readable when there is news.
    pub fn open(scope: Scope, arrivals: Arc<OwnedFd>) -> Self {
        let announcements = Announcements::subscribe(&arrivals).ok();
        let mut rings = Rings::new(arrivals);
        if let Err(error) = rings.follow_online_cpus() {
            let remedy = match error.raw_os_error() {
                Some(libc::EMFILE) => "raise `ulimit -n`",
                _ => "run fprof as root, outside any container",
            };
            note(format_args!(
                "cannot open perf events ({error}), so processes that exit during the run will \
                 have no names; {remedy}"
            ));
        }
        // With the rings open first, no mapping can fall between the two.
        let mut processes = Processes::new(scope);
        processes.catch_up(rings.gap.take().unwrap_or(rings.checked));
        Self {
            processes,
            rings,
            announcements,
            early: Vec::new(),
        }
    }

    /// Applies the records that have arrived. With `look`, the CPUs are looked at in any case.
    pub fn drain(&mut self, look: bool) {
        self.apply_records();
        let announced = self.announcements.as_ref().is_some_and(Announcements::take);
        let unchecked = Duration::from_nanos(procfs::now() - self.rings.checked);
        if look || announced || unchecked >= HOTPLUG_PERIOD {
            // A failure has been reported at the start.
            let _ = self.rings.follow_online_cpus();
            if let Some(since) = self.rings.gap.take() {
                self.processes.catch_up(since);
            }
        }
    }

    /// Returns how many records were lost since the last call.
    pub fn take_lost(&mut self) -> u64 {
        std::mem::take(&mut self.rings.lost)
    }

    fn apply_records(&mut self) {
        let (now, mut news) = (procfs::now(), std::mem::take(&mut self.early));
        let overdue = news.iter().map(|(time, _)| *time).fold(now, u64::max);
        self.rings.take(&mut news);
        news.sort_by_key(|(time, _)| *time);
        self.early = news.split_off(news.partition_point(|(time, _)| *time <= overdue));
        for (time, news) in news {
            match news {
                News::Mapped(record) => self.processes.mapped(record.pid, time, &mapping(&record)),
                News::Forked { pid, parent } => self.processes.forked(pid, time, parent),
                News::Executed { pid } => self.processes.executed(pid, time),
            }
        }
    }

    /// Whether records are waiting that will not make `arrivals` readable again.
    pub fn has_backlog(&self) -> bool {
        !self.early.is_empty()
    }
}

fn mapping<'a>(record: &'a Mmap2<'_>) -> Mapping<'a> {
    Mapping {
        addresses: record.addr..record.addr.saturating_add(record.len),
        offset: record.pgoff,
        is_shared: record.flags & libc::MAP_SHARED as u32 != 0,
        path: Path::new(record.filename_os()),
        id: FileId {
            device: [record.maj(), record.min()].map(Option::unwrap_or_default),
            inode: record.ino().unwrap_or_default(),
        },
    }
}
