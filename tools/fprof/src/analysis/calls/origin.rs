// SPDX-License-Identifier: MIT

//! Where the error of a call began.

use crate::model::kept::{children, Call, Returns};

/// Follows the errno of `call` down through the callees that returned it.
///
/// Of several such callees the first is the cause, since later ones pass the error on or clean up
/// after it. But if a call in between succeeded, the caller had got over the earlier error.
pub(super) fn error_path(call: &Call) -> Vec<usize> {
    let (errno, ends) = (call.own().errno, call.ends());
    let cause_within = |parent: &usize| {
        let (mut cause, mut is_pending) = (None, false);
        for index in children(&ends, *parent) {
            match &call.events[index] {
                event if event.is_interrupt => {}
                event if event.errno == errno => {
                    cause = cause.filter(|_| is_pending).or(Some(index));
                    is_pending = true;
                }
                event => is_pending &= event.returns != Returns::Errors,
            }
        }
        cause
    };
    std::iter::successors((errno != 0).then_some(0), cause_within).collect()
}
