//! Changes to a file's mode, owner, times, attributes and size, made on a call's behalf.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags,
};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::Target;
use crate::base::lock;
use crate::sandbox::attributes::{FileInfo, SET_ID};
use crate::sandbox::events::{Change, Refusal};
use crate::sandbox::linux::is_privileged;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{HANDLE, handle_path};
use crate::sandbox::protection::Act;
use crate::sandbox::walls::Access;

pub(crate) const SYS_FCHMODAT2: c_long = 452;

/// The calls that [`Caller::change_metadata`] knows, other than `truncate`.
#[rustfmt::skip]
pub(crate) const METADATA_CALLS: &[c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat, libc::SYS_utimensat,
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")] libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")] libc::SYS_chown,
    #[cfg(target_arch = "x86_64")] libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
];

enum MetadataChange {
    Mode(u64),
    Owner(u64, u64),
    Times(Timestamps),
    SetAttribute { name: CString, value: Vec<u8>, flags: u64 },
    RemoveAttribute(CString),
    Size(u64),
}

/// How a call spells a pair of times.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
enum TimeUnit {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Caller<'_> {
    pub fn change_metadata(&self) -> io::Result<Response> {
        let (target, change) = self.decode_metadata()?;
        let target = self.or_stand_in(target);
        let refuse = |refusal| {
            self.call.observer.refused(refusal);
            Ok(Response::Fail(libc::EPERM))
        };
        let (path, info) = (target.path(), target.info()?);
        if matches!(change, MetadataChange::Mode(mode) if mode as u32 & SET_ID.bits() != 0)
            && !info.kind().is_dir()
            && is_privileged()
        {
            return refuse(Refusal::SetId);
        }
        let (act, announced) = match change {
            MetadataChange::Mode(mode) => {
                (Act::FlipMode(Mode::from_raw_mode(mode as u32 ^ info.mode)), Some(Change::Entry))
            }
            MetadataChange::Times(_) => (Act::SetTimes, None),
            MetadataChange::Size(_) => (Act::Other, Some(Change::Content)),
            _ => (Act::Other, Some(Change::Entry)),
        };
        let is_touch = matches!(&change, MetadataChange::Times(times) if times.last_modification.tv_nsec == fs::UTIME_NOW);
        self.confirm()?;
        match (&target, self.walls.access(path)) {
            (Target::Named(place, _), Access::Root) => {
                self.call
                    .editor
                    .modify((place, &info), act, announced, |handle| change.apply(handle))?
            }
            (Target::Named(place, _), Access::Scratch) => self
                .call
                .editor
                .while_in_place(place, || change.apply(&place.open(HANDLE, Mode::empty())?))?,
            // A pipe, a socket or a file with no name is nobody's but its holders'.
            (Target::Nameless(handle, _), _) if info.links == 0 || !path.is_absolute() => {
                change.apply(handle)?
            }
            // Whoever may write a device may touch it, and its times mean nothing.
            (_, Access::Stream) if is_touch => {}
            // The call takes this dead socket for its own.
            (Target::Named(place, _), _) if self.socket_stand_in(place).is_some() => {}
            _ => return refuse(Refusal::Outside(path.to_owned())),
        }
        Ok(Response::Done(0))
    }

