// SPDX-License-Identifier: GPL-2.0

//! Leaving out of a call tree what `below` and `max_depth` do not select.
//!
//! Hooks on entries alone have to follow every call to know when they are below one. So they count
//! them all, and the choice is made here.

use crate::{
    profile::{
        site::{Marker, Place},
        snapshot::Node,
        tree::Visit,
    },
    run::state::Scope,
};
use kernel::prelude::*;

/// What has become of one node.
#[derive(Clone, Copy)]
struct Fate {
    /// The number of the node in the output that its children go below.
    parent: u32,
    /// How many calls in scope lead to it, with itself.
    level: usize,
}

pub(super) struct Narrowing<'a> {
    scope: &'a Scope,
    /// Of each node so far.
    fates: KVVec<Fate>,
    shown: u32,
}

impl<'a> Narrowing<'a> {
    pub(super) fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            fates: KVVec::new(),
            shown: 0,
        }
    }

    /// Takes each node of a walk, and returns it with its new parent if it is to be shown.
    pub(super) fn apply(&mut self, visit: Visit) -> Result<Option<Visit>> {
        let above = self.fates.get(visit.parent as usize).copied();
        let Fate { parent, mut level } = above.unwrap_or(Fate {
            parent: Node::NO_PARENT,
            level: 0,
        });
        let is_shown = match visit.site.place() {
            _ if above.is_none() => true,
            Place::Code(_) | Place::Retired(_) => {
                level += usize::from(level != 0 || self.scope.opens_at(visit.site));
                (1..=self.scope.levels()).contains(&level)
            }
            Place::Marker(Marker::Lost) => (1..self.scope.levels()).contains(&level),
            // Time off the CPU moves up to the deepest call that is shown.
            Place::Marker(_) | Place::Label(_) => level != 0,
        };
        let own = if is_shown { self.shown } else { parent };
        self.fates.push(Fate { parent: own, level }, GFP_KERNEL)?;
        self.shown += u32::from(is_shown);
        Ok(is_shown.then_some(Visit { parent, ..visit }))
    }
}
