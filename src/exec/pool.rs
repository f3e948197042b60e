//! The keepers of one configuration, each with a worker waiting for its call.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::fs::OFlags;
use tokio::net::unix::pipe;
use tokio_util::task::AbortOnDropHandle;

use super::Executor;
use super::protocol::{Ending, Report, Setup};
use super::wire::{self, Wire};
use crate::lock;
use crate::sandbox::{Identities, Refusals, Supervisor, Walls};

/// With two, one forks its next worker while the other serves a call.
const FEWEST_KEEPERS: usize = 2;
const MOST_IDLE_KEEPERS: usize = 4;
const TURNAROUND: Duration = Duration::from_millis(500);

pub(crate) struct Pool {
    executor: Arc<Executor>,
    setup: Setup,
    walls: Option<Arc<Walls>>,
    idle: Mutex<VecDeque<Pending>>,
    /// What the walls' paths name, and how many times that has changed.
    identities: Mutex<(Option<Identities>, u64)>,
    /// Each keeper holds a clone, so the count of references is the count of keepers.
    census: Arc<()>,
}

/// The server's handle on a keeper. Dropping it ends the keeper and any call that it runs.
pub(super) struct Keeper {
    pub wire: Wire,
    supervisor: Option<Supervisor>,
    fork_server: u32,
    /// The count of changes to the walls' paths when its rules were built.
    generation: u64,
    _census: Arc<()>,
}

/// A waiting worker, with all that its call will need.
pub(super) struct Standby {
    pub keeper: Keeper,
    pub channel: Wire,
    /// For stdout and stderr.
    pub pipes: [Pipe; 2],
}

pub(super) struct Pipe {
    pub ours: pipe::Receiver,
    pub theirs: OwnedFd,
}

type Pending = AbortOnDropHandle<io::Result<Standby>>;

impl Pool {
    pub fn new(executor: Arc<Executor>, setup: Setup) -> Self {
        let walls = setup.walls.clone().map(Arc::new);
        let identities = Mutex::new((walls.as_deref().map(Identities::new), 0));
        Self { executor, setup, walls, identities, idle: Mutex::default(), census: Arc::default() }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Starts a keeper ahead of the call that will need it, if there are too few.
    pub fn top_up(&self) -> io::Result<()> {
        if Arc::strong_count(&self.census) <= FEWEST_KEEPERS {
            let pending = self.start_keeper()?;
            lock(&self.idle).push_back(pending);
        }
        Ok(())
    }

    pub(super) async fn take(&self) -> io::Result<Standby> {
        let (mut failures, generation) = (0, self.refresh_generation());
        loop {
            let fork_server = self.executor.fork_server_id()?;
            let idle = lock(&self.idle).pop_front();
            let is_new = idle.is_none();
            match idle.map_or_else(|| self.start_keeper(), Ok)?.await? {
                // One that outlived its fork server is no longer our descendant, as supervision needs.
                Ok(standby) if standby.keeper.fork_server != fork_server => {}
                Ok(standby) if standby.keeper.generation < generation => {}
                Err(error) if is_new && failures > 1 => return Err(error),
                Err(_) => failures += 1,
                ready => return ready,
            }
        }
    }

    fn refresh_generation(&self) -> u64 {
        let (identities, generation) = &mut *lock(&self.identities);
        *generation += u64::from(identities.as_mut().is_some_and(Identities::have_changed));
        *generation
    }

    /// `leftovers` are closed once the call has been answered, rather than on its way.
    pub(super) fn give_back(&self, keeper: Keeper, leftovers: impl Send + 'static) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE_KEEPERS {
            idle.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                // If the worker's word that it was done was false, dropping the keeper makes it true.
                let standby = tokio::time::timeout(TURNAROUND, keeper.stand_by()).await?;
                drop(leftovers);
                standby
            })));
        }
    }

    fn start_keeper(&self) -> io::Result<Pending> {
        let (socket, fork_server) = self.executor.keeper()?;
        // Sent now, so that the keeper builds its walls while this thread has other things to do.
        let sent = wire::send(&socket, &self.setup, &[]);
        let supervisor = self.walls.clone().map(Supervisor::new);
        let keeper = Keeper {
            wire: Wire::new(socket)?,
            supervisor,
            fork_server,
            generation: lock(&self.identities).1,
            _census: self.census.clone(),
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            sent?;
            keeper.stand_by().await
        })))
    }
}

impl Pipe {
    fn new() -> io::Result<Self> {
        let (read, write) = io::pipe()?;
        rustix::fs::fcntl_setfl(&read, OFlags::NONBLOCK)?;
        Ok(Self {
            ours: pipe::Receiver::from_owned_fd_unchecked(read.into())?,
            theirs: write.into(),
        })
    }
}

impl Keeper {
    /// Waits for the next worker, passing over what is left of the last call.
    async fn stand_by(mut self) -> io::Result<Standby> {
        loop {
            let (report, mut fds) = self.wire.receive().await?;
            match (report, fds.pop(), &self.supervisor) {
                (Report::Ready, Some(channel), _) => {
                    return Ok(Standby {
                        keeper: self,
                        channel: Wire::new(channel)?,
                        pipes: [Pipe::new()?, Pipe::new()?],
                    });
                }
                (Report::Supervise(keeper), Some(listener), Some(supervisor)) => {
                    supervisor.serve(listener, keeper)?
                }
                (Report::Ended(_), ..) => {}
                (Report::Failed(reason), ..) => return Err(io::Error::other(reason)),
                _ => return Err(io::Error::other("too many open files")),
            }
        }
    }

    /// Waits until every process of the call has ended.
    pub async fn ended(&mut self) -> io::Result<Ending> {
        match self.wire.receive().await?.0 {
            Report::Ended(ending) => Ok(ending),
            Report::Failed(reason) => Err(io::Error::other(reason)),
            _ => Err(io::Error::other("the keeper spoke out of turn")),
        }
    }

    pub fn take_refusals(&self) -> Refusals {
        self.supervisor.as_ref().map(Supervisor::take_refusals).unwrap_or_default()
    }
}
