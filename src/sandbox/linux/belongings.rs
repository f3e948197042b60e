//! The sockets and terminals that one server's calls have made, and so may reach.
//!
//! No socket is held here, since that would keep it open. It is found again among the calls'
//! descriptors and held just while a connection is made, so nobody else can have taken its address.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use rustix::fs::{self, Mode};
use rustix::net::sockopt::{socket_acceptconn, socket_cookie, socket_reuseport};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::domain::SupervisorDomain;
use crate::base::{lock, procfs};
use crate::sandbox::attributes::{FileId, FileInfo};
use crate::sandbox::place::HANDLE;

/// The sockets that have closed are looked for when there are this many more than last time.
const SLACK: usize = 256;

/// Where a socket is bound.
#[derive(Clone, PartialEq)]
pub(super) enum Binding {
    Port(SocketAddr, Coverage),
    File(FileId),
    Abstract(Vec<u8>),
}

/// The addresses that a program meant its socket to have, before they were narrowed to localhost.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    Exact,
    ItsFamily,
    BothFamilies,
}

/// A process, and the number of one of its descriptors.
type Holder = (i32, i32);

struct BoundSocket {
    binding: Binding,
    inode: u64,
    cookie: u64,
    holder: Mutex<Holder>,
    /// The kernel lets a supervisor look only at the processes of its own domain.
    domain: Weak<SupervisorDomain>,
}

#[derive(Default)]
pub(crate) struct Belongings {
    sockets: Mutex<Vec<Arc<BoundSocket>>>,
    last_open_count: Mutex<usize>,
    /// A handle on each terminal. Its number is given out again once it closes, but a handle never leads to the next one.
    terminals: Mutex<Vec<OwnedFd>>,
    /// Whether any socket was bound elsewhere than it was named.
    pub(super) has_stand_ins: AtomicBool,
}

impl std::fmt::Debug for Belongings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Belongings")
    }
}

impl BoundSocket {
    fn take_from(&self, (process, fd): Holder) -> Option<OwnedFd> {
        let process = pidfd_open(Pid::from_raw(process)?, PidfdFlags::empty()).ok()?;
        let socket = pidfd_getfd(process, fd, PidfdGetfdFlags::empty()).ok()?;
        (socket_cookie(&socket) == Ok(self.cookie)).then_some(socket)
    }

    /// The socket, if any process of a call still has it.
    fn hold(self: &Arc<Self>) -> Option<OwnedFd> {
        let (this, holder) = (self.clone(), *lock(&self.holder));
        let search = move || {
            let elsewhere = || {
                let holder = *held_sockets().get(&this.inode)?;
                *lock(&this.holder) = holder;
                this.take_from(holder)
            };
            // A socket can pass from a parent to its child while they are being looked at.
            Ok(this.take_from(holder).or_else(elsewhere).or_else(elsewhere))
        };
        self.take_from(holder).or_else(|| self.domain.upgrade()?.run(search).ok()?)
    }
}

/// Who has each socket, by its inode, among the processes that this thread may look at.
fn held_sockets() -> HashMap<u64, Holder> {
    let processes = procfs::descendants(std::process::id() as i32).into_iter();
    processes
        .flat_map(|pid| procfs::sockets(pid).map(move |(fd, inode)| (inode, (pid, fd))))
        .collect()
}

impl Belongings {
    pub(super) fn add_socket(
        &self,
        socket: &OwnedFd,
        binding: Binding,
        holder: Holder,
        domain: &Weak<SupervisorDomain>,
    ) -> io::Result<()> {
        let (inode, cookie) = (fs::fstat(socket)?.st_ino, socket_cookie(socket)?);
        let bound =
            BoundSocket { binding, inode, cookie, holder: holder.into(), domain: domain.clone() };
        let mut sockets = lock(&self.sockets);
        sockets.push(Arc::new(bound));
        let mut last = lock(&self.last_open_count);
        if sockets.len() > 2 * *last + SLACK {
            let mut held = HashMap::<_, HashMap<_, _>>::new();
            let look = || Ok(held_sockets().into_iter().chain(held_sockets()).collect());
            sockets.retain(|it| {
                let find =
                    || it.domain.upgrade().and_then(|it| it.run(look).ok()).unwrap_or_default();
                held.entry(it.domain.as_ptr()).or_insert_with(find).contains_key(&it.inode)
            });
            *last = sockets.len();
        }
        Ok(())
    }

