// SPDX-License-Identifier: MIT

//! Keeping names from the profiled system mere text, wherever they end up.
//!
//! Any process can call itself `\x1b[2J` or `=1+1`. The model keeps such names as they are, and
//! whatever writes one passes it through the function here that suits the destination.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What flame graph tools take as the mark of a kernel frame.
pub const KERNEL_MARK: &str = "_[k]";

/// Nearly all text is like this, and needs no look at its characters.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Returns the terminal columns that printable `text` takes.
pub fn width(text: &str) -> usize {
    match text.is_ascii() {
        true => text.len(),
        false => text.width(),
    }
}

/// Whether `c` could move the cursor, reorder a line, end it, or make XML invalid.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn replace_active(text: &str, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if is_plain(text) || !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match is_active(c) {
            true => escaped += &escape(c),
            false => escaped.push(c),
        }
    }
    escaped.into()
}

/// One line that a terminal or an XML parser only shows: a newline becomes `\n`, ESC `\x1b`.
pub fn printable(text: &str) -> Cow<'_, str> {
    replace_active(text, |c| match u8::try_from(c) {
        Ok(byte) => byte.escape_ascii().to_string(),
        Err(_) => c.escape_unicode().to_string(),
    })
}

/// A cell that no spreadsheet takes for a formula.
pub fn spreadsheet_cell(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text,
    }
}

/// A quoted JSON string that decodes to exactly `text`, and is safe to print.
pub fn json_string(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    json_escaped(&quoted).into_owned()
}

fn json_escaped(text: &str) -> Cow<'_, str> {
    replace_active(text, |c| format!("\\u{:04x}", u32::from(c)))
}

/// Writes `value` on one line, with strings as [`json_string`] has them.
pub fn write_json(out: impl io::Write, value: &impl serde::Serialize) -> io::Result<()> {
    struct Printable;

    impl serde_json::ser::Formatter for Printable {
        fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
        where
            W: ?Sized + io::Write,
        {
            out.write_all(json_escaped(text).as_bytes())
        }
    }

    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Printable))?)
}

/// One frame of a folded stack, a format that has no quoting.
pub fn folded_frame(text: &str) -> String {
    let mut frame = printable(text).trim().replace(';', ":");
    // Readers would take `# x` for a comment, and the end of `worker 2` for a count.
    if frame.starts_with("# ") {
        frame.replace_range(1..2, "_");
    }
    if let Some(space) = frame.rfind(' ') {
        if frame[space + 1..]
            .chars()
            .all(|c| c.is_ascii_digit() || c == '.')
        {
            frame.replace_range(space..=space, "_");
        }
    }
    if frame.is_empty() {
        frame.push('_');
    }
    frame
}

/// Fits printable `text` into `width` terminal columns. Both of its ends tell it from others.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.len() <= width || text.width() <= width {
        return text.into();
    }
    let within = |mut room: usize| {
        move |c: &char| {
            room.checked_sub(c.width().unwrap_or(0))
                .map(|left| room = left)
                .is_some()
        }
    };
    let room = width.saturating_sub(1);
    let tail: Vec<_> = text.chars().rev().take_while(within(room / 3)).collect();
    let head = text.chars().take_while(within(room - room / 3));
    head.chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Joins printable `words` by `gap` into lines of `width` columns, or into one without a limit.
pub fn fill(
    words: impl Iterator<Item = impl AsRef<str>>,
    gap: &str,
    width: Option<usize>,
) -> Vec<String> {
    let limit = width.unwrap_or(usize::MAX);
    let (mut lines, mut used) = (Vec::<String>::new(), 0);
    for word in words {
        let word = shorten(word.as_ref(), limit);
        used += gap.len() + word.width();
        match lines.last_mut() {
            Some(line) if used <= limit => line.extend([gap, &word]),
            _ => {
                used = word.width();
                lines.push(word.into());
            }
        }
    }
    lines
}

/// Joins the words of a command so that a shell would split them the same way.
pub fn shell_words<'a>(words: impl IntoIterator<Item = Cow<'a, str>>) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let mut line = String::new();
    for word in words {
        let _ = match !word.is_empty() && word.chars().all(is_safe) {
            true => write!(line, "{word} "),
            false => write!(line, "'{}' ", word.replace('\'', r"'\''")),
        };
    }
    line.pop();
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(
            printable("a\n\x1b[2J\u{9b}\u{202e}é"),
            r"a\n\x1b[2J\x9b\u{202e}é"
        );
    }

    #[test]
    fn json_strings_decode_to_the_original() {
        let name = "\"a\n\x7f\u{9b}\u{202e}";
        let quoted = json_string(name);
        assert!(!quoted.contains(is_active));
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), name);
    }

    #[test]
    fn a_folded_frame_is_no_separator_count_or_comment() {
        assert_eq!(folded_frame("f<[u8; 4]>(x)"), "f<[u8: 4]>(x)");
        assert_eq!(folded_frame("pool worker 2"), "pool worker_2");
        assert_eq!(folded_frame("# x"), "#_x");
        assert_eq!(folded_frame(" "), "_");
    }

    #[test]
    fn shortening_counts_terminal_columns() {
        assert_eq!(shorten("関数関数", 8), "関数関数");
        assert_eq!(shorten("関数関数#2", 7), "関数…#2");
    }

    #[test]
    fn shell_words_are_quoted_only_where_needed() {
        let words = ["sh", "-c", "echo 'a b'", ""].map(Cow::from);
        assert_eq!(shell_words(words), r"sh -c 'echo '\''a b'\''' ''");
    }
}
