//! Two calls that give a path to a descriptor of the caller's own: an inotify watch, and binding a socket.

use std::io;

use libc::AT_FDCWD;
use rustix::fs::inotify::{self, WatchFlags};
use rustix::fs::{FileType, Mode};
use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix};

use super::caller::Caller;
use super::lookup::Target;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{HANDLE, handle_path};
use crate::sandbox::walls::Access;

impl Caller<'_> {
    /// Landlock does not govern watches, which tell of each name in a folder as it is used.
    pub fn watch(&self) -> io::Result<Response> {
        let [fd, path, flags, ..] = self.notification.args;
        let flags = WatchFlags::from_bits_retain(flags as u32);
        let target = self.resolve(
            AT_FDCWD,
            self.string(path)?.as_bytes(),
            !flags.contains(WatchFlags::DONT_FOLLOW),
        )?;
        let handle = match target {
            _ if target.info().is_ok() && !self.walls.can_read(target.path()) => {
                return Err(Errno::ACCESS.into());
            }
            Target::Named(place, _) => place.open(HANDLE, Mode::empty())?,
            Target::Nameless(handle, _) => handle,
        };
        // Where the descriptor cannot be had, a watcher that races the check is better than none.
        let Ok(watcher) = self.borrow(fd as i32) else { return Ok(Response::Proceed) };
        self.confirm()?;
        Ok(Response::Done(
            inotify::add_watch(watcher, handle_path(&handle), flags - WatchFlags::DONT_FOLLOW)?
                .into(),
        ))
    }

    /// Binding a Unix socket to a path makes a file.
    pub fn bind(&self) -> io::Result<Response> {
        let [fd, address, length, ..] = self.notification.args;
        let address = self
            .bytes(address, (length as u32 as usize).min(size_of::<libc::sockaddr_un>()))
            .unwrap_or_default();
        let path = address
            .strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())
            .and_then(|rest| rest.split(|&byte| byte == 0).next());
        let entry = path.and_then(|path| self.entry(AT_FDCWD, path).ok());
        let Some((place, false)) =
            entry.filter(|(place, _)| self.walls.access(&place.folder.path) == Access::Root)
        else {
            return Ok(Response::Proceed);
        };
        let socket = self.borrow(fd as i32)?;
        self.confirm()?;
        let address = SocketAddrUnix::new(handle_path(&place.folder).join(place.name()))?;
        let bind = || {
            let make = |mode: Mode| {
                rustix::fs::fchmod(&socket, mode)?;
                Ok(net::bind(&socket, &address)?)
            };
            self.with_umask(&place.folder, 0o777, make, |()| place.open(HANDLE, Mode::empty()))
        };
        match self.call.editor.create(&place, FileType::Socket, bind) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Errno::ADDRINUSE.into())
            }
            bound => bound.map(|()| Response::Done(0)),
        }
    }
}
