// SPDX-License-Identifier: MIT

//! Between offsets in an ELF file and the addresses that it was linked for.

use object::{Object, ObjectSegment, ReadCache};
use std::fs::File;

/// An ELF file that is read as far as it is looked at.
pub type ElfFile<'a> = object::File<'a, &'a ReadCache<File>>;

/// The parts of a file that are loaded.
pub struct Segments(Vec<Segment>);

struct Segment {
    offset: u64,
    address: u64,
    size: u64,
}

impl Segments {
    pub fn of<'a>(elf: &impl Object<'a>) -> Self {
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment {
                offset,
                address: segment.address(),
                size,
            }
        });
        Self(segments.collect())
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let mut segments = self.0.iter();
        segments.find_map(|part| part.translate(offset, part.offset, part.address))
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let mut segments = self.0.iter();
        segments.find_map(|part| part.translate(address, part.address, part.offset))
    }
}

impl Segment {
    fn translate(&self, place: u64, from: u64, to: u64) -> Option<u64> {
        to.checked_add(
            place
                .checked_sub(from)
                .filter(|within| *within < self.size)?,
        )
    }
}
