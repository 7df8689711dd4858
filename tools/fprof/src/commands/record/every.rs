// SPDX-License-Identifier: MIT

//! `fprof record --every`: one run, and a file for each interval of it.

use super::{rescue, url::UrlParser};
use crate::analysis::{merge, with_key, Key};
use crate::commands::options::seconds;
use crate::exports::push::{Endpoint, Pusher};
use crate::exports::{pprof, spool::Spool};
use crate::model::{self, info, Profile};
use crate::output::{note, Output};
use crate::sources::live::{Event, Plan, Recording};
use crate::views::caveats;
use anyhow::{bail, ensure, Context, Result};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Unlike a command line, the environment is not in `ps` or the journal.
const CREDENTIALS: &str = "FPROF_PUSH_AUTH";
/// Where in the folder a file goes once the store has it.
const SENT: &str = "sent";

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Format {
    /// Our own, for every other verb
    Fprof,
    /// pprof's, for a store such as Pyroscope or Parca
    Pprof,
}

impl Format {
    fn open(self, folder: &Path, keep: Option<NonZeroUsize>) -> Result<Spool> {
        let extension = match self {
            Self::Fprof => "fprof",
            Self::Pprof => "pb.gz",
        };
        let system = rustix::system::uname();
        Spool::open(
            folder,
            &system.nodename().to_string_lossy(),
            extension,
            keep,
        )
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Continuous recording")]
pub struct Every {
    /// Write a profile for each interval of this length into the folder that -o names
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "output")]
    pub every: Option<Duration>,

    /// The format of those profiles [default: fprof, or pprof with --push]
    #[arg(long, value_enum, requires = "every")]
    format: Option<Format>,

    /// Delete all but the newest N of this host's profiles in that folder
    #[arg(long, value_name = "N", requires = "every")]
    keep: Option<NonZeroUsize>,

    /// Label those profiles with this, besides their host, kernel and architecture
    #[arg(long, value_name = "KEY=VALUE", value_parser = label, requires = "every")]
    label: Vec<(String, String)>,

    /// Keep every path in pprof files, even more than stores take by default
    #[arg(long, requires = "every")]
    all_paths: bool,

    /// Send those profiles to Pyroscope at this URL, and then move them into the subfolder sent
    ///
    /// A profile that cannot be sent waits in the folder, whatever --keep says, for this recording
    /// or a later one. USER:PASSWORD can be in the URL, or in $FPROF_PUSH_AUTH.
    #[arg(long, value_name = "URL", value_parser = UrlParser, requires = "every")]
    push: Option<Endpoint>,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    // Stores take only such keys.
    let is_key = |key: &str| {
        key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match text.split_once('=') {
        Some((key, value)) if is_key(key) && !value.is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected a key of letters, digits and _, and a value, such as rack=b7"),
    }
}

impl Every {
    /// Records by `plan` into `folder`, with a rotation after each `interval`.
    pub fn run(
        &self,
        plan: &Plan,
        interval: Duration,
        folder: &Path,
        key: Option<Key>,
    ) -> Result<ExitCode> {
        ensure!(
            !plan.settings.keeps_calls() || self.format()? == Format::Fprof,
            "pprof files have no room for single calls; leave out --slowest and --failed, or write .fprof files"
        );
        let mut intervals = Intervals::open(self, folder, key)?;
        let push = self.prepare_push(folder)?;
        let mut recording = Recording::start(plan)?;
        // The command is forked by now, which wants a process without threads.
        let pusher = push.map(|(endpoint, queue, sent)| Pusher::start(endpoint, queue, sent));
        let pusher = pusher.transpose()?;
        note(format_args!(
            "recording in {} mode into {}, a profile every {} s",
            recording.mode(),
            folder.display(),
            interval.as_secs_f64()
        ));
        while recording.wait(next_tick(recording.started(), interval)) == Event::Tick {
            if let Err(error) = recording.rotate().and_then(|next| intervals.save(next)) {
                note(format_args!(
                    "{error:#}; the next profile will include this interval"
                ));
            }
            pusher.iter().for_each(Pusher::wake);
        }
        let status = recording.finish(|profile| intervals.finish(profile));
        if let Some(unsent @ 1..) = pusher.map(Pusher::finish) {
            note(format_args!(
                "profiles that wait in {} for the next recording with --push: {unsent}",
                folder.display()
            ));
        }
        status
    }

