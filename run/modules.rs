// SPDX-License-Identifier: GPL-2.0

//! What the profiler and its run do when other modules come and go.

use super::{catalog::Catalog, functions, object::Object, settings::Mode, Profiler, Run};
use crate::{
    profile::site::{Place, Site},
    sys::module::{self, Module, Section},
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

impl module::Watcher for Profiler {
    fn arrived(&self, module: Module<'_>, section: Section) {
        let state = &mut *self.lock();
        let added = state.catalog.add(module, section);
        let profiled = added.and_then(|object| match &mut state.run {
            Some(run) => run.add_object(object),
            None => Ok(()),
        });
        if let Err(error) = profiled {
            pr_warn!(
                "cannot profile module {}: error {}\n",
                module.name(),
                error.to_errno()
            );
            let text = module.text(section);
            let functions = module.hook_addresses().filter(|hook| text.contains(hook));
            if let Some(run) = &mut state.run {
                run.lose_functions(functions.count());
            }
        }
    }

    fn leaving(&self, module: Module<'_>, section: Section) {
        let state = &mut *self.lock();
        let text = module.text(section);
        if let Some(run) = state.run.as_mut().filter(|_| !text.is_empty()) {
            run.remove_code(&text, &state.catalog);
        }
        state.catalog.remove(&text);
    }
}

impl Run {
    /// Profiles new code, as far as the run selects it.
    fn add_object(&mut self, object: Arc<Object>) -> Result {
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        if let Some(hooked) = &mut session.hooked {
            self.functions.add(object.clone())?;
            hooked.add(&object)?;
            self.reachable = hooked.count();
            session.make_room(&self.store);
        }
        Ok(())
    }

    fn lose_functions(&mut self, count: usize) {
        if self.is_running() && self.mode() != Mode::Sample {
            self.unhooked_functions += count as u64;
        }
    }

    /// Makes the data of the code in `text` independent of its addresses, which are about to be free.
    fn remove_code(&mut self, text: &Range<usize>, catalog: &Catalog) {
        let Some(session) = &mut self.session else {
            return;
        };
        if session
            .hooked
            .as_mut()
            .is_some_and(|hooked| hooked.remove(text))
        {
            let retire = |site| within(text, site).then(|| retired(self.functions.id_of(site)));
            let store = self.store.lock();
            let records = store
                .all()
                .map(|buffers| buffers.retire_functions(retire))
                .max();
            session.retired += records.unwrap_or(0);
        }
        self.functions.unload(text);
        self.name_samples(text, catalog);
    }

    pub(super) fn name_samples(&mut self, text: &Range<usize>, catalog: &Catalog) {
        for buffers in self.store.lock().all() {
            buffers.retire_samples(|site| {
                // Without memory for its name, a place is better nameless than misnamed.
                within(text, site).then(|| retired(self.places.id_of(site, catalog).unwrap_or(0)))
            });
        }
        self.places.forget_addresses(text);
    }
}

fn within(text: &Range<usize>, site: Site) -> bool {
    functions::address_of(site).is_some_and(|address| text.contains(&address))
}

fn retired(id: u32) -> Site {
    Site::new(Place::Retired(id))
}
