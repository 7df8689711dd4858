// SPDX-License-Identifier: GPL-2.0

//! Taking the whole callchain at each hit.

use super::{
    chains::{self, UserPart},
    counting,
};
use crate::{
    profile::{callchain::Callchain, detail, loss::Loss, site::Site},
    run::{
        state::{CpuState, Process, SlowPath},
        symbols::site_at,
    },
    sys::{
        cpu::{PreemptGuard, PreemptOff},
        hook::{Regs, StackHook},
        task::Task,
    },
};

/// Returns the callers of the function whose entry has `regs`.
pub(super) fn callers<'a>(
    slow: &'a SlowPath<'_>,
    preempt: &PreemptOff,
    regs: Regs<'_>,
    user_part: UserPart<'_>,
) -> Option<(Callchain<'a>, Process)> {
    slow.unprofiled(|| {
        let chain = chains::take_with(slow, preempt, user_part, |unwinder, chain| {
            regs.callers_at_entry(unwinder, |address| chain.store(address as u64))
        });
        Some((chain?, Process::current(slow.cpu().global(), preempt)))
    })
}

/// Counts calls by their callchains, from their entries alone.
pub(super) struct CountingStacks;

impl StackHook for CountingStacks {
    fn call(preempt: PreemptGuard, address: usize, regs: Regs<'_>) {
        let Some(cpu) = CpuState::get(&preempt).filter(|cpu| cpu.admits(&preempt)) else {
            return;
        };
        let (slow, site) = (SlowPath::enter(cpu, &preempt), site_at(address));
        counting::add_hit(cpu, slow.tables(), site);
        count(&slow, &preempt, site, regs);
    }
}

fn count(slow: &SlowPath<'_>, preempt: &PreemptOff, site: Site, regs: Regs<'_>) -> Option<()> {
    let (tables, (chain, process)) = (
        slow.tables()?,
        callers(slow, preempt, regs, UserPart::Once)?,
    );
    let (tree, lose) = (&tables.call_tree, |loss| tables.writer.losses.add(loss, 1));
    let root = detail::root_of(
        &slow.cpu().global().label(Task::current(preempt)),
        tree,
        &tables.labels,
    );
    let (Ok(root) | Err(root)) = root.inspect_err(|_| lose(Loss::Roots));
    let node = process
        .find(&chain, tables, tree, root)
        .and_then(|caller| tree.child(caller, site));
    let (Ok(node) | Err(node)) = node.inspect_err(|_| lose(Loss::Paths));
    tree.add_calls(node, 1);
    if let Some(stack) = chain.stack() {
        tables.credit(stack, tree, node, 0);
    }
    Some(())
}
