// SPDX-License-Identifier: MIT

//! What a kept call did that the other calls of its function did not.

use super::typical::{paths_of, Typical, Usual, Work};
use crate::analysis::Outline;
use crate::model::kept::Call;
use crate::model::{NodeId, SymbolId, Weight};
use std::cmp::Reverse;

const MOST_FINDINGS: usize = 5;
/// A finding explains at least this share of the call's extra time.
const LEAST_SHARE: f64 = 0.05;
/// A function is unusual in a call that has this many times its usual calls.
const UNUSUAL: f64 = 2.0;
/// Fewer calls from one place are no loop worth a line.
const FEWEST_ROUNDS: u64 = 10;

/// Time that a call spent beyond what the others do.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The function that it is about, and then the callees that have most of its time.
    pub path: Vec<SymbolId>,
    /// The caller of that function, unless it is the kept call.
    pub caller: Option<SymbolId>,
    /// Whether the function ran more often than usual, and did not just take longer itself.
    pub is_extra_work: bool,
    /// Whether what seems its own time has that of the callees which had no room.
    pub has_lost_callees: bool,
    /// How often it ran in this call.
    pub calls: u64,
    /// How often it does in the others, on average.
    pub usual_calls: f64,
    /// The time.
    pub extra_ns: u64,
}

/// Returns the other calls of its function, if there are any, and how `call` differs from them.
pub(super) fn compare(call: &Call, typical: &Typical) -> Option<(Usual, Vec<Finding>)> {
    let sums = typical.0.get(&call.own().symbol)?;
    let is_among_them = !sums.apart.contains(&call.identity());
    let others = sums.calls.checked_sub(is_among_them.into());
    let others = others.filter(|others| *others > 0)?;
    let own_ns = call.duration_ns() * u64::from(is_among_them);
    let usual = Usual {
        calls: others,
        duration_ns: sums.total_ns.saturating_sub(own_ns) / others,
    };

    let tree = paths_of(call);
    let own = Work::in_paths(&tree);
    let mean = |symbol: SymbolId| {
        let mut sum = sums.work.get(&symbol).copied().unwrap_or_default();
        if is_among_them {
            sum = sum.without(own[&symbol]);
        }
        Work {
            calls: sum.calls / others as f64,
            self_ns: sum.self_ns / others as f64,
        }
    };
    // A function's extra time is shared among the paths that it has in this call.
    let extra = tree.iter().map(|(_, node)| {
        let share = 1.0 - mean(node.symbol).self_ns / own[&node.symbol].self_ns.max(1.0);
        (node.self_ns as f64 * share) as u64
    });
    let extra: Vec<_> = extra.collect();
    let extra_below = tree.sum_up(extra.clone());
    let least_ns = (extra_below[0] as f64 * LEAST_SHARE) as u64;

    let is_unusual = |symbol| own[&symbol].calls >= UNUSUAL * mean(symbol).calls;
    let within_unusual = tree.within(|node| node.parent.is_some() && is_unusual(node.symbol));
    let mut places = Vec::new();
    for (id, node) in tree.iter() {
        let at = id.index();
        match node.parent.map(|parent| within_unusual[parent.index()]) {
            Some(true) => {}
            _ if within_unusual[at] => places.push((Reverse(extra_below[at]), id)),
            _ => places.push((Reverse(extra[at]), id)),
        }
    }
    // The rounds of a loop explain its own time, however cheap the calls in them are.
    let loops = places.iter().map(|(_, id)| *id);
    let loops =
        loops.filter(|id| within_unusual[id.index()] && mean(tree[*id].symbol).calls >= 1.0);
    let longest_loop = loops.max_by_key(|id| (tree[*id].calls, extra_below[id.index()]));
    let longest_loop = longest_loop.filter(|id| tree[*id].calls >= FEWEST_ROUNDS);
    places.retain(|(Reverse(ns), id)| *ns > least_ns || Some(*id) == longest_loop);
    places.sort_unstable();

    let mut last_path = Vec::new();
    for event in call.events.iter().filter(|_| call.lost > 0) {
        last_path.truncate(event.depth as usize);
        last_path.push(event.symbol);
    }
    let outline = Outline::new(&tree, Weight::Time);
    let finding = |(Reverse(extra_ns), id): (_, NodeId)| {
        let (node, is_extra_work) = (&tree[id], within_unusual[id.index()]);
        let main_callee = |id: &NodeId| {
            let heaviest = outline.children(Some(*id)).first().copied();
            let is_main = |callee: &NodeId| outline.total(*callee) > outline.total(*id) / 2;
            heaviest.filter(|callee| is_extra_work && is_main(callee))
        };
        let path = std::iter::successors(Some(id), main_callee);
        Finding {
            path: path.map(|id| tree[id].symbol).collect(),
            caller: node.parent.map(|parent| tree[parent].symbol),
            is_extra_work,
            has_lost_callees: !is_extra_work && last_path.contains(&node.symbol),
            calls: own[&node.symbol].calls as u64,
            usual_calls: mean(node.symbol).calls,
            extra_ns,
        }
    };
    let findings = places.into_iter().take(MOST_FINDINGS).map(finding);
    Some((usual, findings.collect()))
}
