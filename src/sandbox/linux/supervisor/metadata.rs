//! Changes to a file's mode, owner, times, attributes and size, made on a call's behalf.
//!
//! The target is opened once, and both the check and the change go through that descriptor, so
//! nothing that the call does meanwhile can swap it for another file.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, ResolveFlags, Timespec, Timestamps, Uid,
    XattrFlags,
};
use rustix::io::Errno;

use crate::sandbox::linux::SET_ID;
use crate::sandbox::linux::ruleset::HANDLE;
use crate::sandbox::linux::sys::Notification;

const SYS_FCHMODAT2: c_long = 452;

/// The calls that [`MetadataCall::decode`] knows, other than `truncate`.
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

enum Change {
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

pub(super) struct MetadataCall {
    target: OwnedFd,
    change: Change,
}

impl MetadataCall {
    pub fn decode(notification: &Notification) -> io::Result<Self> {
        let caller = Caller(notification);
        let [a, b, c, d, e, _] = notification.args;
        let followed = || caller.at(AT_FDCWD as u64, a, 0);
        let unfollowed = || caller.at(AT_FDCWD as u64, a, AT_SYMLINK_NOFOLLOW as u64);
        let held = || caller.descriptor(a as i32);
        let set = || caller.attribute(b, c, d, e);
        let remove = || caller.string(b).map(Change::RemoveAttribute);
        let (target, change) = match notification.call {
            libc::SYS_fchmod => (held(), Change::Mode(b)),
            libc::SYS_fchmodat => (caller.at(a, b, 0), Change::Mode(c)),
            SYS_FCHMODAT2 => (caller.at(a, b, d), Change::Mode(c)),
            libc::SYS_fchown => (held(), Change::Owner(b, c)),
            libc::SYS_fchownat => (caller.at(a, b, e), Change::Owner(c, d)),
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
            libc::SYS_truncate => (followed(), Change::Size(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (followed(), Change::Mode(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (followed(), Change::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (unfollowed(), Change::Owner(b, c)),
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
        Ok(Self { target: target?, change })
    }

    /// Where the target is, with no links in the path.
    pub fn place(&self) -> io::Result<PathBuf> {
        std::fs::read_link(self.handle())
    }

    /// A path that leads to the target itself, even when that is a symbolic link.
    fn handle(&self) -> String {
        format!("/proc/self/fd/{}", self.target.as_raw_fd())
    }

    /// Whether it makes a file set-uid or set-gid. On a folder those bits give no rights.
    pub fn makes_set_id(&self) -> io::Result<bool> {
        let sets = matches!(self.change, Change::Mode(mode) if mode as u32 & SET_ID != 0);
        Ok(sets && !FileType::from_raw_mode(fs::fstat(&self.target)?.st_mode).is_dir())
    }

    pub fn apply(self) -> io::Result<()> {
        let path = self.handle();
        let kind = FileType::from_raw_mode(fs::fstat(&self.target)?.st_mode);
        let id = |raw: u64| Some(raw as u32).filter(|&id| id != u32::MAX);
        Ok(match self.change {
            Change::Mode(_) if kind == FileType::Symlink => Err(Errno::OPNOTSUPP),
            Change::Mode(mode) => fs::chmod(path, Mode::from_bits_truncate(mode as u32)),
            Change::Owner(user, group) => fs::chownat(
                &self.target,
                "",
                id(user).map(Uid::from_raw),
                id(group).map(Gid::from_raw),
                AtFlags::EMPTY_PATH,
            ),
            Change::Times(times) => fs::utimensat(CWD, path, &times, AtFlags::empty()),
            Change::SetAttribute { name, value, flags } => {
                fs::setxattr(path, name, &value, XattrFlags::from_bits_retain(flags as u32))
            }
            Change::RemoveAttribute(name) => fs::removexattr(path, name),
            Change::Size(size) if kind == FileType::RegularFile => {
                fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
                    .and_then(|file| fs::ftruncate(file, size))
            }
            Change::Size(_) => {
                Err(if kind == FileType::Directory { Errno::ISDIR } else { Errno::INVAL })
            }
        }?)
    }
}

/// The thread that made the call: its memory, its descriptors and its working directory.
struct Caller<'a>(&'a Notification<'a>);

impl Caller<'_> {
    fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if length > 0 && self.0.read(address, &mut bytes)? < length {
            return Err(Errno::FAULT.into());
        }
        Ok(bytes)
    }

    fn string(&self, address: u64) -> io::Result<CString> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let count = self.0.read(address, &mut bytes)?;
        let string = std::ffi::CStr::from_bytes_until_nul(&bytes[..count])
            .map_err(|_| Errno::NAMETOOLONG)?;
        Ok(string.to_owned())
    }

    fn attribute(&self, name: u64, value: u64, size: u64, flags: u64) -> io::Result<Change> {
        const LARGEST: u64 = 64 * 1024;
        if size > LARGEST {
            return Err(Errno::TOOBIG.into());
        }
        Ok(Change::SetAttribute {
            name: self.string(name)?,
            value: self.bytes(value, size as usize)?,
            flags,
        })
    }

    fn times(&self, address: u64, unit: TimeUnit) -> io::Result<Change> {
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
        Ok(Change::Times(Timestamps { last_access, last_modification }))
    }

    fn descriptor(&self, fd: i32) -> io::Result<OwnedFd> {
        let entry = if fd == AT_FDCWD { "cwd".to_owned() } else { format!("fd/{fd}") };
        let opened = fs::open(format!("/proc/{}/{entry}", self.0.thread), HANDLE, Mode::empty());
        Ok(opened.map_err(|error| if error == Errno::NOENT { Errno::BADF } else { error })?)
    }

    /// Opens what a call of the `*at` family names.
    fn at(&self, dir: u64, path: u64, flags: u64) -> io::Result<OwnedFd> {
        let (mut dir, flags) = (dir as i32, flags as i32);
        if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL.into());
        }
        let path = self.string(path)?;
        let mut path = Path::new(OsStr::from_bytes(path.as_bytes()));
        let mut may_be_empty = flags & AT_EMPTY_PATH != 0;
        if let Some((fd, rest)) = through_own_descriptor(path) {
            (dir, path, may_be_empty) = (fd, rest, true);
        }
        let start = self.descriptor(if path.is_absolute() { AT_FDCWD } else { dir })?;
        if path.as_os_str().is_empty() && may_be_empty {
            return Ok(start);
        }
        let follow =
            if flags & AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
        // Any other magic link would be read as the supervisor's own.
        Ok(fs::openat2(start, path, HANDLE | follow, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
    }
}

/// The descriptor in a path such as `/proc/self/fd/4/name`, and the rest of the path.
fn through_own_descriptor(path: &Path) -> Option<(i32, &Path)> {
    let prefixes = ["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"];
    let mut rest = prefixes.iter().find_map(|prefix| path.strip_prefix(prefix).ok())?.components();
    Some((rest.next()?.as_os_str().to_str()?.parse().ok()?, rest.as_path()))
}
