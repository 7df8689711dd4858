// SPDX-License-Identifier: GPL-2.0

//! The interrupt context of the running code.

use super::{arch, shims};

/// The bits of `preempt_count()` that tell which interrupts are being served.
#[derive(Clone, Copy)]
pub(crate) struct IrqContext(u32);

/// `interrupt_context_level()`.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Level {
    Task,
    Softirq,
    Hardirq,
    Nmi,
}

impl Level {
    pub(crate) const COUNT: usize = 4;
}

impl IrqContext {
    /// Marks an interrupt whose count may not say so.
    const APART: u32 = 2;

    #[inline(always)]
    pub(crate) fn current() -> Self {
        Self(arch::preempt_count() & shims::rust_fprof_interrupt_mask | threaded_softirq())
    }

    /// Returns what it will be once `HARDIRQ_OFFSET` has been added.
    #[inline(always)]
    pub(crate) fn with_hardirq(self) -> Self {
        Self(self.0.wrapping_add(shims::rust_fprof_hardirq_offset))
    }

    pub(super) fn without_hardirq(self) -> Self {
        Self(self.0 & !shims::rust_fprof_hardirq_mask)
    }

    /// Returns that of the code which this hard interrupt or NMI has interrupted.
    #[inline(always)]
    pub(super) fn interrupted(self) -> Self {
        // An NMI adds to both counts.
        let nmi_offset = shims::rust_fprof_nmi_mask & shims::rust_fprof_nmi_mask.wrapping_neg();
        let nmi = if self.level() == Level::Nmi {
            nmi_offset
        } else {
            0
        };
        let own = shims::rust_fprof_hardirq_offset.wrapping_add(nmi);
        Self(self.0.saturating_sub(own))
    }

    /// Returns an interrupt's context that differs from any that [`Self::current`] gives.
    #[inline(always)]
    pub(crate) fn apart(self) -> Self {
        Self(self.0 | Self::APART)
    }

    /// Returns zero in a task, and always an even number.
    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    /// Undoes [`Self::bits`].
    #[inline(always)]
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub(crate) fn level(self) -> Level {
        match self.0 {
            0 => Level::Task,
            // The entry and the exit of a hard interrupt run with the count of what it interrupts.
            Self::APART => Level::Hardirq,
            bits if bits & shims::rust_fprof_nmi_mask != 0 => Level::Nmi,
            bits if bits & shims::rust_fprof_hardirq_mask != 0 => Level::Hardirq,
            _ => Level::Softirq,
        }
    }
}

/// Returns whether a soft interrupt that is raised now will be run by the task, when it enables
/// them again. Returns nothing if they are being run already.
#[inline(always)]
pub(crate) fn will_task_run_softirqs() -> Option<bool> {
    let count = arch::preempt_count();
    let serving = count & shims::rust_fprof_softirq_offset != 0;
    (!serving).then_some(count & shims::rust_fprof_softirq_mask != 0)
}

#[inline(always)]
pub(crate) fn irqs_disabled() -> bool {
    shims::rust_fprof_irqs_disabled()
}

/// With `PREEMPT_RT` a softirq can be preempted, so its count is the task's.
#[cfg(CONFIG_PREEMPT_RT)]
#[inline(always)]
fn threaded_softirq() -> u32 {
    // SAFETY: The running task is valid, and only it writes the field.
    let count = unsafe { (&raw const (*arch::current()).softirq_disable_cnt).read_volatile() };
    count as u32 & shims::rust_fprof_softirq_offset
}

#[cfg(not(CONFIG_PREEMPT_RT))]
#[inline(always)]
fn threaded_softirq() -> u32 {
    0
}
