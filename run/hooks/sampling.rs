// SPDX-License-Identifier: GPL-2.0

//! Sampling. This is the one hook that calls traceable code: the unwinders.

use crate::{
    profile::{
        callchain::{Callchain, Space},
        label::{self, UserLabel},
        loss::Loss,
        site::{Marker, Place, Site},
        tree::NodeId,
    },
    run::{
        buffers::Buffers,
        cpu::Cpu,
        functions::{address_of, site_at},
        links::CURRENT,
    },
    sys::{
        clock,
        cpu::{Interrupts, Pinned},
        perf::Sampler,
        task::Task,
        unwind::{self, Interrupted},
    },
};

pub(in crate::run) struct Sampling;

impl Sampler for Sampling {
    fn sample(pin: &Pinned, interrupted: Interrupted<'_>, throttled: bool) {
        let Some(cpu) = CURRENT.get(pin) else {
            return;
        };
        let admitted = cpu.admits(pin);
        let period = cpu.shared.options.sample_period_ns();
        cpu.unprofiled(pin, || {
            let now = clock::monotonic_ns();
            note_throttling(cpu, throttled, now, period);
            if admitted && !record(pin, cpu, interrupted, now, period) {
                cpu.losses.add(Loss::Samples, 1);
            }
        });
    }
}

/// perf does not say how many samples it held back, so this goes by the length of the pause.
fn note_throttling(cpu: &Cpu, throttled: bool, now: u64, period: u64) {
    let since = cpu.throttled_at.load();
    if since != 0 {
        let periods = now.saturating_sub(since).checked_div(period).unwrap_or(0);
        cpu.losses.add(Loss::Throttled, periods.saturating_sub(1));
    }
    cpu.throttled_at.store(if throttled { now } else { 0 });
}

/// Returns whether the sample's whole path had room.
fn record(pin: &Pinned, cpu: &Cpu, interrupted: Interrupted<'_>, now: u64, period: u64) -> bool {
    let Some(buffers) = cpu.buffers.get(pin) else {
        return false;
    };
    let task = Task::current(pin);
    let tree = &buffers.samples;
    let end = tree
        .root(buffers.labels.task(&cpu.shared.label(task)))
        .and_then(|root| {
            if task.is_in_guest() {
                // The registers are the host's, at the point where it entered the guest.
                return tree.child(root, Marker::Guest.into());
            }
            merge_callchain(pin, cpu, buffers, interrupted, root, now)
        });

    let (Ok(node) | Err(node)) = end;
    tree.add_call(node, period);
    end.is_ok()
}

fn merge_callchain(
    pin: &Pinned,
    cpu: &Cpu,
    buffers: &Buffers,
    interrupted: Interrupted<'_>,
    root: NodeId,
    now: u64,
) -> Result<NodeId, NodeId> {
    let scratch = buffers
        .callchains
        .get(Interrupts::current().level() as usize);
    let (scratch, unwinder) = scratch.zip(cpu.shared.unwinder.as_ref()).ok_or(root)?;
    let mut chain = Callchain::new(scratch);
    if !interrupted.kernel_frames(unwinder, |address| chain.store(address as u64)) {
        chain.store_gap();
    }
    chain.begin_user();
    unwind::user_frames(pin, |address| chain.store(address as u64));

    let pid = Task::current(pin).process_id_in(&cpu.shared.namespace);
    let generation = label::hash(Task::mapping_generation(pin));
    chain.merge_into(&buffers.samples, root, |space, address| match space {
        Space::Kernel => Some(kernel_site(address as usize)),
        Space::User => {
            let label = UserLabel {
                pid,
                address,
                seen_ns: now,
            };
            buffers.labels.user(&label, generation)
        }
    })
}

/// Firmware runs outside the addresses that a site can hold, and has no names anyway.
fn kernel_site(address: usize) -> Site {
    let site = site_at(address);
    let nameless = Site::new(Place::Retired(0));
    if address_of(site) == Some(address) {
        site
    } else {
        nameless
    }
}
