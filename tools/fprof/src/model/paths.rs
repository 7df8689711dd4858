// SPDX-License-Identifier: MIT

//! One tree of a profile, with all that it takes to show it.

use super::{Info, Labels, Profile, Shape, Symbols, Tree};
use anyhow::{bail, Result};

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
}

impl Paths {
    /// Takes the exact paths of `profile`, or its samples if it has only those or on request.
    pub fn new(mut profile: Profile, samples_wanted: bool) -> Result<Self> {
        let all = profile.take_merged();
        let sampled = samples_wanted || !all.has_exact_paths(&profile.info);
        match (
            samples_wanted,
            sampled && !Shape::new(&profile.info, &all).sampled,
        ) {
            (true, true) => bail!("the profile has no samples; record with -m sample or -F HZ"),
            (false, true) => {
                bail!("the profile has no call paths; record with -m graph or -m sample")
            }
            (_, false) => Ok(Self {
                tree: if sampled { all.samples } else { all.calls },
                sampled,
                ..Self::none(profile)
            }),
        }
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
}
