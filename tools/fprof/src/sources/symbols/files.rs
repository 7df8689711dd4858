// SPDX-License-Identifier: MIT

//! Mapped files, held open so that they outlast their processes, containers and names.

use super::mapping::{self, FileId, Mapping};
use blazesym::helper::read_elf_build_id;
use foldhash::HashMap;
use rustix::fs::{memfd_create, MemfdFlags, OFlags};
use rustix::process::{getrlimit, setrlimit, Resource};
use std::fs::{self, File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt::Write, io};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
const VDSO: &str = "[vdso]";

/// A hold on a file or a folder. Taking it cannot block, or make a device act.
pub struct Handle(File);

impl Handle {
    /// Takes hold of `path` if it passes `test`.
    pub fn new(path: impl AsRef<Path>, test: impl FnOnce(&Metadata) -> bool) -> Option<Self> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path.as_ref(), flags, 0.into()).ok()?);
        test(&file.metadata().ok()?).then_some(Self(file))
    }

    /// A name that works for as long as `self` exists.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// The bytes of a mapped file.
pub struct Contents {
    pub program: Handle,
    /// The debug folder of its container.
    debug_folder: Option<Handle>,
}

impl Contents {
    /// Finds the separate debug file by its build id: in `folders`, the container's, or ours.
    pub fn debug_file(&self, folders: &[PathBuf]) -> Option<Handle> {
        let build_id = read_elf_build_id(&self.program.path()).ok()??;
        let (first, rest) = build_id.split_first()?;
        let mut name = format!(".build-id/{first:02x}/");
        rest.iter()
            .try_for_each(|byte| write!(name, "{byte:02x}"))
            .ok()?;
        name.push_str(".debug");

        let usual = self
            .debug_folder
            .iter()
            .map(Handle::path)
            .chain([SYSTEM_DEBUG_FOLDER.into()]);
        let mut folders = folders.iter().cloned().chain(usual);
        folders.find_map(|folder| Handle::new(folder.join(&name), Metadata::is_file))
    }
}

/// A file that some process has mapped.
pub struct MappedFile {
    /// Its path in that process.
    pub name: String,
    /// Set once a process has lived long enough for us to find the file.
    pub contents: OnceLock<Contents>,
}

/// The files by their id, and the kernel's own mappings by their name and whether they are 64-bit.
pub struct Files(HashMap<(FileId, Vec<u8>, bool), Arc<MappedFile>>);

impl Files {
    pub fn new() -> Self {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        // With the lower limit, some files of a large system would merely go without names.
        let _ = setrlimit(Resource::Nofile, limit);
        Self(HashMap::default())
    }

    /// Returns the file that `pid` has mapped. It is looked for in the roots of `lineage` and ours.
    pub fn get(
        &mut self,
        mapping: &Mapping<'_>,
        pid: u32,
        lineage: impl Iterator<Item = u32>,
    ) -> Arc<MappedFile> {
        let special = if mapping.id.inode == 0 {
            mapping.path.as_os_str().as_encoded_bytes()
        } else {
            &[]
        };
        let is_our_vdso = special == VDSO.as_bytes() && mapping.addresses.start >> 32 != 0;
        let file = self
            .0
            .entry((mapping.id, special.into(), is_our_vdso))
            .or_insert_with(|| {
                Arc::new(MappedFile {
                    name: mapping
                        .path
                        .to_string_lossy()
                        .trim_end_matches(" (deleted)")
                        .into(),
                    contents: OnceLock::new(),
                })
            });
        if file.contents.get().is_none() {
            let contents = if is_our_vdso {
                copy_of_vdso(mapping).ok()
            } else {
                find(mapping, pid, lineage)
            };
            if let Some(contents) = contents {
                file.contents.get_or_init(|| contents);
            }
        }
        Arc::clone(file)
    }

    pub fn close_unused(&mut self) {
        self.0.retain(|_, file| Arc::strong_count(file) > 1);
    }
}

fn find(mapping: &Mapping<'_>, pid: u32, lineage: impl Iterator<Item = u32>) -> Option<Contents> {
    let below_root = mapping.path.strip_prefix("/").ok()?;
    let (start, end) = (mapping.addresses.start, mapping.addresses.end);
    let by_address = PathBuf::from(format!("/proc/{pid}/map_files/{start:x}-{end:x}"));
    let by_name = lineage.map(|pid| PathBuf::from(format!("/proc/{pid}/root")).join(below_root));
    let mut paths = [by_address]
        .into_iter()
        .chain(by_name)
        .chain([mapping.path.to_owned()]);
    // Under overlayfs and btrfs, `stat` gives another device than the mapping.
    let is_mapped = |file: &Metadata| file.is_file() && file.ino() == mapping.id.inode;
    Some(Contents {
        program: paths.find_map(|path| Handle::new(path, is_mapped))?,
        debug_folder: Handle::new(
            format!("/proc/{pid}/root{SYSTEM_DEBUG_FOLDER}"),
            Metadata::is_dir,
        ),
    })
}

/// All 64-bit processes have the same vDSO, so ours can stand for the one in `mapping`.
fn copy_of_vdso(mapping: &Mapping<'_>) -> io::Result<Contents> {
    let maps = fs::read("/proc/self/maps")?;
    let ours = mapping::executable(&maps).find(|ours| ours.path == Path::new(VDSO));
    let start = ours.ok_or(io::ErrorKind::NotFound)?.addresses.start;

    let mut memory = File::open("/proc/self/mem")?;
    memory.seek(SeekFrom::Start(start))?;
    let mut copy = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC)?);
    io::copy(
        &mut memory.take(mapping.addresses.end - mapping.addresses.start),
        &mut copy,
    )?;
    Ok(Contents {
        program: Handle(copy),
        debug_folder: None,
    })
}
