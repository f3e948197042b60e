//! Gives calls pseudo-terminals and POSIX shared memory of their own, and nobody else's.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::Target;
use super::opening::reopen;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::linux::sys;
use crate::sandbox::place::{Folder, Place};

const SHARED_MEMORY: &str = "/dev/shm/";

impl Caller<'_> {
    /// Opens a new terminal, or one that a call has made, if `target` is either.
    pub(super) fn open_terminal(
        &self,
        target: &Target,
        flags: OFlags,
    ) -> io::Result<Option<OwnedFd>> {
        let (Target::Named(place, Some(info)), true) = (target, self.walls.serves_programs())
        else {
            return Ok(None);
        };
        if ["/dev/ptmx", "/dev/pts/ptmx"].iter().any(|it| place.path == Path::new(it)) {
            let master = place.open((flags - OFlags::CREATE) | OFlags::NOCTTY, Mode::empty())?;
            self.walls.belongings.add_terminal(sys::terminal_number(&master)?)?;
            return Ok(Some(master));
        }
        self.walls.belongings.terminal(info).map(|handle| reopen(&handle, flags)).transpose()
    }

    /// What stands in for a name in `/dev/shm`, if `path` is one.
    pub(super) fn in_shared_memory(&self, path: &[u8]) -> Option<Place> {
        let name = path.strip_prefix(SHARED_MEMORY.as_bytes())?;
        let is_name = !name.contains(&b'/') && !matches!(name, b"" | b"." | b"..");
        let folder = self
            .walls
            .shared_memory
            .as_ref()
            .filter(|_| is_name && !self.walls.can_write(SHARED_MEMORY.as_ref()))?;
        Some(Folder::reach(folder.as_ref(), Mode::empty()).ok()?.place(OsStr::from_bytes(name)))
    }

    pub(super) fn open_shared_memory(
        &self,
        place: &Place,
        flags: OFlags,
        mode: u64,
    ) -> io::Result<OwnedFd> {
        let mode = Mode::from_raw_mode(mode as u32 & 0o777) - self.umask()?;
        // A call could have left a FIFO there.
        let file = place.open(flags | OFlags::NONBLOCK, mode)?;
        fs::fcntl_setfl(&file, flags)?;
        FileInfo::of(file.as_fd())?.kind().is_file().then_some(file).ok_or(Errno::INVAL.into())
    }

    /// Gives a name there another, as `sem_open` does, if both are there.
    pub(super) fn link_shared_memory(&self, from: &[u8], to: &Place) -> Option<io::Result<()>> {
        let (from, to) =
            (self.in_shared_memory(from)?, self.in_shared_memory(to.path.as_os_str().as_bytes())?);
        Some(
            fs::linkat(&from.folder, from.name(), &to.folder, to.name(), AtFlags::empty())
                .map_err(Into::into),
        )
    }
}
