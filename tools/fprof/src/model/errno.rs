// SPDX-License-Identifier: MIT

//! The kernel's error numbers.

use nix::errno::Errno as Public;
use std::fmt;

/// The kernel's `MAX_ERRNO`.
const MOST: i64 = 4095;

/// Those of `include/linux/errno.h`, which user space never gets.
const INTERNAL: [(u32, &str); 19] = [
    (512, "ERESTARTSYS"),
    (513, "ERESTARTNOINTR"),
    (514, "ERESTARTNOHAND"),
    (515, "ENOIOCTLCMD"),
    (516, "ERESTART_RESTARTBLOCK"),
    (517, "EPROBE_DEFER"),
    (518, "EOPENSTALE"),
    (519, "ENOPARAM"),
    (521, "EBADHANDLE"),
    (522, "ENOTSYNC"),
    (523, "EBADCOOKIE"),
    (524, "ENOTSUPP"),
    (525, "ETOOSMALL"),
    (526, "ESERVERFAULT"),
    (527, "EBADTYPE"),
    (528, "EJUKEBOX"),
    (529, "EIOCBQUEUED"),
    (530, "ERECALLCONFLICT"),
    (531, "ENOGRACE"),
];

/// An error, shown as `EINVAL`, or as its number if it has no name.
#[derive(Clone, Copy, Debug)]
pub struct Errno(pub u32);

impl Errno {
    /// Returns the error that a function means by returning `value`.
    pub fn of(value: i64) -> Option<Self> {
        (-MOST..0).contains(&value).then(|| Self(-value as u32))
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let internal = INTERNAL.iter().find(|(number, _)| *number == self.0);
        match (internal, Public::from_raw(self.0 as i32)) {
            (Some((_, name)), _) => f.write_str(name),
            (None, Public::UnknownErrno) => self.0.fmt(f),
            (None, public) => write!(f, "{public:?}"),
        }
    }
}
