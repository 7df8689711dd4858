// SPDX-License-Identifier: MIT

//! One line of `trace_stat` text.

use crate::model::{Record, Stats};
use crate::sources::mail::unquoted;

/// A row of a table.
pub struct Row<'a> {
    pub name: &'a str,
    pub module: &'a str,
    pub stats: Stats,
    pub timed: bool,
}

/// Where a line's words begin and end.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub indented: bool,
    pub width: usize,
}

pub enum Line<'a> {
    Heading {
        timed: bool,
    },
    /// The dashes below a heading.
    Rule,
    Row(Row<'a>),
    /// It begins like a row, or has times like one, and is none.
    Broken {
        timed: bool,
    },
    Empty,
    Other,
}

impl<'a> Line<'a> {
    /// Parses `text`, and also returns the CPU if `grep` put a file's name before it.
    pub fn parse(text: &'a str) -> (Option<u32>, Extent, Self) {
        let text = unquoted(text);
        let prefixed = (!text.starts_with(' '))
            .then(|| text.split_once(':'))
            .flatten();
        let prefixed = prefixed.and_then(|(file, rest)| Some((announced_cpu(file)?, rest)));
        let (cpu, text) = prefixed.map_or((None, text), |(cpu, rest)| (Some(cpu), rest));
        let indented = text.starts_with(char::is_whitespace);
        // The first is much faster, and the second knows the spaces that mail and browsers put in.
        let line = match text.is_ascii() {
            true => Self::from_words(text.split_ascii_whitespace(), indented),
            false => Self::from_words(text.split_whitespace(), indented),
        };
        let width = text.trim_ascii().len();
        (cpu, Extent { indented, width }, line)
    }

    fn from_words(words: impl Iterator<Item = &'a str> + Clone, indented: bool) -> Self {
        let mut rest = words.clone();
        match (rest.next(), rest.next()) {
            (Some("Function"), Some("Hit")) => Self::Heading {
                timed: rest.next().is_some(),
            },
            (None, _) => Self::Empty,
            (Some(first), _) if first.starts_with("---") => Self::Rule,
            (_, second) => match row(words.clone()) {
                Some(row) => Self::Row(row),
                None if words.filter(|word| *word == "us").count() > 1 => {
                    Self::Broken { timed: true }
                }
                None if indented && second.is_some_and(starts_with_digit) => {
                    Self::Broken { timed: false }
                }
                None => Self::Other,
            },
        }
    }
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

/// Finds N in `# cat trace_stat/functionN` or `==> functionN <==`, if there is only one.
pub fn announced_cpu(text: &str) -> Option<u32> {
    let mut numbers = text.split("function").skip(1).filter_map(|rest| {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = rest[..rest.len() - after.len()].parse().ok();
        number.filter(|_| !after.starts_with(['*', '?', '[']))
    });
    numbers.next().filter(|_| numbers.next().is_none())
}

fn row<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Row<'a>> {
    let (name, second) = (words.next()?, words.next()?);
    let (module, hits) = match second.strip_prefix('[') {
        Some(module) => (module.strip_suffix(']')?, words.next()?),
        None => ("", second),
    };
    let hits = hits.parse().ok()?;

    let (mut times, mut columns) = ([0; 3], 0);
    while let Some(number) = words.next() {
        words.next().filter(|unit| *unit == "us")?;
        *times.get_mut(columns)? = thousandths(number)?;
        columns += 1;
    }
    let stats = match columns {
        0 => Stats::untimed(hits),
        1 => return None,
        // Kernels before 2.6.35 have no s^2.
        _ => timed(
            hits,
            times[0].try_into().ok()?,
            times[1].try_into().ok()?,
            (columns == 3).then_some(times[2]),
        ),
    };
    Some(Row {
        name,
        module,
        stats,
        timed: columns > 0,
    })
}

/// Reads `12`, `12.`, `12.3` or `12.345`.
fn thousandths(number: &str) -> Option<u128> {
    let (mut value, mut decimals) = (0u128, None);
    // 35 digits and three more zeros cannot overflow.
    for byte in Some(number)
        .filter(|n| n.len() <= 35 && starts_with_digit(n))?
        .bytes()
    {
        match (byte, decimals) {
            (b'.', None) => decimals = Some(0),
            (b'0'..=b'9', _) => {
                value = value * 10 + u128::from(byte - b'0');
                decimals = decimals.map(|decimals: usize| decimals + 1);
            }
            _ => return None,
        }
    }
    Some(value * [1000, 100, 10, 1].get(decimals.unwrap_or(0))?)
}

/// Recovers the sums behind a row. `variance` is in thousandths of a square microsecond.
fn timed(hits: u64, total: u64, average: u64, variance: Option<u128>) -> Stats {
    // The module's hits include running calls and its average does not. Both times are cut to
    // seven digits, so only a larger difference than that can explain means anything.
    let over_all_hits = total / hits.max(1);
    let finished = match average > over_all_hits.saturating_add(1 + average / 100_000) {
        true => ((total as f64 / average as f64).round() as u64)
            .max(1)
            .min(hits),
        false => hits,
    };
    let if_all_equal = u128::from(total).pow(2) / u128::from(finished.max(1));
    let scale = 1000 * u128::from(finished.saturating_sub(1));
    let deviations = variance.or((scale == 0).then_some(0));
    let squares = deviations.map(|v| if_all_equal.saturating_add(v.saturating_mul(scale)));
    // The squares are largest if one call took all of the time. A kernel whose sum of squares has
    // overflowed prints more than that.
    let most = u128::from(total).pow(2);
    let squares = squares.filter(|squares| *squares <= most.saturating_add(most / 10_000));
    Stats {
        finished,
        total,
        squares: squares.unwrap_or(Record::UNKNOWN_SQUARES),
        ..Stats::untimed(hits)
    }
}
