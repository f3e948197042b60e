//! What a call may reach beyond its files, and asking the user where it meets a wall.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use agentbox_tool::text::shell_word;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::approval::{Consent, NoConsent};
use super::context::CallContext;
use super::request_access::ACCESS_TOOL;
use crate::base::{BoxFuture, lock};
use crate::network::{ConnectPolicy, ConnectTarget, Destination, Scope, serve_proxy};
use crate::policy::{Command, Question};
use crate::runtime::audit::{AuditRecord, Resolution};
use crate::sandbox::{Hazard, Need, Observer, Refusal, Remote};

/// What one call has asked for, and been given.
#[derive(Default)]
pub(super) struct CallAccess {
    /// The protected paths that it may change.
    exempt: Mutex<Vec<PathBuf>>,
    /// Why each thing that it did not get was not given. The lock is held during a question, so
    /// that a program which opens ten connections asks once.
    unanswered: tokio::sync::Mutex<HashMap<String, NoConsent>>,
    pub ended: CancellationToken,
}

impl CallContext {
    /// Puts `request_access KIND TARGET` to the user, and audits the answer.
    pub(super) async fn ask_for(&self, kind: &str, target: &str, reason: String) -> Consent {
        let (args, dir) = (vec![kind.into(), target.into()], self.places().default_dir.clone());
        let mut record = AuditRecord::begin(self.state.audit.as_ref(), true);
        record.describe(ACCESS_TOOL, &args, &dir);
        record.resolve(Resolution::Declined);
        let command = Command { tool: ACCESS_TOOL.into(), args, dir, caps: Vec::new() };
        self.ask(&Question::new(command, reason, format!("{ACCESS_TOOL} {kind}"))).await?;
        record.resolve(Resolution::Approved);
        Ok(())
    }

    /// Asks unless the thing `is_had` by now, or this call was told no before. `grant` follows a yes.
    async fn ask_once(
        &self,
        (kind, target, reason): (&str, String, String),
        is_had: impl Fn() -> bool,
        grant: impl FnOnce(),
    ) -> Consent {
        let mut unanswered = self.access.unanswered.lock().await;
        if is_had() {
            return Ok(());
        }
        unanswered.get(&target).map_or(Ok(()), |&why| Err(why))?;
        let consent = self.ask_for(kind, &target, reason).await;
        consent.map(|()| grant()).inspect_err(|&why| _ = unanswered.insert(target, why))
    }

    fn targets(&self) -> impl Iterator<Item = (ConnectTarget, Scope)> {
        let listed = self.state.connect.iter().map(|it| (it.clone(), Scope::Any));
        listed.chain(self.runtime.shared.grants.targets())
    }

    pub(super) fn has_target(&self, target: &ConnectTarget) -> bool {
        self.targets().any(|(it, _)| it == *target)
    }

    fn scope(&self, to: &Destination) -> Option<Scope> {
        let scopes = self.targets().filter_map(|(target, most)| Some(target.allows(to)?.min(most)));
        Some(scopes.max()?.min(self.runtime.shared.grants.widest_scope(to.port)))
    }

    /// Writes a line for the first connection to each host, and for the first refusal.
    fn audit_connection(&self, to: &Destination, is_allowed: bool) {
        if self.state.audit.is_some() && self.runtime.shared.grants.note_audited(to, is_allowed) {
            let mut record = AuditRecord::begin(self.state.audit.as_ref(), true);
            record.describe("connect", &[to.to_string().into()], &self.places().default_dir);
            record.resolve(if is_allowed { Resolution::Allow } else { Resolution::Deny });
            record.keep();
        }
    }

    /// `private` is the address that the name has turned out to have, if that is not public.
    async fn authorize_connection(
        &self,
        to: &Destination,
        private: Option<IpAddr>,
    ) -> Result<Scope, String> {
        // A person who allows a name has not been told of a private address behind it.
        let needed =
            if private.is_some() || to.host.is_literal() { Scope::Any } else { Scope::Public };
        if needed > self.runtime.shared.grants.widest_scope(to.port) {
            return Err(format!("refused {to}, which is this server itself"));
        }
        let (target, is_had) = (to.target(), || self.scope(to) >= Some(needed));
        let why = private.map_or("it is not listed".into(), |ip| {
            format!("it leads to the private address {ip}")
        });
        let reason =
            format!("a call is connecting there, and {why}; a yes lasts until the server ends");
        let grant = || self.runtime.shared.grants.add_target(target.clone(), needed);
        // Programs try bare addresses, such as a cloud's metadata service, unprompted.
        let may_ask =
            self.config().ask_for_access && (!to.host.is_literal() || to.host.is_localhost());
        let is_allowed = is_had()
            || (may_ask
                && self
                    .ask_once(("connect", target.to_string(), reason), is_had, grant)
                    .await
                    .is_ok());
        self.audit_connection(to, is_allowed);
        self.scope(to).filter(|_| is_allowed).ok_or_else(|| {
            self.refused(Refusal::Connect(target.to_string()));
            format!("refused {to}, since {why}")
        })
    }

