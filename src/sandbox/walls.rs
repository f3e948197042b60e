//! The one list of what may be done to each path. The kernel's rules and every check derive from it.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::linux::Belongings;
use super::place::lies_in;
use super::system::{resolved_system_grants, system_grants};

/// What a call may do at a path, and under it. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Access {
    None,
    /// The names in a folder can be listed.
    List,
    Read,
    /// The content can be written, but nothing else about the file.
    Stream,
    /// The private home and temporary folder.
    Scratch,
    /// A writable root. Where there is a supervisor, only it changes one.
    Root,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Walls {
    /// Besides what programs need of the system. The paths have no links in them.
    grants: Vec<(OsString, Access)>,
    /// Those of the grants that belong to toolchains, and so are seldom replaced.
    #[serde(skip)]
    pub installed: Vec<PathBuf>,
    pub network: bool,
    /// Whether calls can listen on localhost.
    pub loopback: bool,
    /// Whether anything can be reached through the proxy, or by an address that the observer allows.
    pub has_proxy: bool,
    /// Whether the supervisor can act on a call's sockets. If not, there is only `network`.
    pub has_sockets: bool,
    /// The private folder that stands in for `/dev/shm`.
    pub shared_memory: Option<OsString>,
    #[serde(skip)]
    pub belongings: Arc<Belongings>,
    /// Whether `exec` is allowed at all.
    pub programs: bool,
    /// Without one, the kernel's own rules are all that holds.
    pub is_supervised: bool,
    /// A folder that the supervisor's observers write, and calls cannot.
    pub store: Option<OsString>,
    /// The Landlock version to rely on.
    pub abi: u8,
}

impl Walls {
    pub fn new(abi: u8) -> Self {
        Self {
            grants: Vec::new(),
            installed: Vec::new(),
            network: false,
            loopback: false,
            has_proxy: false,
            has_sockets: false,
            shared_memory: None,
            belongings: Arc::default(),
            programs: false,
            is_supervised: true,
            store: None,
            abi,
        }
    }

    /// `real` has no links in it.
    pub fn grant(&mut self, real: impl Into<PathBuf>, access: Access) {
        self.grants.push((real.into().into(), access));
    }

    pub fn grants(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.grants.iter().map(|(path, access)| (Path::new(path), *access))
    }

    /// The paths that a user or a cleaner may replace at any time.
    pub fn changeable_paths(&self) -> impl Iterator<Item = &Path> {
        let granted = self.grants().map(|(path, _)| path);
        let granted = granted
            .filter(|path| !self.installed.iter().any(|it| it.as_os_str() == path.as_os_str()));
        granted.chain(self.store.as_deref().map(Path::new))
    }

    /// The paths that an installation or an administrator may replace.
    pub fn installed_paths(&self) -> impl Iterator<Item = &Path> {
        let settings =
            system_grants().map(|(path, _)| path).filter(|path| path.starts_with("/etc"));
        settings.chain(self.installed.iter().map(PathBuf::as_path))
    }

    /// Lets a call open `/dev/stdin` and its kin when they lead to this process's terminal or files.
    pub fn admit_own_streams(&mut self) {
        for fd in [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()] {
            let link = PathBuf::from(format!("/proc/self/fd/{}", fd.as_raw_fd()));
            let is_read_only = rustix::fs::fcntl_getfl(fd)
                .is_ok_and(|flags| flags & OFlags::ACCMODE == OFlags::RDONLY);
            if let Some(real) = link.canonicalize().ok().filter(|real| !real.is_dir()) {
                self.grant(real, if is_read_only { Access::Read } else { Access::Stream });
            }
        }
    }

    /// What a call may do to what is at `real`, a path with no links in it.
    pub fn access(&self, real: &Path) -> Access {
        let under = |(path, access): (&Path, Access)| lies_in(real, path).then_some(access);
        let system = || {
            resolved_system_grants()
                .iter()
                .filter_map(|(path, access)| under((path, *access)))
                .max()
        };
        let granted = self.grants().filter_map(under).max();
        granted
            .filter(|&it| it >= Access::Stream)
            .or_else(|| granted.max(system()))
            .unwrap_or(Access::None)
    }

    /// Whether `real` is among what every call can read of the system.
    pub fn is_systems(real: &Path) -> bool {
        resolved_system_grants().iter().any(|(path, _)| real.starts_with(path))
    }

    /// The roots that can be written.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.grants()
            .filter(|(_, access)| *access == Access::Root)
            .map(|(path, _)| path.to_owned())
            .collect()
    }

    /// Whether calls can make TCP sockets whose every use the supervisor judges.
    pub fn has_judged_tcp(&self) -> bool {
        self.has_sockets && !self.network && (self.loopback || self.has_proxy)
    }

    /// Whether the supervisor provides terminals and shared memory.
    pub fn serves_programs(&self) -> bool {
        self.programs && self.is_supervised
    }

    /// Whether these let through all that `other` do.
    pub fn includes(&self, other: &Self) -> bool {
        other.grants().all(|(path, access)| self.access(path) >= access)
            && self.network >= other.network
            && (self.network
                || (self.loopback >= other.loopback && self.has_proxy >= other.has_proxy))
            && self.programs >= other.programs
            && self.is_supervised <= other.is_supervised
            && self.store.as_ref().is_none_or(|ours| Some(ours) == other.store.as_ref())
    }

    pub fn can_write(&self, real: &Path) -> bool {
        self.access(real) >= Access::Scratch
    }

    pub fn can_read(&self, real: &Path) -> bool {
        self.access(real) >= Access::Read
    }
}
