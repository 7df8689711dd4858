// SPDX-License-Identifier: MIT

//! A profile in memory, whatever it came from, and its file format.

mod errno;
mod histogram;
pub mod info;
pub mod kept;
mod kept_format;
mod labels;
mod load;
mod measurements;
mod profile;
mod record;
mod save;
mod symbol;
mod tree;

pub use errno::Errno;
pub use fprof_profile::snapshot::{PartKind, SymbolKind, NO_CPU as ALL_CPUS};
pub use fprof_profile::{mode::Mode, setting::Setting};
pub use fprof_profile::{site::Marker, stats::Stats};
pub use histogram::Histogram;
pub use info::Info;
pub use labels::Labels;
pub use load::{load, load_with};
pub use measurements::Measurements;
pub use profile::{Cpus, Profile};
pub use record::{Parts, Record};
pub use save::save;
pub use symbol::{demangle, Category, Symbol, SymbolId, Symbols};
pub use tree::{Node, NodeId, Tree, Weight};
