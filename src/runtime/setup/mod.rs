//! One configuration, made ready for use. A call keeps the state that it began under.

mod discovery;
mod lint;
mod outside;
mod places;
mod reach;
mod recording;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use lint::unmatched_names;
pub(crate) use outside::{Exposure, Launch};
pub(crate) use places::{Places, UNSUPERVISED, holds_a_home, real_place};
pub(crate) use reach::NO_SOCKETS;
pub(crate) use recording::RecordingLimit;

use super::Parts;
use super::audit::AuditLog;
use super::hooks::ConfiguredHook;
use crate::base::Error;
use crate::config::Config;
use crate::exec::{ForkServer, Pool};
use crate::network::{ConnectTarget, proxy_variables};
use crate::policy::{NamePattern, Rules, Subject};
use crate::sandbox::{PROXY_ADDRESS, Protection};
use crate::worker::{AlwaysAllowed, Hosts, Limits, Setup};
use recording::Recording;

pub(crate) struct State {
    pub config: Config,
    pub places: Places,
    pub connect: Vec<ConnectTarget>,
    pub warnings: Vec<String>,
    pub exposure: Exposure,
    pub hooks: Vec<ConfiguredHook>,
    pub rules: Rules,
    pub recording: Recording,
    pub protection: Arc<Protection>,
    pub(super) audit: Option<Arc<AuditLog>>,
    pub(super) pool: Arc<Pool>,
}

impl State {
    /// `old` is the state that it replaces.
    pub(super) fn new(config: Config, parts: &Parts, old: Option<&Self>) -> Result<Self, Error> {
        config.validate()?;
        if old.is_some_and(|old| old.config.file_has_keys == Some(true))
            && let (Some(false), Some(file)) = (config.file_has_keys, config.sources.first())
        {
            return Err(Error::invalid(format!(
                "{} is empty, as it is while an editor saves it; to drop every setting, write `rules = []` in it",
                file.display()
            )));
        }
        let mut warnings = config.skipped.clone();
        if !config.allow_tools.is_empty() && !config.deny_tools.is_empty() {
            warnings.push("deny_tools is ignored, since allow_tools is the whole list".into());
        }
        let (private, old_places) = (&parts.private_dir, old.map(|old| &old.places));
        let mut places =
            Places::new(&config, parts.first_dir.as_deref(), private, old_places, &mut warnings)?;
        let connect =
            reach::extend_walls(&config, &mut places, old_places, private, &mut warnings)?;
        if let Some(walls) = places.walls.as_mut().filter(|_| parts.uses_own_streams) {
            walls.admit_own_streams();
        }
        let recording = Recording::new(&config, &places, private);
        if let Some(walls) = &mut places.walls {
            walls.store = recording.folder.clone().map(Into::into);
        }
        // It is started as soon as the walls are known, and loads while the rest is made ready.
        let no_worker = |error| Error::io("cannot start a worker", &error);
        let fork_server = ForkServer::start(places.walls.clone().map(Arc::new), private.clone());
        let fork_server = fork_server.map_err(no_worker)?;
        let mut writable = places.exposed();
        writable.extend(old.iter().flat_map(|old| old.exposure.writable.iter().cloned()));
        writable.sort();
        writable.dedup();
        let exposure = Exposure { writable, spare_dir: private.start() };
        let hooks: Vec<_> = config
            .hooks
            .iter()
            .chain(&parts.hook_commands)
            .map(|hook| ConfiguredHook::new(hook, &exposure))
            .collect();
        lint::check_files(&config, &hooks, &exposure, &mut warnings)?;
        // An embedder's provider may have any name, so its tools are checked only on request.
        if parts.providers.len() == 1 {
            for unmatched in lint::unmatched_names(&config, &places, &parts.typed_names(), None) {
                if unmatched.is_misspelt {
                    return Err(Error::invalid(unmatched.message));
                }
                warnings.push(unmatched.message);
            }
        }
        warnings.extend(lint::rules_that_repeat_the_name(&config));
        let rules = Rules::new(&config)?;
        let audit = config.audit_log.as_deref().map(AuditLog::open).transpose()?.map(Arc::new);
        let protection = Arc::new(recording::protection(&config, &places, &hooks)?);
        let setup = setup(&config, &places, &rules, parts);
        let pool = Pool::new(setup, fork_server, parts.cancelled.clone()).map_err(no_worker)?;
        places.discovery.furnish(old_places.map(|old| &old.discovery), &mut warnings);
        Ok(Self {
            config,
            places,
            connect,
            warnings,
            exposure,
            hooks,
            rules,
            recording,
            protection,
            audit,
            pool,
        })
    }

    /// The most time that a request for this tool can ask for.
    pub(super) fn longest_timeout(&self, subject: &Subject) -> Duration {
        let longest = self.config.max_timeout_seconds.map(Duration::from_secs_f64);
        self.timeout(subject).max(longest.unwrap_or_default())
    }

    /// The time that a call of this tool may take. A name wins over a glob, and then the shortest.
    pub(super) fn timeout(&self, subject: &Subject) -> Duration {
        let matching = self.config.tool_timeouts.iter().filter_map(|(name, &seconds)| {
            let pattern = NamePattern::new(name, &self.config);
            pattern
                .matches_tool(subject)
                .then(|| (pattern.is_glob(), Duration::from_secs_f64(seconds)))
        });
        matching
            .min()
            .map_or(Duration::from_secs_f64(self.config.default_timeout_seconds), |(_, limit)| {
                limit
            })
    }

    /// Whether a call can reach anything but files.
    pub fn is_open_world(&self) -> bool {
        self.places.walls.as_ref().is_none_or(|walls| walls.network || walls.has_proxy)
            || self.pool.has_providers()
    }
}

fn setup(config: &Config, places: &Places, rules: &Rules, parts: &Parts) -> Setup {
    let always_allowed = match parts.policies.is_empty() {
        true if rules.is_open() => AlwaysAllowed::All,
        true => {
            let names = agentbox_tool::installed().names().into_iter();
            AlwaysAllowed::Tools(
                names
                    .filter(|name| rules.always_allows(&Subject::named(name)))
                    .map(String::from)
                    .collect(),
            )
        }
        false => AlwaysAllowed::Tools(Vec::new()),
    };
    let is_name = |it: &String| !it.starts_with(['/', '~']) && !it.starts_with("localhost");
    let has_listed_hosts = config.sandbox.connect.iter().any(is_name);
    let proxy = places.walls.as_ref().and_then(|walls| walls.has_proxy.then_some(PROXY_ADDRESS));
    Setup {
        walls: places.walls.clone(),
        limits: Limits {
            memory_mb: config.sandbox.max_memory_mb,
            processes: config.sandbox.max_processes,
        },
        hosts: Hosts {
            path: places.real_search_path().iter().map(Into::into).collect(),
            ..places.hosts.clone()
        },
        always_allowed,
        has_providers: parts.providers.len() > 1 || !config.servers.is_empty(),
        output_cap: (!parts.uses_own_streams).then_some(config.max_output_bytes),
        defaults: [
            ("PATH".into(), places.search_path.clone()),
            ("HOME".into(), parts.private_dir.home().into()),
            ("TMPDIR".into(), parts.private_dir.tmp().into()),
        ]
        .into_iter()
        .chain(places.discovery.variables.clone())
        .chain(proxy.into_iter().flat_map(|proxy| proxy_variables(proxy, has_listed_hosts)))
        .collect(),
    }
}
