// SPDX-License-Identifier: MIT

//! Bytes as lines of text, however they were saved.

use crate::sources::mail::unquoted;
use anyhow::{bail, ensure, Result};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

/// Input without line ends need never end.
const LONGEST_LINE: u64 = 64 << 20;

pub(super) struct Lines<R> {
    text: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// Lines that have been read, and not handed out.
    ahead: VecDeque<String>,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(input);
        Self {
            text: BufReader::new(text),
            ahead: VecDeque::new(),
        }
    }

    /// Returns up to `count` lines, which will be read again.
    pub fn peek(&mut self, count: usize) -> Result<Vec<String>> {
        let (mut lines, mut line) = (Vec::new(), String::new());
        while lines.len() < count && self.read(&mut line)? {
            lines.push(line.clone());
        }
        for line in lines.iter().rev() {
            self.ahead.push_front(line.clone());
        }
        Ok(lines)
    }

    /// Puts the next line into `line`, without its end. After the last, that is left empty.
    pub fn read(&mut self, line: &mut String) -> Result<bool> {
        if let Some(waiting) = self.ahead.pop_front() {
            *line = waiting;
            return Ok(true);
        }
        line.clear();
        let length = self.text.by_ref().take(LONGEST_LINE).read_line(line)?;
        refuse_binary(line)?;
        ensure!(
            (length as u64) < LONGEST_LINE,
            "a line is longer than 64 MiB; check that this is the right file"
        );
        line.truncate(line.trim_end_matches(['\n', '\r']).len());
        if !line.is_ascii() {
            // Mail and browsers keep padding that way.
            *line = line.replace('\u{a0}', " ");
        }
        if line.contains('\r') || line.starts_with(['>', '\u{feff}']) {
            let parts = line.split('\r').map(|part| unquoted(part).to_owned());
            self.ahead.extend(parts);
            return self.read(line);
        }
        Ok(length > 0)
    }
}

fn refuse_binary(line: &str) -> Result<()> {
    if line.starts_with("PERFILE2") {
        bail!("this is perf's binary file; use `perf script -i FILE | fprof import -o OUT`");
    } else if line == "\u{fffd}FPROF\r\n" {
        bail!("this is an fprof profile already; give it to `fprof report`");
    } else if line.contains('\0') {
        bail!("this is not text; if it is compressed, unpack it first");
    }
    Ok(())
}
