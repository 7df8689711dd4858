// SPDX-License-Identifier: MIT

//! Where profiles come from.

pub mod file;
pub mod import;
pub mod live;
mod mail;
pub mod symbols;
mod trace_stat;
mod types;
