// SPDX-License-Identifier: MIT

//! Finding tracefs and the module in it.

use crate::model::{Symbol, SymbolKind};
use anyhow::{anyhow, bail, ensure, Context, Result};
use rustix::fs::{statvfs, StatVfsMountFlags};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, ffi::OsString};

const MODULE: &str = "rust_fprof";
/// How ftrace lists a weak function that another has replaced.
const OVERRIDDEN: &str = "__ftrace_invalid_address";
const USUAL_MOUNT: &str = "/sys/kernel/tracing";

/// A tracefs mount that this process may enter.
#[derive(Clone, Debug)]
pub struct Tracefs(PathBuf);

impl Tracefs {
    /// Finds the mount: one that can be written to if there is one, and then the usual one.
    pub fn find() -> Result<Self> {
        let mounts = fs::read("/proc/self/mounts").context("cannot read /proc; mount it")?;
        let mounts = String::from_utf8_lossy(&mounts);
        let own = mount_points(&mounts, "tracefs")
            .min_by_key(|point| (is_read_only(point), point != Path::new(USUAL_MOUNT)));
        // Looking makes the kernel mount it there, if it still does that.
        let in_debugfs = || {
            let mut points = mount_points(&mounts, "debugfs").map(|point| point.join("tracing"));
            points.find(|point| point.join("trace").exists())
        };
        let Some(root) = own.or_else(in_debugfs) else {
            let root = if is_root() {
                ""
            } else {
                ", and profiling needs root"
            };
            bail!("tracefs is not mounted{root}; run `sudo mount -t tracefs nodev {USUAL_MOUNT}`");
        };
        fs::read_dir(&root).map_err(|error| explain(error, &root))?;
        Ok(Self(root))
    }

    /// Fails if it is mounted read-only, as in many containers and hardened services.
    pub fn ensure_writable(&self) -> Result<()> {
        let root = self.0.display();
        ensure!(
            !is_read_only(&self.0),
            "tracefs is mounted read-only at {root}; run `sudo mount -o remount,rw {root}`"
        );
        Ok(())
    }

    /// Returns the mount point.
    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Returns the path of one of the module's files.
    pub fn module_file(&self, name: &str) -> PathBuf {
        self.0.join(MODULE).join(name)
    }

    /// Whether the module is loaded.
    pub fn has_module(&self) -> bool {
        self.0.join(MODULE).is_dir()
    }

    /// Reads a file below the mount point.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.0.join(path);
        fs::read(&path).map_err(|error| explain(error, &path))
    }

    /// Returns the functions that ftrace can hook.
    pub fn functions(&self) -> Result<Vec<Symbol>> {
        let list = self.read("available_filter_functions")?;
        let function = |line: &str| {
            let (name, module) = line.split_once(" [").unwrap_or((line, ""));
            Symbol {
                module: module.trim_end_matches(']').into(),
                ..Symbol::new(SymbolKind::Function, name)
            }
        };
        let list = String::from_utf8_lossy(&list);
        let real = list.lines().filter(|line| !line.starts_with(OVERRIDDEN));
        Ok(real.map(function).collect())
    }

    /// Opens one of the module's files as the shell's `>` does.
    pub(super) fn replace(&self, name: &str) -> Result<File> {
        self.open(name, File::options().write(true).truncate(true))
    }

    /// The same for `>>`.
    pub(super) fn append(&self, name: &str) -> Result<File> {
        self.open(name, File::options().append(true))
    }

    fn open(&self, name: &str, options: &fs::OpenOptions) -> Result<File> {
        let path = self.module_file(name);
        options.open(&path).map_err(|error| explain(error, &path))
    }

    /// Returns the value of `key` in the module's `status`.
    pub fn status(&self, key: &str) -> Result<String> {
        let status = self.read(self.module_file("status"))?;
        let status = String::from_utf8_lossy(&status);
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "));
        Ok(value
            .with_context(|| format!("the module's status has no `{key}`"))?
            .into())
    }

    /// Returns why the module refused the last request that it did.
    pub(super) fn last_refusal(&self) -> Option<String> {
        let log = fs::read_to_string(self.module_file("error_log")).ok()?;
        let mut entries = log.lines().filter(|line| line.starts_with('['));
        Some(entries.next_back()?.split_once(": error: ")?.1.into())
    }

    /// Loads the module unless it is there: the file in `$FPROF_KO`, or else the installed one.
    pub fn load_module(&self) -> Result<()> {
        if self.has_module() {
            return Ok(());
        }
        ensure!(
            is_root(),
            "loading the {MODULE} module needs root; run fprof with sudo"
        );
        let loaded = match module_override() {
            Some(path) => insert(path.as_ref()),
            None => modprobe(&[]),
        };
        // Another fprof may have loaded it at the same moment.
        if self.has_module() {
            return Ok(());
        }
        loaded?;
        bail!(
            "the module is loaded, but its files are not in {}; see dmesg",
            self.0.display()
        )
    }

    /// Says from where [`Self::load_module`] would load the module, without doing so.
    pub fn module_source() -> Result<String> {
        let Some(path) = module_override().map(PathBuf::from) else {
            return modprobe(&["--dry-run"]).map(|()| "with modprobe".into());
        };
        ensure!(
            path.is_file(),
            "FPROF_KO names {}, which is no file; correct it",
            path.display()
        );
        Ok(format!("from {}", path.display()))
    }
}

/// Returns where the text of `/proc/self/mounts` has file systems of this `kind`.
fn mount_points<'a>(mounts: &'a str, kind: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    mounts.lines().filter_map(move |line| {
        let mut fields = line.split(' ').skip(1);
        let point = fields.next()?.replace(r"\040", " ");
        (fields.next()? == kind).then(|| point.into())
    })
}

fn is_read_only(point: &Path) -> bool {
    statvfs(point).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn module_override() -> Option<OsString> {
    env::var_os("FPROF_KO").filter(|path| !path.is_empty())
}

/// Turns the failure to open `path` into advice.
pub(super) fn explain(error: io::Error, path: &Path) -> anyhow::Error {
    let path = path.display();
    match error.kind() {
        ErrorKind::PermissionDenied if !is_root() => {
            anyhow!("no permission for {path}; profiling needs root, so run fprof with sudo")
        }
        ErrorKind::PermissionDenied => {
            anyhow!("no permission for {path} even as root; `fprof doctor` checks for lockdown")
        }
        _ => anyhow!("{path}: {error}; `fprof doctor` says what this kernel lacks"),
    }
}

fn insert(path: &Path) -> Result<()> {
    let load = || io::Result::Ok(rustix::system::finit_module(File::open(path)?, c"", 0)?);
    load().map_err(|error| {
        anyhow!(
            "cannot load {}, which FPROF_KO names: {error}; it must be {MODULE}.ko built for \
             this kernel",
            path.display()
        )
    })
}

fn modprobe(options: &[&str]) -> Result<()> {
    let mut search = env::var_os("PATH").unwrap_or_default();
    search.push(":/usr/sbin:/sbin");
    let mut command = Command::new("modprobe");
    command
        .env("PATH", search)
        .args(options)
        .arg(MODULE)
        .stdin(Stdio::null());
    let reason = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => format!("modprobe: {error}"),
    };
    bail!(
        "cannot load the {MODULE} module ({reason}); install it with `make install`, or set \
         FPROF_KO to the path of {MODULE}.ko"
    )
}
