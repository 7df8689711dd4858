// SPDX-License-Identifier: MIT

//! What unwinding needs of each mapped file.
//!
//! Stacks arrive too fast to send them to the child that reads names. So files are read here: never
//! mapped, and never more than [`LARGEST_READ`] at once.

use super::super::files::{MappedFile, VDSO};
use super::super::segments::Segments;
use super::arch::Arch;
use super::cfi::{CallFrameInfo, Rule, Section};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const LARGEST_READ: u64 = 128 << 20;
/// Files beyond this much of all tables have only their frame pointers.
const MOST_BYTES: usize = 1 << 30;
const LONGEST_IDLE: Duration = Duration::from_secs(600);
/// The code at an entry point has made its calls within this many bytes.
const ENTRY_BYTES: u64 = 128;

pub struct Table {
    pub frames: CallFrameInfo,
    segments: Segments,
    /// Code that may have no entry: the dynamic linker's start, stubs, and arm64's `sigreturn`.
    entry: Range<u64>,
    stubs: Range<u64>,
    sigreturn: Range<u64>,
}

impl Table {
    pub fn read(file: &File, is_vdso: bool) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<LittleEndian, _>::parse(Limited(&cache)).ok()?;
        let arch = match elf.architecture() {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64 => Arch::Arm64,
            _ => return None,
        };
        let section = |name| {
            let section = elf.section_by_name(name)?;
            let (offset, size) = section
                .file_range()
                .filter(|(_, size)| *size <= LARGEST_READ)?;
            let (address, mut bytes) = (section.address(), vec![0; size as usize]);
            file.read_exact_at(&mut bytes, offset).ok()?;
            Some(Section { address, bytes })
        };
        let eh_frame = section(".eh_frame").unwrap_or_default();

        let mut exports = elf.dynamic_symbols().take_while(|_| is_vdso);
        let sigreturn = exports.find(|symbol| symbol.name() == Ok("__kernel_rt_sigreturn"));
        let plt = elf.section_by_name(".plt");
        let from = |start: u64, bytes| start..start.saturating_add(bytes);
        Some(Self {
            frames: CallFrameInfo::new(arch, eh_frame, section(".eh_frame_hdr")),
            segments: Segments::of(&elf),
            entry: from(elf.entry(), ENTRY_BYTES),
            stubs: plt.map_or(0..0, |plt| from(plt.address(), plt.size())),
            // A caller's address is just before where it returns to.
            sigreturn: sigreturn.map_or(0..0, |code| from(code.address().wrapping_sub(1), 9)),
        })
    }

    /// Returns the rule for the code at `offset` in the file.
    pub fn rule(&mut self, offset: u64) -> Rule {
        match self.segments.address_of(offset) {
            Some(address) if self.sigreturn.contains(&address) => Rule::Signal,
            Some(address) => match self.frames.rule(address) {
                Some(rule) => rule,
                None if self.entry.contains(&address) => Rule::Entry,
                None if self.stubs.contains(&address) => Rule::Stub,
                None => Rule::Undescribed,
            },
            None => Rule::Undescribed,
        }
    }
}

/// A sparse file can claim sections of any size.
#[derive(Clone, Copy)]
struct Limited<'a>(&'a ReadCache<&'a File>);

impl<'a> ReadRef<'a> for Limited<'a> {
    fn len(self) -> Result<u64, ()> {
        self.0.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        match size <= LARGEST_READ {
            true => self.0.read_bytes_at(offset, size),
            false => Err(()),
        }
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.0.read_bytes_at_until(range, delimiter)
    }
}

struct Slot {
    /// Keeps the key from being used again.
    file: Weak<MappedFile>,
    table: Option<Table>,
    used: Instant,
}

/// The tables of the files that stacks have led to, each read once.
#[derive(Default)]
pub struct Tables(IndexMap<usize, Slot, RandomState>);

impl Tables {
    /// Returns an index that is good until [`Self::forget_unused`].
    pub fn index_of(&mut self, file: &Arc<MappedFile>) -> usize {
        let (key, used) = (Arc::as_ptr(file).addr(), Instant::now());
        if let Some((index, _, slot)) = self.0.get_full_mut(&key) {
            slot.used = used;
            return index;
        }
        let tables = self.0.values().filter_map(|slot| slot.table.as_ref());
        let has_room = tables.map(|table| table.frames.bytes()).sum::<usize>() < MOST_BYTES;
        let is_vdso = file.path == Path::new(VDSO);
        let table = has_room.then(|| {
            file.read(|opened| Table::read(&File::open(opened.program.path()).ok()?, is_vdso))
        });
        let (file, table) = (Arc::downgrade(file), table.flatten());
        self.0.insert_full(key, Slot { file, table, used }).0
    }

    pub fn get(&mut self, index: usize) -> Option<&mut Table> {
        self.0.get_index_mut(index)?.1.table.as_mut()
    }

    /// A file that could not be read gets another chance after this.
    pub fn forget_unused(&mut self) {
        self.0.retain(|_, slot| {
            slot.table.is_some()
                && slot.file.strong_count() > 0
                && slot.used.elapsed() < LONGEST_IDLE
        });
    }
}
