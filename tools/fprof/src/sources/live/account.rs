// SPDX-License-Identifier: MIT

//! The user whom a command runs as.

use anyhow::{ensure, Context, Result};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

/// Variables that lead to the files of whoever runs `fprof`.
const PERSONAL: [&str; 7] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "MAIL",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

/// An entry of the user database, with the user's groups.
#[derive(Clone, Debug)]
pub struct Account {
    name: OsString,
    uid: libc::uid_t,
    gid: libc::gid_t,
    groups: Vec<libc::gid_t>,
    home: OsString,
    shell: OsString,
}

impl Account {
    /// Looks up a user by name or by number.
    ///
    /// It asks the system's programs, since a static one cannot load the NSS modules of LDAP,
    /// SSSD or systemd.
    pub fn find(user: &OsStr) -> Result<Self> {
        let unknown = || format!("there is no user {}; check --user", user.to_string_lossy());
        let entry = output_of("getent", "passwd", user)?;
        let account = entry.as_deref().and_then(Self::parse);
        let mut account = account.with_context(unknown)?;
        let groups = output_of("id", "-G", &account.name)?.with_context(unknown)?;
        let groups = String::from_utf8_lossy(&groups);
        let groups = groups.split(' ').map(str::parse).collect::<Result<_, _>>();
        account.groups = groups.context("cannot read the groups that `id -G` prints")?;
        ensure!(
            rustix::process::geteuid().is_root(),
            "--user needs root; run fprof with sudo"
        );
        Ok(account)
    }

    fn parse(entry: &[u8]) -> Option<Self> {
        let fields = entry.split(|byte| *byte == b':').map(OsStr::from_bytes);
        let [name, _, uid, gid, _, home, shell] = Vec::from_iter(fields).try_into().ok()?;
        Some(Self {
            name: name.into(),
            uid: uid.to_str()?.parse().ok()?,
            gid: gid.to_str()?.parse().ok()?,
            groups: Vec::new(),
            home: home.into(),
            shell: if shell.is_empty() {
                "/bin/sh".into()
            } else {
                shell.into()
            },
        })
    }

    pub(super) fn name(&self) -> &OsStr {
        &self.name
    }

    /// Returns our environment, with this user's name and folders in place of ours.
    pub(super) fn environment(&self) -> BTreeMap<OsString, OsString> {
        let mut variables: BTreeMap<_, _> = env::vars_os().collect();
        variables.retain(|name, _| !PERSONAL.iter().any(|personal| name == personal));
        let mut set = |name: &str, value: &OsStr| variables.insert(name.into(), value.into());
        set("USER", &self.name);
        set("LOGNAME", &self.name);
        set("HOME", &self.home);
        set("SHELL", &self.shell);
        let runtime = format!("/run/user/{}", self.uid);
        if Path::new(&runtime).is_dir() {
            set("XDG_RUNTIME_DIR", runtime.as_ref());
        }
        variables
    }

    /// Becomes this user for good. It only makes system calls, so a forked child may call it.
    pub(super) fn assume(&self) -> io::Result<()> {
        // SAFETY: The pointer and the length are those of `groups`. The others are plain numbers.
        let done = unsafe {
            libc::setgroups(self.groups.len(), self.groups.as_ptr()) == 0
                && libc::setgid(self.gid) == 0
                && libc::setuid(self.uid) == 0
        };
        done.then_some(()).ok_or_else(io::Error::last_os_error)
    }
}

/// Returns the line that `program` prints about `user`, unless it fails.
fn output_of(program: &str, subject: &str, user: &OsStr) -> Result<Option<Vec<u8>>> {
    let mut command = Command::new(program);
    command.args([subject, "--"]).arg(user).stdin(Stdio::null());
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {program}, which --user needs"))?;
    let line = output.stdout.trim_ascii_end().into();
    Ok(output.status.success().then_some(line))
}
