// SPDX-License-Identifier: MIT

use super::*;
use crate::analysis::settle;
use crate::model::kept::{Call, Event, Reason, Registers};
use tempfile::TempDir;

const INT: u32 = 1;
const POINTER: u32 = 2;
const STRUCT: u32 = 4;
const ENUM: u32 = 6;
const TYPEDEF: u32 = 8;
const FUNC: u32 = 12;
const FUNC_PROTO: u32 = 13;
const SIGNED: u32 = 1 << 24;

/// Writes BTF as the kernel's `Documentation/bpf/btf.rst` describes it.
#[derive(Default)]
struct Writer {
    words: Vec<u32>,
    strings: Vec<u8>,
    /// The last id, and the strings of the base.
    id: u32,
    base_bytes: u32,
}

impl Writer {
    fn name(&mut self, name: &str) -> u32 {
        let start = self.base_bytes + self.strings.len() as u32;
        self.strings.extend(name.bytes().chain([0]));
        start
    }

    fn add(&mut self, kind: u32, name: &str, size_or_type: u32, members: &[(&str, u32)]) -> u32 {
        let name = if name.is_empty() { 0 } else { self.name(name) };
        let info = (kind << 24) | members.len() as u32;
        self.words.extend([name, info, size_or_type]);
        for (name, value) in members {
            let name = self.name(name);
            self.words.extend([name, *value]);
        }
        self.id += 1;
        self.id
    }

    fn integer(&mut self, name: &str, bytes: u32, encoding: u32) -> u32 {
        let id = self.add(INT, name, bytes, &[]);
        self.words.push(encoding | (8 * bytes));
        id
    }

    fn function(&mut self, name: &str, result: u32, parameters: &[(&str, u32)]) {
        let prototype = self.add(FUNC_PROTO, "", result, parameters);
        self.add(FUNC, name, prototype, &[]);
    }

    /// Returns a writer for a module of what it saved.
    fn save(self, path: &Path) -> Self {
        let (types, strings) = (4 * self.words.len() as u32, self.strings.len() as u32);
        let words = [0x1eb9f, 24, 0, types, types, strings].into_iter();
        let bytes = words.chain(self.words).flat_map(u32::to_le_bytes);
        fs::write(path, Vec::from_iter(bytes.chain(self.strings))).unwrap();
        Self {
            id: self.id,
            base_bytes: strings,
            ..Self::default()
        }
    }
}

fn types() -> (Types, TempDir) {
    let (folder, mut btf) = (TempDir::new().unwrap(), Writer::default());
    btf.name("");
    let (int, long) = (
        btf.integer("int", 4, SIGNED),
        btf.integer("long", 8, SIGNED),
    );
    let (unsigned, bool) = (btf.integer("u32", 4, 0), btf.integer("_Bool", 1, 4 << 24));
    let (size, pointer) = (
        btf.add(TYPEDEF, "ssize_t", long, &[]),
        btf.add(POINTER, "", 0, &[]),
    );
    let (uid, pair) = (
        btf.add(STRUCT, "uid", 4, &[]),
        btf.add(STRUCT, "pair", 16, &[]),
    );
    let whence = btf.add(ENUM, "whence", 4, &[("SET", 0), ("END", 2)]);
    btf.function(
        "read",
        size,
        &[("file", pointer), ("buf", pointer), ("fd", int)],
    );
    btf.function(
        "seek",
        int,
        &[("how", whence), ("uid", uid), ("wait", bool)],
    );
    btf.function("put", 0, &[("n", unsigned), ("both", pair), ("after", int)]);
    btf.function("lookup", pointer, &[]);
    btf.function("hash", unsigned, &[]);
    btf.function("twin", int, &[]);
    btf.function("twin", 0, &[]);
    let mut module = btf.save(&folder.path().join("vmlinux"));
    module.function("put", int, &[("inode", long)]);
    module.save(&folder.path().join("xfs"));
    (Types::open(folder.path()).unwrap(), folder)
}

