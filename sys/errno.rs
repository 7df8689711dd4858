// SPDX-License-Identifier: GPL-2.0

//! The errors that the kernel crate of Linux 7.2 has no names for.

use kernel::{bindings, prelude::*};

/// `ENODATA`.
pub(crate) fn no_data() -> Error {
    Error::from_errno(-(bindings::ENODATA as c_int))
}

/// `EOPNOTSUPP`.
#[cfg(not(CONFIG_PERF_EVENTS))]
pub(super) fn not_supported() -> Error {
    Error::from_errno(-(bindings::EOPNOTSUPP as c_int))
}
