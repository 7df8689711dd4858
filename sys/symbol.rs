// SPDX-License-Identifier: GPL-2.0

//! The names of kernel addresses.

use super::{
    arch::{TEXT_ALIGNMENT, TEXT_HEADER},
    exports,
};
use core::ops::Range;

/// The longest name of a symbol.
pub(crate) const MAX_NAME: usize = exports::KSYM_NAME_LEN;

/// What an address is within.
pub(crate) struct Symbol<'a> {
    pub(crate) name: &'a [u8],
    /// Empty for the kernel itself.
    pub(crate) module: &'a [u8],
    pub(crate) offset: usize,
    pub(super) size: usize,
}

/// Looks up addresses, one at a time.
pub(crate) struct Resolver([u8; Self::CAPACITY]);

impl Resolver {
    /// More than `KSYM_SYMBOL_LEN`, which adds two numbers, a module and a build id to a name.
    const CAPACITY: usize = MAX_NAME + 192;

    pub(crate) fn new() -> Self {
        Self([0; Self::CAPACITY])
    }

    pub(crate) fn resolve(&mut self, address: usize) -> Option<Symbol<'_>> {
        // SAFETY: The buffer is as long as the function requires.
        let length = unsafe { exports::sprint_symbol(self.0.as_mut_ptr(), address) };
        // That gives `name+0x1/0x20 [module]`, or a bare number if there is no symbol.
        let (place, module) = split_module(&self.0[..length as usize]);
        let mut fields = place.rsplitn(3, |byte| matches!(byte, b'+' | b'/'));
        let mut number = || parse_hex(fields.next()?.strip_prefix(b"0x")?);
        let (size, offset) = (number()?, number()?);
        Some(Symbol {
            size,
            name: fields.next()?,
            module,
            offset,
        })
    }

    /// Returns the addresses of `name`, if it is among the next few symbols from `address` on.
    #[cfg_attr(not(CONFIG_X86_64), expect(dead_code))]
    pub(super) fn find_after(&mut self, mut address: usize, name: &[u8]) -> Option<Range<usize>> {
        for _ in 0..64 {
            let symbol = self.resolve(address)?;
            let start = address - symbol.offset;
            address = start + symbol.size;
            if symbol.name == name {
                return Some(start..address);
            }
        }
        None
    }

    /// Returns the address of `_text`, given one that is `within` the kernel's code.
    pub(crate) fn kernel_text(&mut self, within: usize) -> usize {
        // It is not exported. So this looks for the first block that has symbols.
        let mut start = within & !(TEXT_ALIGNMENT - 1);
        while self
            .resolve(start - 1)
            .is_some_and(|found| found.module.is_empty())
        {
            start -= TEXT_ALIGNMENT;
        }
        start - TEXT_HEADER
    }
}

/// Splits `text [module]`, which is how the kernel prints what is in a module.
pub(crate) fn split_module(line: &[u8]) -> (&[u8], &[u8]) {
    let split = line.strip_suffix(b"]").and_then(|rest| {
        let bracket = rest.iter().rposition(|byte| *byte == b'[')?;
        Some((rest[..bracket].trim_ascii_end(), &rest[bracket + 1..]))
    });
    split.unwrap_or((line, b""))
}

pub(crate) fn parse_hex(digits: &[u8]) -> Option<usize> {
    usize::from_str_radix(core::str::from_utf8(digits).ok()?, 16).ok()
}
