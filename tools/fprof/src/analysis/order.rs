// SPDX-License-Identifier: MIT

//! The one order of a profile's parts that does not depend on how it was put together.

use crate::model::{Measurements, NodeId, Profile, SymbolId, Symbols, Tree};

/// Sorts symbols, records and paths, so that equal profiles are saved as equal bytes.
pub fn sorted(mut profile: Profile) -> Profile {
    if !profile.kept.is_empty() {
        // Which calls gave way to others on the way depends on the order.
        profile.drop_unused_symbols();
    }
    let mut by_value: Vec<_> = profile.symbols.iter().collect();
    by_value.sort_unstable_by_key(|(_, symbol)| *symbol);
    let (mut symbols, mut ids) = (
        Symbols::default(),
        vec![SymbolId::default(); by_value.len()],
    );
    for (old, symbol) in by_value {
        ids[old.index()] = symbols.intern(symbol.clone());
    }
    profile.symbols = symbols;

    for cpu in profile.cpus.values_mut() {
        let records = cpu.records.drain(..);
        *cpu = Measurements {
            records: records.map(|(id, sums)| (ids[id.index()], sums)).collect(),
            calls: depth_first(&cpu.calls, &ids),
            samples: depth_first(&cpu.samples, &ids),
        };
        cpu.records.sort_unstable_keys();
    }
    for call in &mut profile.kept {
        call.translate(|id| ids[id.index()]);
    }
    profile
}

/// Copies `tree` with its symbols replaced by `ids`, and with siblings in the order of those.
fn depth_first(tree: &Tree, ids: &[SymbolId]) -> Tree {
    let mut families: Vec<_> = tree
        .iter()
        .map(|(id, node)| (node.parent, ids[node.symbol.index()], id))
        .collect();
    families.sort_unstable();
    let children = |parent: Option<NodeId>| {
        let first = families.partition_point(|child| child.0 < parent);
        let rest = families[first..].iter();
        rest.take_while(move |child| child.0 == parent)
    };

    let mut copy = Tree::default();
    let mut levels = vec![(None, children(None))];
    while let Some((parent, siblings)) = levels.last_mut() {
        let Some(&(_, symbol, old)) = siblings.next() else {
            levels.pop();
            continue;
        };
        let new = copy.child(*parent, symbol);
        copy.absorb(new, &tree[old]);
        levels.push((Some(new), children(Some(old))));
    }
    copy
}
