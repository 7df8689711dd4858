// SPDX-License-Identifier: GPL-2.0

//! Starting, rotating and stopping a run, and its memory budget.
//!
//! A [`Run`] owns its results until the next one replaces it. While it goes on, it also owns its
//! registrations with the kernel.

mod attachment;
mod budget;
mod calibration;
mod interval;
mod registrations;
mod run;
mod sampler;

pub(crate) use run::{Results, Run, Summary};
