// SPDX-License-Identifier: MIT

//! Reading each export back as call paths. `check-exports` does so with the real tools.

use flate2::read::GzDecoder;
use prost::Message;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The self time of each path that has any.
pub type Times = BTreeMap<Vec<String>, u64>;

pub fn times(paths: impl IntoIterator<Item = (Vec<String>, u64)>) -> Times {
    let mut times = Times::new();
    for (path, ns) in paths.into_iter().filter(|(_, ns)| *ns > 0) {
        *times.entry(path).or_default() += ns;
    }
    times
}

#[derive(Message)]
pub struct Pprof {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<Numbers>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "9")]
    time_nanos: u64,
    #[prost(message, required, tag = "11")]
    period_type: Numbers,
    #[prost(uint64, tag = "14")]
    default_type: u64,
    /// The size of the message, in a field that the format does not have.
    #[prost(uint64, tag = "99")]
    bytes: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "5")]
    file: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

/// Any message of which only the first two fields matter.
#[derive(Message)]
struct Numbers {
    #[prost(uint64, tag = "1")]
    first: u64,
    #[prost(uint64, tag = "2")]
    second: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Numbers>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Numbers>,
}

impl Pprof {
    pub fn read(file: &Path) -> Self {
        Self::unpack(&std::fs::read(file).unwrap())
    }

    pub fn unpack(file: &[u8]) -> Self {
        let mut message = Vec::new();
        let bytes = GzDecoder::new(file).read_to_end(&mut message).unwrap() as u64;
        Self {
            bytes,
            ..Self::decode(&message[..]).unwrap()
        }
    }

    /// Returns why a store would refuse it, by Pyroscope's `validate.go` and default limits.
    pub fn objection(&self) -> Option<&'static str> {
        let has_bad_name = |kind: &Numbers| self.string(kind.first).contains(['-', ':']);
        let mut types = self.sample_types.iter().chain([&self.period_type]);
        let objections = [
            (self.bytes > 2 << 20, "push rate limit exceeded"),
            (
                self.age().as_secs() > 3600,
                "is outside of ingestion window",
            ),
            (
                self.samples.len() > 16_000,
                "exceeds the samples count limit",
            ),
            (types.any(has_bad_name), "sample type contains - or :"),
        ];
        objections
            .into_iter()
            .find_map(|(holds, text)| holds.then_some(text))
    }

    pub fn age(&self) -> Duration {
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.time_nanos);
        time.elapsed().unwrap()
    }

    pub fn period_type(&self) -> String {
        let Numbers { first, second } = self.period_type;
        format!("{}/{}", self.string(first), self.string(second))
    }

    pub fn first_mapping(&self) -> &str {
        self.string(self.mappings[0].file)
    }

    /// Returns `function file:line=value` for each sample whose leaf has a line.
    pub fn lines(&self) -> Vec<String> {
        let describe = |sample: &Sample| {
            let leaf = self
                .locations
                .iter()
                .find(|l| l.id == sample.locations[0])?;
            let Numbers {
                first,
                second: line,
            } = leaf.lines[0];
            let function = self.functions.iter().find(|f| f.id == first)?;
            let (name, file) = (self.string(function.name), self.string(function.file));
            (line > 0).then(|| format!("{name} {file}:{line}={}", sample.values[1]))
        };
        let mut lines: Vec<_> = self.samples.iter().filter_map(describe).collect();
        lines.sort();
        lines
    }

    fn string(&self, index: u64) -> &str {
        &self.strings[index as usize]
    }

    /// Returns `name=sum` for each sample type.
    pub fn sums(&self) -> Vec<String> {
        let sum = |column: usize| self.samples.iter().map(|s| s.values[column]).sum::<u64>();
        let types = self.sample_types.iter().enumerate();
        types
            .map(|(column, kind)| format!("{}={}", self.string(kind.first), sum(column)))
            .collect()
    }

    /// Returns `key=value` for each label of the last sample.
    pub fn labels(&self) -> Vec<String> {
        let text = |l: &Numbers| format!("{}={}", self.string(l.first), self.string(l.second));
        let labels = &self.samples.last().unwrap().labels;
        labels.iter().map(text).collect()
    }

    /// Returns the most locations that any sample has.
    pub fn most_locations(&self) -> usize {
        let lengths = self.samples.iter().map(|sample| sample.locations.len());
        lengths.max().unwrap()
    }

    /// Leaves out the samples whose last value is below `least`.
    pub fn at_least(mut self, least: u64) -> Self {
        self.samples.retain(|s| s.values.last() >= Some(&least));
        self
    }

    pub fn times(&self) -> Times {
        let mut types = self.sample_types.iter();
        let column = types.position(|t| t.first == self.default_type).unwrap();
        let locations: HashMap<_, _> = self.locations.iter().map(|l| (l.id, &l.lines)).collect();
        let names: HashMap<_, _> = self.functions.iter().map(|f| (f.id, f.name)).collect();
        let path = |sample: &Sample| {
            let lines = sample.locations.iter().flat_map(|id| locations[id]);
            let names = lines.map(|line| self.string(names[&line.first]).to_owned());
            names.rev().collect()
        };
        times(self.samples.iter().map(|s| (path(s), s.values[column])))
    }
}

