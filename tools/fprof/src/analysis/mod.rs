// SPDX-License-Identifier: MIT

//! What follows from profiles: flat summaries, views of call paths, sums and differences.

mod below;
mod call_graph;
pub mod calls;
pub mod diff;
mod explorer;
mod frames;
mod key;
mod narrowing;
mod order;
mod outline;
mod paths;
mod pattern;
mod precision;
mod report;
mod row;
mod settle;
mod shape;
mod sum;
mod summary;
mod tally;

pub use call_graph::{CallGraph, Flow};
pub use explorer::{Amounts, Branch, Direction, Explorer, Step, Top, Visit};
pub use frames::{with_key, without_inlined, without_rare_addresses};
pub use key::Key;
pub use narrowing::Narrowing;
pub use order::sorted;
pub use outline::{percent_of, Outline};
pub use paths::{Paths, Wanted};
pub use pattern::{copies_of, find_functions, near_names, selects, Pattern};
pub use precision::{Basis, Precision};
pub use report::Report;
pub use row::{Row, Sampled, Times};
pub use settle::settle;
pub use shape::{Field, Shape};
pub use sum::merge;
pub use summary::{Grouping, Groups, Summary};
