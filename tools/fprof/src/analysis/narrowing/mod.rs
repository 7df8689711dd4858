// SPDX-License-Identifier: MIT

//! The part of a profile that a view is about. Every verb narrows in this one way.

mod idle;
mod kept;
mod sieve;

use super::calls::{Story, Typical};
use super::pattern::{find_functions, glob, matching, near_names};
use super::Shape;
use crate::model::{info, Labels, Profile, SymbolId, SymbolKind};
use anyhow::{bail, ensure, Result};
use sieve::Sieve;

/// What to leave out of a profile.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Narrowing {
    /// Only the paths through these functions: a name as reports show it, or a glob
    #[arg(long, value_name = "GLOB")]
    pub focus: Vec<String>,

    /// Count these functions as part of their callers
    #[arg(long, value_name = "GLOB")]
    pub hide: Vec<String>,

    /// Only the paths of these tasks
    #[arg(long, value_name = "GLOB")]
    pub task: Vec<String>,

    /// Leave out time off the CPU
    #[arg(long)]
    pub on_cpu: bool,

    /// Keep idle CPUs, and in a profile of the whole system the sleep of tasks that hardly ran
    #[arg(long)]
    pub idle: bool,
}

/// The symbols of a profile that can be asked for by name.
struct Names<'a> {
    profile: &'a Profile,
    labels: Labels,
    roots: Vec<SymbolId>,
    frames: Vec<SymbolId>,
}

impl<'a> Names<'a> {
    fn of(profile: &'a Profile) -> Self {
        let trees = profile
            .cpus
            .values()
            .flat_map(|cpu| [&cpu.calls, &cpu.samples]);
        let roots = trees
            .flat_map(|tree| tree.iter())
            .filter(|(_, node)| node.parent.is_none());
        let mut roots: Vec<_> = roots.map(|(_, node)| node.symbol).collect();
        roots.extend(profile.kept.iter().map(|call| call.task));
        roots.sort_unstable();
        roots.dedup();
        let used = profile.used_symbols();
        let frames = profile.symbols.iter();
        let frames =
            frames.filter(|(id, symbol)| used[id.index()] && symbol.kind != SymbolKind::Task);
        Self {
            profile,
            labels: Labels::new(&profile.symbols),
            roots,
            frames: frames.map(|(id, _)| id).collect(),
        }
    }

    fn tasks(&self, typed: &str) -> Vec<SymbolId> {
        let pattern = glob(typed.as_bytes());
        let is_named = |id: &SymbolId| {
            let names = [&self.profile.symbols[*id].name, &self.labels[*id]];
            names
                .iter()
                .any(|name| *name == typed || pattern.matches(name))
        };
        self.roots.iter().copied().filter(is_named).collect()
    }

    fn functions(&self, typed: &str) -> Vec<SymbolId> {
        matching(typed, &self.frames, &self.profile.symbols, &self.labels)
    }

    /// Returns, for each symbol, whether `find` gives it for any of `typed`, if there are such.
    fn chosen(
        &self,
        typed: &[String],
        find: fn(&Self, &str) -> Vec<SymbolId>,
    ) -> Option<Vec<bool>> {
        let mut chosen = vec![false; self.profile.symbols.iter().len()];
        for id in typed.iter().flat_map(|typed| find(self, typed)) {
            chosen[id.index()] = true;
        }
        (!typed.is_empty()).then_some(chosen)
    }
}

impl Narrowing {
    fn has_names(&self) -> bool {
        !(self.focus.is_empty() && self.hide.is_empty() && self.task.is_empty())
    }

