//! A keeper: forks one worker ahead of each call, watches its limits, and ends all that it started.
//!
//! It is a subreaper outside the worker's Landlock domain, so no process of a call can escape it
//! or signal it. A byte from the server asks it to check the limits; the end of the socket stops
//! the call, and the keeper with it. What a worker leaves behind runs on until the server decides.

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use agentbox_sys::fd;
use agentbox_sys::process;
use agentbox_tool::Exit;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{self as kernel, Pid, PidfdFlags, Signal, WaitOptions};

use super::protocol::{Ending, Limits, Report, Setup};
use super::stop::{end_descendants, end_gently, has_children};
use super::{assignment, wire};
use crate::base::procfs;
use crate::sandbox::Confinement;

/// How long what a command leaves behind gets to end by itself, as `>(tee log)` is about to.
pub(crate) const LINGERING: Duration = Duration::from_millis(300);
/// The end of any further process is noticed at the next check of the limits.
const MOST_AWAITED: usize = 64;

pub(super) fn serve(socket: UnixStream) -> ! {
    if let Err(error) = keep(&socket) {
        let _ = wire::send(&socket, &Report::Failed(error.to_string()), &[]);
    }
    end_descendants();
    agentbox_tool::exit(Exit::SUCCESS)
}

fn keep(socket: &UnixStream) -> io::Result<()> {
    // Descriptors 0 and 1 lead to the fork server's own socket, which must close when it dies.
    let (placeholder, _) = io::pipe()?;
    fd::redirect(placeholder.as_fd(), 0)?;
    fd::redirect(placeholder.as_fd(), 1)?;
    drop(placeholder);
    kernel::setsid()?;
    kernel::set_child_subreaper(Some(kernel::getpid()))?;
    let (setup, mut ruleset) = wire::receive::<Setup>(socket)?;
    let keeper = kernel::getpid();
    let hand_over = |listener: Option<OwnedFd>| match listener {
        Some(listener) => {
            wire::send(socket, &Report::Supervise(keeper.as_raw_pid()), &[listener.as_fd()])
        }
        None => Ok(()),
    };
    let mut confinement = None;
    if let Some(walls) = &setup.walls {
        let (prepared, listener) = Confinement::prepare(walls, ruleset.pop().ok_or(Errno::MFILE)?)?;
        hand_over(listener)?;
        confinement = Some(prepared);
    }
    loop {
        let (channel, theirs) = UnixStream::pair()?;
        let Some(child) = process::fork()? else {
            // The worker reports for itself, so that the server never hears of one that is not confined.
            let entered = (|| {
                kernel::set_parent_process_death_signal(Some(Signal::KILL))?;
                kernel::setsid()?;
                hand_over(confinement.map_or(Ok(None), Confinement::enter)?)?;
                let ((from_stdout, stdout), (from_stderr, stderr)) = (io::pipe()?, io::pipe()?);
                let ends = [theirs.as_fd(), from_stdout.as_fd(), from_stderr.as_fd()];
                wire::send(socket, &Report::Ready(keeper.as_raw_pid()), &ends)?;
                io::Result::Ok([stdout.into(), stderr.into()])
            })();
            let outputs = entered.unwrap_or_else(|error| {
                let _ = wire::send(socket, &Report::Failed(error.to_string()), &[]);
                agentbox_tool::exit(Exit::FAILURE)
            });
            drop(theirs);
            assignment::serve(channel, outputs, socket, setup)
        };
        drop((channel, theirs));
        let worker = Pid::from_raw(child.id()).ok_or(Errno::SRCH)?;
        let ending = watch(socket, worker, setup.limits);
        if has_children() {
            end_gently(procfs::descendants(keeper.as_raw_pid()));
        }
        // Most of what is left is in the worker's group, and this needs no /proc.
        let _ = kernel::kill_process_group(worker, Signal::KILL);
        end_descendants();
        let ending = ending?;
        wire::send(socket, &Report::Ended(ending), &[])?;
        if matches!(ending, Ending::Stopped) {
            return Ok(());
        }
    }
}

/// Returns once all of the call has ended, or must. Its exit code is the worker's, unless that is 0
/// and the last process ran on for long enough to be the real work, as in `make &`.
fn watch(mut socket: &UnixStream, worker: Pid, limits: Limits) -> io::Result<Ending> {
    let open = |pid| kernel::pidfd_open(pid, PidfdFlags::empty());
    let (mut awaited, mut worker_code, mut last_code) = (vec![open(worker)?], None, 0);
    let mut left_since: Option<Instant> = None;
    loop {
        let watched = [socket.as_fd()].into_iter().chain(awaited.iter().map(AsFd::as_fd));
        let mut states: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut states, None))?;
        let server_spoke = !states[0].revents().is_empty();
        let is_empty = loop {
            match kernel::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let code = Exit::from(ExitStatus::from_raw(status.as_raw())).code();
                    match worker_code {
                        None if pid == worker => worker_code = Some(code),
                        None => {}
                        Some(_) => last_code = code,
                    }
                }
                left => break left.is_err(),
            }
        };
        if let Some(code) = worker_code {
            if is_empty {
                let ran_on = left_since.is_some_and(|since| since.elapsed() >= LINGERING);
                return Ok(Ending::Exited(if code == 0 && ran_on { last_code } else { code }));
            }
            if left_since.is_none() {
                left_since = Some(Instant::now());
                wire::send(socket, &Report::LeftBehind(code), &[])?;
            }
            let children = procfs::children(std::process::id() as i32).into_iter();
            awaited = children
                .filter_map(|pid| open(Pid::from_raw(pid)?).ok())
                .take(MOST_AWAITED)
                .collect();
        }
        if server_spoke {
            if !matches!(socket.read(&mut [0; 256]), Ok(1..)) {
                return Ok(Ending::Stopped);
            }
            if let Some(ending) = passed_limit(limits) {
                return Ok(ending);
            }
        }
    }
}

fn passed_limit(limits: Limits) -> Option<Ending> {
    let processes = procfs::descendants(std::process::id() as i32);
    if processes.len() as u64 > limits.processes {
        return Some(Ending::TooManyProcesses);
    }
    let resident = |&pid: &i32| procfs::memory(pid, "status", ["RssAnon", "RssShmem"]);
    // This counts the pages that forks share once, but is far slower to read.
    let proportional = |pid: &i32| {
        procfs::memory(*pid, "smaps_rollup", ["Pss_Anon", "Pss_Shmem"]).or_else(|| resident(pid))
    };
    let is_over = |bytes: u64| bytes >> 20 >= limits.memory_mb;
    (is_over(processes.iter().filter_map(resident).sum())
        && is_over(processes.iter().filter_map(proportional).sum()))
    .then_some(Ending::TooMuchMemory)
}
