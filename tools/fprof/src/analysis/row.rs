// SPDX-License-Identifier: MIT

//! One row of a flat profile.

use crate::model::{Record, SymbolId};

/// What the sampler saw of one function or module.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Sampled {
    /// The samples in the function itself, and in what was inlined into it.
    pub samples: u64,
    /// The time that those stand for.
    pub self_ns: u64,
    /// The samples with the function anywhere in their callchain.
    pub total_samples: u64,
    /// The time that those stand for.
    pub total_ns: u64,
    /// The time off the CPU that the sample tree has below the function, which is not part of that.
    pub off_cpu_ns: u64,
}

/// What the clock says about one function or module.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Times {
    /// Wall time, with callees and open calls. Recursion counts once if a call tree shows it.
    pub total_ns: u64,
    /// Time on the CPU, without profiled callees.
    pub self_ns: u64,
    /// The part of the total that is off the CPU.
    pub off_cpu_ns: u64,
    /// The calls whose hooks ran within the total.
    pub total_calls: u64,
    /// Those whose hooks ran within the self time.
    pub self_calls: u64,
}

/// All that is known about one function or module.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The function, or some function of the module.
    pub symbol: SymbolId,
    /// Its hooked calls. Their total adds up all levels of a recursion.
    pub record: Record,
    /// Its times, if it was timed.
    pub times: Option<Times>,
    /// How many of its calls had not returned when their task or the run ended.
    pub open: u64,
    /// Its samples.
    pub sampled: Sampled,
}
