// SPDX-License-Identifier: MIT

//! Functions, places in code, tasks and markers, each kept once.

use super::SymbolKind;
use foldhash::fast::RandomState;
use fprof_profile::site::Marker;
use indexmap::IndexSet;
use std::borrow::Cow;
use std::{fmt, ops::Index};

/// What reports call the kernel itself, whose module name is empty.
const KERNEL_IMAGE: &str = "vmlinux";

/// How the marker of a waker begins.
const WOKEN_BY: &str = "[woken by ";

/// Back-references let a short mangled name stand for gigabytes.
const LONGEST_DEMANGLED: usize = 8192;

/// Something that a record or a node is about. `Documentation/interfaces/snapshot.md` explains
/// the fields.
///
/// Equal symbols are the same thing, also in profiles of different boots and machines.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Symbol {
    /// The name as the system gives it: maybe mangled, and empty for unknown user code.
    pub name: String,
    /// The kernel module or the mapped file.
    pub module: String,
    /// Which of its module's functions of this name it is, from 1; 0 if it is the only one.
    pub twin: u32,
    /// What it is.
    pub kind: SymbolKind,
    /// The source file.
    pub file: String,
    /// The line in that file, or 0.
    pub line: u32,
    /// The place within a kernel function or a mapped file, or a user address.
    pub offset: u64,
    /// The process.
    pub pid: u32,
    /// When a user address was first sampled.
    pub seen_ns: u64,
}

/// The kinds of frame that pictures give different colours.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Category {
    /// Kernel code.
    Kernel,
    /// User code.
    User,
    /// Time off the CPU.
    OffCpu,
    /// A task, or any other marker.
    Other,
}

impl Symbol {
    /// A symbol with nothing but a name.
    pub fn new(kind: SymbolKind, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            module: String::new(),
            twin: 0,
            kind,
            file: String::new(),
            line: 0,
            offset: 0,
            pid: 0,
            seen_ns: 0,
        }
    }

    /// The symbol of a marker.
    pub fn marker(marker: Marker) -> Self {
        Self::new(SymbolKind::Marker, marker.name())
    }

    /// The marker for the part of a sleep that `waker` ended.
    pub fn woken_by(waker: &str) -> Self {
        Self::new(SymbolKind::Marker, format!("{WOKEN_BY}{waker}]"))
    }

    /// Whether it stands for code, and not for a task or a marker.
    pub fn is_code(&self) -> bool {
        !matches!(self.kind, SymbolKind::Task | SymbolKind::Marker)
    }

    /// Whether it stands for kernel code.
    pub fn is_kernel(&self) -> bool {
        match self.kind {
            SymbolKind::Function | SymbolKind::KernelCode => true,
            // A mapped file has a path, and a kernel module has not.
            SymbolKind::Inlined => !self.module.contains('/'),
            _ => false,
        }
    }

    /// Whether it is this marker, and not merely named like it.
    pub fn is_marker(&self, marker: Marker) -> bool {
        self.kind == SymbolKind::Marker && self.name == marker.name()
    }

    /// Whether it is the root of hard interrupts or of NMIs.
    pub fn is_hard_interrupt(&self) -> bool {
        self.is_marker(Marker::Hardirq) || self.is_marker(Marker::Nmi)
    }

    /// Whether it stands for time off the CPU.
    pub fn is_off_cpu(&self) -> bool {
        self.is_marker(Marker::Sleep) || self.is_marker(Marker::Preempted)
    }

    /// Whether it stands for a part of a sleep: up to a wake-up, or after it.
    pub fn is_cause(&self) -> bool {
        self.is_marker(Marker::Runnable)
            || self.kind == SymbolKind::Marker && self.name.starts_with(WOKEN_BY)
    }

    /// Whether, at the root of a path, it is a CPU's idle task: `swapper` or `swapper/3`.
    pub fn is_idle_task(&self) -> bool {
        let (name, cpu) = self.name.split_once('/').unwrap_or((&self.name, "0"));
        name == "swapper" && cpu.parse::<u32>().is_ok()
    }

    /// Returns the kind of frame that it makes.
    pub fn category(&self) -> Category {
        match self {
            _ if self.is_kernel() => Category::Kernel,
            _ if self.is_code() => Category::User,
            _ if self.is_off_cpu() || self.is_cause() => Category::OffCpu,
            _ => Category::Other,
        }
    }

    /// The module, `vmlinux`, or the mapped file without its folder.
    pub fn module_name(&self) -> &str {
        match self.module.as_str() {
            "" if self.is_kernel() => KERNEL_IMAGE,
            module => base_name(module),
        }
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns a Rust or C++ name as its source spells it, without hashes, and any other unchanged.
pub fn demangle(name: &str) -> Cow<'_, str> {
    let mut demangled = Bounded(String::new());
    let written = if !name.starts_with("_R") && !name.starts_with("_Z") {
        return name.into();
    } else if let Ok(rust) = rustc_demangle::try_demangle(name) {
        fmt::write(&mut demangled, format_args!("{rust:#}"))
    } else if let Ok(cpp) = cpp_demangle::Symbol::new(name) {
        cpp.structured_demangle(&mut demangled, &Default::default())
    } else {
        Err(fmt::Error)
    };
    written.map_or(name.into(), |()| demangled.0.into())
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        (self.0.len() <= LONGEST_DEMANGLED)
            .then_some(())
            .ok_or(fmt::Error)
    }
}

/// A symbol's place in its [`Symbols`].
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct SymbolId(pub(super) u32);

impl SymbolId {
    /// The position in [`Symbols::iter`], for tables with an entry per symbol.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of symbols, numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Symbols(IndexSet<Symbol, RandomState>);

impl Symbols {
    /// Finds or adds a symbol.
    pub fn intern(&mut self, symbol: Symbol) -> SymbolId {
        SymbolId(self.0.insert_full(symbol).0 as u32)
    }

    /// Finds a symbol.
    pub fn find(&self, symbol: &Symbol) -> Option<SymbolId> {
        self.0
            .get_index_of(symbol)
            .map(|index| SymbolId(index as u32))
    }

    /// Returns, for each symbol, whether `test` holds.
    pub fn those(&self, test: impl Fn(&Symbol) -> bool) -> Vec<bool> {
        self.0.iter().map(test).collect()
    }

    /// Returns the symbols in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (SymbolId, &Symbol)> {
        let with_id = |(index, symbol)| (SymbolId(index as u32), symbol);
        self.0.iter().enumerate().map(with_id)
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.0[id.index()]
    }
}
