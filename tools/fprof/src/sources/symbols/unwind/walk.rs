// SPDX-License-Identifier: MIT

//! From a copy of a stack to its chain.

use super::super::processes::{Code, Processes};
use super::arch::Arch;
use super::cfi::Rule;
use super::chains::{ChainId, Chains, Frame, FrameId};
use super::table::Tables;
use foldhash::HashMap;
use fprof_profile::user_stack::{window_index, Link, Registers, Stack};

/// A longer chain keeps the innermost.
pub const MOST_FRAMES: usize = 1024;
const MOST_PLACES: usize = 1 << 17;

/// As much of a thread's memory as came with its stack.
pub struct Memory<'a> {
    pub stack: &'a Stack,
    pub window: &'a [u64],
    pub links: &'a [Link],
}

impl Memory<'_> {
    fn read(&self, address: u64) -> Option<u64> {
        if address % 8 != 0 {
            None
        } else if (self.stack.registers.sp..self.stack.end).contains(&address) {
            self.window.get(window_index(address)).copied()
        } else {
            let word = |link: &Link| {
                let index = address.checked_sub(link.address)? / 8;
                link.words.get(usize::try_from(index).ok()?).copied()
            };
            self.links.iter().find_map(word)
        }
    }
}

/// What is known of an address in one state of a process's mappings.
#[derive(Clone, Copy)]
struct Place {
    /// None if there was no room for it.
    frame: Option<FrameId>,
    rule: Rule,
    table: Option<usize>,
}

enum Step {
    Caller(Registers),
    /// To the code that a signal interrupted.
    Interrupted(Registers),
    /// To the caller that the frame pointer claims.
    Guess(Registers),
    End,
}

#[derive(Default)]
pub struct Walker {
    pub chains: Chains,
    tables: Tables,
    /// By the process, the time of the last change to its mappings, and the address.
    places: HashMap<(u32, u64, u64), Place>,
    frames: Vec<FrameId>,
}

impl Walker {
    /// Returns the chain of a stack, unless there is no room for it.
    pub fn walk(&mut self, memory: &Memory<'_>, processes: &mut Processes) -> Option<ChainId> {
        let Stack { pid, time_ns, .. } = *memory.stack;
        let changed = processes.last_change(pid, time_ns);
        let (mut registers, mut is_interrupted) = (memory.stack.registers, true);
        let mut is_guess = false;
        self.frames.clear();
        while self.frames.len() < MOST_FRAMES {
            let address = registers.ip.wrapping_sub((!is_interrupted).into());
            let known = self.places.get(&(pid, changed, address)).copied();
            let Some(place) = known.or_else(|| {
                let code = match is_guess {
                    true => processes.find(pid, address, time_ns),
                    false => processes.find_or_ask(pid, address, time_ns),
                };
                Some(self.learn((pid, changed, address), code?))
            }) else {
                // A caller that is in no code is no caller.
                if self.frames.is_empty() {
                    self.frames.push(self.chains.frame_id(Frame::At(0, None))?);
                }
                break;
            };
            self.frames.push(place.frame?);

            let step = self.step(place, registers, is_interrupted, is_guess, memory);
            is_interrupted = matches!(step, Some(Step::Interrupted(_)));
            is_guess |= matches!(step, Some(Step::Guess(_)));
            registers = match step {
                Some(Step::Caller(next) | Step::Interrupted(next) | Step::Guess(next)) => next,
                Some(Step::End) => return self.chains.chain_id(&self.frames),
                None => break,
            };
        }
        self.frames.push(FrameId::CUT);
        self.chains.chain_id(&self.frames)
    }

    fn step(
        &mut self,
        place: Place,
        from: Registers,
        is_interrupted: bool,
        is_guess: bool,
        memory: &Memory<'_>,
    ) -> Option<Step> {
        let (arch, read) = (Arch::NATIVE, |address| memory.read(address));
        // On arm64 a frame record can be anywhere in its frame, and so says nothing about `sp`.
        let knows_sp = !is_guess || arch == Arch::X86_64;
        match place.rule {
            Rule::Entry => Some(Step::End),
            Rule::Unsaved(_) if !is_interrupted => Some(Step::End),
            Rule::Signal if knows_sp => arch.interrupted(from.sp, read).map(Step::Interrupted),
            Rule::Row(row) | Rule::Unsaved(row) if knows_sp => {
                let frames = &mut self.tables.get(place.table?)?.frames;
                match frames.step(row, is_interrupted, from, read).ok()? {
                    Some(caller) => Some(Step::Caller(caller)),
                    None => (!is_guess).then_some(Step::End),
                }
            }
            Rule::Stub if is_interrupted => arch.before_call(from, read).map(Step::Caller),
            Rule::Unknowable if knows_sp => None,
            // Runtimes that keep frame pointers clear the outermost. Other code may do so by chance.
            _ if from.fp == 0 => is_guess.then_some(Step::End),
            _ => {
                let sp = from.fp.checked_add(16).filter(|sp| *sp > from.sp)?;
                let (fp, ip) = (read(from.fp)?, arch.code_address(read(from.fp + 8)?));
                Some(Step::Guess(Registers { ip, sp, fp, lr: ip }))
            }
        }
    }

    fn learn(&mut self, key: (u32, u64, u64), code: Code) -> Place {
        let (table, rule) = self.rule_of(&code);
        let frame = self.chains.frame_id(Frame::At(key.2, Some(code)));
        if self.places.len() >= MOST_PLACES {
            self.places.clear();
        }
        let place = Place { frame, rule, table };
        self.places.insert(key, place);
        place
    }

    fn rule_of(&mut self, code: &Code) -> (Option<usize>, Rule) {
        let Code::File(file, offset) = code else {
            return (None, Rule::Undescribed);
        };
        let index = self.tables.index_of(file);
        let rule = self.tables.get(index).map(|table| table.rule(*offset));
        (Some(index), rule.unwrap_or(Rule::Undescribed))
    }

    /// Whether a chain that ends at `code` lacks frames. A file that says nothing may be right.
    pub fn has_caller(&mut self, code: Option<Code>) -> bool {
        code.is_none_or(|code| match self.rule_of(&code) {
            (None, _) | (_, Rule::Row(_) | Rule::Stub | Rule::Signal | Rule::Unknowable) => true,
            (_, Rule::Entry | Rule::Unsaved(_) | Rule::Undescribed) => false,
        })
    }

    /// Starts over with no chains, and returns the old ones.
    pub fn renew(&mut self) -> Chains {
        self.places.clear();
        self.tables.forget_unused();
        std::mem::take(&mut self.chains)
    }
}
