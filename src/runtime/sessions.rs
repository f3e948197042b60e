//! The shell's sessions: whose turn it is, and what the last call of each ended with.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentbox_tool::text::shell_quote;
use tokio::sync::OwnedMutexGuard;

use crate::base::lock;

const MOST_SESSIONS: usize = 32;
/// The names of so many dropped sessions are remembered.
const MOST_DROPPED: usize = 1024;

/// The shell alone reads `state`, inside the sandbox.
#[derive(Default)]
pub(super) struct SessionState {
    pub dir: Option<PathBuf>,
    pub state: Vec<u8>,
}

#[derive(Default)]
pub(super) struct ShellSessions(Mutex<SessionTable>);

#[derive(Default)]
struct SessionTable {
    /// The one that was used longest ago comes first.
    live: VecDeque<(String, SharedState)>,
    dropped: VecDeque<String>,
}

type SharedState = Arc<tokio::sync::Mutex<SessionState>>;

/// While this lives, the session's other calls wait.
pub(super) struct SessionTurn {
    pub saved: OwnedMutexGuard<SessionState>,
    /// Says which session was dropped to make room for this one.
    pub note: Option<String>,
}

impl ShellSessions {
    pub async fn take_turn(&self, name: &str) -> Result<SessionTurn, String> {
        let (session, note) = lock(&self.0).find_or_add(name)?;
        Ok(SessionTurn { saved: session.lock_owned().await, note })
    }
}

impl SessionTable {
    fn find_or_add(&mut self, name: &str) -> Result<(SharedState, Option<String>), String> {
        let why = format!("to stay within {MOST_SESSIONS} sessions");
        // A script that counts on its directory must not run in another.
        if let Some(at) = self.dropped.iter().position(|dropped| dropped == name) {
            self.dropped.remove(at);
            let name = shell_quote(name);
            return Err(format!(
                "the session {name} was dropped {why}, so nothing ran; its next call starts afresh"
            ));
        }
        let at = self.live.iter().position(|(live, _)| live == name);
        let (found, mut note) = (at.and_then(|at| self.live.remove(at)), None);
        if self.live.len() >= MOST_SESSIONS {
            let idle = self.live.iter().position(|(_, session)| Arc::strong_count(session) == 1);
            let (oldest, _) = idle
                .and_then(|at| self.live.remove(at))
                .ok_or_else(|| format!("all {MOST_SESSIONS} sessions are running a call"))?;
            note = Some(format!("the session {} was dropped {why}", shell_quote(&oldest)));
            self.dropped.drain(..(self.dropped.len() + 1).saturating_sub(MOST_DROPPED));
            self.dropped.push_back(oldest);
        }
        let (name, session) = found.unwrap_or_else(|| (name.to_owned(), Arc::default()));
        self.live.push_back((name, session.clone()));
        Ok((session, note))
    }
}
