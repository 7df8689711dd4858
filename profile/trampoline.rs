// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What `trampoline.S`, the common cases of counting and of call paths on x86-64, knows of Rust.

use super::{
    record::Counter,
    table::{self, FlatTable, Storage},
};
use core::mem::offset_of;

/// Where the slots of a table of counts are. It does not keep them alive.
#[repr(C)]
pub struct Counters {
    first: *const Counter,
    bytes: usize,
}

// SAFETY: Only assembly follows the pointer, and uses a `Counter` as its methods do.
unsafe impl Send for Counters {}
// SAFETY: As above.
unsafe impl Sync for Counters {}

impl Counters {
    /// A single free slot, in which every call misses. It saves the trampoline a test for null.
    pub const NONE: Self = Self {
        first: core::ptr::from_ref::<[u64; 2]>(&[0; 2]).cast(),
        bytes: size_of::<Counter>(),
    };

    /// The factor of a site's hash.
    pub const HASH: u32 = table::GOLDEN_RATIO_32;
    /// Where the address of the first slot is.
    pub const FIRST_OFFSET: usize = offset_of!(Self, first);
    /// Where the size of all slots is.
    pub const BYTES_OFFSET: usize = offset_of!(Self, bytes);

    /// Describes `table`.
    pub fn of(table: &FlatTable<impl Storage<Target = [Counter]>>) -> Self {
        const { assert!(size_of::<Counter>() == size_of::<[u64; 2]>()) };
        Self {
            first: table.slots().as_ptr(),
            bytes: size_of_val(table.slots()),
        }
    }
}

/// Defines the symbols that `trampoline.S` needs, before some lines in AT&T syntax.
/// [`Counters`], [`Counter`] and [`Trail`](super::trail::Trail) must be in scope.
#[macro_export]
macro_rules! global_asm_for_trampolines {
    (@define [$($name:ident = $value:expr),*] $(, $line:expr)*) => {
        core::arch::global_asm!(
            $(concat!(".globl ", stringify!($name), "; .set ", stringify!($name), ", {}"),)*
            $($line,)*
            $(const $value,)*
            options(att_syntax),
        );
    };
    ($($line:expr),*) => {
        $crate::global_asm_for_trampolines!(@define [
            FPROF_HASH = Counters::HASH,
            FPROF_COUNTERS_FIRST = Counters::FIRST_OFFSET,
            FPROF_COUNTERS_BYTES = Counters::BYTES_OFFSET,
            FPROF_COUNTER_MASK = -(size_of::<Counter>() as i64),
            FPROF_COUNTER_HITS = Counter::HITS_OFFSET,
            FPROF_TRAIL_TOP = Trail::SYMBOLS.top,
            FPROF_TRAIL_NODES = Trail::SYMBOLS.nodes,
            FPROF_TRAIL_NODE_COUNT = Trail::SYMBOLS.node_count,
            FPROF_TRAIL_LAST = Trail::SYMBOLS.last,
            FPROF_STEP_SIZE = Trail::SYMBOLS.step_size,
            FPROF_STEP_POSITION = Trail::SYMBOLS.step_position,
            FPROF_PARENT_POSITION = Trail::SYMBOLS.step_position as i64 - Trail::SYMBOLS.step_size as i64,
            FPROF_STEP_NODE = Trail::SYMBOLS.step_node,
            FPROF_STEP_SITE = Trail::SYMBOLS.step_site,
            FPROF_STEP_CALLER = Trail::SYMBOLS.step_caller,
            FPROF_NODE_HASH = Trail::SYMBOLS.hash,
            FPROF_NODE_SIZE = Trail::SYMBOLS.node_size,
            FPROF_NODE_CALLS = Trail::SYMBOLS.node_calls,
            FPROF_NODE_HINT = Trail::SYMBOLS.node_hint,
            FPROF_HINT_INDIRECT = Trail::SYMBOLS.hint_indirect
        ] $(, $line)*);
    };
}
