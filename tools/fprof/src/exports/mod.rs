// SPDX-License-Identifier: MIT

//! Profiles in the formats of other tools.

pub mod calls;
pub mod chrome;
pub mod diff;
pub mod diff_flame;
pub mod dot;
pub mod firefox;
pub mod flame;
pub mod folded;
mod names;
pub mod pprof;
pub mod push;
pub mod report;
pub mod rows;
pub mod speedscope;
pub mod spool;
pub mod sqlite;
