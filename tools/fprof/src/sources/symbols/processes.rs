// SPDX-License-Identifier: MIT

//! The history of each process's address space.

use super::files::{self, Files, MappedFile};
use super::mapping::{self, FileId, Mapping};
use super::perf_map::PerfMapPlace;
use super::{procfs, Scope};
use foldhash::{HashMap, HashSet};
use rustix::process::{test_kill_process, Pid};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

/// How many ancestors' roots are tried for the file of a process that has already exited.
const ANCESTORS: usize = 8;

/// What is at a user address.
#[derive(Clone)]
pub enum Code {
    /// An offset within a file.
    File(Arc<MappedFile>, u64),
    /// Memory that is not of an ELF file, into which a JIT compiler may have put it.
    Anonymous(Arc<PerfMapPlace>),
}

enum Change {
    Mapped {
        addresses: Range<u64>,
        /// What is at the first of the addresses.
        code: Code,
    },
    /// What was there has been replaced, at a time of which there is no record.
    Unsure(Range<u64>),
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
    /// Files that are not programs. A JIT compiler maps one of them over and over.
    code_caches: HashSet<FileId>,
    was_dead: bool,
}

pub struct Processes {
    histories: HashMap<u32, History>,
    files: Files,
    scope: Scope,
    /// The processes whose present mappings [`Self::find_or_ask`] has read.
    asked: HashSet<u32>,
}

impl Processes {
    pub fn new(scope: Scope) -> Self {
        Self {
            histories: HashMap::default(),
            files: Files::default(),
            scope,
            asked: HashSet::default(),
        }
    }

    /// Learns from `/proc` of the mappings that were made `since` then and have no record.
    pub fn catch_up(&mut self, since: u64) {
        for pid in self.scope.survey() {
            let maps = procfs::read(pid, "maps").unwrap_or_default();
            let now = procfs::now();
            for mapping in mapping::executable(&maps) {
                self.found_mapped(pid, since..now, &mapping);
            }
        }
    }

    fn found_mapped(&mut self, pid: u32, gap: Range<u64>, mapping: &Mapping<'_>) {
        let history = self.histories.get(&pid);
        let earliest = history.map_or(0, History::program_start).max(gap.start);
        let time = match self.find(pid, mapping.addresses.start, gap.end) {
            Some(known) if known.is(mapping) => return,
            Some(_) => {
                self.record(pid, earliest, Change::Unsure(mapping.addresses.clone()));
                gap.end
            }
            None => earliest,
        };
        let change = self.change_for(pid, gap.end, mapping);
        self.record(pid, time, change);
    }

    /// Takes the present mappings of `pid` for those at `time`.
    fn read_maps(&mut self, pid: u32, time: u64) {
        let maps = procfs::read(pid, "maps").unwrap_or_default();
        for mapping in mapping::executable(&maps) {
            self.mapped(pid, time, &mapping);
        }
    }

    pub fn mapped(&mut self, pid: u32, time: u64, mapping: &Mapping<'_>) {
        let change = self.change_for(pid, time, mapping);
        self.record(pid, time, change);
    }

    fn change_for(&mut self, pid: u32, time: u64, mapping: &Mapping<'_>) -> Change {
        let parent = |pid: &u32| self.histories.get(pid)?.parents().next_back();
        let lineage = std::iter::successors(Some(pid), parent).take(ANCESTORS);
        let (lineage, time) = (Vec::from_iter(lineage), procfs::wall_time(time));
        let is_profiled = || self.scope.includes(&lineage);
        let history = self.histories.entry(pid).or_default();
        let code = if mapping.is_anonymous() || history.is_code_cache(mapping, pid, time) {
            let place = history.perf_map.get_or_insert_with(|| {
                let folders = is_profiled().then_some(&mut self.files.folders);
                PerfMapPlace::of(pid, time, folders).into()
            });
            Code::Anonymous(Arc::clone(place))
        } else {
            let file = self.files.get(mapping, time, &lineage, is_profiled);
            Code::File(file, mapping.offset)
        };
        let addresses = mapping.addresses.clone();
        Change::Mapped { addresses, code }
    }

    pub fn executed(&mut self, pid: u32, time: u64) {
        self.record(pid, time, Change::Executed).forget_jit();
    }

    pub fn forked(&mut self, pid: u32, time: u64, parent: u32) {
        // A new thread is reported with its own process as the parent.
        if pid != parent {
            self.scope.forked(pid, parent);
            self.record(pid, time, Change::Forked { parent })
                .forget_jit();
        }
    }

