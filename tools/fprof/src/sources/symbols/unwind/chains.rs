// SPDX-License-Identifier: MIT

//! User callchains, each kept once.
//!
//! A frame is a place in a file, so all processes of one program share their chains.

use super::super::processes::Code;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use std::sync::Arc;

/// How many frames all chains together can have.
const MOST_LINKS: usize = 1 << 20;

#[derive(Clone)]
pub enum Frame {
    /// Frames that were not found.
    Cut,
    /// What was mapped at an address, if anything.
    At(u64, Option<Code>),
}

impl Frame {
    fn key(&self) -> (usize, u64) {
        match self {
            Self::Cut => (0, 0),
            Self::At(_, None) => (0, 1),
            Self::At(_, Some(Code::File(file, offset))) => (Arc::as_ptr(file).addr(), *offset),
            Self::At(address, Some(Code::Anonymous(map))) => (Arc::as_ptr(map).addr(), *address),
        }
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct FrameId(u32);

impl FrameId {
    pub const CUT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ChainId(u32);

impl ChainId {
    /// The chain of which no frame is known.
    pub const CUT: Self = Self(0);
}

pub struct Chains {
    frames: IndexMap<(usize, u64), Frame, RandomState>,
    /// Each chain as its callers and its innermost frame.
    links: IndexSet<(Option<ChainId>, FrameId), RandomState>,
}

impl Default for Chains {
    fn default() -> Self {
        Self {
            frames: IndexMap::from_iter([(Frame::Cut.key(), Frame::Cut)]),
            links: IndexSet::from_iter([(None, FrameId::CUT)]),
        }
    }
}

impl Chains {
    /// Finds or adds a frame, if there is room.
    pub fn frame_id(&mut self, frame: Frame) -> Option<FrameId> {
        let index = match self.frames.len() < MOST_LINKS {
            true => self.frames.insert_full(frame.key(), frame).0,
            false => self.frames.get_index_of(&frame.key())?,
        };
        Some(FrameId(index as u32))
    }

    /// Finds or adds the chain of `frame` below `callers`, if there is room.
    pub fn link(&mut self, callers: Option<ChainId>, frame: FrameId) -> Option<ChainId> {
        let index = match self.links.len() < MOST_LINKS {
            true => self.links.insert_full((callers, frame)).0,
            false => self.links.get_index_of(&(callers, frame))?,
        };
        Some(ChainId(index as u32))
    }

    /// The same for `frames`, which begin with the innermost.
    pub fn chain_id(&mut self, frames: &[FrameId]) -> Option<ChainId> {
        let below = |callers, frame: &FrameId| self.link(callers, *frame).map(Some);
        frames.iter().rev().try_fold(None, below)?
    }

    /// Returns a chain's callers and its innermost frame.
    pub fn split(&self, chain: ChainId) -> (Option<ChainId>, FrameId) {
        self.links[chain.0 as usize]
    }

    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    /// Returns the frames of a chain, from the innermost.
    pub fn frames(&self, chain: ChainId) -> impl Iterator<Item = &Frame> {
        let chains = std::iter::successors(Some(chain), |chain| self.split(*chain).0);
        chains.map(|chain| self.frame(self.split(chain).1))
    }

    /// Adds a chain of `other`.
    pub fn adopt(&mut self, other: &Self, chain: ChainId) -> ChainId {
        let frames = other
            .frames(chain)
            .map(|frame| self.frame_id(frame.clone()));
        let frames: Option<Vec<_>> = frames.collect();
        let chain = frames.and_then(|frames| self.chain_id(&frames));
        chain.unwrap_or(ChainId::CUT)
    }
}
