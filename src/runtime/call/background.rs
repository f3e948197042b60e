//! How a call that outlasts its answer becomes a job, and how that job is seen to its end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::body::Interruption;
use super::context::CallContext;
use super::hints::{self, OutputTails, SEARCHED_BYTES};
use super::preflight::Admitted;
use super::process::exit_code;
use crate::base::{lock, procfs};
use crate::exec::{Finished, PseudoTerminal, Running, Sink, Stream};
use crate::runtime::audit::AuditRecord;
use crate::runtime::jobs::{Job, JobPlace};
use crate::runtime::output::{Capture, KILLED};
use crate::runtime::setup::State;
use crate::worker::LINGERING;

/// How long a background call may run before it is answered.
const FIRST_LOOK: Duration = Duration::from_millis(700);
/// How long a job gets to act on SIGTERM.
const POLITENESS: Duration = Duration::from_secs(3);
/// How often a job's new output is searched for something to explain.
const HINT_CHECK: Duration = Duration::from_millis(500);
const MOST_HINTS: usize = 32;

/// Leads a call's output to its result, and from the moment that it becomes a job, to the job.
#[derive(Clone)]
pub(super) struct OutputSwitch(Arc<Mutex<OutputRoute>>);

enum OutputRoute {
    Result(Box<Capture>),
    Job(Arc<Job>),
    Nowhere,
}

impl Sink for OutputSwitch {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String> {
        match &mut *lock(&self.0) {
            OutputRoute::Result(capture) => return capture.write(stream, bytes),
            OutputRoute::Job(job) => job.print(bytes),
            OutputRoute::Nowhere => {}
        }
        Ok(())
    }
}

impl OutputSwitch {
    pub fn new(capture: Capture) -> Self {
        Self(Arc::new(Mutex::new(OutputRoute::Result(Box::new(capture)))))
    }

    /// Puts the output so far in `capture`, and leads the rest to `job`.
    pub fn divert(&self, capture: &mut Capture, job: Option<&Arc<Job>>) {
        let route = &mut *lock(&self.0);
        let next = job.cloned().map_or(OutputRoute::Nowhere, OutputRoute::Job);
        if let OutputRoute::Result(so_far) = std::mem::replace(route, next) {
            *capture = *so_far;
        }
        if let Some(job) = job {
            for stream in [Stream::Stdout, Stream::Stderr] {
                job.print_shown(&capture.tail(stream, usize::MAX));
            }
        }
    }
}

impl CallContext {
    /// Completes when the call is to be answered, though processes of it still run.
    pub async fn outlasts_its_answer(&self, is_background: bool) {
        if !is_background {
            self.tree.left_behind().await;
        }
        self.clock.run_for(if is_background { FIRST_LOOK } else { LINGERING }).await;
    }

    pub fn reserve_job(&self) -> Result<JobPlace, String> {
        if self.parts().uses_own_streams {
            return Err("only `agentbox mcp` keeps jobs".into());
        }
        self.runtime.shared.jobs.reserve(self.runtime.state().config.max_jobs)
    }

    /// The note for a call whose processes cannot become a job, for this reason.
    pub fn leftovers_note(&self, why: &str) -> String {
        const MOST_NAMES: usize = 5;
        let mut names: Vec<_> =
            self.tree.processes().into_iter().filter_map(procfs::name).collect();
        names.sort();
        names.dedup();
        names.truncate(MOST_NAMES);
        format!("what the call left running ({}) was stopped: {why}", names.join(", "))
    }
}

pub(super) fn no_room(why: &str) -> String {
    format!("refused `background`: {why}")
}

/// A call that has become a job.
pub(super) struct BackgroundCall {
    pub call: Arc<Admitted>,
    pub job: Arc<Job>,
    pub running: Running<OutputSwitch>,
    pub place: JobPlace,
    /// The hints that were given.
    pub hinted: Vec<String>,
}

/// Why a job did not end by itself.
#[derive(Clone, Copy, PartialEq)]
enum StopCause {
    Asked,
    Reload,
}

impl Admitted {
    pub fn new_job(&self, terminal: Option<Arc<PseudoTerminal>>) -> Arc<Job> {
        let CallContext { runtime, tree, .. } = &*self.context;
        runtime.shared.jobs.add(self.request.one_line(), tree.clone(), terminal)
    }
}

impl BackgroundCall {
    /// Leaves it to a task of its own, which writes the call's audit line at the end.
    pub fn detach(self, record: AuditRecord) {
        let tracker = self.call.context.parts().cancelled.clone();
        tracker.spawn(self.see_through(record));
    }

