// SPDX-License-Identifier: MIT

//! The history of each process's address space.

use super::files::{Files, MappedFile};
use super::mapping::{self, Mapping};
use super::perf_map::PerfMapPlace;
use foldhash::{HashMap, HashSet};
use rustix::process::{test_kill_process, Pid};
use rustix::time::{clock_gettime, ClockId};
use std::ops::Range;
use std::{fs, sync::Arc};

/// How many ancestors' roots are tried for the file of a process that has already exited.
const ANCESTORS: usize = 8;

/// What is at a user address.
pub enum Code {
    /// An offset within a file.
    File(Arc<MappedFile>, u64),
    /// Memory without a file, into which a JIT compiler may have put it.
    Anonymous(Arc<PerfMapPlace>),
}

enum Change {
    Mapped {
        addresses: Range<u64>,
        /// What is at the first of the addresses.
        code: Code,
    },
    Executed,
    Forked {
        parent: u32,
    },
}

#[derive(Default)]
struct History {
    /// Ordered by `CLOCK_MONOTONIC`. They run on through the reuse of a PID.
    changes: Vec<(u64, Change)>,
    perf_map: Option<Arc<PerfMapPlace>>,
    was_dead: bool,
}

pub struct Processes {
    histories: HashMap<u32, History>,
    files: Files,
}

impl Processes {
    pub fn new() -> Self {
        Self {
            histories: HashMap::default(),
            files: Files::new(),
        }
    }

    /// Reads the mappings that there are now: those of `only` one process, or of all.
    pub fn read_present(&mut self, only: Option<u32>) {
        let now = clock_gettime(ClockId::Monotonic);
        let now = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
        let all = || {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            entries
                .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
                .collect()
        };
        for pid in only.map_or_else(all, |pid| vec![pid]) {
            self.read_maps(pid, now);
        }
    }

    /// Takes the present mappings of `pid` for those at `time`.
    pub fn read_maps(&mut self, pid: u32, time: u64) {
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        for mapping in mapping::executable(&maps) {
            self.mapped(pid, time, &mapping);
        }
    }

    pub fn mapped(&mut self, pid: u32, time: u64, mapping: &Mapping<'_>) {
        let code = if mapping.is_anonymous() {
            let place = &mut self.histories.entry(pid).or_default().perf_map;
            Code::Anonymous(
                place
                    .get_or_insert_with(|| PerfMapPlace::of(pid).into())
                    .clone(),
            )
        } else {
            let histories = &self.histories;
            let parent = |pid: &u32| histories.get(pid)?.parents().next_back();
            let lineage = std::iter::successors(Some(pid), parent).take(ANCESTORS);
            Code::File(self.files.get(mapping, pid, lineage), mapping.offset)
        };
        let addresses = mapping.addresses.clone();
        self.record(pid, time, Change::Mapped { addresses, code });
    }

    pub fn executed(&mut self, pid: u32, time: u64) {
        self.record(pid, time, Change::Executed).perf_map = None;
    }

    pub fn forked(&mut self, pid: u32, time: u64, parent: u32) {
        // A new thread is reported with its own process as the parent.
        if pid != parent {
            self.record(pid, time, Change::Forked { parent }).perf_map = None;
        }
    }

    fn record(&mut self, pid: u32, time: u64, change: Change) -> &mut History {
        let history = self.histories.entry(pid).or_default();
        let position = history.changes.partition_point(|(at, _)| *at <= time);
        history.changes.insert(position, (time, change));
        history.was_dead = false;
        history
    }

    /// Takes back what was recorded for `time` and later.
    pub fn forget_since(&mut self, pid: u32, time: u64) {
        if let Some(history) = self.histories.get_mut(&pid) {
            history.changes.retain(|(at, _)| *at < time);
        }
    }

