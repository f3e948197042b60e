//! How a hook or a bridged server is started, so that no call can choose what it runs.
//!
//! They run outside the sandbox. So they start in no folder that a call can write, and inherit no
//! variable that leads to one: not `PATH`, and not `PYTHONPATH`, `BASH_ENV` or any other.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::places::leads_into;
use crate::config::{ServerEntry, state_dir};
use crate::exec::guarded_command;

/// What calls can write, or could earlier in this server's life.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exposure {
    pub writable: Vec<PathBuf>,
    /// A folder to start in where the user's own state folder cannot be used.
    pub spare_dir: PathBuf,
}

/// The working directory and the inherited variables of one outside program.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    pub dir: PathBuf,
    pub environment: BTreeMap<OsString, OsString>,
}

impl Exposure {
    pub fn includes(&self, path: &Path) -> bool {
        leads_into(&self.writable, path)
    }

    /// For a program that the user did not give a folder. It starts in `usual`, or in this
    /// process's own, unless calls can write that.
    pub fn launch(&self, usual: Option<&Path>) -> Launch {
        let usual = usual.map(Path::to_owned).or_else(|| std::env::current_dir().ok());
        self.launch_in(usual.filter(|dir| !self.includes(dir)).unwrap_or_else(|| self.empty_dir()))
    }

    pub fn for_server(&self, server: &ServerEntry) -> Launch {
        match &server.dir {
            Some(named) if !server.has_default_dir => self.launch_in(named.clone()),
            usual => self.launch(usual.as_deref()),
        }
    }

    fn launch_in(&self, dir: PathBuf) -> Launch {
        let cleaned = std::env::vars_os().filter_map(|(name, value)| {
            let value = self.clean(&name, value, &dir)?;
            Some((name, value))
        });
        Launch { environment: cleaned.collect(), dir }
    }

    /// Not `/` or the home folder, which a server that is given `.` would then serve. And not under
    /// `/tmp` for choice, since `npx` looks for programs in every folder above its own.
    fn empty_dir(&self) -> PathBuf {
        let own = state_dir().map(|state| state.join("start"));
        let make = |dir: &PathBuf| {
            !self.includes(dir)
                && std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).is_ok()
        };
        own.filter(make).unwrap_or_else(|| self.spare_dir.clone())
    }

    /// The value without the entries that lead to a writable place, or `None` if nothing is left.
    fn clean(&self, name: &OsStr, value: OsString, dir: &Path) -> Option<OsString> {
        if name == "HOME" {
            return Some(value);
        }
        let is_search_list =
            [&b"PATH"[..], b"LIB"].iter().any(|end| name.as_bytes().ends_with(end));
        let is_exposed = |entry: &[u8]| {
            // A path can also follow an option, as in `--require /a` and `-I/a`.
            let words = entry.split(|byte| b" =,;\"'".contains(byte));
            let paths = words.filter_map(|word| match word {
                [b'-', _, path @ ..] | path if path.starts_with(b"/") => Some(path),
                _ => None,
            });
            let whole = (is_search_list || entry.starts_with(b"/")).then_some(entry);
            paths.chain(whole).any(|path| self.includes(&dir.join(OsStr::from_bytes(path))))
        };
        let entries: Vec<_> = value.as_bytes().split(|&byte| byte == b':').collect();
        let kept: Vec<_> = entries.iter().copied().filter(|entry| !is_exposed(entry)).collect();
        match kept.len() {
            count if count == entries.len() => Some(value),
            // With no `PATH` at all, bash would look in its working directory.
            0 if name == "PATH" => Some("/usr/bin:/bin".into()),
            0 => None,
            _ => Some(OsStr::from_bytes(&kept.join(&b':')).to_owned()),
        }
    }
}

impl Launch {
    /// A command that starts in the folder, with no variables yet and all three streams piped.
    /// Dropping the child's stdout ends it, and all that it started.
    pub fn command(&self, argv: &[String]) -> tokio::process::Command {
        let mut command = guarded_command(argv);
        command.current_dir(&self.dir).env_clear();
        command
    }

    /// The file that a command word leads to.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(self.dir.join(program));
        }
        self.search_dirs().map(|dir| dir.join(program)).find(|file| file.is_file())
    }

    pub fn search_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let path = self.environment.get(OsStr::new("PATH"));
        let path = path.map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
        std::env::split_paths(path).map(|dir| self.dir.join(dir))
    }
}
