// SPDX-License-Identifier: MIT

//! Stacks that come with one number each, whose meaning is settled after the last.

use super::{is_digits, Options, Unit, NS_PER_SECOND};
use crate::model::{info, NodeId, Profile, Setting, Symbol, SymbolId, ALL_CPUS};
use anyhow::{ensure, Context, Result};

/// Weights are added up in billionths.
const ONE: u128 = 1_000_000_000;
const DECIMALS: usize = 9;
/// The units that weights without one are saved in, of which the first exact one is taken.
const PARTS: [(u128, &str); 4] = [
    (ONE, info::UNKNOWN_UNIT),
    (1_000_000, "thousandths"),
    (1_000, "millionths"),
    (1, "billionths"),
];
const TOO_LARGE: &str = "the weight does not fit in 64 bits; scale the weights down";

/// A number of 0 or more.
#[derive(Clone, Copy)]
pub(super) struct Amount(u128);

impl Amount {
    /// Reads `12`, `12.5` or `1.25e+01`, as awk writes large numbers.
    pub fn parse(word: &str) -> Result<Self> {
        let bad = || format!("'{word}' is no weight; write a number of 0 or more, such as 1234");
        let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, ""));
        ensure!(is_decimal(mantissa), bad());
        if mantissa.len() < word.len() {
            ensure!(exponent.parse::<i16>().is_ok(), bad());
            let number = word.parse().ok().filter(|n: &f64| n.is_finite());
            return Self::parse(&format!("{:.DECIMALS$}", number.context(TOO_LARGE)?));
        }
        let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
        let whole: u64 = whole.parse().ok().context(TOO_LARGE)?;
        let fraction = match fraction {
            "" => 0.0,
            digits => format!("0.{digits}").parse::<f64>()? * ONE as f64,
        };
        Ok(Self(u128::from(whole) * ONE + fraction.round() as u128))
    }
}

/// Whether `word` is digits, with or without a fraction.
pub(super) fn is_decimal(word: &str) -> bool {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    is_digits(whole) && (fraction.is_empty() || is_digits(fraction))
}

#[derive(Default)]
pub(super) struct Tally {
    profile: Profile,
    /// The weight of each node.
    weights: Vec<u128>,
}

impl Tally {
    pub fn intern(&mut self, symbol: Symbol) -> SymbolId {
        self.profile.symbols.intern(symbol)
    }

    /// Adds to the end of `path`, which starts at its root.
    pub fn add(&mut self, path: impl IntoIterator<Item = SymbolId>, weight: Amount) {
        let tree = &mut self.profile.cpu_mut(ALL_CPUS).samples;
        if let Some(end) = tree.descend(path) {
            self.weights.resize(tree.len(), 0);
            self.weights[end.index()] += weight.0;
        }
    }

    /// Returns the profile, with weights that mean what `options` say.
    pub fn finish(mut self, options: &Options) -> Result<Profile> {
        let is_exact = |part: u128| self.weights.iter().all(|weight| weight % part == 0);
        let info = &mut self.profile.info;
        info.set(info::HOOK, info::FOLDED_HOOK);
        let (factor, divisor) = match (options.unit, options.sample_hz) {
            (Some(Unit::Ns), _) => (1, ONE),
            (Some(Unit::Us), _) => (1_000, ONE),
            (Some(Unit::Ms), _) => (1_000_000, ONE),
            (Some(Unit::S), _) => (1_000_000_000, ONE),
            (None, Some(hz)) => {
                info.set(Setting::SampleHz, hz);
                ((NS_PER_SECOND / f64::from(hz)).round() as u128, ONE)
            }
            (None, None) => {
                let [coarse @ .., finest] = PARTS;
                let exact = coarse.into_iter().find(|(part, _)| is_exact(*part));
                let (part, unit) = exact.unwrap_or(finest);
                info.set(info::UNIT, unit);
                (1, part)
            }
        };
        let counts_samples = options.unit.is_none() && is_exact(ONE);

        let tree = &mut self.profile.cpu_mut(ALL_CPUS).samples;
        let ids: Vec<NodeId> = tree.iter().map(|(id, _)| id).collect();
        for (id, weight) in ids.into_iter().zip(self.weights).filter(|(_, w)| *w > 0) {
            let ns = weight.saturating_mul(factor).saturating_add(divisor / 2) / divisor;
            let samples = if counts_samples { weight / ONE } else { 0 };
            tree.count(id, samples as u64, ns.try_into().ok().context(TOO_LARGE)?);
        }
        Ok(self.profile)
    }
}
