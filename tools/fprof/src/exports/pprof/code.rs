// SPDX-License-Identifier: MIT

//! The locations, functions and mappings that samples refer to.

use super::{proto, Layer, Strings};
use crate::analysis::Key;
use crate::exports::names;
use crate::model::{Labels, Symbol, SymbolId, Symbols};
use crate::text::printable;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

/// Adds a location for each symbol in `layers`, and returns their ids by the index of the symbol.
///
/// Symbols that `key` does not tell apart are lines of one function.
pub fn describe(
    head: &mut proto::Profile,
    layers: &[Layer<'_>],
    symbols: &Symbols,
    key: Key,
    strings: &mut Strings,
) -> Vec<u64> {
    let mut keyed = Symbols::default();
    let intern = |(_, symbol)| keyed.intern(key.apply(symbol));
    let keyed_ids: Vec<_> = symbols.iter().map(intern).collect();
    let names = names::distinct(&keyed, &Labels::new(&keyed));

    let mut ids = vec![0; keyed_ids.len()];
    for (_, node) in layers.iter().flat_map(|layer| layer.tree.iter()) {
        ids[node.symbol.index()] = 1;
    }
    let mut files = IndexSet::<_, RandomState>::from_iter(program(layers, symbols));
    let mut functions = IndexSet::<(SymbolId, &str), RandomState>::default();
    for ((_, symbol), (id, function)) in symbols.iter().zip(ids.iter_mut().zip(keyed_ids)) {
        if *id == 0 {
            continue;
        }
        *id = head.location.len() as u64 + 1;
        head.location.push(proto::Location {
            id: *id,
            mapping_id: match file_of(symbol) {
                "" => 0,
                file => files.insert_full(file).0 as u64 + 1,
            },
            line: vec![proto::Line {
                function_id: functions.insert_full((function, &symbol.file)).0 as u64 + 1,
                line: symbol.line.into(),
            }],
        });
    }
    for (id, (function, file)) in (1..).zip(functions) {
        let (name, mangled) = (&names[function.index()], &keyed[function].name);
        head.function.push(proto::Function {
            id,
            name: strings.index(name),
            // pprof cuts `<>` and `()` out of a name that equals its system name.
            system_name: match printable(mangled) == *name {
                true => 0,
                false => strings.index(mangled),
            },
            filename: strings.index(file),
        });
    }
    // With these flags, readers do not look for the binaries.
    let mappings = (1..).zip(files).map(|(id, file)| proto::Mapping {
        id,
        filename: strings.index(file),
        has_functions: true,
        has_filenames: true,
        has_line_numbers: true,
    });
    head.mapping = mappings.collect();
    ids
}

fn file_of(symbol: &Symbol) -> &str {
    match symbol.is_code() && !symbol.is_kernel() {
        true => &symbol.module,
        false => symbol.module_name(),
    }
}

/// Returns the executable under which most was spent, or else the kernel, for the first mapping.
fn program<'a>(layers: &[Layer<'_>], symbols: &'a Symbols) -> Option<&'a str> {
    let executable = |(_, symbol): (_, &'a Symbol)| {
        let (file, name) = (symbol.module.as_str(), symbol.module_name());
        let is_library = name.ends_with(".so") || name.contains(".so.");
        // perf calls JIT code `//anon` or `/tmp/perf-PID.map`.
        let is_generated = file.starts_with('[') || file == "//anon" || name.ends_with(".map");
        let is_file = symbol.is_code() && !symbol.is_kernel() && !file.is_empty();
        (is_file && !is_library && !is_generated).then_some(file)
    };
    let executables: Vec<_> = symbols.iter().map(executable).collect();
    let mut weights = IndexMap::<_, u128, RandomState>::default();
    for tree in layers.iter().map(|layer| &layer.tree) {
        // Each path belongs to the first executable on it.
        let mut owners: Vec<Option<usize>> = Vec::with_capacity(tree.len());
        for (_, node) in tree.iter() {
            let owner = node.parent.and_then(|parent| owners[parent.index()]);
            let owner = owner.or_else(|| {
                let entry = weights.entry(executables[node.symbol.index()]?);
                let index = entry.index();
                entry.or_default();
                Some(index)
            });
            if let Some(owner) = owner {
                weights[owner] += u128::from(node.self_ns);
            }
            owners.push(owner);
        }
    }
    let heaviest = weights.into_iter().max_by_key(|(_, weight)| *weight);
    heaviest.map(|(file, _)| file).or_else(|| {
        let mut all = symbols.iter().map(|(_, symbol)| symbol);
        all.find(|s| s.is_kernel() && s.module.is_empty())
            .map(file_of)
    })
}