    fn format(&self) -> Result<Format> {
        ensure!(
            self.push.is_none() || self.format != Some(Format::Fprof),
            "--push sends pprof files; leave out --format"
        );
        let usual = self.push.as_ref().map_or(Format::Fprof, |_| Format::Pprof);
        Ok(self.format.unwrap_or(usual))
    }

    /// Returns where to push, what, and where that goes afterwards.
    fn prepare_push(&self, folder: &Path) -> Result<Option<(Endpoint, Spool, Spool)>> {
        let Some(endpoint) = self.push.clone() else {
            return Ok(None);
        };
        // The store would put its own in place of this label.
        let service = self.label.iter().rfind(|(key, _)| key == "service_name");
        let service = service.map(|(_, value)| value.as_str());
        let credentials = std::env::var(CREDENTIALS).ok().filter(|c| !c.is_empty());
        // The command, which may run as another user, has no business with them.
        std::env::remove_var(CREDENTIALS);
        Ok(Some((
            endpoint.or(service, credentials),
            Format::Pprof.open(folder, None)?,
            Format::Pprof.open(&folder.join(SENT), self.keep)?,
        )))
    }
}

/// Ticks keep their phase, so a slow write makes one interval longer and not all later ones late.
fn next_tick(start: Instant, interval: Duration) -> Option<Instant> {
    let ticks = start.elapsed().as_nanos() / interval.as_nanos() + 1;
    let offset = u64::try_from(ticks * interval.as_nanos()).ok()?;
    start.checked_add(Duration::from_nanos(offset))
}

struct Intervals<'a> {
    spool: Spool,
    format: Format,
    options: &'a Every,
    key: Option<Key>,
    /// The sum of the intervals that could not be written yet.
    unsaved: Option<Profile>,
}

impl<'a> Intervals<'a> {
    fn open(options: &'a Every, folder: &Path, key: Option<Key>) -> Result<Self> {
        let format = options.format()?;
        let keep = options.keep.filter(|_| options.push.is_none());
        Ok(Self {
            spool: format.open(folder, keep)?,
            format,
            options,
            key,
            unsaved: None,
        })
    }

    fn save(&mut self, mut profile: Profile) -> Result<()> {
        for (key, value) in &self.options.label {
            profile.info.set(format!("{}{key}", info::LABEL), value);
        }
        let key = match self.format {
            Format::Fprof => self.key,
            Format::Pprof => Some(self.key.unwrap_or(Key::FunctionWithLines)),
        };
        if let Some(key) = key {
            profile = with_key(profile, key);
        }
        if let Some(earlier) = &self.unsaved {
            merge(&mut profile, earlier)?;
        }
        match self.write(&profile) {
            Ok(path) => {
                self.unsaved = None;
                for loss in caveats::losses(&profile.info) {
                    note(format_args!("{}: {loss}", path.display()));
                }
                Ok(())
            }
            Err(error) => {
                self.unsaved = Some(profile);
                Err(error)
            }
        }
    }

    fn write(&mut self, profile: &Profile) -> Result<PathBuf> {
        let started = Duration::from_nanos(profile.info.number(info::STARTED_NS).unwrap_or(0));
        let options = pprof::Options {
            key: self.key.unwrap_or_default(),
            notes: &caveats::losses(&profile.info),
            ..Default::default()
        };
        self.spool.add(started, |out: &mut Output| {
            Ok(match self.format {
                Format::Fprof => model::save(profile, out),
                Format::Pprof if self.options.all_paths => pprof::write(out, profile, options),
                Format::Pprof => pprof::write_fitted(out, profile, options),
            }?)
        })
    }

    fn finish(mut self, last: Profile) -> Result<()> {
        match (self.save(last), &self.unsaved) {
            (Err(error), Some(unsaved)) => {
                let rescued = rescue(unsaved).with_context(|| format!("{error:#}"))?;
                bail!("{error:#}; the rest is in {} instead", rescued.display())
            }
            (result, _) => result,
        }
    }
}
