//! Makes, binds and connects a call's sockets.
//!
//! A call could change both the address and what its descriptor means after they were judged. So
//! the supervisor takes the socket, and makes the system call itself.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;
use rustix::net::sockopt::{
    Timeout, set_socket_timeout, socket_domain, socket_timeout, socket_type,
};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::caller::Caller;
use crate::sandbox::events::{Refusal, before_slow_work};
use crate::sandbox::linux::belongings::Binding;
use crate::sandbox::linux::sys::{self, Response};

impl Caller<'_> {
    /// Sees the sockets that the filter did not allow outright.
    pub fn make_socket(&self) -> io::Result<Response> {
        let [family, kind] = [0, 1].map(|at| self.notification.args[at] as i32);
        let is_stream = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].contains(&(kind & 0xf));
        self.call.observer.refused(match family {
            libc::AF_UNIX if is_stream => Refusal::UnixSocket,
            libc::AF_UNIX => Refusal::Datagrams,
            _ if is_stream => Refusal::Network,
            _ if kind & libc::SOCK_NONBLOCK != 0 => Refusal::Lookup,
            _ => Refusal::Datagrams,
        });
        let is_udp = family != libc::AF_UNIX && kind & 0xf == libc::SOCK_DGRAM;
        if is_udp && self.walls.loopback && self.walls.has_judged_tcp() {
            return mute_udp_socket(family, kind);
        }
        Ok(Response::Fail(libc::EACCES))
    }

    pub fn use_socket(&self) -> io::Result<Response> {
        let [fd, second, length, ..] = self.notification.args;
        if self.notification.call == libc::SYS_setsockopt {
            self.call.shares_ports.store(true, SeqCst);
            return Ok(Response::Proceed);
        }
        if !self.walls.has_sockets {
            // Only a pair, or with all of the network any socket, is being bound. Landlock judges a path.
            return Ok(Response::Proceed);
        }
        let socket = self.borrow(fd as i32)?;
        let family = socket_domain(&socket)?;
        let is_judged_tcp =
            !self.walls.network && [AddressFamily::INET, AddressFamily::INET6].contains(&family);
        if self.notification.call == libc::SYS_listen {
            self.confirm()?;
            match is_judged_tcp {
                true => self.listen_on_localhost(&socket, second as i32)?,
                false => net::listen(&socket, second as i32)?,
            }
            return Ok(Response::Done(0));
        }
        if length as u32 as usize > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL.into());
        }
        let address = self.bytes(second, length as u32 as usize)?;
        self.confirm()?;
        let is_bind = self.notification.call == libc::SYS_bind;
        // It could neither be heard nor answer, so this is the clearest place to fail. But Gradle
        // does not start without one that is bound.
        if is_judged_tcp
            && socket_type(&socket)? == SocketType::DGRAM
            && !(is_bind && self.is_java())
        {
            return Err(Errno::ACCESS.into());
        }
        match (is_bind, family) {
            (true, AddressFamily::UNIX) => self.bind_unix(&socket, &address),
            (true, _) if is_judged_tcp => self.bind_tcp(&socket, &address),
            (true, _) => sys::bind(&socket, &address),
            (false, AddressFamily::UNIX) => self.connect_unix(&socket, &address),
            (false, _) if is_judged_tcp => self.connect_tcp(&socket, &address),
            (false, _) => self.connect(&socket, || sys::connect(&socket, &address)),
        }
        .map(|()| Response::Done(0))
    }

    fn is_java(&self) -> bool {
        let program = std::fs::read_link(format!("/proc/{}/exe", self.notification.thread));
        program.is_ok_and(|it| it.ends_with("java"))
    }

    pub(super) fn note_bound(&self, socket: &OwnedFd, binding: Binding) -> io::Result<()> {
        let holder = (self.process()?.as_raw_pid(), self.notification.args[0] as i32);
        self.walls.belongings.add_socket(socket, binding, holder, self.domain)
    }

    /// Makes an `attempt` to connect. It waits as the caller would have, but holds up nobody else.
    pub(super) fn connect(
        &self,
        socket: &OwnedFd,
        attempt: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        const SLICE: Duration = Duration::from_millis(5);
        if fcntl_getfl(socket)?.contains(OFlags::NONBLOCK) {
            return attempt();
        }
        if socket_timeout(socket, Timeout::Send)?.is_some() {
            before_slow_work();
            return attempt();
        }
        set_socket_timeout(socket, Timeout::Send, Some(SLICE))?;
        let is_waiting = |error: &io::Error| {
            matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EALREADY | libc::EAGAIN))
        };
        let connected = loop {
            match attempt() {
                Err(error) if is_waiting(&error) => before_slow_work(),
                done => break done,
            }
            if let Err(error) = self.check_interrupted() {
                break Err(error);
            }
        };
        set_socket_timeout(socket, Timeout::Send, None)?;
        connected
    }
}

/// Programs ask a UDP socket about the interfaces, and the JVM cannot do without. This one can never
/// send: nothing takes back a shutdown, nor without privilege the tie to a device.
fn mute_udp_socket(family: i32, kind: i32) -> io::Result<Response> {
    let flags =
        SocketFlags::from_bits_retain((kind & libc::SOCK_NONBLOCK) as u32) | SocketFlags::CLOEXEC;
    let socket =
        net::socket_with(AddressFamily::from_raw(family as u16), SocketType::DGRAM, flags, None)?;
    sys::tie_to_loopback(&socket)?;
    // It reports that there is no connection, and takes effect all the same.
    let _ = net::shutdown(&socket, net::Shutdown::Write);
    Ok(Response::Opened {
        file: socket,
        close_on_exec: kind & libc::SOCK_CLOEXEC != 0,
        number: None,
    })
}
