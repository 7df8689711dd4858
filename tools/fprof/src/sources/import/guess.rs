// SPDX-License-Identifier: MIT

//! Telling from its first lines what a text is.

use super::{bpf, perf, Format};
use crate::sources::trace_stat;
use anyhow::{bail, Result};

/// How a line starts in text that has numbers and is no stacks, and what to do about it.
const FOREIGN: [(&str, &str); 6] = [
    ("{\"", "JSON; give the tool's text or folded output"),
    (
        "<svg",
        "a picture; give the folded stacks that it was drawn from",
    ),
    (
        "<!DOCTYPE",
        "a page or a picture; give the folded stacks that it was drawn from",
    ),
    (
        "# tracer:",
        "an ftrace trace, which has events and no sampled stacks",
    ),
    (
        "# Samples:",
        "the output of `perf report`; use `perf script`",
    ),
    (
        "Performance counter stats",
        "the output of `perf stat`; use `perf record -g` and `perf script`",
    ),
];

pub(super) fn format(start: &[String]) -> Result<Format> {
    // Frames of the first two can look like perf's.
    if bpf::bpftrace::is_in(start) {
        return Ok(Format::Bpftrace);
    } else if bpf::bcc::is_in(start) {
        return Ok(Format::Bcc);
    }
    for line in start.iter().map(|line| line.trim_start()) {
        if let Some((_, what)) = FOREIGN.iter().find(|(sign, _)| line.starts_with(sign)) {
            bail!("this is {what}");
        }
    }
    if perf::is_in(start) {
        return Ok(Format::Perf);
    }
    if !start.iter().any(|line| line.contains(';')) {
        // perf pads each field on the left, and ends it with a space.
        let is_padded = |line: &String| line.starts_with(' ') && line.ends_with(' ');
        if trace_stat::is_table(start.join("\n").as_bytes()) {
            bail!("this is a trace_stat table; give it to `fprof report`");
        } else if !start.is_empty() && start.iter().all(is_padded) {
            bail!("this looks like `perf script` without frames; add ip and sym to its -F");
        }
    }
    Ok(Format::Folded)
}
