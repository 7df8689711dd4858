// SPDX-License-Identifier: MIT

//! Building profiles, and running the command on them.

use fprof::model::kept::{Call, Event, Reason, Returns};
use fprof::model::{self, Mode, Profile, Setting, Stats, Symbol, SymbolKind, Tree};
use fprof_profile::histogram::bucket_of;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// Returns the path of a file in `tests/data`.
pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

pub fn function(name: &str) -> Symbol {
    Symbol::new(SymbolKind::Function, name)
}

pub fn in_module(name: &str, module: &str) -> Symbol {
    Symbol {
        module: module.into(),
        ..function(name)
    }
}

pub fn task(name: &str) -> Symbol {
    Symbol::new(SymbolKind::Task, name)
}

/// Turns `task;f;g;[sleep]` into symbols.
pub fn frames(path: &str) -> Vec<Symbol> {
    let frame = |(depth, name): (usize, &str)| match depth {
        _ if name.starts_with('[') => Symbol::new(SymbolKind::Marker, name),
        0 => task(name),
        _ => function(name),
    };
    path.split(';').enumerate().map(frame).collect()
}

pub fn profile(mode: Mode) -> Profile {
    let mut profile = Profile::default();
    profile.info.set(Setting::Mode, mode);
    profile
}

/// Adds a finished call that spent `self_ns` of `ns` outside its callees.
pub fn add_call(profile: &mut Profile, cpu: u32, function: Symbol, ns: u64, self_ns: u64) {
    let id = profile.symbols.intern(function);
    let record = profile.cpu_mut(cpu).record_mut(id);
    record.histogram.add(bucket_of(ns), 1);
    record.stats.merge(&Stats {
        hits: 1,
        finished: 1,
        total: ns,
        self_time: self_ns,
        min: ns,
        max: ns,
        squares: u128::from(ns).pow(2),
    });
}

/// Adds calls that were only counted, or have not returned.
pub fn add_hits(profile: &mut Profile, cpu: u32, function: Symbol, hits: u64) {
    let id = profile.symbols.intern(function);
    let record = profile.cpu_mut(cpu).record_mut(id);
    record.stats.merge(&Stats::untimed(hits));
}

pub fn add_to_tree(
    profile: &mut Profile,
    path: &[Symbol],
    sampled: bool,
    calls: u64,
    self_ns: u64,
) {
    let ids: Vec<_> = path
        .iter()
        .map(|frame| profile.symbols.intern(frame.clone()))
        .collect();
    let cpu = profile.cpu_mut(0);
    let tree: &mut Tree = if sampled {
        &mut cpu.samples
    } else {
        &mut cpu.calls
    };
    let end = ids
        .into_iter()
        .fold(None, |parent, id| Some(tree.child(parent, id)));
    tree.count(end.unwrap(), calls, self_ns);
}

/// Adds to a path of the call tree only.
pub fn add_path(profile: &mut Profile, path: &[Symbol], calls: u64, self_ns: u64) {
    add_to_tree(profile, path, false, calls, self_ns);
}

/// Adds samples of a millisecond each.
pub fn add_samples(profile: &mut Profile, path: &[Symbol], samples: u64) {
    profile.info.set(Setting::SampleHz, 1000);
    add_to_tree(profile, path, true, samples, samples * 1_000_000);
}

/// A graph profile, records included, with one call on each path for its self time.
pub fn graph(paths: &[(&str, u64)]) -> Profile {
    let mut profile = profile(Mode::Graph);
    for (path, self_ns) in paths {
        let frames = frames(path);
        add_path(&mut profile, &frames, 1, *self_ns);
        let below = paths
            .iter()
            .filter(|(other, _)| other.starts_with(&format!("{path};")));
        let total = self_ns + below.map(|(_, ns)| ns).sum::<u64>();
        if let Some(function) = frames.last().filter(|frame| frame.is_code()) {
            add_call(&mut profile, 0, function.clone(), total, *self_ns);
        }
    }
    profile
}

