//! One configuration, made ready for use. A call keeps the state that it began under.

use std::sync::Arc;
use std::time::Duration;

use super::audit::AuditLog;
use super::places::Places;
use super::rules::{NamePattern, Rules, Subject};
use super::{Parts, lint};
use crate::exec::{Limits, Pool, Setup, Unjudged};
use crate::{Config, Error};

pub(crate) struct State {
    pub config: Config,
    pub places: Places,
    pub warnings: Vec<String>,
    pub(super) rules: Rules,
    pub(super) audit: Option<Arc<AuditLog>>,
    pub(super) pool: Pool,
}

impl State {
    pub(super) fn new(config: Config, parts: &Parts) -> Result<Self, Error> {
        config.validate()?;
        let mut warnings = Vec::new();
        if !config.allow_tools.is_empty() && !config.deny_tools.is_empty() {
            warnings.push("deny_tools is ignored, since allow_tools is the whole list".into());
        }
        let mut places = Places::new(&config, &parts.private_dir, &mut warnings)?;
        if let Some(walls) = places.walls.as_mut().filter(|_| parts.uses_own_streams) {
            walls.admit_own_streams();
        }
        lint::check_files(&config, &places, &mut warnings)?;
        // An embedder's provider may have any name, so its tools are checked only on request.
        if parts.providers.len() == 1 {
            for unmatched in lint::unmatched_names(&config, &places, &parts.typed_names(), None) {
                if unmatched.is_misspelt {
                    return Err(Error::new(unmatched.message));
                }
                warnings.push(unmatched.message);
            }
        }
        let rules = Rules::new(&config)?;
        let audit = config.audit_log.as_deref().map(AuditLog::open).transpose()?.map(Arc::new);
        let pool = Pool::new(parts.executor.clone(), setup(&config, &places, &rules, parts));
        pool.top_up().map_err(|error| Error::io("cannot start a worker", &error))?;
        Ok(Self { config, places, warnings, rules, audit, pool })
    }

    /// The longest that a call of this tool may take. A name wins over a glob, and then the shortest.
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
        self.places.walls.as_ref().is_none_or(|walls| walls.network)
            || self.pool.setup().has_providers
    }
}

fn setup(config: &Config, places: &Places, rules: &Rules, parts: &Parts) -> Setup {
    let unjudged = match parts.policies.is_empty() {
        true if rules.is_open() => Unjudged::All,
        true => {
            let names = agentbox_tool::installed().names().into_iter();
            Unjudged::Tools(
                names
                    .filter(|name| rules.always_allows(&Subject::named(name)))
                    .map(String::from)
                    .collect(),
            )
        }
        false => Unjudged::Tools(Vec::new()),
    };
    Setup {
        walls: places.walls.clone(),
        limits: Limits {
            memory_mb: config.sandbox.max_memory_mb,
            processes: config.sandbox.max_processes,
        },
        hosts: places.hosts.clone(),
        unjudged,
        has_providers: parts.providers.len() > 1 || !config.servers.is_empty(),
        defaults: vec![
            ("PATH".into(), places.search_path.clone()),
            ("HOME".into(), parts.private_dir.home().into()),
            ("TMPDIR".into(), parts.private_dir.tmp().into()),
        ],
    }
}
