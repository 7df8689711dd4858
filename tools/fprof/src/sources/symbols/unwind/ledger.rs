// SPDX-License-Identifier: MIT

//! From the module's records to how much of each node came from each chain.

use super::super::processes::Processes;
use super::chains::ChainId;
use super::walk::{Memory, Walker};
use foldhash::HashMap;
use fprof_profile::user_stack::{
    Credit, Handle, Link, Record, Stack, StackId, BLOCK_WORDS, WINDOW_WORDS,
};
use rustix::process::{test_kill_process, Pid};

const MOST_SHARES: usize = 1 << 19;
/// Below this many threads with a held stack, nobody looks for those that have ended.
const FEW_THREADS: usize = 4096;

/// A chain's part in a node.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Share {
    pub calls: u64,
    pub time: i64,
}

/// Our end of one of the module's lanes.
#[derive(Default)]
struct Lane {
    /// Empty until it is needed.
    window: Vec<u64>,
    links: Vec<Link>,
    last: Option<(Stack, ChainId)>,
}

#[derive(Default)]
pub struct Ledger {
    pub walker: Walker,
    /// Credits that found no stack or no room.
    pub lost: u64,
    lanes: HashMap<usize, Lane>,
    /// The stacks of this read and of the last.
    recent: [HashMap<StackId, ChainId>; 2],
    /// The last held stack of each thread, with its time.
    held: HashMap<u32, (StackId, u64, ChainId)>,
    living_threads: usize,
    /// Credits that came before their stacks.
    early: Vec<Credit>,
    shares: HashMap<(Handle, ChainId), Share>,
}

impl Ledger {
    /// Takes in one read of `user_stacks`, and returns the most words that one lane had.
    pub fn add(&mut self, mut words: &[u64], processes: &mut Processes) -> usize {
        self.recent.swap(0, 1);
        self.recent[0].clear();
        let (overdue, mut most) = (std::mem::take(&mut self.early), 0);
        let mut next = Record::take(&mut words);
        while let Some(Record::Lane(number)) = next {
            let (mut lane, before) = (self.lanes.remove(&number).unwrap_or_default(), words.len());
            next = self.add_lane(&mut lane, &mut words, processes);
            most = most.max(before - words.len());
            self.lanes.insert(number, lane);
        }
        processes.forget_answers();

        self.lost += overdue.iter().filter(|credit| !self.book(credit)).count() as u64;
        let mut early = std::mem::take(&mut self.early);
        early.retain(|credit| !self.book(credit));
        self.early = early;
        self.forget_dead_threads();
        most
    }

    /// Returns the record that is for another lane.
    fn add_lane<'a>(
        &mut self,
        lane: &mut Lane,
        words: &mut &'a [u64],
        processes: &mut Processes,
    ) -> Option<Record<'a>> {
        lane.window.resize(WINDOW_WORDS, 0);
        loop {
            match Record::take(words)? {
                next @ Record::Lane(_) => return Some(next),
                Record::Block(index, block) => {
                    let place = lane.window.get_mut(index..)?.get_mut(..BLOCK_WORDS)?;
                    place.copy_from_slice(block);
                }
                Record::Link(link) => lane.links.push(link),
                Record::Stack(stack) => self.add_stack(lane, stack, processes),
                Record::Credit(credit) => match lane.last {
                    Some((stack, chain)) if stack.id == credit.stack => self.share(&credit, chain),
                    _ => self.early.push(credit),
                },
            }
        }
    }

    fn add_stack(&mut self, lane: &mut Lane, stack: Stack, processes: &mut Processes) {
        // Those of a stack that then found the ring full come first, and are out of date.
        lane.links.reverse();
        let memory = Memory {
            stack: &stack,
            window: &lane.window,
            links: &lane.links,
        };
        let chain = self.walker.walk(&memory, processes);
        self.lost += u64::from(chain.is_none());
        let chain = chain.unwrap_or(ChainId::CUT);

        lane.links.clear();
        if let Some((last, chain)) = lane.last.replace((stack, chain)) {
            // An interrupt's stack can come between another and its credit.
            self.recent[0].insert(last.id, chain);
        }
        if stack.is_held {
            let mut new = (stack.id, stack.time_ns, chain);
            let held = self.held.entry(stack.id.thread()).or_insert(new);
            if held.1 <= new.1 {
                std::mem::swap(held, &mut new);
            }
            self.recent[0].insert(new.0, new.2);
        }
    }

    /// Returns whether the credit's stack is known.
    fn book(&mut self, credit: &Credit) -> bool {
        let id = credit.stack;
        let held = self.held.get(&id.thread()).filter(|held| held.0 == id);
        let mut recent = self.recent.iter().filter_map(|stacks| stacks.get(&id));
        let chain = held.map(|held| held.2).or_else(|| recent.next().copied());
        chain.inspect(|chain| self.share(credit, *chain)).is_some()
    }

    fn share(&mut self, credit: &Credit, mut chain: ChainId) {
        if self.shares.len() >= MOST_SHARES && !self.shares.contains_key(&(credit.node, chain)) {
            self.lost += 1;
            chain = ChainId::CUT;
        }
        let share = self.shares.entry((credit.node, chain)).or_default();
        share.calls += 1;
        share.time = share.time.wrapping_add(credit.time as i64);
    }

    fn forget_dead_threads(&mut self) {
        if self.held.len() < FEW_THREADS.max(2 * self.living_threads) {
            return;
        }
        self.held.retain(|thread, (id, _, chain)| {
            // Its last credits may be on their way.
            self.recent[0].insert(*id, *chain);
            Pid::from_raw(*thread as i32).is_some_and(|thread| test_kill_process(thread).is_ok())
        });
        self.living_threads = self.held.len();
    }

    /// Returns the shares of each node.
    pub fn shares(&self) -> HashMap<Handle, Vec<(ChainId, Share)>> {
        let mut nodes = HashMap::<_, Vec<_>>::default();
        for ((node, chain), share) in &self.shares {
            nodes.entry(*node).or_default().push((*chain, *share));
        }
        nodes
    }

    /// Drops the shares of the tables up to `serial`, and the chains that only they had.
    pub fn close(&mut self, serial: u64) {
        let old = self.walker.renew();
        let mut adopted = HashMap::default();
        let mut adopt = |chain: ChainId| {
            let entry = adopted.entry(chain);
            *entry.or_insert_with(|| self.walker.chains.adopt(&old, chain))
        };
        let later = self
            .shares
            .drain()
            .filter(|((node, _), _)| node.serial() > serial);
        let later = later.map(|((node, chain), share)| ((node, adopt(chain)), share));
        self.shares = later.collect();

        let lasts = self
            .lanes
            .values_mut()
            .filter_map(|lane| lane.last.as_mut());
        let held = self.held.values_mut().map(|(.., chain)| chain);
        let recent = self.recent.iter_mut().flat_map(HashMap::values_mut);
        for chain in lasts.map(|(_, chain)| chain).chain(held).chain(recent) {
            *chain = adopt(*chain);
        }
    }
}
