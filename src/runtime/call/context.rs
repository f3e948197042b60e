//! What is known of one call, from its arrival until its last process has gone.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::clock::Clock;
use crate::base::lock;
use crate::changes::Recorder;
use crate::config::Config;
use crate::policy::Question;
use crate::runtime::setup::{Places, State};
use crate::runtime::{Parts, Runtime};
use crate::sandbox::{Change, Observer, Place, Refusal};

/// More than this say nothing new.
const MOST_REFUSALS: usize = 16;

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
    refusals: Mutex<Vec<Refusal>>,
}

impl CallContext {
    pub fn new(runtime: &Runtime) -> Arc<Self> {
        Arc::new(Self {
            id: runtime.shared.calls.fetch_add(1, Relaxed) + 1,
            runtime: runtime.clone(),
            state: runtime.state(),
            clock: Clock::new(runtime.shared.slots.clone()),
            answered: Mutex::default(),
            recorder: OnceLock::new(),
            refusals: Mutex::default(),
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

    /// What the supervisor has refused, once for each cause.
    pub fn refusals(&self) -> Vec<Refusal> {
        lock(&self.refusals).clone()
    }
}

impl Observer for CallContext {
    fn refused(&self, refusal: Refusal) {
        let mut refusals = lock(&self.refusals);
        if refusals.len() < MOST_REFUSALS && !refusals.contains(&refusal) {
            tracing::debug!("call {}: refused {refusal:?}", self.id);
            refusals.push(refusal);
        }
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
