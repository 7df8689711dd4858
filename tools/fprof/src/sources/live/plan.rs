// SPDX-License-Identifier: MIT

//! What the user asked a recording to do.

use super::{Account, Settings};
use crate::sources::symbols::DebugFiles;
use std::ffi::OsString;
use std::time::Duration;

/// What to record, and until when.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The module's settings.
    pub settings: Settings,
    /// Where to find names for sampled frames.
    pub debug: DebugFiles,
    /// Whether to keep the addresses of sampled frames however rare they are.
    pub all_addresses: bool,
    /// A command to run, whose end is the recording's.
    pub command: Vec<OsString>,
    /// Whom that command runs as, if not as we do.
    pub user: Option<Account>,
    /// Whether the profile goes to standard output, so that the command has to write elsewhere.
    pub stdout_is_taken: bool,
    /// Whether to profile only that command and its descendants.
    pub follow_command: bool,
    /// The longest that the recording may take.
    pub duration: Option<Duration>,
}
