// SPDX-License-Identifier: GPL-2.0 OR MIT

//! User stacks on their way to a reader that unwinds them, as
//! `Documentation/interfaces/user-stacks.md` describes it.
//!
//! A stack changes little from one callchain to the next. So both ends of a [`Lane`] keep a window
//! of the user memory that they saw last, and only the blocks that differ from it travel.

use super::local64::{barrier, smp_rmb, smp_wmb, Local64};
use core::{
    ops::{Deref, Range},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// The most of one stack that is copied.
pub const WINDOW_BYTES: u64 = 64 << 10;
/// The same in words.
pub const WINDOW_WORDS: usize = WINDOW_BYTES as usize / size_of::<u64>();
/// How many words are compared and sent as one.
pub const BLOCK_WORDS: usize = 16;
/// How many words are read at once. No page is smaller.
pub const PIECE_WORDS: usize = 512;
/// Stands for each word of a page that is not in memory. No code has this address.
pub const ABSENT: u64 = u64::MAX;

const BLOCK_BYTES: u64 = (BLOCK_WORDS * size_of::<u64>()) as u64;
const PIECE_BYTES: u64 = (PIECE_WORDS * size_of::<u64>()) as u64;

/// A top that is further away belongs to another stack.
const LARGEST_STACK: u64 = 64 << 20;
/// What is copied of a stack without a known top, as of a coroutine. Its neighbours follow it.
const BLIND_BYTES: u64 = 16 << 10;

const LANE: u64 = 1;
const BLOCK: u64 = 2;
const LINK: u64 = 3;
const STACK: u64 = 4;
const CREDIT: u64 = 5;

/// Returns where a window has the word at `address`.
#[inline(always)]
pub fn window_index(address: u64) -> usize {
    (address % WINDOW_BYTES) as usize / size_of::<u64>()
}

/// What an unwinder starts from.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Registers {
    /// The instruction pointer.
    pub ip: u64,
    /// The stack pointer.
    pub sp: u64,
    /// The frame pointer.
    pub fp: u64,
    /// The link register, if there is one.
    pub lr: u64,
}

/// The name of one copy of a stack. Bits 61..40: the thread. 39..24: the lane. 23..0: a count.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct StackId(pub u64);

impl StackId {
    /// No id has this bit or a higher one.
    pub const LIMIT: u64 = 1 << 62;

    /// Returns whose stack it is.
    pub fn thread(self) -> u32 {
        (self.0 >> 40) as u32
    }
}

/// A stack that the lane's window now has.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Stack {
    /// What credits call it.
    pub id: StackId,
    /// Whether it is that of a timed call, and so can get credits until the thread's next such.
    pub is_held: bool,
    /// The process.
    pub pid: u32,
    /// `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// The thread's registers in user space.
    pub registers: Registers,
    /// The copy is from the stack pointer up to this address.
    pub end: u64,
}

/// A frame record that lies outside the copy.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Link {
    /// Where it is.
    pub address: u64,
    /// The caller's frame pointer, and the return address.
    pub words: [u64; 2],
}

/// A node of one tree of one CPU's tables. Bits 63..33: their serial. 32: the tree. 31..0: the node.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Handle(pub u64);

impl Handle {
    /// Names the node in slot `index`.
    #[inline(always)]
    pub fn new(serial: u64, is_sampled: bool, index: u32) -> Self {
        Self((serial << 33) | (u64::from(is_sampled) << 32) | u64::from(index))
    }

    /// Returns a number that is higher for the tables of a later interval.
    pub fn serial(self) -> u64 {
        self.0 >> 33
    }
}

/// One call, sample or wait of a node, and the user stack that it had.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Credit {
    /// The stack.
    pub stack: StackId,
    /// The node.
    pub node: Handle,
    /// What it added to the node's time, in the tree's own unit. It can be negative.
    pub time: u64,
}

/// What a reader gets.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Record<'a> {
    /// The records that follow are from the lane of this number.
    Lane(usize),
    /// New contents for the lane's window, from this index on.
    Block(usize, &'a [u64; BLOCK_WORDS]),
    /// It belongs to the stack that the lane has next.
    Link(Link),
    /// See [`Stack`].
    Stack(Stack),
    /// See [`Credit`].
    Credit(Credit),
}

