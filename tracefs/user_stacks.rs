// SPDX-License-Identifier: GPL-2.0

//! `user_stacks`. Reading it takes no lock that a snapshot or a rotation holds.

use crate::{
    run::StackReader,
    sys::tracefs::{Contents, OpenFile},
};
use kernel::prelude::*;

pub(super) struct UserStacks(pub(super) StackReader);

impl OpenFile for UserStacks {
    fn show(&self, out: &mut Contents) -> Result {
        self.0.drain(out)
    }
}
