//! Where a configuration's paths and programs really are on this machine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use agentbox_tool::start::is_executable;
use agentbox_tool::text::{cause, shell_quote};

use super::discovery::{Discovery, caches_folder};
use crate::base::{Error, ErrorKind, PrivateDir};
use crate::config::Config;
use crate::sandbox::{Access, Walls, landlock_version, supervision_obstacle};
use crate::worker::Hosts;

/// What is given up with the supervisor.
pub(crate) const UNSUPERVISED: &str = "Changes are not recorded and cannot be undone, no path is protected, and a file with a hard link \
    elsewhere changes there too. Calls can change the mode, times and attributes of the user's outside files, watch outside folders, \
    and renice the user's other processes, or before Linux 6.12 signal them. Before Linux 6.2 they can empty outside files.";

pub(crate) struct Places {
    /// With links resolved, as is every path here.
    pub roots: Vec<PathBuf>,
    /// What else is written as a root is, even where the roots are only read.
    pub further: Vec<PathBuf>,
    pub default_dir: PathBuf,
    /// `None` with no sandbox.
    pub walls: Option<Walls>,
    pub hosts: Hosts,
    /// The `PATH` that calls get.
    pub search_path: OsString,
    real_search_path: OnceLock<Vec<PathBuf>>,
    pub discovery: Discovery,
    /// What the configuration lets calls write, or did earlier in this server's life.
    ever_writable: Vec<PathBuf>,
}

impl Places {
    pub(super) fn new(
        config: &Config,
        first_dir: Option<&Path>,
        private: &PrivateDir,
        old: Option<&Self>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let roots = roots(config, first_dir)?;
        let further = config.sandbox.write.iter().map(|path| {
            first_dir.unwrap_or(Path::new("")).join(path).canonicalize().map_err(|error| {
                Error::io(format!("cannot make {} writable", shell_quote(path)), &error)
            })
        });
        let mut further: Vec<_> = further.collect::<Result<_, _>>()?;
        let search_path =
            config.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        let search_path = search_path.unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let own = [private.home(), private.tmp()];
        // What a call planted stays there when a reload takes its root away.
        let mut ever_writable = old.map_or(own.to_vec(), |old| old.ever_writable.clone());
        ever_writable.extend(roots.iter().filter(|_| !config.sandbox.read_only).cloned());
        ever_writable.extend(further.iter().cloned().chain(caches_folder()));
        ever_writable.sort();
        ever_writable.dedup();
        // A root that is only read now may have been written by an earlier server.
        let untrusted = [&ever_writable[..], &roots].concat();
        let discovery = Discovery::new(config, &roots, &search_path, &untrusted, private);
        further.extend(discovery.git_folders());
        let hosts = Hosts {
            roots: roots.iter().chain(&further).chain(&own).map(Into::into).collect(),
            ..Hosts::default()
        };
        let mut places = Self {
            default_dir: roots.first().unwrap_or(&own[0]).clone(),
            roots,
            further,
            walls: None,
            hosts,
            search_path,
            real_search_path: OnceLock::new(),
            discovery,
            ever_writable,
        };
        for program in &config.host_programs {
            places.allow_program(program, warnings);
        }
        if config.sandbox.enabled {
            places.walls = Some(places.build_walls(config, private, warnings)?);
        }
        Ok(places)
    }

