// SPDX-License-Identifier: MIT

//! `fprof merge`.

use super::options::Destination;
use crate::analysis::{merge, sorted};
use crate::model::{Cpus, Profile};
use crate::sources::file;
use anyhow::{anyhow, Context, Result};
use std::path::PathBuf;

/// Add up the profiles of many runs or hosts
///
/// Hits, times, variances, histograms, call paths, samples and losses all add up exactly, in any
/// order. The profiles must be of one kind: one mode, one sampling rate, and the same meaning of
/// time. Only the sum and one input are in memory at a time.
#[derive(clap::Args)]
pub struct Merge {
    #[command(flatten)]
    destination: Destination,

    /// Add up the CPUs too, for a smaller result without --per-cpu
    #[arg(long)]
    merge_cpus: bool,

    /// Profiles, or folders of *.fprof files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let mut files = Vec::new();
        // An earlier sum in a folder would count everything twice.
        let output = self.destination.output.as_ref();
        let output = output.and_then(|output| output.canonicalize().ok());
        for path in &self.files {
            let is_new = |file: &PathBuf| {
                file == path || output.is_none() || file.canonicalize().ok() != output
            };
            files.extend(file::profiles_in(path)?.into_iter().filter(is_new));
        }
        self.destination.save(|| self.add_up(&files))
    }

    fn add_up(&self, files: &[PathBuf]) -> Result<Profile> {
        let cpus = match self.merge_cpus {
            true => Cpus::Merged,
            false => Cpus::Apart,
        };
        let (first, others) = files.split_first().context("there is nothing to merge")?;
        let mut sum = file::read(first, cpus)?;
        for path in others {
            merge(&mut sum, &file::read(path, cpus)?).map_err(|reason| {
                anyhow!(
                    "cannot add {} and {}: {reason}; merge each kind on its own",
                    first.display(),
                    path.display()
                )
            })?;
        }
        Ok(sorted(sum))
    }
}
