//! The common uses of the commands that list, make, copy, move and remove files. Each leaves a command
//! line with any other option to uutils.

mod attributes;
pub mod cp;
pub mod ln;
pub mod ls;
pub mod mkdir;
pub mod mv;
pub mod rm;
mod target;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// What tells one file from every other.
pub type Identity = (u64, u64);

pub fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino())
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
