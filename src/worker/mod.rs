//! The processes that the server starts from its own program: the fork server, keepers, workers,
//! guards and the audit log's watcher.
//!
//! Tools run in forks of these with no `exec`, so nothing here may start a thread or use tokio.

mod assignment;
mod fork_server;
mod gate;
mod guard;
mod job;
mod journal;
mod keeper;
mod protocol;
mod services;
mod stop;
pub(crate) mod wire;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use fork_server::{FAREWELL, FORK_SERVER_NAME};
pub(crate) use guard::GUARD_NAME;
pub(crate) use job::JOB_TOOL;
pub(crate) use journal::{WATCHER_NAME, recover};
pub(crate) use keeper::LINGERING;
pub(crate) use protocol::{
    AlwaysAllowed, Answer, Assignment, Ending, Hosts, JobEnd, JobOutput, JobQuery, JobSummary,
    Limits, Query, ReadFrom, ReadUntil, Report, SessionStart, Setup,
};
pub(crate) use services::LARGEST_SESSION;
pub(crate) use stop::FINISHING_TIME;
pub(crate) use wire::{HEADER, MOST_DESCRIPTORS, body_length, encode, receive_bytes, send_bytes};

static CAN_RESTART: AtomicBool = AtomicBool::new(false);

/// Becomes one of those processes, never to return, if this one was started as such.
pub(crate) fn serve_if_asked() {
    let mut args = std::env::args_os();
    match args.next() {
        Some(name) if name == FORK_SERVER_NAME => fork_server::run(),
        Some(name) if name == GUARD_NAME => guard::run(args.collect()),
        Some(name) if name == WATCHER_NAME => journal::watch(),
        _ => CAN_RESTART.store(true, Relaxed),
    }
}

/// Whether this program calls [`serve_if_asked`] when it starts.
pub(crate) fn can_restart() -> bool {
    CAN_RESTART.load(Relaxed)
}

/// This very program, even after its file is replaced.
pub(crate) fn own_program() -> PathBuf {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() {
        link
    } else {
        OsStr::from_bytes(rustix::param::linux_execfn().to_bytes()).into()
    }
}
