// SPDX-License-Identifier: GPL-2.0

//! The settings that are lists.

use crate::{
    profile::{
        filter::Entry,
        setting::{Entries, Setting},
    },
    run::symbols::{self, Catalog, MAX_ENTRY},
    sys::{
        cpu, memory, parse, task,
        tracefs::{
            error_log::{quoted, refuse},
            Contents, MAX_WRITE,
        },
    },
};
use kernel::{cpumask::CpumaskVar, prelude::*};

/// Each glob is tried on every function.
const MAX_GLOBS: usize = 1024;
const MAX_PIDS: usize = 4096;

/// A setting that is a list, and what of.
#[derive(Clone, Copy)]
pub(crate) struct ListSetting {
    pub(crate) setting: Setting,
    pub(crate) entries: Entries,
}

/// Refuses an entry that `list` cannot have.
pub(crate) fn check_entry(list: ListSetting, text: &[u8], catalog: &Catalog) -> Result {
    let fault = match list.entries {
        _ if text.len() > MAX_ENTRY => Some("is too long"),
        _ if text.contains(&0) => Some("has a zero byte"),
        Entries::Functions => match Entry::parse(text) {
            entry if entry.has_command() => Some("has a command other than :mod:"),
            entry if symbols::awaits_module(&entry, catalog) => None,
            entry => (!symbols::matches_any(&entry, catalog)).then_some("matches no function"),
        },
        Entries::Pids => parse_pid(text).is_none().then_some("is not a process id"),
        Entries::Cpus => match parse_cpus(text) {
            Ok(cpus) if !cpus.empty() => None,
            Err(ENOMEM) => return Err(ENOMEM),
            _ => Some("is not a list of this machine's CPUs"),
        },
    };
    let (name, text) = (list.setting.name(), quoted(text));
    fault.map_or(Ok(()), |fault| {
        Err(refuse!(EINVAL, "{name}: '{text}' {fault}"))
    })
}

pub(crate) fn parse_pid(entry: &[u8]) -> Option<u32> {
    let pid = core::str::from_utf8(entry).ok()?.parse().ok()?;
    (1..task::pid_limit() as u32).contains(&pid).then_some(pid)
}

fn parse_cpus(entry: &[u8]) -> Result<CpumaskVar> {
    parse::cpu_list(&parse::Terminated::<{ MAX_ENTRY + 1 }>::new(entry))
}

/// Entries, as text with one to a line.
#[derive(Default)]
pub(crate) struct List {
    text: KVVec<u8>,
    /// How many entries are of the kind that the list has a limit on.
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

    /// Adds an entry, within the limits of `list`.
    pub(crate) fn push(&mut self, list: ListSetting, entry: &[u8]) -> Result {
        let (counts, limit, what) = match list.entries {
            Entries::Functions => (Entry::parse(entry).function.is_glob, MAX_GLOBS, "globs"),
            Entries::Pids => (true, MAX_PIDS, "entries"),
            Entries::Cpus => (true, cpu::limit().max(MAX_PIDS), "entries"),
        };
        let (name, limited) = (list.setting.name(), self.limited + usize::from(counts));
        if limited > limit {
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
    pub(crate) fn push_parts(&mut self, parts: &[&[u8]]) -> Result {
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

    /// Returns the CPUs of a list of them. An empty list has them all.
    pub(crate) fn cpu_mask(&self) -> Result<CpumaskVar> {
        let mut mask = CpumaskVar::new_zero(GFP_KERNEL)?;
        if self.is_empty() {
            mask.setall();
        }
        for entry in self.entries() {
            cpu::of_mask(&*parse_cpus(entry)?).for_each(|cpu| mask.set(cpu));
        }
        Ok(mask)
    }

    /// Prints the list. Unless it is empty, it ends with a line end.
    pub(super) fn show(&self, entries: Entries, out: &mut Contents) -> Result {
        if entries != Entries::Cpus || self.is_empty() {
            return out.push(&self.text);
        }
        for (index, entry) in self.entries().enumerate() {
            out.push(if index == 0 { b"" } else { b"," })?;
            out.push(entry)?;
        }
        out.push(b"\n")
    }
}
