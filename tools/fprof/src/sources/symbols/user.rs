// SPDX-License-Identifier: MIT

//! From sampled user addresses to named frames.

use super::elf::Frame;
use super::files::{MappedFile, SYSTEM_DEBUG_FOLDER};
use super::handle::Handle;
use super::perf_map::PerfMapPlace;
use super::processes::{Code, Processes};
use super::programs::Query;
use super::reader::{Reader, Request};
use super::unwind::Located;
use super::Names;
use crate::model::{Symbol, SymbolId, SymbolKind, Symbols};
use foldhash::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The module of code that is in no file, and of an address that is in no mapping.
const JIT: &str = "[jit]";
const ANONYMOUS: &str = "[anon]";
const UNKNOWN: &str = "[unknown]";

/// Symbols with their offsets or addresses, grouped by where their names are.
type Groups<T> = HashMap<*const T, (Arc<T>, Vec<(SymbolId, u64)>)>;

#[derive(Default)]
pub struct Places {
    files: Groups<MappedFile>,
    anonymous: Groups<PerfMapPlace>,
    unknown: Vec<SymbolId>,
}

/// Finds the mapping of each user address.
pub fn locate(symbols: &Symbols, processes: &mut Processes, located: &mut Located) -> Places {
    let mut places = Places::default();
    for (id, symbol) in symbols
        .iter()
        .filter(|(_, s)| s.kind == SymbolKind::UserAddress)
    {
        let (address, code) = located.take(symbol).unwrap_or_else(|| {
            let (pid, address, time) = (symbol.pid, symbol.offset, symbol.seen_ns);
            (address, processes.find_or_ask(pid, address, time))
        });
        match code {
            Some(Code::File(file, offset)) => group(&mut places.files, file).push((id, offset)),
            Some(Code::Anonymous(map)) => group(&mut places.anonymous, map).push((id, address)),
            None => places.unknown.push(id),
        }
    }
    processes.forget_answers();
    places
}

fn group<T>(groups: &mut Groups<T>, source: Arc<T>) -> &mut Vec<(SymbolId, u64)> {
    &mut groups
        .entry(Arc::as_ptr(&source))
        .or_insert((source, Vec::new()))
        .1
}

impl Places {
    /// Finds the frames at all of them. With `keep`, the reader keeps the files for a next time.
    pub fn name(self, debug_folders: &[PathBuf], keep: bool, reader: &mut Reader) -> Names {
        let mut names = Names::default();
        for (file, members) in self.files.into_values() {
            let answer = file.read(|opened| {
                let folders = (debug_folders.iter().cloned())
                    .chain(opened.debug_folder.map(Handle::path))
                    .chain([SYSTEM_DEBUG_FOLDER.into()]);
                reader.ask(&Request::User(Query {
                    program: opened.program.path(),
                    identity: opened.identity,
                    debug_folders: folders.map(PathBuf::into_os_string).collect(),
                    offsets: members.iter().map(|(_, offset)| *offset).collect(),
                    keep,
                }))
            });
            name_in_file(&file, &members, answer, &mut names);
        }
        for (map, members) in self.anonymous.into_values() {
            let found = map.names(members.iter().map(|(_, address)| *address));
            for (id, address) in members {
                let function = match &found[&address] {
                    Some(name) => user_code(name, JIT, address),
                    None => user_code("", ANONYMOUS, address),
                };
                names.add(id, function, Vec::new());
            }
        }
        // Such an address is whatever a broken frame pointer led to, and could be anybody's secret.
        for id in self.unknown {
            names.add(id, user_code("", UNKNOWN, 0), Vec::new());
        }
        names
    }
}

fn name_in_file(
    file: &MappedFile,
    members: &[(SymbolId, u64)],
    answer: Option<Vec<Vec<Frame>>>,
    names: &mut Names,
) {
    // The kernel's own mappings have no inode, and no names to lose.
    names.unread_files += u64::from(answer.is_none() && file.id.inode != 0);

    let (module, mut answer) = (file.path.to_string_lossy(), answer.into_iter().flatten());
    for (id, offset) in members {
        let frames = answer.next().unwrap_or_default();
        let mut function = user_code("", &module, *offset);
        if let Some(own) = frames.first() {
            (function.name, function.twin) = (own.name.clone(), own.twin);
        }
        names.add(*id, function, frames);
    }
}

fn user_code(name: &str, module: &str, offset: u64) -> Symbol {
    Symbol {
        module: module.into(),
        offset,
        ..Symbol::new(SymbolKind::UserCode, name)
    }
}
