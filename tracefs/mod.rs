// SPDX-License-Identifier: GPL-2.0

//! The files that users see, as `Documentation/interfaces/tracefs.md` describes them.

mod error_log;
mod list;
mod owner;
mod report;
mod rotate;
mod switch;
mod user_stacks;
mod value;

use crate::{
    profile::setting::{Setting, Syntax},
    run::{settings::ListSetting, Profiler, ProfilerState},
    sys::{
        cpu,
        tracefs::{Access, Contents, Dir, Files, OpenFile},
    },
};
use kernel::{prelude::*, str::CString, sync::Arc};

const READ_ONLY: u16 = 0o440;
const READ_WRITE: u16 = 0o640;
const WRITE_ONLY: u16 = 0o200;

/// Creates all files.
pub(crate) fn create(profiler: &Arc<Profiler>) -> Result<Files> {
    let state = profiler.lock();
    let (root, files) = (Dir::root(state.tracefs()), Files::new(state.tracefs())?);
    drop(state);
    let mut builder = Builder { files, profiler };

    let own = builder.files.add_dir(&root, c"rust_fprof")?;
    builder.switch_and_tables(&own)?;
    for setting in Setting::ALL {
        let name = CString::try_from_fmt(fmt!("{}", setting.name()))?;
        builder.setting(&own, &name, setting)?;
    }
    builder.report(&own, c"status", |state, out| state.show_status(out))?;
    builder.report(&own, c"snapshot", ProfilerState::show_snapshot)?;
    builder.file(&own, c"rotate", WRITE_ONLY, |profiler, _| {
        Ok(rotate::Rotate(profiler))
    })?;
    builder.file(&own, c"error_log", READ_WRITE, |_, access| {
        Ok(error_log::ErrorLog::open(access))
    })?;
    // Even reading these changes things, so they are not for those who may only read.
    builder.file(&own, c"user_stacks", 0o400, |profiler, _| {
        profiler.lock().stack_reader().map(user_stacks::UserStacks)
    })?;
    builder.file(&own, c"owner", 0o600, owner::Owner::claim)?;

    if cfg!(not(CONFIG_FUNCTION_PROFILER)) {
        builder.switch_and_tables(&root)?;
        let options = builder.find_or_add_dir(&root, c"options")?;
        builder.setting(&options, c"graph-time", Setting::GraphTime)?;
        builder.setting(&options, c"prof-text-offset", Setting::TextOffset)?;
    }
    Ok(builder.files)
}

struct Builder<'a> {
    files: Files,
    profiler: &'a Arc<Profiler>,
}

impl Builder<'_> {
    fn file<T: OpenFile + 'static>(
        &mut self,
        dir: &Dir,
        name: &CStr,
        mode: u16,
        open: impl Fn(Arc<Profiler>, Access) -> Result<T> + Send + Sync + 'static,
    ) -> Result {
        let profiler = self.profiler.clone();
        self.files.add_file(dir, name, mode, move |access| {
            Ok(KBox::new(open(profiler.clone(), access)?, GFP_KERNEL)?)
        })
    }

    fn report(
        &mut self,
        dir: &Dir,
        name: &CStr,
        show: impl Fn(&mut ProfilerState, &mut Contents) -> Result + Copy + Send + Sync + 'static,
    ) -> Result {
        self.file(dir, name, READ_ONLY, move |profiler, _| {
            Ok(report::Report { profiler, show })
        })
    }

    fn setting(&mut self, dir: &Dir, name: &CStr, setting: Setting) -> Result {
        match setting.syntax() {
            Syntax::List(entries) => self.file(dir, name, READ_WRITE, move |profiler, access| {
                Ok(list::ListFile::new(
                    profiler,
                    ListSetting { setting, entries },
                    access,
                ))
            }),
            _ => self.file(dir, name, READ_WRITE, move |profiler, access| {
                Ok(value::ValueFile::new(profiler, setting, access))
            }),
        }
    }

    fn switch_and_tables(&mut self, dir: &Dir) -> Result {
        // The branch profiler has its tables in the same directory.
        let tables = self.find_or_add_dir(dir, c"trace_stat")?;
        for cpu in cpu::possible() {
            let name = CString::try_from_fmt(fmt!("function{}", cpu.as_u32()))?;
            self.report(&tables, &name, move |state, out| state.show_table(cpu, out))?;
        }
        self.file(
            dir,
            c"function_profile_enabled",
            READ_WRITE,
            |profiler, _| Ok(switch::Switch(profiler)),
        )
    }

    fn find_or_add_dir(&mut self, parent: &Dir, name: &CStr) -> Result<Dir> {
        parent
            .find(name)
            .or_else(|_| self.files.add_dir(parent, name))
    }
}

/// Removes the mark that some editors begin a text file with.
fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
