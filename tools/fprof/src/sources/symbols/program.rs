// SPDX-License-Identifier: MIT

//! A program or a library, with all that can name its code. What has been parsed stays parsed.

use super::debug_file::BuildId;
use super::elf::{Frame, Function, Lookup};
use super::go::GoTable;
use super::handle::Handle;
use super::segments::{ElfFile, Segments};
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::path::Path;

/// Where separate debug files come from.
pub trait DebugSource {
    /// Returns one that is installed.
    fn installed(&mut self, id: &BuildId) -> Option<Handle>;
    /// Returns one from a server.
    fn download(&mut self, id: &BuildId) -> Option<Handle>;
}

/// An ELF file that has run.
pub struct Program {
    segments: Segments,
    own: Lookup,
    debug: Option<Lookup>,
    /// Its build id, for as long as it lacks DWARF.
    wanted: Option<BuildId>,
    go: Option<GoTable>,
    /// Sizes and names by address. See [`exports`].
    exports: BTreeMap<u64, (u64, String)>,
}

impl Program {
    /// Opens the file at `path`, unless it is not ELF.
    pub fn open(path: &Path) -> Option<Self> {
        let file = Handle::new(path, Metadata::is_file)?;
        let bytes = ReadCache::new(File::open(file.path()).ok()?);
        let elf = ElfFile::parse(&bytes).ok()?;
        let (segments, is_stripped) = (Segments::of(&elf), !elf.has_debug_symbols());
        Some(Self {
            go: is_stripped
                .then(|| GoTable::find(&elf, &bytes, &segments))
                .flatten(),
            wanted: BuildId::of(&file).filter(|_| is_stripped),
            exports: exports(&elf),
            own: Lookup::new(file),
            debug: None,
            segments,
        })
    }

    /// Returns the frames at each of `offsets`, outermost first. Unknown code has none.
    pub fn frames(&mut self, offsets: &[u64], source: &mut impl DebugSource) -> Vec<Vec<Frame>> {
        // A debug file has the program's addresses, but not its file offsets.
        let addresses = offsets.iter().map(|at| self.segments.address_of(*at));
        let addresses: Vec<_> = addresses.collect();

        self.adopt(|id| source.installed(id));
        let mut found = self.functions(&addresses);
        if found.iter().flatten().any(Function::has_line) {
            // A `.gnu_debuglink` may have led to them.
            self.wanted = None;
        }
        if self.adopt(|id| source.download(id)) {
            found = self.functions(&addresses);
        }

        let complete = |(function, address): (Option<Function>, Option<u64>)| match function {
            Some(function) if function.has_line() => Some(function),
            function => (self.go.as_ref())
                .and_then(|table| table.function_at(address?))
                .or(function)
                .or_else(|| self.export_at(address?)),
        };
        number_twins(found.into_iter().zip(addresses).map(complete).collect())
    }

    /// Takes the debug file that `find` gives, if one is wanted. Returns whether it did.
    fn adopt(&mut self, find: impl FnOnce(&BuildId) -> Option<Handle>) -> bool {
        let Some(file) = self.wanted.as_ref().and_then(find) else {
            return false;
        };
        (self.debug, self.wanted) = (Some(Lookup::new(file)), None);
        true
    }

    fn functions(&self, addresses: &[Option<u64>]) -> Vec<Option<Function>> {
        let find = |address| match &self.debug {
            Some(debug) => debug
                .function_at(address)
                .or_else(|| self.own.symbol_at(address)),
            None => self.own.function_at(address),
        };
        addresses.iter().map(|address| find((*address)?)).collect()
    }

    fn export_at(&self, address: u64) -> Option<Function> {
        let (&start, (size, name)) = self.exports.range(..=address).next_back()?;
        (address - start < *size).then(|| Function {
            start,
            frames: vec![Frame {
                name: name.clone(),
                ..Frame::default()
            }],
        })
    }
}

/// Returns the dynamic functions of a file with MiniDebugInfo, which has only the others.
///
/// blazesym overlooks those that follow one of the others that has no size, as `frame_dummy`.
fn exports(elf: &ElfFile<'_>) -> BTreeMap<u64, (u64, String)> {
    if elf.section_by_name(".gnu_debugdata").is_none() {
        return BTreeMap::new();
    }
    let functions = elf
        .dynamic_symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() != 0);
    functions
        .filter_map(|symbol| {
            Some((
                symbol.address(),
                (symbol.size(), symbol.name().ok()?.into()),
            ))
        })
        .collect()
}

/// Tells functions of one name apart, by the order of their addresses.
fn number_twins(found: Vec<Option<Function>>) -> Vec<Vec<Frame>> {
    let mut starts = BTreeMap::<_, BTreeSet<_>>::new();
    for function in found.iter().flatten() {
        let name = function.frames[0].name.clone();
        starts.entry(name).or_default().insert(function.start);
    }
    let numbered = |Function { start, mut frames }| {
        let starts = &starts[&frames[0].name];
        if starts.len() > 1 {
            frames[0].twin = starts.range(..=start).count() as u32;
        }
        frames
    };
    let found = found.into_iter();
    found
        .map(|function| function.map(numbered).unwrap_or_default())
        .collect()
}
