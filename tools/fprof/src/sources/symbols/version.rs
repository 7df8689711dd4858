// SPDX-License-Identifier: MIT

//! Telling whether a file still has the bytes that a process ran. `cp` writes into the same inode.

use super::handle::Handle;
use super::mapping::FileId;
use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

/// Enough for the headers and the build id of an ELF file.
const HEAD_BYTES: u64 = 4096;

/// The contents of a file at some time.
#[derive(Clone, Copy)]
pub struct Version {
    length: u64,
    modified: SystemTime,
    /// When the inode changed. No write can hide from this, but renaming and deleting set it too.
    changed: SystemTime,
    /// Tells builds apart that have one length and one time, as reproducible ones do.
    head_hash: u64,
    pub is_elf: bool,
}

impl Version {
    /// Returns the present version of `file`.
    pub fn of(file: &Handle) -> Option<Self> {
        let metadata = file.file().metadata().ok()?;
        let (mut head, mut hasher) = (Vec::new(), DefaultHasher::new());
        let reader = File::open(file.path()).ok()?;
        reader.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        hasher.write(&head);
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: change_time(&metadata),
            head_hash: hasher.finish(),
            is_elf: head.starts_with(&object::elf::ELFMAG),
        })
    }

    /// Returns a number for these contents of the file `id`, which renaming does not change.
    pub fn identity(&self, id: FileId) -> u64 {
        let mut hasher = DefaultHasher::new();
        (id, self.length, self.modified, self.head_hash).hash(&mut hasher);
        hasher.finish()
    }

    /// Whether `file` has this version now.
    pub fn is_in(&self, file: &Handle) -> bool {
        file.file().metadata().is_ok_and(|now| {
            now.len() == self.length
                && now.modified().is_ok_and(|time| time == self.modified)
                && (change_time(&now) == self.changed
                    || Self::of(file).is_some_and(|now| now.head_hash == self.head_hash))
        })
    }

    /// Whether a process that mapped the file at `time` got this version.
    ///
    /// A file that is `still_mapped` may have been renamed or deleted since, but not written.
    pub fn dates_from(&self, time: SystemTime, still_mapped: bool) -> bool {
        // A time in the future is that of another machine's clock, and says nothing.
        let is_later = |event| time < event && event <= SystemTime::now();
        !is_later(self.changed) || (still_mapped && !is_later(self.modified))
    }
}

fn change_time(metadata: &Metadata) -> SystemTime {
    let seconds = metadata.ctime().try_into().unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn writing_makes_a_new_version_and_deleting_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app");
        let install = |contents: &str| {
            // Longer than a tick of the clock that files have.
            std::thread::sleep(Duration::from_millis(25));
            fs::write(&path, contents).unwrap();
            let file = File::open(&path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            Handle::from(file)
        };
        let file = install("one");
        let (first, mapped) = (Version::of(&file).unwrap(), SystemTime::now());
        assert!(first.is_in(&file) && first.dates_from(mapped, false));

        install("two");
        let second = Version::of(&file).unwrap();
        assert!(!first.is_in(&file) && !second.dates_from(mapped, false));
        fs::remove_file(&path).unwrap();
        assert!(second.is_in(&file));
    }
}
