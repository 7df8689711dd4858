// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The ways in which a run can lose data.

use super::local64::Local64;

/// How a counter relates to the intervals of a run.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Scope {
    /// It counts events, so it starts again in each interval, and intervals add up.
    Interval,
    /// It counts what stays unprofiled, so each interval repeats the earlier ones' count.
    Run,
}

macro_rules! losses {
    ($($variant:ident = $key:literal, $scope:ident, $counts:literal;)*) => {
        /// One way of losing data.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Loss {
            $(#[doc = $counts] $variant,)*
        }

        impl Loss {
            /// Every kind of loss, in the order of their discriminants.
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$variant),*];

            /// The name of the counter in `status` and in a snapshot's info.
            pub fn key(self) -> &'static str {
                [$($key),*][self as usize]
            }

            /// How the counter relates to intervals.
            pub fn scope(self) -> Scope {
                [$(Scope::$scope),*][self as usize]
            }

            /// What is counted, worded to follow "lost" and a number.
            pub fn description(self) -> &'static str {
                [$($counts),*][self as usize]
            }
        }
    };
}

losses! {
    TableFull = "lost_table_full", Interval, "calls without room in the table";
    ShadowStack = "lost_shadow_stack", Interval, "calls nested too deeply";
    Recursion = "lost_recursion", Interval, "calls whose return ftrace withheld";
    NoFrames = "lost_no_frames", Interval, "calls by tasks without room for frames";
    Histogram = "lost_histogram", Interval, "calls from histograms only";
    Paths = "lost_paths", Interval, "calls from call paths only, now under [lost]";
    Samples = "lost_samples", Interval, "samples from their paths, now under [lost]";
    Throttled = "lost_throttled", Interval, "samples to perf's throttling";
    Functions = "lost_functions", Run, "functions that could not be hooked";
    NoCounter = "lost_no_counter", Interval, "samples of a CPU for which perf had no counter";
    Tasks = "lost_tasks", Run, "tasks that fgraph gave no shadow stack, with all their calls";
    Roots = "lost_roots", Interval, "times a task's own root, now shared with other tasks";
    UserFrames = "lost_user_frames", Interval, "samples' user frames, now [truncated]";
    UserStacks = "lost_user_stacks", Interval, "user stacks that could not be unwound, now [truncated]";
    Events = "lost_events", Interval, "nested calls and waits from the calls that were kept";
    Parts = "lost_parts", Interval, "times a function's time off the CPU or in an open call";
    Wakers = "lost_wakers", Interval, "times who ended a sleep, from where or when";
}

/// One CPU's loss counters.
#[derive(Default)]
pub struct Losses([Local64; Loss::ALL.len()]);

impl Losses {
    /// Counts `count` losses.
    #[inline(always)]
    pub fn add(&self, loss: Loss, count: u64) {
        self.0[loss as usize].add(count);
    }

    /// Returns how many were counted.
    pub fn get(&self, loss: Loss) -> u64 {
        self.0[loss as usize].load()
    }
}
