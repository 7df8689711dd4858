// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a tree gives up as it fills, so that later work still shows.
//!
//! Each process has its own copy of its user frames, and each root its own copy of the paths below
//! it. Those copies would fill any tree, so they stop early, the least valuable first. What is
//! left goes to kernel frames, which tasks share.

use super::{
    label::{LabelRecord, Labels, TaskLabel},
    site::Marker,
    table::Storage,
    tree::{Node, NodeId, Tree},
};

/// A kind of detail. Its value is the fill, in sixteenths, at which no more of it is added.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Detail {
    /// The frames from which a task was woken.
    WakerFrames = 10,
    /// The user frames of a process that has hardly run, and may be one of thousands.
    BriefProcess = 11,
    /// A root for each process.
    ProcessRoots = 12,
    /// The user frames of any process.
    UserFrames = 13,
    /// A root for each task name.
    NameRoots = 14,
    /// The parts of a sleep.
    Wakers = 15,
}

/// How full a tree and its labels are.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    tree: usize,
    labels: usize,
}

impl Fill {
    /// Measures it.
    #[inline(always)]
    pub fn of(
        tree: &Tree<impl Storage<Target = [Node]>>,
        labels: &Labels<impl Storage<Target = [LabelRecord]>>,
    ) -> Self {
        Self {
            tree: tree.table().sixteenths_used(),
            labels: labels.table().sixteenths_used(),
        }
    }

    /// Returns whether more of `detail` may be added.
    #[inline(always)]
    pub fn allows(self, detail: Detail) -> bool {
        // Nothing that is worth more than a name needs a label.
        let needs_spare_labels = detail != Detail::NameRoots;
        self.tree < detail as usize && (self.labels < detail as usize || !needs_spare_labels)
    }
}

/// Returns the root of a task's paths. If that cannot be its own, returns the one that stands in:
/// that of its name, or else `[other tasks]`.
pub fn root_of(
    task: &TaskLabel,
    tree: &Tree<impl Storage<Target = [Node]>>,
    labels: &Labels<impl Storage<Target = [LabelRecord]>>,
) -> Result<NodeId, NodeId> {
    let find = |label: &TaskLabel| {
        // A task that has a root, as nearly all do, is spared the divisions in `Fill`.
        let site = labels.task(label, false).or_else(|| {
            let detail = match label.pid {
                0 => Detail::NameRoots,
                _ => Detail::ProcessRoots,
            };
            labels.task(label, Fill::of(tree, labels).allows(detail))
        })?;
        tree.child(NodeId::TOP, site).ok()
    };
    find(task).ok_or_else(|| {
        find(&TaskLabel { pid: 0, ..*task })
            .unwrap_or_else(|| tree.marker(NodeId::TOP, Marker::OtherTasks))
    })
}
