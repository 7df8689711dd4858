// SPDX-License-Identifier: MIT

//! The named frames that take the place of sampled addresses.

use super::elf::Frame;
use crate::model::{info, Profile, Symbol, SymbolId, SymbolKind};
use foldhash::HashMap;

/// What has been found out about the symbols of one profile.
#[derive(Default)]
pub struct Names {
    /// Outermost first.
    frames: HashMap<SymbolId, Vec<Symbol>>,
    /// How many sampled files could not be read as they were when they ran.
    pub unread_files: u64,
}

impl Names {
    /// Replaces `id` by `function`, on the line of the first of `frames`, with the others inlined.
    pub fn add(&mut self, id: SymbolId, mut function: Symbol, frames: Vec<Frame>) {
        let mut frames = frames.into_iter();
        if let Some(own) = frames.next() {
            (function.file, function.line) = (own.file, own.line);
        }
        let inlined = frames.map(|frame| Symbol {
            module: function.module.clone(),
            offset: function.offset,
            file: frame.file,
            line: frame.line,
            ..Symbol::new(SymbolKind::Inlined, frame.name)
        });
        let frames = [function.clone()].into_iter().chain(inlined);
        self.frames.insert(id, frames.collect());
    }

    /// Makes the replacements in `profile`.
    pub fn apply(mut self, mut profile: Profile) -> Profile {
        profile.info.set(info::LOST_NAMES, self.unread_files);
        let old_symbols = std::mem::take(&mut profile.symbols);
        let frames = old_symbols.iter().map(|(id, symbol)| {
            let frames = self.frames.remove(&id);
            let frames = frames.unwrap_or_else(|| vec![symbol.clone()]);
            frames
                .into_iter()
                .map(|frame| profile.symbols.intern(frame))
                .collect()
        });
        let frames: Vec<Vec<SymbolId>> = frames.collect();

        let frames = |id: SymbolId| &frames[id.index()];
        profile.replace_frames(|id| frames(id)[0], |id| frames(id).iter().copied());
        profile
    }
}
