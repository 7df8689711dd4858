// SPDX-License-Identifier: MIT

//! Mapped files, held open so that they outlast their processes, containers and names.
//!
//! One that is not held, for want of a descriptor or of a reason, is looked for when it is needed.

use super::handle::{Folders, Handle};
use super::mapping::{self, FileId, Mapping};
use super::procfs;
use super::version::Version;
use foldhash::HashMap;
use rustix::fs::{fstatfs, makedev, memfd_create, MemfdFlags};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

/// Where distributions install separate debug files.
pub const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
pub const VDSO: &str = "[vdso]";

/// The bytes of a mapped file.
struct Contents {
    version: Version,
    program: Option<Arc<Handle>>,
    /// The debug folder of its container.
    debug_folder: Option<Arc<Handle>>,
}

/// A file that has the bytes that ran.
pub struct Opened<'a> {
    pub program: &'a Handle,
    /// See [`Version::identity`].
    pub identity: u64,
    /// The debug folder of its container.
    pub debug_folder: Option<&'a Handle>,
}

/// A file as some process has mapped it.
pub struct MappedFile {
    pub id: FileId,
    /// Its path in that process.
    pub path: PathBuf,
    /// That process, and where and when it mapped the file.
    pid: u32,
    addresses: Range<u64>,
    mapped: SystemTime,
    /// Set once a profiled process has lived long enough for us to find the file.
    contents: OnceLock<Contents>,
}

impl MappedFile {
    fn new(mapping: &Mapping<'_>, pid: u32, mapped: SystemTime) -> Self {
        Self {
            id: mapping.id,
            path: mapping.original_path().into(),
            pid,
            addresses: mapping.addresses.clone(),
            mapped,
            contents: OnceLock::new(),
        }
    }

