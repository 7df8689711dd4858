// SPDX-License-Identifier: MIT

//! Putting the chains into a snapshot's trees, in place of `[user stack]`.

use super::chains::{ChainId, Chains, FrameId};
use super::ledger::Share;
use foldhash::HashMap;
use fprof_profile::snapshot::Node;

/// What a node of the snapshot is to the graft.
pub enum Role {
    /// It is `[user stack]`.
    Stack,
    /// It is the outermost of user frames that lack their callers.
    Orphan,
    Other,
}

/// One tree on its way.
pub struct Graft<'a, F> {
    old: &'a [Node],
    chains: &'a Chains,
    /// Returns the index of a frame's symbol.
    symbol_of: F,
    new: Vec<Node>,
    fates: Vec<Fate>,
    /// The new node for an old one and a chain.
    copies: HashMap<(usize, ChainId), u32>,
}

#[derive(Clone, Copy)]
enum Fate {
    /// It has this one new node.
    Kept(u32),
    /// It is `[user stack]`, below this new node.
    Stack(u32),
    /// It has a copy for each chain.
    Split,
}

impl<'a, F: FnMut(FrameId) -> u32> Graft<'a, F> {
    pub fn new(old: &'a [Node], chains: &'a Chains, symbol_of: F) -> Self {
        Self {
            new: Vec::with_capacity(old.len()),
            fates: Vec::with_capacity(old.len()),
            copies: HashMap::default(),
            old,
            chains,
            symbol_of,
        }
    }

    /// Returns the new tree. Its calls and time add up to those of the old one.
    pub fn apply<'s>(
        mut self,
        roles: &[Role],
        shares_of: impl Fn(usize) -> &'s [(ChainId, Share)],
    ) -> Vec<Node> {
        let mut inherited: Vec<&[_]> = Vec::with_capacity(self.old.len());
        for ((index, node), role) in self.old.iter().enumerate().zip(roles) {
            let (parent, own) = (node.parent.get() as usize, shares_of(index));
            let above = inherited.get(parent).copied().unwrap_or_default();
            inherited.push(if own.is_empty() { above } else { own });

            let fate = match (self.fates.get(parent).copied(), role) {
                (None, _) => Fate::Kept(self.push(Node::NO_PARENT, node.symbol.get())),
                (Some(Fate::Kept(parent)), Role::Stack) => Fate::Stack(parent),
                (Some(Fate::Kept(parent)), Role::Orphan) => {
                    let cut = (self.symbol_of)(FrameId::CUT);
                    let cut = self.push(parent, cut);
                    Fate::Kept(self.push(cut, node.symbol.get()))
                }
                (Some(Fate::Kept(parent)), _) => Fate::Kept(self.push(parent, node.symbol.get())),
                (Some(Fate::Stack(_) | Fate::Split), _) => Fate::Split,
            };
            self.fates.push(fate);
            match fate {
                Fate::Kept(new) => self.count(new, node.calls.get(), node.self_ns.get()),
                _ if node.calls == 0 && node.self_ns == 0 => {}
                _ => self.share_out(index, inherited[index], !own.is_empty()),
            }
        }
        self.new
    }

    fn share_out(&mut self, index: usize, shares: &[(ChainId, Share)], are_own: bool) {
        let (calls, ns) = (self.old[index].calls.get(), self.old[index].self_ns.get());
        let weigh = |(chain, share): &(_, Share)| (*chain, share.calls, share.time.max(0) as u64);
        let mut weights = Vec::from_iter(shares.iter().map(weigh));
        weights.sort_unstable();
        let sums = |weights: &[(_, u64, u64)]| {
            let add = |(calls, time), weight: &(ChainId, u64, u64)| {
                (calls + u128::from(weight.1), time + u128::from(weight.2))
            };
            weights.iter().fold((0, 0), add)
        };

        // Calls whose credits were lost are taken for average ones.
        let (credited, time) = sums(&weights);
        let missing = u128::from(calls).saturating_sub(credited);
        if weights.is_empty() {
            weights.push((ChainId::CUT, 1, 1));
        } else if are_own && missing != 0 {
            let time = time.saturating_mul(missing) / credited;
            weights.push((ChainId::CUT, missing as u64, time as u64));
        }

        let (all_calls, all_time) = sums(&weights);
        let (mut calls, mut by_calls) = (Dealer(calls, all_calls), Dealer(ns, all_calls));
        let mut by_time = Dealer(ns, all_time);
        for (chain, its_calls, its_time) in weights {
            let ns = match all_time {
                0 => by_calls.deal(its_calls),
                _ => by_time.deal(its_time),
            };
            let calls = calls.deal(its_calls);
            if calls != 0 || ns != 0 {
                let copy = self.copy(index, chain);
                self.count(copy, calls, ns);
            }
        }
    }

    /// Finds or adds the node that an old one is below `chain`.
    fn copy(&mut self, index: usize, chain: ChainId) -> u32 {
        if let Some(copy) = self.copies.get(&(index, chain)) {
            return *copy;
        }
        let node = self.old[index];
        let (parent, symbol) = match (self.fates[index], self.chains.split(chain)) {
            (Fate::Stack(root), (callers, frame)) => (
                callers.map_or(root, |callers| self.copy(index, callers)),
                (self.symbol_of)(frame),
            ),
            _ => (
                self.copy(node.parent.get() as usize, chain),
                node.symbol.get(),
            ),
        };
        let copy = self.push(parent, symbol);
        self.copies.insert((index, chain), copy);
        copy
    }

    fn push(&mut self, parent: u32, symbol: u32) -> u32 {
        self.new.push(Node {
            parent: parent.into(),
            symbol: symbol.into(),
            ..Node::default()
        });
        self.new.len() as u32 - 1
    }

    fn count(&mut self, node: u32, calls: u64, ns: u64) {
        let node = &mut self.new[node as usize];
        node.calls += calls;
        node.self_ns += ns;
    }
}

/// What is left to deal out, and the weight of those who have yet to get theirs.
struct Dealer(u64, u128);

impl Dealer {
    fn deal(&mut self, weight: u64) -> u64 {
        let part = (u128::from(self.0) * u128::from(weight)).checked_div(self.1);
        let part = part.unwrap_or(0) as u64;
        *self = Self(self.0 - part, self.1 - u128::from(weight));
        part
    }
}