    /// The absolute folders of the search path, with their links resolved.
    pub(super) fn real_search_path(&self) -> &[PathBuf] {
        self.real_search_path.get_or_init(|| {
            let dirs = std::env::split_paths(&self.search_path).filter(|dir| dir.is_absolute());
            dirs.filter_map(|dir| dir.canonicalize().ok()).collect()
        })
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
        let abi = landlock_version().map_err(|why| {
            Error::new(
                ErrorKind::Unsupported,
                format_args!("calls cannot be confined: {why}; --no-sandbox runs them unconfined"),
            )
        })?;
        if let Some(why) = config.sandbox.supervised.then(supervision_obstacle).flatten() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format_args!(
                    "calls cannot be supervised: {why}. Either remove that cause (under WSL2, set networkingMode=nat in .wslconfig), or start \
                 agentbox with --unsupervised, which keeps the walls but has no undo and no protected paths; --no-sandbox gives up the walls too"
                ),
            ));
        }
        let (mut writable, mut readable) =
            (vec![private.home(), private.tmp()], vec![private.output()]);
        if config.sandbox.read_only { &mut readable } else { &mut writable }
            .extend(self.roots.iter().cloned());
        writable.extend(self.further.iter().cloned());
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
        let mut granted =
            config.sandbox.roots.iter().chain(&config.sandbox.read).chain(&config.sandbox.write);
        let changeable: Vec<_> = writable.iter().cloned().chain(caches_folder()).collect();
        if let Some(path) = granted.find(|path| has_link_in(&changeable, path)) {
            let advice = "a call could point it anywhere, so give the real path";
            return Err(Error::invalid(format!(
                "{} leads through a link inside a root: {advice}",
                shell_quote(path)
            )));
        }
        let mut walls = Walls::new(abi);
        readable.into_iter().for_each(|path| walls.grant(path, Access::Read));
        for path in writable {
            let access = match path.metadata() {
                _ if !self.recorded().contains(&path) => Access::Scratch,
                // A device or a FIFO has no content to record.
                Ok(file) if !file.is_dir() && !file.is_file() => Access::Stream,
                _ => Access::Root,
            };
            walls.grant(path, access);
        }
        for (path, access) in self.discovery.rules() {
            if access <= Access::Read && walls.grants().all(|(other, _)| other != path) {
                walls.installed.push(path.clone());
            }
            walls.grant(path, access);
        }
        walls.is_supervised = config.sandbox.supervised;
        walls.network = config.sandbox.network;
        walls.programs = self.hosts.all || !self.hosts.named.is_empty();
        Ok(walls)
    }

    /// All that calls can write, or could under the earlier configurations of this server.
    pub(super) fn exposed(&self) -> Vec<PathBuf> {
        [&self.ever_writable[..], &self.further].concat()
    }

    /// The places whose changes are recorded and judged.
    pub(super) fn recorded(&self) -> Vec<PathBuf> {
        [&self.roots[..], &self.further].concat()
    }

    /// The host's program of this name, on the calls' `PATH`.
    pub fn find_on_path(&self, name: &str) -> Option<PathBuf> {
        self.real_search_path().iter().map(|dir| dir.join(name)).find(|file| is_executable(file))
    }

    /// The names of the host programs that may run.
    pub fn host_names(&self) -> Vec<String> {
        let on_path = self
            .real_search_path()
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

    /// The directory that a call asked for, or why it cannot have it.
    pub fn working_dir(&self, asked: Option<&Path>) -> Result<PathBuf, String> {
        let Some(asked) = asked else { return Ok(self.default_dir.clone()) };
        let failure = |why: &str| format!("cannot use {} as `dir`: {why}", shell_quote(asked));
        let real =
            self.default_dir.join(asked).canonicalize().map_err(|error| failure(&cause(&error)))?;
        if self.walls.as_ref().is_some_and(|walls| !walls.can_read(&real)) {
            let advice = "starting agentbox with `--read DIR` or `--write DIR` adds a place";
            return Err(failure(&format!(
                "it is outside the sandbox (roots: {}); {advice}",
                self.roots_text()
            )));
        }
        if real.is_dir() { Ok(real) } else { Err(failure("Not a directory")) }
    }

    /// A path as a person would type it: from the first root, or absolute.
    pub fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        let inside = self.roots.first().and_then(|root| path.strip_prefix(root).ok());
        inside.filter(|it| !it.as_os_str().is_empty()).unwrap_or(path)
    }

    /// A root that is gone.
    pub fn lost_root(&self) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| !root.is_dir())
    }

    pub fn roots_text(&self) -> String {
        let roots: Vec<_> = self.roots.iter().map(agentbox_tool::text::shell_word).collect();
        if roots.is_empty() { "none".into() } else { roots.join(", ") }
    }
}

/// Whether `path`, or a link on the way to it, lies under one of `folders`. It need not exist.
pub(super) fn leads_into(folders: &[PathBuf], path: &Path) -> bool {
    let is_inside = |real: PathBuf| folders.iter().any(|folder| real.starts_with(folder));
    // A way that passes through a folder and leaves it by `..` can be turned aside there.
    let mut parts = path.ancestors().filter_map(|part| part.canonicalize().ok());
    let dangles_into = |link: &Path| {
        let target = link.read_link().ok().filter(|_| !link.exists());
        target.is_some_and(|target| {
            let target = link.with_file_name("").join(target);
            target.ancestors().find_map(|part| part.canonicalize().ok()).is_some_and(is_inside)
        })
    };
    let is_below = |real: PathBuf| real.parent().is_some_and(|above| is_inside(above.into()));
    parts.next().is_some_and(is_inside)
        || parts.any(is_below)
        || path.ancestors().any(dangles_into)
        || has_link_in(folders, path)
}

/// Where `path` is, or would be made.
pub(crate) fn real_place(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|above| {
        let rest = path.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.iter().chain(rest).collect())
    })
}

/// Whether the way to `path` follows a symbolic link that lies under one of `folders`.
pub(super) fn has_link_in(folders: &[PathBuf], path: &Path) -> bool {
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

/// `first_dir` is the path that agentbox was started in, whatever directory is there now.
fn roots(config: &Config, first_dir: Option<&Path>) -> Result<Vec<PathBuf>, Error> {
    let resolve = |root: &Path| {
        let full = first_dir.unwrap_or(Path::new("")).join(root);
        full.join(".").canonicalize().map_err(|error| {
            Error::io(format!("cannot use {} as a root", shell_quote(root)), &error)
        })
    };
    if config.sandbox.roots.is_empty() {
        let here = resolve(first_dir.unwrap_or(Path::new(".")))?;
        return Ok(if holds_a_home(&here) { Vec::new() } else { vec![here] });
    }
    config.sandbox.roots.iter().map(|root| resolve(root)).collect()
}

/// Whether `folder` is `/`, or is or holds this user's home or a person's under `/home`.
pub(crate) fn holds_a_home(folder: &Path) -> bool {
    let own_id = rustix::process::geteuid().as_raw().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let homes = accounts.lines().filter_map(|account| {
        let fields: Vec<_> = account.split(':').collect();
        let (id, home) = (*fields.get(2)?, *fields.get(5)?);
        (id == own_id || home.starts_with("/home/")).then(|| PathBuf::from(home))
    });
    let homes = homes.chain(std::env::home_dir()).chain(["/".into(), "/home".into()]);
    homes.filter_map(|home| home.canonicalize().ok()).any(|home| home.starts_with(folder))
}
