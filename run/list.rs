// SPDX-License-Identifier: GPL-2.0

//! The settings that are lists.

use super::{catalog::Catalog, refuse, rules::Rule, settings::quoted};
use crate::sys::{
    cpu::CpuId,
    memory, parse, symbol, task,
    tracefs::{Contents, MAX_WRITE},
};
use kernel::prelude::*;

/// The longest entry: a function and a module.
pub(crate) const MAX_ENTRY: usize = symbol::MAX_NAME + 128;
/// Each glob is tried on every function.
const MAX_GLOBS: usize = 1024;
const MAX_PIDS: usize = 4096;

/// A setting that is a list.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Key {
    Filter,
    Notrace,
    Pids,
    Cpus,
}

impl Key {
    pub(crate) const ALL: [Self; 4] = [Self::Filter, Self::Notrace, Self::Pids, Self::Cpus];

    pub(crate) fn name(self) -> &'static CStr {
        match self {
            Self::Filter => c"filter",
            Self::Notrace => c"notrace",
            Self::Pids => c"pids",
            Self::Cpus => c"cpus",
        }
    }

    pub(crate) fn is_of_functions(self) -> bool {
        matches!(self, Self::Filter | Self::Notrace)
    }

    pub(crate) fn is_separator(self, byte: u8) -> bool {
        byte.is_ascii_whitespace() || (byte == b',' && !self.is_of_functions())
    }

    pub(super) fn check(self, entry: &[u8], catalog: &Catalog) -> Result {
        let fault = match self {
            _ if entry.len() > MAX_ENTRY => Some("is too long"),
            _ if entry.contains(&0) => Some("has a zero byte"),
            Self::Filter | Self::Notrace => match Rule::parse(entry) {
                None => Some("has a command other than :mod:"),
                Some(rule) => (!rule.matches_any(catalog)).then_some("matches no function"),
            },
            Self::Pids => parse_pid(entry).is_none().then_some("is not a process id"),
            Self::Cpus => match parse_cpus(entry) {
                Ok(cpus) if !cpus.is_empty() => None,
                Err(ENOMEM) => return Err(ENOMEM),
                _ => Some("is not a list of this machine's CPUs"),
            },
        };
        fault.map_or(Ok(()), |fault| {
            Err(refuse!(
                EINVAL,
                "{}: '{}' {fault}",
                self.name(),
                quoted(entry)
            ))
        })
    }

    /// Returns whether an entry counts against the lower limit of the list, and that limit.
    fn limit(self, entry: &[u8]) -> (bool, usize) {
        match self {
            Self::Filter | Self::Notrace => (
                Rule::parse(entry).is_some_and(|rule| rule.is_glob()),
                MAX_GLOBS,
            ),
            Self::Pids => (true, MAX_PIDS),
            Self::Cpus => (true, CpuId::limit().max(MAX_PIDS)),
        }
    }
}

pub(super) fn parse_pid(entry: &[u8]) -> Option<u32> {
    let pid = core::str::from_utf8(entry).ok()?.parse().ok()?;
    (1..task::pid_limit() as u32).contains(&pid).then_some(pid)
}

fn parse_cpus(entry: &[u8]) -> Result<KVVec<CpuId>> {
    parse::cpu_list(&parse::Terminated::<{ MAX_ENTRY + 1 }>::new(entry))
}

/// Entries, as text with one to a line.
#[derive(Default)]
pub(crate) struct List {
    text: KVVec<u8>,
    /// How many entries count against [`Key::limit`].
    limited: usize,
}

/// The end of a [`List`] at some time.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) struct Mark {
    bytes: usize,
    limited: usize,
}

impl List {
    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            text: memory::copy(&self.text)?,
            ..*self
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.text.split(|byte| *byte == b'\n');
        lines.filter(|line| !line.is_empty())
    }

    /// Adds an entry to the list of `key`, within its limits.
    pub(crate) fn push(&mut self, key: Key, entry: &[u8]) -> Result {
        let (counts, limit) = key.limit(entry);
        let (name, limited) = (key.name(), self.limited + usize::from(counts));
        if limited > limit {
            let what = if key.is_of_functions() {
                "globs"
            } else {
                "entries"
            };
            return Err(refuse!(EINVAL, "{name} holds at most {limit} {what}"));
        }
        if self.text.len() + entry.len() >= MAX_WRITE {
            return Err(refuse!(EINVAL, "{name} holds at most {MAX_WRITE} bytes"));
        }
        self.push_parts(&[entry])?;
        self.limited = limited;
        Ok(())
    }

    /// Adds an entry that is made of `parts`, without limits.
    pub(super) fn push_parts(&mut self, parts: &[&[u8]]) -> Result {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.text.reserve(length + 1, GFP_KERNEL)?;
        for part in parts {
            self.text.extend_from_slice(part, GFP_KERNEL)?;
        }
        Ok(self.text.push(b'\n', GFP_KERNEL)?)
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            bytes: self.text.len(),
            limited: self.limited,
        }
    }

    /// Removes the entries after `mark`, unless another writer has replaced the list since.
    pub(crate) fn rewind(&mut self, mark: Mark) {
        let kept = self.text.get(..mark.bytes);
        if matches!(kept, Some([] | [.., b'\n'])) {
            self.text.truncate(mark.bytes);
            self.limited = mark.limited;
        }
    }

    /// Returns for each CPU whether a list of CPUs has it. An empty list has them all.
    pub(super) fn cpu_mask(&self) -> Result<KVVec<bool>> {
        let mut mask = KVVec::from_elem(self.is_empty(), CpuId::limit(), GFP_KERNEL)?;
        for entry in self.entries() {
            for cpu in parse_cpus(entry)? {
                mask[cpu.index()] = true;
            }
        }
        Ok(mask)
    }

    /// Prints the list of `key`. Unless it is empty, it ends with a line end.
    pub(crate) fn show(&self, key: Key, out: &mut Contents) -> Result {
        if key != Key::Cpus || self.is_empty() {
            return out.push(&self.text);
        }
        for (index, entry) in self.entries().enumerate() {
            out.push(if index == 0 { b"" } else { b"," })?;
            out.push(entry)?;
        }
        out.push(b"\n")
    }
}
