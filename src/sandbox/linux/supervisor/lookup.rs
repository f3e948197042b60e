//! Finds what a path means to the caller, whose `/proc/self` and working directory are not ours.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::caller::Caller;
use crate::base::procfs;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::place::{Folder, HANDLE, Place, lies_in, path_of};
use crate::sandbox::walls::Access;

const MOST_LINKS: u32 = 40;

pub(super) enum Target {
    /// With what was there, if anything.
    Named(Place, Option<FileInfo>),
    /// A pipe, a socket or a file that was removed, with what the kernel calls it.
    Nameless(OwnedFd, PathBuf),
}

impl Target {
    pub fn path(&self) -> &Path {
        match self {
            Self::Named(place, _) => &place.path,
            Self::Nameless(_, path) => path,
        }
    }

    pub fn info(&self) -> io::Result<FileInfo> {
        match self {
            Self::Named(_, info) => Ok(info.ok_or(Errno::NOENT)?),
            Self::Nameless(handle, _) => FileInfo::of(handle.as_fd()),
        }
    }
}

/// A path's folder, its last name, and whether slashes follow that.
fn split(path: &[u8]) -> (&[u8], &OsStr, bool) {
    let end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
    let start = path[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    (
        if end == 0 { path } else { &path[..start] },
        OsStr::from_bytes(&path[start..end]),
        end < path.len(),
    )
}

pub(super) fn is_name(name: &OsStr) -> bool {
    !matches!(name.as_bytes(), b"" | b"." | b"..")
}

impl Caller<'_> {
    /// The last name of a path, in its folder, and whether slashes follow it. There is none in `.`, `..` or `/`.
    pub fn entry(&self, dir: i32, path: &[u8]) -> io::Result<(Place, bool)> {
        let (above, name, has_slash) = split(path);
        is_name(name).then_some(()).ok_or(Errno::INVAL)?;
        Ok((self.folder(self.start(dir, path)?, above, &mut 0)?.place(name), has_slash))
    }

    /// The folder that a path leads to. An empty one leads to the working directory.
    pub fn folder_at(&self, path: &[u8]) -> io::Result<Arc<Folder>> {
        let path = if path.is_empty() { Vec::new() } else { [path, b"/"].concat() };
        self.folder(self.start(libc::AT_FDCWD, &path)?, &path, &mut 0)
    }

    /// What a path leads to, through a last symbolic link if `follows`.
    pub fn resolve(&self, dir: i32, path: &[u8], follows: bool) -> io::Result<Target> {
        (!path.is_empty()).then_some(()).ok_or(Errno::NOENT)?;
        let own = path.strip_prefix(b"/proc/self/fd/").filter(|_| follows);
        if let Some(handle) = own.and_then(|fd| {
            self.descriptor(str::from_utf8(fd).ok()?.parse::<u16>().ok()?.into()).ok()
        }) {
            return self.locate(handle);
        }
        let (mut start, mut path, mut links) = (self.start(dir, path)?, path.to_vec(), 0);
        loop {
            let (above, name, has_slash) = split(&path);
            if has_slash || !is_name(name) {
                return self.locate(self.walk(start, &[&path[..], b"/."].concat(), &mut links)?);
            }
            let place = self.folder(start, above, &mut links)?.place(name);
            let info = place.info()?;
            if !follows || !info.is_some_and(|it| it.kind().is_symlink()) {
                return Ok(Target::Named(place, info));
            }
            start = Some(place.folder.as_fd().try_clone_to_owned()?);
            if place.path.starts_with("/proc") {
                return self.locate(self.walk(start, name.as_bytes(), &mut links)?);
            }
            count_link(&mut links)?;
            path = place.link_target()?.into_encoded_bytes();
        }
    }

    /// What one of the caller's descriptors is open on.
    pub fn held(&self, fd: i32) -> io::Result<Target> {
        self.locate(self.descriptor(fd)?)
    }

    /// Finds the name of a file that is open.
    pub fn locate(&self, handle: OwnedFd) -> io::Result<Target> {
        let info = FileInfo::of(handle.as_fd())?;
        let is_it = |place: &Place| place.existing().is_ok_and(|it| it.id == info.id);
        let search = || self.call.editor.names_of(&info, None).pop();
        let path = match path_of(handle.as_fd()) {
            // The kernel spells no path longer than `PATH_MAX`, and a file has no `..` to climb by.
            Err(error) => {
                return search().map(|place| Target::Named(place, Some(info))).ok_or(error);
            }
            Ok(path) => path,
        };
        let named = Some(&path)
            .filter(|it| it.is_absolute() && info.links > 0)
            .and_then(|it| Place::reach(it, Mode::empty()).ok())
            .filter(is_it);
        // It may have lost the name that it was opened by, and have another.
        let named = named.or_else(|| {
            (info.links > 0 && self.walls.access(&path) == Access::Root).then(search)?
        });
        Ok(named.map_or(Target::Nameless(handle, path), |place| Target::Named(place, Some(info))))
    }

    fn start(&self, dir: i32, path: &[u8]) -> io::Result<Option<OwnedFd>> {
        (!path.starts_with(b"/")).then(|| self.descriptor(dir)).transpose()
    }

    fn folder(
        &self,
        start: Option<OwnedFd>,
        path: &[u8],
        links: &mut u32,
    ) -> io::Result<Arc<Folder>> {
        let flags = HANDLE | OFlags::DIRECTORY;
        let quick = match start {
            Some(start) if path.is_empty() => return Folder::new(start),
            Some(ref start) => {
                fs::openat2(start, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)
            }
            None => fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS),
        };
        // What fails, or ends in `/proc`, may have gone through our own `/proc/self`.
        match quick
            .ok()
            .map(Folder::new)
            .transpose()?
            .filter(|it| !lies_in(&it.path, "/proc".as_ref()))
        {
            Some(folder) => Ok(folder),
            None => Folder::new(self.walk(start, &[path, b"."].concat(), links)?),
        }
    }

    /// Follows a path one name at a time, through every link.
    fn walk(&self, start: Option<OwnedFd>, path: &[u8], links: &mut u32) -> io::Result<OwnedFd> {
        let mut at = start
            .filter(|_| !path.starts_with(b"/"))
            .map_or_else(|| fs::open("/", HANDLE, Mode::empty()), Ok)?;
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            let next = fs::openat(&at, name, HANDLE | OFlags::NOFOLLOW, Mode::empty())?;
            if !FileInfo::of(next.as_fd())?.kind().is_symlink() {
                at = next;
                continue;
            }
            count_link(links)?;
            let here = path_of(at.as_fd())?;
            let process = here
                .strip_prefix("/proc")
                .ok()
                .and_then(|rest| rest.iter().next()?.to_str()?.parse().ok());
            at = match process {
                Some(process) if procfs::descends_from(process, self.keeper) => {
                    fs::openat(&at, name, HANDLE, Mode::empty())?
                }
                Some(_) => return Err(Errno::ACCESS.into()),
                None if here == Path::new("/proc") && name.ends_with(b"self") => {
                    fs::openat(&at, self.notification.thread.to_string(), HANDLE, Mode::empty())?
                }
                None => {
                    self.walk(Some(at), fs::readlinkat(&next, "", Vec::new())?.as_bytes(), links)?
                }
            };
        }
        Ok(at)
    }
}

/// `None` where the kernel has the right error. A missing folder is not left to it: another process
/// could make the folder meanwhile, and Landlock would then refuse what should have worked.
pub(super) fn found<T>(lookup: io::Result<T>) -> io::Result<Option<T>> {
    match lookup {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR)) => {
            Err(error)
        }
        lookup => Ok(lookup.ok()),
    }
}

fn count_link(links: &mut u32) -> io::Result<()> {
    *links += 1;
    if *links > MOST_LINKS { Err(Errno::LOOP.into()) } else { Ok(()) }
}
