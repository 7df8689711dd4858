// SPDX-License-Identifier: MIT

//! The locations of the path that a depth-first walk is at.

use super::proto;
use prost::encoding::encode_varint;
use prost::Message;
use std::collections::VecDeque;

/// How many frames a run can have. Each length divides the one before it.
const RUN_LENGTHS: [usize; 6] = [262_144, 32_768, 4096, 512, 64, 8];

pub trait Stack {
    /// Moves to the frame at `depth` that has this `location`.
    fn visit(&mut self, depth: usize, location: u64);

    /// Appends the path's packed `ids`, leaf first, and the `definitions` of those that are new.
    fn locations(&mut self, ids: &mut Vec<u8>, definitions: &mut Vec<u8>);
}

/// A location for each frame, which takes space in the square of the depth.
#[derive(Default)]
pub struct PlainStack {
    bytes: VecDeque<u8>,
    lengths: Vec<usize>,
}

impl Stack for PlainStack {
    fn visit(&mut self, depth: usize, location: u64) {
        self.lengths.truncate(depth);
        let kept = self.lengths.last().copied().unwrap_or(0);
        self.bytes.drain(..self.bytes.len() - kept);

        let mut varint = [0; 10];
        let mut rest = &mut varint[..];
        encode_varint(location, &mut rest);
        let unused = rest.len();
        for byte in varint.iter().rev().skip(unused) {
            self.bytes.push_front(*byte);
        }
        self.lengths.push(self.bytes.len());
    }

    fn locations(&mut self, ids: &mut Vec<u8>, _: &mut Vec<u8>) {
        let (front, back) = self.bytes.as_slices();
        ids.extend_from_slice(front);
        ids.extend_from_slice(back);
    }
}

/// Locations that hold whole runs of frames, as the format allows for inlining.
///
/// A path is cut into runs that get shorter towards its leaf, so it has few however deep it is. A
/// run is used only with as many frames below it, so all runs of one length have no more frames
/// than the tree has nodes.
pub struct RunStack<'a> {
    /// The locations of single frames, with ids from 1.
    singles: &'a [proto::Location],
    path: Vec<u64>,
    /// For each length, the ids of the path's runs from the root on, or 0 until one is used.
    runs: [Vec<u64>; RUN_LENGTHS.len()],
    last_id: u64,
    root_first: Vec<u64>,
}

impl<'a> RunStack<'a> {
    pub fn new(singles: &'a [proto::Location]) -> Self {
        Self {
            singles,
            path: Vec::new(),
            runs: Default::default(),
            last_id: singles.len() as u64,
            root_first: Vec::new(),
        }
    }
}

impl Stack for RunStack<'_> {
    fn visit(&mut self, depth: usize, location: u64) {
        self.path.truncate(depth);
        self.path.push(location);
        for (runs, length) in self.runs.iter_mut().zip(RUN_LENGTHS) {
            runs.resize(depth / length, 0);
        }
    }

    fn locations(&mut self, ids: &mut Vec<u8>, definitions: &mut Vec<u8>) {
        self.root_first.clear();
        let mut start = 0;
        for (runs, length) in self.runs.iter_mut().zip(RUN_LENGTHS) {
            while self.path.len() - start >= 2 * length {
                let id = &mut runs[start / length];
                if *id == 0 {
                    self.last_id += 1;
                    *id = self.last_id;
                    definitions.extend(define(*id, &self.path[start..][..length], self.singles));
                }
                self.root_first.push(*id);
                start += length;
            }
        }
        let all = self.root_first.iter().chain(&self.path[start..]);
        all.rev().for_each(|id| encode_varint(*id, ids));
    }
}

fn define(id: u64, run: &[u64], singles: &[proto::Location]) -> Vec<u8> {
    let lines = run
        .iter()
        .rev()
        .flat_map(|id| &singles[*id as usize - 1].line);
    let location = proto::Location {
        id,
        mapping_id: 0,
        line: lines.copied().collect(),
    };
    let part = proto::Profile {
        location: vec![location],
        ..Default::default()
    };
    part.encode_to_vec()
}
