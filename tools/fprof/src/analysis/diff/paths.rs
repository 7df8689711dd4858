// SPDX-License-Identifier: MIT

//! The call paths of both profiles, laid over each other.

use super::estimate::{Estimate, Spread};
use super::side::Side;
use super::{Change, Comparison, Entry, Metric, Pair, Presence};
use crate::analysis::{Paths, Wanted};
use crate::model::{Labels, NodeId, Symbol, SymbolId, Symbols, Tree};
use anyhow::{ensure, Result};
use fprof_profile::site::Marker;

/// Far more than any unwinder gives. It keeps the size of a listing linear in its rows.
const LONGEST_PATH: usize = 1000;

/// What one profile has on one path.
#[derive(Clone, Copy, Default)]
struct Sums {
    hits: u64,
    self_ns: u64,
    total_ns: u64,
    /// The samples that pass through, in a sampled tree.
    total_hits: u64,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.hits = self.hits.saturating_add(other.hits);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.total_hits = self.total_hits.saturating_add(other.total_hits);
    }
}

/// Every path of either profile.
pub struct Overlay<'a> {
    /// The paths, with the later profile's counts and the earlier one's info, whose unit both share.
    pub paths: Paths,
    sides: Pair<&'a Side>,
    sums: Pair<Vec<Sums>>,
    truncated: SymbolId,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(
        sides: Pair<&'a Side>,
        symbols: &mut Symbols,
        wanted: Wanted,
    ) -> Result<Self> {
        let are_exact = sides.both(|side| side.all.has_exact_paths(&side.profile.info));
        let sampled = match wanted {
            Wanted::Calls if are_exact => false,
            Wanted::Time if are_exact => sides.both(|side| side.has_sampled_times()),
            _ => sides.both(|side| side.shape.sampled),
        };
        ensure!(
            sampled || are_exact,
            "the profiles do not both have call paths of one kind; \
             record both with -m graph, or both with -m sample"
        );
        let truncated = Symbol::marker(Marker::Truncated);
        let truncated = symbols.intern(truncated);

        let mut tree = Tree::default();
        let mut sums = sides.map(|side| match sampled {
            true => graft(&mut tree, &side.all.samples, &side.ids),
            false => graft(&mut tree, &side.all.calls, &side.ids),
        });
        sums.before.resize(tree.len(), Sums::default());
        let ids: Vec<_> = tree.iter().map(|(id, _)| id).collect();
        for (id, sums) in ids.into_iter().zip(&sums.after) {
            tree.count(id, sums.hits, sums.self_ns);
        }
        let paths = Paths {
            info: sides.before.profile.info.clone(),
            labels: Labels::new(symbols),
            symbols: symbols.clone(),
            tree,
            sampled,
            ..Paths::default()
        };
        Ok(Self {
            paths,
            sides,
            sums,
            truncated,
        })
    }

    /// Returns the time of a path and all below it, on the common scale.
    pub fn total_ns(&self, id: NodeId) -> Pair<u64> {
        self.sides.with(self.sums_of(id), |side, sums| {
            (sums.total_ns as f64 * side.scale).round() as u64
        })
    }

    /// Returns the metrics that paths have. Samples say nothing about the length of a call.
    pub fn metrics(&self) -> Vec<Metric> {
        let known =
            |metric: &Metric| metric.is_sum() || *metric == Metric::Avg && !self.paths.sampled;
        Metric::ALL.into_iter().filter(known).collect()
    }

    /// Compares the `count` paths of each kind that have the most of `metric` on either side.
    pub fn hottest(&self, metric: Metric, count: usize) -> Comparison {
        let mut whole = Pair::<Sums>::default();
        let mut sections = Presence::ALL.map(|_| Vec::new());
        for (id, presence) in self.ends() {
            let sums = self.sums_of(id);
            whole.before.add(sums.before);
            whole.after.add(sums.after);
            let heat = self.estimates(sums, metric);
            let heat = heat.map(|estimate| estimate.map_or(0.0, |estimate| estimate.value));
            sections[presence as usize].push((heat.before.max(heat.after), id));
        }

        let metrics = self.metrics();
        let change = |sums, metric| Change::new(self.estimates(sums, metric), None);
        let entry = |frames, sums| Entry::new(frames, &metrics, |metric| change(sums, metric));
        let (mut entries, mut left_out) = (Vec::new(), 0);
        for mut section in sections {
            left_out += section.len().saturating_sub(count);
            keep_hottest(&mut section, count);
            let chosen = section.into_iter().map(|(_, id)| id);
            entries.extend(chosen.map(|id| entry(self.frames(id), self.sums_of(id))));
        }
        let whole = whole.map(|sums| Sums {
            total_ns: sums.self_ns,
            total_hits: sums.hits,
            ..sums
        });
        Comparison {
            whole: entry(Vec::new(), whole),
            entries,
            metrics,
            metric,
            left_out,
        }
    }

    /// Returns the nodes at which calls or samples end. A wait is no call.
    fn ends(&self) -> impl Iterator<Item = (NodeId, Presence)> + '_ {
        let Paths { tree, symbols, .. } = &self.paths;
        let waits = tree.off_cpu(symbols);
        tree.iter().filter_map(move |(id, _)| {
            let sums = self.sums_of(id);
            let is_end =
                !sums.both(|sums| sums.hits == 0 && sums.self_ns == 0) && !waits[id.index()];
            let presence = Presence::of(sums.map(|sums| sums.hits > 0 || sums.total_ns > 0));
            Some((id, presence.filter(|_| is_end)?))
        })
    }

    fn sums_of(&self, id: NodeId) -> Pair<Sums> {
        self.sums.as_ref().map(|sums| sums[id.index()])
    }

    fn estimates(&self, sums: Pair<Sums>, metric: Metric) -> Pair<Option<Estimate>> {
        let sampled = self.paths.sampled;
        self.sides.with(sums, |side, sums| {
            let (value, samples, scale) = match metric {
                Metric::Hits if sampled => return Some(side.sampled_hits(sums.hits)),
                Metric::Hits => (sums.hits, 0, side.scale),
                Metric::Total => (sums.total_ns, sums.total_hits, side.scale),
                Metric::SelfTime => (sums.self_ns, sums.hits, side.scale),
                Metric::Avg => (sums.total_ns.checked_div(sums.hits)?, 0, 1.0),
                Metric::P50 | Metric::P90 | Metric::P99 => return None,
            };
            let spread = match sampled {
                true => Spread::sampled(samples, side.period),
                false => Spread::Unknown,
            };
            let value = value as f64;
            Some(Estimate { value, spread }.scaled(scale))
        })
    }

    fn frames(&self, end: NodeId) -> Vec<SymbolId> {
        let tree = &self.paths.tree;
        let mut upwards = std::iter::successors(Some(end), |id| tree[*id].parent);
        let nearest = upwards.by_ref().take(LONGEST_PATH);
        let mut frames: Vec<_> = nearest.map(|id| tree[id].symbol).collect();
        frames.extend(upwards.next().map(|_| self.truncated));
        frames.reverse();
        frames
    }
}

/// Adds the paths of `own` to `joint`, and returns their sums for each node of that.
fn graft(joint: &mut Tree, own: &Tree, ids: &[SymbolId]) -> Vec<Sums> {
    let (times, hits) = (own.totals(|n| n.self_ns), own.totals(|n| n.calls));
    let mut places: Vec<NodeId> = Vec::with_capacity(own.len());
    for (_, node) in own.iter() {
        let parent = node.parent.map(|parent| places[parent.index()]);
        places.push(joint.child(parent, ids[node.symbol.index()]));
    }
    let mut sums = vec![Sums::default(); joint.len()];
    for ((id, node), place) in own.iter().zip(places) {
        sums[place.index()].add(Sums {
            hits: node.calls,
            self_ns: node.self_ns,
            total_ns: times[id.index()],
            total_hits: hits[id.index()],
        });
    }
    sums
}

fn keep_hottest(paths: &mut Vec<(f64, NodeId)>, count: usize) {
    let order = |a: &(f64, NodeId), b: &(f64, NodeId)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if count < paths.len() {
        paths.select_nth_unstable_by(count, order);
        paths.truncate(count);
    }
    paths.sort_unstable_by(order);
}
