//! Puts a runtime together.

use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::kept::{Kept, MOST_KEPT_BYTES};
use super::state::State;
use super::{
    Approver, Asker, ConfiguredProvider, Hook, Parts, Policy, Provider, Runtime, Shared, TypedTool,
    typed,
};
use crate::exec::Executor;
use crate::private_dir::PrivateDir;
use crate::{Config, Error, names};

/// More calls than this wait for their turn.
const MOST_RUNNING_CALLS: usize = 64;
/// A further question is answered no.
pub(super) const MOST_OPEN_QUESTIONS: usize = 256;

/// A [`Runtime`] in the making, from [`Agentbox::runtime`](crate::Agentbox::runtime).
#[must_use]
pub struct RuntimeBuilder {
    config: Config,
    bridge: Arc<dyn ConfiguredProvider>,
    policies: Vec<Box<dyn Policy>>,
    hooks: Vec<Arc<dyn Hook>>,
    providers: Vec<Arc<dyn Provider>>,
    typed: Vec<TypedTool>,
    approver: Option<Arc<dyn Asker>>,
    uses_own_streams: bool,
}

impl RuntimeBuilder {
    pub(crate) fn new(config: Config, bridge: Arc<dyn ConfiguredProvider>) -> Self {
        Self {
            config,
            providers: vec![bridge.clone()],
            bridge,
            policies: Vec::new(),
            hooks: Vec::new(),
            typed: typed::builtin(),
            approver: None,
            uses_own_streams: false,
        }
    }

    /// Adds a policy, which sees every command.
    pub fn policy(mut self, policy: impl Policy + 'static) -> Self {
        self.policies.push(Box::new(policy));
        self
    }

    /// Sets the approver. Without one, an MCP server asks its client, and anything else says no.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Arc::new(approver)), ..self }
    }

    /// Adds a hook, which runs after those of the configuration.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.hooks.push(Arc::new(hook));
        self
    }

    /// Adds a provider of tools.
    pub fn provider(mut self, provider: impl Provider + 'static) -> Self {
        self.providers.push(Arc::new(provider));
        self
    }

    /// Offers a typed tool, in place of any that has its name.
    pub fn typed(mut self, typed: TypedTool) -> Self {
        self.typed.retain(|earlier| earlier.name != typed.name);
        self.typed.push(typed);
        self
    }

    /// Lets calls reopen the terminal or files that this process's own streams lead to.
    pub(crate) fn for_own_streams(self) -> Self {
        Self { uses_own_streams: true, ..self }
    }

    /// Checks the configuration against the machine, and starts the workers and the bridged servers.
    pub async fn build(self) -> Result<Runtime, Error> {
        let Self { config, bridge, policies, hooks, providers, typed, approver, uses_own_streams } =
            self;
        let offered =
            typed.iter().map(|typed| typed.name.as_str()).chain(["list_tools", "run_tool"]);
        names::check_distinct(offered)
            .and(names::check_distinct(agentbox_tool::installed().names()))
            .map_err(Error::new)?;
        let private_dir = PrivateDir::create()
            .map_err(|error| Error::io("cannot make a temporary folder", &error))?;
        let executor = Executor::start(private_dir.path().into())
            .map_err(|error| Error::io("cannot start the fork server", &error))?;
        let kept = Kept::new(private_dir.output(), MOST_KEPT_BYTES);
        let hook_commands = hooks.iter().filter_map(|hook| hook.as_command().cloned()).collect();
        let hooks = hooks.into_iter().filter(|hook| hook.as_command().is_none()).collect();
        let parts = Parts {
            executor: Arc::new(executor),
            private_dir,
            first_dir: std::env::current_dir().ok(),
            hook_commands,
            bridge,
            policies,
            hooks,
            providers,
            typed,
            uses_own_streams,
        };
        let state = Arc::new(State::new(config, &parts, None)?);
        let changes = watch::Sender::new(());
        let mut watchers = JoinSet::new();
        for provider in parts.providers.clone() {
            let changes = changes.clone();
            watchers.spawn(async move {
                loop {
                    provider.changed().await;
                    changes.send_replace(());
                }
            });
        }
        let slots = Semaphore::new(MOST_RUNNING_CALLS);
        let shared = Shared {
            state: Mutex::new(state.clone()),
            parts,
            kept,
            slots,
            questions: Semaphore::new(MOST_OPEN_QUESTIONS),
            changes,
            _watchers: watchers,
        };
        let runtime = Runtime { shared: Arc::new(shared), approver };
        runtime.adopt(&state);
        Ok(runtime)
    }
}
