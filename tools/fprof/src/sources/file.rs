// SPDX-License-Identifier: MIT

//! Saved profiles, snapshots and `trace_stat` text, from files, folders and pipes.

use super::trace_stat::{self, Tables};
use crate::analysis::settle;
use crate::model::{self, Cpus, Profile};
use anyhow::{bail, ensure, Context, Result};
use fprof_profile::snapshot::{Error, Snapshot, MAGIC};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

/// Input that shows no sign of a profile this far in is not read any further.
const PROBE_BYTES: usize = 1 << 20;
/// A pipe need never end.
const STREAM_LIMIT: u64 = 1 << 30;

const FOREIGN: &str = "not an fprof profile or a trace_stat table; `fprof record` makes one, \
    and `fprof import` reads folded stacks and those of `perf script`, bpftrace and bcc";

/// Reads a profile, a file of `trace_stat` tables, or a folder of them. `-` is standard input.
pub fn read(path: &Path, cpus: Cpus) -> Result<Profile> {
    read_all(&files_of(&[path])?, cpus)
}

/// Returns `paths` with each folder replaced by its `trace_stat` tables.
pub fn files_of(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        match path.is_dir() {
            true => files.extend(tables_in(path).with_context(|| path.display().to_string())?),
            false => files.push(path.into()),
        }
    }
    Ok(files)
}

/// Returns the `*.fprof` files of a folder, or else the path itself, which [`read`] takes.
pub fn profiles_in(path: &Path) -> Result<Vec<PathBuf>> {
    let (mut profiles, name) = (Vec::new(), || path.display().to_string());
    if path.is_dir() {
        for entry in fs::read_dir(path).with_context(name)? {
            profiles.push(entry.with_context(name)?.path());
        }
        profiles.retain(|file| file.extension().is_some_and(|end| end == "fprof"));
        ensure!(
            !profiles.is_empty() || tables_in(path).is_ok(),
            "{}: a folder without *.fprof files or functionN tables; name a file",
            name()
        );
    }
    profiles.sort();
    Ok(if profiles.is_empty() {
        vec![path.into()]
    } else {
        profiles
    })
}

/// Reads one profile, or any number of files of `trace_stat` tables.
pub fn read_all(files: &[PathBuf], cpus: Cpus) -> Result<Profile> {
    let mut tables = Tables::new(cpus);
    for path in files {
        let name = || path.display().to_string();
        let bytes = contents(path).with_context(name)?;
        if !bytes.starts_with(&MAGIC) {
            tables.read(&bytes, path).with_context(name)?;
        } else if files.len() == 1 {
            let mut profile = model::load(&bytes, cpus)
                .map_err(advise)
                .with_context(name)?;
            settle(&mut profile);
            return Ok(profile);
        } else {
            bail!(
                "{}: give one profile at a time, or add them up with `fprof merge`",
                name()
            );
        }
    }
    Ok(tables.finish())
}

/// Opens a file, or standard input for `-`, and says what to do if that fails.
pub fn open(path: &Path) -> Result<File> {
    if path == Path::new("-") {
        return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
    }
    File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow::anyhow!("no such file; check its name")
        }
        ErrorKind::PermissionDenied => {
            anyhow::anyhow!("permission denied; ask its owner for access, or use sudo")
        }
        _ => error.into(),
    })
}

fn advise(error: Error) -> anyhow::Error {
    match error {
        Error::Cut | Error::Damaged(_) => anyhow::anyhow!("{error}; copy or record it again"),
        Error::Foreign | Error::Newer(_) => error.into(),
    }
}

/// Returns the files of `trace_stat` tables in a folder, in the order of their CPUs.
pub fn tables_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let nested = folder.join("trace_stat");
    let mut files = Vec::new();
    for entry in fs::read_dir(if nested.is_dir() { &nested } else { folder })? {
        let path = entry?.path();
        files.extend(trace_stat::cpu_of_file(&path).map(|cpu| (cpu, path)));
    }
    ensure!(
        !files.is_empty(),
        "a folder without functionN tables; name a file"
    );
    files.sort();
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// Copies the file, since a mapping of one that somebody cuts would kill us.
fn contents(path: &Path) -> Result<Vec<u8>> {
    let file = open(path)?;
    let length = file.metadata()?.len();
    let mut bytes = Vec::new();
    (&file).take(PROBE_BYTES as u64).read_to_end(&mut bytes)?;
    check_start(&bytes)?;
    if bytes.len() == PROBE_BYTES {
        let rest = usize::try_from(length)?.saturating_sub(PROBE_BYTES);
        bytes
            .try_reserve_exact(rest)
            .context("it is too large for this machine's memory")?;
        let limit = length.max(STREAM_LIMIT);
        let read = (&file).take(limit).read_to_end(&mut bytes)?;
        ensure!(
            (read as u64) < limit,
            "more than 1 GiB of input; save it to a file first"
        );
    }
    ensure_not_cut(&file, length)?;
    Ok(bytes)
}

/// Fails if `file` no longer has its earlier `length`. Text that is cut can look whole.
pub fn ensure_not_cut(file: &File, length: u64) -> Result<()> {
    ensure!(
        file.metadata()?.len() >= length,
        "it was cut while it was being read; try again when it is complete"
    );
    Ok(())
}

fn check_start(start: &[u8]) -> Result<()> {
    ensure!(
        !start.is_empty(),
        "the file is empty; `fprof record` makes a profile"
    );
    // The magic and the version decide whether reading on is of any use.
    match Snapshot::parse(&start[..start.len().min(2 * MAGIC.len())]) {
        Err(Error::Foreign) if trace_stat::is_table(start) => Ok(()),
        Err(Error::Foreign) if start[1..].starts_with(b"FPROF") => {
            bail!("the profile was damaged by a transfer as text; copy it again as binary")
        }
        Err(Error::Foreign) => bail!(FOREIGN),
        Ok(_) | Err(Error::Cut) if start.len() >= MAGIC.len() => Ok(()),
        other => other.map(drop).map_err(advise),
    }
}
