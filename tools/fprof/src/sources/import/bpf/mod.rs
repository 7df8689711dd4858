// SPDX-License-Identifier: MIT

//! The stacks that bpftrace and bcc print, a frame per line and leaf first.
//!
//! Neither says which frames are the kernel's. That shows in addresses, where there are any, and
//! in the functions by which the kernel is entered.

pub mod bcc;
pub mod bpftrace;

use super::perf::frame::{split_file, KERNEL_ADDRESSES};
use super::{is_digits, is_hex, UNKNOWN};
use crate::model::{Symbol, SymbolKind};
use crate::text::KERNEL_MARK;

/// How the outermost functions of kernel stacks start, on x86-64 and arm64.
const KERNEL_ENTRIES: [&str; 15] = [
    "entry_SYS",
    "do_syscall_64",
    "asm_sysvec_",
    "asm_exc_",
    "asm_common_interrupt",
    "ret_from_fork",
    "ret_from_intr",
    "common_startup_64",
    "secondary_startup_64",
    "cpu_startup_entry",
    "start_secondary",
    "el0_",
    "el0t_",
    "__primary_switched",
    "__secondary_switched",
];
const USER_ENTRIES: [&str; 4] = ["_start", "__libc_start_main", "main", "start_thread"];
/// A shorter word of hexadecimal digits may be a name.
const SHORTEST_ADDRESS: usize = 6;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Side {
    Kernel,
    User,
}

struct Frame<'a> {
    name: &'a str,
    /// Where it runs, if the frame itself shows that.
    side: Option<Side>,
}

impl<'a> Frame<'a> {
    /// Parses `#N ADDRESS NAME+OFFSET (FILE)`, of which the address or the name must be there.
    fn parse(line: &'a str) -> Self {
        let split = |text: &'a str| text.split_once(' ').map(|(a, b)| (a, b.trim_start()));
        let line = line.trim();
        let numbered = split(line).filter(|(n, _)| n.strip_prefix('#').is_some_and(is_digits));
        let line = numbered.map_or(line, |(_, rest)| rest);
        let (first, rest) = split(line).unwrap_or((line, ""));
        let address = address_of(first);
        let name = match address {
            Some(_) => split_file(rest).map_or(rest, |(name, _)| name.trim_end()),
            None => line,
        };
        let marked = name.strip_suffix(KERNEL_MARK);
        let name = without_offset(marked.unwrap_or(name));

        let is_kernel = address.is_some_and(|address| address >= KERNEL_ADDRESSES)
            || marked.is_some()
            || name == "[Missed Kernel Stack]"
            || KERNEL_ENTRIES.iter().any(|entry| name.starts_with(entry));
        let is_user = address.is_some() || USER_ENTRIES.contains(&name);
        // Addresses are left out, since profiles get attached to bug reports.
        let is_unknown = name.is_empty() || address_of(name).is_some();
        Self {
            name: if is_unknown { UNKNOWN } else { name },
            side: (is_kernel.then_some(Side::Kernel)).or(is_user.then_some(Side::User)),
        }
    }
}

impl Side {
    fn symbol(self, name: &str) -> Symbol {
        match self {
            Self::Kernel => Symbol::new(SymbolKind::Function, name),
            Self::User => Symbol::new(SymbolKind::UserCode, name),
        }
    }
}

fn address_of(word: &str) -> Option<u64> {
    let is_bare = word.len() >= SHORTEST_ADDRESS && word.contains(|c: char| c.is_ascii_digit());
    let digits = word.strip_prefix("0x").or(is_bare.then_some(word))?;
    u64::from_str_radix(digits, 16).ok()
}

/// Takes away `+148` or `+0x94`, and any `@file:line` after that.
fn without_offset(name: &str) -> &str {
    let has_offset = |(_, rest): &(&str, &str)| {
        let offset = rest.split('@').next().unwrap_or(rest);
        is_digits(offset) || offset.strip_prefix("0x").is_some_and(is_hex)
    };
    let mut splits = name
        .match_indices('+')
        .map(|(at, _)| (&name[..at], &name[at + 1..]));
    splits.find(has_offset).map_or(name, |(name, _)| name)
}
