// SPDX-License-Identifier: MIT

//! Separate debug files, by their build ids.

use super::handle::Handle;
use blazesym::helper::read_elf_build_id;
use std::fmt::Write;
use std::fs::Metadata;
use std::path::Path;

/// What a program has in common with its debug file, in hexadecimal.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct BuildId(String);

impl BuildId {
    pub fn of(file: &Handle) -> Option<Self> {
        let mut hex = String::new();
        for byte in read_elf_build_id(&file.path()).ok()??.iter() {
            write!(hex, "{byte:02x}").ok()?;
        }
        (!hex.is_empty()).then_some(Self(hex))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Takes hold of `path` if that has this build id. Another build's names would be wrong.
    pub fn open(&self, path: &Path) -> Option<Handle> {
        Handle::new(path, Metadata::is_file).filter(|file| Self::of(file).as_ref() == Some(self))
    }

    /// Finds the debug file in a folder that is laid out like `/usr/lib/debug`.
    pub fn find_in(&self, folder: &Path) -> Option<Handle> {
        let (first, rest) = self.0.split_at(2);
        self.open(&folder.join(format!(".build-id/{first}/{rest}.debug")))
    }
}
