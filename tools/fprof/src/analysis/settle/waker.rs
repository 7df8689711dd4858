// SPDX-License-Identifier: MIT

//! Naming a waker and its frames in one marker, so that its functions do not pass for the sleeper's.

use crate::model::{Marker, Symbol, SymbolId, SymbolKind, Symbols};

/// Functions that only pass a wake-up on: by their whole names, their starts and their ends.
const PLUMBING: [&str; 16] = [
    "try_to_wake_up",
    "complete",
    "complete_all",
    "complete_on_current_cpu",
    "complete_with_flags",
    "complete_signal",
    "child_wait_callback",
    "ep_poll_callback",
    "folio_wake_bit",
    "folio_end_read",
    "folio_unlock",
    "kick_pool",
    "rcuwait_wake_up",
    "unlock_buffer",
    "wake_bit_function",
    "wake_page_function",
];
const PLUMBING_STARTS: [&str; 9] = [
    "wake_up",
    "__wake_up",
    "swake_up",
    "signal_wake_up",
    "folio_end_writeback",
    // The tracepoint, where the compiler has not inlined it.
    "trace_sched_",
    "__do_trace_",
    "__traceiter_",
    // The profiler's own code, and code without a name.
    "[",
];
const PLUMBING_ENDS: [&str; 2] = ["_wake_function", "pollwake"];

/// Functions that run the handlers of interrupts, timers and queued work.
const DISPATCHERS: [&str; 12] = [
    "__handle_irq_event_percpu",
    "handle_percpu_devid_irq",
    "irq_thread_fn",
    "irq_work_single",
    "__flush_smp_call_function_queue",
    "__hrtimer_run_queues",
    "call_timer_fn",
    "handle_softirqs",
    "tasklet_action_common",
    "rcu_do_batch",
    "process_one_work",
    "process_scheduled_works",
];

/// Returns a name without what the compiler adds to a clone, such as `.isra.0`.
fn source_name(symbol: &Symbol) -> &str {
    symbol.name.split('.').next().unwrap_or_default()
}

fn is_plumbing(name: &str) -> bool {
    PLUMBING.contains(&name)
        || PLUMBING_STARTS.iter().any(|start| name.starts_with(start))
        || PLUMBING_ENDS.iter().any(|end| name.ends_with(end))
}

/// What is known of a waker from its innermost frames.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) struct Waker {
    /// A task, `[hardirq]` or `[softirq]`.
    who: SymbolId,
    /// The innermost frame that is no plumbing.
    function: Option<SymbolId>,
    /// The outermost frame so far, which is the handler once a dispatcher has followed it.
    outermost: Option<SymbolId>,
    has_handler: bool,
}

impl Waker {
    pub fn new(who: SymbolId) -> Self {
        Self {
            who,
            function: None,
            outermost: None,
            has_handler: false,
        }
    }

    /// Takes the next outer frame.
    pub fn called_by(mut self, frame: SymbolId, symbols: &Symbols) -> Self {
        let name = source_name(&symbols[frame]);
        self.has_handler |= DISPATCHERS.contains(&name);
        if !self.has_handler && !is_plumbing(name) {
            self.function.get_or_insert(frame);
            self.outermost = Some(frame);
        }
        self
    }

    pub fn marker(self, symbols: &Symbols) -> Symbol {
        let who = &symbols[self.who];
        let mut text = String::from(match who.kind {
            _ if who.is_marker(Marker::Hardirq) => "interrupt",
            _ if who.is_marker(Marker::Softirq) => "softirq",
            // Which of them takes a piece of work is chance.
            SymbolKind::Task if who.name.starts_with("kworker/") => "kworker",
            _ => &who.name,
        });
        let name = |frame: SymbolId| source_name(&symbols[frame]);
        let function = self.function.map(name);
        let handler = self.outermost.filter(|_| self.has_handler).map(name);
        if let Some(handler) = handler.filter(|_| handler != function) {
            text = format!("{text} ({handler})");
        }
        match function {
            Some(function) => Symbol::woken_by(&format!("{text} in {function}")),
            None => Symbol::woken_by(&text),
        }
    }
}
