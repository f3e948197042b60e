//! What a person has allowed while the server runs. It lasts until the server ends, through reloads.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::Runtime;
use crate::base::{Error, lock};
use crate::config::Config;
use crate::network::{ConnectTarget, Destination, Scope};

/// A further connection to the proxy is closed at once.
const MOST_PROXY_CONNECTIONS: usize = 256;
/// With more, the audit log may tell of a host a second time.
const MOST_REMEMBERED_HOSTS: usize = 4096;

/// A further place or program, which takes new walls.
#[derive(Clone)]
pub(super) enum Widening {
    Read(PathBuf),
    Write(PathBuf),
    Host(String),
}

pub(super) struct Grants {
    targets: Mutex<Vec<(ConnectTarget, Scope)>>,
    widenings: Mutex<Vec<Widening>>,
    /// Each destination that the audit log has told of, and whether it was allowed.
    audited: Mutex<HashSet<(Destination, bool)>>,
    /// Where this server takes clients with no token. A call that was one could answer its own questions.
    own_ports: Mutex<Vec<u16>>,
    pub proxy_connections: Arc<Semaphore>,
}

impl Default for Grants {
    fn default() -> Self {
        Self {
            targets: Mutex::default(),
            widenings: Mutex::default(),
            audited: Mutex::default(),
            own_ports: Mutex::default(),
            proxy_connections: Arc::new(Semaphore::new(MOST_PROXY_CONNECTIONS)),
        }
    }
}

impl Widening {
    fn apply(&self, config: &mut Config) {
        fn add<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) {
            list.extend((!list.contains(item)).then(|| item.clone()));
        }
        match self {
            Self::Read(path) => add(&mut config.sandbox.read, path),
            // A place that has gone must not keep a later configuration from loading.
            Self::Write(path) if !path.exists() => config.sandbox.write.retain(|it| it != path),
            Self::Write(path) => add(&mut config.sandbox.write, path),
            Self::Host(program) => add(&mut config.host_programs, program),
        }
    }
}

impl Grants {
    pub fn add_target(&self, target: ConnectTarget, scope: Scope) {
        lock(&self.targets).push((target, scope));
    }

    /// The targets that were allowed, each with the most that it may lead to.
    pub fn targets(&self) -> Vec<(ConnectTarget, Scope)> {
        lock(&self.targets).clone()
    }

    /// The most that anything can allow on this port.
    pub fn widest_scope(&self, port: u16) -> Scope {
        if lock(&self.own_ports).contains(&port) { Scope::Public } else { Scope::Any }
    }

    pub fn widen(&self, config: &mut Config) {
        lock(&self.widenings).iter().for_each(|it| it.apply(config));
    }

    /// Whether this is the first time.
    pub fn note_audited(&self, to: &Destination, is_allowed: bool) -> bool {
        let mut audited = lock(&self.audited);
        if audited.len() >= MOST_REMEMBERED_HOSTS {
            audited.clear();
        }
        audited.insert((to.clone(), is_allowed))
    }
}

impl Runtime {
    /// Keeps every call from this port of this machine, whatever is listed or allowed.
    pub(crate) fn withhold_port(&self, port: u16) {
        lock(&self.shared.grants.own_ports).push(port);
    }

    /// Later calls have it.
    pub(super) async fn widen(&self, widening: Widening) -> Result<(), Error> {
        let mut config = self.state().config.clone();
        widening.apply(&mut config);
        self.reload(config).await?;
        lock(&self.shared.grants.widenings).push(widening);
        Ok(())
    }
}
