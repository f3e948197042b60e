//! The fork server: a fresh, single-threaded copy of this program that forks a keeper on request.
//!
//! It starts with an empty environment and has read no configuration, so a worker's memory holds
//! none of the server's secrets.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Mutex;

use agentbox_tool::{Exit, process};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

use super::{keeper, own_program, stop, sys, wire};
use crate::{lock, procfs};

/// The `argv[0]` that tells the program to be a fork server.
pub(super) const NAME: &str = "agentbox-fork-server";

/// The server's handle on its fork server.
pub(super) struct ForkServer {
    socket: UnixStream,
    child: Child,
    /// The socket of the keeper that it forks unasked, to have one ready sooner.
    first_keeper: Option<UnixStream>,
}

static EARLY: Mutex<Option<ForkServer>> = Mutex::new(None);

/// Starts the first fork server now, so that it loads while this process gets ready for it.
pub(crate) fn start_early() {
    *lock(&EARLY) = ForkServer::spawn().ok();
}

impl ForkServer {
    /// Starts one. It removes `private_dir` once the server has gone.
    pub fn start(private_dir: &Path) -> io::Result<Self> {
        let fork_server = lock(&EARLY).take().map_or_else(Self::spawn, Ok)?;
        wire::send(&fork_server.socket, &private_dir.as_os_str(), &[])?;
        Ok(fork_server)
    }

    fn spawn() -> io::Result<Self> {
        let ((socket, stdin), (keeper, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
        let child = Command::new(own_program())
            .arg0(NAME)
            .env_clear()
            .stdin(OwnedFd::from(stdin))
            .stdout(OwnedFd::from(stdout))
            .spawn()?;
        Ok(Self { socket, child, first_keeper: Some(keeper) })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Asks for a keeper, and returns the socket that it will speak on.
    pub fn keeper(&mut self) -> io::Result<UnixStream> {
        if let Some(first) = self.first_keeper.take() {
            return Ok(first);
        }
        let (ours, theirs) = UnixStream::pair()?;
        wire::send_bytes(&self.socket, &[0], &[theirs.as_fd()])?;
        Ok(ours)
    }
}

impl Drop for ForkServer {
    /// Returns once every process of every call has ended.
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.child.wait();
    }
}

pub(super) fn run() -> ! {
    // A session of its own keeps the terminal's signals for the server to act on.
    let _ = rustix::process::setsid();
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let _ = std::env::set_current_dir("/");
    let _ = rustix::thread::set_name(c"agentbox");
    sys::close_from(3);
    sys::reset_signals();
    // Asking the processor for its features is slow in a virtual machine, and forks inherit the answer.
    std::hint::black_box(memchr::memchr(0, std::hint::black_box(NAME.as_bytes())));
    let mut keepers = Vec::new();
    let first = rustix::stdio::stdout().try_clone_to_owned();
    if let (Ok(first), Ok(())) = (first, process::redirect(rustix::stdio::stdin(), 1)) {
        fork_keeper(first, &mut keepers);
    }
    let socket = rustix::stdio::stdin().try_clone_to_owned().map(UnixStream::from);
    if let Ok((private_dir, _)) = socket.and_then(|socket| wire::receive::<OsString>(&socket)) {
        serve(keepers);
        // The keepers are ending their calls in the same way, but may not all have begun.
        let keepers = procfs::children(std::process::id() as i32).into_iter();
        stop::end_gently(keepers.flat_map(procfs::descendants).collect());
        stop::end_descendants();
        crate::private_dir::remove(private_dir.as_ref());
    }
    process::exit(Exit::SUCCESS)
}

fn serve(mut keepers: Vec<(i32, OwnedFd)>) {
    let socket = rustix::stdio::stdin();
    loop {
        let watched = [socket].into_iter().chain(keepers.iter().map(|(_, pidfd)| pidfd.as_fd()));
        let mut states: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        if poll(&mut states, None).is_err() {
            continue;
        }
        if states[0].revents().is_empty() {
            bury(&mut keepers);
            continue;
        }
        let mut fds = Vec::new();
        if wire::receive_bytes(socket, &mut [0], &mut fds).is_err() {
            return;
        }
        if let Some(socket) = fds.pop() {
            fork_keeper(socket, &mut keepers);
        }
    }
}

/// On any failure the keeper's socket closes, which the server sees.
fn fork_keeper(socket: OwnedFd, keepers: &mut Vec<(i32, OwnedFd)>) {
    match process::fork() {
        Ok(None) => {
            keepers.clear();
            keeper::serve(socket.into())
        }
        Ok(Some(child)) => {
            let pidfd = Pid::from_raw(child.id())
                .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
            keepers.extend(pidfd.map(|pidfd| (child.id(), pidfd)));
        }
        Err(_) => {}
    }
}

/// Reaps the keepers that have ended. One that was killed leaves its call's processes here.
fn bury(keepers: &mut Vec<(i32, OwnedFd)>) {
    loop {
        while let Ok(Some((pid, _))) = rustix::process::wait(WaitOptions::NOHANG) {
            keepers.retain(|&(keeper, _)| keeper != pid.as_raw_pid());
        }
        let mut strays = procfs::children(std::process::id() as i32);
        strays.retain(|&child| keepers.iter().all(|&(keeper, _)| keeper != child));
        if strays.is_empty() {
            return;
        }
        for stray in strays.into_iter().filter_map(Pid::from_raw) {
            let _ = rustix::process::kill_process(stray, Signal::KILL);
            let _ = rustix::process::waitpid(Some(stray), WaitOptions::empty());
        }
    }
}
