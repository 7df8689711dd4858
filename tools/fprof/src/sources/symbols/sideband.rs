// SPDX-License-Identifier: MIT

//! Reading perf's side-band records, as `include/uapi/linux/perf_event.h` lays them out.

use super::mapping::{FileId, Mapping};
use super::processes::Processes;
use super::ring::Ring;
use crate::output::note;
use perf_event_open_sys::bindings as perf;
use rustix::event::epoll::{self, EventData, EventFlags};
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};
use zerocopy::FromBytes;

const HEADER_BYTES: usize = size_of::<perf::perf_event_header>();
/// How often to look for CPUs that have come or gone. Each look takes time from the workload.
pub const HOTPLUG_PERIOD: Duration = Duration::from_secs(1);

/// A ring per online CPU, and what their records have told so far.
pub struct Sideband {
    pub processes: Processes,
    /// Records that had no room in a ring.
    pub lost: u64,
    rings: BTreeMap<u32, Ring>,
    rings_checked: Instant,
    /// An epoll set of the rings.
    arrivals: Arc<OwnedFd>,
}

impl Sideband {
    pub fn open(only: Option<u32>, arrivals: Arc<OwnedFd>) -> Self {
        let mut sideband = Self {
            processes: Processes::new(),
            lost: 0,
            rings: BTreeMap::new(),
            rings_checked: Instant::now(),
            arrivals,
        };
        if let Err(error) = sideband.follow_online_cpus() {
            note(format_args!(
                "cannot open perf events ({error}), so processes that exit during the run will \
                 have no names; run fprof as root, outside any container"
            ));
        }
        // With the rings open first, no mapping can fall between the two.
        sideband.processes.read_present(only);
        sideband
    }

    pub fn drain(&mut self) {
        let mut bytes = Vec::new();
        self.rings
            .values_mut()
            .for_each(|ring| ring.take(&mut bytes));
        let mut records: Vec<_> = Record::split(&bytes).collect();
        records.sort_by_key(Record::time);
        for record in records {
            self.apply(&record);
        }
        if self.rings_checked.elapsed() >= HOTPLUG_PERIOD {
            self.rings_checked = Instant::now();
            // A CPU that has just left again is no news, and other failures have been reported.
            let _ = self.follow_online_cpus();
        }
    }

    /// An event does not survive its CPU's going offline.
    fn follow_online_cpus(&mut self) -> io::Result<()> {
        let online = cpu_list(&fs::read_to_string("/sys/devices/system/cpu/online")?);
        self.rings
            .retain(|cpu, _| online.binary_search(cpu).is_ok());
        for cpu in online {
            if let Entry::Vacant(slot) = self.rings.entry(cpu) {
                let ring = slot.insert(Ring::open(cpu)?);
                epoll::add(
                    &self.arrivals,
                    ring.event(),
                    EventData::new_u64(0),
                    EventFlags::IN,
                )?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, record: &Record<'_>) -> Option<()> {
        let (pid, time) = (record.field(0)?, record.time());
        match record.kind {
            perf::PERF_RECORD_MMAP2 => self.processes.mapped(pid, time, &record.mapping()?),
            perf::PERF_RECORD_FORK => self.processes.forked(pid, time, record.field(4)?),
            perf::PERF_RECORD_COMM if record.has(perf::PERF_RECORD_MISC_COMM_EXEC) => {
                self.processes.executed(pid, time);
            }
            perf::PERF_RECORD_LOST => self.lost += record.field::<u64>(8)?,
            _ => {}
        }
        Some(())
    }
}

fn cpu_list(text: &str) -> Vec<u32> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).flatten().collect()
}

struct Record<'a> {
    kind: u32,
    misc: u16,
    /// All that follows the header. It ends with the time.
    body: &'a [u8],
}

impl<'a> Record<'a> {
    fn split(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (kind, rest) = u32::read_from_prefix(bytes).ok()?;
            let ([misc, size], _) = <[u16; 2]>::read_from_prefix(rest).ok()?;
            let body = bytes.get(HEADER_BYTES..size.into())?;
            bytes = &bytes[size.into()..];
            Some(Self { kind, misc, body })
        })
    }

    fn has(&self, flag: u32) -> bool {
        u32::from(self.misc) & flag != 0
    }

    fn field<T: FromBytes>(&self, offset: usize) -> Option<T> {
        Some(T::read_from_prefix(self.body.get(offset..)?).ok()?.0)
    }

    fn time(&self) -> u64 {
        u64::read_from_suffix(self.body).map_or(0, |(_, time)| time)
    }

    fn mapping(&self) -> Option<Mapping<'a>> {
        let [start, length, offset]: [u64; 3] = self.field(8)?;
        let id = FileId {
            device: self.field(32)?,
            inode: self.field(40)?,
        };
        let path = self.body.get(64..)?.split(|byte| *byte == 0).next()?;
        Some(Mapping {
            addresses: start..start.saturating_add(length),
            offset,
            path: Path::new(OsStr::from_bytes(path)),
            id,
        })
    }
}
