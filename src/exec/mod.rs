//! The server's side of its processes: the pool of workers, and a handle on each running call.
//!
//! ```text
//! server ── fork server ─┬─ keeper ── worker ── whatever the call starts
//!                        └─ keeper ── worker
//! ```

mod fork_server;
mod guarded;
mod journal;
mod pool;
mod running;
mod socket;
mod streams;
mod task;
mod terminal;
mod tree;

pub(crate) use fork_server::ForkServer;
pub(crate) use guarded::guarded_command;
pub(crate) use journal::Journal;
pub(crate) use pool::Pool;
pub(crate) use running::{Answerer, Finished, Mender, Running, Work};
pub(crate) use streams::{Sink, Stdin, Stream};
pub(crate) use task::spawn_eagerly;
pub(crate) use terminal::PseudoTerminal;
pub(crate) use tree::ProcessTree;
