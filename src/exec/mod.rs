//! Worker processes: start, feed, capture, stop.
//!
//! ```text
//! server ── fork server ─┬─ keeper ── worker ── whatever the call starts
//!                        └─ keeper ── worker
//! ```

mod fork_server;
mod gate;
pub(crate) mod guard;
mod journal;
mod keeper;
mod pool;
mod protocol;
mod running;
mod stop;
mod sys;
mod wire;
mod worker;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use fork_server::start_early;
pub(crate) use journal::Journal;
pub(crate) use pool::Pool;
pub(crate) use protocol::{Answer, Ending, Hosts, Job, Limits, Query, Setup, Unjudged};
pub(crate) use running::{Answerer, Run, Sink, Stdin, Stream};

use crate::lock;
use fork_server::ForkServer;

static CAN_RESTART: AtomicBool = AtomicBool::new(false);

/// Becomes a fork server or a guard, never to return, if this process was started as one.
pub(crate) fn serve_if_asked() {
    let mut args = std::env::args_os();
    match args.next() {
        Some(name) if name == fork_server::NAME => fork_server::run(),
        Some(name) if name == guard::NAME => guard::run(args.collect()),
        Some(name) if name == journal::NAME => journal::watch(),
        _ => CAN_RESTART.store(true, Relaxed),
    }
}

/// This very program, even after its file is replaced.
fn own_program() -> PathBuf {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() {
        link
    } else {
        OsStr::from_bytes(rustix::param::linux_execfn().to_bytes()).into()
    }
}

/// Owns the fork server, and replaces it if it dies.
pub(crate) struct Executor {
    fork_server: Mutex<ForkServer>,
    private_dir: PathBuf,
}

impl Executor {
    /// `private_dir` is removed when this process ends, however it ends.
    pub fn start(private_dir: PathBuf) -> io::Result<Self> {
        Ok(Self { fork_server: Mutex::new(ForkServer::start(&private_dir)?), private_dir })
    }

    fn fork_server_id(&self) -> io::Result<u32> {
        let mut fork_server = lock(&self.fork_server);
        if !fork_server.is_alive() {
            tracing::warn!("the fork server died; starting another");
            *fork_server = ForkServer::start(&self.private_dir)?;
        }
        Ok(fork_server.id())
    }

    /// The socket of a new keeper, and the id of the fork server that it comes from.
    fn keeper(&self) -> io::Result<(UnixStream, u32)> {
        let mut fork_server = lock(&self.fork_server);
        let socket = fork_server.keeper().or_else(|error| {
            if error.kind() != io::ErrorKind::BrokenPipe {
                return Err(error);
            }
            *fork_server = ForkServer::start(&self.private_dir)?;
            fork_server.keeper()
        })?;
        Ok((socket, fork_server.id()))
    }
}
