// SPDX-License-Identifier: MIT

//! Sending a spool's pprof files to a store, on a thread that a slow store can hold up.
//!
//! The folder is the queue. A file leaves it only once the store has taken it, so whatever an
//! outage or a crash leaves there is sent later.

mod endpoint;
mod store;

pub use endpoint::Endpoint;

use super::spool::Spool;
use crate::output::note;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use store::{Failure, Store, Taken};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The longest pauses before the store is tried again, and before a file that it has refused is.
const STORE_PAUSE: Duration = Duration::from_secs(60);
const FILE_PAUSE: Duration = Duration::from_secs(3600);

/// The thread that sends.
pub struct Pusher {
    wake: Sender<()>,
    thread: JoinHandle<usize>,
}

impl Pusher {
    /// Starts sending the files of `queue`, each of which then moves to `sent`.
    pub fn start(endpoint: Endpoint, queue: Spool, sent: Spool) -> Result<Self> {
        let (wake, woken) = mpsc::channel();
        let worker = Worker {
            store: Store::new(endpoint),
            queue,
            sent,
            woken,
            outage: None,
            refused: BTreeMap::new(),
            deadline: None,
        };
        let thread = thread::Builder::new().spawn(|| worker.run());
        let thread = thread.context("cannot start a thread")?;
        Ok(Self { wake, thread })
    }

    /// Says that the queue has a new file.
    pub fn wake(&self) {
        let _ = self.wake.send(());
    }

    /// Tries what is left once more, for a limited time, and returns how many files remain.
    pub fn finish(self) -> usize {
        drop(self.wake);
        let joined = self.thread.join();
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// When to try something again that has failed.
#[derive(Clone, Copy)]
struct Retry {
    at: Instant,
    pause: Duration,
}

impl Retry {
    fn after(earlier: Option<Self>, longest: Duration) -> Self {
        let pause = earlier.map_or(FIRST_PAUSE, |retry| longest.min(2 * retry.pause));
        let at = Instant::now() + pause;
        Self { at, pause }
    }
}

struct Worker {
    store: Store,
    queue: Spool,
    sent: Spool,
    woken: Receiver<()>,
    outage: Option<Retry>,
    /// The files that the store has refused, and with None those that it has and that cannot move.
    refused: BTreeMap<PathBuf, Option<Retry>>,
    /// When to give up, once the recording has ended.
    deadline: Option<Instant>,
}

impl Worker {
    fn run(mut self) -> usize {
        while !self.is_ending() {
            self.send_all();
            let files = self.refused.values().flatten().map(|retry| retry.at);
            let next = self.outage.map(|retry| retry.at).or(files.min());
            let pause = next.map_or(FILE_PAUSE, |at| at.duration_since(Instant::now()));
            if self.woken.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
                self.deadline.get_or_insert(Instant::now() + store::TIMEOUT);
            }
        }
        self.refused.retain(|_, retry| retry.is_none());
        self.send_all();
        self.queue.list().map_or(0, |files| files.len())
    }

    fn is_ending(&mut self) -> bool {
        if self.deadline.is_none() && self.woken.try_recv() == Err(TryRecvError::Disconnected) {
            self.deadline = Some(Instant::now() + store::TIMEOUT);
        }
        self.deadline.is_some()
    }

    fn send_all(&mut self) {
        let files = match self.queue.list() {
            Ok(files) => files,
            Err(error) => return self.fail(&format!("cannot list the profiles: {error}")),
        };
        self.refused
            .retain(|file, _| files.binary_search(file).is_ok());
        for file in files {
            let now = Instant::now();
            let is_due = |retry: &Option<Retry>| retry.is_some_and(|retry| retry.at <= now);
            if self.is_ending() && self.deadline < Some(now) {
                return;
            } else if self.refused.get(&file).is_none_or(is_due) {
                if let Err(reason) = self.send(&file) {
                    return self.fail(&reason);
                }
            }
        }
        self.outage = None;
    }

    /// Fails only if no other file is worth trying now.
    fn send(&mut self, file: &Path) -> Result<(), String> {
        let name = file.display();
        let bytes = fs::read(file).map_err(|error| Failure::Profile(error.to_string()));
        let taken = match bytes.and_then(|bytes| self.store.send(&bytes)) {
            Ok(taken) => taken,
            Err(Failure::Store(reason)) => return Err(reason),
            Err(Failure::Profile(reason)) => {
                let earlier = self.refused.get(file).copied().flatten();
                if earlier.is_none() {
                    note(format_args!("{name} was not taken, and stays: {reason}"));
                }
                let retry = Retry::after(earlier, FILE_PAUSE);
                self.refused.insert(file.into(), Some(retry));
                return Ok(());
            }
        };
        if self.outage.take().is_some() {
            note(format_args!("{} takes profiles again", self.store.endpoint));
        }
        if let Taken::Redated = taken {
            note(format_args!(
                "{name} was too old for the store, which has it under the present time"
            ));
        }
        self.refused.remove(file);
        if let Err(error) = self.sent.adopt(file) {
            note(format_args!(
                "{name} was sent, and cannot be moved: {error}"
            ));
            self.refused.insert(file.into(), None);
        }
        Ok(())
    }

    fn fail(&mut self, reason: &str) {
        if self.outage.is_none() {
            let store = &self.store.endpoint;
            note(format_args!(
                "cannot push to {store}, so profiles wait: {reason}"
            ));
        }
        self.outage = Some(Retry::after(self.outage, STORE_PAUSE));
    }
}
