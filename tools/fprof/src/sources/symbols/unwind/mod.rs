// SPDX-License-Identifier: MIT

//! User callchains from copies of stacks, unwound by `.eh_frame`.
//!
//! A thread reads the module's `user_stacks` while the run goes on, and keeps of each stack only
//! its chain. When a snapshot is loaded, the chains go into its trees.

mod arch;
mod cfi;
mod chains;
mod graft;
mod ledger;
mod signing;
mod table;
mod trace;
mod walk;

use super::processes::{Code, Processes};
use super::sideband::Sideband;
use crate::model::{self, Cpus, Marker, Profile, Symbol, SymbolId, SymbolKind, Symbols};
use anyhow::{Context, Result};
use chains::Frame;
use foldhash::HashMap;
use fprof_profile::loss::Loss;
use fprof_profile::snapshot::{Error, Node};
use fprof_profile::user_stack::Handle;
use graft::{Graft, Role};
use ledger::Ledger;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{thread, time::Duration};
use zerocopy::{little_endian::U64, IntoBytes};

/// Hooks cannot wake a reader, so it reads more often while one lane has more words than this.
const BUSY_WORDS: usize = 8 << 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Stands for the time of an address that has been located already. Its offset is then a number.
const LOCATED: u64 = u64::MAX;

/// What was mapped at the frames that the unwinder has put into profiles.
#[derive(Default)]
pub struct Located {
    frames: HashMap<u64, (u64, Option<Code>)>,
    count: u64,
}

impl Located {
    fn symbol(&mut self, frame: &Frame) -> Symbol {
        let Frame::At(address, code) = frame else {
            return Symbol::marker(Marker::Truncated);
        };
        self.count += 1;
        self.frames.insert(self.count, (*address, code.clone()));
        Symbol {
            offset: self.count,
            seen_ns: LOCATED,
            ..Symbol::new(SymbolKind::UserAddress, "")
        }
    }

    /// Returns the address and the code of a symbol, if it is one of those.
    pub fn take(&mut self, symbol: &Symbol) -> Option<(u64, Option<Code>)> {
        let number = (symbol.seen_ns == LOCATED).then_some(symbol.offset)?;
        self.frames.remove(&number)
    }
}

/// What the thread shares. It is locked before the sideband.
struct State {
    sideband: Arc<Mutex<Sideband>>,
    stacks: Option<File>,
    buffer: Vec<u64>,
    ledger: Ledger,
}

impl State {
    /// Unwinds what has arrived, and returns the most words that one lane had.
    fn catch_up(&mut self) -> usize {
        let length = self.read();
        if length == 0 {
            return 0;
        }
        let mut sideband = lock(&self.sideband);
        // A mapping's record is older than any stack that leads there.
        sideband.drain(false);
        self.ledger
            .add(&self.buffer[..length], &mut sideband.processes)
    }

    /// Returns the number of words. If the module is short of memory, it keeps them for later.
    fn read(&mut self) -> usize {
        let mut filled = 0;
        while let Some(file) = &self.stacks {
            if filled == self.buffer.as_bytes().len() {
                self.buffer
                    .resize((2 * self.buffer.len()).max(BUSY_WORDS), 0);
            }
            let rest = &mut self.buffer.as_mut_bytes()[filled..];
            let length = file.read_at(rest, filled as u64).unwrap_or(0);
            filled += length;
            if length < rest.len() {
                break;
            }
        }
        filled / size_of::<u64>()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Unwinder {
    state: Arc<Mutex<State>>,
    pub located: Located,
}

impl Unwinder {
    pub fn new(sideband: Arc<Mutex<Sideband>>) -> Self {
        let state = State {
            sideband,
            stacks: None,
            buffer: Vec::new(),
            ledger: Ledger::default(),
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            located: Located::default(),
        }
    }

    /// Reads `stacks` from now on, with pauses of at most `patience`.
    pub fn follow(&self, stacks: File, patience: Duration) -> Result<()> {
        let mut state = lock(&self.state);
        state.stacks = Some(stacks);
        // The first read has what the open found. Each later one is up to date.
        state.catch_up();
        let shared = Arc::downgrade(&self.state);
        let thread = thread::Builder::new().spawn(move || keep_up(&shared, patience));
        thread.map(drop).context("cannot start a thread")
    }

    /// Loads a snapshot of the run, with its user frames. Intervals must come in their order.
    pub fn load(&mut self, bytes: &[u8]) -> Result<Profile, Error> {
        let state = &mut *lock(&self.state);
        state.catch_up();
        let (ledger, mut sideband) = (&mut state.ledger, lock(&state.sideband));
        sideband.drain(false);

        let (shares, mut known, mut serial) = (ledger.shares(), HashMap::default(), 0);
        let graft = |nodes: &[Node], handles: &[U64], symbols: &mut Symbols, ids: &mut Vec<_>| {
            let handle = |index: usize| handles.get(index).map(|handle| Handle(handle.get()));
            serial = serial.max(handle(0).map_or(0, Handle::serial));
            let roles = roles(nodes, symbols, ids, ledger, &sideband.processes);
            let chains = &ledger.walker.chains;
            let symbol_of = |frame| {
                *known.entry(frame).or_insert_with(|| {
                    ids.push(symbols.intern(self.located.symbol(chains.frame(frame))));
                    ids.len() as u32 - 1
                })
            };
            let shares_of = |index| handle(index).and_then(|handle| shares.get(&handle));
            Graft::new(nodes, chains, symbol_of)
                .apply(&roles, |index| shares_of(index).map_or(&[], Vec::as_slice))
        };
        let mut profile = model::load_with(bytes, Cpus::Apart, Some(&mut { graft }))?;

        ledger.close(serial);
        let (key, lost) = (Loss::UserStacks.key(), std::mem::take(&mut ledger.lost));
        profile
            .info
            .set(key, profile.info.number(key).unwrap_or(0) + lost);
        Ok(profile)
    }
}

impl Drop for Unwinder {
    fn drop(&mut self) {
        // The thread may outlive us by a pause, and an open file pins the module.
        lock(&self.state).stacks = None;
    }
}

fn roles(
    nodes: &[Node],
    symbols: &Symbols,
    ids: &[SymbolId],
    ledger: &mut Ledger,
    processes: &Processes,
) -> Vec<Role> {
    let role = |node: &Node| {
        let parent = nodes.get(node.parent.get() as usize);
        if parent.is_none_or(|parent| parent.parent != Node::NO_PARENT) {
            return Role::Other;
        }
        let symbol = &symbols[ids[node.symbol.get() as usize]];
        let code = || processes.find(symbol.pid, symbol.offset, symbol.seen_ns);
        match symbol.kind {
            SymbolKind::UserAddress if ledger.walker.has_caller(code()) => Role::Orphan,
            _ if symbol.is_marker(Marker::UserStack) => Role::Stack,
            _ => Role::Other,
        }
    };
    nodes.iter().map(role).collect()
}

fn keep_up(shared: &Weak<Mutex<State>>, patience: Duration) {
    let mut pause = patience;
    loop {
        thread::sleep(pause);
        let Some(shared) = shared.upgrade() else {
            return;
        };
        pause = match lock(&shared).catch_up() {
            BUSY_WORDS.. => (pause / 2).max(SHORTEST_PAUSE),
            _ => (pause + pause / 8).min(patience),
        };
    }
}

#[cfg(test)]
mod tests;
