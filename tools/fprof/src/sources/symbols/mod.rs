// SPDX-License-Identifier: MIT

//! Names, inlined frames and source lines for sampled addresses.
//!
//! A user address means something only in its process and at its time, and the process may be
//! gone when the run ends. So a thread follows perf's records of mappings while the run goes on,
//! and holds the files of the profiled processes open.

mod debug_file;
mod debuginfod;
mod elf;
mod files;
mod go;
mod handle;
mod hotplug;
mod kernel;
mod mapping;
mod names;
mod perf_map;
mod processes;
pub mod procfs;
mod program;
mod programs;
mod reader;
mod rings;
mod scope;
mod segments;
mod sideband;
mod unwind;
mod user;
mod version;

pub use reader::{serve, READER_NAME};
pub use scope::Scope;

use crate::model::{info, Profile};
use anyhow::{Context, Result};
use debuginfod::Debuginfod;
use fprof_profile::snapshot;
use names::Names;
use reader::Reader;
use rustix::event::{epoll, Timespec};
use sideband::{Sideband, HOTPLUG_PERIOD};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{thread, time::Duration};
use unwind::Unwinder;

/// Waking up for each record would slow a workload that starts many programs.
const DRAIN_PERIOD: Duration = Duration::from_millis(20);

/// Where debug information is, besides the usual places.
#[derive(Clone, Debug, Default)]
pub struct DebugFiles {
    /// Folders that have a `.build-id` folder, as `/usr/lib/debug` has.
    pub folders: Vec<PathBuf>,
    /// The running kernel's image.
    pub vmlinux: Option<PathBuf>,
}

/// Knows the address spaces of all processes since it was started.
pub struct Symbolizer {
    sideband: Arc<Mutex<Sideband>>,
    unwinder: Unwinder,
    reader: Reader,
    vmlinux: Option<kernel::Image>,
    debug_folders: Vec<PathBuf>,
    /// Whether more intervals may come, for which parsed files are worth their memory.
    goes_on: bool,
}

impl Symbolizer {
    /// Starts following the mappings of the processes in `scope`.
    pub fn start(debug: &DebugFiles, scope: Scope) -> Result<Self> {
        // The reader could only fail over a mistake in these settings, and only after the run.
        Debuginfod::from_env()?;
        let vmlinux = debug
            .vmlinux
            .as_deref()
            .map(kernel::Image::open)
            .transpose()?;
        let arrivals = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let sideband = Sideband::open(scope, Arc::clone(&arrivals));
        let sideband = Arc::new(Mutex::new(sideband));
        let shared = Arc::downgrade(&sideband);
        thread::Builder::new()
            .spawn(move || follow(&shared, &arrivals))
            .context("cannot start a thread")?;
        Ok(Self {
            unwinder: Unwinder::new(Arc::clone(&sideband)),
            sideband,
            reader: Reader::default(),
            vmlinux,
            debug_folders: debug.folders.clone(),
            goes_on: true,
        })
    }

    /// Unwinds the stacks in the module's `user_stacks`, which it reads at least every `period`.
    pub fn unwind(&self, stacks: File, period: Duration) -> Result<()> {
        self.unwinder.follow(stacks, period)
    }

    /// Loads the next snapshot of the run, with the user frames that it has found.
    pub fn load(&mut self, snapshot: &[u8]) -> Result<Profile, snapshot::Error> {
        self.unwinder.load(snapshot)
    }

    /// Says that the run is over, so that each file is closed once it has been read.
    pub fn wind_down(&mut self) {
        self.goes_on = false;
    }

    /// Replaces the addresses in `profile` by named frames.
    pub fn name_frames(&mut self, mut profile: Profile) -> Profile {
        let mut sideband = self.sideband.lock().unwrap_or_else(PoisonError::into_inner);
        sideband.drain(true);
        let located = &mut self.unwinder.located;
        let places = user::locate(&profile.symbols, &mut sideband.processes, located);
        sideband.processes.forget_the_dead();
        profile.info.set(info::LOST_MAPPINGS, sideband.take_lost());
        drop(sideband);

        let mut names = places.name(&self.debug_folders, self.goes_on, &mut self.reader);
        if let Some(vmlinux) = &self.vmlinux {
            vmlinux.name(&profile.symbols, &mut self.reader, &mut names);
        }
        names.apply(profile)
    }
}

/// Drains the rings for as long as they exist, and sleeps while they are empty.
fn follow(shared: &Weak<Mutex<Sideband>>, arrivals: &OwnedFd) {
    let mut patience = HOTPLUG_PERIOD;
    loop {
        let (mut ready, timeout) = ([MaybeUninit::uninit()], Timespec::try_from(patience).ok());
        let waited = epoll::wait(arrivals, &mut ready, timeout.as_ref());
        let Some(shared) = shared.upgrade() else {
            return;
        };
        let mut sideband = shared.lock().unwrap_or_else(PoisonError::into_inner);
        // A suspend interrupts the wait, and takes CPUs offline without an announcement.
        sideband.drain(waited.is_err());
        patience = match sideband.has_backlog() {
            true => Duration::ZERO,
            false => HOTPLUG_PERIOD,
        };
        drop(sideband);
        drop(shared);
        if !waited.is_ok_and(|(ready, _)| ready.is_empty()) {
            thread::sleep(DRAIN_PERIOD);
        }
    }
}