    pub(super) fn exempt(&self, path: &Path) {
        lock(&self.access.exempt).push(path.to_owned());
    }

    pub(super) fn has_exemption(&self, path: &Path) -> bool {
        lock(&self.access.exempt).iter().any(|it| path.starts_with(it))
    }

    async fn authorize_change(&self, path: &Path, hazard: Hazard) -> bool {
        let reason = format!("{hazard}; a yes lasts until this call ends");
        let question = ("write", self.places().shown(path).to_string_lossy().into_owned(), reason);
        self.ask_once(question, || self.has_exemption(path), || self.exempt(path)).await.is_ok()
    }

    pub(super) fn is_listed(&self, remote: Remote<'_>) -> bool {
        match remote {
            Remote::Socket(path) => self.targets().any(|(it, _)| it.socket() == Some(path)),
            Remote::Address(address) => {
                let to = address.into();
                self.scope(&to)
                    .filter(|&it| it == Scope::Any)
                    .inspect(|_| self.audit_connection(&to, true))
                    .is_some()
            }
        }
    }

    /// Runs `work` on the server's own thread, until the call ends. A supervisor's thread is confined,
    /// and so would be any that it started.
    fn spawn<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Option<tokio::task::JoinHandle<Option<T>>> {
        let work = work(self.own.upgrade()?);
        Some(self.tokio.spawn(self.access.ended.clone().run_until_cancelled_owned(work)))
    }

    /// See [`Observer::seek`].
    pub(super) fn meet(&self, need: Need, is_wanted: &dyn Fn() -> bool) -> bool {
        let refusal = match &need {
            Need::Port(address) => {
                Refusal::Connect(Destination::from(*address).target().to_string())
            }
            Need::Change(path, hazard) => Refusal::Protected(path.clone(), *hazard),
        };
        if matches!(need, Need::Change(_, hazard) if hazard == Hazard::Store || !self.config().ask_for_access)
        {
            self.refused(refusal);
            return false;
        }
        let (answer, answered) = mpsc::channel();
        let asking = self.spawn(|call| async move {
            let _ = answer.send(match need {
                Need::Port(address) => {
                    call.authorize_connection(&address.into(), None).await.is_ok()
                }
                Need::Change(path, hazard) => call.authorize_change(&path, hazard).await,
            });
        });
        let _withdrawn_on_return = asking.map(AbortOnDropHandle::new);
        loop {
            match answered.recv_timeout(Duration::from_millis(50)) {
                Ok(true) => return true,
                Err(mpsc::RecvTimeoutError::Timeout) if is_wanted() => {}
                _ => break,
            }
        }
        self.refused(refusal);
        false
    }

    pub(super) fn start_proxy(&self, stream: std::net::TcpStream) {
        let Ok(permit) = self.runtime.shared.grants.proxy_connections.clone().try_acquire_owned()
        else {
            return tracing::warn!("the proxy has too many connections, and has closed a new one");
        };
        self.spawn(|call| async move {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| stream.try_into()) {
                serve_proxy(stream, call).await;
            }
            drop(permit);
        });
    }

    /// The words that end a hint: how the wall can be opened. `option` is the flag, and `kind` what `request_access` calls it.
    pub(super) fn cure(
        &self,
        option: &str,
        kind: &str,
        target: impl AsRef<std::ffi::OsStr>,
    ) -> String {
        let target = shell_word(target);
        let restart = format!("starting agentbox with `{option} {target}` allows it");
        match self.config().ask_for_access {
            true => {
                format!("`{ACCESS_TOOL} {kind} {target} --reason WHY` asks the user, or {restart}")
            }
            false => restart,
        }
    }
}

impl ConnectPolicy for CallContext {
    fn authorize<'a>(
        &'a self,
        to: &'a Destination,
        private: Option<IpAddr>,
    ) -> BoxFuture<'a, Result<Scope, String>> {
        // The question outlives this connection: a program may give up on it, and try again.
        let to = to.clone();
        let asking =
            self.spawn(|call| async move { call.authorize_connection(&to, private).await });
        Box::pin(async { asking.ok_or("")?.await.ok().flatten().ok_or("the call has ended")? })
    }

    fn own_listener(&self, to: SocketAddr) -> Option<(OwnedFd, SocketAddr)> {
        self.places().walls.as_ref()?.belongings.listener(to)
    }
}
