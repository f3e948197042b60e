//! The keepers of one configuration, each with a worker waiting for its call.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use super::Executor;
use super::protocol::{Ending, Report, Setup};
use super::wire::Wire;
use crate::lock;
use crate::sandbox::{Refusals, Supervisor, Walls};

/// With two, one forks its next worker while the other serves a call.
const FEWEST_KEEPERS: usize = 2;
const MOST_IDLE_KEEPERS: usize = 4;

pub(crate) struct Pool {
    executor: Arc<Executor>,
    setup: Setup,
    walls: Option<Arc<Walls>>,
    idle: Mutex<VecDeque<Keeper>>,
    /// Each keeper holds a clone, so the count of references is the count of keepers.
    census: Arc<()>,
}

/// The server's handle on a keeper. Dropping it ends the keeper and any call that it runs.
pub(super) struct Keeper {
    pub wire: Wire,
    supervisor: Option<Supervisor>,
    fork_server: u32,
    _census: Arc<()>,
}

impl Pool {
    pub fn new(executor: Arc<Executor>, setup: Setup) -> Self {
        let walls = setup.walls.clone().map(Arc::new);
        Self { executor, setup, walls, idle: Mutex::default(), census: Arc::default() }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Starts keepers ahead of the calls that will need them.
    pub async fn warm(&self) -> io::Result<()> {
        while Arc::strong_count(&self.census) <= FEWEST_KEEPERS {
            let keeper = self.start_keeper().await?;
            self.give_back(keeper);
        }
        Ok(())
    }

    /// A keeper, and the channel to its waiting worker.
    pub(super) async fn take(&self) -> io::Result<(Keeper, Wire)> {
        let mut attempts = 0;
        loop {
            let fork_server = self.executor.fork_server_id()?;
            let idle = lock(&self.idle).pop_front();
            let is_new = idle.is_none();
            let mut keeper = match idle {
                // One that outlived its fork server is no longer our descendant, as supervision needs.
                Some(keeper) if keeper.fork_server != fork_server => continue,
                Some(keeper) => keeper,
                None => self.start_keeper().await?,
            };
            match keeper.ready().await {
                Ok(channel) => return Ok((keeper, channel)),
                Err(error) if is_new && attempts > 1 => return Err(error),
                Err(_) => attempts += 1,
            }
        }
    }

    pub(super) fn give_back(&self, keeper: Keeper) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE_KEEPERS {
            idle.push_back(keeper);
        }
    }

    async fn start_keeper(&self) -> io::Result<Keeper> {
        let (socket, fork_server) = self.executor.keeper()?;
        let supervisor = self.walls.clone().map(Supervisor::new);
        let keeper = Keeper {
            wire: Wire::new(socket)?,
            supervisor,
            fork_server,
            _census: self.census.clone(),
        };
        // A keeper that never came to be is found out when it is taken.
        let _ = keeper.wire.send(&self.setup, &[]).await;
        Ok(keeper)
    }
}

impl Keeper {
    /// Waits for the next worker, passing over what is left of the last call.
    async fn ready(&mut self) -> io::Result<Wire> {
        loop {
            let (report, mut fds) = self.wire.receive().await?;
            match (report, fds.pop(), &self.supervisor) {
                (Report::Ready, Some(channel), _) => return Wire::new(channel),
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
