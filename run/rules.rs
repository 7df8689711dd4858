// SPDX-License-Identifier: GPL-2.0

//! Matching functions against filters in ftrace's syntax.

use super::{
    catalog::Catalog,
    list::{List, MAX_ENTRY},
    object::Object,
};
use crate::sys::{memory, parse::Terminated};
use kernel::prelude::*;

type Glob = Terminated<{ MAX_ENTRY + 1 }>;

fn is_special(byte: &u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'\\')
}

/// A glob, or a name, that may be negated with `!`.
#[derive(Clone, Copy)]
struct Pattern<'a> {
    text: &'a [u8],
    negated: bool,
    is_glob: bool,
}

impl<'a> Pattern<'a> {
    /// As in ftrace, a pattern that is left out matches everything.
    fn parse(text: &'a [u8]) -> Self {
        let rest = text.strip_prefix(b"!");
        let text = match rest.unwrap_or(text) {
            [] => b"*",
            text => text,
        };
        Self {
            text,
            negated: rest.is_some(),
            is_glob: text.iter().any(is_special),
        }
    }

    /// The kernel itself is in no module, so only a negated pattern admits it.
    fn admits_module(&self, module: &CStr) -> bool {
        let matches = match self.text {
            _ if module.is_empty() => false,
            b"*" => true,
            glob if self.is_glob => Glob::new(glob).glob_matches(module.to_bytes_with_nul()),
            name => name == module.to_bytes(),
        };
        matches != self.negated
    }
}

/// An entry of `filter` or `notrace`.
pub(super) struct Rule<'a> {
    function: Pattern<'a>,
    module: Option<Pattern<'a>>,
}

impl<'a> Rule<'a> {
    pub(super) fn parse(entry: &'a [u8]) -> Option<Self> {
        let mut fields = entry.splitn(3, |byte| *byte == b':');
        let function = Pattern::parse(fields.next()?);
        let module = match (fields.next(), fields.next()) {
            (None, _) => None,
            (Some(b"mod"), Some(module)) => Some(Pattern::parse(module)),
            _ => return None,
        };
        Some(Self { function, module })
    }

    pub(super) fn is_glob(&self) -> bool {
        self.function.is_glob
    }

    pub(super) fn matches_any(&self, catalog: &Catalog) -> bool {
        let mut objects = catalog.objects().iter();
        objects.any(|object| self.find_in(object, |_| true))
    }

    /// Gives `found` the index of each function that matches, until it returns true.
    fn find_in(&self, object: &Object, mut found: impl FnMut(usize) -> bool) -> bool {
        if self
            .module
            .is_some_and(|module| !module.admits_module(object.module()))
        {
            return false;
        }
        if !self.is_glob() {
            return object.named(self.function.text).any(found);
        }
        let glob = Glob::new(self.function.text);
        // Most names are ruled out by the plain bytes at either end of the glob.
        let mut plain = self
            .function
            .text
            .split(|byte| is_special(byte) || *byte == b']');
        let (prefix, suffix) = (
            plain.next().unwrap_or_default(),
            plain.next_back().unwrap_or_default(),
        );
        object
            .functions()
            .iter()
            .enumerate()
            .any(|(index, function)| {
                let name = object.name(function);
                prefix.iter().zip(name).all(|(a, b)| a == b)
                    && suffix
                        .iter()
                        .rev()
                        .zip(name.iter().rev())
                        .all(|(a, b)| a == b)
                    && glob.glob_matches(object.terminated_name(function))
                    && found(index)
            })
    }
}

/// A `filter` and a `notrace`, parsed once for many objects.
pub(super) struct Rules<'a> {
    filter: KVVec<Rule<'a>>,
    notrace: KVVec<Rule<'a>>,
}

impl<'a> Rules<'a> {
    pub(super) fn new(filter: &'a List, notrace: &'a List) -> Result<Self> {
        let parse = |list: &'a List| memory::collect(list.entries().filter_map(Rule::parse));
        Ok(Self {
            filter: parse(filter)?,
            notrace: parse(notrace)?,
        })
    }

    /// Returns the addresses of the functions that are selected, in order.
    pub(super) fn select(&self, object: &Object) -> Result<KVVec<usize>> {
        const BITS: usize = u32::BITS as usize;
        let matched = |rules: &[Rule<'_>]| -> Result<KVVec<u32>> {
            let mut bits = memory::zeros(object.functions().len().div_ceil(BITS))?;
            for rule in rules {
                rule.find_in(object, |index| {
                    let (word, bit) = (&mut bits[index / BITS], 1 << (index % BITS));
                    *word = if rule.function.negated {
                        *word & !bit
                    } else {
                        *word | bit
                    };
                    false
                });
            }
            Ok(bits)
        };

        let mut wanted = matched(&self.filter)?;
        if self.filter.is_empty() {
            wanted.fill(u32::MAX);
        }
        let unwanted = matched(&self.notrace)?;
        let words = wanted
            .iter()
            .zip(&unwanted)
            .map(|(wanted, unwanted)| wanted & !unwanted);
        let chunks = object
            .functions()
            .chunks(BITS)
            .zip(words)
            .filter(|(_, word)| *word != 0);
        memory::collect(chunks.flat_map(|(functions, word)| {
            let selected = functions
                .iter()
                .enumerate()
                .filter(move |(bit, _)| word >> bit & 1 != 0);
            selected.map(|(_, function)| function.address)
        }))
    }
}
