//! Gives a copy the times, owner, mode and extended attributes of its source.

use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};
use rustix::buffer::spare_capacity;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preserve {
    #[default]
    Nothing,
    /// Times, owner and mode, with any access control list.
    Basics,
    /// Extended attributes too.
    All,
}

/// The kernel's limit on a list of extended attributes, and on the value of one.
const MOST_ATTRIBUTE_BYTES: usize = 64 * 1024;

/// `copy` is followed if it is a link, unless the source is one too.
pub fn preserve(what: Preserve, source: &Path, file: &Metadata, copy: &Path) -> Result<()> {
    if what == Preserve::Nothing {
        return Ok(());
    }
    let failed =
        |what, error| Error::io(format!("preserving {what} for {}", shell_quote(copy)), &error);
    let times = Timestamps {
        last_access: Timespec { tv_sec: file.atime(), tv_nsec: file.atime_nsec() as _ },
        last_modification: Timespec { tv_sec: file.mtime(), tv_nsec: file.mtime_nsec() as _ },
    };
    let flags = if file.is_symlink() { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
    rustix::fs::utimensat(CWD, copy, &times, flags)
        .map_err(|error| failed("times", error.into()))?;
    let is_owned = set_owner(file, copy).is_ok();
    if file.is_symlink() {
        return Ok(());
    }
    copy_extended(what, source, copy);
    // A program must not come to run as whoever copied it.
    let mode = file.mode() & if is_owned { 0o7777 } else { 0o777 };
    std::fs::set_permissions(copy, Permissions::from_mode(mode))
        .map_err(|error| failed("permissions", error))
}

/// Where the owner cannot be set, the group still may be.
fn set_owner(file: &Metadata, copy: &Path) -> io::Result<()> {
    let now = if file.is_symlink() { copy.symlink_metadata() } else { copy.metadata() }?;
    if (now.uid(), now.gid()) == (file.uid(), file.gid()) {
        return Ok(());
    }
    let change = |user| match file.is_symlink() {
        true => lchown(copy, user, Some(file.gid())),
        false => std::os::unix::fs::chown(copy, user, Some(file.gid())),
    };
    change(Some(file.uid())).inspect_err(|_| drop(change(None)))
}

/// As in GNU, an attribute that cannot be copied is no error.
fn copy_extended(what: Preserve, source: &Path, copy: &Path) {
    let mut names = Vec::<u8>::with_capacity(MOST_ATTRIBUTE_BYTES);
    let _ = rustix::fs::listxattr(source, spare_capacity(&mut names));
    for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = Vec::with_capacity(MOST_ATTRIBUTE_BYTES);
        if (what == Preserve::All || name.starts_with(b"system.posix_acl_"))
            && rustix::fs::getxattr(source, name, spare_capacity(&mut value)).is_ok()
        {
            let _ = rustix::fs::setxattr(copy, name, &value, XattrFlags::empty());
        }
    }
}
