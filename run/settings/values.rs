// SPDX-License-Identifier: GPL-2.0

//! The value of each setting, and its text.

use super::list::{List, ListSetting};
use crate::{
    profile::{
        event::Event,
        mode::Mode,
        setting::{Overhead, Roots, Setting, Syntax},
    },
    sys::{
        cgroup::Cgroup,
        hook::{self, Backend},
        memory, parse,
        tracefs::{
            error_log::{quoted, refuse},
            Contents,
        },
    },
};
use kernel::{fmt, prelude::*};

pub(super) const DEFAULT_SAMPLE_HZ: u64 = 997;
const MAX_CGROUP_PATH: usize = 4095;

/// All settings. Each has a place in both arrays, and uses the one that its [`Syntax`] asks for.
pub(crate) struct Settings {
    numbers: [u64; Setting::ALL.len()],
    lists: [List; Setting::ALL.len()],
    /// Empty for none.
    cgroup: KVVec<u8>,
}

impl Default for Settings {
    fn default() -> Self {
        let numbers = Setting::ALL.map(|setting| match setting.syntax() {
            _ if setting == Setting::Mode && !Backend::HAS_RETURNS => Mode::Count as u64,
            Syntax::Number { default, .. } => default,
            Syntax::Choice { default, .. } => default as u64,
            Syntax::Cgroup | Syntax::List(_) => 0,
        });
        Self {
            numbers,
            lists: Default::default(),
            cgroup: KVVec::new(),
        }
    }
}

impl Settings {
    pub(crate) fn try_clone(&self) -> Result<KBox<Self>> {
        let mut copy = KBox::new(Self::default(), GFP_KERNEL)?;
        copy.numbers = self.numbers;
        copy.cgroup = memory::copy(&self.cgroup)?;
        for (to, from) in copy.lists.iter_mut().zip(&self.lists) {
            *to = from.try_clone()?;
        }
        Ok(copy)
    }

    /// Refuses settings that the mode cannot follow.
    fn check_together(&self) -> Result {
        let (mode, needs) = (self.mode(), self.mode().needs());
        let is_set = |setting| self.is_on(setting) || !self.list(setting).is_empty();
        let counts_stacks = !needs.returns && is_set(Setting::Stacks);
        let counted = self.event().filter(|event| event.is_counted());
        if let Some(event) = counted.filter(|_| is_set(Setting::Waits)) {
            let event = event.name();
            return Err(refuse!(
                EINVAL,
                "waits needs samples of time, and not of {event}"
            ));
        }
        let rules = [
            (
                Setting::Stacks,
                matches!(mode, Mode::Count | Mode::Graph),
                "of count or graph",
            ),
            (Setting::KeepSlowest, needs.returns, "of time or graph"),
            (Setting::KeepFailed, needs.returns, "of time or graph"),
            (
                Setting::Waits,
                needs.call_tree || needs.samples,
                "of graph, paths or sample",
            ),
            (Setting::Event, !needs.entries, "of sample"),
            (Setting::Below, needs.entries, "that hooks functions"),
            (Setting::MaxDepth, needs.entries, "that hooks functions"),
            (Setting::Below, !counts_stacks, "of graph if stacks is on"),
            (
                Setting::MaxDepth,
                !counts_stacks,
                "of graph if stacks is on",
            ),
        ];
        match rules
            .into_iter()
            .find(|(setting, is_met, _)| is_set(*setting) && !is_met)
        {
            Some((setting, _, modes)) => {
                let (name, mode) = (setting.name(), mode.name());
                Err(refuse!(
                    EINVAL,
                    "{name} needs a mode {modes}, and not {mode}"
                ))
            }
            None => Ok(()),
        }
    }

    /// Returns a copy that says what will be in effect if a run starts now.
    pub(crate) fn in_effect(&self) -> Result<KBox<Self>> {
        self.check_together()?;
        let (mut copy, needs) = (self.try_clone()?, self.mode().needs());
        copy.numbers[Setting::SleepTime as usize] &= u64::from(hook::sleep_time_option());
        copy.numbers[Setting::Waits as usize] &= copy.number(Setting::SleepTime);
        copy.numbers[Setting::Histogram as usize] &= u64::from(needs.returns);
        // With trails, 0 is a rate that adapts.
        if needs.samples && !needs.trails() && self.number(Setting::SampleHz) == 0 {
            copy.numbers[Setting::SampleHz as usize] = DEFAULT_SAMPLE_HZ;
        }
        Ok(copy)
    }

    pub(crate) fn number(&self, setting: Setting) -> u64 {
        self.numbers[setting as usize]
    }

    pub(crate) fn is_on(&self, setting: Setting) -> bool {
        self.number(setting) != 0
    }

    pub(crate) fn mode(&self) -> Mode {
        Mode::ALL[self.number(Setting::Mode) as usize]
    }

    pub(crate) fn overhead(&self) -> Overhead {
        Overhead::ALL[self.number(Setting::Overhead) as usize]
    }

