//! Opens a file in a root for writing, and hands it to the caller.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::fs::{self, Access as Permission, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::{Target, found};
use super::names::At;
use super::staging::DESCRIPTOR_CALLS;
use crate::sandbox::attributes::{FileInfo, SET_ID};
use crate::sandbox::editor::STALE;
use crate::sandbox::events::{Change, before_slow_work};
use crate::sandbox::linux::is_privileged;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{HANDLE, Place, handle_path};
use crate::sandbox::protection::Act;
use crate::sandbox::walls::Access;

/// Opens, through a handle, a file that is known to exist.
pub(super) fn reopen(handle: &OwnedFd, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = (flags - OFlags::CREATE - OFlags::NOFOLLOW) | OFlags::CLOEXEC | OFlags::NOCTTY;
    Ok(fs::open(handle_path(handle), flags, Mode::empty())?)
}

impl Caller<'_> {
    pub fn open(&self, (dir, path): At, flags: u64, mode: u64) -> io::Result<Response> {
        let flags = OFlags::from_bits_retain(flags as u32);
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        // The kernel has the answer for these, whatever the walls.
        let is_settled = |path: &CString| {
            flags.contains(OFlags::PATH)
                || **path == *c"/dev/null"
                || (flags.contains(OFlags::CREATE) && path.as_bytes().ends_with(b"/"))
        };
        let path = self.string(path).ok().filter(|path| !is_settled(path));
        let close_on_exec = flags.contains(OFlags::CLOEXEC);
        let opened = |file| Response::Opened { file, close_on_exec, number: None };
        let Some(path) = path else { return Ok(Response::Proceed) };
        // Only what the C library opens is turned aside: a file that a script wrote there could not be read back.
        if flags.intersects(OFlags::RDWR | OFlags::NOFOLLOW)
            && let Some(place) = self.in_shared_memory(path.as_bytes())
        {
            self.confirm()?;
            return self.open_shared_memory(&place, flags, mode).map(opened);
        }
        if !flags.intersects(OFlags::ACCMODE | OFlags::CREATE | OFlags::TRUNC) {
            return Ok(Response::Proceed);
        }
        let follows = !is_exclusive && !flags.contains(OFlags::NOFOLLOW);
        let Some(target) = found(self.resolve(dir as i32, path.as_bytes(), follows))? else {
            return Ok(Response::Proceed);
        };
        match self.walls.access(target.path()) {
            Access::Root => self.confirm()?,
            Access::Stream | Access::Scratch => return Ok(Response::Proceed),
            Access::None | Access::List | Access::Read => {
                let terminal = self.open_terminal(&target, flags)?;
                if let (None, Target::Named(place, info)) = (&terminal, &target)
                    && info.map_or(flags.contains(OFlags::CREATE), |it| {
                        !it.kind().is_dir() && !is_exclusive
                    })
                {
                    self.note_outside(place);
                }
                return Ok(terminal.map_or(Response::Proceed, opened));
            }
        }
        let guard = self.call.editor.guard.as_ref();
        let file = match &target {
            Target::Named(place, Some(_)) if flags.contains(OFlags::TMPFILE) => {
                let folder = place.enter(Mode::empty())?;
                let make = |mode| Ok(fs::openat(&folder, ".", flags | OFlags::CLOEXEC, mode)?);
                self.with_umask(&folder, mode, make, OwnedFd::try_clone)?
            }
            Target::Named(_, None) if !flags.contains(OFlags::CREATE) => {
                return Err(Errno::NOENT.into());
            }
            Target::Named(_, Some(_)) if is_exclusive => return Err(Errno::EXIST.into()),
            Target::Named(place, info)
                if info.is_none_or(|it| it.kind().is_file() && flags.contains(OFlags::TRUNC))
                    && guard
                        .is_some_and(|guard| guard.needs_vetting(&place.path, info.is_some())) =>
            {
                return self.stage(place, mode, close_on_exec);
            }
            Target::Named(place, None) => {
                let make = |mode| place.open(flags | OFlags::EXCL, mode);
                let create = || self.with_umask(&place.folder, mode, make, OwnedFd::try_clone);
                // If another process has made it meanwhile, it is opened as it is.
                let again = |error: io::Error| {
                    if error.kind() == io::ErrorKind::AlreadyExists { STALE.into() } else { error }
                };
                let file =
                    self.call.editor.create(place, FileType::RegularFile, create).map_err(again)?;
                self.call.note_created(FileInfo::of(file.as_fd())?.id);
                file
            }
            Target::Named(place, Some(info)) => self.open_existing(place, info, flags)?,
            Target::Nameless(handle, _) if target.info()?.links == 0 => reopen(handle, flags)?,
            Target::Nameless(..) => return Ok(Response::Proceed),
        };
        Ok(opened(file))
    }

    fn open_existing(&self, place: &Place, info: &FileInfo, flags: OFlags) -> io::Result<OwnedFd> {
        let access = flags & OFlags::ACCMODE;
        match info.kind() {
            FileType::Symlink => return Err(Errno::LOOP.into()),
            FileType::Directory => return Err(Errno::ISDIR.into()),
            _ if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR.into()),
            FileType::RegularFile if access != OFlags::RDONLY || flags.contains(OFlags::TRUNC) => {}
            _ => return self.open_unchanged(place, info, flags),
        }
        // A file that cannot be written need not be kept.
        fs::accessat(&place.folder, place.name(), Permission::WRITE_OK, fs::AtFlags::EACCESS)?;
        // A descriptor that can read as well can be mapped, and so write anywhere.
        let only_appends =
            access == OFlags::WRONLY && flags & (OFlags::APPEND | OFlags::TRUNC) == OFlags::APPEND;
        let change = if only_appends { Change::Append } else { Change::Content };
        self.call.editor.modify((place, info), Act::Other, Some(change), |handle| {
            // Waiting for another process's lease to end would hold up every other change.
            let file = reopen(handle, flags | OFlags::NONBLOCK)?;
            fs::fcntl_setfl(&file, flags)?;
            // Writing through a mapping would not clear these.
            if info.permissions().intersects(SET_ID) && is_privileged() {
                fs::fchmod(&file, info.permissions() - SET_ID)?;
            }
            Ok(file)
        })
    }

    /// Opens a FIFO or a device, or a file only to read it. It waits as the caller would have.
    fn open_unchanged(&self, place: &Place, info: &FileInfo, flags: OFlags) -> io::Result<OwnedFd> {
        let handle = place.open(HANDLE, Mode::empty())?;
        if FileInfo::of(handle.as_fd())?.id != info.id {
            return Err(STALE.into());
        }
        let waits = info.kind().is_fifo() && !flags.contains(OFlags::NONBLOCK);
        let mut pause = Duration::from_micros(50);
        loop {
            match reopen(&handle, flags | OFlags::NONBLOCK) {
                Err(error) if waits && error.raw_os_error() == Some(libc::ENXIO) => {
                    before_slow_work()
                }
                opened => {
                    return opened
                        .and_then(|file| Ok(fs::fcntl_setfl(&file, flags).map(|()| file)?));
                }
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(Duration::from_millis(5));
            self.check_interrupted()?;
        }
    }

    /// Sees a call that could make a descriptor which only appends do more, or that uses a staged file's.
    pub fn use_descriptor(&self) -> io::Result<Response> {
        let [fd, command] = [0, 1].map(|at| self.notification.args[at] as i32);
        if let Some(response) = self.use_staged(fd)? {
            return Ok(response);
        }
        let widens = match self.notification.call {
            libc::SYS_fcntl => command == libc::F_SETFL,
            call => !DESCRIPTOR_CALLS.contains(&call),
        };
        if widens
            && self.call.observer.relies_on_appending()
            && let Ok(Target::Named(place, Some(_))) = self.held(fd)
            && self.walls.access(&place.path) == Access::Root
        {
            self.call.observer.before(Change::Content, &place)?;
        }
        Ok(Response::Proceed)
    }
}
