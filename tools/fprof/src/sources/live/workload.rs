// SPDX-License-Identifier: MIT

//! The command that a recording follows.

use super::{Account, Plan};
use crate::output::note;
use crate::sources::symbols::procfs;
use anyhow::{bail, Context, Result};
use rustix::fs::{access, Access};
use rustix::process::{getpid, kill_process, set_child_subreaper, wait, waitid};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use std::ffi::{c_char, CString, OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{env, process, ptr};

/// How a shell reports death by a signal.
const SIGNALLED: u8 = 128;

/// A child process that waits just before `exec`, until it is released or we are gone.
pub struct Workload {
    pid: Pid,
    /// The program, and whom it runs as, for messages.
    description: String,
    gate: UnixStream,
    status: Option<u8>,
    /// Children that we had before it, from a shell that executed us.
    strangers: Vec<u32>,
}

impl Workload {
    /// Forks the child, with the user and the standard output that `plan` asks for.
    pub fn hold(program: &OsStr, arguments: &[OsString], plan: &Plan) -> Result<Self> {
        // Searching now keeps failed attempts to execute out of the profile.
        let path = find_program(program)?;
        let execution = Execution::prepare(&path, program, arguments, plan)?;
        let mut description = path.display().to_string();
        if let Some(user) = &plan.user {
            description += &format!(" as {}", user.name().to_string_lossy());
        }
        // A daemon that the command leaves behind becomes our child, and so can be named.
        set_child_subreaper(Some(getpid()))?;
        let strangers = children();

        let (mut gate, child_end) = UnixStream::pair()?;
        // SAFETY: Until it executes or exits, the child only makes system calls. It takes no lock
        // and allocates nothing, so it does not matter what other threads were doing.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error()).context("cannot start the command");
        }
        let Some(pid) = Pid::from_raw(forked) else {
            drop(gate);
            execution.run_when_released(child_end);
        };
        drop(child_end);
        gate.read_exact(&mut [0])
            .context("the command's process died early")?;
        Ok(Self {
            pid,
            description,
            gate,
            status: None,
            strangers,
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().unsigned_abs()
    }

    /// Lets the child execute the command.
    pub fn release(&mut self) -> Result<()> {
        let mut failure = Vec::new();
        self.gate
            .write_all(&[0])
            .context("the command's process died early")?;
        self.gate.read_to_end(&mut failure)?;
        if let Ok(errno) = failure.try_into() {
            let failure = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
            bail!(
                "cannot run {}: {failure}; check the command",
                self.description
            );
        }
        Ok(())
    }

    /// Returns the exit status as a shell would, once there is one.
    pub fn status(&mut self) -> Option<u8> {
        // The orphans that we have adopted are ours to reap too.
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid != self.pid || self.status.is_some() {
                continue;
            }
            let signalled = status
                .terminating_signal()
                .map(|signal| SIGNALLED + signal as u8);
            self.status = signalled.or(status.exit_status().map(|code| code as u8));
        }
        self.status
    }

    /// Asks the command to end, unless it has.
    pub fn terminate(&mut self) {
        if self.status().is_none() {
            let _ = kill_process(self.pid, Signal::TERM);
        }
    }

    /// Tells the user if the command has left processes running. They may be what was to be profiled.
    pub fn note_survivors(&self) {
        let mut survivors = children();
        survivors.retain(|pid| !self.strangers.contains(pid));
        if !survivors.is_empty() {
            let pids = Vec::from_iter(survivors.iter().map(u32::to_string)).join(",");
            note(format_args!(
                "the recording ended with the command, which left processes in the background, as \
                 a daemon does; keep it in the foreground, or follow them with -p {pids}"
            ));
        }
    }
}

/// Returns our children. Reading all of `/proc` is slow, so it first asks whether there are any.
fn children() -> Vec<u32> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let mut pids = waitid(WaitId::All, peek).map_or(Vec::new(), |_| procfs::processes());
    pids.retain(|pid| procfs::status_number(*pid, "PPid") == Some(process::id()));
    pids
}

/// A list of strings as `execve` takes it.
///
/// # Invariants
///
/// `pointers` points to the strings in `_strings`, and ends with a null pointer.
struct CStrings {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl CStrings {
    fn new(words: impl Iterator<Item = OsString>) -> Result<Self> {
        let strings = words.map(|word| CString::new(word.into_encoded_bytes()));
        let strings = strings.collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr());
        Ok(Self {
            pointers: pointers.chain([ptr::null()]).collect(),
            _strings: strings,
        })
    }
}

/// All that the child needs, made before the fork.
struct Execution<'a> {
    path: CString,
    argv: CStrings,
    envp: CStrings,
    user: Option<&'a Account>,
    to_stderr: bool,
}

impl<'a> Execution<'a> {
    fn prepare(path: &Path, name: &OsStr, arguments: &[OsString], plan: &'a Plan) -> Result<Self> {
        let variables = match &plan.user {
            Some(user) => Vec::from_iter(user.environment()),
            None => env::vars_os().collect(),
        };
        let assignment = |(name, value)| [name, value].join(OsStr::new("="));
        Ok(Self {
            path: CString::new(path.as_os_str().as_encoded_bytes())?,
            argv: CStrings::new([name.into()].into_iter().chain(arguments.iter().cloned()))?,
            envp: CStrings::new(variables.into_iter().map(assignment))?,
            user: plan.user.as_ref(),
            to_stderr: plan.stdout_is_taken,
        })
    }

    /// Returns only if it fails.
    fn execute(&self) -> io::Error {
        let (argv, envp) = (self.argv.pointers.as_ptr(), self.envp.pointers.as_ptr());
        // SAFETY: `path` is a C string. `argv` and `envp` are lists of them, by their invariant.
        unsafe { libc::execvpe(self.path.as_ptr(), argv, envp) };
        io::Error::last_os_error()
    }

    /// Reports that it waits at `gate`, waits, and sends back the error if it cannot execute.
    fn run_when_released(&self, mut gate: UnixStream) -> ! {
        // SAFETY: These calls take no pointers, and both descriptors stay open.
        unsafe {
            // Rust's runtime ignores this signal, which the command would inherit.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            if self.to_stderr {
                libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
            }
        }
        // Before the gate, so that it is not in the profile.
        let refusal = self.user.and_then(|user| user.assume().err());
        if gate.write_all(&[0]).is_ok() && gate.read_exact(&mut [0]).is_ok() {
            let failure = refusal.unwrap_or_else(|| self.execute());
            let errno = failure.raw_os_error().unwrap_or(0);
            let _ = gate.write_all(&errno.to_ne_bytes());
        }
        // SAFETY: `_exit` has no preconditions. Unlike `exit`, it leaves the parent's buffers alone.
        unsafe { libc::_exit(127) }
    }
}

fn find_program(program: &OsStr) -> Result<PathBuf> {
    let runnable = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let name = Path::new(program);
    let found = if program.as_encoded_bytes().contains(&b'/') {
        runnable(name).then(|| name.to_owned())
    } else {
        let folders = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let in_folder = |folder| Path::new(".").join::<PathBuf>(folder).join(name);
        env::split_paths(&folders)
            .map(in_folder)
            .find(|path| runnable(path))
    };
    found.with_context(|| {
        format!(
            "cannot run {}: command not found or not executable; check PATH",
            name.display()
        )
    })
}
