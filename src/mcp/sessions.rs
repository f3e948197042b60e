//! The HTTP sessions that are open. Ending one cancels its calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use crate::base::lock;

/// One more than this ends the session that has been idle for longest.
const MOST_SESSIONS: usize = 256;

/// Travels with each request of a session, which counts as busy for as long as a copy lives.
#[derive(Clone, Default)]
pub(super) struct SessionEnd(pub Arc<CancellationToken>);

/// Each session, with the time of its last request.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, (SessionEnd, Instant)>>);

impl Sessions {
    /// Adds a session, and gives the one that was ended to make room.
    pub fn open(&self, id: &str) -> Option<String> {
        let sessions = &mut *lock(&self.0);
        let idlest = sessions
            .iter()
            .filter(|_| sessions.len() >= MOST_SESSIONS)
            .min_by_key(|(_, (end, used))| (Arc::strong_count(&end.0) > 1, *used))
            .map(|(id, _)| id.clone());
        if let Some((end, _)) = idlest.as_ref().and_then(|id| sessions.remove(id)) {
            end.0.cancel();
        }
        sessions.insert(id.to_owned(), (SessionEnd::default(), Instant::now()));
        idlest
    }

    pub fn touch(&self, id: &str) -> Option<SessionEnd> {
        let sessions = &mut *lock(&self.0);
        let (end, used) = sessions.get_mut(id)?;
        *used = Instant::now();
        Some(end.clone())
    }

    pub fn end(&self, id: &str) {
        if let Some((end, _)) = lock(&self.0).remove(id) {
            end.0.cancel();
        }
    }
}
