// SPDX-License-Identifier: MIT

//! Interactive flame graphs in SVG.

use super::folded::Stack;
use crate::analysis::{percent_of, Outline, Paths};
use crate::model::{Category, NodeId, Symbol, Tree, Weight};
use crate::text::{folded_frame, printable, KERNEL_MARK};
use anyhow::{ensure, Result};
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, Direction, Options, TextTruncateDirection};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::io::Write;

/// Browsers crawl beyond this many frames.
const MOST_FRAMES: usize = 30_000;
/// inferno takes each path as text, which is quadratic in the depth.
const MOST_PATH_BYTES: usize = 24 << 20;

/// A reversed graph has up to a frame for each frame of each path, so narrower ones are left blank.
const LEAST_REVERSED_PERCENT: f64 = 0.02;

/// What the colours mean.
pub const LEGEND: &str = "orange: kernel, green: user, blue: off the CPU";

/// A suffix that inferno does not show. It keeps namesakes of different kinds apart.
fn mark(symbol: &Symbol) -> &'static str {
    match symbol.category() {
        Category::Kernel => KERNEL_MARK,
        Category::User => "_[j]",
        Category::OffCpu => "_[w]",
        Category::Other => "_[i]",
    }
}

/// Neighbours differ a little, and a function has the same colour in every graph.
fn color(category: Category, frame: &str) -> Color {
    let shift = (foldhash::quality::FixedState::default().hash_one(frame) % 60) as u8;
    let (r, g, b) = match category {
        Category::Kernel => (245, 125 + shift, 45 + shift / 2),
        Category::User => (100 + shift, 195 + shift / 2, 95),
        Category::OffCpu => (110 + shift / 2, 160 + shift / 2, 250),
        Category::Other => (175 + shift / 2, 175 + shift / 2, 175 + shift / 2),
    };
    Color { r, g, b }
}

/// Returns each symbol's frame, in the form that inferno takes.
pub fn frames(paths: &Paths) -> Vec<String> {
    let frame = |(id, symbol)| folded_frame(&paths.labels[id]) + mark(symbol);
    paths.symbols.iter().map(frame).collect()
}

/// As many of the widest nodes of a tree as a picture can hold.
pub struct Selection {
    drawn: Vec<bool>,
    /// The nodes that have weight, and were too many.
    pub left_out: usize,
}

impl Selection {
    /// Chooses by the weights in `outline`. `frames` has the text of each symbol.
    pub fn new(tree: &Tree, outline: &Outline, frames: &[String]) -> Self {
        Self::at_least(1, tree, outline, frames)
    }

    /// The same, among the nodes that weigh at least `least`, which is above 0.
    fn at_least(least: u64, tree: &Tree, outline: &Outline, frames: &[String]) -> Self {
        let candidates = |parent, path_bytes| {
            let children = outline.children(parent).iter().take(MOST_FRAMES);
            let visible = children.filter(|id| outline.total(**id) >= least);
            visible.map(move |id| (outline.total(*id), Reverse(path_bytes), *id))
        };
        let mut heap: BinaryHeap<_> = candidates(None, 0).collect();
        let (mut drawn, mut count, mut bytes) = (vec![false; tree.len()], 0, 0);
        while count < MOST_FRAMES && bytes < MOST_PATH_BYTES {
            let Some((_, Reverse(above), id)) = heap.pop() else {
                break;
            };
            let path_bytes = above + frames[tree[id].symbol.index()].len() + 1;
            drawn[id.index()] = true;
            (count, bytes) = (count + 1, bytes + path_bytes);
            heap.extend(candidates(Some(id), path_bytes));
        }
        let left_out = tree
            .iter()
            .filter(|(id, _)| outline.total(*id) >= least)
            .count()
            - count;
        Self { drawn, left_out }
    }

    /// Returns a line for each chosen node: its path, and what `weights` says about it.
    pub fn lines(
        &self,
        tree: &Tree,
        outline: &Outline,
        frames: &[String],
        weights: impl Fn(NodeId) -> String,
    ) -> Vec<String> {
        let mut stack = Stack::default();
        let chosen = outline.walk().filter(|(_, id)| self.drawn[id.index()]);
        let line = |(depth, id): (usize, NodeId)| {
            format!(
                "{} {}",
                stack.visit(depth, &frames[tree[id].symbol.index()]),
                weights(id)
            )
        };
        chosen.map(line).collect()
    }

    /// Returns the part of a node's `total` that is not in a chosen child.
    pub fn own(&self, outline: &Outline, id: NodeId, total: impl Fn(NodeId) -> u64) -> u64 {
        let chosen = outline
            .children(Some(id))
            .iter()
            .filter(|child| self.drawn[child.index()]);
        chosen.fold(total(id), |rest, child| rest.saturating_sub(total(*child)))
    }
}

/// Returns the options that all our flame graphs share.
pub fn options<'a>(title: &str, subtitle: &str, unit: &str) -> Options<'a> {
    let mut options = Options::default();
    options.title = printable(title).into();
    options.subtitle = Some(printable(subtitle).into());
    options.count_name = unit.into();
    options.min_width = 0.0;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options
}

/// How to draw some paths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Picture<'a> {
    /// What a frame's width stands for.
    pub weight: Weight,
    /// Narrower frames are part of their callers.
    pub min_percent: f64,
    /// Whether paths start from their last frame, with callers on top of their callees.
    pub reversed: bool,
    /// Whether the graph hangs from the top.
    pub icicle: bool,
    /// The heading.
    pub title: &'a str,
    /// The line below it.
    pub subtitle: &'a str,
}

/// Draws `paths`, and returns how many more had to be drawn as part of their callers.
pub fn write(out: impl Write, paths: &Paths, picture: Picture<'_>) -> Result<usize> {
    let Picture {
        weight,
        title,
        subtitle,
        ..
    } = picture;
    let (tree, frames) = (&paths.tree, frames(paths));
    let outline = Outline::new(tree, weight);
    ensure!(
        outline.whole() > 0,
        "the profile has nothing to draw; record longer, or widen -f"
    );
    ensure!(
        outline.whole() < u64::MAX,
        "the profile's times are too large to be real"
    );

    let least = match picture.reversed {
        true => 1,
        false => percent_of(outline.whole(), picture.min_percent).max(1),
    };
    let selection = Selection::at_least(least, tree, &outline, &frames);
    ensure!(
        selection.drawn.contains(&true),
        "no frame is wide enough; lower --min-percent"
    );
    let own = |id| {
        selection
            .own(&outline, id, |id| outline.total(id))
            .to_string()
    };
    let lines = selection.lines(tree, &outline, &frames, own);

    let mut palette = PaletteMap::default();
    for (_, node) in tree.iter().filter(|(id, _)| selection.drawn[id.index()]) {
        let frame = &frames[node.symbol.index()];
        palette.insert(frame, color(paths.symbols[node.symbol].category(), frame));
    }
    // inferno's own root has no name.
    palette.insert("", color(Category::Other, ""));

    let unit = match (weight, paths.sampled) {
        (Weight::Time, _) => paths.info.unit(),
        (Weight::Calls, false) => "calls",
        (Weight::Calls, true) => "samples",
    };
    let mut options = options(title, subtitle, unit);
    if picture.reversed {
        options.reverse_stack_order = true;
        options.min_width = picture.min_percent.max(LEAST_REVERSED_PERCENT);
    }
    if picture.icicle {
        options.direction = Direction::Inverted;
    }
    options.palette_map = Some(&mut palette);
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?;
    Ok(selection.left_out)
}
