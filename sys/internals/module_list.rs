// SPDX-License-Identifier: GPL-2.0

//! The list of loaded modules, whose head is not exported.

use crate::sys::module::{self, Module, Section};
use kernel::{bindings, container_of, prelude::*};

unsafe extern "C" {
    fn rust_fprof_is_in_kernel_image(address: *const c_void) -> bool;
}

/// Visits each part of a module's code that no [`Watcher`](module::Watcher) has been told is
/// leaving. `visit` must not sleep.
pub(crate) fn for_each_section(mut visit: impl FnMut(Module<'_>, Section)) -> Result {
    let _rcu = kernel::sync::rcu::read_lock();
    // SAFETY: RCU protects the list, so its nodes are mapped. We are on it while this code can run.
    let others = || unsafe {
        let ours = &raw mut (*module::this()).list;
        let next = |node: &*mut bindings::list_head| (&raw const (**node).next).read_volatile();
        core::iter::successors(Some(next(&ours)), move |node| Some(next(node)))
            .take_while(move |node| *node != ours)
            .map(|node| (node, rust_fprof_is_in_kernel_image(node.cast())))
    };

    // The head is the only node that is in the kernel's own image.
    if others().filter(|(_, is_head)| *is_head).count() != 1 {
        pr_err!("this kernel's module list has no head that can be told from a module\n");
        return Err(ENODEV);
    }
    // SAFETY: This module is fully formed while its code can run.
    visit(unsafe { Module::from_raw(module::this()) }, Section::Core);
    for (node, _) in others().filter(|(_, is_head)| !is_head) {
        // SAFETY: Every node but the head is part of a module, which RCU keeps valid.
        let (raw, state) = unsafe {
            let raw = container_of!(node, bindings::module, list);
            (raw, (&raw const (*raw).state).read_volatile())
        };
        let sections: &[_] = match state {
            bindings::module_state_MODULE_STATE_COMING => &[Section::Core, Section::Init],
            bindings::module_state_MODULE_STATE_LIVE => &[Section::Core],
            _ => &[],
        };
        for section in sections {
            // SAFETY: In those states a module is fully formed.
            visit(unsafe { Module::from_raw(raw) }, *section);
        }
    }
    Ok(())
}
