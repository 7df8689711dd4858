// SPDX-License-Identifier: MIT

//! Rows of named values as CSV or JSON.

use crate::text::{json_string, spreadsheet_cell};
use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

/// One value of a row.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    /// A name.
    Text(Cow<'a, str>),
    /// A whole number. Most cells are such, and so need no string.
    Count(u64),
    /// Any other number or a boolean, which both formats spell alike.
    Plain(String),
    /// An empty field, or `null`.
    Missing,
}

impl Cell<'_> {
    /// A whole number, if there is one.
    pub fn count(value: Option<u64>) -> Self {
        value.map_or(Self::Missing, Self::Count)
    }

    /// A finite number or a boolean, if there is one.
    pub fn plain(value: Option<impl ToString>) -> Self {
        value.map_or(Self::Missing, |value| Self::Plain(value.to_string()))
    }
}

/// Writes a heading and a line per row.
pub fn write_csv<'a>(
    out: impl Write,
    names: &[String],
    rows: impl Iterator<Item = Vec<Cell<'a>>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(names).map_err(into_io)?;
    let (mut record, mut digits) = (csv::StringRecord::new(), String::new());
    for row in rows {
        record.clear();
        for cell in &row {
            match cell {
                Cell::Text(text) => record.push_field(&spreadsheet_cell(text)),
                Cell::Count(count) => {
                    digits.clear();
                    let _ = write!(digits, "{count}");
                    record.push_field(&digits);
                }
                Cell::Plain(text) => record.push_field(text),
                Cell::Missing => record.push_field(""),
            }
        }
        let written = writer.write_byte_record(record.as_byte_record());
        written.map_err(into_io)?;
    }
    writer.flush()
}

/// The crate's own conversion would hide a broken pipe.
fn into_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// Writes an array with an object per row, each on its own line.
pub fn write_json<'a>(
    mut out: impl Write,
    names: &[String],
    rows: impl Iterator<Item = Vec<Cell<'a>>>,
) -> io::Result<()> {
    let leads = ["\n  {"].into_iter().chain(std::iter::repeat(", "));
    let key = |(lead, name): (_, &String)| format!("{lead}{}: ", json_string(name));
    let keys: Vec<_> = leads.zip(names).map(key).collect();
    let mut line = String::new();
    write!(out, "[")?;
    for row in rows {
        for (key, cell) in keys.iter().zip(&row) {
            line.push_str(key);
            match cell {
                Cell::Text(text) => line.push_str(&json_string(text)),
                Cell::Count(count) => _ = write!(line, "{count}"),
                Cell::Plain(text) => line.push_str(text),
                Cell::Missing => line.push_str("null"),
            }
        }
        line.push('}');
        out.write_all(line.as_bytes())?;
        line.replace_range(.., ",");
    }
    writeln!(out, "\n]")
}
