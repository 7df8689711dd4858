// SPDX-License-Identifier: GPL-2.0

//! The functions of one piece of code, by address and by name.

use crate::sys::{
    memory,
    module::{Module, Section},
    sort,
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

/// A function that can be hooked.
pub(crate) struct Function {
    /// The address that hooks are given, which is at or just after the function's own.
    address: usize,
    name_start: u32,
    name_length: u16,
    /// Which of its object's functions of this name it is, from 1; 0 if it is the only one.
    twin: u16,
}

impl Function {
    pub(crate) fn address(&self) -> usize {
        self.address
    }

    pub(crate) fn twin(&self) -> u16 {
        self.twin
    }
}

/// Where some code is.
#[derive(Clone)]
pub(super) struct Origin {
    /// The name of the module, padded with zeros. It is empty for the kernel itself.
    module: [u8; 64],
    section: Section,
    text: Range<usize>,
}

impl Origin {
    /// Its text is not known until its functions are.
    pub(super) fn kernel() -> Self {
        Self {
            module: [0; 64],
            section: Section::Core,
            text: 0..0,
        }
    }

    pub(super) fn of(module: Module<'_>, section: Section) -> Self {
        let mut name = [0; 64];
        for (to, from) in name[..63].iter_mut().zip(module.name().to_bytes()) {
            *to = *from;
        }
        Self {
            module: name,
            section,
            text: module.text(section),
        }
    }
}

/// The functions of the kernel itself, or of one section of a module.
pub(crate) struct Object {
    origin: Origin,
    /// By address.
    functions: KVVec<Function>,
    /// The hash of each function's name with its index, in order.
    by_name: KVVec<(u32, u32)>,
    /// Each name is followed by a zero byte.
    names: KVVec<u8>,
}

impl Object {
    pub(super) fn new(origin: Origin) -> Self {
        Self {
            origin,
            functions: KVVec::new(),
            by_name: KVVec::new(),
            names: KVVec::new(),
        }
    }

    pub(super) fn push(&mut self, address: usize, name: &[u8]) -> Result {
        let function = Function {
            address,
            name_start: self.names.len().try_into()?,
            name_length: name.len().try_into()?,
            twin: 0,
        };
        self.names.extend_from_slice(name, GFP_KERNEL)?;
        self.names.push(0, GFP_KERNEL)?;
        Ok(self.functions.push(function, GFP_KERNEL)?)
    }

    pub(super) fn set_text(&mut self, text: Range<usize>) {
        self.origin.text = text;
    }

    pub(super) fn finish(mut self) -> Result<Arc<Self>> {
        if !self.functions.is_sorted_by_key(|function| function.address) {
            sort::by_key(&mut self.functions, |function| function.address);
        }
        let hashes = self
            .functions
            .iter()
            .map(|function| hash(self.name(function)));
        self.by_name = memory::collect(hashes.zip(0..))?;
        sort::by_key(&mut self.by_name, |entry| *entry);

        for position in 1..self.by_name.len() {
            let ((earlier_hash, _), (hash, index)) =
                (self.by_name[position - 1], self.by_name[position]);
            let earlier = (hash == earlier_hash).then(|| {
                let same = self.named(self.name_at(index));
                same.take_while(|other| *other < index as usize).last()
            });
            if let Some(earlier) = earlier.flatten() {
                let twin = self.functions[earlier].twin.max(1);
                self.functions[earlier].twin = twin;
                self.functions[index as usize].twin = twin.saturating_add(1);
            }
        }
        Ok(Arc::new(self, GFP_KERNEL)?)
    }

    /// Returns the name of the module, which is empty for the kernel itself.
    pub(crate) fn module(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.origin.module).unwrap_or_default()
    }

    pub(crate) fn text(&self) -> &Range<usize> {
        &self.origin.text
    }

    pub(crate) fn section(&self) -> Section {
        self.origin.section
    }

    pub(crate) fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub(crate) fn name(&self, function: &Function) -> &[u8] {
        &self.names[function.name_start as usize..][..function.name_length.into()]
    }

    /// Returns the name, and after it a zero byte and other names.
    pub(crate) fn terminated_name(&self, function: &Function) -> &[u8] {
        &self.names[function.name_start as usize..]
    }

    fn name_at(&self, index: u32) -> &[u8] {
        self.name(&self.functions[index as usize])
    }

    /// Returns how far `function` is from the start of the object's code.
    pub(crate) fn offset(&self, function: &Function) -> usize {
        function.address - self.origin.text.start
    }

    /// Returns the address of the first function of a name.
    pub(super) fn address_of(&self, name: &[u8]) -> Option<usize> {
        Some(self.functions[self.named(name).next()?].address)
    }

    /// Returns the indices of the functions called `name`.
    pub(crate) fn named<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let wanted = hash(name);
        let first = self.by_name.partition_point(|(hash, _)| *hash < wanted);
        self.by_name[first..]
            .iter()
            .take_while(move |(hash, _)| *hash == wanted)
            .filter(move |(_, index)| self.name_at(*index) == name)
            .map(|(_, index)| *index as usize)
    }

    /// Returns the index of the last function at or before `address`, if that is in the object.
    pub(crate) fn index_at(&self, address: usize) -> Option<usize> {
        if !self.origin.text.contains(&address) {
            return None;
        }
        let after = self
            .functions
            .partition_point(|function| function.address <= address);
        after.checked_sub(1)
    }

    /// Returns whether `other` is the same code, perhaps at another address.
    pub(crate) fn is_same_code(&self, other: &Self) -> bool {
        (self.origin.module, self.origin.section) == (other.origin.module, other.origin.section)
            && self.names == other.names
    }
}

fn hash(name: &[u8]) -> u32 {
    name.iter().fold(0, |hash: u32, byte| {
        hash.wrapping_mul(33) ^ u32::from(*byte)
    })
}
