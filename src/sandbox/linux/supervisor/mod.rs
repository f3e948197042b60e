//! Answers the system calls that the filter cannot judge by their arguments alone.

mod metadata;
mod processes;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};

pub(crate) use metadata::METADATA_CALLS;

use super::domain::{SupervisorDomain, spawn_thread};
use super::is_privileged;
use super::sys::{Notification, Response};
use crate::base::lock;
use crate::sandbox::events::{Observer, Refusal};
use crate::sandbox::walls::Walls;
use metadata::MetadataCall;

type Current = Arc<Mutex<Option<Arc<dyn Observer>>>>;

/// Supervises the calls of one keeper, one after another.
pub(crate) struct Supervisor {
    domain: Arc<SupervisorDomain>,
    current: Current,
}

/// While this lives, the supervisor works for one call. With none it changes nothing.
pub(crate) struct Attachment(Current);

impl Drop for Attachment {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}

impl Supervisor {
    pub fn new(domain: Arc<SupervisorDomain>) -> Self {
        Self { domain, current: Arc::default() }
    }

    pub fn attach(&self, observer: Arc<dyn Observer>) -> Attachment {
        *lock(&self.current) = Some(observer);
        Attachment(self.current.clone())
    }

    /// Serves `listener` on a thread of its own, until no process is left under its filter.
    /// The call's processes are the descendants of `keeper`.
    pub fn serve(&self, listener: OwnedFd, keeper: i32) {
        let (walls, current) = (self.domain.walls.clone(), self.current.clone());
        let serve = move || loop {
            let mut state = [PollFd::new(&listener, PollFlags::IN)];
            if poll(&mut state, None).is_ok() && !state[0].revents().contains(PollFlags::IN) {
                return;
            }
            if state[0].revents().contains(PollFlags::IN)
                && let Ok(notification) = Notification::receive(&listener)
            {
                let observer = lock(&current).clone();
                let response = processes::answer(&notification, keeper).or_else(|| {
                    Some(
                        answer(&notification, &walls, &*observer?)
                            .map(|()| Response::Done)
                            .unwrap_or_else(Response::from),
                    )
                });
                notification.respond(response.unwrap_or(Response::Fail(libc::EPERM)));
            }
        };
        // With no thread the listener closes, and whatever needs a supervisor fails.
        self.domain.send(move || drop(spawn_thread(serve)));
    }
}

fn answer(notification: &Notification, walls: &Walls, observer: &dyn Observer) -> io::Result<()> {
    let refuse = |refusal, errno| {
        observer.refused(refusal);
        Err(io::Error::from_raw_os_error(errno))
    };
    if notification.call == libc::SYS_socket {
        return refuse(Refusal::Network, libc::EACCES);
    }
    let request = MetadataCall::decode(notification)?;
    let place = request.place()?;
    match () {
        () if !notification.is_pending() => Err(io::Error::from_raw_os_error(libc::EPERM)),
        () if !walls.can_write(&place) => refuse(Refusal::Outside(place), libc::EPERM),
        () if request.makes_set_id()? && is_privileged() => refuse(Refusal::SetId, libc::EPERM),
        () => request.apply(),
    }
}
