// SPDX-License-Identifier: MIT

//! The measurements of all CPUs, and what they refer to.

use super::{kept::Call, Info, Measurements, Symbol, SymbolId, Symbols, ALL_CPUS};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Whether a reader keeps the CPUs apart, which costs memory for each of them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Cpus {
    /// Everything goes under [`ALL_CPUS`].
    Merged,
    /// Each CPU keeps its own measurements.
    Apart,
}

impl Cpus {
    /// Returns where the measurements of `cpu` go.
    pub fn slot(self, cpu: u32) -> u32 {
        match self {
            Self::Merged => ALL_CPUS,
            Self::Apart => cpu,
        }
    }
}

/// All that is known about one run, or about several added up.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Settings, losses and origin.
    pub info: Info,
    /// What the measurements refer to.
    pub symbols: Symbols,
    /// The measurements of each CPU. Those under [`ALL_CPUS`] belong to no particular one.
    pub cpus: BTreeMap<u32, Measurements>,
    /// The calls that were kept whole.
    pub kept: Vec<Call>,
}

impl Profile {
    /// Returns the measurements of `cpu`, which start out empty.
    pub fn cpu_mut(&mut self, cpu: u32) -> &mut Measurements {
        self.cpus.entry(cpu).or_default()
    }

    /// Returns the sum over the CPUs. It costs nothing if they were read [`Cpus::Merged`].
    pub fn merged(&self) -> Cow<'_, Measurements> {
        if let (1, Some(only)) = (self.cpus.len(), self.cpus.values().next()) {
            return Cow::Borrowed(only);
        }
        let mut sum = Measurements::default();
        for measurements in self.cpus.values() {
            sum.add(measurements, |symbol| symbol);
        }
        Cow::Owned(sum)
    }

    /// Takes the measurements out, and returns their sum over the CPUs.
    pub fn take_merged(&mut self) -> Measurements {
        let mut cpus = std::mem::take(&mut self.cpus).into_values();
        let mut sum = cpus.next().unwrap_or_default();
        cpus.for_each(|cpu| sum.add(&cpu, |symbol| symbol));
        sum
    }

    /// Returns, for each symbol, whether a record, a node or a kept call refers to it.
    pub fn used_symbols(&self) -> Vec<bool> {
        let mut used = vec![false; self.symbols.iter().len()];
        for cpu in self.cpus.values() {
            let nodes = cpu.calls.iter().chain(cpu.samples.iter());
            for id in nodes
                .map(|(_, node)| &node.symbol)
                .chain(cpu.records.keys())
            {
                used[id.index()] = true;
            }
        }
        for call in &self.kept {
            for id in call.frames().chain([call.task]) {
                used[id.index()] = true;
            }
        }
        used
    }

    /// Forgets the others.
    pub fn drop_unused_symbols(&mut self) {
        let used = self.used_symbols();
        if !used.contains(&false) {
            return;
        }
        let (old, mut ids) = (
            std::mem::take(&mut self.symbols),
            vec![SymbolId::default(); used.len()],
        );
        for (id, symbol) in old.iter().filter(|(id, _)| used[id.index()]) {
            ids[id.index()] = self.symbols.intern(symbol.clone());
        }
        self.replace_frames(|id| ids[id.index()], |id| [ids[id.index()]]);
    }

    /// Adds the measurements of `other` CPU by CPU, matching symbols by name. The info stays.
    pub fn add(&mut self, other: &Self) {
        self.add_as(other, |_, symbol| symbol.clone());
    }

    /// The same, with each of its symbols replaced by what `convert` makes of it.
    pub fn add_as(&mut self, other: &Self, convert: impl Fn(SymbolId, &Symbol) -> Symbol) {
        let intern = |(id, symbol)| self.symbols.intern(convert(id, symbol));
        let ids: Vec<_> = other.symbols.iter().map(intern).collect();
        for (cpu, measurements) in &other.cpus {
            self.cpu_mut(*cpu)
                .add(measurements, |symbol| ids[symbol.index()]);
        }
        for mut call in other.kept.iter().cloned() {
            call.translate(|symbol| ids[symbol.index()]);
            self.kept.push(call);
        }
    }

    /// Replaces each frame of a path or a callchain by any number of `frames`, and every other use
    /// of a symbol by what `translate` makes of it.
    pub fn replace_frames<F: IntoIterator<Item = SymbolId>>(
        &mut self,
        translate: impl Fn(SymbolId) -> SymbolId,
        frames: impl Fn(SymbolId) -> F,
    ) {
        for cpu in self.cpus.values_mut() {
            let old = std::mem::take(cpu);
            cpu.add_with_frames(&old, &translate, &frames);
        }
        for call in &mut self.kept {
            let callchain = std::mem::take(&mut call.callchain);
            call.translate(&translate);
            call.callchain = callchain.into_iter().flat_map(&frames).collect();
        }
    }
}
