//! Keeps a call's Unix sockets among its server's own calls.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::AT_FDCWD;
use rustix::fs::{FileType, Mode};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::caller::Caller;
use super::lookup::Target;
use super::tcp::family_of;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::events::{Refusal, Remote};
use crate::sandbox::linux::belongings::Binding;
use crate::sandbox::linux::{ruleset, sys};
use crate::sandbox::place::{HANDLE, Place, handle_path};
use crate::sandbox::walls::Access;

enum UnixName<'a> {
    Path(&'a [u8]),
    /// With the NUL that it begins with. If it is empty, binding makes one up.
    Abstract(&'a [u8]),
}

fn parse(address: &[u8]) -> io::Result<UnixName<'_>> {
    if family_of(address) != Some(libc::AF_UNIX) || address.len() > size_of::<libc::sockaddr_un>() {
        return Err(Errno::INVAL.into());
    }
    Ok(match address[2..].split(|&byte| byte == 0).next() {
        Some(path) if !path.is_empty() => UnixName::Path(path),
        _ => UnixName::Abstract(&address[2..]),
    })
}

/// Whether no socket is bound to this file. A datagram socket finds that out without its owner noticing.
pub(super) fn is_dead(handle: &OwnedFd) -> bool {
    let trial =
        net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None);
    trial.and_then(|trial| net::connect(trial, &SocketAddrUnix::new(handle_path(handle))?))
        == Err(Errno::CONNREFUSED)
}

impl Caller<'_> {
    pub(super) fn bind_unix(&self, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        let UnixName::Path(path) = parse(address)? else {
            sys::bind(socket, address)?;
            let bound = SocketAddrUnix::try_from(net::getsockname(socket)?)?;
            let name = [b"\0", bound.abstract_name().unwrap_or_default()].concat();
            return self.note_bound(socket, Binding::Abstract(name));
        };
        let (place, has_slash) = self.entry(AT_FDCWD, path)?;
        if let Some(stand_in) = self.socket_stand_in(&place).filter(|_| !has_slash) {
            return self.bind_stand_in(socket, &stand_in);
        }
        match (place.info()?, self.walls.access(&place.folder.path)) {
            (Some(_), _) => return Err(Errno::ADDRINUSE.into()),
            _ if has_slash => return Err(Errno::NOENT.into()),
            (_, Access::Root | Access::Scratch) => {}
            _ => {
                self.note_outside(&place);
                return Err(Errno::ACCESS.into());
            }
        }
        let bind = || {
            let make = |mode: Mode| {
                rustix::fs::fchmod(socket, mode)?;
                self.bind_at(socket, &place, OsStr::from_bytes(path).as_ref(), address)
            };
            self.with_umask(&place.folder, 0o777, make, |()| place.open(HANDLE, Mode::empty()))
        };
        match self.call.editor.create(&place, FileType::Socket, bind) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Errno::ADDRINUSE.into())
            }
            bound => {
                bound.and_then(|()| self.note_bound(socket, Binding::File(place.existing()?.id)))
            }
        }
    }

    /// Programs read a socket's name back and pass it on, so it is bound by the caller's own spelling
    /// wherever that cannot come to mean another place.
    pub(super) fn bind_at(
        &self,
        socket: &OwnedFd,
        place: &Place,
        given: &Path,
        address: &[u8],
    ) -> io::Result<()> {
        let start = self.descriptor(AT_FDCWD)?;
        // A root holds still during a change, but a link in a private folder could be turned meanwhile.
        let is_steady = self.walls.access(&place.path) == Access::Scratch
            || handle_path(&start).read_link().is_ok_and(|start| start.join(given) == place.path);
        let as_given = || {
            sys::enter_landlock(&ruleset::for_binding(
                self.walls,
                place.folder.as_fd().try_clone_to_owned()?,
            )?)?;
            if given.is_relative() {
                sys::leave_shared_directory()?;
                rustix::process::fchdir(&start)?;
            }
            sys::bind(socket, address)
        };
        if is_steady
            && !given.starts_with("/proc")
            && std::thread::scope(|scope| scope.spawn(as_given).join().is_ok_and(|it| it.is_ok()))
        {
            return Ok(());
        }
        Ok(net::bind(socket, &SocketAddrUnix::new(handle_path(&place.folder).join(place.name()))?)?)
    }

    pub(super) fn connect_unix(&self, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        let belongings = &self.walls.belongings;
        let path = match parse(address)? {
            UnixName::Path(path) => path,
            UnixName::Abstract(name) => {
                let _held = belongings
                    .unix_socket(&Binding::Abstract(name.into()))
                    .ok_or(Errno::CONNREFUSED)?;
                return self.connect(socket, || sys::connect(socket, address));
            }
        };
        let Target::Named(place, _) = self.or_stand_in(self.resolve(AT_FDCWD, path, true)?) else {
            return Err(Errno::CONNREFUSED.into());
        };
        let handle = place.open(HANDLE, Mode::empty())?;
        let (file, to) =
            (FileInfo::of(handle.as_fd())?, SocketAddrUnix::new(handle_path(&handle))?);
        let held = belongings.unix_socket(&Binding::File(file.id));
        if held.is_some() || self.call.observer.may_reach(Remote::Socket(&place.path)) {
            return self.connect(socket, || Ok(net::connect(socket, &to)?));
        }
        // Programs remove a socket that refuses them, so only one that is dead may seem so.
        if is_dead(&handle) {
            return Err(Errno::CONNREFUSED.into());
        }
        self.call.observer.refused(Refusal::Connect(place.path.to_string_lossy().into_owned()));
        Err(Errno::ACCESS.into())
    }
}
