//! The server's handle on a fork server, which forks the keepers for one set of walls.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use crate::base::{PrivateDir, lock};
use crate::sandbox::{Confinement, Identities, SupervisorDomain, Walls};
use crate::worker::{FAREWELL, FORK_SERVER_NAME, own_program, wire};

pub(crate) struct ForkServer {
    socket: UnixStream,
    child: Mutex<Child>,
    /// The socket of the keeper that it forks unasked, to have one ready sooner.
    first_keeper: Mutex<Option<UnixStream>>,
    /// Where its keepers' supervisors run. The kernel lets them look only at processes below it.
    pub(super) domain: Option<Arc<SupervisorDomain>>,
    /// What its workers enter.
    pub(super) ruleset: Option<OwnedFd>,
    /// What the paths that its calls rely on named when it started.
    identities: Mutex<Identities>,
    walls: Option<Arc<Walls>>,
    /// It is removed only once every fork server has gone.
    private_dir: Arc<PrivateDir>,
}

impl ForkServer {
    /// Starts one. It removes `private_dir` if the server dies.
    pub fn start(walls: Option<Arc<Walls>>, private_dir: Arc<PrivateDir>) -> io::Result<Self> {
        let ((socket, stdin), (keeper, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
        let mut command = Command::new(own_program());
        command
            .arg0(FORK_SERVER_NAME)
            // Room for the command line that each of its forks shows.
            .arg(" ".repeat(agentbox_sys::title::LONGEST))
            .env_clear()
            .stdin(OwnedFd::from(stdin))
            .stdout(OwnedFd::from(stdout));
        let own = [private_dir.home(), private_dir.tmp(), private_dir.output()];
        let granted = walls.iter().flat_map(|walls| walls.changeable_paths());
        let identities = Identities::new(own.iter().map(AsRef::as_ref).chain(granted));
        let (domain, child) = match &walls {
            Some(walls) => {
                SupervisorDomain::start(walls, private_dir.path(), move || command.spawn())
                    .map(|(domain, child)| (Some(Arc::new(domain)), child))?
            }
            None => (None, command.spawn()?),
        };
        let mut started = Self {
            socket,
            child: Mutex::new(child),
            first_keeper: Mutex::new(Some(keeper)),
            domain,
            ruleset: None,
            identities: Mutex::new(identities),
            walls,
            private_dir,
        };
        // The rest is done while its program loads. From here on, a failure ends it in good order.
        wire::send(&started.socket, &started.private_dir.path().as_os_str(), &[])?;
        if let Some(walls) = &started.walls {
            lock(&started.identities).watch_installed(walls.installed_paths());
            started.ruleset = Some(Confinement::ruleset(walls)?);
        }
        Ok(started)
    }

    /// Whether the paths that its calls rely on still name what they did. If some may be missing, it
    /// has `mend` make them again.
    pub(super) fn check_paths(&self, mend: impl FnOnce()) -> bool {
        let mut identities = lock(&self.identities);
        identities.check().then(mend);
        !identities.have_changed()
    }

    /// Another, if this one has died, or a path in its walls has come to name another file.
    pub(super) fn successor(&self) -> io::Result<Option<Self>> {
        let has_died = !matches!(lock(&self.child).try_wait(), Ok(None));
        if has_died {
            tracing::warn!("the fork server died; starting another");
        }
        let is_needed = has_died || lock(&self.identities).have_changed();
        is_needed.then(|| Self::start(self.walls.clone(), self.private_dir.clone())).transpose()
    }

    /// Asks for a keeper, and returns the socket that it will speak on.
    pub(super) fn keeper(&self) -> io::Result<UnixStream> {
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
