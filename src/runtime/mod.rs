//! One call's way:
//!
//! ```text
//! visibility → policy → approval → before hooks → body, under its timeout → after hooks → cap → audit
//! ```

mod audit;
mod body;
mod buffer;
mod builder;
mod capture;
mod clock;
mod command_hook;
mod extend;
mod hook_reply;
mod hooks;
mod judge;
mod kept;
mod lint;
mod listing;
pub(crate) mod outcome;
mod outside;
mod places;
mod preflight;
mod question;
mod relay;
mod request;
mod rules;
mod state;
mod typed;
mod wall_hint;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

pub(crate) use body::Wiring;
pub(crate) use buffer::sent_length;
pub use builder::RuntimeBuilder;
pub(crate) use extend::ConfiguredProvider;
pub use extend::{Command, Hook, Lookup, Policy, Provider, Reply, ToolInfo, Verdict};
pub(crate) use judge::APPROVAL_TIME;
pub(crate) use listing::Listing;
pub use outcome::Outcome;
pub(crate) use outside::{Exposure, Launch};
pub(crate) use places::holds_a_home;
pub(crate) use preflight::unknown_tool;
pub use preflight::{Cleared, Preflight};
pub use question::{Approver, Question};
pub(crate) use question::{Asker, Consent};
pub use request::Request;
pub(crate) use request::{RunArguments, parse_arguments};
pub(crate) use state::State;
pub use typed::TypedTool;

use crate::config::HookCommand;
use crate::exec::Executor;
use crate::private_dir::PrivateDir;
use crate::{Config, Error, lock};

/// Runs calls under a configuration. Clones share everything, and the last one to go ends the workers.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    approver: Option<Arc<dyn Asker>>,
}

struct Shared {
    state: Mutex<Arc<State>>,
    parts: Parts,
    kept: kept::Kept,
    slots: Semaphore,
    /// One for each question that may be waiting for its answer.
    questions: Semaphore,
    /// Marked whenever the list of tools may have changed.
    changes: watch::Sender<()>,
    _watchers: JoinSet<()>,
}

/// What a reload leaves alone. The executor goes first, so that no call outlives its folder.
struct Parts {
    executor: Arc<Executor>,
    private_dir: PrivateDir,
    /// The working directory when the runtime was built, where relative roots start.
    first_dir: Option<PathBuf>,
    bridge: Arc<dyn ConfiguredProvider>,
    policies: Vec<Box<dyn Policy>>,
    hooks: Vec<Arc<dyn Hook>>,
    /// The embedder's hooks that are programs.
    hook_commands: Vec<HookCommand>,
    /// The bridge, then the embedder's.
    providers: Vec<Arc<dyn Provider>>,
    typed: Vec<TypedTool>,
    uses_own_streams: bool,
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

    /// Puts `config` in force for later calls. If it is bad, the old one stays.
    pub async fn reload(&self, config: Config) -> Result<(), Error> {
        let state = Arc::new(State::new(config, &self.shared.parts, Some(&self.state()))?);
        *lock(&self.shared.state) = state.clone();
        self.adopt(&state);
        self.shared.changes.send_replace(());
        Ok(())
    }

    /// Ends the bridged servers, and waits for them. Without it they end soon after the runtime is dropped.
    pub async fn close(&self) {
        self.shared.parts.bridge.close().await;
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

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    pub(crate) fn temporary_dir(&self) -> PathBuf {
        self.shared.parts.private_dir.tmp()
    }

    /// This runtime, with `approver` to ask if it has none of its own.
    pub(crate) fn or_approver(&self, approver: Arc<dyn Asker>) -> Self {
        Self { shared: self.shared.clone(), approver: self.approver.clone().or(Some(approver)) }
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
        let unmatched = lint::unmatched_names(
            &state.config,
            &state.places,
            &parts.typed_names(),
            Some(&provided),
        );
        unmatched
            .into_iter()
            .map(|it| it.message)
            .filter(|message| !state.warnings.contains(message))
            .collect()
    }
}
