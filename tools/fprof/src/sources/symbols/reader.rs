// SPDX-License-Identifier: MIT

//! A child process that reads ELF files for us.
//!
//! They are anybody's, can be cut while they are mapped, and can take all memory to parse. What
//! kills the child costs one file its names, and not the recording.

use super::debuginfod::Debuginfod;
use super::elf::{Frame, KernelPlace, Vmlinux};
use super::programs::{Programs, Query};
use crate::output::note;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

/// The name under which `fprof` is that child.
pub const READER_NAME: &str = "fprof-elf-reader";

/// A line to the child. It answers with the frames at each place, outermost first.
#[derive(Deserialize, Serialize)]
pub enum Request {
    User(Query),
    Kernel {
        image: PathBuf,
        places: Vec<KernelPlace>,
    },
}

/// A line from the child.
#[derive(Deserialize, Serialize)]
enum Reply {
    /// For the user. The answer is still to come.
    Note(String),
    Frames(Vec<Vec<Frame>>),
}

/// Starts the child when it is first needed, and again after it has died.
#[derive(Default)]
pub struct Reader(Option<Process>);

impl Reader {
    /// Returns the answer to `request`, unless it kills the child or there can be none.
    pub fn ask(&mut self, request: &Request) -> Option<Vec<Vec<Frame>>> {
        // A service manager's SIGTERM reaches the child too, so one death proves nothing.
        self.ask_once(request).or_else(|| self.ask_once(request))
    }

    fn ask_once(&mut self, request: &Request) -> Option<Vec<Vec<Frame>>> {
        let mut process = self.0.take().or_else(Process::start)?;
        let answer = process.ask(request)?;
        self.0 = Some(process);
        Some(answer)
    }
}

struct Process {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Process {
    fn start() -> Option<Self> {
        let mut child = Command::new("/proc/self/exe")
            .arg0(READER_NAME)
            // Out of reach of Ctrl-C, after which there is most to do.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let answers = BufReader::new(child.stdout.take()?);
        Some(Self { child, answers })
    }

    fn ask(&mut self, request: &Request) -> Option<Vec<Vec<Frame>>> {
        send(self.child.stdin.as_mut()?, request).ok()?;
        loop {
            let mut line = String::new();
            self.answers.read_line(&mut line).ok()?;
            match serde_json::from_str(&line).ok()? {
                Reply::Note(text) => note(text),
                Reply::Frames(frames) => return Some(frames),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes its input, which ends it. A signal could hit a stranger, since the wait for
        // a command reaps any child.
        let _ = self.child.wait();
    }
}

fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line)
}

/// Answers requests until standard input ends.
pub fn serve() -> anyhow::Result<()> {
    let _ = rustix::thread::set_name(c"fprof");
    let (mut programs, mut vmlinux) = (Programs::new(Debuginfod::from_env()?), None);
    // A broken pipe shows again with the answer.
    let mut pass_on = |text| drop(send(io::stdout(), &Reply::Note(text)));
    for line in io::stdin().lines() {
        let answer = match serde_json::from_str(&line?)? {
            Request::User(query) => programs.frames(&query, &mut pass_on),
            Request::Kernel { image, places } => {
                let image = vmlinux.take().map_or_else(|| Vmlinux::open(&image), Ok)?;
                let image = vmlinux.insert(image);
                places.iter().map(|place| image.frames(place)).collect()
            }
        };
        send(io::stdout(), &Reply::Frames(answer))?;
    }
    // The parent waits, and exiting frees it all much sooner.
    std::mem::forget((programs, vmlinux));
    Ok(())
}
