// SPDX-License-Identifier: MIT

//! One tree of a profile, with all that it takes to show it.

use super::{Precision, Shape};
use crate::model::{
    info, Info, Labels, Mode, Node, Profile, Setting, SymbolId, Symbols, Tree, Weight, ALL_CPUS,
};
use anyhow::{bail, ensure, Result};

/// Which of a profile's two trees a view wants.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Wanted {
    /// The exact calls, or the samples if there are only those.
    Calls,
    /// The one that says most about time: that with user frames, if both have the same time.
    Time,
    /// The samples.
    Samples,
}

impl From<Weight> for Wanted {
    fn from(weight: Weight) -> Self {
        match weight {
            Weight::Time => Self::Time,
            Weight::Calls => Self::Calls,
        }
    }
}

/// The call paths of all CPUs together.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The profile's info.
    pub info: Info,
    /// What the nodes refer to.
    pub symbols: Symbols,
    /// The names of those symbols.
    pub labels: Labels,
    /// The paths.
    pub tree: Tree,
    /// Whether they are samples, and not exact calls.
    pub sampled: bool,
    /// Whether each has its calls or samples in the place of its time.
    pub counted: bool,
    /// How their times were measured.
    pub precision: Precision,
}

impl Paths {
    /// Takes one tree of `profile`.
    pub fn new(mut profile: Profile, wanted: Wanted) -> Result<Self> {
        let (all, info) = (profile.take_merged(), &profile.info);
        let sampled = match wanted {
            Wanted::Samples => true,
            Wanted::Time if info.has_sampled_calls() => true,
            Wanted::Time if info.has_untimed_calls() && info.is_sampled() => true,
            _ => !all.has_exact_paths(info),
        };
        if sampled && !Shape::new(info, &all).sampled {
            match wanted {
                Wanted::Samples => {
                    bail!("the profile has no samples; record with -m sample or -F HZ")
                }
                _ => bail!(
                    "the profile has no call paths; record with -m graph, -m paths or -m sample"
                ),
            }
        }
        Ok(Self {
            precision: match sampled || info.has_sampled_calls() {
                true => Precision::of_samples(info, &all),
                false => Precision::of_calls(info),
            },
            tree: if sampled { all.samples } else { all.calls },
            sampled,
            ..Self::none(profile)
        })
    }

    /// Takes only the info and the symbols of `profile`.
    pub fn none(profile: Profile) -> Self {
        Self {
            labels: Labels::new(&profile.symbols),
            info: profile.info,
            symbols: profile.symbols,
            ..Self::default()
        }
    }

    /// Whether `profile` is of a kind that has call paths, exact or sampled.
    pub fn exist_in(profile: &Profile) -> bool {
        let all = profile.merged();
        all.has_exact_paths(&profile.info) || Shape::new(&profile.info, &all).sampled
    }

    /// Takes the records of `profile` as paths of one frame. Text has only total times to give.
    pub fn of_records(profile: Profile) -> Self {
        let tree = match profile.info.is_from_text() {
            true => profile.merged().flat_tree(|stats| stats.total),
            false => profile.merged().flat_tree(|stats| stats.self_time),
        };
        Self {
            tree,
            ..Self::none(profile)
        }
    }

    /// Returns a profile that has nothing but these paths.
    pub fn into_profile(self) -> Profile {
        let mut profile = Profile {
            info: self.info,
            symbols: self.symbols,
            ..Profile::default()
        };
        if self.sampled {
            profile.info.set(Setting::Mode, Mode::Sample);
            profile.cpu_mut(ALL_CPUS).samples = self.tree;
        } else {
            profile.info.set(Setting::SampleHz, 0);
            profile.cpu_mut(ALL_CPUS).calls = self.tree;
        }
        profile
    }

    /// Whether they have nothing but calls to be ranked by.
    pub fn are_untimed(&self) -> bool {
        !self.sampled && self.info.has_untimed_calls()
    }

    /// Returns the weight that was `asked` for, or else the one that says most.
    pub fn weight(&self, asked: Option<Weight>) -> Result<Weight> {
        ensure!(
            !self.are_untimed() || asked != Some(Weight::Time),
            "the paths have no times; leave out --weight, or record with -m graph"
        );
        Ok(asked.unwrap_or(match self.are_untimed() {
            true => Weight::Calls,
            false => Weight::Time,
        }))
    }

    /// Gives each path its calls for a time: only those of `functions`, if these were hooked.
    pub fn count_calls(&mut self, functions: &[SymbolId]) {
        let is_chosen = |symbol| functions.binary_search(&symbol).is_ok();
        let is_hooked = |(_, node): (_, &Node)| node.calls > 0 && is_chosen(node.symbol);
        let only_chosen = !self.sampled && self.tree.iter().any(is_hooked);
        let counts = self.symbols.iter().map(|(id, symbol)| match only_chosen {
            true => is_chosen(id),
            false => self.sampled || symbol.is_code(),
        });
        let counts: Vec<_> = counts.collect();
        let is_wait = self.tree.off_cpu(&self.symbols);
        self.tree.weigh(|id, node| {
            node.calls * u64::from(counts[node.symbol.index()] && !is_wait[id.index()])
        });
        (self.counted, self.precision) = (true, Precision::Exact);
    }

    /// Whether `weight` is nanoseconds here, and not a count of something.
    pub fn is_time(&self, weight: Weight) -> bool {
        weight == Weight::Time && self.info.get(info::UNIT).is_none()
    }
}