    pub(crate) fn event(&self) -> Option<Event> {
        Event::chosen(self.number(Setting::Event) as usize)
    }

    pub(crate) fn has_process_roots(&self) -> bool {
        self.number(Setting::Roots) == Roots::Process as u64
    }

    pub(crate) fn list(&self, setting: Setting) -> &List {
        &self.lists[setting as usize]
    }

    pub(crate) fn list_mut(&mut self, list: ListSetting) -> &mut List {
        &mut self.lists[list.setting as usize]
    }

    /// Looks up the control group, if one is set.
    pub(crate) fn cgroup(&self) -> Result<Option<Cgroup>> {
        find_cgroup(&self.cgroup)
    }

    /// Sets a setting that is no list, if `text` is valid, and is no change or `may_change` agrees.
    pub(crate) fn set(
        &mut self,
        setting: Setting,
        text: &[u8],
        may_change: impl Fn() -> Result,
    ) -> Result {
        let number = match setting.syntax() {
            Syntax::Number { max, .. } => parse_number(setting, text, max)?,
            Syntax::Choice { names, .. } => parse_choice(setting, text, names)?,
            Syntax::Cgroup => return self.set_cgroup(text, may_change),
            Syntax::List(_) => return Err(EINVAL),
        };
        if setting == Setting::Mode {
            check_offered(Mode::ALL[number as usize])?;
        }
        if number != self.number(setting) {
            may_change()?;
            self.numbers[setting as usize] = number;
        }
        Ok(())
    }

    fn set_cgroup(&mut self, path: &[u8], may_change: impl Fn() -> Result) -> Result {
        // People paste the path of the group's directory.
        let path = match path.strip_prefix(b"/sys/fs/cgroup") {
            Some([]) => b"/",
            Some(below @ [b'/', ..]) => below,
            _ => path,
        };
        if *self.cgroup != *path {
            may_change()?;
            find_cgroup(path)?;
            self.cgroup = memory::copy(path)?;
        }
        Ok(())
    }

    /// Prints a value. Only a list that is not empty ends with a line end.
    pub(crate) fn show(&self, setting: Setting, out: &mut Contents) -> Result {
        let number = self.number(setting);
        match setting.syntax() {
            Syntax::Number { .. } => write!(out, "{number}"),
            Syntax::Choice { names, .. } => out.push(names[number as usize].as_bytes()),
            Syntax::Cgroup => out.push(&self.cgroup),
            Syntax::List(entries) => self.list(setting).show(entries, out),
        }
    }
}

fn parse_number(setting: Setting, text: &[u8], max: u64) -> Result<u64> {
    // The kernel's parser stops at a zero byte, and after a length that no number needs.
    let whole = text.len() <= 64 && !text.contains(&0);
    let number = parse::unsigned(text).ok();
    number
        .filter(|number| whole && *number <= max)
        .ok_or_else(|| {
            let (name, text) = (setting.name(), quoted(text));
            refuse!(EINVAL, "{name} is a number from 0 to {max}, not '{text}'")
        })
}

fn parse_choice(setting: Setting, text: &[u8], names: &[&str]) -> Result<u64> {
    let index = names.iter().position(|name| name.as_bytes() == text);
    index.map(|index| index as u64).ok_or_else(|| {
        let (name, names, text) = (setting.name(), Alternatives(names), quoted(text));
        refuse!(EINVAL, "{name} is {names}, not '{text}'")
    })
}

/// Prints as `a, b or c`.
struct Alternatives<'a>(&'a [&'a str]);

impl fmt::Display for Alternatives<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, name) in self.0.iter().enumerate() {
            f.write_str(name)?;
            f.write_str(match self.0.len() - index {
                1 => "",
                2 => " or ",
                _ => ", ",
            })?;
        }
        Ok(())
    }
}

fn check_offered(mode: Mode) -> Result {
    if mode.needs().returns && !Backend::HAS_RETURNS {
        let name = mode.name();
        return Err(refuse!(
            EINVAL,
            "mode {name} needs a kernel with CONFIG_FPROBE or with the export patch"
        ));
    }
    Ok(())
}

fn find_cgroup(path: &[u8]) -> Result<Option<Cgroup>> {
    if path.is_empty() {
        return Ok(None);
    }
    if path.len() > MAX_CGROUP_PATH {
        return Err(refuse!(
            EINVAL,
            "cgroup is longer than {MAX_CGROUP_PATH} bytes"
        ));
    }
    let mut terminated = memory::copy(path)?;
    terminated.push(0, GFP_KERNEL)?;
    let group = CStr::from_bytes_with_nul(&terminated).ok();
    let group = group.and_then(|path| Cgroup::find(path).ok());
    let missing = || refuse!(EINVAL, "cgroup '{}' is not a cgroup v2 group", quoted(path));
    group.map(Some).ok_or_else(missing)
}