    /// Returns what `pid` had at `address` at `time`.
    pub fn find(&self, mut pid: u32, address: u64, mut time: u64) -> Option<Code> {
        let mut executions = 0;
        'lineage: loop {
            let changes = &self.histories.get(&pid)?.changes;
            let past = &changes[..changes.partition_point(|(at, _)| *at <= time)];
            for (at, change) in past.iter().rev() {
                match change {
                    Change::Mapped { addresses, code } if addresses.contains(&address) => {
                        return Some(code.after(address - addresses.start));
                    }
                    Change::Mapped { .. } => {}
                    // Until `execve` returns, samples still have the old program's address.
                    Change::Executed if executions == 0 => executions += 1,
                    Change::Executed => return None,
                    Change::Forked { parent } => {
                        (pid, time) = (*parent, at.checked_sub(1)?);
                        continue 'lineage;
                    }
                }
            }
            return None;
        }
    }

    /// Drops the processes that were dead at the last call too, unless a live one inherits from them.
    pub fn forget_the_dead(&mut self) {
        let mut pending = Vec::new();
        for (pid, history) in &mut self.histories {
            pending.extend((!history.was_dead).then_some(*pid));
            let process = Pid::from_raw(*pid as i32);
            history.was_dead = process.is_none_or(|process| test_kill_process(process).is_err());
        }
        let mut needed = HashSet::default();
        while let Some(pid) = pending.pop() {
            if needed.insert(pid) {
                pending.extend(
                    self.histories
                        .get(&pid)
                        .into_iter()
                        .flat_map(History::parents),
                );
            }
        }
        self.histories.retain(|pid, _| needed.contains(pid));
        self.files.close_unused();
    }
}

impl History {
    fn parents(&self) -> impl DoubleEndedIterator<Item = u32> + '_ {
        self.changes.iter().filter_map(|(_, change)| match change {
            Change::Forked { parent } => Some(*parent),
            _ => None,
        })
    }
}

impl Code {
    fn after(&self, bytes: u64) -> Self {
        match self {
            Self::File(file, offset) => Self::File(Arc::clone(file), offset.wrapping_add(bytes)),
            Self::Anonymous(place) => Self::Anonymous(Arc::clone(place)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Above the kernel's limit, so that no real process has these.
    const PARENT: u32 = 5_000_000;
    const CHILD: u32 = 5_000_001;

    fn map(processes: &mut Processes, pid: u32, time: u64, line: &str) {
        processes.mapped(
            pid,
            time,
            &mapping::executable(line.as_bytes()).next().unwrap(),
        );
    }

    fn at(processes: &Processes, pid: u32, address: u64, time: u64) -> Option<(String, u64)> {
        match processes.find(pid, address, time)? {
            Code::File(file, offset) => Some((file.name.clone(), offset)),
            Code::Anonymous(_) => Some((String::new(), address)),
        }
    }

    #[test]
    fn an_address_is_looked_up_as_of_its_sample() {
        let mut processes = Processes::new();
        map(
            &mut processes,
            PARENT,
            10,
            "1000-2000 r-xp 00003000 08:01 11    /no/old shell",
        );
        processes.forked(CHILD, 20, PARENT);
        map(
            &mut processes,
            PARENT,
            25,
            "1000-2000 r-xp 00000000 08:01 12    /no/other",
        );
        map(
            &mut processes,
            CHILD,
            31,
            "1000-2000 r-xp 00000000 08:01 13    /no/new",
        );
        processes.executed(CHILD, 30);

        assert_eq!(
            at(&processes, CHILD, 0x1010, 28),
            Some(("/no/old shell".into(), 0x3010))
        );
        assert_eq!(
            at(&processes, CHILD, 0x1010, 40),
            Some(("/no/new".into(), 0x10))
        );
        assert_eq!(
            at(&processes, PARENT, 0x1010, 40),
            Some(("/no/other".into(), 0x10))
        );
        assert_eq!(at(&processes, CHILD, 0x2000, 40), None);
    }

    #[test]
    fn a_dead_process_outlasts_one_interval() {
        let mut processes = Processes::new();
        map(
            &mut processes,
            PARENT,
            10,
            "1000-2000 r-xp 00000000 08:01 11 /no/program",
        );
        processes.forget_the_dead();
        assert!(at(&processes, PARENT, 0x1000, 20).is_some());
        processes.forget_the_dead();
        assert!(at(&processes, PARENT, 0x1000, 20).is_none());
    }

    #[test]
    fn a_dead_parent_stays_for_its_live_child() {
        let mut processes = Processes::new();
        map(
            &mut processes,
            PARENT,
            10,
            "1000-2000 r-xp 00000000 08:01 11 /no/daemon",
        );
        processes.forked(std::process::id(), 20, PARENT);
        (0..3).for_each(|_| processes.forget_the_dead());
        assert_eq!(
            at(&processes, std::process::id(), 0x1000, 30),
            Some(("/no/daemon".into(), 0))
        );
    }
}
