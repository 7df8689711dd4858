// SPDX-License-Identifier: MIT

//! Profiles as people read them in a terminal.

pub mod browser;
pub mod calls;
pub mod caveats;
pub mod details;
pub mod diff;
pub mod graph;
pub mod histogram;
mod marks;
pub mod name;
pub mod report;
pub mod table;
