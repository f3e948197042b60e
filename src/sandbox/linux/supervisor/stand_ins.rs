//! Keeps the sockets that calls name directly in `/tmp` in the private folder, under the names that they were given.
//!
//! In `/tmp` itself one could pose as a service of the user's.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;

use rustix::fs::{self, AtFlags, Mode};
use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix};

use super::caller::Caller;
use super::lookup::Target;
use super::unix::is_dead;
use crate::sandbox::linux::belongings::Binding;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{Folder, HANDLE, Place};

const PREFIX: &str = "tmp-";

fn address(path: &[&[u8]]) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes()[..], &path.concat(), b"\0"].concat()
}

impl Caller<'_> {
    /// What stands in for `place`, if that is in `/tmp` and holds nothing, or a socket that is dead.
    pub(super) fn socket_stand_in(&self, place: &Place) -> Option<Place> {
        let is_free = || match place.info() {
            Ok(Some(info)) => {
                info.kind().is_socket()
                    && place.open(HANDLE, Mode::empty()).is_ok_and(|it| is_dead(&it))
            }
            absent => absent.is_ok(),
        };
        let is_wanted = place.folder.path.as_os_str() == "/tmp"
            && !self.walls.can_write(&place.path)
            && is_free();
        let folder = self.walls.shared_memory.as_ref().filter(|_| is_wanted)?;
        let mut name = OsString::from(PREFIX);
        name.push(place.name());
        Some(Folder::reach(folder.as_ref(), Mode::empty()).ok()?.place(name))
    }

    /// `target`, or the socket that stands in for it.
    pub(super) fn or_stand_in(&self, target: Target) -> Target {
        let Target::Named(place, _) = &target else { return target };
        let found = self.socket_stand_in(place).and_then(|it| Some((it.info().ok()??, it)));
        found
            .filter(|(info, _)| info.kind().is_socket())
            .map_or(target, |(info, it)| Target::Named(it, Some(info)))
    }

    pub(super) fn bind_stand_in(&self, socket: &OwnedFd, place: &Place) -> io::Result<()> {
        // A program that looks for its dead socket, to remove it, does not find this one.
        if place.open(HANDLE, Mode::empty()).is_ok_and(|old| is_dead(&old)) {
            fs::unlinkat(&place.folder, place.name(), AtFlags::empty())?;
        }
        self.walls.belongings.has_stand_ins.store(true, SeqCst);
        self.bind_at(socket, place, &place.path, &address(&[place.path.as_os_str().as_bytes()]))?;
        self.note_bound(socket, Binding::File(place.existing()?.id))
    }

    /// The answer to removing `place`, if something stands in for it. A dead socket there stays, but is no longer in the way.
    pub(super) fn remove_stand_in(&self, place: &Place) -> Option<io::Result<()>> {
        let own = self.socket_stand_in(place)?;
        Some(match fs::unlinkat(&own.folder, own.name(), AtFlags::empty()) {
            Err(Errno::NOENT) => place.existing().map(drop),
            removed => removed.map_err(Into::into),
        })
    }

    /// Answers `getsockname` for a stand-in, and leaves any other socket to the kernel.
    pub fn name_socket(&self) -> io::Result<Response> {
        let [fd, buffer, length, ..] = self.notification.args;
        let given_name = || {
            let folder = self.walls.shared_memory.as_ref()?;
            let bound =
                SocketAddrUnix::try_from(net::getsockname(self.borrow(fd as i32).ok()?).ok()?)
                    .ok()?;
            let name = bound.path_bytes()?.strip_prefix(folder.as_bytes())?.strip_prefix(b"/")?;
            Some(address(&[b"/tmp/", name.strip_prefix(PREFIX.as_bytes())?]))
        };
        let Some(name) =
            self.walls.belongings.has_stand_ins.load(SeqCst).then(given_name).flatten()
        else {
            return Ok(Response::Proceed);
        };
        let room = i32::from_ne_bytes(self.bytes(length, 4)?.try_into().or(Err(Errno::FAULT))?);
        let room = usize::try_from(room).or(Err(Errno::INVAL))?;
        self.confirm()?;
        self.notification.write(buffer, &name[..name.len().min(room)])?;
        self.notification.write(length, &(name.len() as u32).to_ne_bytes())?;
        Ok(Response::Done(0))
    }
}
