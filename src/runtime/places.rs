//! Where a configuration's paths and programs really are on this machine.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_tool::start::is_executable;
use agentbox_tool::text::{cause, shell_quote};

use crate::exec::Hosts;
use crate::private_dir::PrivateDir;
use crate::sandbox::{self, Walls};
use crate::{Config, Error};

pub(crate) struct Places {
    /// With links resolved, as is every path here.
    pub roots: Vec<PathBuf>,
    /// The directory that each root was when the walls were made.
    root_identities: Vec<Option<(u64, u64)>>,
    pub default_dir: PathBuf,
    /// `None` with no sandbox.
    pub walls: Option<Walls>,
    pub hosts: Hosts,
    /// The `PATH` that calls get.
    pub search_path: OsString,
}

impl Places {
    pub(super) fn new(
        config: &Config,
        private: &PrivateDir,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let roots = roots(config)?;
        let search_path =
            config.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        let search_path = search_path.unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let own = [private.home(), private.tmp()];
        let mut hosts =
            Hosts { roots: roots.iter().chain(&own).map(Into::into).collect(), ..Hosts::default() };
        let dirs = std::env::split_paths(&search_path).filter(|dir| dir.is_absolute());
        hosts.path = dirs.filter_map(|dir| dir.canonicalize().ok()).map(Into::into).collect();
        let mut places = Self {
            root_identities: roots.iter().map(|root| identity(root)).collect(),
            default_dir: roots.first().unwrap_or(&own[0]).clone(),
            roots,
            walls: None,
            hosts,
            search_path,
        };
        for program in &config.host_programs {
            places.allow_program(program, warnings);
        }
        if config.sandbox.enabled {
            places.walls = Some(places.build_walls(config, private, warnings)?);
        }
        Ok(places)
    }

    fn allow_program(&mut self, program: &str, warnings: &mut Vec<String>) {
        if program == "*" {
            self.hosts.all = true;
            return;
        }
        let file =
            if program.contains('/') { Some(program.into()) } else { self.find_on_path(program) };
        match (file.filter(|file| is_executable(file)).and_then(|file| std::path::absolute(file).ok()), Path::new(program).file_name()) {
            (Some(file), Some(name)) => self.hosts.named.push((name.to_string_lossy().into_owned(), file.into())),
            _ => warnings.push(format!("the host program '{program}' was not found; check the name and PATH, or give its path")),
        }
    }

    fn build_walls(
        &self,
        config: &Config,
        private: &PrivateDir,
        warnings: &mut Vec<String>,
    ) -> Result<Walls, Error> {
        let abi = sandbox::abi().map_err(|why| {
            Error::new(format!(
                "calls cannot be confined: {why}; --no-sandbox runs them unconfined"
            ))
        })?;
        let (mut writable, mut readable) =
            (vec![private.home(), private.tmp()], vec![private.output()]);
        if config.sandbox.read_only { &mut readable } else { &mut writable }
            .extend(self.roots.iter().cloned());
        for path in &config.sandbox.read {
            match path.canonicalize() {
                Ok(real) => readable.push(real),
                Err(error) => warnings.push(format!(
                    "cannot make {} readable: {}",
                    shell_quote(path),
                    cause(&error)
                )),
            }
        }
        let programs = self.hosts.named.iter().map(|(_, file)| Path::new(file));
        readable.extend(
            programs
                .filter(|file| !has_link_in(&writable, file))
                .filter_map(|file| file.canonicalize().ok()),
        );
        let mut granted = config.sandbox.roots.iter().chain(&config.sandbox.read);
        if let Some(path) = granted.find(|path| has_link_in(&writable, path)) {
            let advice = "a call could point it anywhere, so give the real path";
            return Err(Error::new(format!(
                "{} leads through a link inside a root: {advice}",
                shell_quote(path)
            )));
        }
        let words = |paths: Vec<PathBuf>| paths.into_iter().map(Into::into).collect();
        let programs = self.hosts.all || !self.hosts.named.is_empty();
        Ok(Walls {
            writable: words(writable),
            readable: words(readable),
            streams: Vec::new(),
            network: config.sandbox.network,
            programs,
            abi,
        })
    }

    /// The host's program of this name, on the calls' `PATH`.
    pub fn find_on_path(&self, name: &str) -> Option<PathBuf> {
        self.hosts.path.iter().map(|dir| Path::new(dir).join(name)).find(|file| is_executable(file))
    }