/// A call of process 7 from a script with a line `NAME NS [ERRNO]` per event, indented by depth.
///
/// A function can return errors. One that ends in `?` is of an unknown type, one in `.` is void,
/// and one in `!` begins an interrupt. Each event begins when the one before it at its level ends.
fn kept_call(profile: &mut Profile, reason: Reason, began_ns: u64, script: &str) -> Call {
    let mut starts = vec![0];
    let event = |line: &str| {
        let (depth, words) = (
            line.len() - line.trim_start().len(),
            line.split_whitespace(),
        );
        let words = Vec::from_iter(words);
        let number = |index: usize| words.get(index).map_or(0, |n| n.parse::<u64>().unwrap());
        let name = words[0].trim_end_matches(['?', '.', '!']);
        starts.truncate(depth + 1);
        let start_ns = starts[depth];
        starts[depth] += number(1);
        starts.push(start_ns);
        Event {
            symbol: profile
                .symbols
                .intern(frames(&format!("t;{name}")).remove(1)),
            depth: depth as u32,
            start_ns,
            duration_ns: Some(number(1)),
            errno: number(2) as u32,
            is_narrow: false,
            returns: match &words[0][name.len()..] {
                "?" => Returns::Unknown,
                "" if !name.starts_with('[') => Returns::Errors,
                _ => Returns::NoErrors,
            },
            is_interrupt: words[0].ends_with('!'),
        }
    };
    let events = script.lines().map(event).collect();
    let keeps = profile.info.number(reason.setting()).unwrap_or(10);
    profile.info.set(reason.setting(), keeps);
    Call {
        reason,
        task: profile.symbols.intern(Symbol {
            pid: 7,
            ..task("t")
        }),
        thread: 8,
        cpu: 1,
        began_ns,
        callchain: vec![profile.symbols.intern(function("entry"))],
        events,
        lost: 0,
        registers: None,
        values: Vec::new(),
    }
}

/// Keeps such a call.
pub fn keep<'a>(
    profile: &'a mut Profile,
    reason: Reason,
    began_ns: u64,
    script: &str,
) -> &'a mut Call {
    let call = kept_call(profile, reason, began_ns, script);
    profile.kept.push(call);
    profile.kept.last_mut().unwrap()
}

pub fn bytes_of(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    model::save(profile, &mut bytes).unwrap();
    bytes
}

/// What a run of the command left behind.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// An empty working directory for the command.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder in which `profile` is the default input.
    pub fn with(profile: &Profile) -> Self {
        Self::with_bytes(bytes_of(profile))
    }

    pub fn with_bytes(bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("profile.fprof", bytes);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fprof"));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Returns the output of a command that must succeed.
    #[track_caller]
    pub fn stdout(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(0), "{arguments:?}: {}", outcome.stderr);
        outcome.stdout
    }

    /// The same, without the comments around a table.
    #[track_caller]
    pub fn table(&self, arguments: &[&str]) -> Vec<String> {
        let stdout = self.stdout(arguments);
        stdout
            .lines()
            .filter(|line| !line.starts_with("# "))
            .map(String::from)
            .collect()
    }

    /// Returns the rows of `fprof report` with `options`.
    #[track_caller]
    pub fn rows(&self, options: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.stdout(&[&["report", "--format", "json"], options].concat()))
            .unwrap()
    }

    /// Returns the sorted lines of the folded export with `options`.
    #[track_caller]
    pub fn folded(&self, options: &[&str]) -> Vec<String> {
        let stdout = self.stdout(&[&["export", "--format", "folded"], options].concat());
        let mut lines: Vec<_> = stdout.lines().map(String::from).collect();
        lines.sort();
        lines
    }

    /// Asserts that a command fails with status 1, no output, and a message that has `words`.
    #[track_caller]
    pub fn assert_error(&self, arguments: &[&str], words: &str) {
        let outcome = self.run(arguments);
        assert!(outcome.stderr.contains(words), "{arguments:?}: {outcome:?}");
        assert_eq!(
            (outcome.status, outcome.stdout.as_str()),
            (Some(1), ""),
            "{outcome:?}"
        );
    }
}

/// Returns `columns` of each row as one string, separated by spaces.
pub fn pick(rows: &[Value], columns: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let line = |row: &Value| {
        let cells = columns
            .iter()
            .map(|column| text(row.get(column).expect(column)));
        cells.collect::<Vec<_>>().join(" ")
    };
    rows.iter().map(line).collect()
}
