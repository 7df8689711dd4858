// SPDX-License-Identifier: MIT

//! Taking paths out of both trees, and their calls out of the records.

use crate::model::{Marker, Measurements, Node, NodeId, Profile, Symbol, Symbols, Tree};

/// A narrowing, with its names resolved to a flag for each symbol.
#[derive(Default)]
pub(super) struct Sieve {
    pub tasks: Option<Vec<bool>>,
    pub focus: Option<Vec<bool>>,
    pub hidden: Option<Vec<bool>>,
    /// The tasks whose sleep goes.
    pub sleepers: Option<Vec<bool>>,
    pub without_idle: bool,
    pub on_cpu: bool,
}

impl Sieve {
    pub fn apply(&self, profile: &mut Profile) {
        let symbols = &profile.symbols;
        profile.kept.retain(|call| self.admits(call));
        for call in &mut profile.kept {
            self.narrow(call, symbols);
        }
        let has_calls = profile
            .cpus
            .values()
            .any(|cpu| cpu.has_exact_paths(&profile.info));
        for cpu in profile.cpus.values_mut() {
            let (calls, samples) = (
                self.kept(&cpu.calls, symbols),
                self.kept(&cpu.samples, symbols),
            );
            match has_calls {
                true => self.follow_paths(cpu, &calls, symbols),
                false => self.pick_records(cpu),
            }
            cpu.calls = cpu.calls.paths_to(|id| calls[id.index()]);
            cpu.samples = cpu.samples.paths_to(|id| samples[id.index()]);
            if let Some(hidden) = &self.hidden {
                cpu.records.retain(|id, _| !hidden[id.index()]);
                cpu.calls = without_frames(&cpu.calls, hidden, false);
                cpu.samples = without_frames(&cpu.samples, hidden, true);
            }
        }
    }

    /// Returns, for each node, whether its own counts stay.
    fn kept(&self, tree: &Tree, symbols: &Symbols) -> Vec<bool> {
        let mut kept = vec![true; tree.len()];
        let mut require = |flags: Vec<bool>, wanted: bool| {
            kept.iter_mut()
                .zip(flags)
                .for_each(|(kept, flag)| *kept &= flag == wanted);
        };
        let below_root = |roots: &[bool]| {
            tree.within(|node| node.parent.is_none() && roots[node.symbol.index()])
        };

        if let Some(tasks) = &self.tasks {
            require(below_root(tasks), true);
        }
        if let Some(focus) = &self.focus {
            require(tree.within(|node| focus[node.symbol.index()]), true);
        }
        if let Some(hidden) = &self.hidden {
            // A wait cannot become part of its caller, whose self time is on the CPU.
            let is_hidden_wait =
                |node: &Node| hidden[node.symbol.index()] && symbols[node.symbol].is_off_cpu();
            require(tree.within(is_hidden_wait), false);
        }
        if let Some(sleepers) = &self.sleepers {
            let sleep = symbols.find(&Symbol::marker(Marker::Sleep));
            let asleep = tree.within(|node| Some(node.symbol) == sleep).into_iter();
            require(
                asleep
                    .zip(below_root(sleepers))
                    .map(|(a, b)| a && b)
                    .collect(),
                false,
            );
        }
        if self.without_idle {
            require(tree.idle(symbols), false);
        }
        if self.on_cpu {
            require(tree.off_cpu(symbols), false);
        }
        kept
    }

    /// Leaves the records the calls that the call tree keeps.
    fn follow_paths(&self, cpu: &mut Measurements, kept: &[bool], symbols: &Symbols) {
        #[derive(Clone, Copy, Default)]
        struct Fate {
            kept: u64,
            dropped: u64,
            is_touched: bool,
        }

        let tree = &cpu.calls;
        let dropped = tree
            .iter()
            .map(|(id, node)| u64::from(!kept[id.index()] && node.has_weight()));
        let dropped_below = tree.sum_up(dropped.collect());
        let mut fates = vec![Fate::default(); symbols.iter().len()];
        for (id, node) in tree.iter() {
            let fate = &mut fates[node.symbol.index()];
            let calls = if kept[id.index()] {
                &mut fate.kept
            } else {
                &mut fate.dropped
            };
            *calls = calls.saturating_add(node.calls);
            fate.is_touched |= dropped_below[id.index()] > 0;
        }

        // A call that is on no path, as one that is open or was lost, is of no particular task.
        let by_path = self.tasks.is_some() || self.focus.is_some();
        cpu.records.retain(|id, record| {
            let (fate, stats) = (fates[id.index()], &mut record.stats);
            stats.hits = if by_path {
                fate.kept
            } else {
                stats.hits.saturating_sub(fate.dropped)
            };
            // Leaving out what is idle is the default, and must not cost the user any percentiles.
            if fate.is_touched && (by_path || self.on_cpu) {
                record.make_partial();
            }
            record.stats.hits > 0
        });
    }

    /// Without paths, a record cannot say who called it.
    fn pick_records(&self, cpu: &mut Measurements) {
        cpu.records.retain(|id, record| {
            if self.on_cpu {
                record.keep_on_cpu();
            }
            self.tasks.is_none() && self.focus.as_ref().is_none_or(|focus| focus[id.index()])
        });
    }
}

/// Gives the time and the callees of `hidden` frames to their callers, and their samples too.
fn without_frames(tree: &Tree, hidden: &[bool], is_sampled: bool) -> Tree {
    let mut shown = Tree::default();
    let mut ids: Vec<NodeId> = Vec::with_capacity(tree.len());
    for (_, node) in tree.iter() {
        let parent = node.parent.map(|parent| ids[parent.index()]);
        let (id, calls) = match parent.filter(|_| hidden[node.symbol.index()]) {
            Some(caller) => (caller, if is_sampled { node.calls } else { 0 }),
            None => (shown.child(parent, node.symbol), node.calls),
        };
        shown.absorb(id, &Node { calls, ..*node });
        ids.push(id);
    }
    shown
}