impl<'a> Record<'a> {
    /// Takes one off the start of `words`. Its first word has the kind in the low byte.
    pub fn take(words: &mut &'a [u64]) -> Option<Self> {
        fn body<'a, const N: usize>(words: &mut &'a [u64]) -> Option<&'a [u64; N]> {
            let (body, rest) = words.get(1..)?.split_first_chunk()?;
            *words = rest;
            Some(body)
        }

        let head = *words.first()?;
        let number = head >> 8;
        match head & 0xff {
            LANE => body::<0>(words).map(|_| Self::Lane(number as usize)),
            BLOCK => body(words).map(|block| Self::Block(number as usize, block)),
            LINK => body(words).map(|&[address, outer, saved]| {
                let words = [outer, saved];
                Self::Link(Link { address, words })
            }),
            STACK => body(words).map(|&[id, time_ns, ip, sp, fp, lr, end]| {
                Self::Stack(Stack {
                    id: StackId(id),
                    is_held: number & 1 != 0,
                    pid: (head >> 32) as u32,
                    time_ns,
                    registers: Registers { ip, sp, fp, lr },
                    end,
                })
            }),
            CREDIT => body(words).map(|&[stack, node, time]| {
                let (stack, node) = (StackId(stack), Handle(node));
                Self::Credit(Credit { stack, node, time })
            }),
            _ => None,
        }
    }
}

/// A ring with one writer at a time, on one CPU, and one reader on any.
pub struct Lane<S> {
    number: u16,
    ring: S,
    window: S,
    piece: S,
    /// How many words have been published, and how many read.
    head: Local64,
    tail: Local64,
    is_busy: Local64,
    stacks: Local64,
}

impl<S: Deref<Target = [AtomicU64]>> Lane<S> {
    /// Creates a lane of `ring_words`, a power of two, in what `zeros` allocates.
    pub fn new<E>(
        number: u16,
        ring_words: usize,
        zeros: impl Fn(usize) -> Result<S, E>,
    ) -> Result<Self, E> {
        Ok(Self {
            number,
            ring: zeros(ring_words)?,
            window: zeros(WINDOW_WORDS)?,
            piece: zeros(PIECE_WORDS)?,
            head: Local64::default(),
            tail: Local64::default(),
            is_busy: Local64::default(),
            stacks: Local64::default(),
        })
    }

    /// Returns how much memory it has.
    pub fn bytes(&self) -> usize {
        (self.ring.len() + self.window.len() + self.piece.len()) * size_of::<u64>()
    }

    /// Begins to write, unless the caller has interrupted a writer.
    #[inline(always)]
    pub fn writer(&self) -> Option<Writer<'_>> {
        if self.is_busy.load() != 0 {
            return None;
        }
        // An interrupt that comes before this has ended by then.
        self.is_busy.store(1);
        barrier();
        let limit = self.tail.load().wrapping_add(self.ring.len() as u64);
        // Pairs with `release`.
        smp_rmb();
        Some(Writer {
            number: self.number,
            ring: &self.ring,
            window: &self.window,
            piece: &self.piece,
            head: &self.head,
            is_busy: &self.is_busy,
            stacks: &self.stacks,
            next: self.head.load(),
            limit,
        })
    }

    /// Returns the positions of the words that are yet to be read.
    pub fn unread(&self) -> Range<u64> {
        let unread = self.tail.load()..self.head.load();
        smp_rmb();
        unread
    }

    /// Returns what a reader gets for the words at `positions`.
    pub fn records(&self, positions: Range<u64>) -> impl Iterator<Item = u64> + '_ {
        let (ring, mask) = (&*self.ring, self.ring.len() - 1);
        let head = (!positions.is_empty()).then_some(LANE | (u64::from(self.number) << 8));
        let words = positions.map(move |position| ring[position as usize & mask].load(Relaxed));
        head.into_iter().chain(words)
    }

    /// Lets the writer have the words before `position` again.
    pub fn release(&self, position: u64) {
        smp_wmb();
        self.tail.store(position);
    }
}

/// The sole right to write to a [`Lane`]. Dropping it publishes the records.
pub struct Writer<'a> {
    number: u16,
    ring: &'a [AtomicU64],
    window: &'a [AtomicU64],
    piece: &'a [AtomicU64],
    head: &'a Local64,
    is_busy: &'a Local64,
    stacks: &'a Local64,
    next: u64,
    limit: u64,
}

