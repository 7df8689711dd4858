// SPDX-License-Identifier: GPL-2.0

//! The functions that can be hooked, and their names.
//!
//! Asking the kernel for a name takes thousands of instructions, and after a module has gone there
//! is no answer. So the names are read once, and runs share them.

use super::object::{Function, Object, Origin};
use crate::sys::{
    arch,
    internals::{module_list, Mount},
    memory,
    module::{self, Module, Section},
    stack::Landmarks,
    symbol::{self, Resolver},
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

#[derive(Default)]
pub(crate) struct Catalog {
    /// Those that are loaded. The kernel itself comes first.
    objects: KVVec<Arc<Object>>,
    landmarks: Landmarks,
}

impl Catalog {
    /// Reads ftrace's list. No module may get past its notifiers meanwhile.
    pub(crate) fn read(tracefs: &Mount) -> Result<Self> {
        const LIST: &CStr = c"available_filter_functions_addrs";
        const EXPECTED_BYTES: usize = 8 << 20;

        let mut kernel = Object::new(Origin::kernel());
        let mut modules = memory::collect(loaded_sections()?.into_iter().map(Object::new))?;

        let list = tracefs
            .read(LIST, EXPECTED_BYTES)
            .inspect_err(|_| pr_err!("cannot read ftrace's {LIST}\n"))?;
        for (address, name, module) in list.split(|byte| *byte == b'\n').filter_map(parse_line) {
            let object = match module {
                [] => Some(&mut kernel),
                _ => modules
                    .iter_mut()
                    .find(|object| object.text().contains(&address)),
            };
            object.map_or(Ok(()), |object| object.push(address, name))?;
        }

        let addresses = || kernel.functions().iter().map(|function| function.address());
        let (first, last) = addresses().min().zip(addresses().max()).ok_or(ENODEV)?;
        if [first, last].map(|address| arch::unpack_address(arch::pack_address(address)))
            != [first, last]
        {
            pr_err!("this kernel's code is not within the 2 GiB that the module expects\n");
            return Err(ENODEV);
        }
        kernel.set_text(Resolver::new().kernel_text(first)..last + 1);

        let mut catalog = Self {
            landmarks: Landmarks::find(),
            ..Self::default()
        };
        for object in Iterator::chain([kernel].into_iter(), modules) {
            catalog.objects.push(object.finish()?, GFP_KERNEL)?;
        }
        Ok(catalog)
    }

    pub(crate) fn add(&mut self, module: Module<'_>, section: Section) -> Result<Arc<Object>> {
        let mut object = Object::new(Origin::of(module, section));
        let text = object.text().clone();
        self.remove(&text);

        let mut resolver = Resolver::new();
        for address in module
            .hook_addresses()
            .filter(|address| text.contains(address))
        {
            // A weak function that was overridden leaves its hook in the middle of another.
            let found = resolver.resolve(address);
            if let Some(symbol) = found.filter(|symbol| symbol.offset <= arch::MAX_HOOK_OFFSET) {
                object.push(address, symbol.name)?;
            }
        }
        let object = object.finish()?;
        self.objects.push(object.clone(), GFP_KERNEL)?;
        Ok(object)
    }

    /// Removes the object whose code is `text`.
    pub(crate) fn remove(&mut self, text: &Range<usize>) {
        self.objects.retain(|object| object.text() != text);
    }

    pub(crate) fn objects(&self) -> &[Arc<Object>] {
        &self.objects
    }

    /// Returns the address of a function of the kernel itself.
    pub(crate) fn kernel_function(&self, name: &[u8]) -> Option<usize> {
        self.objects.first()?.address_of(name)
    }

    /// Returns this module's code, of which only the decoys can be hooked.
    pub(crate) fn own_object(&self) -> Option<&Object> {
        let mut objects = self.objects.iter().map(|object| &**object);
        objects.find(|object| *object.text() == module::own_text())
    }

    pub(crate) fn own_function(&self, name: &[u8]) -> Option<usize> {
        self.own_object()?.address_of(name)
    }

    pub(crate) fn landmarks(&self) -> &Landmarks {
        &self.landmarks
    }

    /// Returns the last function at or before `address` in its object.
    pub(crate) fn function_at(&self, address: usize) -> Option<(&Object, &Function)> {
        self.objects.iter().find_map(|object| {
            let function = &object.functions()[object.index_at(address)?];
            Some((&**object, function))
        })
    }
}

fn loaded_sections() -> Result<KVVec<Origin>> {
    let mut capacity = 256;
    loop {
        let mut sections = KVVec::with_capacity(capacity, GFP_KERNEL)?;
        let mut fits = true;
        module_list::for_each_section(|module, section| {
            fits &= sections
                .push_within_capacity(Origin::of(module, section))
                .is_ok();
        })?;
        if fits {
            return Ok(sections);
        }
        capacity *= 4;
    }
}

/// Parses `address name [module]`.
fn parse_line(line: &[u8]) -> Option<(usize, &[u8], &[u8])> {
    let (address, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    let (name, module) = symbol::split_module(&rest[1..]);
    let valid = !name.starts_with(b"__ftrace_invalid_address__");
    valid.then_some((symbol::parse_hex(address)?, name, module))
}
