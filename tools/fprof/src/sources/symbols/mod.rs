// SPDX-License-Identifier: MIT

//! Names, inlined frames and source lines for sampled addresses.
//!
//! A user address means something only in its process and at its time, and the process may be
//! gone when the run ends. So a thread follows perf's records of mappings while the run goes on,
//! and holds each mapped file open.

mod elf;
mod files;
mod mapping;
mod perf_map;
mod processes;
mod ring;
mod sideband;
mod user;

use crate::model::{info, Profile, Symbol, SymbolId, SymbolKind, Tree};
use anyhow::{Context, Result};
use rustix::event::{epoll, Timespec};
use sideband::{Sideband, HOTPLUG_PERIOD};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{thread, time::Duration};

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
    vmlinux: Option<elf::Vmlinux>,
    debug_folders: Vec<PathBuf>,
}

impl Symbolizer {
    /// Starts following mappings. Of the present processes, `only` one may matter.
    pub fn start(debug: &DebugFiles, only: Option<u32>) -> Result<Self> {
        let vmlinux = debug
            .vmlinux
            .as_deref()
            .map(elf::Vmlinux::open)
            .transpose()?;
        let arrivals = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let sideband = Sideband::open(only, Arc::clone(&arrivals));
        let sideband = Arc::new(Mutex::new(sideband));
        let shared = Arc::downgrade(&sideband);
        thread::Builder::new()
            .spawn(move || follow(&shared, &arrivals))
            .context("cannot start a thread")?;
        Ok(Self {
            sideband,
            vmlinux,
            debug_folders: debug.folders.clone(),
        })
    }

    /// Replaces the addresses in `profile` by named frames.
    pub fn name_frames(&mut self, mut profile: Profile) -> Profile {
        let mut sideband = self.sideband.lock().unwrap_or_else(PoisonError::into_inner);
        sideband.drain();
        let places = user::locate(&profile.symbols, &mut sideband.processes);
        sideband.processes.forget_the_dead();
        profile
            .info
            .set(info::LOST_MAPPINGS, std::mem::take(&mut sideband.lost));
        drop(sideband);

        let mut names = user::name(places, &self.debug_folders);
        let old_symbols = std::mem::take(&mut profile.symbols);
        let frames = old_symbols.iter().map(|(id, symbol)| {
            let frames = match (symbol.kind, &self.vmlinux) {
                (SymbolKind::KernelCode, Some(vmlinux)) => vmlinux.frames(symbol),
                _ => names.remove(&id),
            };
            let frames: Vec<Symbol> = frames.unwrap_or_else(|| vec![symbol.clone()]);
            frames
                .into_iter()
                .map(|frame| profile.symbols.intern(frame))
                .collect()
        });
        let frames: Vec<Vec<SymbolId>> = frames.collect();

        for measurements in profile.cpus.values_mut() {
            let mut old = std::mem::take(measurements);
            let samples: Tree = std::mem::take(&mut old.samples);
            measurements.add(&old, |id| frames[id.index()][0]);
            measurements
                .samples
                .add_tree(&samples, |id| frames[id.index()].iter().copied());
        }
        profile
    }
}

/// Drains the rings for as long as they exist, and sleeps while they are empty.
fn follow(shared: &Weak<Mutex<Sideband>>, arrivals: &OwnedFd) {
    let patience = Timespec::try_from(HOTPLUG_PERIOD).ok();
    loop {
        let mut ready = [MaybeUninit::uninit()];
        let waited = epoll::wait(arrivals, &mut ready, patience.as_ref());
        let Some(sideband) = shared.upgrade() else {
            return;
        };
        sideband
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .drain();
        drop(sideband);
        if !waited.is_ok_and(|(ready, _)| ready.is_empty()) {
            thread::sleep(DRAIN_PERIOD);
        }
    }
}