fn function(name: &str) -> Symbol {
    let (name, module) = name.split_once(' ').unwrap_or((name, ""));
    Symbol {
        module: module.into(),
        ..Symbol::new(SymbolKind::Function, name)
    }
}

/// Returns what is saved of a call that the module gave `errno`.
fn explained(name: &str, registers: Registers, errno: u32, is_narrow: bool) -> Call {
    let mut profile = Profile::default();
    let symbol = profile.symbols.intern(function(name));
    profile.kept.push(Call {
        reason: Reason::Slowest,
        task: symbol,
        thread: 1,
        cpu: 0,
        began_ns: 0,
        callchain: Vec::new(),
        events: vec![Event {
            symbol,
            errno,
            is_narrow,
            ..Event::default()
        }],
        lost: 0,
        registers: Some(registers),
        values: Vec::new(),
    });
    types().0.explain(&mut profile);
    settle(&mut profile);
    profile.kept.remove(0)
}

#[test]
fn only_the_bits_that_a_type_vouches_for_stay() {
    let half = Some(0x8123_4567);
    let values = |name, [a, b, c]: [Option<u64>; 3]| {
        let call = explained(name, [a, b, c, half, half, half, Some(7)], 0, false);
        let pairs = call.values.into_iter();
        let pairs = pairs.map(|v| format!("{}={}", v.name, v.text.as_deref().unwrap_or("?")));
        Vec::from_iter(pairs).join(" ")
    };
    let stale = |low: u64| Some((0x7fff_8881 << 32) | low);
    assert_eq!(
        values("read", [None, Some(0x7ffc_1000), stale(0xffff_ff9c)]),
        "file=? buf=0x7ffc1000 fd=-100 return=7"
    );
    assert_eq!(
        values("read", [Some(0xf2ff_0000_1234_5678), Some(0), Some(3)]),
        "file=? buf=NULL fd=3 return=7"
    );
    assert_eq!(
        values("seek", [stale(2), half, stale(0x100)]),
        "how=END uid=? wait=false return=7"
    );
    assert_eq!(values("put", [stale(5), half, half]), "n=5");
    assert_eq!(values("put xfs", [Some(9), half, half]), "inode=9 return=7");
    for unknown in ["read.isra.0", "twin", "read xfs", "put ext4"] {
        let registers = [half, Some(4096), Some(0xffff_ff9c)];
        assert_eq!(values(unknown, registers), "arg2=4096 arg3=-100 return=7");
    }
}

#[test]
fn an_errno_stays_only_where_it_can_be_one() {
    let cases = [
        ("seek", true, 22, Returns::Errors),
        ("seek", false, 22, Returns::Errors),
        ("read", false, 22, Returns::Errors),
        ("read", true, 0, Returns::Errors),
        ("lookup", false, 22, Returns::Errors),
        ("lookup", true, 0, Returns::Errors),
        ("hash", true, 0, Returns::NoErrors),
        ("put", false, 0, Returns::NoErrors),
        ("put.part.0", false, 0, Returns::NoErrors),
        ("put xfs", true, 22, Returns::Errors),
        ("seek.isra.0", true, 22, Returns::Unknown),
    ];
    for (name, is_narrow, errno, returns) in cases {
        let own = *explained(name, [None; 7], 22, is_narrow).own();
        assert_eq!((own.errno, own.returns), (errno, returns), "{name}");
    }
}

#[test]
fn functions_that_cannot_fail_are_refused() {
    let (types, _folder) = types();
    let functions = || {
        Ok(Vec::from(
            ["read", "hash", "put", "put xfs", "new"].map(function),
        ))
    };
    let is_taken = |list: &str| types.ensure_can_fail(&[list.into()], functions).is_ok();
    for list in ["read", "*", "put", "new", "* !hash", "misspelt"] {
        assert!(is_taken(list), "{list}");
    }
    for list in ["hash", "read h*", "put:mod:vmlinux"] {
        assert!(!is_taken(list), "{list}");
    }
}
