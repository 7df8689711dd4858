// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The settings. From this table the module makes their files, parsers and defaults and a
//! snapshot's info, and `fprof` knows what to write.

use super::{event::Event, mode::Mode};

/// What a setting's file holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Syntax {
    /// A decimal number.
    Number {
        /// The highest.
        max: u64,
        /// The one at first.
        default: u64,
    },
    /// One of some words. Its value is the word's index.
    Choice {
        /// The words.
        names: &'static [&'static str],
        /// The index of the one at first.
        default: usize,
    },
    /// The path of a control group, or nothing.
    Cgroup,
    /// Any number of entries, and at first none.
    List(Entries),
}

impl Syntax {
    /// Returns the highest number that the file takes, or 0 if it takes none.
    pub const fn max(self) -> u64 {
        match self {
            Self::Number { max, .. } => max,
            _ => 0,
        }
    }

    /// Returns the text of the default.
    pub fn default_text(&self) -> &dyn core::fmt::Display {
        match self {
            Self::Number { default, .. } => default,
            Self::Choice { names, default } => &names[*default],
            Self::Cgroup | Self::List(_) => &"",
        }
    }
}

/// What a list is of.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Entries {
    /// [Filter entries](super::filter).
    Functions,
    /// Process ids.
    Pids,
    /// CPU lists, such as `2-3`.
    Cpus,
}

/// When a setting takes effect.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Effect {
    /// When a run starts, so it cannot change during one.
    AtStart,
    /// When a table is read.
    AtRead,
}

/// The values of [`Setting::Roots`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Roots {
    /// Tasks of one name share a root.
    Name,
    /// Each process has its own.
    Process,
}

impl Roots {
    /// Their names, in the order of their discriminants.
    pub const NAMES: [&str; 2] = ["name", "process"];
}

/// The values of [`Setting::Overhead`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Overhead {
    /// The run spends nothing on finding its own cost.
    Ignore,
    /// It measures that, and the time of its tasks on and off the CPU.
    Measure,
    /// It also takes the hooks' cost out of the durations in a snapshot.
    Subtract,
}

impl Overhead {
    /// Every value, in the order of their discriminants.
    pub const ALL: [Self; 3] = [Self::Ignore, Self::Measure, Self::Subtract];
    /// Their names.
    pub const NAMES: [&str; Self::ALL.len()] = ["ignore", "measure", "subtract"];
}

const fn flag(default: bool) -> Syntax {
    Syntax::Number {
        max: 1,
        default: default as u64,
    }
}

const fn up_to(max: u64) -> Syntax {
    Syntax::Number { max, default: 0 }
}

const fn one_of(names: &'static [&'static str], default: usize) -> Syntax {
    Syntax::Choice { names, default }
}

macro_rules! settings {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $effect:ident, $syntax:expr;)*) => {
        /// A file under `rust_fprof/` that holds a setting.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Setting {
            $($(#[$doc])* $variant,)*
        }

        impl Setting {
            /// Every setting, in the order of their discriminants.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The name of its file, and its key in a snapshot's info.
            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// When it takes effect.
            pub fn effect(self) -> Effect {
                [$(Effect::$effect),*][self as usize]
            }

            /// What its file holds.
            pub const fn syntax(self) -> Syntax {
                match self {
                    $(Self::$variant => $syntax,)*
                }
            }
        }
    };
}

settings! {
    /// What a run collects.
    Mode = "mode", AtStart, one_of(&Mode::NAMES, Mode::Time as usize);
    /// The functions to profile.
    Filter = "filter", AtStart, Syntax::List(Entries::Functions);
    /// The functions to leave out.
    Notrace = "notrace", AtStart, Syntax::List(Entries::Functions);
    /// The functions whose calls alone are profiled, with all that they call.
    Below = "below", AtStart, Syntax::List(Entries::Functions);
    /// How many levels of calls are profiled, or 0 for all.
    MaxDepth = "max_depth", AtStart, up_to(1000);
    /// Whether each hit has its whole kernel and user callchain for a path.
    Stacks = "stacks", AtStart, flag(false);
    /// How many of the slowest outermost calls are kept whole.
    KeepSlowest = "keep_slowest", AtStart, up_to(100);
    /// How many of the last outermost calls that returned an errno are kept whole.
    KeepFailed = "keep_failed", AtStart, up_to(100);
    /// The threads to profile, without the others of their processes.
    Threads = "threads", AtStart, Syntax::List(Entries::Pids);
    /// The processes to profile, with their descendants.
    Pids = "pids", AtStart, Syntax::List(Entries::Pids);
    /// The control group to profile.
    Cgroup = "cgroup", AtStart, Syntax::Cgroup;
    /// The CPUs to profile.
    Cpus = "cpus", AtStart, Syntax::List(Entries::Cpus);
    /// Whether a call's time includes its profiled callees.
    GraphTime = "graph_time", AtStart, flag(true);
    /// Whether a call's time includes the time off the CPU.
    SleepTime = "sleep_time", AtStart, flag(true);
    /// The lowest average that tables show.
    ThresholdUs = "threshold_us", AtRead, up_to(u64::MAX / 1000);
    /// Whether tables show offsets in place of names.
    TextOffset = "text_offset", AtRead, flag(false);
    /// Whether timed calls go into histograms too.
    Histogram = "histogram", AtStart, flag(false);
    /// What call paths start from.
    Roots = "roots", AtStart, one_of(&Roots::NAMES, Roots::Name as usize);
    /// What a run does about its own cost.
    Overhead = "overhead", AtStart, one_of(&Overhead::NAMES, Overhead::Ignore as usize);
    /// Whether waits are followed to their causes.
    Waits = "waits", AtStart, flag(false);
    /// What samples count.
    Event = "event", AtStart, one_of(&Event::CHOICES, 0);
    /// Samples per second and CPU.
    SampleHz = "sample_hz", AtStart, up_to(20_000);
    /// The size of each CPU's ring of user stacks, or 0 to follow frame pointers.
    UserStacksKb = "user_stacks_kb", AtStart, up_to(1 << 16);
    /// Table memory per CPU, or 0 for automatic.
    BufferKb = "buffer_kb", AtStart, up_to(1 << 20);
}

impl AsRef<str> for Setting {
    fn as_ref(&self) -> &str {
        self.name()
    }
}
