// SPDX-License-Identifier: GPL-2.0

//! What can be hooked, and names for addresses.
//!
//! The [`Catalog`] lasts as long as the module, and owns the names of the code that is loaded. Each
//! run has its [`FunctionIds`] and [`Places`], which keep names for code that has since gone.

mod catalog;
mod functions;
mod object;
mod places;
mod rules;

pub(crate) use catalog::Catalog;
pub(crate) use functions::{address_of, site_at, FunctionIds, UNKNOWN};
pub(crate) use object::Object;
pub(crate) use places::Places;
pub(crate) use rules::{awaits_module, matches_any, Rules, MAX_ENTRY};
