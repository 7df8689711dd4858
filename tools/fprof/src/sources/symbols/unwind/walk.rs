// SPDX-License-Identifier: MIT

//! From a copy of a stack to its chain.

use super::super::processes::{Code, Processes};
use super::arch::Arch;
use super::cfi::Rule;
use super::chains::{ChainId, Chains, Frame, FrameId};
use super::table::Tables;
use super::trace::{Cursor, Read, Trace};
use foldhash::HashMap;
use fprof_profile::user_stack::{window_index, Link, Registers, Stack};
use std::cell::RefCell;

/// A longer chain keeps the innermost.
pub const MOST_FRAMES: usize = 1024;
const MOST_PLACES: usize = 1 << 17;
const MOST_TRACES: usize = 1 << 10;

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
    /// By thread.
    traces: HashMap<u32, Trace>,
    /// The frames of this walk that its trace lacks, each with the index of its first read.
    frames: Vec<(Cursor, FrameId, usize)>,
    reads: RefCell<Vec<Read>>,
}

/// Why a walk has stopped.
enum End {
    /// It has met its trace, or the outermost frame.
    Whole,
    /// No rule leads on.
    Cut,
    /// It is cut for a reason that need not hold for another stack.
    GivenUp,
}

impl Walker {
    /// Returns the chain of a stack, unless there is no room for it.
    pub fn walk(&mut self, memory: &Memory<'_>, processes: &mut Processes) -> Option<ChainId> {
        let Stack {
            pid, time_ns, id, ..
        } = *memory.stack;
        let changed = processes.last_change(pid, time_ns);
        let mut trace = self.traces.remove(&id.thread()).unwrap_or_default();
        trace.check((pid, changed), |address| memory.read(address));
        let end = self.find_frames(memory, changed, &mut trace, processes)?;

        let mut chain = match end {
            End::Whole => trace.chain(),
            End::Cut | End::GivenUp => Some(ChainId::CUT),
        };
        let reads = self.reads.get_mut();
        for (cursor, frame, first_read) in self.frames.drain(..).rev() {
            let longer = *chain.insert(self.chains.link(chain, frame)?);
            trace.push(cursor, &reads[first_read..], longer);
            reads.truncate(first_read);
        }
        if self.traces.len() >= MOST_TRACES {
            self.traces.clear();
        }
        if !matches!(end, End::GivenUp) {
            self.traces.insert(id.thread(), trace);
        }
        chain
    }

    /// Fills `frames`, and leaves in `trace` only their callers.
    fn find_frames(
        &mut self,
        memory: &Memory<'_>,
        changed: u64,
        trace: &mut Trace,
        processes: &mut Processes,
    ) -> Option<End> {
        let Stack { pid, time_ns, .. } = *memory.stack;
        let mut cursor = Cursor {
            registers: memory.stack.registers,
            is_interrupted: true,
            is_guess: false,
        };
        self.frames.clear();
        self.reads.get_mut().clear();
        let end = loop {
            if self.frames.len() == MOST_FRAMES {
                break End::GivenUp;
            } else if trace.meets(cursor) && self.frames.len() + trace.depth() <= MOST_FRAMES {
                return Some(End::Whole);
            }
            let address = cursor
                .registers
                .ip
                .wrapping_sub((!cursor.is_interrupted).into());
            let known = self.places.get(&(pid, changed, address)).copied();
            let Some(place) = known.or_else(|| {
                let code = match cursor.is_guess {
                    true => processes.find(pid, address, time_ns),
                    false => processes.find_or_ask(pid, address, time_ns),
                };
                Some(self.learn((pid, changed, address), code?))
            }) else {
                // A caller that is in no code is no caller.
                if self.frames.is_empty() {
                    let frame = self.chains.frame_id(Frame::At(0, None))?;
                    self.frames.push((cursor, frame, 0));
                }
                break End::GivenUp;
            };
            let first_read = self.reads.get_mut().len();
            self.frames.push((cursor, place.frame?, first_read));

            let step = self.step(place, cursor, memory);
            cursor.is_interrupted = matches!(step, Some(Step::Interrupted(_)));
            cursor.is_guess |= matches!(step, Some(Step::Guess(_)));
            cursor.registers = match step {
                Some(Step::Caller(next) | Step::Interrupted(next) | Step::Guess(next)) => next,
                Some(Step::End) => break End::Whole,
                None => break End::Cut,
            };
        };
        trace.truncate(0);
        Some(end)
    }

    fn step(&mut self, place: Place, cursor: Cursor, memory: &Memory<'_>) -> Option<Step> {
        let Cursor {
            registers: from,
            is_interrupted,
            is_guess,
        } = cursor;
        let (arch, reads) = (Arch::NATIVE, &self.reads);
        let read = |address| {
            let word = memory.read(address);
            reads.borrow_mut().push((address, word));
            word
        };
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
        self.traces.clear();
        self.tables.forget_unused();
        std::mem::take(&mut self.chains)
    }
}
