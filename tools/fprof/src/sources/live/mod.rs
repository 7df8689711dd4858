// SPDX-License-Identifier: MIT

//! The running kernel, through the module's files in tracefs.

mod calibration;
mod checkup;
mod kernel_log;
mod recording;
mod session;
mod settings;
mod signals;
mod tracefs;
mod workload;

pub use checkup::{examine, Verdict};
pub use recording::{Event, Plan, Recording};
pub use session::Session;
pub use settings::Settings;
pub use signals::Signals;
pub use tracefs::Tracefs;
