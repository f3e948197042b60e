//! Kernel confinement: Landlock for files and signals, seccomp for what Landlock cannot see.
//!
//! A keeper [prepares](Confinement::prepare) once, and each worker that it forks
//! [enters](Confinement::enter) a Landlock domain of its own. The system calls that need a
//! judgement are sent to a [`Supervisor`] in the server.

mod bpf;
mod files;
mod filter;
mod identity;
mod metadata;
mod supervisor;
mod sys;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::thread::CapabilitySet;
use serde::{Deserialize, Serialize};

pub(crate) use files::open_exactly;
pub(crate) use identity::Identities;
pub(crate) use supervisor::{Refusals, Supervisor};

/// Linux 5.19's Landlock, the first that governs links and renames.
const OLDEST_ABI: u8 = 2;
/// From here on Landlock governs `truncate`.
const TRUNCATE_ABI: u8 = 3;
/// From here on Landlock keeps signals inside a domain.
const SIGNAL_ABI: u8 = 6;

/// What root keeps, to work in a tree that belongs to another user.
const KEPT: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// The bits that make a program run with its owner's rights.
const SET_ID: u32 = libc::S_ISUID | libc::S_ISGID;

/// Whether a set-id program that a call left behind would give anyone root's rights, or any user's.
fn is_privileged() -> bool {
    rustix::process::geteuid().is_root()
        || rustix::thread::capabilities(None).is_ok_and(|held| held.effective.intersects(KEPT))
}

/// What a call may touch, besides what programs need of the system. Links in paths are resolved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Walls {
    pub writable: Vec<OsString>,
    pub readable: Vec<OsString>,
    /// Files whose content can be written, but nothing else about them.
    pub streams: Vec<OsString>,
    pub network: bool,
    /// Whether `exec` is allowed at all.
    pub programs: bool,
    /// The Landlock version to rely on, from [`abi`].
    pub abi: u8,
}

impl Walls {
    /// Lets a call open `/dev/stdin` and its kin when they lead to this process's terminal or files.
    pub fn admit_own_streams(&mut self) {
        for fd in [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()] {
            let link = PathBuf::from(format!("/proc/self/fd/{}", fd.as_raw_fd()));
            let Some(real) = link.canonicalize().ok().filter(|real| !real.is_dir()) else {
                continue;
            };
            let is_read_only = rustix::fs::fcntl_getfl(fd)
                .is_ok_and(|flags| flags & OFlags::ACCMODE == OFlags::RDONLY);
            if is_read_only { &mut self.readable } else { &mut self.streams }.push(real.into());
        }
    }

    /// Whether a call can change what is at `real`, a path with no links in it.
    pub fn can_write(&self, real: &Path) -> bool {
        self.writable.iter().any(|root| real.starts_with(root))
    }

    /// Whether a call can read what is at `real`, a path with no links in it.
    pub fn can_read(&self, real: &Path) -> bool {
        self.can_write(real)
            || self.readable.iter().any(|root| real.starts_with(root))
            || files::system_paths()
                .filter_map(|path| path.canonicalize().ok())
                .any(|root: PathBuf| real.starts_with(root))
    }
}

/// The kernel's Landlock version, or the reason why it cannot confine a call.
///
/// `AGENTBOX_LANDLOCK_ABI` lowers it, so that the stand-ins for older kernels can be tested.
pub(crate) fn abi() -> Result<u8, String> {
    let ceiling = std::env::var("AGENTBOX_LANDLOCK_ABI").ok().and_then(|text| text.parse().ok());
    match sys::landlock_abi().min(ceiling.unwrap_or(u8::MAX)) {
        0 => Err("this kernel has no Landlock, or has it switched off".into()),
        abi if abi < OLDEST_ABI => Err("this kernel's Landlock is older than Linux 5.19's".into()),
        _ if !sys::has_seccomp_notification() => {
            Err("this kernel has no seccomp user notification".into())
        }
        abi => Ok(abi),
    }
}

/// Walls that are ready for a worker to enter.
pub(crate) struct Confinement {
    ruleset: OwnedFd,
    /// A filter that judges signals, which the keeper must stay outside of to end a call.
    worker_filter: Option<filter::Filter>,
}

impl Confinement {
    /// Gives up this process's privileges for good. The descriptor, if any, is for a [`Supervisor`].
    pub fn prepare(walls: &Walls) -> io::Result<(Self, Option<OwnedFd>)> {
        let ruleset = files::ruleset(walls).map_err(io::Error::other)?;
        rustix::thread::set_no_new_privs(true)?;
        sys::keep_only_capabilities(KEPT)?;
        let filter = filter::Filter::new(walls);
        if walls.abi < SIGNAL_ABI {
            return Ok((Self { ruleset, worker_filter: Some(filter) }, None));
        }
        Ok((Self { ruleset, worker_filter: None }, filter.install()?))
    }

    /// Confines this process and all that it starts. The descriptor, if any, is for a [`Supervisor`].
    pub fn enter(self) -> io::Result<Option<OwnedFd>> {
        sys::enter_landlock(&self.ruleset)?;
        self.worker_filter.map_or(Ok(None), |filter| filter.install())
    }
}
