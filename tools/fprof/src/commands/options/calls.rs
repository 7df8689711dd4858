// SPDX-License-Identifier: MIT

//! Which calls a run is about, and what it keeps of each.

use super::run::{not_blank, up_to_max};
use crate::model::Setting;
use crate::output::note;
use crate::sources::live::Settings;
use anyhow::{ensure, Result};
use clap::value_parser;

/// The system calls. On x86-64 those without parameters go by the second name.
const SYSTEM_CALLS: &[&str] = match cfg!(target_arch = "aarch64") {
    true => &["__arm64_sys_*"],
    false => &["__x64_sys_*", "__do_sys_*"],
};

#[derive(clap::Args)]
pub struct CallOptions {
    /// Profile only the calls of these functions, and what runs within them
    #[arg(long, value_name = "GLOB", value_parser = not_blank)]
    below: Vec<String>,

    /// Profile only N levels of calls, of which the outermost is the first
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(up_to_max(Setting::MaxDepth)))]
    depth: Option<u32>,

    /// Take the whole kernel and user callchain at each call
    #[arg(long)]
    stacks: bool,

    /// Keep the N slowest calls whole: those of --below, or else of -f, or else system calls
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(up_to_max(Setting::KeepSlowest)))]
    slowest: Option<u32>,

    /// Keep the last N of those calls that returned an errno
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(up_to_max(Setting::KeepFailed)))]
    failed: Option<u32>,
}

impl CallOptions {
    /// Returns `others` with these options.
    pub fn settings(self, others: Settings) -> Result<Settings> {
        let mut settings = Settings {
            below: self.below,
            max_depth: self.depth,
            stacks: self.stacks,
            keep_slowest: self.slowest,
            keep_failed: self.failed,
            ..others
        };
        let has_functions = !settings.outermost().is_empty();
        ensure!(
            has_functions || !settings.stacks,
            "--stacks would unwind at every call of every kernel function; choose some with -f"
        );
        // The outermost of all functions are entry code and the loops of kernel threads.
        if settings.keeps_calls() && !has_functions {
            note("keeping system calls; --below chooses other functions");
            settings.below = SYSTEM_CALLS.iter().map(|glob| glob.to_string()).collect();
        }
        Ok(settings)
    }
}