impl Writer<'_> {
    /// Names the next stack.
    pub fn next_id(&self, thread: u32) -> StackId {
        self.stacks.add(1);
        let count = self.stacks.load() % (1 << 24);
        let id = (u64::from(thread) << 40) | (u64::from(self.number) << 24) | count;
        StackId(id % StackId::LIMIT)
    }

    /// Sends the memory from `sp` up to the nearest of `tops`, as far as the window goes.
    ///
    /// `read` fills words from an address, and says whether it could. Returns where the copy ends
    /// and whether that is the top, unless the ring is full.
    pub fn copy(
        &mut self,
        sp: u64,
        tops: [u64; 2],
        read: impl Fn(u64, &[AtomicU64]) -> bool,
    ) -> Option<(u64, bool)> {
        let mut address = sp & !(BLOCK_BYTES - 1);
        let heights = tops.into_iter().map(|top| top.wrapping_sub(address));
        let height = heights.min().filter(|height| *height <= LARGEST_STACK);
        let length = height.map_or(BLIND_BYTES, |height| height.min(WINDOW_BYTES));
        let end = address.saturating_add(length.wrapping_add(BLOCK_BYTES - 1)) & !(BLOCK_BYTES - 1);

        while address < end {
            let stop = (address | (PIECE_BYTES - 1)).saturating_add(1).min(end);
            let words = stop.wrapping_sub(address) as usize / size_of::<u64>();
            let piece = self.piece.get(..words)?;
            if !read(address, piece) {
                if height.is_none() {
                    return Some((address, false));
                }
                // As in a large buffer that was never touched. The callers are above it.
                piece.iter().for_each(|word| word.store(ABSENT, Relaxed));
            }
            self.send_changes(window_index(address), piece)?;
            address = stop;
        }
        Some((end, height == Some(length)))
    }

    fn send_changes(&mut self, mut index: usize, mut piece: &[AtomicU64]) -> Option<()> {
        while let Some((new, rest)) = piece.split_first_chunk::<BLOCK_WORDS>() {
            let old = self.window.get(index..)?.first_chunk::<BLOCK_WORDS>()?;
            let differs =
                |(old, new): (&AtomicU64, &AtomicU64)| old.load(Relaxed) != new.load(Relaxed);
            if old.iter().zip(new).any(differs) {
                let words = new.each_ref().map(|word| word.load(Relaxed));
                self.push_unless_low(BLOCK | ((index as u64) << 8), words)?;
                for (old, word) in old.iter().zip(words) {
                    old.store(word, Relaxed);
                }
            }
            (index, piece) = (index.wrapping_add(BLOCK_WORDS), rest);
        }
        Some(())
    }

    /// Sends a frame record of the next stack, unless the ring is full.
    pub fn link(&mut self, link: Link) -> Option<()> {
        self.push_unless_low(LINK, [link.address, link.words[0], link.words[1]])
    }

    /// Ends a stack, unless the ring is full.
    pub fn stack(&mut self, stack: &Stack) -> Option<()> {
        let Registers { ip, sp, fp, lr } = stack.registers;
        let head = STACK | (u64::from(stack.is_held) << 8) | (u64::from(stack.pid) << 32);
        self.push_unless_low(head, [stack.id.0, stack.time_ns, ip, sp, fp, lr, stack.end])
    }

    /// Sends a credit, unless even the room that stacks leave for them is gone.
    #[inline(always)]
    pub fn credit(&mut self, credit: Credit) -> Option<()> {
        self.push(CREDIT, [credit.stack.0, credit.node.0, credit.time], 0)
    }

    #[inline(always)]
    fn push_unless_low<const N: usize>(&mut self, head: u64, body: [u64; N]) -> Option<()> {
        self.push(head, body, self.ring.len() / 16)
    }

    #[inline(always)]
    fn push<const N: usize>(&mut self, head: u64, body: [u64; N], spare: usize) -> Option<()> {
        let room = self.limit.wrapping_sub(self.next) as usize;
        let mask = self.ring.len().checked_sub(1)?;
        if room <= N.wrapping_add(spare) {
            return None;
        }
        let mut put = |word| {
            if let Some(slot) = self.ring.get(self.next as usize & mask) {
                slot.store(word, Relaxed);
            }
            self.next = self.next.wrapping_add(1);
        };
        put(head);
        body.into_iter().for_each(put);
        Some(())
    }
}

impl Drop for Writer<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // Pairs with `Lane::unread`.
        smp_wmb();
        self.head.store(self.next);
        barrier();
        self.is_busy.store(0);
    }
}
