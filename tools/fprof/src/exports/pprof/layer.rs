// SPDX-License-Identifier: MIT

//! Which sample types a profile has, and the paths under each.

use crate::analysis::Shape;
use crate::model::{info, Info, Measurements, Node, Symbols, Tree, Weight};
use std::borrow::Cow;

pub const CPU: &str = "cpu";
pub const TIME: &str = "time";
pub const NANOSECONDS: &str = "nanoseconds";
const COUNT: &str = "count";

/// A sample type: its name, its unit, and what it takes of a node.
pub type Type = (String, &'static str, Weight);

/// Call paths, and the sample types that their weights go under.
pub struct Layer<'a> {
    pub tree: Cow<'a, Tree>,
    pub types: Vec<Type>,
}

impl<'a> Layer<'a> {
    fn new<const N: usize>(tree: Cow<'a, Tree>, types: [Type; N]) -> Self {
        let types = types.into();
        Self { tree, types }
    }

    /// Counts its samples.
    pub fn samples(&self) -> usize {
        self.tree.iter().filter(|(_, node)| is_sample(node)).count()
    }

    /// Counts the frames of all its samples.
    pub fn frames(&self) -> u64 {
        let ends = self.tree.totals(|node| is_sample(node).into());
        ends.into_iter().sum()
    }
}

/// Whether the path to `node` has a weight of its own.
pub fn is_sample(node: &Node) -> bool {
    node.calls > 0 || node.self_ns > 0
}

/// Returns all that a profile has. The last layer is what pprof shows first.
pub fn layers<'a>(info: &Info, symbols: &Symbols, all: &'a Measurements) -> Vec<Layer<'a>> {
    let shape = Shape::new(info, all);
    let calls = |name: &str| (name.into(), COUNT, Weight::Calls);
    let time = |name: &str| (name.into(), NANOSECONDS, Weight::Time);
    let totals = || Cow::Owned(all.flat_tree(|stats| stats.total));
    let own = || Cow::Owned(all.flat_tree(|stats| stats.self_time));

    // pprof adds up only files with the same types, so those must not depend on what was seen.
    if info.has_sampled_calls() {
        return vec![
            Layer::new(Cow::Borrowed(&all.calls), [calls("calls")]),
            Layer::new(Cow::Borrowed(&all.samples), [calls("samples"), time(TIME)]),
        ];
    }
    let mut layers = if info.has_untimed_calls() {
        vec![Layer::new(Cow::Borrowed(&all.calls), [calls("calls")])]
    } else if all.has_exact_paths(info) {
        let paths = Cow::Borrowed(&all.calls);
        vec![Layer::new(paths, [calls("calls"), time(TIME)])]
    } else if shape.detailed {
        vec![
            Layer::new(totals(), [time("total")]),
            Layer::new(own(), [calls("calls"), time(TIME)]),
        ]
    } else if shape.timed {
        vec![Layer::new(totals(), [calls("calls"), time("total")])]
    } else {
        Vec::from_iter(shape.counted.then(|| Layer::new(own(), [calls("calls")])))
    };
    if shape.sampled {
        // Imported times without a rate may as well have been spent asleep.
        let mut frames = all.samples.iter().map(|(_, node)| &symbols[node.symbol]);
        let is_on_cpu = info.sample_hz().is_some() && !frames.any(|frame| frame.is_off_cpu());
        let weight = match info.get(info::UNIT) {
            None if is_on_cpu => time(CPU),
            None if layers.is_empty() => time(TIME),
            None => time("sampled_time"),
            Some(info::UNKNOWN_UNIT) => ("weight".into(), COUNT, Weight::Time),
            Some(event) => (type_name(event), COUNT, Weight::Time),
        };
        let samples = Layer::new(Cow::Borrowed(&all.samples), [calls("samples"), weight]);
        layers.insert(if shape.timed { 0 } else { layers.len() }, samples);
    }
    layers
}

/// Stores make a type part of a metric's name: they refuse `-`, and split at `:`.
fn type_name(event: &str) -> String {
    let name = event.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    match name.trim_matches('_') {
        name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => name.into(),
        name => format!("event_{name}"),
    }
}
