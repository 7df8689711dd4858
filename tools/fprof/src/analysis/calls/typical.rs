// SPDX-License-Identifier: MIT

//! What all calls of a function did together, to hold a kept one against.

use crate::model::kept::{Call, Identity, Reason};
use crate::model::{Marker, Measurements, PartKind, Profile, Setting, Symbol, SymbolId, Tree};
use foldhash::{HashMap, HashSet};

/// The calls of a function or the waits of a kind, and the time in them but not in their callees.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub calls: f64,
    pub self_ns: f64,
}

impl Work {
    /// Returns that of each symbol in `tree`.
    pub fn in_paths(tree: &Tree) -> HashMap<SymbolId, Self> {
        let mut all = HashMap::<_, Self>::default();
        for (_, node) in tree.iter() {
            all.entry(node.symbol)
                .or_default()
                .add(node.calls, node.self_ns);
        }
        all
    }

    pub fn without(self, part: Self) -> Self {
        Self {
            calls: (self.calls - part.calls).max(0.0),
            self_ns: (self.self_ns - part.self_ns).max(0.0),
        }
    }

    fn add(&mut self, calls: u64, self_ns: u64) {
        self.calls += calls as f64;
        self.self_ns += self_ns as f64;
    }
}

/// Returns the call's events as paths.
pub(super) fn paths_of(call: &Call) -> Tree {
    let parents = call.parents();
    // A call whose return was not seen took as long as its callees.
    let mut callees_ns = vec![0u64; parents.len()];
    for (index, event) in call.events.iter().enumerate().rev() {
        if let Some(parent) = parents[index] {
            let ns = event.duration_ns.unwrap_or(callees_ns[index]);
            callees_ns[parent] = callees_ns[parent].saturating_add(ns);
        }
    }
    let (mut tree, mut ids) = (Tree::default(), Vec::with_capacity(parents.len()));
    for (index, event) in call.events.iter().enumerate() {
        let id = tree.child(parents[index].map(|parent| ids[parent]), event.symbol);
        let ns = event.duration_ns.unwrap_or(0);
        tree.count(id, 1, ns.saturating_sub(callees_ns[index]));
        ids.push(id);
    }
    tree
}

/// The outermost calls of one function.
#[derive(Clone, Debug, Default)]
pub(super) struct Sums {
    pub calls: u64,
    pub total_ns: u64,
    /// What ran within them, the function itself included.
    pub work: HashMap<SymbolId, Work>,
    /// The kept calls that are not among them.
    pub apart: HashSet<Identity>,
}

impl Sums {
    /// Takes `call` out, as long as those that stay are the majority.
    fn set_apart(&mut self, call: &Call) {
        if self.calls <= self.apart.len() as u64 + 2 || !self.apart.insert(call.identity()) {
            return;
        }
        self.calls -= 1;
        self.total_ns = self.total_ns.saturating_sub(call.duration_ns());
        for (symbol, own) in Work::in_paths(&paths_of(call)) {
            let work = self.work.entry(symbol).or_default();
            *work = work.without(own);
        }
    }
}

/// The calls that a kept one is compared with.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    /// How many there are.
    pub calls: u64,
    /// Their mean duration.
    pub duration_ns: u64,
}

/// The [`Sums`] of each function that has outermost calls.
#[derive(Clone, Debug, Default)]
pub struct Typical(pub(super) HashMap<SymbolId, Sums>);

impl Typical {
    /// Adds up `profile` without its slowest calls, a few of which can be most of the time.
    pub fn of(profile: &Profile) -> Self {
        let all = profile.merged();
        let mut typical = match all.has_exact_paths(&profile.info) {
            true => Self::of_paths(profile, &all),
            false => Self::of_records(profile, &all).unwrap_or_default(),
        };
        for call in profile.kept.iter().filter(|c| c.reason == Reason::Slowest) {
            if let Some(sums) = typical.0.get_mut(&call.own().symbol) {
                sums.set_apart(call);
            }
        }
        typical
    }

    fn of_paths(profile: &Profile, all: &Measurements) -> Self {
        let mut typical = Self::default();
        let mut outermost: Vec<Option<SymbolId>> = Vec::with_capacity(all.calls.len());
        let mut waits: Vec<Option<SymbolId>> = Vec::with_capacity(all.calls.len());
        for (_, node) in all.calls.iter() {
            // A kept call has a wait in one piece, without the causes that a tree has below it.
            let wait = node.parent.and_then(|parent| waits[parent.index()]);
            waits.push(
                wait.or(profile.symbols[node.symbol]
                    .is_off_cpu()
                    .then_some(node.symbol)),
            );
            let above = node.parent.and_then(|parent| outermost[parent.index()]);
            // Unwound frames have no calls.
            let is_call =
                node.calls > 0 && wait.is_none() && profile.symbols[node.symbol].is_code();
            let function = above.or(is_call.then_some(node.symbol));
            outermost.push(function);
            let Some(sums) = function.map(|function| typical.0.entry(function).or_default()) else {
                continue;
            };
            if above.is_none() {
                sums.calls = sums.calls.saturating_add(node.calls);
            }
            sums.total_ns = sums.total_ns.saturating_add(node.self_ns);
            let work = sums.work.entry(wait.unwrap_or(node.symbol)).or_default();
            work.add(node.calls * u64::from(wait.is_none()), node.self_ns);
        }
        typical
    }

    /// Records do not say who called them, which is known only if all are below one function.
    fn of_records(profile: &Profile, all: &Measurements) -> Option<Self> {
        let (symbols, below) = (&profile.symbols, profile.info.get(Setting::Below)?.trim());
        let mut records = all.records.iter();
        let (function, own) = records.find(|(id, _)| symbols[**id].name == below)?;
        let mut work = HashMap::<_, Work>::default();
        for (id, record) in &all.records {
            let whole = record.whole();
            work.entry(*id)
                .or_default()
                .add(whole.hits, whole.self_time);
        }
        if let Some(sleep) = symbols.find(&Symbol::marker(Marker::Sleep)) {
            let off_cpu_ns = own.parts[PartKind::OffCpu];
            work.entry(sleep).or_default().add(0, off_cpu_ns);
        }
        let sums = Sums {
            calls: own.stats.hits,
            total_ns: own.whole().total,
            work,
            apart: HashSet::default(),
        };
        Some(Self(HashMap::from_iter([(*function, sums)])))
    }
}
