// SPDX-License-Identifier: MIT

//! What makes two sampled frames the same.

use crate::model::{Symbol, SymbolKind};

/// How finely sampled frames are told apart.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, clap::ValueEnum)]
pub enum Key {
    /// The function
    #[default]
    Function,
    /// The instruction
    Address,
    /// The source line, or the function where that is not known
    Srcline,
    /// The function, for a format that keeps its source lines beside it.
    #[value(skip)]
    FunctionWithLines,
}

impl Key {
    /// Returns the key by which to read a profile for such a format.
    pub fn with_lines(self) -> Self {
        match self {
            Self::Function => Self::FunctionWithLines,
            key => key,
        }
    }

    /// Returns `symbol` without the details that this key ignores.
    pub fn apply(self, symbol: &Symbol) -> Symbol {
        use SymbolKind::{Function, Inlined, KernelCode, UserCode};

        let mut keyed = symbol.clone();
        if !matches!(symbol.kind, KernelCode | UserCode | Inlined) {
            return keyed;
        }
        if !matches!(self, Self::Srcline | Self::FunctionWithLines) {
            (keyed.file, keyed.line) = Default::default();
        }
        // An inlined frame is at its parent's address, and a rare one has given up its own.
        let has_address = symbol.kind != Inlined && (symbol.offset != 0 || symbol.line == 0);
        // Unknown code has nothing but its offset to go by.
        if !(has_address && (self == Self::Address || symbol.name.is_empty())) {
            keyed.offset = 0;
            if symbol.kind == KernelCode && keyed.line == 0 {
                keyed.kind = Function;
            }
        }
        keyed
    }
}
