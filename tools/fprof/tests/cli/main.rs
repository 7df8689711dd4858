// SPDX-License-Identifier: MIT

//! Tests of the `fprof` command that need no module. Those that do are in `qemu-tests/`.

mod algebra;
mod calls;
mod damage;
mod diff;
mod export;
mod figures;
mod flame;
mod format;
mod gate;
mod graph;
mod import;
mod import_bpf;
mod import_perf;
mod merge;
mod names;
mod narrowing;
mod paths;
mod pprof;
mod push;
mod readers;
mod report;
mod sampled;
mod stacks;
mod store;
mod support;
mod text;
mod times;
mod usage;
mod waits;
