// SPDX-License-Identifier: MIT

//! Leaving out details of sampled frames.

use super::Key;
use crate::model::{Profile, Symbol, SymbolId, SymbolKind};

/// An address is rare if it is in fewer than one in this many samples.
const RARE: u64 = 1000;

/// Makes the frames that `key` does not tell apart one frame.
pub fn with_key(profile: Profile, key: Key) -> Profile {
    let mut keyed = with_sampled_frames(profile, |_, symbol| key.apply(symbol));
    if matches!(key, Key::Function | Key::FunctionWithLines) {
        join_inlined_namesakes(&mut keyed);
    }
    keyed
}

/// A function whose body is inlined into a wrapper of its own name is still one function.
fn join_inlined_namesakes(profile: &mut Profile) {
    let symbols = &profile.symbols;
    if symbols
        .iter()
        .all(|(_, symbol)| symbol.kind != SymbolKind::Inlined)
    {
        return;
    }
    let is_part_of = |host: SymbolId, frame: SymbolId| {
        let (host, frame) = (&symbols[host], &symbols[frame]);
        frame.kind == SymbolKind::Inlined && host.is_code() && frame.name == host.name
    };
    for cpu in profile.cpus.values_mut() {
        cpu.samples = cpu.samples.joined(is_part_of);
        if profile.info.has_stacks() {
            cpu.calls = cpu.calls.joined(is_part_of);
        }
    }
    for call in &mut profile.kept {
        call.callchain
            .dedup_by(|frame, host| is_part_of(*host, *frame));
    }
}

/// Makes inlined frames part of their callers.
pub fn without_inlined(mut profile: Profile) -> Profile {
    let inlined = profile.symbols.those(|s| s.kind == SymbolKind::Inlined);
    profile.replace_frames(|id| id, |id| (!inlined[id.index()]).then_some(id));
    profile
}

/// Leaves rarely sampled frames only their function and line.
///
/// A longer run keeps finding new addresses, each of which says next to nothing.
pub fn without_rare_addresses(profile: Profile) -> Profile {
    let (mut samples, mut all) = (vec![0u64; profile.symbols.iter().len()], 0u64);
    for tree in profile.cpus.values().map(|cpu| &cpu.samples) {
        for ((_, node), total) in tree.iter().zip(tree.totals(|node| node.calls)) {
            let through = &mut samples[node.symbol.index()];
            *through = through.saturating_add(total);
            all = all.saturating_add(node.calls);
        }
    }
    with_sampled_frames(profile, |id, symbol| {
        match samples[id.index()] < all.div_ceil(RARE) {
            true => Key::Srcline.apply(symbol),
            false => symbol.clone(),
        }
    })
}

fn with_sampled_frames(profile: Profile, convert: impl Fn(SymbolId, &Symbol) -> Symbol) -> Profile {
    let is_whole = |symbol: &Symbol| !symbol.is_code() || symbol.kind == SymbolKind::Function;
    if profile.symbols.iter().all(|(_, symbol)| is_whole(symbol)) {
        return profile;
    }
    let mut converted = Profile {
        info: profile.info.clone(),
        ..Profile::default()
    };
    converted.add_as(&profile, convert);
    converted
}
