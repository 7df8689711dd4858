// SPDX-License-Identifier: MIT

//! Text that has been through a reply or a `cat` of several files.

/// Returns `line` without a byte order mark and without the `> ` of any number of replies.
pub fn unquoted(line: &str) -> &str {
    let mut line = line.trim_start_matches('\u{feff}');
    while line.starts_with('>') {
        let rest = line.trim_start_matches('>');
        line = match rest.strip_prefix(' ') {
            Some(rest) => rest,
            None if rest.is_empty() || rest.starts_with('\t') => rest,
            None => break,
        };
    }
    line
}
