//! The commands that list, make, copy, move and remove files, and what they share.

mod backup;
pub mod canonical;
mod cells;
pub mod chmod;
pub mod chown;
mod clobber;
pub mod cp;
pub mod dd;
pub mod df;
pub mod dircolors;
pub mod du;
pub mod install;
pub mod link;
pub mod ln;
pub mod ls;
pub mod mkdir;
pub mod mknod;
pub mod mktemp;
mod mounts;
pub mod mv;
pub mod pathchk;
mod placing;
pub mod quoting;
mod reach;
pub mod rm;
pub mod rmdir;
pub mod shred;
pub mod stat;
pub mod sync;
mod target;
pub mod touch;
pub mod truncate;

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use rustix::fs::{Stat, getxattr, lgetxattr};

const fn writer(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    Tool::new(name, entry).group(Group::Fileutils)
}

const fn reader(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    writer(name, entry).caps(&[Cap::ReadOnly])
}

const fn destroyer(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    writer(name, entry).caps(&[Cap::Destructive])
}

fn is_root(dir: &Stat) -> bool {
    rustix::fs::stat("/").is_ok_and(|root| (root.st_dev, root.st_ino) == (dir.st_dev, dir.st_ino))
}

/// Why `path`, which is the root, is not walked.
fn root_warning(call: &Call, path: &Path) -> String {
    let same = if path.as_os_str() == "/" { "" } else { " (same as '/')" };
    let (name, path) = (call.name(), shell_quote(path));
    format!(
        "it is dangerous to operate recursively on {path}{same}\n{name}: use --no-preserve-root to override this failsafe"
    )
}

fn security_context(path: &Path, follows: bool) -> io::Result<String> {
    let (name, mut value) = ("security.selinux", [0u8; 1024]);
    let length =
        if follows { getxattr(path, name, &mut value) } else { lgetxattr(path, name, &mut value) }?;
    Ok(String::from_utf8_lossy(&value[..length]).trim_end_matches('\0').into())
}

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
