// SPDX-License-Identifier: MIT

//! `fprof record`.

mod every;
mod url;

use super::options::{announce_saved, seconds, RunOptions, DEFAULT_PROFILE};
use crate::analysis::{with_key, Key};
use crate::model::{self, Profile};
use crate::output::{note, Output};
use crate::sources::live::{Account, Event, Plan, Recording};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs, io};

/// Drawing shows up in a profile of the whole system, so it is rare.
const PROGRESS_PERIOD: Duration = Duration::from_millis(500);

/// Profile a command, some processes or the whole system, and save the result
///
/// With a command, fprof follows it and its children from its first instruction, and exits with
/// its status. Otherwise it records until the duration is over, the processes have exited, or it
/// gets Ctrl-C or SIGTERM.
///
/// It loads the module if need be: the file that $FPROF_KO names, or else the installed one. It
/// does not disturb a run that is going on. However it ends, even by SIGKILL, the run stops and
/// the module's settings go back to what they were.
#[derive(clap::Args)]
pub struct Record {
    #[command(flatten)]
    run: RunOptions,

    /// Save to FILE [default: profile.fprof, keeping the last one as profile.fprof.old]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Stop after this long, and send SIGTERM to a command that is still running
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,

    /// Keep only what this key needs of sampled frames, for a smaller file
    #[arg(long, value_enum)]
    key: Option<Key>,

    /// Run the command as this user, with their groups and home, and not as root
    #[arg(long, value_name = "NAME", requires = "command")]
    user: Option<OsString>,

    /// The command to run and profile
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    every: every::Every,
}

impl Record {
    /// Returns `arguments` with a `-p` before each further PID of `-p $(pidof x)`, if it has any.
    ///
    /// They have been taken for the start of the command. Letting `-p` take several words would
    /// make it take a command that has no `--` before it.
    pub fn with_stray_pids(&self, arguments: &[OsString]) -> Option<Vec<OsString>> {
        let (options, command) = arguments.split_at(arguments.len() - self.command.len());
        let is_number = |word: &&OsString| word.to_string_lossy().parse::<u64>().is_ok();
        let (pids, rest) = command.split_at(command.iter().take_while(is_number).count());
        let are_stray = self.run.has_pids() && !pids.is_empty() && options.last()? != "--";
        let pids = Vec::from_iter(pids.iter().flat_map(|pid| ["-p".into(), pid.clone()]));
        are_stray.then(|| [options, &pids, rest].concat())
    }

    pub fn run(self) -> Result<ExitCode> {
        let mut plan = Plan {
            command: self.command,
            user: self.user.as_deref().map(Account::find).transpose()?,
            duration: self.duration,
            ..self.run.plan()?
        };
        plan.all_addresses |= self.key == Some(Key::Address);
        if let Some((interval, folder)) = self.every.every.zip(self.output.as_deref()) {
            return self.every.run(&plan, interval, folder, self.key);
        }
        let destination = Destination::check(self.output)?;
        let stream = destination.stream.as_ref();
        plan.stdout_is_taken = stream.is_some_and(|stream| stream.is_shared_with(io::stdout()));

        let mut recording = Recording::start(&plan)?;
        wait(&mut recording, &plan)?;
        recording.finish(|profile| match self.key {
            Some(key) => destination.keep(&with_key(profile, key)),
            None => destination.keep(&profile),
        })
    }
}

fn wait(recording: &mut Recording, plan: &Plan) -> Result<()> {
    let until = match (plan.duration, plan.command.is_empty()) {
        (Some(duration), _) => format!("for {} s", duration.as_secs_f64()),
        (None, false) => "until the command ends".into(),
        (None, true) => "until Ctrl-C".into(),
    };
    note(format_args!(
        "recording in {} mode {until}",
        recording.mode()
    ));

    let bar = match plan.duration {
        Some(duration) => ProgressBar::new(duration.as_millis() as u64).with_style(
            ProgressStyle::with_template("{elapsed_precise} {wide_bar} {percent:>3}%")?,
        ),
        None => ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{elapsed_precise} {spinner}")?),
    };
    // A command has the terminal to itself.
    let visible = plan.command.is_empty() && !bar.is_hidden();
    while recording.wait(visible.then(|| Instant::now() + PROGRESS_PERIOD)) == Event::Tick {
        bar.set_position(recording.started().elapsed().as_millis() as u64);
    }
    if visible {
        bar.finish_and_clear();
    }
    Ok(())
}

/// Where the profile will go.
struct Destination {
    path: PathBuf,
    /// A pipe, which must not be opened twice. A file is created late, so SIGKILL leaves none.
    stream: Option<Output>,
    /// The user did not name the file, and so did not ask for it to be replaced.
    keeps_old: bool,
}

impl Destination {
    /// Fails now if saving would fail after the run.
    fn check(named: Option<PathBuf>) -> Result<Self> {
        let keeps_old = named.is_none();
        let path = named.unwrap_or(DEFAULT_PROFILE.into());
        let output = Output::create_binary(Some(&path))?;
        Ok(Self {
            stream: (!output.is_file()).then_some(output),
            path,
            keeps_old,
        })
    }

    fn keep(self, profile: &Profile) -> Result<()> {
        let path = self.path.clone();
        if let Err(error) = self.save(profile) {
            let rescued = rescue(profile).with_context(|| format!("{error:#}"))?;
            anyhow::bail!("{error:#}; the profile is in {} instead", rescued.display());
        }
        announce_saved(profile, Some(&path));
        Ok(())
    }

    fn save(self, profile: &Profile) -> Result<()> {
        let mut output = self
            .stream
            .map_or_else(|| Output::create(Some(&self.path)), Ok)?;
        model::save(profile, &mut output)?;
        if self.keeps_old && self.path.is_file() && !self.path.is_symlink() {
            fs::rename(&self.path, self.path.with_extension("fprof.old"))?;
        }
        output.finish()
    }
}

/// A run can be hard to repeat, so one that cannot go where it should goes somewhere else.
fn rescue(profile: &Profile) -> Result<PathBuf> {
    let save_in = |folder: &Path| {
        let file = tempfile::Builder::new()
            .prefix("rescued-")
            .suffix(".fprof")
            .tempfile_in(folder)?;
        Output::write_with(Some(file.path()), |out| Ok(model::save(profile, out)?))?;
        Ok(file.keep()?.1)
    };
    // The temporary folder is often on the disk that is full.
    save_in(&env::temp_dir()).or_else(|error| save_in("/dev/shm".as_ref()).or(Err(error)))
}
