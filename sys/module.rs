// SPDX-License-Identifier: GPL-2.0

//! Other modules, as they come and go.

use super::arch;
use core::{marker::PhantomData, ops::Range};
use kernel::{bindings, container_of, error::to_result, prelude::*, sync::Arc, types::Opaque};

/// The two parts of a module's code.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Section {
    /// What stays until the module is unloaded.
    Core,
    /// What is freed once the module is initialised.
    Init,
}

/// A module.
///
/// # Invariants
///
/// `raw` is valid for `'a`, and is fully formed.
#[derive(Clone, Copy)]
pub(crate) struct Module<'a> {
    raw: *const bindings::module,
    _lifetime: PhantomData<&'a ()>,
}

impl<'a> Module<'a> {
    /// # Safety
    ///
    /// The invariant must hold.
    pub(super) unsafe fn from_raw(raw: *const bindings::module) -> Self {
        Self {
            raw,
            _lifetime: PhantomData,
        }
    }

    pub(crate) fn name(self) -> &'a CStr {
        // SAFETY: The module is valid, and its name is a C string that does not change.
        unsafe { CStr::from_char_ptr((&raw const (*self.raw).name).cast()) }
    }

    /// Returns the addresses of `section`.
    pub(crate) fn text(self, section: Section) -> Range<usize> {
        let index = match section {
            Section::Core => bindings::mod_mem_type_MOD_TEXT,
            Section::Init => bindings::mod_mem_type_MOD_INIT_TEXT,
        };
        // SAFETY: The module is valid.
        let (base, size) = unsafe {
            let memory = &raw const (*self.raw).mem[index as usize];
            ((*memory).base.addr(), (*memory).size as usize)
        };
        base..base + size
    }

    /// Returns the addresses that ftrace can hook, and some that belong to no function.
    pub(crate) fn hook_addresses(self) -> impl Iterator<Item = usize> + 'a {
        // SAFETY: The module is valid.
        let (start, count) = unsafe {
            (
                (*self.raw).ftrace_callsites,
                (*self.raw).num_ftrace_callsites,
            )
        };
        (0..count as usize)
            // SAFETY: The array has `count` elements, and lives as long as the module.
            .map(move |index| unsafe { *start.add(index) })
            // The linker pads with zeros.
            .filter(|callsite| *callsite != 0)
            .map(arch::hook_address)
    }
}

/// Returns this module, which is valid while its code can run.
pub(super) const fn this() -> *mut bindings::module {
    // The kernel crate's way to it differs between series, and leads through the crate's root.
    #[allow(improper_ctypes)] // The bindings have empty structures.
    unsafe extern "C" {
        static mut __this_module: bindings::module;
    }
    &raw mut __this_module
}

/// Returns the addresses of this module's code.
pub(crate) fn own_text() -> Range<usize> {
    // SAFETY: This module is valid while its code runs.
    unsafe { Module::from_raw(this()) }.text(Section::Core)
}

/// Follows the code of modules. It may sleep.
pub(crate) trait Watcher: Send + Sync {
    /// ftrace knows the section's functions, and none of them has run.
    fn arrived(&self, module: Module<'_>, section: Section);

    /// ftrace still knows the section's functions, and none of them will run again.
    ///
    /// This may come twice, or without [`Self::arrived`].
    fn leaving(&self, module: Module<'_>, section: Section);
}

/// A registered [`Watcher`].
#[pin_data(PinnedDrop)]
pub(crate) struct Notifier<T: Watcher> {
    watcher: Arc<T>,
    #[pin]
    block: Opaque<bindings::notifier_block>,
}

// SAFETY: The watcher is `Send`, and any task can unregister the block.
unsafe impl<T: Watcher> Send for Notifier<T> {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl<T: Watcher> Sync for Notifier<T> {}

impl<T: Watcher> Notifier<T> {
    pub(crate) fn new(watcher: Arc<T>) -> Result<Pin<KBox<Self>>> {
        let register = |block: *mut bindings::notifier_block| {
            // SAFETY: `block` is pinned within a `Self` whose `watcher` is initialised, and `drop`
            // unregisters it.
            unsafe {
                block.write(bindings::notifier_block {
                    notifier_call: Some(Self::callback),
                    // Before fprobe's, which unhooks a module slowly and behind a probe's back.
                    priority: 1,
                    ..Default::default()
                });
                to_result(bindings::register_module_notifier(block))
            }
        };
        let notifier = try_pin_init!(Self {
            watcher,
            block <- Opaque::try_ffi_init(register),
        });
        KBox::pin_init(notifier, GFP_KERNEL)
    }

    /// # Safety
    ///
    /// Only the notifier chain may call this.
    unsafe extern "C" fn callback(
        block: *mut bindings::notifier_block,
        state: c_ulong,
        module: *mut c_void,
    ) -> c_int {
        // SAFETY: `block` is in a registered `Self`, and the chain passes a fully formed module.
        let (watcher, module) = unsafe {
            let notifier = container_of!(Opaque::cast_from(block), Self, block);
            (&(*notifier).watcher, Module::from_raw(module.cast()))
        };
        for section in [Section::Core, Section::Init] {
            match (state as bindings::module_state, section) {
                (bindings::module_state_MODULE_STATE_COMING, _) => watcher.arrived(module, section),
                (bindings::module_state_MODULE_STATE_LIVE, Section::Core) => {}
                _ => watcher.leaving(module, section),
            }
        }
        bindings::NOTIFY_DONE as c_int
    }
}

#[pinned_drop]
impl<T: Watcher> PinnedDrop for Notifier<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The block is registered. Its callbacks have ended when this returns.
        unsafe { bindings::unregister_module_notifier(self.block.get()) };
    }
}