    /// The names of the host programs that may run.
    pub fn host_names(&self) -> Vec<String> {
        let on_path = self
            .hosts
            .path
            .iter()
            .filter(|_| self.hosts.all)
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        let on_path = on_path
            .filter(|entry| is_executable(&entry.path()))
            .filter_map(|entry| entry.file_name().into_string().ok());
        self.hosts.named.iter().map(|(name, _)| name.clone()).chain(on_path).collect()
    }

    /// The installation that a host program is part of, if calls cannot read the program's folder.
    pub fn unreadable_installation(&self, file: &Path) -> Option<PathBuf> {
        let real = file.canonicalize().ok()?;
        let folder = real
            .parent()
            .filter(|folder| self.walls.as_ref().is_some_and(|walls| !walls.can_read(folder)))?;
        let is_narrow = |above: &&Path| {
            above.parent().is_some() && std::env::home_dir().is_none_or(|home| home != *above)
        };
        Some(folder.parent().filter(is_narrow).unwrap_or(folder).to_owned())
    }

    pub fn is_named_host(&self, name: &str) -> bool {
        self.hosts.named.iter().any(|(named, _)| named == name)
    }

    /// Whether `path`, or a link on the way to it, lies in a root.
    pub fn is_in_root(&self, path: &Path) -> bool {
        let real = path.ancestors().find_map(|part| part.canonicalize().ok());
        real.is_some_and(|real| self.roots.iter().any(|root| real.starts_with(root)))
            || has_link_in(&self.roots, path)
    }

    /// The directory that a call asked for, or why it cannot have it.
    pub(super) fn working_dir(&self, asked: Option<&Path>) -> Result<PathBuf, String> {
        let Some(asked) = asked else { return Ok(self.default_dir.clone()) };
        let failure = |why: &str| format!("cannot use {} as `dir`: {why}", shell_quote(asked));
        let real =
            self.default_dir.join(asked).canonicalize().map_err(|error| failure(&cause(&error)))?;
        if self.walls.as_ref().is_some_and(|walls| !walls.can_read(&real)) {
            let advice = "starting agentbox with `--root DIR` adds one";
            return Err(failure(&format!(
                "it is outside the sandbox (roots: {}); {advice}",
                self.roots_text()
            )));
        }
        if real.is_dir() { Ok(real) } else { Err(failure("Not a directory")) }
    }

    /// A root that is gone, or is another directory now. The kernel's walls hold to the old one.
    pub fn lost_root(&self) -> Option<&Path> {
        let mut roots = self.roots.iter().zip(&self.root_identities);
        roots.find(|(root, old)| identity(root) != **old).map(|(root, _)| root.as_path())
    }

    pub fn roots_text(&self) -> String {
        let roots: Vec<_> = self.roots.iter().map(agentbox_tool::text::shell_word).collect();
        if roots.is_empty() { "none".into() } else { roots.join(", ") }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Whether the way to `path` follows a symbolic link that lies under one of `folders`.
fn has_link_in(folders: &[PathBuf], path: &Path) -> bool {
    const MOST_LINKS: usize = 40;
    let mut ways: Vec<PathBuf> = std::path::absolute(path).into_iter().collect();
    for _ in 0..MOST_LINKS {
        let Some(way) = ways.pop() else { return false };
        for link in
            way.ancestors().map(|part| part.components().as_path()).filter(|part| part.is_symlink())
        {
            let Some(parent) = link.parent().and_then(|parent| parent.canonicalize().ok()) else {
                continue;
            };
            if folders.iter().any(|folder| parent.starts_with(folder)) {
                return true;
            }
            ways.extend(link.read_link().map(|target| parent.join(target)));
        }
    }
    true
}

fn roots(config: &Config) -> Result<Vec<PathBuf>, Error> {
    if config.sandbox.roots.is_empty() {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let here = std::env::current_dir().ok();
        return Ok(here
            .filter(|here| here != Path::new("/") && Some(here) != home.as_ref())
            .into_iter()
            .collect());
    }
    let resolve = |root: &PathBuf| {
        root.join(".").canonicalize().map_err(|error| {
            Error::io(format!("cannot use {} as a root", shell_quote(root)), &error)
        })
    };
    config.sandbox.roots.iter().map(resolve).collect()
}