    /// Fails if a profile of this kind cannot be narrowed so.
    pub fn check_kind(&self, profile: &Profile) -> Result<()> {
        if self.task.is_empty() && !self.on_cpu {
            return Ok(());
        }
        let all = profile.merged();
        let shape = Shape::new(&profile.info, &all);
        ensure!(
            self.task.is_empty() || shape.sampled || all.has_exact_paths(&profile.info),
            "--task needs call paths, which the profile lacks; record with -m graph, -m paths or -m sample"
        );
        ensure!(
            !self.on_cpu || !shape.timed || shape.off_cpu || shape.without_sleep,
            "--on-cpu needs the time off the CPU, which the profile lacks; make one with `fprof record`"
        );
        Ok(())
    }

    /// Fails if a task or a function that is to be kept is not in `profile`.
    pub fn check_names(&self, profile: &Profile) -> Result<()> {
        if !self.has_names() {
            return Ok(());
        }
        let names = Names::of(profile);
        if let Some(task) = self.task.iter().find(|task| names.tasks(task).is_empty()) {
            match near_names(task, names.roots.iter().map(|id| &names.labels[*id])) {
                Some(near) => bail!("the profile has no task '{task}'; it has {near}"),
                None => bail!("the profile has no task '{task}'; `fprof graph --idle --depth 1` lists its tasks"),
            }
        }
        find_functions(&self.focus, &names.frames, &profile.symbols, &names.labels).map(drop)
    }

    /// Narrows `profile`, and says in its info what that left out.
    pub fn apply(&self, profile: &mut Profile) {
        // Whoever names a task wants all of it.
        let busy_only = !self.idle && self.task.is_empty();
        let has_idle = busy_only && profile.symbols.iter().any(|(_, s)| s.is_idle_task());
        if has_idle {
            idle::lift_interrupts(profile);
        }
        let sleepers = (busy_only && !self.on_cpu).then(|| idle::sleepers(profile));
        let mut sieve = Sieve {
            without_idle: has_idle,
            sleepers: sleepers.filter(|sleepers| sleepers.contains(&true)),
            on_cpu: self.on_cpu,
            ..Sieve::default()
        };
        if self.has_names() {
            let names = Names::of(profile);
            sieve.tasks = names.chosen(&self.task, Names::tasks);
            sieve.focus = names.chosen(&self.focus, Names::functions);
            sieve.hidden = names.chosen(&self.hide, Names::functions);
        }

        let left_out = self.describe(&sieve);
        if !left_out.is_empty() {
            sieve.apply(profile);
            profile.info.set(info::LEFT_OUT, left_out.join("; "));
        }
    }

    /// The same, and takes the kept calls out as their stories.
    pub fn apply_with_stories(&self, profile: &mut Profile) -> Vec<Story> {
        // A call that has a function in focus is still compared with those that lack it.
        let unfocused = (!profile.kept.is_empty()).then(|| {
            let (mut whole, focus) = (profile.clone(), Vec::new());
            Self {
                focus,
                ..self.clone()
            }
            .apply(&mut whole);
            Typical::of(&whole)
        });
        self.apply(profile);
        let kept = std::mem::take(&mut profile.kept);
        Story::all(kept, &unfocused.unwrap_or_default())
    }

    fn describe(&self, sieve: &Sieve) -> Vec<String> {
        let named = |lead: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!("{lead} {}", names.join(", ")))
        };
        let hiding = match &sieve.hidden {
            Some(hidden) if hidden.contains(&true) => "the frames of",
            _ => "no frame, as none matches",
        };
        let idle = match (sieve.without_idle, sieve.sleepers.is_some()) {
            (true, true) => Some("idle CPUs, and the sleep of tasks that hardly ran"),
            (true, false) => Some("idle CPUs"),
            (false, true) => Some("the sleep of tasks that hardly ran"),
            (false, false) => None,
        };
        let parts = [
            named("all tasks but", &self.task),
            named("all paths but those through", &self.focus),
            named(hiding, &self.hide),
            self.on_cpu.then(|| "time off the CPU".into()),
            idle.map(|idle| format!("{idle} (see --idle)")),
        ];
        parts.into_iter().flatten().collect()
    }
}
