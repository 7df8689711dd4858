// SPDX-License-Identifier: MIT

//! Holding files and folders, without using up the descriptors that saving a profile needs.

use foldhash::HashMap;
use rustix::fs::OFlags;
use rustix::process::{getrlimit, setrlimit, Resource};
use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};

/// The descriptors that rings leave for stopping the run, naming its frames and saving it.
pub const RESERVE: u64 = 24;
/// Held files leave more, for the rings of CPUs that come online.
const FILE_RESERVE: u64 = RESERVE + 32;

/// The limit on open files, raised as far as it goes.
static LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
});

/// Our folder in `/proc`, under a name that means the same to other processes.
static OWN_FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| fs::canonicalize("/proc/self").unwrap_or("/proc/self".into()));

/// Whether keeping a new descriptor leaves `reserve` others. The kernel gives out the lowest.
pub fn leaves(descriptor: &impl AsRawFd, reserve: u64) -> bool {
    u64::from(descriptor.as_raw_fd().unsigned_abs()) + reserve < *LIMIT
}

/// Returns how many descriptors a process has beyond [`RESERVE`].
pub fn spare() -> u64 {
    LIMIT.saturating_sub(RESERVE)
}

/// A hold on a file or a folder. Taking it cannot block, or make a device act.
pub struct Handle(File);

impl Handle {
    /// Takes hold of `path` if it passes `test`.
    pub fn new(path: impl AsRef<Path>, test: impl FnOnce(&Metadata) -> bool) -> Option<Self> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path.as_ref(), flags, 0.into()).ok()?);
        test(&file.metadata().ok()?).then_some(Self(file))
    }

    /// A name that works for as long as `self` exists, also for our children.
    pub fn path(&self) -> PathBuf {
        OWN_FOLDER.join(format!("fd/{}", self.0.as_raw_fd()))
    }

    /// The descriptor, which is good for asking about the file but not for reading it.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// Returns it to be kept until the run ends, if a descriptor can be spared for that.
    pub fn keep(self) -> Option<Arc<Self>> {
        leaves(&self.0, FILE_RESERVE).then(|| Arc::new(self))
    }
}

impl From<File> for Handle {
    fn from(file: File) -> Self {
        Self(file)
    }
}

/// Folders that many processes have in common, each held once.
#[derive(Default)]
pub struct Folders(HashMap<(u64, u64), Weak<Handle>>);

impl Folders {
    /// Holds the folder at `path`.
    pub fn keep(&mut self, path: PathBuf) -> Option<Arc<Handle>> {
        let folder = Handle::new(path, Metadata::is_dir)?;
        let metadata = folder.0.metadata().ok()?;
        let shared = self.0.entry((metadata.dev(), metadata.ino())).or_default();
        let kept = shared.upgrade().or_else(|| folder.keep())?;
        *shared = Arc::downgrade(&kept);
        Some(kept)
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|_, folder| folder.strong_count() > 0);
    }
}
