// SPDX-License-Identifier: MIT

//! Between kept calls and their sections in the snapshot format.

use super::kept::{Call, Event, Reason, Returns, Value, ARGUMENTS};
use super::SymbolId;
use fprof_profile::snapshot::{self, Error, Event as Entry, KeptCall};
use zerocopy::IntoBytes;

/// Reads a section of the kind `Kept`.
pub(super) fn read_call(
    cpu: u32,
    head: &KeptCall,
    entries: &[Entry],
    ids: &[SymbolId],
) -> Result<Call, Error> {
    let id = |entry: &Entry| ids[entry.symbol.get() as usize];
    let has = |entry: &Entry, flag: u32| entry.flags.get() & flag != 0;
    let callers = entries.iter().take_while(|entry| has(entry, Entry::CALLER));
    let callchain: Vec<_> = callers.map(id).collect();

    // The module's depths can skip, so an event's caller is the last one that is less deep.
    let mut open: Vec<u32> = Vec::new();
    let event = |entry: &Entry| {
        let given = entry.depth.get();
        while open.len() > 1 && open.last().is_some_and(|depth| *depth >= given) {
            open.pop();
        }
        open.push(given);
        Event {
            symbol: id(entry),
            depth: open.len() as u32 - 1,
            start_ns: entry.start_ns.get(),
            duration_ns: (!has(entry, Entry::OPEN)).then(|| entry.duration_ns.get()),
            errno: entry.errno.get(),
            is_narrow: has(entry, Entry::NARROW_ERRNO),
            returns: match entry {
                _ if has(entry, Entry::CAN_FAIL) => Returns::Errors,
                _ if has(entry, Entry::CANNOT_FAIL) => Returns::NoErrors,
                _ => Returns::Unknown,
            },
            is_interrupt: has(entry, Entry::INTERRUPT),
        }
    };
    let events: Vec<_> = entries[callchain.len()..].iter().map(event).collect();
    if events.is_empty() {
        return Err(Error::Damaged("a kept call has no events"));
    }

    let register =
        |index: usize| (head.hidden.get() & (1 << index) == 0).then(|| head.values[index].get());
    Ok(Call {
        reason: match head.reason.get() {
            KeptCall::SLOWEST => Reason::Slowest,
            KeptCall::FAILED => Reason::Failed,
            _ => return Err(Error::Damaged("a call was kept for no known reason")),
        },
        task: ids[head.task.get() as usize],
        thread: head.thread.get(),
        cpu,
        began_ns: head.began_ns.get(),
        callchain,
        events,
        lost: head.lost.get(),
        registers: Some(std::array::from_fn(register)),
        values: Vec::new(),
    })
}

/// Gives `call` the section of the kind `Values` that follows it.
pub(super) fn read_values(call: &mut Call, payload: &[u8]) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let value = |(name, value)| Value {
        name: text(name),
        text: Some(text(value)).filter(|text| !text.is_empty()),
    };
    let pairs = snapshot::pairs(payload).take(ARGUMENTS + 1);
    (call.registers, call.values) = (None, pairs.map(value).collect());
}

/// Returns the payload of the section `Kept`, which has no registers.
pub(super) fn call_payload(call: &Call) -> Vec<u8> {
    let head = KeptCall {
        reason: match call.reason {
            Reason::Slowest => KeptCall::SLOWEST.into(),
            Reason::Failed => KeptCall::FAILED.into(),
        },
        task: call.task.0.into(),
        thread: call.thread.into(),
        lost: call.lost.into(),
        began_ns: call.began_ns.into(),
        values: Default::default(),
        hidden: ((1 << (ARGUMENTS + 1)) - 1).into(),
    };
    let callers = call.callchain.iter().map(|frame| Entry {
        symbol: frame.0.into(),
        flags: Entry::CALLER.into(),
        ..Entry::default()
    });
    let entries: Vec<_> = callers.chain(call.events.iter().map(entry)).collect();
    [head.as_bytes(), entries.as_bytes()].concat()
}

fn entry(event: &Event) -> Entry {
    let flags = [
        (event.duration_ns.is_none(), Entry::OPEN),
        (event.is_narrow, Entry::NARROW_ERRNO),
        (event.is_interrupt, Entry::INTERRUPT),
        (event.returns == Returns::Errors, Entry::CAN_FAIL),
        (event.returns == Returns::NoErrors, Entry::CANNOT_FAIL),
    ];
    let flags = flags.into_iter().filter(|(is_set, _)| *is_set);
    Entry {
        symbol: event.symbol.0.into(),
        depth: event.depth.into(),
        flags: flags.map(|(_, flag)| flag).sum::<u32>().into(),
        errno: event.errno.into(),
        start_ns: event.start_ns.into(),
        duration_ns: event.duration_ns.unwrap_or(0).into(),
    }
}

/// Returns the payload of the section `Values`.
pub(super) fn values_payload(call: &Call) -> String {
    let values = call.values.iter();
    values
        .flat_map(|value| [&value.name, "\0", value.text.as_deref().unwrap_or(""), "\0"])
        .collect()
}
