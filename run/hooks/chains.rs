// SPDX-License-Identifier: GPL-2.0

//! Taking the running task's callchain. The unwinders are traceable, so hooks must be muted.

use crate::{
    profile::callchain::Callchain,
    run::state::SlowPath,
    sys::{
        context::IrqContext,
        cpu::PreemptOff,
        unwind::{self, Unwinder},
    },
};

/// Returns the frames that `kernel_frames` stores. It says whether it has found them all.
///
/// The result is valid until the next call in the same interrupt context.
pub(super) fn take_kernel_part<'a>(
    slow: &'a SlowPath<'_>,
    kernel_frames: impl FnOnce(&Unwinder, &mut Callchain<'a>) -> bool,
) -> Option<Callchain<'a>> {
    let scratch = slow.tables()?.scratch(IrqContext::current().level())?;
    let mut chain = Callchain::new(scratch);
    if !kernel_frames(slow.cpu().global().unwinder(), &mut chain) {
        chain.store_gap();
    }
    Some(chain)
}

/// The same, with the user frames.
pub(super) fn take<'a>(
    slow: &'a SlowPath<'_>,
    preempt: &PreemptOff,
    kernel_frames: impl FnOnce(&Unwinder, &mut Callchain<'a>) -> bool,
) -> Option<Callchain<'a>> {
    let mut chain = take_kernel_part(slow, kernel_frames)?;
    chain.begin_user();
    unwind::user_frames(preempt, |address| chain.store(address as u64));
    Some(chain)
}
