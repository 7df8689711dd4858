// SPDX-License-Identifier: MIT

//! Records, shows, compares and exports profiles of the Linux kernel.
//!
//! Imports point one way: `commands` -> {`sources`, `views`, `exports`} -> `analysis` -> `model` ->
//! `fprof_profile`. Any of them may use `http`, `output`, `text` and `units`.

pub mod analysis;
pub mod commands;
pub mod exports;
mod http;
pub mod model;
pub mod output;
mod pager;
mod sources;
mod text;
mod units;
pub mod views;
