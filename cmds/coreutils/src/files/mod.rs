//! The common uses of the commands that list, make, copy, move and remove files. Each leaves a command
//! line with any other option to uutils.

mod backup;
mod cells;
mod clobber;
pub mod cp;
pub mod du;
pub mod ln;
pub mod ls;
pub mod mkdir;
pub mod mv;
pub mod rm;
pub mod stat;
mod target;
pub mod touch;

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::Error;
use agentbox_tool::text::shell_quote;

/// What tells one file from every other.
pub type Identity = (u64, u64);

pub fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino())
}

/// Seconds and nanoseconds, which compare as the times do.
pub fn modified(file: &Metadata) -> (i64, i64) {
    (file.mtime(), file.mtime_nsec())
}

/// Whether two paths are one name in one directory. Two hard links to a file are not.
pub fn is_one_entry(a: &Path, b: &Path) -> bool {
    let dir = |path: &Path| path.with_file_name(".").metadata().ok().as_ref().map(identity);
    a.file_name() == b.file_name() && dir(a).is_some_and(|dir_of_a| dir(b) == Some(dir_of_a))
}

/// Words an error as `WHAT 'PATH': cause`.
pub fn failure(what: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::io(format!("{what} {}", shell_quote(path)), &error)
}

/// Which symbolic links are followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    None,
    Operands,
    All,
}

impl Follow {
    pub fn follows(self, is_operand: bool) -> bool {
        self == Self::All || (self == Self::Operands && is_operand)
    }
}

/// The root keeps its one slash.
pub fn without_trailing_slashes(name: &[u8]) -> &[u8] {
    let last = name.iter().rposition(|&byte| byte != b'/');
    &name[..last.map_or(name.len().min(1), |last| last + 1)]
}

/// What `basename` prints. Unlike `Path::file_name`, it may be `.`, `..` or `/`.
pub fn last_component(name: &[u8]) -> &[u8] {
    match without_trailing_slashes(name) {
        b"/" => b"/",
        name => &name[memchr::memrchr(b'/', name).map_or(0, |slash| slash + 1)..],
    }
}
