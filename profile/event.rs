// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a sampler can count, by perf's names and numbers.

/// How an event comes to the sampler.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Origin {
    /// From a timer, which waits until interrupts are on.
    Timer,
    /// From the processor, which interrupts after a number of them.
    Hardware,
    /// From the handler of each exception, with its registers.
    Fault,
    /// From the scheduler, which makes registers up.
    Scheduler,
}

/// `enum perf_type_id`.
const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;

/// `PERF_COUNT_HW_CACHE_OP_READ` and `PERF_COUNT_HW_CACHE_RESULT_MISS`.
const LOAD_MISSES: u64 = 1 << 16;

macro_rules! events {
    ($($variant:ident = $name:literal, $origin:ident, $kind:expr, $config:expr;)*) => {
        /// One of perf's events.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Event {
            $(#[doc = $name] $variant,)*
        }

        impl Event {
            /// Every event, in the order of their discriminants.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];
            /// The values of the `event` setting: [`TIME`], and then the name of each.
            pub const CHOICES: [&str; 1 + Self::ALL.len()] = [TIME, $($name),*];

            /// How it comes to the sampler.
            #[inline(always)]
            pub fn origin(self) -> Origin {
                match self {
                    $(Self::$variant => Origin::$origin,)*
                }
            }

            /// The `type` and the `config` of its `perf_event_attr`.
            pub fn attributes(self) -> (u32, u64) {
                [$(($kind, $config)),*][self as usize]
            }
        }
    };
}

/// The choice of no event: samples stand for time, by the best counter that there is.
pub const TIME: &str = "time";

events! {
    CpuClock = "cpu-clock", Timer, SOFTWARE, 0;
    PageFaults = "page-faults", Fault, SOFTWARE, 2;
    ContextSwitches = "context-switches", Scheduler, SOFTWARE, 3;
    CpuMigrations = "cpu-migrations", Scheduler, SOFTWARE, 4;
    MinorFaults = "minor-faults", Fault, SOFTWARE, 5;
    MajorFaults = "major-faults", Fault, SOFTWARE, 6;
    Cycles = "cycles", Hardware, HARDWARE, 0;
    Instructions = "instructions", Hardware, HARDWARE, 1;
    CacheReferences = "cache-references", Hardware, HARDWARE, 2;
    CacheMisses = "cache-misses", Hardware, HARDWARE, 3;
    Branches = "branches", Hardware, HARDWARE, 4;
    BranchMisses = "branch-misses", Hardware, HARDWARE, 5;
    BusCycles = "bus-cycles", Hardware, HARDWARE, 6;
    StalledFrontend = "stalled-cycles-frontend", Hardware, HARDWARE, 7;
    StalledBackend = "stalled-cycles-backend", Hardware, HARDWARE, 8;
    RefCycles = "ref-cycles", Hardware, HARDWARE, 9;
    DataMisses = "L1-dcache-load-misses", Hardware, CACHE, LOAD_MISSES;
    CodeMisses = "L1-icache-load-misses", Hardware, CACHE, LOAD_MISSES | 1;
    LastLevelMisses = "LLC-load-misses", Hardware, CACHE, LOAD_MISSES | 2;
    DataTlbMisses = "dTLB-load-misses", Hardware, CACHE, LOAD_MISSES | 3;
    CodeTlbMisses = "iTLB-load-misses", Hardware, CACHE, LOAD_MISSES | 4;
}

impl Event {
    /// Returns the event of an index into [`Self::CHOICES`].
    pub fn chosen(index: usize) -> Option<Self> {
        Self::ALL.get(index.checked_sub(1)?).copied()
    }

    /// Returns the event of a name, or of one of perf's other names for it.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "faults" => Some(Self::PageFaults),
            "cs" => Some(Self::ContextSwitches),
            "migrations" => Some(Self::CpuMigrations),
            "cpu-cycles" => Some(Self::Cycles),
            "branch-instructions" => Some(Self::Branches),
            _ => Self::ALL.into_iter().find(|event| event.name() == name),
        }
    }

    /// Returns its name.
    pub fn name(self) -> &'static str {
        Self::CHOICES[1 + self as usize]
    }

    /// Whether its samples weigh a number of events, and not time.
    #[inline(always)]
    pub fn is_counted(self) -> bool {
        self.origin() != Origin::Timer
    }
}
