// SPDX-License-Identifier: MIT

//! Owning the module, and reading its data.

use super::settings::{self, SWITCH};
use super::tracefs::{explain, Tracefs};
use crate::model::{self, info, Cpus, Profile};
use crate::sources::symbols::Symbolizer;
use anyhow::{bail, Context, Result};
use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

/// How often to ask for data that there will be no later chance to get. Memory may come free.
const LAST_ATTEMPTS: u32 = 5;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The module, claimed. However this ends, the run stops and the settings go back.
pub(super) struct Claim {
    pub(super) tracefs: Tracefs,
    _owner: File,
}

impl Claim {
    /// Loads the module if need be, and claims it unless somebody is using it.
    pub(super) fn new() -> Result<Self> {
        let tracefs = Tracefs::find()?;
        tracefs.ensure_writable()?;
        tracefs.load_module()?;
        let path = tracefs.module_file("owner");
        match File::options().write(true).open(&path) {
            Ok(_owner) => Ok(Self { tracefs, _owner }),
            Err(error) if error.kind() != ErrorKind::ResourceBusy => Err(explain(error, &path)),
            Err(_) => match tracefs.status("owner")?.as_str() {
                "none" => bail!(
                    "the profiler is busy: a run is already going on; stop it with `echo 0 > {}`",
                    tracefs.module_file(SWITCH).display()
                ),
                pid => bail!(
                    "the profiler is busy: process {pid} is already running it; wait for that, or \
                     end it with `kill {pid}`"
                ),
            },
        }
    }

    pub(super) fn enable(&self, on: bool) -> Result<()> {
        settings::write(&self.tracefs, SWITCH, &[if on { "1" } else { "0" }])
    }

    pub(super) fn snapshot(&self, symbolizer: Option<&mut Symbolizer>) -> Result<Profile> {
        snapshot(&self.tracefs, symbolizer)
    }

    /// Opens the user stacks of the run that is going on.
    pub(super) fn user_stacks(&self) -> Result<File> {
        let path = self.tracefs.module_file("user_stacks");
        File::open(&path).map_err(|error| explain(error, &path))
    }
}

fn snapshot(tracefs: &Tracefs, symbolizer: Option<&mut Symbolizer>) -> Result<Profile> {
    let bytes = tracefs.read(tracefs.module_file("snapshot"))?;
    let profile = match symbolizer {
        Some(symbolizer) => symbolizer.load(&bytes),
        None => model::load(&bytes, Cpus::Apart),
    };
    let mut profile = profile.context("cannot read the module's snapshot")?;
    if profile.info.losses().next().is_some() {
        // The advice to give the tables more memory has to say more than what.
        let size = tracefs.status(info::CPU_MEMORY_KB).unwrap_or_default();
        profile.info.set(info::CPU_MEMORY_KB, size);
    }
    Ok(profile)
}

/// Reads the snapshot, which needs no claim, with more than one attempt.
pub(super) fn last_snapshot(
    tracefs: &Tracefs,
    symbolizer: &mut Option<Symbolizer>,
) -> Result<Profile> {
    let mut attempt = || snapshot(tracefs, symbolizer.as_mut());
    (1..LAST_ATTEMPTS).fold(attempt(), |result, _| {
        result.or_else(|_| {
            std::thread::sleep(RETRY_PAUSE);
            attempt()
        })
    })
}
