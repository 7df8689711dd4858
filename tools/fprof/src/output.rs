// SPDX-License-Identifier: MIT

//! Where results and notes go.

use crate::pager::Pager;
use crate::text::printable;
use anyhow::{ensure, Context, Result};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};
use tempfile::TempPath;

const BUFFER_BYTES: usize = 1 << 16;
const USUAL_ROWS: usize = 24;

/// Tells the user something on standard error, which may well be closed.
pub fn note(message: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "fprof: {}", printable(&message.to_string()));
}

/// Whether the user has not asked for plain output.
fn color_allowed() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Refuses an `output` that is one of `inputs`. None or `-` is standard output or input.
pub fn spare_inputs(output: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let Some(written) = metadata(output, io::stdout()).filter(Metadata::is_file) else {
        return Ok(());
    };
    for input in inputs.iter().map(AsRef::as_ref) {
        ensure!(
            !metadata(Some(input), io::stdin()).is_some_and(|read| is_same_file(&read, &written)),
            "the result would overwrite the input {}; choose another -o",
            input.display()
        );
    }
    Ok(())
}

/// Describes the file at `path`, where none or `-` means `stream`.
fn metadata(path: Option<&Path>, stream: impl AsFd) -> Option<Metadata> {
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) => fs::metadata(path).ok(),
        None => File::from(stream.as_fd().try_clone_to_owned().ok()?)
            .metadata()
            .ok(),
    }
}

fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// What the reader of some text can display.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// The columns of a terminal. Files and pipes have no limit.
    pub width: Option<usize>,
    /// Whether escape sequences for bold and colour are welcome.
    pub color: bool,
}

impl Screen {
    /// Returns `line` in bold, where that is welcome.
    pub fn heading(self, line: &str) -> String {
        match self.color {
            true => format!("\x1b[1m{line}\x1b[0m"),
            false => line.into(),
        }
    }
}

/// Standard output, or a file that appears whole on [`Output::finish`] or not at all.
pub struct Output {
    writer: BufWriter<File>,
    pending: Option<(TempPath, PathBuf)>,
    /// What takes the place of `writer` on a terminal.
    pager: Option<BufWriter<Pager>>,
}

impl Output {
    /// Opens `path`, where none or `-` means standard output.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        match path.filter(|path| *path != Path::new("-")) {
            Some(path) => Self::create_file(path)
                .with_context(|| format!("cannot write {}; choose another -o", path.display())),
            None => Ok(Self::direct(
                io::stdout().as_fd().try_clone_to_owned()?.into(),
            )),
        }
    }

    /// The same for a result that is not text, which nothing else may be mixed into.
    pub fn create_binary(path: Option<&Path>) -> Result<Self> {
        let output = Self::create(path)?;
        ensure!(
            !output.writer.get_ref().is_terminal(),
            "the result is not text; give -o a file, or use a pipe"
        );
        ensure!(
            !output.is_shared_with(io::stderr()),
            "standard error goes to the same place as the result, and notes would damage it; \
             leave out 2>&1, or give -o a file"
        );
        Ok(output)
    }

    /// Opens `path`, has `write` fill it, and finishes it.
    pub fn write_with(
        path: Option<&Path>,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut output = Self::create(path)?;
        write(&mut output)?;
        output.finish()
    }

    /// Sends what follows through a pager, if it goes to a terminal and is too long for that.
    pub fn page(&mut self) -> io::Result<()> {
        let file = self.writer.get_ref();
        let rows = rustix::termios::tcgetwinsize(file).map(|size| size.ws_row.into());
        // A terminal that does not know its size, as on a serial line, is taken to be the classic.
        let rows = rows.map(|rows| if rows == 0 { USUAL_ROWS } else { rows });
        if let Ok(rows) = rows {
            self.pager = Some(BufWriter::new(Pager::new(file.try_clone()?, rows)));
        }
        Ok(())
    }

    fn direct(file: File) -> Self {
        Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            pending: None,
            pager: None,
        }
    }

    fn create_file(path: &Path) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        // Renaming would replace a device or a pipe instead of writing to it.
        if path.starts_with("/dev/stdout") || existing.as_ref().is_some_and(|m| !m.is_file()) {
            return Ok(Self::direct(File::options().append(true).open(path)?));
        }
        let name_is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!name_is_folder, "it names a folder");

        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().context("it names a folder")?;
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".fprof-")
            .permissions(existing.map_or(Permissions::from_mode(0o666), |m| m.permissions()))
            .tempfile_in(folder)?
            .into_parts();
        Ok(Self {
            pending: Some((temporary, target)),
            ..Self::direct(file)
        })
    }

    /// Whether what is written to `stream` ends up in this output. `/dev/null` keeps nothing.
    pub fn is_shared_with(&self, stream: impl AsFd) -> bool {
        let both = metadata(None, self.writer.get_ref()).zip(metadata(None, stream));
        both.is_some_and(|(a, b)| is_same_file(&a, &b) && !a.file_type().is_char_device())
    }

    /// Whether this is a file that will be renamed into place.
    pub fn is_file(&self) -> bool {
        self.pending.is_some()
    }

    /// Returns what the reader can display.
    pub fn screen(&self) -> Screen {
        let Ok(size) = rustix::termios::tcgetwinsize(self.writer.get_ref()) else {
            return Screen::default();
        };
        let stated = env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
        Screen {
            width: stated
                .or(Some(size.ws_col.into()))
                .filter(|width| *width > 0),
            color: color_allowed(),
        }
    }

    /// Flushes, and gives a file its name.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        if let Some((temporary, target)) = self.pending {
            let persist = || {
                self.writer.get_ref().sync_data()?;
                temporary.persist(&target).map_err(io::Error::from)
            };
            persist().with_context(|| format!("cannot write {}", target.display()))?;
        }
        Ok(())
    }

    fn explain(&self, error: io::Error) -> io::Error {
        let name = self.pending.as_ref().map(|(_, target)| target.as_path());
        let name = name.unwrap_or(Path::new("the output")).display();
        io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.pager {
            Some(pager) => pager.write(bytes),
            None => self.writer.write(bytes),
        }
        .map_err(|error| self.explain(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.pager {
            Some(pager) => pager.flush(),
            None => self.writer.flush(),
        }
        .map_err(|error| self.explain(error))
    }
}
