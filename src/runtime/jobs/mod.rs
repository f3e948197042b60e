//! The calls that go on after they have been answered, and what later calls can do with them.

mod job;
mod log;
mod ports;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

pub(super) use job::Job;

use crate::base::lock;
use crate::exec::{ProcessTree, PseudoTerminal};
use crate::worker::{Answer, JobQuery};
use ports::ListeningPorts;

/// Of the jobs that have ended, the latest are remembered, with their output.
const MOST_ENDED: usize = 24;

#[derive(Default)]
pub(super) struct Jobs {
    table: Mutex<JobTable>,
    /// The runtime is closing, or nobody holds it any more.
    pub closing: CancellationToken,
}

#[derive(Default)]
struct JobTable {
    last_number: u64,
    jobs: BTreeMap<u64, Arc<Job>>,
    /// Each [`JobPlace`] holds a clone.
    places: Arc<()>,
}

/// Room for one running job.
pub(super) struct JobPlace {
    _counted: Arc<()>,
}

impl Jobs {
    /// The error says why there is no room, and what makes some.
    pub fn reserve(&self, most: usize) -> Result<JobPlace, String> {
        let places = &lock(&self.table).places;
        match most {
            0 => {
                Err("jobs are off; starting agentbox with `--dev` or `--max-jobs N` allows them"
                    .into())
            }
            _ if Arc::strong_count(places) > most => Err(format!(
                "max_jobs is {most}, and that many run; `job list` shows them, and `job stop N` ends one"
            )),
            _ => Ok(JobPlace { _counted: places.clone() }),
        }
    }

    pub fn add(
        &self,
        command: String,
        tree: Arc<ProcessTree>,
        terminal: Option<Arc<PseudoTerminal>>,
    ) -> Arc<Job> {
        let table = &mut *lock(&self.table);
        let ended = table.jobs.values().rev().filter(|job| job.is_history());
        let forgotten: Vec<_> = ended.skip(MOST_ENDED).map(|job| job.number).collect();
        table.jobs.retain(|number, _| !forgotten.contains(number));
        table.last_number += 1;
        let job = Arc::new(Job::new(table.last_number, command, tree, terminal));
        table.jobs.insert(job.number, job.clone());
        job
    }

    fn all(&self) -> Vec<Arc<Job>> {
        lock(&self.table).jobs.values().cloned().collect()
    }

    /// A line for each job that has ended since the last result.
    pub fn take_news(&self) -> Vec<String> {
        lock(&self.table).jobs.values().filter_map(|job| job.take_news()).collect()
    }

    pub fn processes(&self) -> Vec<i32> {
        self.all().iter().flat_map(|job| job.tree.processes()).collect()
    }

    /// As `kill(2)`. `false` means that the process or the group is no job's.
    pub fn signal(&self, target: i32, signal: i32) -> bool {
        self.all().iter().any(|job| job.tree.signal(target, signal))
    }

    fn find(&self, number: u64) -> Result<Arc<Job>, String> {
        let table = lock(&self.table);
        table.jobs.get(&number).cloned().ok_or_else(|| match number {
            _ if (1..=table.last_number).contains(&number) => {
                format!("job {number} has ended, and only the latest {MOST_ENDED} such are kept")
            }
            _ => format!("there is no job {number}; `job list` shows them"),
        })
    }

    pub async fn answer(&self, query: JobQuery) -> Result<Answer, String> {
        Ok(match query {
            JobQuery::List => {
                let jobs = self.all();
                let listed = tokio::task::spawn_blocking(move || {
                    let ports = ListeningPorts::read();
                    jobs.iter().map(|job| job.summary(ports.of(&job.tree.processes()))).collect()
                });
                Answer::Jobs(listed.await.map_err(|error| error.to_string())?)
            }
            JobQuery::Read { number, from, until } => {
                let (output, end) = self.find(number)?.read(from, until).await;
                Answer::JobRead(output, end)
            }
            JobQuery::Told { number, is_final } => {
                self.find(number)?.mark_told(is_final);
                Answer::Yes
            }
            JobQuery::Type { number, keys } => {
                self.find(number)?.type_in(&keys).await?;
                Answer::Yes
            }
            JobQuery::Stop(number) => {
                Answer::JobStopped(self.find(number)?.stop().await.unwrap_or_default())
            }
        })
    }
}
