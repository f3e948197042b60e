//! Gives a copy the times, owner, mode and extended attributes of its source.

use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use agentbox_common::batch::FileSettings;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};
use rustix::buffer::spare_capacity;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags};

#[derive(Clone, Copy, Default)]
pub struct Preserve {
    /// With any access control list. Unless it is chosen, a new file has its source's, less the umask.
    mode: Option<bool>,
    owner: bool,
    times: bool,
    extended: bool,
    /// Whether sources that are one file stay so.
    pub links: bool,
}

/// The kernel's limit on a list of extended attributes, and on the value of one.
const MOST_ATTRIBUTE_BYTES: usize = 64 * 1024;

impl Preserve {
    pub fn set(&mut self, name: &str, is_kept: bool) {
        let is_named = |other| name == other || name == "all";
        if is_named("mode") {
            self.mode = Some(is_kept);
        }
        let others = [
            ("ownership", &mut self.owner),
            ("timestamps", &mut self.times),
            ("xattr", &mut self.extended),
            ("links", &mut self.links),
        ];
        others.into_iter().filter(|(name, _)| is_named(name)).for_each(|(_, flag)| *flag = is_kept);
    }

    /// The mode to create a copy with. Until its owner and mode are set, it is kept from others.
    pub fn first_mode(self, file: &Metadata) -> u32 {
        match (self.mode, file.is_dir()) {
            (Some(true), _) => file.mode() & 0o700,
            (Some(false), true) => 0o777,
            (Some(false), false) => 0o666,
            (None, true) => file.mode() & 0o1777,
            (None, false) => file.mode() & 0o777,
        }
    }

    /// What [`apply`](Self::apply) would do to a new copy, if a batch can do that.
    pub fn settings(self, source: &Path, file: &Metadata) -> Option<FileSettings> {
        let is_plain = file.mode() & 0o7000 == 0
            && (!file.is_dir() || self.mode.is_some() || file.mode() & 0o700 == 0o700)
            && (!self.keeps_extended() || rustix::fs::listxattr(source, &mut [0; 1]) == Ok(0));
        is_plain.then(|| FileSettings {
            owner: self.owner.then(|| (file.uid(), file.gid())),
            mode: (self.mode == Some(true)).then(|| file.mode() & 0o777),
            accessed: self.times.then(|| (file.atime(), file.atime_nsec() as u32)),
            modified: self.times.then(|| (file.mtime(), file.mtime_nsec() as u32)),
        })
    }

    fn keeps_extended(self) -> bool {
        self.extended || self.mode == Some(true)
    }

    /// `copy` is followed if it is a link, unless the source is one too.
    pub fn apply(self, source: &Path, file: &Metadata, copy: &Path, is_new: bool) -> Result<()> {
        let failed =
            |what, error| Error::io(format!("preserving {what} for {}", shell_quote(copy)), &error);
        if self.times {
            let times = Timestamps {
                last_access: Timespec { tv_sec: file.atime(), tv_nsec: file.atime_nsec() as _ },
                last_modification: Timespec {
                    tv_sec: file.mtime(),
                    tv_nsec: file.mtime_nsec() as _,
                },
            };
            let flags =
                if file.is_symlink() { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
            rustix::fs::utimensat(CWD, copy, &times, flags)
                .map_err(|error| failed("times", error.into()))?;
        }
        let lost_owner = self.owner && set_owner(file, copy).is_err();
        if file.is_symlink() {
            return Ok(());
        }
        self.copy_extended(source, copy);
        // A new directory was open to its owner while it was filled.
        let lent = if is_new && file.is_dir() { 0o700 & !self.first_mode(file) } else { 0 };
        let mode = match self.mode {
            // A program must not come to run as whoever copied it.
            Some(true) => file.mode() & if lost_owner { 0o777 } else { 0o7777 },
            _ if lent == 0 => return Ok(()),
            _ => {
                copy.metadata().map_err(|error| failed("permissions", error))?.mode()
                    & 0o7777
                    & !lent
            }
        };
        std::fs::set_permissions(copy, Permissions::from_mode(mode))
            .map_err(|error| failed("permissions", error))
    }

    /// As in GNU, an attribute that cannot be copied is no error.
    fn copy_extended(self, source: &Path, copy: &Path) {
        if !self.keeps_extended() {
            return;
        }
        let mut names = Vec::<u8>::with_capacity(MOST_ATTRIBUTE_BYTES);
        let _ = rustix::fs::listxattr(source, spare_capacity(&mut names));
        for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let mut value = Vec::with_capacity(MOST_ATTRIBUTE_BYTES);
            let is_wanted = if name.starts_with(b"system.posix_acl_") {
                self.mode == Some(true)
            } else {
                self.extended
            };
            if is_wanted && rustix::fs::getxattr(source, name, spare_capacity(&mut value)).is_ok() {
                let _ = rustix::fs::setxattr(copy, name, &value, XattrFlags::empty());
            }
        }
    }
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
