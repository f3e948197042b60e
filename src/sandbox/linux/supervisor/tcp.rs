//! Keeps a call's TCP to localhost, to its server's own listeners, and to what its observer allows.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, Shutdown};

use super::caller::Caller;
use crate::sandbox::events::{Need, Refusal, Remote};
use crate::sandbox::linux::belongings::{Binding, Coverage, is_local};

/// Where calls find the proxy. Nothing listens there, so nobody else can use it: the supervisor
/// turns each call's connection into one with the server.
pub(crate) const PROXY_ADDRESS: SocketAddr =
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::new(127, 255, 255, 254), 3128));

fn parse(address: &[u8]) -> io::Result<SocketAddr> {
    let field = |at: usize, length: usize| address.get(at..at + length).ok_or(Errno::INVAL);
    let ip = match family_of(address) {
        Some(libc::AF_INET) => <[u8; 4]>::try_from(field(4, 4)?).map(IpAddr::from),
        Some(libc::AF_INET6) => <[u8; 16]>::try_from(field(8, 16)?).map(IpAddr::from),
        _ => return Err(Errno::AFNOSUPPORT.into()),
    };
    Ok(SocketAddr::new(ip.or(Err(Errno::INVAL))?, u16::from_be_bytes([address[2], address[3]])))
}

pub(super) fn family_of(address: &[u8]) -> Option<i32> {
    Some(u16::from_ne_bytes(*address.first_chunk()?).into())
}

fn local_address(socket: &OwnedFd) -> io::Result<SocketAddr> {
    Ok(net::getsockname(socket)?.try_into()?)
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// `address`, as a socket that was given `like` spells it.
fn spelt_like(address: SocketAddr, like: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if like.is_ipv6() => (ip.to_ipv6_mapped(), address.port()).into(),
        _ => address,
    }
}

fn localhost_like(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}

impl Caller<'_> {
    pub(super) fn bind_tcp(&self, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        self.bind_to_localhost(socket, parse(address)?)
    }

    fn bind_to_localhost(&self, socket: &OwnedFd, given: SocketAddr) -> io::Result<()> {
        let meant = canonical(given);
        let (address, coverage) = match meant.ip() {
            ip if ip.is_loopback() => (meant, Coverage::Exact),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) if !sockopt::ipv6_v6only(socket)? => {
                ((Ipv4Addr::LOCALHOST, meant.port()).into(), Coverage::BothFamilies)
            }
            ip if ip.is_unspecified() || is_local(ip) => {
                (localhost_like(meant), Coverage::ItsFamily)
            }
            _ => return Err(Errno::ADDRNOTAVAIL.into()),
        };
        if address.is_ipv6() && coverage != Coverage::Exact {
            // `::` can be bound even where there is no `::1`.
            sockopt::set_ipv6_freebind(socket, true)?;
        }
        net::bind(socket, &spelt_like(address, given))?;
        self.note_bound(socket, Binding::Port(canonical(local_address(socket)?), coverage))
    }

    pub(super) fn listen_on_localhost(&self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        if !self.walls.loopback {
            self.call.observer.refused(Refusal::Listen);
            return Err(Errno::ACCESS.into());
        }
        let bound = local_address(socket)?;
        if bound.ip().is_unspecified() {
            self.bind_to_localhost(socket, (bound.ip(), 0).into())?;
        }
        // Sharing a port would take some of another server's connections.
        if self.call.shares_ports.load(SeqCst)
            && self.walls.belongings.has_foreign_listener(canonical(bound))
        {
            return Err(Errno::ADDRINUSE.into());
        }
        net::listen(socket, backlog)?;
        // An address that came from a connection goes with it, and another thread may just have ended one.
        if !canonical(local_address(socket)?).ip().is_loopback() {
            net::shutdown(socket, Shutdown::Both)?;
            return Err(Errno::ACCESS.into());
        }
        Ok(())
    }

    pub(super) fn connect_tcp(&self, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        if family_of(address) == Some(libc::AF_UNSPEC) {
            return Ok(net::connect_unspec(socket)?);
        }
        let (given, observer) = (parse(address)?, &self.call.observer);
        let connect =
            |to| self.connect(socket, || Ok(net::connect(socket, &spelt_like(to, given))?));
        // Some programs learn how a connection went by making it again. The kernel then ignores the
        // address, unless another thread has just disconnected, so this one leads nowhere.
        if let Ok(Some(_)) = net::getpeername(socket) {
            return connect(localhost_like((canonical(given).ip(), 0).into()));
        }
        let meant = canonical(given);
        let meant = if meant.ip().is_unspecified() { localhost_like(meant) } else { meant };
        if meant == PROXY_ADDRESS && self.walls.has_proxy {
            return self.connect_to_proxy(socket, connect);
        }
        if let Some((_held, at)) = self.walls.belongings.listener(meant) {
            return connect(at);
        }
        if observer.may_reach(Remote::Address(meant)) {
            return connect(meant);
        }
        if !is_local(meant.ip()) {
            observer.refused(Refusal::Connect(meant.to_string()));
            return Err(Errno::ACCESS.into());
        }
        // A program that waits for its own server to come up expects this, and nothing was withheld.
        if !self.walls.belongings.has_foreign_listener(meant) {
            return Err(Errno::CONNREFUSED.into());
        }
        if self.seek(Need::Port(meant)) { connect(meant) } else { Err(Errno::ACCESS.into()) }
    }

    fn connect_to_proxy(
        &self,
        socket: &OwnedFd,
        connect: impl Fn(SocketAddr) -> io::Result<()>,
    ) -> io::Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        sockopt::set_socket_timeout(&listener, Timeout::Recv, Some(Duration::from_secs(2)))?;
        let connected = match connect(listener.local_addr()?) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            connected => connected,
        };
        let own = canonical(local_address(socket)?);
        // Anyone could have connected in this moment.
        loop {
            let (stream, peer) = listener.accept()?;
            if peer == own {
                self.call.observer.serve_proxy(stream);
                return connected;
            }
        }
    }
}
