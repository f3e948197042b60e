//! The keepers of one configuration, each with a worker waiting for its call.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::unix::pipe;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::fork_server::ForkServer;
use super::socket::MessageSocket;
use super::streams::receiver;
use super::tree::ProcessTree;
use crate::base::lock;
use crate::sandbox::Supervisor;
use crate::worker::{Ending, Report, Setup, wire};

/// With two, one forks its next worker while the other serves a call.
const FEWEST_KEEPERS: usize = 2;
const MOST_IDLE_KEEPERS: usize = 4;
const TURNAROUND: Duration = Duration::from_millis(500);

pub(crate) struct Pool {
    setup: Setup,
    idle: Mutex<VecDeque<Starting>>,
    fork_server: Mutex<Arc<ForkServer>>,
    /// Each keeper holds a clone, so the count of references is the count of keepers.
    census: Arc<()>,
    /// Likewise those that are taken up by a job, and so will not be free soon.
    pub(super) in_background: Arc<()>,
    /// Counts the calls that were cancelled, and have not ended yet.
    pub(super) cancelled: TaskTracker,
}

/// The server's handle on a keeper. Dropping it ends the keeper and any call that it runs.
pub(super) struct Keeper {
    pub socket: MessageSocket,
    pub supervisor: Option<Supervisor>,
    pub fork_server: Arc<ForkServer>,
    _census: Arc<()>,
}

/// A waiting worker, with all that its call will need.
pub(super) struct Standby {
    pub keeper: Keeper,
    pub keeper_id: i32,
    pub channel: MessageSocket,
    /// For stdout and stderr.
    pub pipes: [pipe::Receiver; 2],
}

type Starting = AbortOnDropHandle<io::Result<Standby>>;

impl Pool {
    pub fn new(
        setup: Setup,
        fork_server: ForkServer,
        cancelled: TaskTracker,
    ) -> io::Result<Arc<Self>> {
        let pool = Self {
            fork_server: Mutex::new(Arc::new(fork_server)),
            setup,
            idle: Mutex::default(),
            census: Arc::default(),
            in_background: Arc::default(),
            cancelled,
        };
        pool.top_up()?;
        Ok(Arc::new(pool))
    }

    pub fn has_providers(&self) -> bool {
        self.setup.has_providers
    }

    /// See [`ForkServer::check_paths`].
    pub fn check_paths(&self, mend: impl FnOnce()) {
        lock(&self.fork_server).check_paths(mend);
    }

    /// Starts a keeper ahead of the call that will need it, if there are too few.
    pub(super) fn top_up(&self) -> io::Result<()> {
        if Arc::strong_count(&self.census) < FEWEST_KEEPERS + Arc::strong_count(&self.in_background)
        {
            let starting = self.start_keeper(&lock(&self.fork_server))?;
            lock(&self.idle).push_back(starting);
        }
        Ok(())
    }

    pub(super) async fn take(&self) -> io::Result<Standby> {
        let mut failures = 0;
        loop {
            let fork_server = self.current_fork_server()?;
            let idle = lock(&self.idle).pop_front();
            let is_new = idle.is_none();
            let started =
                async { idle.map_or_else(|| self.start_keeper(&fork_server), Ok)?.await? };
            match started.await {
                // Its walls are out of date, or it is no longer our descendant, as supervision needs.
                Ok(standby) if !Arc::ptr_eq(&standby.keeper.fork_server, &fork_server) => {}
                Err(error) if is_new && failures > 1 => return Err(error),
                Err(_) => failures += 1,
                ready => return ready,
            }
        }
    }

    fn current_fork_server(&self) -> io::Result<Arc<ForkServer>> {
        let mut current = lock(&self.fork_server);
        if let Some(successor) = current.successor()? {
            *current = Arc::new(successor);
        }
        Ok(current.clone())
    }

    /// `leftovers` are closed, and the pool is topped up, once the call has been answered.
    pub(super) fn give_back(self: &Arc<Self>, keeper: Keeper, leftovers: impl Send + 'static) {
        let (mut idle, pool) = (lock(&self.idle), Arc::downgrade(self));
        if idle.len() < MOST_IDLE_KEEPERS {
            idle.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                // If the worker's word that it was done was false, dropping the keeper makes it true.
                let standby = tokio::time::timeout(TURNAROUND, keeper.stand_by()).await?;
                drop(leftovers);
                // A failure here will be met again, and reported, by the next call.
                let _ = pool.upgrade().map(|pool| pool.top_up());
                standby
            })));
        }
    }

    fn start_keeper(&self, fork_server: &Arc<ForkServer>) -> io::Result<Starting> {
        let socket = fork_server.keeper()?;
        // Sent now, so that the keeper builds its filter while this thread has other things to do.
        let ruleset = fork_server.ruleset.as_ref().map(AsFd::as_fd);
        let sent = wire::send(&socket, &self.setup, ruleset.as_slice());
        let keeper = Keeper {
            socket: MessageSocket::new(socket)?,
            supervisor: fork_server.domain.clone().map(Supervisor::new),
            fork_server: fork_server.clone(),
            _census: self.census.clone(),
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            sent?;
            keeper.stand_by().await
        })))
    }
}

impl Keeper {
    /// Waits for the next worker, passing over what is left of the last call.
    async fn stand_by(mut self) -> io::Result<Standby> {
        loop {
            let (report, mut fds) = self.socket.receive().await?;
            match (report, fds.pop(), &self.supervisor) {
                (Report::Ready(keeper_id), Some(stderr), _)
                    if let Ok([channel, stdout]) = <[_; 2]>::try_from(fds) =>
                {
                    let (channel, pipes) =
                        (MessageSocket::new(channel)?, [receiver(stdout)?, receiver(stderr)?]);
                    return Ok(Standby { keeper: self, keeper_id, channel, pipes });
                }
                (Report::Supervise(keeper), Some(listener), Some(supervisor)) => {
                    supervisor.serve(listener, keeper)
                }
                (Report::Ended(_), ..) => {}
                (Report::Failed(reason), ..) => return Err(io::Error::other(reason)),
                _ => return Err(io::Error::other("too many open files")),
            }
        }
    }

    /// Waits until every process of the call has ended, and tells `tree` if the worker does earlier.
    pub async fn ended(&mut self, tree: &ProcessTree) -> io::Result<Ending> {
        loop {
            match self.socket.receive().await?.0 {
                Report::LeftBehind(exit_code) => tree.note_left_behind(exit_code),
                Report::Ended(ending) => return Ok(ending),
                Report::Failed(reason) => return Err(io::Error::other(reason)),
                _ => return Err(io::Error::other("the keeper spoke out of turn")),
            }
        }
    }
}
