// SPDX-License-Identifier: GPL-2.0

//! The sections of the calls that were kept whole.

use super::symbols::Symbols;
use crate::{
    profile::{
        clock::TickRate,
        frames::not_negative,
        kept::{self, Header, Reason},
        label::UserLabel,
        log::{self, Slot},
        site::Place,
        snapshot::{Event, KeptCall},
    },
    run::{hooks::IN_INTERRUPT, state::CpuTables},
    sys::memory,
};
use kernel::prelude::*;
use zerocopy::IntoBytes;

/// Returns the payload for the call in place `index` of `tables`, if there is one.
pub(super) fn payload(
    tables: &CpuTables,
    (index, reason): (usize, Reason),
    symbols: &mut Symbols<'_>,
) -> Result<Option<KVVec<u8>>> {
    let copy = |slots: &[Slot]| memory::collect(slots.iter().map(Slot::get));
    let Some((header, events)) = tables.kept.read(index, copy) else {
        return Ok(None);
    };
    let (events, rate) = (events?, tables.config.rate);
    // Without its own event, a call is only counted as lost.
    let Some((callers, calls @ [outermost, ..])) = events.split_at_checked(header.callers as usize)
    else {
        return Ok(None);
    };

    let mut bytes = memory::copy(describe(&header, reason, outermost, rate, symbols)?.as_bytes())?;
    for frame in callers {
        let symbol = match frame.site.place() {
            Place::Label(_) => symbols.user(UserLabel {
                pid: header.task.pid,
                address: frame.start,
                seen_ns: header.returned_ns[1],
            }),
            _ => symbols.frame(frame.site),
        };
        let event = Event {
            symbol: symbol?.into(),
            flags: Event::CALLER.into(),
            ..Event::default()
        };
        bytes.extend_from_slice(event.as_bytes(), GFP_KERNEL)?;
    }

    // The depth of the call that began the interrupt which the events are in.
    let mut interrupt = None;
    for call in calls {
        interrupt = interrupt.filter(|depth| *depth < call.depth);
        let begins_interrupt =
            interrupt.is_none() && call.context == IN_INTERRUPT && outermost.context == 0;
        interrupt = interrupt.or(begins_interrupt.then_some(call.depth));

        let is_open = call.duration == log::OPEN;
        let errno = kept::errno_of(call.result).filter(|_| !is_open);
        let flag = |flag: u32, is_set: bool| flag * u32::from(is_set);
        let flags = flag(Event::OPEN, is_open)
            | flag(Event::INTERRUPT, begins_interrupt)
            | flag(Event::NARROW_ERRNO, errno.is_some_and(|(_, narrow)| narrow));
        let event = Event {
            symbol: symbols.frame(call.site)?.into(),
            depth: u32::from(call.depth.saturating_sub(outermost.depth)).into(),
            flags: flags.into(),
            errno: errno.map_or(0, |(errno, _)| errno).into(),
            start_ns: rate
                .to_ns(not_negative(call.start.wrapping_sub(outermost.start)))
                .into(),
            duration_ns: rate
                .to_ns(if is_open {
                    0
                } else {
                    not_negative(call.duration)
                })
                .into(),
        };
        bytes.extend_from_slice(event.as_bytes(), GFP_KERNEL)?;
    }
    Ok(Some(bytes))
}

fn describe(
    header: &Header,
    reason: Reason,
    call: &log::Event,
    rate: TickRate,
    symbols: &mut Symbols<'_>,
) -> Result<KeptCall> {
    let [a, b, c, d, e, f] = header.arguments;
    let values = [a, b, c, d, e, f, call.result];
    let hide =
        |hidden: u64, value: &u64| (hidden << 1) | u64::from(kept::may_be_kernel_address(*value));
    let reason = match reason {
        Reason::Slowest => KeptCall::SLOWEST,
        Reason::Failed => KeptCall::FAILED,
    };
    Ok(KeptCall {
        reason: reason.into(),
        task: symbols.task(header.task)?.into(),
        thread: header.thread.into(),
        lost: u32::try_from(header.lost).unwrap_or(u32::MAX).into(),
        began_ns: header.returned_ns[0]
            .saturating_sub(rate.to_ns(not_negative(header.elapsed)))
            .into(),
        values: values.map(|value| {
            if kept::may_be_kernel_address(value) {
                0
            } else {
                value
            }
            .into()
        }),
        hidden: values.iter().rev().fold(0, hide).into(),
    })
}
