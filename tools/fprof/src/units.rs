// SPDX-License-Identifier: MIT

//! Numbers as people read them.
//!
//! They are written from integers, which is exact and fast enough for a million rows.

use std::fmt::{self, Write};
use std::time::{Duration, SystemTime};

/// Nanoseconds, shown with three significant digits: `812 ns`, `1.25 ms`, `48.0 s`.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub u64);

/// A number of events in as little room: `812`, `48,211`, `1.25 M`.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64);

/// A share, shown as `12.34%`.
#[derive(Clone, Copy, Debug)]
pub struct Percent {
    hundredths: u64,
}

/// A count, shown as `1,234,567`.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

/// Nanoseconds since 1970, shown as `2027-01-02T16:54:35.123456Z`.
#[derive(Clone, Copy, Debug)]
pub struct TimeOfDay(pub u64);

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.0);
        humantime::format_rfc3339_micros(time).fmt(f)
    }
}

impl Percent {
    /// The share that `part` has in `whole`, or 0 if that is empty.
    pub fn of(part: u64, whole: u64) -> Self {
        let hundredths = part as f64 * 1e4 / whole.max(1) as f64;
        Self {
            hundredths: hundredths.round() as u64,
        }
    }
}

/// Writes three significant digits, and one of `units`, which are a thousand apart.
fn scaled(value: u64, units: &[&str], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    // Each step gives up a decimal place, or moves on to the next unit.
    let (mut step, mut divisor, mut digits) = (0, 1, value);
    while digits >= 1000 && step < 3 * (units.len() - 1) {
        (step, divisor) = (step + 1, divisor * 10);
        digits = value.saturating_add(divisor / 2) / divisor;
    }
    Digits::new(units[step.div_ceil(3)])
        .number(digits, (3 - step % 3) % 3, false)
        .pad(f)
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        scaled(self.0, &[" ns", " us", " ms", " s"], f)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1_000_000 => Grouped(self.0).fmt(f),
            _ => scaled(self.0, &["", " k", " M", " G", " T"], f),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Digits::new("%").number(self.hundredths, 2, false).pad(f)
    }
}

impl fmt::Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Digits::new("").number(self.0, 0, true).pad(f)
    }
}

/// ASCII text that grows to the left, over a field of spaces.
struct Digits {
    bytes: [u8; Self::CAPACITY],
    start: usize,
}

impl Digits {
    const CAPACITY: usize = 32;

    fn new(suffix: &str) -> Self {
        let start = Self::CAPACITY - suffix.len();
        let mut bytes = [b' '; Self::CAPACITY];
        bytes[start..].copy_from_slice(suffix.as_bytes());
        Self { bytes, start }
    }

    fn push(&mut self, byte: u8) {
        self.start -= 1;
        self.bytes[self.start] = byte;
    }

    fn number(mut self, mut digits: u64, decimals: usize, grouped: bool) -> Self {
        let mut place = 0;
        while digits > 0 || place <= decimals {
            match place {
                0 => {}
                _ if place == decimals => self.push(b'.'),
                _ if grouped && place % 3 == 0 => self.push(b','),
                _ => {}
            }
            self.push(b'0' + (digits % 10) as u8);
            (digits, place) = (digits / 10, place + 1);
        }
        self
    }

    /// Writes the text, aligned to the right of the formatter's width.
    fn pad(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = f.width().unwrap_or(0);
        (Self::CAPACITY..width).try_for_each(|_| f.write_char(' '))?;
        let start = self.start.min(Self::CAPACITY.saturating_sub(width));
        f.write_str(std::str::from_utf8(&self.bytes[start..]).map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_three_digits_across_units() {
        let cases = [
            (0, "0 ns"),
            (999, "999 ns"),
            (1_000, "1.00 us"),
            (9_995, "10.0 us"),
            (999_499, "999 us"),
            (999_500, "1.00 ms"),
            (48_000_000_000, "48.0 s"),
            (86_400_000_000_000, "86400 s"),
            (u64::MAX, "18446744073 s"),
        ];
        for (ns, text) in cases {
            assert_eq!(Time(ns).to_string(), text);
        }
    }

    #[test]
    fn numbers_align_to_the_right() {
        assert_eq!(format!("{:7}", Percent::of(1, 2000)), "  0.05%");
        assert_eq!(format!("{:3}", Grouped(1_234_567)), "1,234,567");
        assert_eq!(Grouped(u64::MAX).to_string(), "18,446,744,073,709,551,615");
    }
}
