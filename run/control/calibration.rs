// SPDX-License-Identifier: GPL-2.0

//! What a run's hooks cost, as measured at its start and at its stop.

use crate::{
    profile::cost::Cost,
    run::{settings::RunConfig, state::Rig, symbols::Catalog},
    sys::work::Queue,
};
use kernel::{prelude::*, sync::Arc};

/// The cost of each kind of call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Costs {
    pub(crate) profiled: Cost,
    /// One that `below` or `max_depth` leaves out.
    pub(crate) skipped: Cost,
}

pub(super) struct Calibration {
    profiled: Rig,
    /// There is one if such a call costs less, as when its return is not hooked.
    skipped: Option<Rig>,
    costs: Costs,
}

impl Calibration {
    /// Must come before the decoys are hooked.
    pub(super) fn new(
        config: RunConfig,
        queue: &Arc<Queue>,
        catalog: &Catalog,
    ) -> Result<KBox<Self>> {
        let rig = |max_depth| {
            Rig::new(
                RunConfig {
                    max_depth,
                    ..config
                },
                queue.clone(),
                catalog,
            )
        };
        let calibration = Self {
            profiled: rig(0)?,
            skipped: (config.needs.scope && config.needs.returns)
                .then(|| rig(1))
                .transpose()?,
            costs: Costs::default(),
        };
        Ok(KBox::new(calibration, GFP_KERNEL)?)
    }

    /// The decoys must be hooked, and there must be no `HookAccess`.
    pub(super) fn measure(&mut self) {
        let profiled = self.profiled.measure();
        let skipped = self.skipped.as_ref().map_or(profiled, Rig::measure);
        self.costs = Costs { profiled, skipped };
    }

    /// Measures once more, and widens the error to cover the difference.
    pub(super) fn check(&mut self) {
        self.costs.profiled = self.costs.profiled.checked_against(self.profiled.measure());
    }

    pub(super) fn costs(&self) -> Costs {
        self.costs
    }
}
