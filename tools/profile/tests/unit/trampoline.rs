// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The assembly of `trampoline.S` against the Rust that it stands in for.

use crate::{paths, trail::Machine};
use fprof_profile::{
    global_asm_for_trampolines,
    record::Counter,
    table::FlatTable,
    trail::{Entry, Trail},
    trampoline::Counters,
};
use proptest::prelude::*;

global_asm_for_trampolines!(
    include_str!("../../../../profile/trampoline.S"),
    ".globl count_at_home; count_at_home:",
    "movq %rdi, %r11; xorl %eax, %eax",
    "COUNT_AT_HOME (%rsi), 1f",
    "incl %eax; 1: ret",
    ".macro FOLLOWED; movl $1, %eax; ret; .endm",
    ".globl follow_at_home; follow_at_home:",
    "movq %rdi, %r11; movq %rdx, %r8",
    "FOLLOW_AT_HOME %rsi, (%r8), 4(%r8), 2f, FOLLOWED",
    "2: xorl %eax, %eax; ret"
);

extern "sysv64" {
    fn count_at_home(counters: &Counters, site: &u32) -> bool;
    #[allow(improper_ctypes)] // The assembly has its layout from the type.
    fn follow_at_home(trail: &Trail, position: usize, site_and_return: &[u32; 2]) -> bool;
}

fn follow_in_assembly(machine: &Machine, entry: Entry) -> bool {
    let site_and_return = [entry.site.key(0) as u32, entry.return_address];
    machine.trail.point_to(&machine.tree);
    // SAFETY: The trail is ready, and points to a tree that is never freed.
    unsafe { follow_at_home(&machine.trail, entry.position, &site_and_return) }
}

proptest! {
    #[test]
    fn it_counts_just_the_records_that_are_at_home(
        slots in 1..300usize,
        sites in prop::collection::vec(1u32 << 31.., 1..200),
    ) {
        let slots: Vec<_> = (0..slots).map(|_| Counter::default()).collect();
        let table = FlatTable::new(&slots[..]).unwrap();
        let counters = Counters::of(&table);
        let hits = || table.slots().iter().map(Counter::hits).collect::<Vec<_>>();
        for site in sites.iter().chain(&sites) {
            let mut expected = hits();
            let home = table.find_at_home(&u64::from(*site));
            if let Some((index, _)) = home {
                expected[index] += 1;
            }
            // SAFETY: `slots` outlives `counters`.
            let counted = unsafe { count_at_home(&counters, site) };
            prop_assert_eq!((counted, hits()), (home.is_some(), expected));
            table.find_or_add(u64::from(*site));
        }
    }

    /// Indirect calls are left out, since the assembly has real registers for their fingerprint.
    #[test]
    fn it_follows_just_the_edges_that_rust_follows(
        slots in 8..400usize,
        words in prop::collection::vec("[a-c]|U|>[d-e]|[)]|[)]", 1..400),
    ) {
        let (mut rust, mut assembly) = (Machine::new(slots), Machine::new(slots));
        for word in words.iter().chain(&words) {
            assembly.step(word);
            let Some(entry) = rust.step(word) else { continue };
            let entry = Entry { fingerprint: 0, ..entry };
            let known = rust.trail.follow_known::<false, true>(&rust.tree, entry);
            prop_assert_eq!(follow_in_assembly(&assembly, entry), known);
            if !known {
                rust.check(entry);
                assembly.check(entry);
            }
        }
        prop_assert_eq!(paths(&assembly.tree), paths(&rust.tree));
    }

    #[test]
    fn a_closed_fast_path_counts_nothing(site in 1u32 << 31..) {
        // SAFETY: Its slot is static.
        let counted = unsafe { count_at_home(&Counters::NONE, &site) };
        prop_assert!(!counted);
    }
}
