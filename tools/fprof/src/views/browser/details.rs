// SPDX-License-Identifier: MIT

//! The page about one function: its numbers, callers, callees and histogram.

use super::page::{identity, Item, Listing};
use super::Data;
use crate::analysis::Direction;
use crate::model::{Symbol, SymbolId};
use crate::units::{Grouped, Percent};
use crate::views::marks::{with_open, Marked};
use crate::views::name::full_name;
use crate::views::{details, histogram};

pub fn list(data: &Data, symbol: &Symbol, width: usize) -> Listing {
    let id = data.paths().symbols.find(symbol);
    let row = data.summary.rows.iter().find(|row| Some(row.symbol) == id);
    let mut sections: Vec<Vec<Item>> = Vec::new();
    if let Some(row) = row {
        let numbers = details::numbers(
            data.shape,
            row,
            data.summary.sampled_ns,
            data.style,
            Some(width),
        );
        sections.push(numbers.into_iter().map(Item::from).collect());
        if !row.record.histogram.is_empty() {
            let bars = histogram::lines(&row.record.histogram, Some(width));
            sections.push(bars.into_iter().map(Item::from).collect());
        }
    }
    if let Some(id) = id {
        sections.push(neighbours(data, id, Direction::Callers, "Callers"));
        sections.push(neighbours(data, id, Direction::Callees, "Callees"));
    }

    let sections = sections.into_iter().filter(|section| !section.is_empty());
    let mut items: Vec<_> = sections
        .flat_map(|section| section.into_iter().chain([Item::default()]))
        .collect();
    if items.pop().is_none() {
        items.push(String::from("It did not run in this interval.").into());
    }
    let label = data.label(symbol);
    Listing {
        heading: full_name(symbol, &label, data.shape.sampled),
        title: format!("details of {label}"),
        items,
    }
}

fn neighbours(data: &Data, id: SymbolId, direction: Direction, title: &str) -> Vec<Item> {
    let (explorer, paths) = (&data.explorer, data.paths());
    let Some(top) = explorer
        .focus(&[id], direction)
        .branches
        .pop()
        .filter(|top| !explorer.is_leaf(top))
    else {
        return Vec::new();
    };
    let calls = if paths.sampled { "Samples" } else { "Calls" };
    let heading = format!("{:>7}  {:>7}  {calls:>11}  {title}", "Share", "Total");
    let items = explorer.below(&top).into_iter().map(|branch| {
        let (symbol, amounts) = (&paths.symbols[branch.symbol], branch.amounts);
        let name = full_name(symbol, &paths.labels[branch.symbol], paths.sampled);
        let share = Percent::of(amounts.total_ns, top.amounts.total_ns);
        let are_calls = !paths.sampled && symbol.is_code();
        let name = with_open(name, if are_calls { amounts.open } else { 0 });
        Item {
            text: format!(
                "{share:7} {:8}  {:11}  {name}",
                Marked::of_branch(paths, amounts, are_calls)[0],
                Grouped(amounts.calls)
            ),
            symbol: Some(branch.symbol),
            identity: identity(direction as u64, symbol),
            depth: 0,
        }
    });
    [heading.into()].into_iter().chain(items).collect()
}
