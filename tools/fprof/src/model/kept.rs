// SPDX-License-Identifier: MIT

//! Single calls that were kept whole.

use super::{Setting, SymbolId};

/// How many registers of arguments the module keeps. That of the result follows them.
pub const ARGUMENTS: usize = 6;

/// Why a call was kept.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Reason {
    /// It was among the slowest.
    Slowest,
    /// It was among the last that returned an errno.
    Failed,
}

impl Reason {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Slowest, Self::Failed];

    /// Returns the setting that says how many calls are kept for it.
    pub fn setting(self) -> Setting {
        match self {
            Self::Slowest => Setting::KeepSlowest,
            Self::Failed => Setting::KeepFailed,
        }
    }

    /// Returns its name, which is also that of its option.
    pub fn name(self) -> &'static str {
        match self {
            Self::Slowest => "slowest",
            Self::Failed => "failed",
        }
    }
}

/// What BTF says about a function's result.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Returns {
    /// Nothing, so that an errno is a guess.
    #[default]
    Unknown,
    /// It can be an errno.
    Errors,
    /// It cannot.
    NoErrors,
}

/// A kept call, or a call or a wait within it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Event {
    /// The function, `[sleep]` or `[preempted]`.
    pub symbol: SymbolId,
    /// 0 for the kept call. That of any other is from 1 to one more than that of the one before.
    pub depth: u32,
    /// How long after the kept call it began.
    pub start_ns: u64,
    /// How long it took, if its return was seen.
    pub duration_ns: Option<u64>,
    /// The error that it returned, or 0.
    pub errno: u32,
    /// Whether only the low half of the result is that error.
    pub is_narrow: bool,
    /// What its function can return.
    pub returns: Returns,
    /// Whether it is the first call of an interrupt.
    pub is_interrupt: bool,
}

impl Event {
    /// Whether it has an errno that no type vouches for.
    pub fn is_guess(&self) -> bool {
        self.errno != 0 && self.returns == Returns::Unknown
    }
}

/// The registers of the arguments and of the result, less those that the module hid.
pub type Registers = [Option<u64>; ARGUMENTS + 1];

/// An argument or a result.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Value {
    /// The parameter, or [`Self::RESULT`].
    pub name: String,
    /// The value as C would write it, unless it may have been a kernel address.
    pub text: Option<String>,
}

impl Value {
    /// The name of the result, which no parameter can have.
    pub const RESULT: &str = "return";
}

/// What is the same in two copies of a call that was kept for both reasons.
pub type Identity = (u64, u32, u32);

/// One call, and all that happened within it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Call {
    /// Why it was kept.
    pub reason: Reason,
    /// Its task, with the process.
    pub task: SymbolId,
    /// Its thread.
    pub thread: u32,
    /// The CPU on which it returned.
    pub cpu: u32,
    /// When it began, in nanoseconds since 1970.
    pub began_ns: u64,
    /// The frames above it, outermost first.
    pub callchain: Vec<SymbolId>,
    /// The call itself, and then what it did in the order of beginning. It is never empty.
    pub events: Vec<Event>,
    /// How many later events had no room.
    pub lost: u32,
    /// What the module saw, until it has become `values`. It is never saved, since a register that
    /// the function does not use can hold half of a kernel address.
    pub registers: Option<Registers>,
    /// The arguments and the result.
    pub values: Vec<Value>,
}

impl Call {
    /// Returns the event of the call itself.
    pub fn own(&self) -> &Event {
        &self.events[0]
    }

    /// Returns when and where it ran.
    pub fn identity(&self) -> Identity {
        (self.began_ns, self.thread, self.cpu)
    }

    /// Returns how long it took.
    pub fn duration_ns(&self) -> u64 {
        self.own().duration_ns.unwrap_or(0)
    }

    /// Returns its arguments.
    pub fn arguments(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(|v| v.name != Value::RESULT)
    }

    /// Whether it has arguments that are merely registers with small numbers.
    pub fn has_guessed_arguments(&self) -> bool {
        self.own().returns == Returns::Unknown && self.arguments().next().is_some()
    }

    /// Returns its result, if it has a known one.
    pub fn result(&self) -> Option<&Value> {
        self.values.iter().find(|v| v.name == Value::RESULT)
    }

    /// Returns the frames of its callchain and the symbols of its events.
    pub fn frames(&self) -> impl Iterator<Item = SymbolId> + '_ {
        let events = self.events.iter().map(|event| event.symbol);
        self.callchain.iter().copied().chain(events)
    }

    /// Returns the index of each event's caller. The kept call has none.
    pub fn parents(&self) -> Vec<Option<usize>> {
        let mut open = Vec::new();
        let parent = |(index, event): (usize, &Event)| {
            open.truncate(event.depth as usize);
            let parent = open.last().copied();
            open.push(index);
            parent
        };
        self.events.iter().enumerate().map(parent).collect()
    }

    /// Returns, for each event, the index of the first one that is not within it.
    pub fn ends(&self) -> Vec<usize> {
        let mut ends: Vec<_> = (1..=self.events.len()).collect();
        for (index, parent) in self.parents().into_iter().enumerate().rev() {
            if let Some(parent) = parent {
                ends[parent] = ends[parent].max(ends[index]);
            }
        }
        ends
    }

    /// Replaces each of its symbols by what `translate` makes of it.
    pub fn translate(&mut self, translate: impl Fn(SymbolId) -> SymbolId) {
        let events = self.events.iter_mut().map(|event| &mut event.symbol);
        for symbol in events.chain(&mut self.callchain).chain([&mut self.task]) {
            *symbol = translate(*symbol);
        }
    }
}

/// Returns the events directly within `parent`, given the [`Call::ends`] of all.
pub fn children(ends: &[usize], parent: usize) -> impl Iterator<Item = usize> + '_ {
    let within = move |index: usize| Some(index).filter(|index| *index < ends[parent]);
    std::iter::successors(within(parent + 1), move |child| within(ends[*child]))
}
