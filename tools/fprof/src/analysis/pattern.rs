// SPDX-License-Identifier: MIT

//! Finding functions by what people type.

use crate::model::{demangle, Labels, Symbol, SymbolId, Symbols};
use anyhow::{bail, Result};
use fprof_profile::filter::Entry;
use std::collections::BTreeSet;

const SUGGESTIONS: usize = 5;
const MOST_EDITS: usize = 3;

/// A filter entry, as the module reads it: `vfs_*`, `:mod:xfs`, `!*read*:mod:!nf_*`.
pub struct Pattern<'a> {
    entry: Entry<'a>,
    name: glob::Pattern,
    module: glob::Pattern,
    copies: Option<glob::Pattern>,
}

impl<'a> Pattern<'a> {
    /// Parses `text`. What is no valid glob stands for itself.
    pub fn new(text: &'a str) -> Self {
        let entry = Entry::parse(text.as_bytes());
        Self {
            entry,
            name: glob(entry.function.text),
            module: glob(entry.module.map_or(b"", |module| module.text)),
            copies: None,
        }
    }

    /// The same for `record -f`, where a plain name stands for [its copies](copies_of) too.
    pub fn with_copies(text: &'a str) -> Self {
        let name = |copies: String| glob(Entry::parse(copies.as_bytes()).function.text);
        Self {
            copies: copies_of(text).map(name),
            ..Self::new(text)
        }
    }

    /// Whether the entry is about `symbol`, under its mangled or its demangled name.
    pub fn matches(&self, symbol: &Symbol) -> bool {
        let module = if symbol.module.is_empty() {
            ""
        } else {
            symbol.module_name()
        };
        let mut names = [&self.name].into_iter().chain(&self.copies);
        (names.any(|name| name.matches(&symbol.name)) || self.name.matches(&demangle(&symbol.name)))
            && self
                .entry
                .covers_module(module.as_bytes(), |_| self.module.matches(module))
    }
}

/// Returns the filter entry for the compiler's copies of a plain name, such as `name.isra.0`.
pub fn copies_of(entry: &str) -> Option<String> {
    let function = Entry::parse(entry.as_bytes()).function;
    let (name, module) = entry.split_at(entry.find(":mod:").unwrap_or(entry.len()));
    (!function.is_glob).then(|| format!("{name}.*{module}"))
}

