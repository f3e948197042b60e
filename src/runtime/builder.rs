//! Puts a runtime together.

use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::call::{Approver, Asker, MOST_OPEN_QUESTIONS};
use super::extend::{ConfiguredProvider, Hook, Provider};
use super::output::{Kept, MOST_KEPT_BYTES};
use super::setup::State;
use super::{Parts, Runtime, Shared, TypedForm};
use crate::base::{Error, PrivateDir, names};
use crate::config::Config;
use crate::policy::Policy;

/// More calls than this wait for their turn.
const MOST_RUNNING_CALLS: usize = 64;

/// A [`Runtime`] in the making, from [`Agentbox::runtime`](crate::Agentbox::runtime).
#[must_use]
pub struct RuntimeBuilder {
    config: Config,
    bridge: Arc<dyn ConfiguredProvider>,
    policies: Vec<Box<dyn Policy>>,
    hooks: Vec<Arc<dyn Hook>>,
    providers: Vec<Arc<dyn Provider>>,
    typed: Vec<TypedForm>,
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
            typed: Vec::new(),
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

    pub(crate) fn typed_form(mut self, typed: TypedForm) -> Self {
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
            .map_err(Error::invalid)?;
        let private_dir = PrivateDir::create()
            .map_err(|error| Error::io("cannot make a temporary folder", &error))?;
        let kept = Arc::new(Kept::new(private_dir.output(), MOST_KEPT_BYTES));
        let hook_commands = hooks.iter().filter_map(|hook| hook.as_command().cloned()).collect();
        let hooks = hooks.into_iter().filter(|hook| hook.as_command().is_none()).collect();
        let parts = Parts {
            private_dir: Arc::new(private_dir),
            cancelled: Default::default(),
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
        let tools_changed = watch::Sender::new(());
        let mut watchers = JoinSet::new();
        for provider in parts.providers.clone() {
            let tools_changed = tools_changed.clone();
            watchers.spawn(async move {
                loop {
                    provider.changed().await;
                    tools_changed.send_replace(());
                }
            });
        }
        let slots = Arc::new(Semaphore::new(MOST_RUNNING_CALLS));
        let shared = Shared {
            state: Mutex::new(state.clone()),
            parts,
            kept,
            grants: Default::default(),
            jobs: Default::default(),
            sessions: Default::default(),
            calls: 0.into(),
            slots,
            questions: Semaphore::new(MOST_OPEN_QUESTIONS),
            tools_changed,
            _watchers: watchers,
        };
        let owner = Some(Arc::new(shared.jobs.closing.clone().drop_guard()));
        let runtime = Runtime { shared: Arc::new(shared), approver, _owner: owner };
        runtime.adopt(&state);
        Ok(runtime)
    }
}
