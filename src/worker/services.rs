//! What tools ask of the server, carried over the call's channel.

use std::io;
use std::path::Path;

use agentbox_tool::server::{CallServer, Session};
use agentbox_tool::text::cause;

use super::gate::ChannelGate;
use super::protocol::{Answer, Query, SessionStart};
use crate::base::lock;

/// The most that a session hands from one call to the next.
pub(crate) const LARGEST_SESSION: usize = 1 << 20;

impl ChannelGate {
    fn request(&self, query: &Query) -> Result<(), String> {
        match self
            .ask(query)
            .map_err(|error| format!("cannot reach the server: {}", cause(&error)))?
        {
            Answer::No(why) => Err(why),
            _ => Ok(()),
        }
    }
}

impl CallServer for ChannelGate {
    fn output_cap(&self) -> Option<usize> {
        self.output_cap
    }

    fn show_image(&self, image: Vec<u8>) -> Result<(), String> {
        self.request(&Query::ShowImage(image))
    }

    fn processes(&self) -> io::Result<Vec<i32>> {
        match self.ask(&Query::Processes)? {
            Answer::Processes(processes) => Ok(processes),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn signal_job(&self, pid: i32, signal: i32) -> bool {
        self.request(&Query::Signal { target: pid, signal }).is_ok()
    }

    fn take_session(&self) -> Option<Session> {
        lock(&self.session).take().map(|SessionStart { state, given }| Session { state, given })
    }

    fn keep_session(&self, dir: &Path, state: Vec<u8>) -> Result<(), String> {
        if state.len() > LARGEST_SESSION {
            return Err(format!(
                "the session keeps its state from before this call, since its variables and functions pass {} MiB",
                LARGEST_SESSION >> 20
            ));
        }
        self.request(&Query::KeepSession { dir: dir.into(), state })
    }
}