    /// The open sockets whose binding is wanted, newest first.
    fn open_sockets(
        &self,
        is_wanted: impl Fn(&Binding) -> bool,
    ) -> impl Iterator<Item = (OwnedFd, Binding)> {
        let wanted: Vec<_> =
            lock(&self.sockets).iter().filter(|it| is_wanted(&it.binding)).cloned().collect();
        wanted.into_iter().rev().filter_map(|bound| {
            let socket = bound.hold();
            if socket.is_none() {
                lock(&self.sockets).retain(|it| !Arc::ptr_eq(it, &bound));
            }
            Some((socket?, bound.binding.clone()))
        })
    }

    pub(super) fn unix_socket(&self, binding: &Binding) -> Option<OwnedFd> {
        self.open_sockets(|it| it == binding).next().map(|(socket, _)| socket)
    }

    /// A call's listener that was meant to answer at `to`, and where it really is. Hold it while connecting.
    pub fn listener(&self, to: SocketAddr) -> Option<(OwnedFd, SocketAddr)> {
        let answers = |binding: &Binding| match *binding {
            Binding::Port(at, _) if at.port() != to.port() => false,
            Binding::Port(at, _) if at.ip() == to.ip() => true,
            Binding::Port(at, Coverage::ItsFamily) => {
                at.is_ipv4() == to.is_ipv4() && is_local(to.ip())
            }
            Binding::Port(_, Coverage::BothFamilies) => is_local(to.ip()),
            _ => false,
        };
        let (socket, Binding::Port(at, _)) =
            self.open_sockets(answers).find(|(socket, _)| socket_acceptconn(socket) == Ok(true))?
        else {
            return None;
        };
        // The kernel deals a shared port's connections out among all who listen there.
        (socket_reuseport(&socket) == Ok(false) || !self.has_foreign_listener(at))
            .then_some((socket, at))
    }

    /// Whether anyone but the server's calls would answer at this local address.
    pub(super) fn has_foreign_listener(&self, at: SocketAddr) -> bool {
        let covers =
            |ip: IpAddr| ip == at.ip() || (ip.is_unspecified() && (ip.is_ipv6() || at.is_ipv4()));
        let is_own = |inode| lock(&self.sockets).iter().any(|it| it.inode == inode);
        procfs::tcp_listeners().any(|(theirs, inode)| {
            theirs.port() == at.port() && covers(theirs.ip()) && !is_own(inode)
        })
    }

    /// Notes the pseudo-terminal that has this number while its other side is open.
    pub fn add_terminal(&self, number: u32) -> io::Result<()> {
        let handle = fs::open(format!("/dev/pts/{number}"), HANDLE, Mode::empty())?;
        let mut terminals = lock(&self.terminals);
        terminals.retain(|it| FileInfo::of(it.as_fd()).is_ok_and(|it| it.links > 0));
        terminals.push(handle);
        Ok(())
    }

    /// Notes a pseudo-terminal that the server has made for a call.
    pub fn adopt_terminal(&self, master: std::os::fd::BorrowedFd<'_>) -> io::Result<()> {
        self.add_terminal(super::sys::terminal_number(&master.try_clone_to_owned()?)?)
    }

    /// A handle on the terminal that is this file, if a call made it.
    pub(super) fn terminal(&self, file: &FileInfo) -> Option<OwnedFd> {
        let is_it = |it: &&OwnedFd| {
            FileInfo::of(it.as_fd()).is_ok_and(|it| it.id == file.id && it.links > 0)
        };
        lock(&self.terminals).iter().find(is_it)?.try_clone().ok()
    }
}

/// Whether it is one of this machine's own addresses.
pub(super) fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || {
        let family = if ip.is_ipv4() {
            rustix::net::AddressFamily::INET
        } else {
            rustix::net::AddressFamily::INET6
        };
        let trial = rustix::net::socket_with(
            family,
            rustix::net::SocketType::STREAM,
            rustix::net::SocketFlags::CLOEXEC,
            None,
        );
        trial.and_then(|trial| rustix::net::bind(trial, &SocketAddr::new(ip, 0))).is_ok()
    }
}
