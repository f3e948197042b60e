//! Kernel confinement: Landlock for files and signals, seccomp for what Landlock cannot see.
//!
//! A keeper [prepares](Confinement::prepare) once, and each worker that it forks
//! [enters](Confinement::enter) a Landlock domain of its own. The system calls that need a
//! judgement are sent to a [`Supervisor`] in the server.

mod belongings;
mod bpf;
mod domain;
mod filter;
mod ruleset;
mod supervisor;
mod sys;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use rustix::thread::CapabilitySet;

pub(crate) use belongings::Belongings;
pub(crate) use domain::SupervisorDomain;
pub(crate) use ruleset::open_exactly;
pub(crate) use supervisor::{Attachment, PROXY_ADDRESS, Supervisor};
pub(crate) use sys::may_have_writer;

use super::walls::Walls;

/// Linux 5.19's Landlock, the first that governs links and renames.
const OLDEST_ABI: u8 = 2;
/// From here on Landlock governs `truncate`.
const TRUNCATE_ABI: u8 = 3;
/// From here on Landlock keeps signals inside a domain.
const SIGNAL_ABI: u8 = 6;

/// What root keeps, to work in a tree that belongs to another user.
const KEPT: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// Whether a set-id program that a call left behind would give anyone root's rights, or any user's.
fn is_privileged() -> bool {
    rustix::process::geteuid().is_root()
        || rustix::thread::capabilities(None).is_ok_and(|held| held.effective.intersects(KEPT))
}

/// The kernel's Landlock version, or the reason why it cannot confine a call.
///
/// `AGENTBOX_LANDLOCK_ABI` lowers it, so that the stand-ins for older kernels can be tested.
pub(crate) fn landlock_version() -> Result<u8, String> {
    let ceiling = std::env::var("AGENTBOX_LANDLOCK_ABI").ok().and_then(|text| text.parse().ok());
    match sys::landlock_abi().min(ceiling.unwrap_or(u8::MAX)) {
        0 => Err("this kernel has no Landlock, or has it switched off".into()),
        abi if abi < OLDEST_ABI => Err("this kernel's Landlock is older than Linux 5.19's".into()),
        abi => Ok(abi),
    }
}

/// Why no supervisor can be had here, if none can.
pub(crate) fn supervision_obstacle() -> Option<&'static str> {
    let is_taken = || {
        // A filter binds only the thread that installs it.
        let trial = std::thread::spawn(|| {
            rustix::thread::set_no_new_privs(true)?;
            sys::install_supervised_filter(&bpf::assemble(&[], u32::MAX))
        });
        trial
            .join()
            .is_ok_and(|it| it.is_err_and(|error| error.raw_os_error() == Some(libc::EBUSY)))
    };
    let may_trace = || match std::fs::read("/proc/sys/kernel/yama/ptrace_scope").as_deref() {
        Ok(b"2\n") => rustix::thread::capabilities(None)
            .is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_PTRACE)),
        Ok(b"3\n") => false,
        _ => true,
    };
    match () {
        () if !sys::has_seccomp_notification() => {
            Some("this kernel has no seccomp user notification")
        }
        () if std::fs::read_link("/proc/self/exe").is_err() => Some("/proc is not mounted"),
        () if sys::is_filtered() && is_taken() => Some(
            "a process can have only one seccomp supervisor, and this one has one already, as it does inside another sandbox or under WSL2's mirrored networking",
        ),
        () if !may_trace() => Some("kernel.yama.ptrace_scope is above 1"),
        () => None,
    }
}

/// Whether a supervisor could take a call's socket. Docker's default profile withholds the system call.
pub(crate) fn can_act_on_sockets() -> bool {
    let own = pidfd_open(rustix::process::getpid(), PidfdFlags::empty());
    own.and_then(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())).is_ok()
}

/// Walls that are ready for a worker to enter.
pub(crate) struct Confinement {
    ruleset: OwnedFd,
    /// A filter that judges signals, which the keeper must stay outside of to end a call.
    worker_filter: Option<filter::Filter>,
}

impl Confinement {
    /// The Landlock rules for calls, bound to the files that the walls' paths name now.
    pub fn ruleset(walls: &Walls) -> io::Result<OwnedFd> {
        ruleset::for_calls(walls)
    }

    /// Gives up this process's privileges for good. The descriptor, if any, is for a [`Supervisor`].
    pub fn prepare(walls: &Walls, ruleset: OwnedFd) -> io::Result<(Self, Option<OwnedFd>)> {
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
