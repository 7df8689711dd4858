// SPDX-License-Identifier: MIT

//! What there is to say about the calls that were kept whole.

mod origin;
mod repeats;
mod typical;
mod unusual;

pub use repeats::{steps, Step};
pub use typical::{Typical, Usual};
pub use unusual::Finding;

use crate::model::kept::{Call, Event, Reason};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// A kept call, and what follows from it.
#[derive(Clone, Debug)]
pub struct Story {
    /// The call.
    pub call: Call,
    /// Why it was kept.
    pub reasons: Vec<Reason>,
    /// The other calls of its function, if the profile tells them from the rest.
    pub usual: Option<Usual>,
    /// What it did and those did not, the most costly first.
    pub findings: Vec<Finding>,
    /// The events that passed its errno up, from the call itself to the one in which it began.
    pub error_path: Vec<usize>,
}

impl Story {
    /// Returns one for each of `kept`, in their order. A call that was kept for both reasons has one.
    pub fn all(kept: Vec<Call>, typical: &Typical) -> Vec<Self> {
        let mut stories = IndexMap::<_, Self, RandomState>::default();
        for call in kept {
            let (reason, key) = (call.reason, call.identity());
            let story = stories.entry(key);
            let story = story.or_insert_with(|| Self::new(call, typical));
            if !story.reasons.contains(&reason) {
                story.reasons.push(reason);
            }
        }
        stories.into_values().collect()
    }

    fn new(call: Call, typical: &Typical) -> Self {
        let (usual, findings) = unusual::compare(&call, typical).unzip();
        Self {
            error_path: origin::error_path(&call),
            reasons: Vec::new(),
            usual,
            findings: findings.unwrap_or_default(),
            call,
        }
    }

    /// Returns the event in which its errno began.
    pub fn origin(&self) -> Option<usize> {
        self.error_path.last().copied()
    }

    /// Whether the errno of an event is worth showing. Most guesses are leftovers in a register,
    /// so a guess is only if the kept call returned the same.
    pub fn has_error(&self, event: &Event) -> bool {
        event.errno != 0 && (!event.is_guess() || event.errno == self.call.own().errno)
    }

    /// Whether a function on the way of its errno may not return errors at all.
    pub fn is_origin_a_guess(&self) -> bool {
        let mut path = self.error_path.iter();
        path.any(|index| self.call.events[*index].is_guess())
    }
}
