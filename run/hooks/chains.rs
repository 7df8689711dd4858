// SPDX-License-Identifier: GPL-2.0

//! Taking the running task's callchain. The unwinders are traceable, so hooks must be muted.

use crate::{
    profile::{
        callchain::{Callchain, MAX_FRAMES},
        loss::Loss,
        user_stack::{Link, Registers, Stack, StackId},
    },
    run::state::SlowPath,
    sys::{
        clock,
        context::IrqContext,
        cpu::PreemptOff,
        task::Task,
        unwind::{self, Unwinder, UserContext},
    },
};

/// What a chain's user frames are for.
#[derive(Clone, Copy)]
pub(super) enum UserPart<'a> {
    /// The running hook.
    Once,
    /// A timed call. If that is within another, it has the user frames of the other's chain.
    Held(Option<&'a Callchain<'a>>),
    /// A place outside the trees, which needs the addresses themselves.
    FramePointers,
}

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
    take_with(slow, preempt, UserPart::Once, kernel_frames)
}

/// The same, with the user frames for another purpose.
pub(super) fn take_with<'a>(
    slow: &'a SlowPath<'_>,
    preempt: &PreemptOff,
    user_part: UserPart<'_>,
    kernel_frames: impl FnOnce(&Unwinder, &mut Callchain<'a>) -> bool,
) -> Option<Callchain<'a>> {
    let mut chain = take_kernel_part(slow, kernel_frames)?;
    chain.begin_user();
    if let Some(user) = UserContext::current(preempt) {
        store_user_part(&mut chain, slow, preempt, user, user_part);
    }
    Some(chain)
}

fn store_user_part(
    chain: &mut Callchain<'_>,
    slow: &SlowPath<'_>,
    preempt: &PreemptOff,
    user: UserContext<'_>,
    user_part: UserPart<'_>,
) {
    let sends = slow.cpu().global().config().stack_ring_bytes != 0;
    let sent = match user_part {
        UserPart::Held(Some(outer)) if sends => return chain.store_user_part_of(outer),
        UserPart::Held(None) if sends => send_stack(slow, preempt, user, true),
        UserPart::Once if sends => send_stack(slow, preempt, user, false),
        _ => return user.frames(|address| chain.store(address as u64)),
    };
    if let Some(stack) = sent {
        return chain.store_stack(stack);
    }
    slow.cpu().losses().add(Loss::UserStacks, 1);
    user.frames(|address| chain.store(address as u64));
    chain.store_gap();
}

/// Copies the user stack to the CPU's ring, unless that is full or the code has 32 bits.
#[inline(never)]
fn send_stack(
    slow: &SlowPath<'_>,
    preempt: &PreemptOff,
    user: UserContext<'_>,
    is_held: bool,
) -> Option<StackId> {
    let (global, task) = (slow.cpu().global(), Task::current(preempt));
    let [ip, sp, fp, lr] = user.registers()?;
    let mut writer = slow.tables()?.writer.stack_rings.as_ref()?.writer()?;

    let (end, is_whole) = writer.copy(sp, Task::stack_tops(preempt), unwind::read_user)?;
    if !is_whole {
        // Where there are frame pointers, they lead further than any copy.
        for (address, words) in user.frame_records().take(MAX_FRAMES) {
            if !(sp..end).contains(&address) {
                writer.link(Link { address, words })?;
            }
        }
    }
    let id = writer.next_id(global.thread_id(task));
    writer.stack(&Stack {
        id,
        is_held,
        pid: global.process_id(task),
        time_ns: clock::monotonic_ns(),
        registers: Registers { ip, sp, fp, lr },
        end,
    })?;
    Some(id)
}
