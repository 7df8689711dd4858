// SPDX-License-Identifier: MIT

//! The programs that the reader keeps open, so that no interval parses them again.

use super::debug_file::BuildId;
use super::debuginfod::Debuginfod;
use super::elf::Frame;
use super::handle::{self, Handle};
use super::program::{DebugSource, Program};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// An open program takes memory, and keeps a deleted file or an old container on the disk.
const LONGEST_IDLE: Duration = Duration::from_secs(600);
/// For itself, its debug files, and blazesym's own opens of each.
const DESCRIPTORS_EACH: u64 = 8;

/// Places in one file that need names.
#[derive(Deserialize, Serialize)]
pub struct Query {
    pub program: PathBuf,
    /// The same for the same contents, under whatever path.
    pub identity: u64,
    pub debug_folders: Vec<OsString>,
    pub offsets: Vec<u64>,
    /// Whether there may be more queries about it.
    pub keep: bool,
}

/// Open programs by their identities, each with the time of its last query.
pub struct Programs {
    open: HashMap<u64, (Program, Instant)>,
    debuginfod: Option<Debuginfod>,
}

impl Programs {
    pub fn new(debuginfod: Option<Debuginfod>) -> Self {
        Self {
            open: HashMap::default(),
            debuginfod,
        }
    }

    /// Returns the frames at each offset, outermost first. `note` gets what the user should know.
    pub fn frames(&mut self, query: &Query, note: &mut dyn FnMut(String)) -> Vec<Vec<Frame>> {
        let known = self.open.remove(&query.identity);
        self.make_room();
        let known = known.map(|(program, _)| program);
        let Some(mut program) = known.or_else(|| Program::open(&query.program)) else {
            return Vec::new();
        };
        let mut source = Search {
            folders: &query.debug_folders,
            debuginfod: self.debuginfod.as_mut(),
            note,
        };
        let frames = program.frames(&query.offsets, &mut source);
        if query.keep {
            self.open.insert(query.identity, (program, Instant::now()));
        }
        frames
    }

    fn make_room(&mut self) {
        let now = Instant::now();
        self.open.retain(|_, (_, used)| now - *used < LONGEST_IDLE);
        if self.open.len() as u64 >= handle::spare() / DESCRIPTORS_EACH {
            let oldest = self.open.values().map(|(_, used)| *used).min();
            self.open.retain(|_, (_, used)| Some(*used) != oldest);
        }
    }
}

struct Search<'a, 'b> {
    folders: &'a [OsString],
    debuginfod: Option<&'a mut Debuginfod>,
    note: &'b mut dyn FnMut(String),
}

impl DebugSource for Search<'_, '_> {
    fn installed(&mut self, id: &BuildId) -> Option<Handle> {
        let mut folders = self.folders.iter();
        folders.find_map(|folder| id.find_in(folder.as_ref()))
    }

    fn download(&mut self, id: &BuildId) -> Option<Handle> {
        self.debuginfod.as_mut()?.find(id, self.note)
    }
}

#[cfg(test)]
mod tests;