    fn decode_metadata(&self) -> io::Result<(Target, MetadataChange)> {
        let (caller, notification) = (self, self.notification);
        let [a, b, c, d, e, _] = notification.args;
        let followed = || caller.at(AT_FDCWD as u64, a, 0);
        let unfollowed = || caller.at(AT_FDCWD as u64, a, AT_SYMLINK_NOFOLLOW as u64);
        let held = || {
            let handle = caller.descriptor(a as i32)?;
            // What the call has just made was judged and recorded then, so its name is not needed.
            match lock(&caller.call.latest_files).contains(&FileInfo::of(handle.as_fd())?.id) {
                true => Ok(Target::Nameless(handle, PathBuf::new())),
                false => caller.locate(handle),
            }
        };
        let set = || caller.attribute(b, c, d, e);
        let remove = || caller.string(b).map(MetadataChange::RemoveAttribute);
        let (target, change) = match notification.call {
            libc::SYS_fchmod => (held(), MetadataChange::Mode(b)),
            libc::SYS_fchmodat => (caller.at(a, b, 0), MetadataChange::Mode(c)),
            SYS_FCHMODAT2 => (caller.at(a, b, d), MetadataChange::Mode(c)),
            libc::SYS_fchown => (held(), MetadataChange::Owner(b, c)),
            libc::SYS_fchownat => (caller.at(a, b, e), MetadataChange::Owner(c, d)),
            libc::SYS_utimensat => (
                if b == 0 { held() } else { caller.at(a, b, d) },
                caller.times(c, TimeUnit::Nanoseconds)?,
            ),
            libc::SYS_setxattr => (followed(), set()?),
            libc::SYS_lsetxattr => (unfollowed(), set()?),
            libc::SYS_fsetxattr => (held(), set()?),
            libc::SYS_removexattr => (followed(), remove()?),
            libc::SYS_lremovexattr => (unfollowed(), remove()?),
            libc::SYS_fremovexattr => (held(), remove()?),
            libc::SYS_truncate => (followed(), MetadataChange::Size(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (followed(), MetadataChange::Mode(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (followed(), MetadataChange::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (unfollowed(), MetadataChange::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_utime => (followed(), caller.times(b, TimeUnit::Seconds)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_utimes => (followed(), caller.times(b, TimeUnit::Microseconds)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_futimesat => (
                if b == 0 { held() } else { caller.at(a, b, 0) },
                caller.times(c, TimeUnit::Microseconds)?,
            ),
            _ => return Err(Errno::NOSYS.into()),
        };
        Ok((target?, change))
    }
}

impl MetadataChange {
    fn apply(self, target: &OwnedFd) -> io::Result<()> {
        let (path, kind) = (handle_path(target), FileInfo::of(target.as_fd())?.kind());
        let id = |raw: u64| Some(raw as u32).filter(|&id| id != u32::MAX);
        Ok(match self {
            MetadataChange::Mode(_) if kind == FileType::Symlink => Err(Errno::OPNOTSUPP),
            MetadataChange::Mode(mode) => fs::chmod(path, Mode::from_bits_truncate(mode as u32)),
            MetadataChange::Owner(user, group) => fs::chownat(
                target,
                "",
                id(user).map(Uid::from_raw),
                id(group).map(Gid::from_raw),
                AtFlags::EMPTY_PATH,
            ),
            MetadataChange::Times(times) => fs::utimensat(CWD, path, &times, AtFlags::empty()),
            MetadataChange::SetAttribute { name, value, flags } => {
                fs::setxattr(path, name, &value, XattrFlags::from_bits_retain(flags as u32))
            }
            MetadataChange::RemoveAttribute(name) => fs::removexattr(path, name),
            MetadataChange::Size(size) if kind == FileType::RegularFile => {
                fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
                    .and_then(|file| fs::ftruncate(file, size))
            }
            MetadataChange::Size(_) => {
                Err(if kind == FileType::Directory { Errno::ISDIR } else { Errno::INVAL })
            }
        }?)
    }
}

impl Caller<'_> {
    fn attribute(
        &self,
        name: u64,
        value: u64,
        size: u64,
        flags: u64,
    ) -> io::Result<MetadataChange> {
        const LARGEST: u64 = 64 * 1024;
        if size > LARGEST {
            return Err(Errno::TOOBIG.into());
        }
        Ok(MetadataChange::SetAttribute {
            name: self.string(name)?,
            value: self.bytes(value, size as usize)?,
            flags,
        })
    }

    fn times(&self, address: u64, unit: TimeUnit) -> io::Result<MetadataChange> {
        let words = |count: usize| -> io::Result<Vec<i64>> {
            Ok(self
                .bytes(address, count * 8)?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(i64::from_ne_bytes)
                .collect())
        };
        let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
        let [last_access, last_modification] = match unit {
            _ if address == 0 => [time(0, fs::UTIME_NOW); 2],
            TimeUnit::Seconds => words(2).map(|it| [time(it[0], 0), time(it[1], 0)])?,
            TimeUnit::Microseconds => {
                words(4).map(|it| [0, 2].map(|at| time(it[at], it[at + 1].saturating_mul(1000))))?
            }
            TimeUnit::Nanoseconds => {
                words(4).map(|it| [0, 2].map(|at| time(it[at], it[at + 1])))?
            }
        };
        Ok(MetadataChange::Times(Timestamps { last_access, last_modification }))
    }

    /// What a call of the `*at` family names.
    fn at(&self, dir: u64, path: u64, flags: u64) -> io::Result<Target> {
        let flags = flags as i32;
        if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL.into());
        }
        match self.string(path)?.as_bytes() {
            [] if flags & AT_EMPTY_PATH != 0 => self.held(dir as i32),
            path => self.resolve(dir as i32, path, flags & AT_SYMLINK_NOFOLLOW == 0),
        }
    }
}
