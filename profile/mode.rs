// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The modes, and what each needs. Other code asks for a need, and not for a mode.

/// What a run collects.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Mode {
    /// Exact hits per function.
    Count,
    /// Hits and times per function.
    Time,
    /// All of that, and calls and time per call path.
    Graph,
    /// Sampled kernel and user callchains.
    Sample,
    /// Calls per path from entries alone, and time from samples and task switches.
    Paths,
}

/// The machinery that a run uses.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Needs {
    /// A hook on function entries.
    pub entries: bool,
    /// A hook on their returns, and so durations.
    pub returns: bool,
    /// State for each task, which follows it from CPU to CPU.
    pub task_state: bool,
    /// A tree of exact call paths.
    pub call_tree: bool,
    /// An unwinder at each hit, whose callchain is then the call's path.
    pub stacks: bool,
    /// A choice of calls by what they are within, or by their depth.
    pub scope: bool,
    /// A log of each task's outermost call, so that it can be kept whole.
    pub logs: bool,
    /// Latency histograms.
    pub histograms: bool,
    /// Each function's time off the CPU and in open calls, for want of a tree that has those.
    pub parts: bool,
    /// A perf counter, and a tree for its callchains.
    pub samples: bool,
    /// Probes that tell who ends each sleep, and samples of the waits in that same tree.
    pub wakers: bool,
}

impl Needs {
    /// Whether the profile has callchains, and so user addresses.
    pub fn callchains(self) -> bool {
        self.samples || self.stacks || self.logs
    }

    /// Whether call paths have to be inferred from entries.
    #[inline(always)]
    pub fn trails(self) -> bool {
        self.call_tree && !self.returns && !self.stacks
    }
}

impl Mode {
    /// Every mode, in the order of their discriminants.
    pub const ALL: [Self; 5] = [
        Self::Count,
        Self::Time,
        Self::Graph,
        Self::Sample,
        Self::Paths,
    ];
    /// Their names in tracefs and in a profile.
    pub const NAMES: [&str; Self::ALL.len()] = ["count", "time", "graph", "sample", "paths"];

    /// Returns the mode's name.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Returns the mode of a name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    /// Says what the mode collects.
    pub fn description(self) -> &'static str {
        match self {
            Self::Count => "Exact hits per function",
            Self::Time => "Hits, times and latency histograms per function",
            Self::Graph => "All of that, and calls and time per call path",
            Self::Sample => "Sampled kernel and user callchains",
            Self::Paths => "Exact calls per path, with sampled time",
        }
    }

    /// Returns what the mode needs whatever the other settings are.
    pub fn needs(self) -> Needs {
        let counting = Needs {
            entries: true,
            ..Needs::default()
        };
        let timing = Needs {
            returns: true,
            task_state: true,
            ..counting
        };
        match self {
            Self::Count => counting,
            Self::Time => timing,
            Self::Graph => Needs {
                call_tree: true,
                ..timing
            },
            Self::Sample => Needs {
                samples: true,
                ..Needs::default()
            },
            Self::Paths => Needs {
                task_state: true,
                call_tree: true,
                samples: true,
                ..counting
            },
        }
    }
}

impl core::fmt::Display for Mode {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.name())
    }
}
