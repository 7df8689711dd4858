// SPDX-License-Identifier: MIT

//! Showing a long result through the user's pager.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

const USUAL_PAGER: &str = "less";
/// Has `less` pass bold text on, and leave the result on the screen.
const LESS_OPTIONS: &str = "FRX";

/// Holds text back from a terminal until it is clear whether it fits.
pub struct Pager {
    /// The lines that still fit.
    room: usize,
    held: Vec<u8>,
    /// Where text goes once that is decided.
    sink: Option<File>,
    terminal: File,
    child: Option<Child>,
}

impl Pager {
    /// Prepares for a terminal of `rows` lines.
    pub fn new(terminal: File, rows: usize) -> Self {
        Self {
            room: rows,
            held: Vec::new(),
            sink: None,
            terminal,
            child: None,
        }
    }

    fn start(&mut self) -> io::Result<File> {
        let chosen = env::var("PAGER").ok();
        let command = chosen.as_deref().unwrap_or(USUAL_PAGER);
        let Some(program) = command.split_whitespace().next() else {
            return self.terminal.try_clone();
        };
        // Text that went to a pager which does not exist would be lost.
        let mut probe = Command::new("/bin/sh");
        probe
            .args(["-c", r#"command -v "$0""#, program])
            .stdout(Stdio::null());
        let is_plain = !program.contains(['=', '\'', '"', '$', '~', '\\', '(', '{']);
        if is_plain && !probe.status().is_ok_and(|status| status.success()) {
            if chosen.is_some() {
                crate::output::note(format_args!("PAGER names {program}, which was not found"));
            }
            return self.terminal.try_clone();
        }

        let mut child = Command::new("/bin/sh")
            .args(["-c", command])
            .env("LESS", env::var_os("LESS").unwrap_or(LESS_OPTIONS.into()))
            .stdin(Stdio::piped())
            .spawn()?;
        // Ctrl-C is the pager's. Dying of it would leave the pager and the shell one terminal.
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
        let pipe = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        self.child = Some(child);
        Ok(OwnedFd::from(pipe).into())
    }
}

impl Write for Pager {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(sink) = &mut self.sink {
            return sink.write(bytes);
        }
        self.held.extend_from_slice(bytes);
        self.room = self
            .room
            .saturating_sub(bytes.iter().filter(|byte| **byte == b'\n').count());
        if self.room == 0 {
            let sink = self.start()?;
            self.sink
                .insert(sink)
                .write_all(&std::mem::take(&mut self.held))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.terminal.write_all(&std::mem::take(&mut self.held))
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        let _ = self.flush();
        // The pager sees the end of its input, and has the terminal until the user quits it.
        self.sink = None;
        let _ = self.child.as_mut().map(Child::wait);
    }
}
