//! The authority that a process asks before it starts a command.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::StartError;
use crate::Exit;

/// A call's way back to the runtime. It lives in memory that forks inherit, so nothing that a
/// script does to its environment or its descriptors removes it.
pub trait Gate: Send + Sync + std::fmt::Debug {
    /// The host programs that may run.
    fn host_programs(&self) -> &HostPrograms;

    /// Judges a command that goes by each of `names`. The error is the reason for a refusal.
    /// `dir` is where it will run, if not in the working directory.
    fn permit(&self, names: &[&str], args: &[OsString], dir: Option<&Path>) -> Result<(), String>;

    /// Whether `name` is a tool that runs in the server.
    fn provides(&self, name: &str) -> bool;

    /// Runs such a tool on this process's streams.
    fn run_provided(&self, name: &str, args: &[OsString]) -> Exit;

    /// Hears a built-in tool's complaint that it may not use a file, wherever its stderr leads.
    fn denied(&self, _message: &[u8]) {}

    /// Hears that a host program is about to start, whose complaints only its output will show.
    fn starting_program(&self) {}

    /// Hears that this process is about to exit, with all its output written.
    fn exiting(&self, exit: Exit);

    /// The descriptor that the gate speaks through, which a fork must keep.
    fn descriptor(&self) -> RawFd;
}

/// Which of the host's programs may run under a [`Gate`].
#[derive(Debug, Default)]
pub struct HostPrograms {
    /// Programs allowed by name, each with its file. Each wins its name from a
    /// built-in tool.
    pub named: Vec<(String, PathBuf)>,
    /// Whether every program that the walls let a call read is allowed.
    pub all: bool,
    /// The server's `PATH`, links resolved.
    pub path: Vec<PathBuf>,
    /// The folders that a call works in.
    pub roots: Vec<PathBuf>,
}

impl HostPrograms {
    /// The file of the program that was allowed by this name.
    pub fn file(&self, name: &str) -> Option<&Path> {
        self.named.iter().find(|(named, _)| named == name).map(|(_, file)| file.as_path())
    }

    pub(super) fn is_in_root(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| real.starts_with(root))
    }

    /// The one of `names` that is on `path`, and that would [include](Self::includes) `file` if it were allowed.
    pub(super) fn name_on_path(&self, file: &Path, names: Vec<String>) -> Option<String> {
        let real = file.canonicalize().ok().filter(|real| !self.is_in_root(real))?;
        let leads_there = |file: PathBuf| file.canonicalize().is_ok_and(|it| it == real);
        names.into_iter().find(|name| {
            let found = self.path.iter().map(|dir| dir.join(name)).find(|it| it.is_file());
            found.is_some_and(|found| leads_there(found) || leads_there(real.with_file_name(name)))
        })
    }

    /// Whether `file` leads to a named program, or to another installation of one that a call
    /// cannot have made, as a virtual environment's `python` does. Its own name proves nothing.
    pub(super) fn includes(&self, file: &Path) -> bool {
        let Ok(real) = file.canonicalize() else { return false };
        let is_installed_as = |name: &str| {
            !self.is_in_root(&real)
                && real.with_file_name(name).canonicalize().is_ok_and(|it| it == real)
        };
        self.named.iter().any(|(name, file)| {
            file.canonicalize().is_ok_and(|file| file == real) || is_installed_as(name)
        })
    }
}

static GATE: OnceLock<&dyn Gate> = OnceLock::new();

/// Puts this process and its forks under `gate`, for good.
pub fn install_gate(gate: &'static dyn Gate) {
    GATE.get_or_init(|| gate);
}

/// The gate that this process is under. On the plain command line there is none.
pub fn gate() -> Option<&'static dyn Gate> {
    GATE.get().copied()
}

/// Judges a shell builtin as the tool that has its name, if there is one.
pub fn permit_builtin(name: &str, args: impl FnOnce() -> Vec<OsString>) -> Result<(), StartError> {
    match gate().filter(|_| crate::installed().get(name).is_some()) {
        Some(gate) => gate.permit(&[name], &args(), None).map_err(StartError::Refused),
        None => Ok(()),
    }
}
