//! Answers the system calls that the filter cannot judge by their arguments alone.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::CapabilitySet;

use super::sys::{self, Notification, Reply};
use super::{KEPT, Walls, filter, metadata};
use crate::{lock, procfs};

/// What the supervisor refused during a call.
#[derive(Debug, Default)]
pub(crate) struct Refusals {
    pub network: bool,
    pub set_id: bool,
    /// The last outside file whose mode, owner or times the call tried to change.
    pub file: Option<PathBuf>,
}

/// Judges for the calls of one keeper.
#[derive(Clone)]
pub(crate) struct Supervisor {
    walls: Arc<Walls>,
    refusals: Arc<Mutex<Refusals>>,
}

impl Supervisor {
    pub fn new(walls: Arc<Walls>) -> Self {
        Self { walls, refusals: Arc::default() }
    }

    /// What was refused since this was last asked.
    pub fn take_refusals(&self) -> Refusals {
        std::mem::take(&mut lock(&self.refusals))
    }

    /// Serves `listener` on a thread of its own, until no process is left under its filter.
    /// The call's processes are the descendants of `keeper`.
    pub fn serve(&self, listener: OwnedFd, keeper: i32) -> io::Result<()> {
        let supervisor = self.clone();
        let serve = move || {
            // The thread acts for the call, so it must be able to do no more than the call could.
            if sys::keep_only_capabilities(KEPT | CapabilitySet::FSETID | CapabilitySet::SYS_PTRACE)
                .is_err()
            {
                return;
            }
            loop {
                let mut state = [PollFd::new(&listener, PollFlags::IN)];
                if poll(&mut state, None).is_ok() && !state[0].revents().contains(PollFlags::IN) {
                    return;
                }
                if state[0].revents().contains(PollFlags::IN)
                    && let Ok(notification) = Notification::receive(&listener)
                {
                    let reply = supervisor.judge(&notification, keeper);
                    notification.answer(reply);
                }
            }
        };
        std::thread::Builder::new()
            .name("supervisor".into())
            .stack_size(256 * 1024)
            .spawn(serve)
            .map(drop)
    }

    fn judge(&self, notification: &Notification, keeper: i32) -> Reply {
        const PRIO_PROCESS: i32 = 0;
        const IOPRIO_WHO_PROCESS: i32 = 1;
        let [first, second] = [0, 1].map(|at| notification.args[at] as i32);
        let on_process = |pid| match pid {
            0 => Reply::Proceed,
            _ if procfs::descends_from(pid, keeper) => Reply::Proceed,
            _ if procfs::status(pid).is_none() => refuse(libc::ESRCH),
            _ => refuse(libc::EPERM),
        };
        match notification.call {
            libc::SYS_socket => {
                lock(&self.refusals).network = true;
                refuse(libc::EACCES)
            }
            libc::SYS_setpriority if first == PRIO_PROCESS => on_process(second),
            libc::SYS_ioprio_set if first == IOPRIO_WHO_PROCESS => on_process(second),
            libc::SYS_setpriority | libc::SYS_ioprio_set => refuse(libc::EPERM),
            // A call has sessions of its own, so a group with one member inside is wholly inside.
            libc::SYS_kill if first < 0 => {
                let is_member =
                    |pid| procfs::status(pid).is_some_and(|status| -status.group == first);
                if procfs::descendants(keeper).into_iter().any(is_member) {
                    Reply::Proceed
                } else {
                    refuse(libc::ESRCH)
                }
            }
            call if filter::ON_PROCESS.contains(&call) || filter::SIGNALS.contains(&call) => {
                on_process(first)
            }
            _ => Reply::Done(self.change_metadata(notification)),
        }
    }

    fn change_metadata(&self, notification: &Notification) -> io::Result<()> {
        let request = metadata::Request::decode(notification)?;
        let place = request.place()?;
        if !notification.is_pending() {
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        if !self.walls.can_write(&place) {
            lock(&self.refusals).file = Some(place);
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        if request.makes_set_id()? && super::is_privileged() {
            lock(&self.refusals).set_id = true;
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        request.apply()
    }
}

fn refuse(errno: i32) -> Reply {
    Reply::Done(Err(io::Error::from_raw_os_error(errno)))
}
