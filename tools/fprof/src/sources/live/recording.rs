// SPDX-License-Identifier: MIT

//! A [`Session`] together with all that can end it: its command, a deadline, and signals.

use super::{workload::Workload, Plan, Session, Signals};
use crate::model::{Mode, Profile};
use crate::output::note;
use anyhow::Result;
use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// How often to look whether processes that are not our children still exist.
const WATCH_PERIOD: Duration = Duration::from_millis(250);
/// How long a command gets to react to a signal.
const GRACE: Duration = Duration::from_secs(2);

/// Why [`Recording::wait`] returned.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Event {
    /// The time that it was given has come.
    Tick,
    /// It is time to [`Recording::finish`].
    End,
}

/// A recording that is going on.
pub struct Recording {
    session: Session,
    workload: Option<Workload>,
    signals: Signals,
    /// Without a command, the recording ends when all of these have.
    watched: Vec<Watched>,
    started: Instant,
    deadline: Option<Instant>,
}

impl Recording {
    /// Starts the run, and then the command.
    pub fn start(plan: &Plan) -> Result<Self> {
        // Forking first keeps the claim and the signal handlers from the child.
        let hold = |(program, arguments): (&OsString, _)| Workload::hold(program, arguments, plan);
        let mut workload = plan.command.split_first().map(hold).transpose()?;
        let child = workload
            .as_ref()
            .filter(|_| plan.follow_command)
            .map(Workload::pid);

        let signals = Signals::catch()?;
        let session = Session::start(plan, child)?;
        let started = Instant::now();
        workload.as_mut().map(Workload::release).transpose()?;
        Ok(Self {
            session,
            watched: if workload.is_some() {
                Vec::new()
            } else {
                let processes = plan.settings.pids.iter().copied().map(Watched::Process);
                let threads = plan.settings.threads.iter().copied().map(Watched::Thread);
                processes.chain(threads).collect()
            },
            workload,
            signals,
            started,
            deadline: plan
                .duration
                .and_then(|duration| started.checked_add(duration)),
        })
    }

    /// Returns the mode of the run.
    pub fn mode(&self) -> Mode {
        self.session.mode()
    }

    /// Returns when the run started.
    pub fn started(&self) -> Instant {
        self.started
    }

    /// Sleeps until `tick`, if any, or until the recording should end.
    pub fn wait(&mut self, tick: Option<Instant>) -> Event {
        loop {
            let now = Instant::now();
            if self.is_over(now) {
                return Event::End;
            } else if tick.is_some_and(|tick| tick <= now) {
                return Event::Tick;
            }
            let watch = (!self.watched.is_empty()).then(|| now + WATCH_PERIOD);
            self.signals
                .sleep_until([tick, self.deadline, watch].into_iter().flatten().min());
        }
    }

    /// See [`Session::rotate`].
    pub fn rotate(&mut self) -> Result<Profile> {
        self.session.rotate()
    }

    /// Stops the run, hands the last profile to `keep`, and returns the command's exit status.
    ///
    /// A command that is still running gets SIGTERM. If the deadline did that, it has not failed.
    pub fn finish(mut self, keep: impl FnOnce(Profile) -> Result<()>) -> Result<ExitCode> {
        let cut_short = self
            .workload
            .as_mut()
            .is_some_and(|command| command.status().is_none());
        let kept = self.session.stop(keep);
        let Some(mut workload) = self.workload else {
            return kept.map(|()| ExitCode::SUCCESS);
        };

        workload.terminate();
        let give_up = Instant::now() + GRACE;
        while workload.status().is_none() && Instant::now() < give_up {
            self.signals.sleep_until(Some(give_up));
        }
        if workload.status().is_none() {
            note(format_args!(
                "the command is still running as process {}",
                workload.pid()
            ));
        } else if !cut_short {
            workload.note_survivors();
        }
        let timed_out = cut_short && !self.signals.stop_requested();
        kept.map(|()| workload.status().filter(|_| !timed_out).unwrap_or(0).into())
    }

    fn is_over(&mut self, now: Instant) -> bool {
        self.signals.stop_requested()
            || self.deadline.is_some_and(|deadline| deadline <= now)
            || self
                .workload
                .as_mut()
                .is_some_and(|command| command.status().is_some())
            || (!self.watched.is_empty() && !self.watched.iter().any(Watched::is_running))
    }
}

enum Watched {
    Process(u32),
    Thread(u32),
}

impl Watched {
    /// Whether it is or has a thread that is not a zombie.
    fn is_running(&self) -> bool {
        let (Self::Process(id) | Self::Thread(id)) = self;
        let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let has_others = matches!(self, Self::Process(_)) && !status.contains("\nThreads:\t1\n");
        !status.is_empty() && (has_others || !status.contains("\nState:\tZ"))
    }
}
