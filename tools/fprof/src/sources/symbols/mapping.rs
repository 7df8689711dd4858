// SPDX-License-Identifier: MIT

//! Executable mappings, and how `/proc` lists them.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What tells a mapped file from another of the same name. The kernel's own mappings have zeros.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct FileId {
    pub device: [u32; 2],
    pub inode: u64,
}

/// An executable mapping, as perf or `/proc` reports it.
pub struct Mapping<'a> {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: &'a Path,
    pub id: FileId,
    pub is_shared: bool,
}

impl Mapping<'_> {
    /// Returns the path without the mark that the kernel gives a deleted file.
    pub fn original_path(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).as_ref()
    }

    pub fn is_anonymous(&self) -> bool {
        let prefixes = [
            "//anon",
            "[anon",
            "[heap]",
            "[stack",
            "/dev/zero",
            "/anon_huge",
        ];
        let path = self.path.as_os_str().as_bytes();
        path.is_empty()
            || prefixes
                .iter()
                .any(|prefix| path.starts_with(prefix.as_bytes()))
    }

    /// Whether it may be a JIT compiler's memory, though it has a file. Only the contents can tell.
    pub fn may_be_generated(&self) -> bool {
        self.is_shared || self.path.as_os_str().as_bytes().starts_with(b"/memfd:")
    }
}

/// Returns the executable mappings in the text of `/proc/PID/maps`.
pub fn executable(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    maps.split(|byte| *byte == b'\n').filter_map(parse)
}

fn parse(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut field = || std::str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();

    let (start, end) = field()?.split_once('-')?;
    let permissions = field().filter(|permissions| permissions.contains('x'))?;
    let (offset, (major, minor), inode) = (field()?, field()?.split_once(':')?, field()?);
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        offset: hex(offset)?,
        is_shared: permissions.ends_with('s'),
        id: FileId {
            device: [hex(major)? as u32, hex(minor)? as u32],
            inode: inode.parse().ok()?,
        },
        path: Path::new(OsStr::from_bytes(
            fields.next().unwrap_or_default().trim_ascii_start(),
        )),
    })
}