/// Whether a filter has `symbol`: the last entry that is about it decides.
pub fn selects(filter: &[Pattern<'_>], symbol: &Symbol) -> bool {
    let last = filter.iter().rfind(|pattern| pattern.matches(symbol));
    last.is_some_and(|pattern| !pattern.entry.function.negated)
}

pub(super) fn glob(text: &[u8]) -> glob::Pattern {
    let text = &*String::from_utf8_lossy(text);
    // Two stars would mean any number of folders.
    let mut characters: Vec<_> = text.chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    let literal = |_| glob::Pattern::new(&glob::Pattern::escape(text));
    glob::Pattern::new(&String::from_iter(characters))
        .or_else(literal)
        .unwrap_or_default()
}

/// Returns the `candidates` that have the name or label `typed`, or else match it as a [`Pattern`].
pub(super) fn matching(
    typed: &str,
    candidates: &[SymbolId],
    symbols: &Symbols,
    labels: &Labels,
) -> Vec<SymbolId> {
    let those = |test: &dyn Fn(SymbolId) -> bool| -> Vec<_> {
        candidates.iter().copied().filter(|id| test(*id)).collect()
    };
    let (bare, module) = typed
        .strip_suffix(']')
        .and_then(|rest| rest.rsplit_once(" ["))
        .unzip();
    let is_named = |id: SymbolId, name: &str| {
        let raw = &symbols[id].name;
        labels[id] == *name || raw == name || demangle(raw).split('(').next() == Some(name)
    };
    let (filter, copies) = ([Pattern::new(typed)], [Pattern::with_copies(typed)]);
    let searches: [&dyn Fn(SymbolId) -> bool; 4] = [
        &|id| is_named(id, typed),
        &|id| module == Some(symbols[id].module_name()) && bare.is_some_and(|b| is_named(id, b)),
        &|id| selects(&filter, &symbols[id]),
        &|id| symbols[id].is_kernel() && selects(&copies, &symbols[id]),
    ];
    let mut found = searches.into_iter().map(those);
    found.find(|found| !found.is_empty()).unwrap_or_default()
}

/// The same for each of `typed`, of which one without a match is an error.
pub fn find_functions(
    typed: &[String],
    candidates: &[SymbolId],
    symbols: &Symbols,
    labels: &Labels,
) -> Result<Vec<SymbolId>> {
    let mut all = Vec::new();
    for typed in typed {
        let found = matching(typed, candidates, symbols, labels);
        if found.is_empty() {
            match near_names(typed, candidates.iter().map(|id| &labels[*id])) {
                Some(names) => bail!("the profile has no function '{typed}'; it has {names}"),
                None => {
                    bail!("the profile has no function '{typed}'; `fprof report` lists what it has")
                }
            }
        }
        all.extend(found);
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

/// Lists the `names` that are a few keystrokes from `typed`, and then those that contain it.
pub fn near_names<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let typed = typed.trim_matches('*').to_lowercase();
    let most_edits = (typed.len() / 4).clamp(1, MOST_EDITS);
    let distance = |name: &'a str| {
        let stem = name.split('.').next().unwrap_or(name).to_lowercase();
        let extra = stem.len().abs_diff(typed.len());
        let edits = (extra <= most_edits).then(|| strsim::osa_distance(&typed, &stem));
        let edits = edits.filter(|edits| *edits <= most_edits);
        Some((
            edits.or(stem.contains(&typed).then_some(most_edits + extra))?,
            name,
        ))
    };
    let near: BTreeSet<_> = names.filter_map(distance).collect();
    let near: Vec<_> = near.iter().take(SUGGESTIONS).map(|near| near.1).collect();
    (!near.is_empty()).then(|| near.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SymbolKind;

    #[test]
    fn a_negated_entry_takes_back_what_earlier_ones_select() {
        let filter = ["vfs_*", "!vfs_read*", "vfs_readv"].map(Pattern::new);
        let names = ["vfs_write", "vfs_read", "vfs_readv", "schedule"];
        let selected = names.map(|name| selects(&filter, &Symbol::new(SymbolKind::Function, name)));
        assert_eq!(selected, [true, false, true, false]);
    }

    #[test]
    fn near_names_are_typos_first_and_then_longer_names() {
        let names = [
            "do_vfs_read_all",
            "vfs_readv",
            "vfs_read",
            "vfs_write.isra.0",
            "schedule",
        ];
        let near = |typed| near_names(typed, names.into_iter());
        assert_eq!(near("vfs_raed").unwrap(), "vfs_read, vfs_readv");
        assert_eq!(
            near("VFS_READ").unwrap(),
            "vfs_read, vfs_readv, do_vfs_read_all"
        );
        assert_eq!(near("vfs_wirte").unwrap(), "vfs_write.isra.0");
        assert_eq!(near("tcp_sendmsg"), None);
    }

    #[test]
    fn patterns_follow_ftrace() {
        let cases = [
            ("vfs_*", "vfs_read", "", true),
            ("vfs_", "vfs_read", "", false),
            ("**read**", "vfs_readv", "", true),
            ("ext[24]_?et*", "ext4_getattr", "ext4", true),
            ("[", "[", "", true),
            (":mod:xfs", "xfs_iget", "xfs", true),
            (":mod:*", "vfs_read", "", false),
            ("*:mod:vmlinux", "vfs_read", "", true),
            ("*:mod:!xfs", "xfs_iget", "xfs", false),
            ("*:mod:!xfs", "vfs_read", "", true),
        ];
        for (pattern, name, module, expected) in cases {
            let symbol = Symbol {
                module: module.into(),
                ..Symbol::new(SymbolKind::Function, name)
            };
            assert_eq!(
                Pattern::new(pattern).matches(&symbol),
                expected,
                "{pattern} on {name}"
            );
        }
    }
}
