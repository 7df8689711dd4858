// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The 32-bit names under which tables know functions and other frames.

/// What a record or a node is about. It is at least 2^29, and is the low half of their keys.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Site(u32);

/// A [`Site`], taken apart.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Place {
    /// Kernel code, by its address as the architecture packs it. The top bit is set.
    Code(u32),
    /// Code whose address went to something else, by a number that the reader keeps.
    Retired(u32),
    /// A task or a user address, by the index of its [`label`](super::label).
    Label(u32),
    /// No code at all.
    Marker(Marker),
}

/// The nodes of a tree that stand for no code.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Marker {
    /// The task was blocked.
    Sleep,
    /// The task was runnable, and waited for a CPU.
    Preempted,
    /// What did not fit.
    Lost,
    /// The root of hard interrupts.
    Hardirq,
    /// The root of soft interrupts.
    Softirq,
    /// The root of NMIs.
    Nmi,
    /// A virtual machine's code.
    Guest,
    /// Frames that a callchain had no room for, or that could not be found.
    Truncated,
    /// The time of an idle task that no sample stands for, as when the cycles counter halts.
    Idle,
    /// The root of the tasks that had no room for one of their own.
    OtherTasks,
    /// A task's time on the CPU outside all calls.
    User,
    /// The calls above it had not returned when their task or the run ended.
    Open,
    /// The time of the hooks and of the sampler.
    Profiler,
    /// User frames that are for the reader of `user_stacks` to find.
    UserStack,
    /// The part of a sleep after the wake-up.
    Runnable,
}

impl Marker {
    /// Every marker, in the order of their discriminants.
    pub const ALL: [Self; 15] = [
        Self::Sleep,
        Self::Preempted,
        Self::Lost,
        Self::Hardirq,
        Self::Softirq,
        Self::Nmi,
        Self::Guest,
        Self::Truncated,
        Self::Idle,
        Self::OtherTasks,
        Self::User,
        Self::Open,
        Self::Profiler,
        Self::UserStack,
        Self::Runnable,
    ];

    /// The name of the marker's symbol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sleep => "[sleep]",
            Self::Preempted => "[preempted]",
            Self::Lost => "[lost]",
            Self::Hardirq => "[hardirq]",
            Self::Softirq => "[softirq]",
            Self::Nmi => "[nmi]",
            Self::Guest => "[guest]",
            Self::Truncated => "[truncated]",
            Self::Idle => "[idle]",
            Self::OtherTasks => "[other tasks]",
            Self::User => "[user]",
            Self::Open => "[open]",
            Self::Profiler => "[rust_fprof]",
            Self::UserStack => "[user stack]",
            Self::Runnable => "[wait for CPU]",
        }
    }
}

const RETIRED: u32 = 1 << 29;
const LABEL: u32 = 2 << 29;
const MARKER: u32 = 3 << 29;
const NUMBER_MASK: u32 = (1 << 29) - 1;

impl Site {
    /// Packs a place. The numbers of retired code and of labels are below 2^29.
    #[inline(always)]
    pub const fn new(place: Place) -> Self {
        Self(match place {
            Place::Code(packed) => packed,
            Place::Retired(number) => RETIRED | number,
            Place::Label(index) => LABEL | index,
            Place::Marker(marker) => MARKER | marker as u32,
        })
    }

    /// Returns what the site stands for.
    pub fn place(self) -> Place {
        let number = self.0 & NUMBER_MASK;
        match self.0 & !NUMBER_MASK {
            RETIRED => Place::Retired(number),
            LABEL => Place::Label(number),
            MARKER => Place::Marker(Marker::ALL[number as usize % Marker::ALL.len()]),
            _ => Place::Code(self.0),
        }
    }

    /// Returns whether it is kernel code, loaded or not.
    #[inline(always)]
    pub fn is_code(self) -> bool {
        !matches!(self.0 & !NUMBER_MASK, LABEL | MARKER)
    }

    /// Returns the key of this site together with `detail`, such as a parent or a bucket.
    #[inline(always)]
    pub const fn key(self, detail: u32) -> u64 {
        ((detail as u64) << 32) | self.0 as u64
    }

    /// Undoes [`Self::key`].
    #[inline(always)]
    pub const fn split(key: u64) -> (Self, u32) {
        (Self(key as u32), (key >> 32) as u32)
    }
}

impl From<Marker> for Site {
    #[inline(always)]
    fn from(marker: Marker) -> Self {
        Self::new(Place::Marker(marker))
    }
}
