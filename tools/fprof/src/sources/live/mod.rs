// SPDX-License-Identifier: MIT

//! The running kernel, through the module's files in tracefs.

mod account;
mod checkup;
mod claim;
mod plan;
mod recording;
mod session;
mod settings;
mod signals;
mod tracefs;
mod workload;

pub use account::Account;
pub use checkup::{examine, Verdict};
pub use plan::Plan;
pub use recording::{Event, Recording};
pub use session::Session;
pub use settings::Settings;
pub use signals::Signals;
pub use tracefs::Tracefs;
