// SPDX-License-Identifier: MIT

//! Which of the calls that each CPU kept stay, and what stays of their registers.

use crate::model::kept::{Call, Reason, Registers, Value, ARGUMENTS};
use crate::model::{Errno, Profile};
use std::cmp::Reverse;

/// Sizes and flags are mostly below this, and halves of addresses mostly above.
const SMALL: u64 = 1 << 24;

/// Replaces the registers that no prototype has explained by the small numbers among them.
pub(super) fn guess_values(profile: &mut Profile) {
    for call in &mut profile.kept {
        if let Some(registers) = call.registers.take() {
            call.values = small_numbers(&registers);
        }
    }
}

fn small_numbers(registers: &Registers) -> Vec<Value> {
    let value = |(index, register): (usize, &Option<u64>)| {
        let bits = (*register)?;
        // An `int` leaves the upper half clear.
        let signed = u32::try_from(bits).map_or(bits as i64, |low| (low as i32).into());
        (bits < SMALL || Errno::of(signed).is_some()).then(|| Value {
            name: match index {
                ARGUMENTS => Value::RESULT.into(),
                _ => format!("arg{}", index + 1),
            },
            text: Some(signed.to_string()),
        })
    };
    registers.iter().enumerate().filter_map(value).collect()
}

/// Leaves as many calls as the settings ask for: the slowest first, and then the last that failed.
pub fn choose_calls(profile: &mut Profile) {
    let rank = |call: &Call| {
        let merit = match call.reason {
            Reason::Slowest => call.duration_ns(),
            Reason::Failed => call.began_ns,
        };
        let ties = (call.began_ns, call.duration_ns(), call.cpu, call.thread);
        (call.reason, Reverse(merit), ties)
    };
    let mut room = Reason::ALL.map(|reason| {
        let most = reason.setting().syntax().max();
        let asked = profile.info.number(reason.setting());
        asked.filter(|n| (1..most).contains(n)).unwrap_or(most)
    });
    profile.kept.sort_by_key(rank);
    profile.kept.retain(|call| {
        // The module takes any result that looks like an errno for one, and a type may not.
        let is_due = call.reason == Reason::Slowest || call.own().errno != 0;
        let room = &mut room[call.reason as usize];
        let stays = is_due && *room > 0;
        *room -= u64::from(stays);
        stays
    });
}
