// SPDX-License-Identifier: MIT

//! A folder that gets a file per interval, named `fprof-HOST-20270102T051317.250Z.EXTENSION`.

use crate::output::{note, Output};
use anyhow::{Context, Result};
use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The time in a file's name, with a 0 for each digit.
const STAMP: &str = "00000000T000000.000Z";

/// One host's files of one format within a folder, which may hold anything else besides.
pub struct Spool {
    folder: PathBuf,
    prefix: String,
    suffix: String,
    limit: Option<NonZeroUsize>,
    /// The files that count towards the limit, oldest first, even if the clock is set back.
    files: VecDeque<PathBuf>,
    /// How many files could not be written since the last that could.
    failures: usize,
}

impl Spool {
    /// Creates `folder` if need be, and checks that it takes files. At most `limit` will be kept.
    pub fn open(
        folder: &Path,
        host: &str,
        extension: &str,
        limit: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let is_unusual = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.';
        let mut spool = Self {
            folder: folder.into(),
            prefix: format!("fprof-{}-", host.replace(is_unusual, "_")),
            suffix: format!(".{extension}"),
            limit,
            files: VecDeque::new(),
            failures: 0,
        };
        spool.prepare().with_context(|| {
            let folder = folder.display();
            format!("cannot use {folder} as a folder for profiles; choose another -o")
        })?;
        Ok(spool)
    }

    /// Has `write` fill the file for a time since 1970, and only then deletes old ones.
    ///
    /// On a full disk it first deletes those that would be gone if every write had succeeded.
    pub fn add(
        &mut self,
        mut time: Duration,
        write: impl Fn(&mut Output) -> Result<()>,
    ) -> Result<PathBuf> {
        while self.path_for(time).symlink_metadata().is_ok() {
            time += Duration::from_millis(1);
        }
        let path = self.path_for(time);
        while let Err(error) = Output::write_with(Some(&path), &write) {
            if !(is_lack_of_space(&error) && self.delete_oldest(self.failures + 1)) {
                self.failures += 1;
                return Err(error);
            }
        }
        self.failures = 0;
        self.count_in(&path);
        Ok(path)
    }

    /// Moves in a file from another spool of the same host and format, and deletes old ones.
    pub fn adopt(&mut self, file: &Path) -> io::Result<()> {
        let path = self.folder.join(file.file_name().unwrap_or_default());
        fs::create_dir_all(&self.folder)?;
        fs::rename(file, &path)?;
        self.count_in(&path);
        Ok(())
    }

    /// Returns the files that are in the folder now, oldest first.
    pub fn list(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let is_ours = entry.file_name().to_str().is_some_and(|n| self.is_ours(n));
            if is_ours && entry.file_type()?.is_file() {
                files.push(entry.path());
            }
        }
        files.sort();
        Ok(files)
    }

    fn count_in(&mut self, path: &Path) {
        self.files.extend(self.limit.map(|_| path.into()));
        while self.delete_oldest(0) {}
    }

    /// Deletes a file if there are too many, counting `unwritten` others.
    fn delete_oldest(&mut self, unwritten: usize) -> bool {
        let count = self.files.len() + unwritten;
        let too_many = self.limit.is_some_and(|limit| count > limit.get());
        too_many && self.files.pop_front().map(delete).is_some()
    }

    fn prepare(&mut self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        tempfile::tempfile_in(&self.folder)?;
        self.files = self.list()?.into();
        Ok(())
    }

    fn path_for(&self, time: Duration) -> PathBuf {
        let time = humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + time);
        // pprof and scp would take what precedes a colon for a host.
        let stamp = time.to_string().replace(['-', ':'], "");
        let name = format!("{}{stamp}{}", self.prefix, self.suffix);
        self.folder.join(name)
    }

    fn is_ours(&self, name: &str) -> bool {
        let stamp = name.strip_prefix(&self.prefix);
        let stamp = stamp.and_then(|rest| rest.strip_suffix(&self.suffix));
        stamp.is_some_and(|stamp| stamp.replace(|c: char| c.is_ascii_digit(), "0") == STAMP)
    }
}

fn is_lack_of_space(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(
        kind,
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    )
}

/// Whatever uploads the files may have taken this one already.
fn delete(path: PathBuf) {
    match fs::remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            note(format_args!("cannot delete {}: {error}", path.display()));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_costs_only_files_whose_time_is_up() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool::open(folder.path(), "a", "fprof", NonZeroUsize::new(3)).unwrap();
        let count = || {
            glob::glob(&format!("{}/fprof-*", folder.path().display()))
                .unwrap()
                .count()
        };
        let mut add = |room: usize, kind: ErrorKind| {
            let write = |_: &mut Output| match count() < room {
                true => Ok(()),
                false => Err(io::Error::from(kind).into()),
            };
            (spool.add(Duration::ZERO, write).is_ok(), count())
        };
        for expected in [1, 2, 3, 3, 3] {
            assert_eq!(add(3, ErrorKind::StorageFull), (true, expected));
        }
        assert_eq!(add(2, ErrorKind::StorageFull), (false, 2));
        assert_eq!(add(2, ErrorKind::StorageFull), (true, 2));
        for _ in 0..4 {
            assert_eq!(add(0, ErrorKind::PermissionDenied), (false, 2));
        }
    }

    #[test]
    fn only_the_oldest_of_our_own_files_are_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let others = [
            "fprof-a-19700101T000000.000Z.fprof.bak",
            "fprof-a-19700101T000000.000Z.pb.gz",
            "fprof-a-b-19700101T000000.000Z.fprof",
            "fprof-a-baseline.fprof",
        ];
        for name in others.iter().chain(&["fprof-a-19700101T000001.000Z.fprof"]) {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let mut spool = Spool::open(folder.path(), "a", "fprof", NonZeroUsize::new(2)).unwrap();
        // The clock is set back, and then stands still.
        for seconds in [9, 5, 5] {
            spool.add(Duration::from_secs(seconds), |_| Ok(())).unwrap();
        }

        let entries = fs::read_dir(folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.retain(|name| !others.iter().any(|other| name == other));
        names.sort();
        assert_eq!(
            names,
            [
                "fprof-a-19700101T000005.000Z.fprof",
                "fprof-a-19700101T000005.001Z.fprof"
            ]
        );
        assert!(others.iter().all(|name| folder.path().join(name).exists()));
    }
}