/// Reads an export that keeps whole paths.
pub fn read(format: &str, file: &Path) -> Times {
    let json = || serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap();
    match format {
        "pprof" => Pprof::read(file).times(),
        "speedscope" => speedscope(&json()),
        "firefox" => firefox(&json()["threads"][0]),
        _ => sqlite(file),
    }
}

fn index(value: &Value) -> Option<usize> {
    value.as_u64().map(|index| index as usize)
}

fn speedscope(file: &Value) -> Times {
    let (mut stack, mut paths, mut last) = (Vec::new(), Vec::new(), 0);
    for event in file["profiles"][0]["events"].as_array().unwrap() {
        let now = event["at"].as_u64().unwrap();
        paths.push((stack.clone(), now - last));
        last = now;
        let frame = &file["shared"]["frames"][index(&event["frame"]).unwrap()];
        let name = frame["name"].as_str().unwrap().to_owned();
        match event["type"] == "O" {
            true => stack.push(name),
            false => assert_eq!(stack.pop(), Some(name)),
        }
    }
    assert!(stack.is_empty() && file["profiles"][0]["endValue"] == last);
    times(paths)
}

fn firefox(thread: &Value) -> Times {
    let follow = |table: &str, column: &str, row: usize| index(&thread[table][column][row]);
    let name = |stack| {
        let function = follow("frameTable", "func", follow("stackTable", "frame", stack)?)?;
        let name = &thread["stringArray"][follow("funcTable", "name", function)?];
        name.as_str().map(String::from)
    };
    let samples = (0..index(&thread["samples"]["length"]).unwrap()).map(|row| {
        let leaf = follow("samples", "stack", row);
        let stacks = std::iter::successors(leaf, |stack| follow("stackTable", "prefix", *stack));
        let mut path: Vec<_> = stacks.map(|stack| name(stack).unwrap()).collect();
        path.reverse();
        let ms = thread["samples"]["weight"][row].as_f64().unwrap();
        (path, (ms * 1e6).round() as u64)
    });
    times(samples)
}

fn sqlite(file: &Path) -> Times {
    let query = "WITH RECURSIVE paths(id, path, self_ns) AS (
            SELECT id, function, self_ns FROM call_paths WHERE parent_id IS NULL
            UNION ALL
            SELECT c.id, path || char(10) || function, c.self_ns
            FROM call_paths c JOIN paths ON parent_id = paths.id)
        SELECT path, self_ns FROM paths";
    let database = rusqlite::Connection::open(file).unwrap();
    let mut statement = database.prepare(query).unwrap();
    let rows = statement.query_map([], |row| {
        let path: String = row.get(0)?;
        Ok((path.split('\n').map(String::from).collect(), row.get(1)?))
    });
    times(rows.unwrap().map(Result::unwrap))
}

/// Returns the sum of the `self` attributes of a dot graph.
pub fn dot_total(dot: &str) -> u64 {
    let number = |line: &str| {
        let rest = line.rsplit_once(", self=")?.1;
        rest.split_once(',')?.0.parse::<u64>().ok()
    };
    dot.lines().filter_map(number).sum()
}
