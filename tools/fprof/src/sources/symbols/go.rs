// SPDX-License-Identifier: MIT

//! Go's `pclntab`, which stripping leaves in place because the runtime needs it.
//!
//! The layouts are those of `runtime/symtab.go` from Go 1.18 on. The table is found through
//! `runtime.firstmoduledata`: it does not always have a section, nor say where the text starts.

use super::elf::{Frame, Function};
use super::segments::{ElfFile, Segments};
use object::{Object, ObjectSection, ReadRef};
use std::ffi::CStr;

/// Where `firstmoduledata` is from Go 1.26 on, and before.
const MODULE_SECTIONS: [&str; 2] = [".go.module", ".noptrdata"];
/// How `pcHeader` starts in Go 1.18, and from Go 1.20 on.
const MAGICS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];
/// `pcHeader` with its padding is no larger. The names follow it.
const HEADER_ROOM: u64 = 256;
/// The byte of `pcHeader` that has the size of the shortest instruction.
const MIN_LC: usize = 6;

/// Words of `moduledata`. A slice is an address, a length and a capacity.
mod module {
    pub const PC_HEADER: usize = 0;
    pub const FUNCNAMETAB: usize = 1;
    pub const CUTAB: usize = 4;
    pub const FILETAB: usize = 7;
    pub const PCTAB: usize = 10;
    pub const PCLNTABLE: usize = 13;
    pub const FTAB: usize = 16;
    pub const TEXT: usize = 22;
}

/// 32-bit fields of `_func`.
mod func {
    pub const NAME_OFF: usize = 1;
    pub const PCFILE: usize = 5;
    pub const PCLN: usize = 6;
    pub const CU_OFFSET: usize = 8;
}

/// The functions and source lines of a Go program.
pub struct GoTable {
    text: u64,
    min_lc: u32,
    /// Each function's offset from `text`, and that of its `_func` in `pclntable`.
    ftab: Vec<(u32, u32)>,
    pclntable: Vec<u8>,
    funcnametab: Vec<u8>,
    cutab: Vec<u8>,
    filetab: Vec<u8>,
    pctab: Vec<u8>,
}

impl GoTable {
    /// Finds the table in `elf`, whose bytes are `file`.
    pub fn find<'a>(elf: &ElfFile<'_>, file: impl ReadRef<'a>, map: &Segments) -> Option<Self> {
        let mut sections = MODULE_SECTIONS.iter();
        let data = sections.find_map(|name| elf.section_by_name(name)?.data().ok())?;
        let words = data.chunks_exact(if elf.is_64() { 8 } else { 4 });
        let words: Vec<_> = words.map(little_endian).collect();
        let read = |address, size| file.read_bytes_at(map.offset_of(address)?, size).ok();
        let mut candidates = words.windows(module::TEXT + 1);
        candidates.find_map(|words| Self::of_module(words, read))
    }

    fn of_module<'a>(words: &[u64], read: impl Fn(u64, u64) -> Option<&'a [u8]>) -> Option<Self> {
        let header_size = words[module::FUNCNAMETAB].checked_sub(words[module::PC_HEADER]);
        header_size.filter(|size| (1..=HEADER_ROOM).contains(size))?;
        let header = read(words[module::PC_HEADER], 8)?;
        u32_at(header, 0).filter(|magic| MAGICS.contains(magic))?;

        let slice = |at: usize, item_size| read(words[at], words[at + 1].checked_mul(item_size)?);
        // Not every linker gives this slice's length in items.
        let cutab_size = words[module::FILETAB].checked_sub(words[module::CUTAB])?;
        let ftab = slice(module::FTAB, 8)?.chunks_exact(8);
        let ftab = ftab.map(|entry| u32_at(entry, 0).zip(u32_at(entry, 1)));
        Some(Self {
            text: words[module::TEXT],
            min_lc: header[MIN_LC].into(),
            ftab: ftab.collect::<Option<_>>()?,
            pclntable: slice(module::PCLNTABLE, 1)?.into(),
            funcnametab: slice(module::FUNCNAMETAB, 1)?.into(),
            cutab: read(words[module::CUTAB], cutab_size)?.into(),
            filetab: slice(module::FILETAB, 1)?.into(),
            pctab: slice(module::PCTAB, 1)?.into(),
        })
    }

    /// Returns the function at `address`. Inlined code has its own line, but no frame.
    pub fn function_at(&self, address: u64) -> Option<Function> {
        let pc = u32::try_from(address.checked_sub(self.text)?).ok()?;
        // The last entry only marks the end of the text.
        let next = self.ftab.partition_point(|(entry, _)| *entry <= pc);
        let &[(entry, func), _] = self.ftab.get(next.checked_sub(1)?..=next)? else {
            return None;
        };
        let field = |index| u32_at(self.pclntable.get(func as usize..)?, index);
        let value = |table| self.value_at(field(table)?, pc.checked_sub(entry)?);
        let file = || {
            let index = field(func::CU_OFFSET)?.checked_add(value(func::PCFILE)?)?;
            string_at(&self.filetab, u32_at(&self.cutab, index as usize)?)
        };
        let frame = Frame {
            name: string_at(&self.funcnametab, field(func::NAME_OFF)?)?,
            twin: 0,
            // What lies between two functions has no line, and so gets no name.
            line: value(func::PCLN)?,
            file: file().unwrap_or_default(),
        };
        Some(Function {
            start: self.text + u64::from(entry),
            frames: vec![frame],
        })
    }

    /// Follows a table of steps, each a zig-zag change of the value and a length of code.
    fn value_at(&self, table: u32, offset: u32) -> Option<u32> {
        let mut steps = self.pctab.get(table as usize..).filter(|_| table != 0)?;
        let (mut value, mut end) = (-1_i32, 0_u32);
        while end <= offset {
            let change = varint(&mut steps).filter(|change| *change != 0 || end == 0)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.checked_add(varint(&mut steps)?.checked_mul(self.min_lc)?)?;
        }
        value.try_into().ok()
    }
}

