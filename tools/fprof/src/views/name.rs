// SPDX-License-Identifier: MIT

//! A symbol's name with all that tells it from its namesakes.

use crate::model::{Symbol, SymbolKind};
use crate::text::printable;

/// Returns `label [module]`. With `marked`, `[k]` goes before kernel code and `[.]` before user code.
pub fn full_name(symbol: &Symbol, label: &str, marked: bool) -> String {
    let mut name = [mark(symbol, marked), label].concat();
    if symbol.kind == SymbolKind::Inlined {
        name.push_str(" (inlined)");
    } else if !symbol.module.is_empty() && !symbol.name.is_empty() {
        name.extend([" [", symbol.module_name().trim_matches(['[', ']']), "]"]);
    }
    printable(&name).into_owned()
}

/// Returns what goes before a name in a profile that has both kernel and user code.
pub fn mark(symbol: &Symbol, marked: bool) -> &'static str {
    match marked && symbol.is_code() {
        true if symbol.is_kernel() => "[k] ",
        true => "[.] ",
        false => "",
    }
}
