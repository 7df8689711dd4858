// SPDX-License-Identifier: MIT

//! What the running kernel's BTF says about the arguments and the results of kept calls.

mod prototype;
#[cfg(test)]
mod tests;

use crate::analysis::Pattern;
use crate::model::kept::Returns;
use crate::model::{Profile, Symbol, SymbolKind};
use anyhow::{ensure, Context, Result};
use btf_rs::Btf;
use foldhash::HashMap;
use prototype::Prototype;
use std::fs;
use std::path::{Path, PathBuf};

/// Where the kernel has a file for itself, and one for each module.
pub const BTF_FOLDER: &str = "/sys/kernel/btf";

/// The types of the kernel and its modules.
pub struct Types {
    folder: PathBuf,
    kernel: Btf,
}

impl Types {
    /// Reads those of the kernel from `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("vmlinux");
        // From a file, btf-rs would make a system call for each type.
        let read = || anyhow::Ok(Btf::from_bytes(&fs::read(&path)?)?);
        Ok(Self {
            kernel: read().with_context(|| format!("cannot read {}", path.display()))?,
            folder: folder.into(),
        })
    }

    /// Returns a search for prototypes. It reads modules anew, since they can be replaced.
    fn search(&self) -> impl FnMut(&Symbol) -> Option<Prototype> + '_ {
        let mut modules = HashMap::default();
        move |function| {
            if function.kind != SymbolKind::Function {
                return None;
            } else if function.module.is_empty() {
                return Prototype::of(function, &self.kernel);
            }
            let module = modules.entry(function.module.clone()).or_insert_with(|| {
                let bytes = fs::read(self.folder.join(&function.module)).ok()?;
                Btf::from_split_bytes(&bytes, &self.kernel).ok()
            });
            Prototype::of(function, module.as_ref()?)
        }
    }

    /// Fails if an entry of `list` has only functions that cannot return an errno.
    ///
    /// `functions` lists all that can be hooked, which is slow and mostly needless.
    pub fn ensure_can_fail(
        &self,
        list: &[String],
        functions: impl Fn() -> Result<Vec<Symbol>>,
    ) -> Result<()> {
        let mut search = self.search();
        let mut returns = |f: &Symbol| search(f).map_or(Returns::Unknown, |found| found.returns());
        let mut entries: Vec<_> = list.iter().flat_map(|e| e.split_whitespace()).collect();
        entries.retain(|entry| {
            let named = Symbol::new(SymbolKind::Function, *entry);
            !entry.starts_with('!') && returns(&named) != Returns::Errors
        });
        if entries.is_empty() {
            return Ok(());
        }
        let functions = functions()?;
        for entry in entries {
            let pattern = Pattern::with_copies(entry);
            let mut chosen = functions.iter().filter(|f| pattern.matches(f)).peekable();
            ensure!(
                chosen.peek().is_none() || chosen.any(|f| returns(f) != Returns::NoErrors),
                "by the kernel's BTF, {entry} cannot return an errno; \
                 give --failed a function that can, such as one of its callers"
            );
        }
        Ok(())
    }

    /// Names the values of the kept calls, and takes away the errnos that their types rule out.
    pub fn explain(&self, profile: &mut Profile) {
        let (mut search, mut known) = (self.search(), HashMap::default());
        for call in &mut profile.kept {
            for event in &mut call.events {
                let function = &profile.symbols[event.symbol];
                let found = known.entry(event.symbol);
                if let Some(prototype) = found.or_insert_with(|| search(function)) {
                    prototype.check(event);
                }
            }
            let (prototype, errno) = (&known[&call.own().symbol], call.own().errno);
            if let Some((prototype, registers)) = prototype.as_ref().zip(call.registers) {
                (call.registers, call.values) = (None, prototype.values(&registers, errno));
            }
        }
    }
}
