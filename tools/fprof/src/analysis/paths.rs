// SPDX-License-Identifier: MIT

//! One tree of a profile, with all that it takes to show it.

use super::{Precision, Shape};
use crate::model::{info, Info, Labels, Mode, Profile, Setting, Symbols, Tree, Weight, ALL_CPUS};
use anyhow::{bail, Result};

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

    /// Whether `weight` is nanoseconds here, and not a count of something.
    pub fn is_time(&self, weight: Weight) -> bool {
        weight == Weight::Time && self.info.get(info::UNIT).is_none()
    }
}
