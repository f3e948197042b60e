//! Runs calls under a configuration.

mod audit;
mod builder;
mod call;
mod extend;
mod grants;
mod hooks;
mod jobs;
mod output;
mod sessions;
mod setup;
mod tools;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio_util::sync::DropGuard;
use tokio_util::task::TaskTracker;

pub use builder::RuntimeBuilder;
pub use call::{Approver, Cleared, Preflight, Request};
pub use extend::{Hook, Lookup, Provider, Reply, ToolInfo};
pub use output::Outcome;

pub(crate) use call::{
    ACCESS_TOOLS, APPROVAL_TIME, Asker, Consent, NoConsent, RunArguments, parse_arguments,
    unknown_tool,
};
pub(crate) use extend::ConfiguredProvider;
pub(crate) use output::{BAD_REQUEST, BridgedResult, FAILED, KILLED, REFUSED, UNAVAILABLE};
pub(crate) use setup::{
    Exposure, Launch, NO_SOCKETS, RecordingLimit, State, UNSUPERVISED, holds_a_home,
};

use crate::base::{Error, PrivateDir, lock};
use crate::config::{Config, HookCommand};
use crate::policy::Policy;
use output::Kept;
use setup::unmatched_names;

/// Runs calls under a configuration. Clones share everything, and the last one to go ends the workers.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    approver: Option<Arc<dyn Asker>>,
    /// Stops the jobs when the last one goes. A call's own clone has none, since a job holds that.
    _owner: Option<Arc<DropGuard>>,
}

struct Shared {
    state: Mutex<Arc<State>>,
    parts: Parts,
    kept: Arc<Kept>,
    grants: grants::Grants,
    jobs: jobs::Jobs,
    sessions: sessions::ShellSessions,
    /// How many calls have begun.
    calls: AtomicU64,
    slots: Arc<Semaphore>,
    /// One for each question that may be waiting for its answer.
    questions: Semaphore,
    /// Marked whenever the list of tools may have changed.
    tools_changed: watch::Sender<()>,
    _watchers: JoinSet<()>,
}

/// What a reload leaves alone.
struct Parts {
    private_dir: Arc<PrivateDir>,
    /// Counts the jobs, and the calls that were cancelled and have not ended yet.
    cancelled: TaskTracker,
    /// The working directory when the runtime was built, where relative roots start.
    first_dir: Option<PathBuf>,
    bridge: Arc<dyn ConfiguredProvider>,
    policies: Vec<Box<dyn Policy>>,
    hooks: Vec<Arc<dyn Hook>>,
    /// The embedder's hooks that are programs.
    hook_commands: Vec<HookCommand>,
    /// The bridge, then the embedder's.
    providers: Vec<Arc<dyn Provider>>,
    typed: Vec<TypedForm>,
    uses_own_streams: bool,
}

/// A tool's form with a schema of its own. Its name is checked here, and the rest is the server's.
pub(crate) struct TypedForm {
    pub name: String,
    pub form: Box<dyn std::any::Any + Send + Sync>,
}

impl Parts {
    fn typed_names(&self) -> Vec<&str> {
        self.typed.iter().map(|typed| typed.name.as_str()).collect()
    }
}

impl Runtime {
    /// Takes a call its whole way: [`preflight`](Self::preflight), then [`run_body`](Self::run_body).
    ///
    /// Dropping the future cancels the call, and ends every process that it started.
    pub async fn execute(&self, request: Request) -> Outcome {
        match self.preflight(request).await {
            Preflight::Done(outcome) => outcome,
            Preflight::Cleared(cleared) => self.run_body(cleared).await,
        }
    }

    /// [`execute`](Self::execute), as a task of its own.
    pub(crate) fn spawn(self, request: Request) -> tokio::task::JoinHandle<Outcome> {
        crate::exec::spawn_eagerly(Box::pin(async move { self.execute(request).await }))
    }

    /// Puts `config` in force for later calls, and stops the jobs that can do more than it allows.
    /// If it is bad, the old one stays.
    pub async fn reload(&self, mut config: Config) -> Result<(), Error> {
        self.shared.grants.widen(&mut config);
        let state = Arc::new(State::new(config, &self.shared.parts, Some(&self.state()))?);
        *lock(&self.shared.state) = state.clone();
        self.adopt(&state);
        self.shared.tools_changed.send_replace(());
        Ok(())
    }

    /// Ends the jobs and the bridged servers, and waits for them and for cancelled calls. Without it they end soon after the runtime is dropped.
    pub async fn close(&self) {
        let Parts { bridge, cancelled, .. } = &self.shared.parts;
        self.shared.jobs.closing.cancel();
        bridge.close().await;
        cancelled.close();
        cancelled.wait().await;
    }

    fn adopt(&self, state: &State) {
        for warning in &state.warnings {
            tracing::warn!("{warning}");
        }
        self.shared.parts.bridge.configure(&state.config, &state.exposure);
    }

    pub(crate) fn state(&self) -> Arc<State> {
        lock(&self.shared.state).clone()
    }

    pub(crate) fn typed_forms(&self) -> &[TypedForm] {
        &self.shared.parts.typed
    }

    pub(crate) fn tools_changed(&self) -> watch::Receiver<()> {
        self.shared.tools_changed.subscribe()
    }

    pub(crate) fn temporary_dir(&self) -> PathBuf {
        self.shared.parts.private_dir.tmp()
    }

    /// This runtime, with `approver` to ask if it has none of its own.
    pub(crate) fn or_approver(&self, approver: Arc<dyn Asker>) -> Self {
        Self { approver: self.approver.clone().or(Some(approver)), ..self.clone() }
    }

    /// Each bridged server's name, with its number of tools or what is wrong with it.
    pub(crate) async fn server_health(&self) -> Vec<(String, Result<usize, String>)> {
        self.shared.parts.bridge.health().await
    }

    /// The names in the configuration that match nothing, now that the providers' tools are known.
    pub(crate) async fn unmatched_names(&self) -> Vec<String> {
        let (state, parts) = (self.state(), &self.shared.parts);
        let mut provided = Vec::new();
        for provider in &parts.providers {
            provided.extend(provider.tools().await.into_iter().map(|tool| tool.name));
        }
        let unmatched =
            unmatched_names(&state.config, &state.places, &parts.typed_names(), Some(&provided));
        unmatched
            .into_iter()
            .map(|it| it.message)
            .filter(|message| !state.warnings.contains(message))
            .collect()
    }
}