    /// Has `read` read the file, if it has the bytes that ran.
    pub fn read<T>(&self, read: impl FnOnce(Opened<'_>) -> Option<T>) -> Option<T> {
        let contents = self.contents.get();
        let (program, version) = match contents.map(|known| (&known.program, known.version)) {
            Some((Some(program), version)) => (Arc::clone(program), version),
            Some((None, version)) => (self.find(&[self.pid])?.0.into(), version),
            None => self
                .find(&[self.pid])
                .map(|(program, version)| (program.into(), version))?,
        };
        let opened = Opened {
            program: &program,
            identity: version.identity(self.id),
            debug_folder: contents.and_then(|known| known.debug_folder.as_deref()),
        };
        let result = version.is_in(&program).then(|| read(opened));
        result?.filter(|_| version.is_in(&program))
    }

    /// Looks in the process's mappings, in the roots of `lineage`, and in ours.
    fn find(&self, lineage: &[u32]) -> Option<(Handle, Version)> {
        let below_root = self.path.strip_prefix("/").ok()?;
        let by_address = |Range { start, end }| {
            let thread = procfs::live_thread(self.pid)?;
            Some((thread.join(format!("map_files/{start:x}-{end:x}")), true))
        };
        // A loader first maps the whole span of a file, and then cuts that mapping down.
        let by_new_address = std::iter::once_with(|| {
            let maps = procfs::read(self.pid, "maps")?;
            let now = mapping::executable(&maps).find(|now| now.id == self.id)?;
            by_address(now.addresses)
        });
        let roots = lineage.iter().filter_map(|pid| procfs::live_thread(*pid));
        let by_name = roots
            .map(|thread| thread.join("root").join(below_root))
            .chain([self.path.clone()])
            .map(|path| (path, false));
        let mut places = (by_address(self.addresses.clone()).into_iter())
            .chain(by_name)
            .chain(by_new_address.flatten());
        places.find_map(|(path, still_mapped)| {
            let has_inode = |file: &Metadata| file.is_file() && file.ino() == self.id.inode;
            let file = Handle::new(path, has_inode)
                .filter(|file| still_mapped || self.may_be_device_of(file))?;
            let version = Version::of(&file)?;
            let is_known = self.contents.get().is_some();
            (is_known || version.dates_from(self.mapped, still_mapped)).then_some((file, version))
        })
    }

    /// Under these file systems, `stat` gives another device than the mapping.
    fn may_be_device_of(&self, file: &Handle) -> bool {
        const OVERLAYFS_AND_BTRFS: [u32; 2] = [0x794c_7630, 0x9123_683e];

        let ([major, minor], file) = (self.id.device, file.file());
        let device = makedev(major, minor);
        file.metadata().is_ok_and(|file| file.dev() == device)
            || fstatfs(file).is_ok_and(|fs| OVERLAYFS_AND_BTRFS.contains(&(fs.f_type as u32)))
    }

    fn is_held_and_unchanged(&self) -> bool {
        self.contents.get().is_some_and(|known| {
            let program = known.program.as_ref();
            program.is_some_and(|program| known.version.is_in(program))
        })
    }

    /// Whether it is the `version` that `program` has, or can be taken for that.
    fn can_have(&self, program: &Handle, version: &Version) -> bool {
        match self.contents.get() {
            Some(known) => known.version.is_in(program),
            None => version.dates_from(self.mapped, false),
        }
    }
}

/// Whether what `pid` mapped at `time` is an ELF file that can still be found.
pub fn is_program(mapping: &Mapping<'_>, pid: u32, time: SystemTime) -> bool {
    let found = MappedFile::new(mapping, pid, time).find(&[pid]);
    found.is_some_and(|(_, version)| version.is_elf)
}

/// The latest version of each file, by its id and path, and whether it is the 64-bit vDSO.
#[derive(Default)]
pub struct Files {
    latest: HashMap<(FileId, PathBuf, bool), Arc<MappedFile>>,
    pub folders: Folders,
}

impl Files {
    /// Returns the file that the first process of `lineage` mapped at `time`.
    pub fn get(
        &mut self,
        mapping: &Mapping<'_>,
        time: SystemTime,
        lineage: &[u32],
        is_profiled: impl FnOnce() -> bool,
    ) -> Arc<MappedFile> {
        let new = Arc::new(MappedFile::new(mapping, lineage[0], time));
        let is_our_vdso = new.path == Path::new(VDSO) && new.addresses.start >> 32 != 0;
        let key = (new.id, new.path.clone(), is_our_vdso);
        let file = self.latest.entry(key).or_insert_with(|| Arc::clone(&new));
        if file.is_held_and_unchanged() {
            return Arc::clone(file);
        }
        let found = is_profiled().then(|| match is_our_vdso {
            true => copy_of_vdso(mapping).ok(),
            false => new.find(lineage),
        });
        match found.flatten() {
            Some((program, version)) => {
                if !is_our_vdso && !file.can_have(&program, &version) {
                    *file = new;
                }
                file.contents.get_or_init(|| Contents {
                    version,
                    program: program.keep(),
                    debug_folder: procfs::live_thread(lineage[0]).and_then(|thread| {
                        let folder = format!("root{SYSTEM_DEBUG_FOLDER}");
                        self.folders.keep(thread.join(folder))
                    }),
                });
            }
            // What we know of an earlier version must not be taken for this one.
            None if file.contents.get().is_some() => *file = new,
            None => {}
        }
        Arc::clone(file)
    }

    pub fn close_unused(&mut self) {
        self.latest.retain(|_, file| Arc::strong_count(file) > 1);
        self.folders.forget_unused();
    }
}

/// All 64-bit processes have the same vDSO, so ours can stand for the one in `mapping`.
fn copy_of_vdso(mapping: &Mapping<'_>) -> io::Result<(Handle, Version)> {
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
    let copy = Handle::from(copy);
    let version = Version::of(&copy).ok_or(io::ErrorKind::NotFound)?;
    Ok((copy, version))
}
