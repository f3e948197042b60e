//! The system calls that make, remove, rename and link names.

use std::io;
use std::os::fd::AsFd;

use libc::c_long;
use rustix::fs::{self, AtFlags, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::{Target, found};
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::editor::{STALE, is_spare};
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{HANDLE, Place};
use crate::sandbox::walls::Access;

/// AArch64 has this call, and its C library's `rename` makes it, but the libc crate does not name it there.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "aarch64") { 38 } else { 264 };

/// The calls that [`Caller::change_name`] knows, other than those that open a file or take a mode.
#[rustfmt::skip]
pub(crate) const NAME_CALLS: &[c_long] = &[
    libc::SYS_mkdirat, libc::SYS_unlinkat, SYS_RENAMEAT, libc::SYS_renameat2, libc::SYS_linkat, libc::SYS_symlinkat,
    #[cfg(target_arch = "x86_64")] libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_rename,
    #[cfg(target_arch = "x86_64")] libc::SYS_link,
    #[cfg(target_arch = "x86_64")] libc::SYS_symlink,
];

/// A folder's descriptor, and the address of a path that starts there.
pub(super) type At = (u64, u64);

/// A last name that a system call was given.
struct Given {
    place: Place,
    has_slash: bool,
    /// What may be done in its folder.
    access: Access,
}

const DONE: Response = Response::Done(0);

impl Caller<'_> {
    pub fn change_name(&self) -> io::Result<Response> {
        let [a, b, c, d, e, _] = self.notification.args;
        #[cfg(target_arch = "x86_64")]
        let here = |path| (libc::AT_FDCWD as u64, path);
        match self.notification.call {
            libc::SYS_openat => self.open((a, b), c, d),
            libc::SYS_mkdirat => self.make((a, b), c & 0o7777 | u64::from(libc::S_IFDIR), 0),
            libc::SYS_mknodat => self.make_node((a, b), c, d),
            libc::SYS_unlinkat => self.remove((a, b), c),
            SYS_RENAMEAT => self.rename((a, b), (c, d), 0),
            libc::SYS_renameat2 => self.rename((a, b), (c, d), e),
            libc::SYS_linkat => self.link((a, b), (c, d), e),
            libc::SYS_symlinkat => self.symlink(a, (b, c)),
            #[cfg(target_arch = "x86_64")]
            call => match call {
                libc::SYS_open => self.open(here(a), b, c),
                libc::SYS_creat => {
                    self.open(here(a), (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, b)
                }
                libc::SYS_mkdir => self.make(here(a), b & 0o7777 | u64::from(libc::S_IFDIR), 0),
                libc::SYS_mknod => self.make_node(here(a), b, c),
                libc::SYS_unlink => self.remove(here(a), 0),
                libc::SYS_rmdir => self.remove(here(a), libc::AT_REMOVEDIR as u64),
                libc::SYS_rename => self.rename(here(a), here(b), 0),
                libc::SYS_link => self.link(here(a), here(b), 0),
                libc::SYS_symlink => self.symlink(a, here(b)),
                _ => Err(Errno::NOSYS.into()),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => Err(Errno::NOSYS.into()),
        }
    }

    /// `None` for a path that leads to no name. The kernel has the right error for that.
    fn given(&self, (dir, path): At) -> io::Result<Option<Given>> {
        let entry = found(self.string(path).and_then(|it| self.entry(dir as i32, it.as_bytes())))?;
        self.confirm()?;
        Ok(entry.map(|(place, has_slash)| Given {
            access: self.walls.access(&place.folder.path),
            place,
            has_slash,
        }))
    }

    /// The name that is to be made, where that is the supervisor's to do.
    fn given_in_root(&self, at: At) -> io::Result<Option<Given>> {
        let Some(given) = self.given(at)? else { return Ok(None) };
        if given.access < Access::Scratch && given.place.existing().is_err() {
            self.note_outside(&given.place);
        }
        Ok(Some(given).filter(|given| given.access == Access::Root))
    }

    fn make_node(&self, at: At, mode: u64, device: u64) -> io::Result<Response> {
        match mode as u32 & libc::S_IFMT {
            0 => self.make(at, mode | u64::from(libc::S_IFREG), device),
            libc::S_IFREG | libc::S_IFIFO | libc::S_IFSOCK => self.make(at, mode, device),
            _ => Ok(Response::Proceed),
        }
    }

    fn make(&self, at: At, mode: u64, device: u64) -> io::Result<Response> {
        let Some(given) = self.given_in_root(at)? else { return Ok(Response::Proceed) };
        let kind = FileType::from_raw_mode(mode as u32);
        let place = if kind.is_dir() { &given.place } else { given.for_file()? };
        let make = |mode| match kind {
            FileType::Directory => Ok(fs::mkdirat(&place.folder, place.name(), mode)?),
            _ => Ok(fs::mknodat(&place.folder, place.name(), kind, mode, device)?),
        };
        let handle = |_: &()| place.open(HANDLE, Mode::empty());
        self.call
            .editor
            .create(place, kind, || self.with_umask(&place.folder, mode, make, handle))
            .map(|()| DONE)
    }

    fn symlink(&self, target: u64, at: At) -> io::Result<Response> {
        let Some(given) = self.given_in_root(at)? else { return Ok(Response::Proceed) };
        let (target, place) = (self.string(target)?, given.for_file()?);
        let make = || Ok(fs::symlinkat(&target, &place.folder, place.name())?);
        self.call.editor.create(place, FileType::Symlink, make).map(|()| DONE)
    }

    fn remove(&self, at: At, flags: u64) -> io::Result<Response> {
        let Some(given) = self.given(at)? else { return Ok(Response::Proceed) };
        if given.access < Access::Scratch {
            let path = given.place.path.as_os_str().as_encoded_bytes();
            if let Some(own) = self.in_shared_memory(path) {
                return Ok(fs::unlinkat(&own.folder, own.name(), AtFlags::empty()).map(|()| DONE)?);
            }
            if let Some(removed) = self.remove_stand_in(&given.place) {
                return removed.map(|()| DONE);
            }
            given.place.existing().iter().for_each(|_| self.note_outside(&given.place));
        }
        if given.access < Access::Root {
            return Ok(Response::Proceed);
        }
        if flags as i32 & !libc::AT_REMOVEDIR != 0 {
            return Err(Errno::INVAL.into());
        }
        if given.has_slash && !given.place.existing()?.kind().is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        self.call
            .editor
            .remove(&given.place, AtFlags::from_bits_retain(flags as u32))
            .map(|()| DONE)
    }

    fn rename(&self, from: At, to: At, flags: u64) -> io::Result<Response> {
        let (Some(from), Some(to)) = (self.given(from)?, self.given(to)?) else {
            return Ok(Response::Proceed);
        };
        let outside = [&from, &to].into_iter().find(|given| given.access < Access::Scratch);
        if let Some(given) = outside.filter(|_| from.place.existing().is_ok()) {
            self.note_outside(&given.place);
        }
        if from.access.max(to.access) < Access::Root || from.access.min(to.access) < Access::Scratch
        {
            return Ok(Response::Proceed);
        }
        if is_spare(&from.place) || is_spare(&to.place) {
            return Err(Errno::BUSY.into());
        }
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let moved_to = if flags.contains(RenameFlags::EXCHANGE) { &to } else { &from };
        for (given, moved) in [(&from, &from), (&to, moved_to)] {
            if given.has_slash && !moved.place.existing()?.kind().is_dir() {
                from.place.existing()?;
                return Err(match to.place.info()? {
                    Some(_) if flags.contains(RenameFlags::NOREPLACE) => Errno::EXIST,
                    None if flags.contains(RenameFlags::EXCHANGE) => Errno::NOENT,
                    _ => Errno::NOTDIR,
                }
                .into());
            }
        }
        self.call.editor.rename(&from.place, &to.place, flags).map(|()| DONE)
    }

    fn link(&self, (dir, path): At, to: At, flags: u64) -> io::Result<Response> {
        let flags = flags as i32;
        let is_valid = flags & !(libc::AT_EMPTY_PATH | libc::AT_SYMLINK_FOLLOW) == 0;
        let Some(to) = self.given(to)?.filter(|_| is_valid) else { return Ok(Response::Proceed) };
        if to.access < Access::Scratch {
            if let Some(linked) = self.link_shared_memory(self.string(path)?.as_bytes(), &to.place)
            {
                return linked.map(|()| DONE);
            }
            self.note_outside(&to.place);
            return Ok(Response::Proceed);
        }
        let from = match self.string(path)?.as_bytes() {
            [] if flags & libc::AT_EMPTY_PATH != 0 => self.held(dir as i32),
            path => self.resolve(dir as i32, path, flags & libc::AT_SYMLINK_FOLLOW != 0),
        }?;
        let (access, info) = (self.walls.access(from.path()), from.info()?);
        if access.max(to.access) < Access::Root {
            return Ok(Response::Proceed);
        }
        self.confirm()?;
        let (handle, named) = match from {
            Target::Named(place, _) if is_spare(&place) => return Err(Errno::BUSY.into()),
            Target::Named(place, _) => (place.open(HANDLE, Mode::empty())?, Some(place)),
            Target::Nameless(handle, _) if info.links == 0 => (handle, None),
            Target::Nameless(..) => return Err(Errno::NOENT.into()),
        };
        if FileInfo::of(handle.as_fd())?.id != info.id {
            return Err(STALE.into());
        }
        match access {
            _ if access == to.access => {
                self.call.editor.link(&handle, named.as_ref(), to.for_file()?)
            }
            Access::Root | Access::Scratch => {
                self.call.editor.link_by_copy(&handle, to.for_file()?)
            }
            // Programs take this to mean that they should copy.
            _ => Err(Errno::XDEV.into()),
        }
        .map(|()| DONE)
    }
}

impl Given {
    /// The place for something new that is not a folder.
    fn for_file(&self) -> io::Result<&Place> {
        if self.has_slash {
            self.place.existing().and(Err(Errno::EXIST.into()))
        } else {
            Ok(&self.place)
        }
    }
}
