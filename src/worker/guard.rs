//! Runs a hook or a bridged server, outside the sandbox, so that nothing it starts outlives us.
//!
//! The guard is a fresh copy of this program between the two. It ends the command's whole tree
//! when the command exits, or when nobody reads its output any more, which SIGKILL brings about too.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use agentbox_tool::output::write_stderr;
use agentbox_tool::{Error, Exit};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self as kernel, Pid, PidfdFlags, Signal};

use super::stop;

pub(crate) const GUARD_NAME: &str = "agentbox-guard";
/// How long the command gets to act on the end of its input, and then on SIGTERM.
const GRACE: Timespec = Timespec { tv_sec: 0, tv_nsec: 400_000_000 };

pub(super) fn run(argv: Vec<OsString>) -> ! {
    let program = argv.first().cloned().unwrap_or_default();
    let exit = guard(std::process::Command::new(&program).args(argv.iter().skip(1)))
        .unwrap_or_else(|error| {
            write_stderr(format!("{}\n", Error::io(&program, &error)).as_bytes());
            Exit::new(127)
        });
    stop::end_descendants();
    agentbox_tool::exit(exit)
}

fn guard(command: &mut std::process::Command) -> io::Result<Exit> {
    kernel::setsid()?;
    kernel::set_child_subreaper(Some(kernel::getpid()))?;
    let mut child = command.spawn()?;
    let pid = Pid::from_child(&child);
    let pidfd = kernel::pidfd_open(pid, PidfdFlags::empty())?;
    let exited = || PollFd::new(&pidfd, PollFlags::IN);
    let unread = |fd: BorrowedFd<'static>| PollFd::from_borrowed_fd(fd, PollFlags::empty());
    rustix::io::retry_on_intr(|| poll(&mut [exited(), unread(rustix::stdio::stdout())], None))?;
    for signal in [Signal::TERM, Signal::KILL] {
        if poll(&mut [exited()], Some(&GRACE)) != Ok(1) {
            let _ = kernel::pidfd_send_signal(pidfd.as_fd(), signal);
        }
    }
    Ok(child.wait()?.into())
}
