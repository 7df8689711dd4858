// SPDX-License-Identifier: GPL-2.0

//! The functions of `decoys.c`, on which a run measures its hooks.

use super::{clock::Clock, cpu::PreemptOff};
use kernel::prelude::*;

/// How many calls [`time`] times. It makes one more, around them.
pub(crate) const CALLS: u64 = 32;

/// The name of the function that makes those calls.
pub(crate) const CALLER: &[u8] = b"rust_fprof_call_decoys";

unsafe extern "C" {
    fn rust_fprof_call_decoys(
        clock: unsafe extern "C" fn(*const c_void) -> u64,
        cookie: *const c_void,
    ) -> u64;
}

/// Calls each decoy, and returns the ticks of `clock` that this took.
pub(crate) fn time(_preempt: &PreemptOff, clock: Clock) -> u64 {
    /// # Safety
    ///
    /// `clock` must point to a `Clock`, and preemption must be off.
    unsafe extern "C" fn read(clock: *const c_void) -> u64 {
        // SAFETY: The caller promises both.
        unsafe { (*clock.cast::<Clock>()).now(PreemptOff::assume()) }
    }

    // SAFETY: The function calls `read` only before it returns, and `_preempt` outlasts that.
    unsafe { rust_fprof_call_decoys(read, (&raw const clock).cast()) }
}
