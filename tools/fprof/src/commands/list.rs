// SPDX-License-Identifier: MIT

//! `fprof list`.

use super::options::Destination;
use crate::analysis::{near_names, selects, Pattern};
use crate::model::demangle;
use crate::sources::live::Tracefs;
use crate::views::name::full_name;
use anyhow::{bail, Result};
use std::io::Write;

/// List the functions that can be profiled
#[derive(clap::Args)]
pub struct List {
    /// Only those that match, as for `record -f`: 'vfs_*', ':mod:xfs', and after others '!vfs_read'
    #[arg(value_name = "GLOB")]
    globs: Vec<String>,

    #[command(flatten)]
    destination: Destination,
}

impl List {
    pub fn run(self) -> Result<()> {
        let mut functions = Tracefs::find()?.functions()?;
        let patterns: Vec<_> = self
            .globs
            .iter()
            .map(|glob| Pattern::with_copies(glob))
            .collect();
        for (glob, pattern) in self.globs.iter().zip(&patterns) {
            if functions.iter().any(|function| pattern.matches(function)) {
                continue;
            }
            if let Some(near) = near_names(glob, functions.iter().map(|f| f.name.as_str())) {
                bail!("no function matches '{glob}'; the nearest are {near}");
            }
            bail!(
                "no function matches '{glob}'; it may be inlined or in a module that is not \
                 loaded, so try a wider glob such as '*{}*'",
                glob.trim_matches('*')
            );
        }
        if !patterns.is_empty() {
            functions.retain(|function| selects(&patterns, function));
        }
        functions.sort_unstable();

        self.destination.write(|out| {
            for function in &functions {
                writeln!(
                    out,
                    "{}",
                    full_name(function, &demangle(&function.name), false)
                )?;
            }
            Ok(())
        })
    }
}
