//! What is known of one call, from its arrival until its last process has gone.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::access::CallAccess;
use super::clock::Clock;
use super::hints::Evidence;
use super::services::HandedOver;
use crate::changes::{Recorder, make_private_folder};
use crate::config::Config;
use crate::exec::{Mender, ProcessTree};
use crate::policy::Question;
use crate::runtime::setup::{Places, State};
use crate::runtime::{Parts, Runtime};
use crate::sandbox::{Change, Need, Observer, Place, Refusal, Remote};

pub(super) struct CallContext {
    /// Counts this runtime's calls, from 1.
    pub id: u64,
    pub runtime: Runtime,
    /// The configuration that the call began under.
    pub state: Arc<State>,
    pub clock: Clock,
    /// The question that was answered for the call's own command. Its worker finds out what the
    /// name leads to and has that judged, which must not put the question again.
    pub answered: Mutex<Option<Question>>,
    pub recorder: OnceLock<Arc<Recorder>>,
    pub access: CallAccess,
    pub evidence: Evidence,
    pub own: Weak<Self>,
    pub tokio: tokio::runtime::Handle,
    pub tree: Arc<ProcessTree>,
    pub handed_over: Mutex<HandedOver>,
}

impl CallContext {
    pub fn new(runtime: &Runtime) -> Arc<Self> {
        Arc::new_cyclic(|own| Self {
            id: runtime.shared.calls.fetch_add(1, Relaxed) + 1,
            runtime: Runtime { _owner: None, ..runtime.clone() },
            state: runtime.state(),
            clock: Clock::new(runtime.shared.slots.clone()),
            answered: Mutex::default(),
            recorder: OnceLock::new(),
            access: CallAccess::default(),
            evidence: Evidence::default(),
            own: own.clone(),
            tokio: tokio::runtime::Handle::current(),
            tree: Arc::default(),
            handed_over: Mutex::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.state.config
    }

    pub fn places(&self) -> &Places {
        &self.state.places
    }

    pub fn parts(&self) -> &Parts {
        &self.runtime.shared.parts
    }
}

impl Mender for CallContext {
    fn mend(&self) {
        self.parts().private_dir.repair();
        self.places().discovery.repair();
        let lost = self.state.recording.folder.as_ref().filter(|folder| !folder.exists());
        let _ = lost.map(|folder| make_private_folder(folder));
    }
}

impl Observer for CallContext {
    fn refused(&self, refusal: Refusal) {
        tracing::debug!("call {}: refused {refusal:?}", self.id);
        self.evidence.add_refusal(refusal);
    }

    fn may_reach(&self, remote: Remote<'_>) -> bool {
        self.is_listed(remote)
    }

    fn is_exempt(&self, path: &Path) -> bool {
        self.has_exemption(path)
    }

    fn seek(&self, need: Need, is_wanted: &dyn Fn() -> bool) -> bool {
        self.meet(need, is_wanted)
    }

    fn serve_proxy(&self, stream: std::net::TcpStream) {
        self.start_proxy(stream);
    }

    fn ended(&self) {
        self.access.ended.cancel();
    }

    fn before(&self, change: Change, place: &Place) -> io::Result<()> {
        self.recorder.get().map_or(Ok(()), |it| it.before(change, place))
    }

    fn before_arrival(&self, path: &Path) -> io::Result<()> {
        self.recorder.get().map_or(Ok(()), |it| it.before_arrival(path))
    }

    fn not_removed(&self, place: &Place) {
        self.recorder.get().inspect(|it| it.not_removed(place));
    }

    fn relies_on_appending(&self) -> bool {
        self.recorder.get().is_some_and(|it| it.relies_on_appending())
    }
}
