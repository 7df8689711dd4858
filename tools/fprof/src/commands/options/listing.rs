// SPDX-License-Identifier: MIT

//! Results that are rows: as a table for people, or as data.

use super::Destination;
use crate::exports::rows::{self, Cell};
use crate::output::{note, Output, Screen};
use crate::views::caveats;
use anyhow::Result;
use std::io;

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Format {
    /// Aligned columns in readable units
    Table,
    /// Comma-separated values, in nanoseconds
    Csv,
    /// An array with an object per row, in nanoseconds
    Json,
}

#[derive(clap::Args)]
pub struct Listing {
    /// How to write the rows
    #[arg(long, value_enum, default_value = "table")]
    format: Format,

    #[command(flatten)]
    pub destination: Destination,
}

impl Listing {
    /// Writes `caveats` and a `table`, or else the named `cells`, with the caveats as notes.
    pub fn write<'a>(
        &self,
        caveats: &[String],
        (names, cells): (Vec<String>, impl Iterator<Item = Vec<Cell<'a>>>),
        table: impl FnOnce(&mut Output, Screen) -> io::Result<()>,
    ) -> Result<()> {
        self.destination.write(|out| {
            let screen = out.screen();
            match self.format {
                Format::Table => caveats::write(&mut *out, caveats, screen)?,
                Format::Csv | Format::Json => caveats.iter().for_each(note),
            }
            Ok(match self.format {
                Format::Table => table(out, screen),
                Format::Csv => rows::write_csv(out, &names, cells),
                Format::Json => rows::write_json(out, &names, cells),
            }?)
        })
    }
}
