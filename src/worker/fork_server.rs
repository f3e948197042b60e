//! The fork server: a fresh, single-threaded copy of this program that forks a keeper on request.
//!
//! It starts with an empty environment and has read no configuration, so a worker's memory holds
//! none of the server's secrets.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use agentbox_sys::fd;
use agentbox_sys::process;
use agentbox_tool::Exit;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

use super::{keeper, stop, wire};
use crate::base::{private_dir, procfs};

/// The `argv[0]` that tells the program to be a fork server.
pub(crate) const FORK_SERVER_NAME: &str = "agentbox-fork-server";
/// The last byte from a server that lives on, and will remove the private folder by itself.
pub(crate) const FAREWELL: u8 = 1;

pub(super) fn run() -> ! {
    // A session of its own keeps the terminal's signals for the server to act on.
    let _ = rustix::process::setsid();
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let _ = std::env::set_current_dir("/");
    agentbox_sys::title::set("agentbox", &[FORK_SERVER_NAME.into()]);
    fd::close_from(3);
    agentbox_sys::signal::reset_all();
    // Asking the processor for its features is slow in a virtual machine, and forks inherit the answer.
    std::hint::black_box(memchr::memchr(0, std::hint::black_box(FORK_SERVER_NAME.as_bytes())));
    // Having freed this much at once, glibc keeps a tool's buffers where it would return them each time.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(1 << 19)));
    let mut keepers = Vec::new();
    let first = rustix::stdio::stdout().try_clone_to_owned();
    if let (Ok(first), Ok(())) = (first, fd::redirect(rustix::stdio::stdin(), 1)) {
        fork_keeper(first, &mut keepers);
    }
    let socket = rustix::stdio::stdin().try_clone_to_owned().map(UnixStream::from);
    if let Ok((private_dir, _)) = socket.and_then(|socket| wire::receive::<OsString>(&socket)) {
        let has_server_died = serve(keepers).is_err();
        // The keepers are ending their calls in the same way, but may not all have begun.
        let keepers = procfs::children(std::process::id() as i32).into_iter();
        stop::end_gently(keepers.flat_map(procfs::descendants).collect());
        stop::end_descendants();
        if has_server_died {
            private_dir::remove(private_dir.as_ref());
        }
    }
    agentbox_tool::exit(Exit::SUCCESS)
}

fn serve(mut keepers: Vec<(i32, OwnedFd)>) -> std::io::Result<()> {
    let socket = rustix::stdio::stdin();
    loop {
        let watched = [socket].into_iter().chain(keepers.iter().map(|(_, pidfd)| pidfd.as_fd()));
        let mut states: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        if poll(&mut states, None).is_err() {
            continue;
        }
        if states[0].revents().is_empty() {
            reap(&mut keepers);
            continue;
        }
        let (mut byte, mut fds) = ([0], Vec::new());
        wire::receive_bytes(socket, &mut byte, &mut fds)?;
        if byte == [FAREWELL] {
            return Ok(());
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
fn reap(keepers: &mut Vec<(i32, OwnedFd)>) {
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