    async fn see_through(mut self, record: AuditRecord) {
        let (finished, cause) = self.run().await;
        let ended =
            finished.map_err(Interruption::Failed).and_then(|it| exit_code(&self.call, &it));
        let (code, mut how) = match (ended, cause) {
            (_, Some(StopCause::Reload)) => {
                let how = "was stopped, since a reload narrowed the sandbox or changed the rules";
                tracing::warn!("job {} {how}", self.job.number);
                (KILLED, how.to_owned())
            }
            (Ok(code), None) => (code.into(), format!("has ended with exit code {code}")),
            (Ok(code), Some(_)) => (code.into(), format!("was stopped, with exit code {code}")),
            (Err(interruption), _) => match interruption.describe() {
                Some((code, why)) => (code, format!("has ended with exit code {code}; {why}")),
                None => (KILLED, "did not end on SIGTERM, and was killed".into()),
            },
        };
        self.explain(if cause.is_none() { code as u8 } else { 0 });
        if let Some(changes) =
            self.call.context.finish_recording().await.filter(|it| it.names_a_path())
        {
            how = format!("{how} {changes}");
        }
        record.finish(code);
        drop(self.place);
        self.job.announce(code as u8, &how, true);
    }

    async fn run(&mut self) -> (std::io::Result<Finished<OutputSwitch>>, Option<StopCause>) {
        let (context, job) = (self.call.context.clone(), self.job.clone());
        let mut command_end = std::pin::pin!(async {
            // A command that ended before the answer has had its exit code reported.
            if context.tree.command_exit().is_none() {
                let code = context.tree.left_behind().await;
                tokio::time::sleep(LINGERING).await;
                let how = format!("has exited with code {code}, but what it started still runs");
                job.announce(code, &how, false);
            }
            std::future::pending::<()>().await
        });
        let mut narrowed = std::pin::pin!(context.is_narrowed());
        let (mut checks, mut searched) = (tokio::time::interval(HINT_CHECK), job.length());
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let cause = loop {
            tokio::select! {
                finished = self.running.finished() => return (finished, None),
                () = &mut command_end => {}
                () = job.stopping.cancelled() => break StopCause::Asked,
                () = context.runtime.shared.jobs.closing.cancelled() => break StopCause::Asked,
                () = &mut narrowed => break StopCause::Reload,
                _ = checks.tick() => if std::mem::replace(&mut searched, job.length()) < searched {
                    self.explain(0);
                },
            }
        };
        if cause == StopCause::Asked {
            context.tree.terminate();
            if let Ok(finished) = tokio::time::timeout(POLITENESS, self.running.finished()).await {
                return (finished, Some(cause));
            }
        }
        self.running.stop();
        (self.running.finished().await, Some(cause))
    }

    /// Adds the hints that are new to the job's output.
    fn explain(&mut self, exit_code: u8) {
        let tail = self.job.tail(SEARCHED_BYTES);
        let mut joint = if tail.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" };
        let stderr = String::from_utf8_lossy(&tail).into();
        let tails = OutputTails { stderr, ..OutputTails::default() };
        for hint in hints::hints(&self.call, exit_code, Some(tails)) {
            if self.hinted.len() < MOST_HINTS && !self.hinted.contains(&hint) {
                self.job
                    .print(format!("{}agentbox: {hint}\n", std::mem::take(&mut joint)).as_bytes());
                self.hinted.push(hint);
            }
        }
    }
}

impl CallContext {
    /// Completes once the configuration in force allows less than the one that the call began under.
    async fn is_narrowed(&self) {
        let mut reloads = self.runtime.tools_changed();
        while allows_all_of(&self.runtime.state(), &self.state) {
            let _ = reloads.changed().await;
        }
    }
}

/// Whether a job that began under `old` can do nothing that `new` forbids.
fn allows_all_of(new: &State, old: &State) -> bool {
    fn includes(all: &[String], some: &[String]) -> bool {
        some.iter().all(|item| all.contains(item))
    }
    let (now, then) = (&new.config, &old.config);
    let has_walls_as_wide = match (&new.places.walls, &old.places.walls) {
        (Some(new), Some(old)) => new.includes(old),
        (new, _) => new.is_none(),
    };
    has_walls_as_wide
        && (new.places.hosts.all || includes(&now.host_programs, &then.host_programs))
        && (now.sandbox.network || includes(&now.sandbox.connect, &then.sandbox.connect))
        && includes(&then.sandbox.protect, &now.sandbox.protect)
        && includes(&now.sandbox.unprotect, &then.sandbox.unprotect)
        && now.sandbox.max_memory_mb >= then.sandbox.max_memory_mb
        && now.sandbox.max_processes >= then.sandbox.max_processes
        && (now.max_jobs > 0 || then.max_jobs == 0)
        && now.default_decision <= then.default_decision
        && includes(&then.deny_tools, &now.deny_tools)
        && includes(&then.always_deny, &now.always_deny)
        && now.allow_tools == then.allow_tools
        && now.rules == then.rules
}
