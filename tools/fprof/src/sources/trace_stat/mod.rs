// SPDX-License-Identifier: MIT

//! Saved `trace_stat/function*` text, from the module or from the kernel's profiler.
//!
//! People save it with whatever surrounds it, so lines that are plainly no rows are passed over.
//! A line that looks like a row and cannot be read is an error, since skipping it would be a lie.

mod layout;
mod line;

use crate::model::{
    info, Cpus, Measurements, Mode, Profile, Setting, Symbol, SymbolId, SymbolKind,
};
use crate::output::note;
use crate::text::shorten;
use anyhow::{bail, ensure, Context, Result};
use foldhash::{fast::RandomState, HashMap};
use indexmap::IndexMap;
use layout::Layout;
use line::{Line, Row};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

/// Returns N for a file called `functionN`, with any extension.
pub fn cpu_of_file(path: &Path) -> Option<u32> {
    path.file_stem()?
        .to_str()?
        .strip_prefix("function")?
        .parse()
        .ok()
}

/// Whether `start`, the beginning of some file, has a table's heading or a row with times.
pub fn is_table(start: &[u8]) -> bool {
    lines(&decode(start)).any(|(_, line)| match Line::parse(line).2 {
        Line::Heading { .. } => true,
        Line::Row(row) => row.timed,
        _ => false,
    })
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = (1..).zip(text.split('\n'));
    numbered.flat_map(|(number, line)| {
        line.trim_end_matches('\r')
            .split('\r')
            .map(move |part| (number, part))
    })
}

/// What is known about the rows of one name.
#[derive(Default)]
struct Name {
    /// A function for each row that one table has had under the name.
    functions: Vec<SymbolId>,
    /// The last table that had the name, and how often so far.
    seen: (usize, usize),
}

/// The table that rows are being read for.
#[derive(Clone, Copy)]
struct Table {
    cpu: u32,
    timed: bool,
}

/// Collects tables into a profile.
pub struct Tables {
    cpus: Cpus,
    /// Its symbols are numbered as twins, whether or not a second one turns up.
    profile: Profile,
    names: IndexMap<String, Name, RandomState>,
    /// For each CPU, which names it has had.
    had: BTreeMap<u32, Vec<bool>>,
    tables: usize,
    next_cpu: u32,
    timed: bool,
}

impl Tables {
    /// Starts with no tables.
    pub fn new(cpus: Cpus) -> Self {
        Self {
            cpus,
            profile: Profile::default(),
            names: IndexMap::default(),
            had: BTreeMap::new(),
            tables: 0,
            next_cpu: 0,
            timed: false,
        }
    }

    /// Adds the tables of the file at `path`.
    pub fn read(&mut self, bytes: &[u8], path: &Path) -> Result<()> {
        let mut announced = cpu_of_file(path);
        let mut table: Option<Table> = None;
        let mut layout = Layout::default();
        for (number, text) in lines(&decode(bytes)) {
            let (prefix, extent, line) = Line::parse(text);
            let in_timed_table = table.is_some_and(|table| table.timed);
            match line {
                Line::Heading { timed } => {
                    table = Some(self.begin(prefix.or(announced.take()), timed));
                    layout = Layout::below(extent);
                }
                Line::Row(row) if !row.timed && (table.is_none() || in_timed_table) => {
                    if extent.indented && in_timed_table {
                        bad_row(number, text)?;
                    }
                }
                Line::Row(row) if row.timed || layout.takes(extent) => {
                    // `grep` and `sort` leave rows without their heading.
                    let current = table
                        .filter(|table| prefix.is_none_or(|cpu| cpu == table.cpu))
                        .unwrap_or_else(|| self.begin(prefix.or(announced.take()), row.timed));
                    let added = self.add(current.cpu, &row);
                    added.with_context(|| format!("line {number}"))?;
                    table = Some(current);
                }
                Line::Row(_) => note(format_args!(
                    "{}: line {number} is outside the table, and was passed over: `{}`",
                    path.display(),
                    shorten(text.trim(), 100)
                )),
                Line::Broken { timed } if timed || table.is_some() => bad_row(number, text)?,
                Line::Rule => {}
                Line::Empty => layout.skip_empty_line(),
                Line::Broken { .. } | Line::Other => {
                    layout.interrupt();
                    announced = line::announced_cpu(text).or(announced);
                    // A command that prints all tables starts with the first CPU again.
                    if text.contains("function*") {
                        self.next_cpu = 0;
                    }
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, cpu: Option<u32>, timed: bool) -> Table {
        if cpu.is_none() {
            self.profile.info.set(info::CPUS_GUESSED, 1);
        }
        let cpu = cpu.unwrap_or(self.next_cpu);
        self.next_cpu = cpu.saturating_add(1);
        self.tables += 1;
        Table { cpu, timed }
    }

    fn add(&mut self, cpu: u32, row: &Row<'_>) -> Result<()> {
        let key = match row.module {
            "" => Cow::from(row.name),
            module => format!("{} {module}", row.name).into(),
        };
        let index = self.names.get_index_of(&*key);
        let index = index.unwrap_or_else(|| self.names.insert_full(key.into(), Name::default()).0);
        let name = &mut self.names[index];

        let earlier = if name.seen.0 == self.tables {
            name.seen.1
        } else {
            0
        };
        let had = self.had.entry(cpu).or_default();
        had.resize(had.len().max(index + 1), false);
        ensure!(
            !std::mem::replace(&mut had[index], true) || earlier > 0,
            "CPU {cpu} has {} twice, so these are the tables of two runs; keep each run in a file \
             or a folder of its own, for `fprof diff` or `fprof merge`",
            row.name
        );
        name.seen = (self.tables, earlier + 1);
        if earlier == name.functions.len() {
            name.functions.push(self.profile.symbols.intern(Symbol {
                module: row.module.into(),
                twin: earlier as u32 + 1,
                ..Symbol::new(SymbolKind::Function, row.name)
            }));
        }
        let measurements = self.profile.cpu_mut(self.cpus.slot(cpu));
        measurements
            .record_mut(name.functions[earlier])
            .stats
            .merge(&row.stats);
        self.timed |= row.timed;
        Ok(())
    }

    /// Returns the profile of all tables.
    pub fn finish(self) -> Profile {
        let mut profile = Profile {
            info: self.profile.info,
            ..Profile::default()
        };
        profile.info.set(
            Setting::Mode,
            if self.timed { Mode::Time } else { Mode::Count },
        );
        profile.info.set(info::HOOK, info::TEXT_HOOK);

        let mut ids = HashMap::default();
        for Name { functions, .. } in self.names.values() {
            for id in functions {
                let mut symbol = self.profile.symbols[*id].clone();
                if functions.len() == 1 {
                    symbol.twin = 0;
                }
                ids.insert(*id, profile.symbols.intern(symbol));
            }
        }
        let renumber = |(cpu, numbered): (u32, Measurements)| {
            let mut measurements = Measurements::default();
            measurements.add(&numbered, |id| ids[&id]);
            (cpu, measurements)
        };
        profile.cpus = BTreeMap::from_iter(self.profile.cpus.into_iter().map(renumber));
        profile
    }
}

fn bad_row(number: usize, text: &str) -> Result<()> {
    bail!(
        "line {number} is not a whole row of a trace_stat table: `{}`; mend or remove it",
        shorten(text.trim(), 100)
    )
}
