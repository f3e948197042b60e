//! The server's handle on a fork server, which forks the keepers for one set of walls.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use crate::base::{PrivateDir, lock};
use crate::sandbox::{Confinement, SupervisorDomain, Walls};
use crate::worker::{FAREWELL, FORK_SERVER_NAME, own_program, wire};

pub(super) struct ForkServer {
    socket: UnixStream,
    child: Mutex<Child>,
    /// The socket of the keeper that it forks unasked, to have one ready sooner.
    first_keeper: Mutex<Option<UnixStream>>,
    /// Where its keepers' supervisors run. The kernel lets them look only at processes below it.
    pub domain: Option<Arc<SupervisorDomain>>,
    /// What its workers enter.
    pub ruleset: Option<OwnedFd>,
    /// It is removed only once every fork server has gone.
    _private_dir: Arc<PrivateDir>,
}

impl ForkServer {
    /// Starts one. It removes `private_dir` if the server dies.
    pub fn start(walls: Option<&Arc<Walls>>, private_dir: &Arc<PrivateDir>) -> io::Result<Self> {
        let ((socket, stdin), (keeper, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
        let mut command = Command::new(own_program());
        command
            .arg0(FORK_SERVER_NAME)
            // Room for the command line that each of its forks shows.
            .arg(" ".repeat(agentbox_sys::title::LONGEST))
            .env_clear()
            .stdin(OwnedFd::from(stdin))
            .stdout(OwnedFd::from(stdout));
        let (domain, child, ruleset) = match walls {
            Some(walls) => {
                let started =
                    SupervisorDomain::start(walls, private_dir.path(), move || command.spawn())?;
                let ruleset = Confinement::ruleset(walls);
                let (domain, child) = started()?;
                (Some(Arc::new(domain)), child, Some(ruleset))
            }
            None => (None, command.spawn()?, None),
        };
        wire::send(&socket, &private_dir.path().as_os_str(), &[])?;
        let mut started = Self {
            socket,
            child: Mutex::new(child),
            first_keeper: Mutex::new(Some(keeper)),
            domain,
            ruleset: None,
            _private_dir: private_dir.clone(),
        };
        // Only now can a failure end it in good order.
        started.ruleset = ruleset.transpose()?;
        Ok(started)
    }

    pub fn is_alive(&self) -> bool {
        matches!(lock(&self.child).try_wait(), Ok(None))
    }

    /// Asks for a keeper, and returns the socket that it will speak on.
    pub fn keeper(&self) -> io::Result<UnixStream> {
        if let Some(first) = lock(&self.first_keeper).take() {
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
        let _ = wire::send_bytes(&self.socket, &[FAREWELL], &[]);
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = lock(&self.child).wait();
    }
}