/// Go's varints are those of protocol buffers.
fn varint(bytes: &mut &[u8]) -> Option<u32> {
    prost::encoding::decode_varint(bytes).ok()?.try_into().ok()
}

fn little_endian(bytes: &[u8]) -> u64 {
    let bytes = bytes.iter();
    bytes.rfold(0, |value, byte| (value << 8) | u64::from(*byte))
}

fn u32_at(bytes: &[u8], index: usize) -> Option<u32> {
    Some(little_endian(bytes.chunks_exact(4).nth(index)?) as u32)
}

fn string_at(table: &[u8], offset: u32) -> Option<String> {
    let string = CStr::from_bytes_until_nul(table.get(offset as usize..)?).ok()?;
    Some(string.to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// One function of 12 bytes at 0x1010, on lines 7 and 5, and then 4 bytes of padding.
    fn table() -> GoTable {
        let func = [0x10_u32, 1, 0, 0, 0, 1, 4, 0, 1];
        GoTable {
            text: 0x1000,
            min_lc: 4,
            ftab: vec![(0x10, 0), (0x20, 0)],
            pclntable: func.map(u32::to_le_bytes).concat(),
            funcnametab: b"\0main.(*T).run\0".into(),
            cutab: [0_u32, 5].map(u32::to_le_bytes).concat(),
            filetab: b"a.go\0b.go\0".into(),
            pctab: vec![0, 2, 3, 0, 16, 2, 3, 1, 0],
        }
    }

    #[test]
    fn a_function_reaches_as_far_as_its_lines() {
        let at = |address| {
            let frame = table().function_at(address)?.frames.pop()?;
            Some(format!("{} {}:{}", frame.name, frame.file, frame.line))
        };
        assert_eq!(at(0x1010).unwrap(), "main.(*T).run b.go:7");
        assert_eq!(at(0x1017).unwrap(), "main.(*T).run b.go:7");
        assert_eq!(at(0x1018).unwrap(), "main.(*T).run b.go:5");
        for outside in [0, 0x100f, 0x101c, 0x1020, u64::MAX] {
            assert_eq!(at(outside), None);
        }
    }

    proptest! {
        #[test]
        fn damaged_steps_give_no_other_name(pctab: Vec<u8>, address in 0x1000..0x1030_u64) {
            if let Some(function) = (GoTable { pctab, ..table() }).function_at(address) {
                prop_assert!((0x1010..0x1020).contains(&address));
                prop_assert_eq!(&function.frames[0].name, "main.(*T).run");
            }
        }
    }
}
