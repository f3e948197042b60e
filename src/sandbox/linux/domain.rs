//! The supervisor's own confinement.
//!
//! Its threads act for calls, so they can change only what calls may, and have no more privilege.
//! Landlock lets a confined thread look only into processes that are confined below it. So one
//! thread enters the domain, and starts both the supervisors and the fork server.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, mpsc};

use rustix::thread::CapabilitySet;

use super::{KEPT, ruleset, sys};
use crate::sandbox::walls::Walls;

type Errand = Box<dyn FnOnce() + Send>;

pub(crate) struct SupervisorDomain {
    errands: mpsc::Sender<Errand>,
    pub(super) walls: Arc<Walls>,
}

impl SupervisorDomain {
    /// Has a new thread enter the domain and do `first` there, and waits for that.
    pub fn start<T: Send + 'static>(
        walls: &Arc<Walls>,
        private_dir: &Path,
        first: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<(Self, T)> {
        let (errands, received) = mpsc::channel::<Errand>();
        spawn_thread(move || received.into_iter().for_each(|errand| errand()))?;
        let ruleset = ruleset::for_supervisor(walls, private_dir)?;
        // Unless the thread enters it, nobody gets this to send a second errand.
        let domain = Self { errands, walls: walls.clone() };
        let done = domain.run(move || enter(ruleset).and_then(|()| first()))?;
        Ok((domain, done))
    }

    /// Does something quick inside the domain, and waits for it.
    pub fn run<T: Send + 'static>(
        &self,
        errand: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (done, result) = mpsc::sync_channel(1);
        self.send(move || drop(done.send(errand())));
        result.recv().map_err(io::Error::other)?
    }

    /// Does something quick inside the domain, without waiting for it.
    pub(super) fn send(&self, errand: impl FnOnce() + Send + 'static) {
        let _ = self.errands.send(Box::new(errand));
    }
}

fn enter(ruleset: OwnedFd) -> io::Result<()> {
    // For good, and in every thread that this one starts: a signal that came while a file was
    // being handed over would leave the caller with an answer but no file.
    std::mem::forget(agentbox_sys::signal::SignalsHeld::new());
    rustix::thread::set_no_new_privs(true)?;
    sys::keep_only_capabilities(KEPT | CapabilitySet::FSETID | CapabilitySet::SYS_PTRACE)?;
    sys::enter_landlock(&ruleset)
}

/// The new thread is confined as this one is.
pub(super) fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("supervisor".into()).spawn(work).map(drop)
}