    fn record(&mut self, pid: u32, time: u64, change: Change) -> &mut History {
        let history = self.histories.entry(pid).or_default();
        let position = history.changes.partition_point(|(at, _)| *at <= time);
        history.changes.insert(position, (time, change));
        history.was_dead = false;
        history
    }

    /// Takes back what [`Self::find_or_ask`] has learnt from `/proc`, before that is out of date.
    pub fn forget_answers(&mut self) {
        for pid in self.asked.drain() {
            if let Some(history) = self.histories.get_mut(&pid) {
                history.changes.retain(|(at, _)| *at != u64::MAX);
            }
        }
    }

    /// Whether `pid` has become another program or process after `time`.
    fn was_replaced_after(&self, pid: u32, time: u64) -> bool {
        let history = self.histories.get(&pid);
        history.is_some_and(|history| history.program_start() > time)
    }

    /// Returns when the mappings that `pid` had at `time` came to be so.
    pub fn last_change(&self, pid: u32, time: u64) -> u64 {
        let changes = self
            .histories
            .get(&pid)
            .map_or(&[][..], |history| &history.changes);
        let past = &changes[..changes.partition_point(|(at, _)| *at <= time)];
        past.last().map_or(0, |(at, _)| *at)
    }

    /// Like [`Self::find`], but the record may have been lost. If the process lives, `/proc` knows.
    pub fn find_or_ask(&mut self, pid: u32, address: u64, time: u64) -> Option<Code> {
        let code = self.find(pid, address, time);
        if code.is_some() || self.was_replaced_after(pid, time) {
            return code;
        }
        if self.asked.insert(pid) {
            self.read_maps(pid, u64::MAX);
        }
        self.find(pid, address, u64::MAX)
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
                    Change::Unsure(addresses) if addresses.contains(&address) => return None,
                    Change::Mapped { .. } | Change::Unsure(_) => {}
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
        self.scope.retain(|pid| needed.contains(pid));
        self.files.close_unused();
    }
}

impl History {
    fn is_code_cache(&mut self, mapping: &Mapping<'_>, pid: u32, time: SystemTime) -> bool {
        let is_cache = mapping.may_be_generated()
            && (self.code_caches.contains(&mapping.id) || !files::is_program(mapping, pid, time));
        self.code_caches.extend(is_cache.then_some(mapping.id));
        is_cache
    }

    fn forget_jit(&mut self) {
        self.perf_map = None;
        self.code_caches.clear();
    }

    /// Returns the time of the last fork or exec, or 0.
    fn program_start(&self) -> u64 {
        let mut changes = self.changes.iter();
        let start = changes.rfind(|(_, c)| matches!(c, Change::Executed | Change::Forked { .. }));
        start.map_or(0, |(time, _)| *time)
    }

    fn parents(&self) -> impl DoubleEndedIterator<Item = u32> + '_ {
        self.changes.iter().filter_map(|(_, change)| match change {
            Change::Forked { parent } => Some(*parent),
            _ => None,
        })
    }
}

impl Code {
    /// Whether it is what `mapping` starts with.
    fn is(&self, mapping: &Mapping<'_>) -> bool {
        match self {
            Self::File(file, offset) => file.id == mapping.id && *offset == mapping.offset,
            Self::Anonymous(_) => mapping.is_anonymous() || mapping.may_be_generated(),
        }
    }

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
            Code::File(file, offset) => Some((file.path.display().to_string(), offset)),
            Code::Anonymous(_) => Some((String::new(), address)),
        }
    }

    #[test]
    fn an_address_is_looked_up_as_of_its_sample() {
        let mut processes = Processes::new(Scope::All);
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
    fn a_mapping_without_a_record_is_never_taken_for_the_one_before() {
        let mut processes = Processes::new(Scope::All);
        let maps = "1000-2000 r-xp 00000000 08:01 12 /no/new\n\
                    5000-6000 r-xp 00000000 08:01 13 /no/library";
        map(
            &mut processes,
            PARENT,
            10,
            "1000-2000 r-xp 00000000 08:01 11 /no/old",
        );
        processes.forked(CHILD, 25, PARENT);
        for mapping in mapping::executable(maps.as_bytes()) {
            processes.found_mapped(CHILD, 20..40, &mapping);
        }

        assert_eq!(at(&processes, CHILD, 0x1000, 30), None);
        assert_eq!(
            at(&processes, CHILD, 0x1000, 40),
            Some(("/no/new".into(), 0))
        );
        assert_eq!(
            at(&processes, CHILD, 0x5000, 30),
            Some(("/no/library".into(), 0))
        );
    }

    #[test]
    fn a_dead_process_outlasts_one_interval() {
        let mut processes = Processes::new(Scope::All);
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
        let mut processes = Processes::new(Scope::All);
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
