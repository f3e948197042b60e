//! The one way in which discovery looks at the user's files, and notes what it finds.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::{Discovery, Grant, caches_folder};
use crate::config::state_dir;
use crate::sandbox::{Access, Place, Walls};

/// No toolchain is, or holds, one of these.
const BROAD: [&str; 8] =
    ["/etc", "/home", "/root", "/tmp", "/var/tmp", "/run", "/usr/local", "/opt"];
const BROAD_IN_HOME: [&str; 8] =
    [".config", ".cache", ".local/share", ".local/state", ".ssh", ".gnupg", ".aws", ".cargo"];

pub(super) struct Survey<'a> {
    pub roots: &'a [PathBuf],
    writable: Vec<PathBuf>,
    /// The user's, as `$HOME` spells it.
    pub home: PathBuf,
    /// What the configuration makes readable.
    read: Vec<PathBuf>,
    broad: Vec<PathBuf>,
    /// Paths that have no link in them and lie nowhere writable. Most ways start alike.
    plain: RefCell<HashSet<OsString>>,
    /// The calls' `$HOME`.
    pub private_home: PathBuf,
    pub found: Discovery,
}

/// The server's own variable, unless it is empty.
pub(super) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// What `folder` holds, in order.
pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The content of a regular file, at a path with no links in it. It never waits, as for a FIFO.
pub(super) fn read_exactly(real: &Path) -> Option<Vec<u8>> {
    const MOST_BYTES: u64 = 64 << 20;
    let place = Place::reach(real, Mode::empty()).ok()?;
    place.existing().ok().filter(|it| it.kind().is_file())?;
    let file = place.open(OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty()).ok()?;
    let mut content = Vec::new();
    std::fs::File::from(file).take(MOST_BYTES).read_to_end(&mut content).ok().map(|_| content)
}

impl<'a> Survey<'a> {
    pub fn new(
        roots: &'a [PathBuf],
        read: &[PathBuf],
        writable: Vec<PathBuf>,
        private_home: PathBuf,
    ) -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let home = home.unwrap_or_else(|| "/nonexistent".into());
        let real_home = home.canonicalize().unwrap_or_else(|_| home.clone());
        let in_home = BROAD_IN_HOME.iter().map(|name| real_home.join(name));
        let broad = BROAD.iter().map(PathBuf::from).chain(in_home).collect();
        Self {
            read: read.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            roots,
            writable,
            home,
            broad,
            plain: RefCell::default(),
            private_home,
            found: Discovery::default(),
        }
    }

    pub fn add_writable(&mut self, folders: Vec<PathBuf>) {
        self.writable.extend(folders);
        self.plain.take();
    }

    fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    /// Whether the configuration itself lets calls reach `real`.
    pub fn is_given(&self, real: &Path) -> bool {
        self.is_writable(real) || self.read.iter().any(|path| real.starts_with(path))
    }

    /// Where an absolute path leads, unless it is absent or any step lies where a call can write.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        const MOST_LINKS: usize = 40;
        let mut way = path.is_absolute().then(|| path.to_owned())?;
        'links: for _ in 0..MOST_LINKS {
            let (mut real, mut parts) = (PathBuf::new(), way.components());
            while let Some(part) = parts.next() {
                if part == Component::ParentDir {
                    real.pop();
                    continue;
                }
                real.push(part);
                if self.plain.borrow().contains(real.as_os_str()) {
                    continue;
                }
                if self.is_writable(&real) {
                    return None;
                }
                match real.read_link() {
                    Ok(target) => {
                        way = real.with_file_name("").join(target).join(parts.as_path());
                        continue 'links;
                    }
                    Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                        self.plain.borrow_mut().insert(real.clone().into());
                    }
                    Err(_) => return None,
                }
            }
            return Some(real);
        }
        None
    }

    /// The path that a variable names, or else the usual one under the user's home.
    pub fn path_from(&self, name: &str, usual: impl AsRef<Path>) -> PathBuf {
        variable(name).map_or_else(|| self.home.join(usual), PathBuf::from)
    }

    /// `path`, with a leading `~` as the user's home.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// The text of one of the user's files.
    pub fn read(&self, path: &Path) -> Option<String> {
        let content = read_exactly(&self.resolve(path)?)?;
        Some(String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').to_owned())
    }

    /// The same for a file that can hold a secret, which no grant above it will then include.
    pub fn read_settings(&mut self, path: &Path) -> Option<String> {
        self.read(path).inspect(|_| self.withhold(path))
    }

    /// Whether `real` holds more of the user's or the machine's than any toolchain does.
    pub fn is_broad(&self, real: &Path) -> bool {
        self.broad.iter().any(|it| it.starts_with(real)) || real.parent() == Some("/home".as_ref())
    }

    /// Whether calls can read `real` already.
    pub fn is_granted(&self, real: &Path) -> bool {
        let Discovery { grants, withheld, .. } = &self.found;
        let covers = |grant: &Path| {
            let cuts_off = |it: &PathBuf| real.starts_with(it) && !grant.starts_with(it);
            real.starts_with(grant) && !withheld.iter().any(cuts_off)
        };
        grants.iter().any(|it| covers(&it.path)) || Walls::is_systems(real)
    }

    /// Makes what is at `path` readable, and says where that is.
    pub fn grant(&mut self, path: &Path, reason: &str) -> Option<PathBuf> {
        let real = self.resolve(path).filter(|real| !self.is_broad(real))?;
        if !self.is_granted(&real) {
            self.found.grants.retain(|it| it.access != Access::Read || !it.path.starts_with(&real));
            self.add_grant(real.clone(), Access::Read, reason);
        }
        Some(real)
    }

    pub fn add_grant(&mut self, path: PathBuf, access: Access, reason: &str) {
        self.found.grants.push(Grant { path, access, reason: reason.into() });
    }

    /// Leaves what is at `path` out of any grant above it.
    pub fn withhold(&mut self, path: &Path) {
        if path.exists() {
            self.found.withheld.extend(self.resolve(path).or_else(|| path.canonicalize().ok()));
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.found.variables.insert(name.into(), value.into());
    }

    /// Gives calls each of these variables that the server has.
    pub fn pass(&mut self, names: &str) {
        for name in names.split_whitespace() {
            variable(name).into_iter().for_each(|value| self.set(name, value));
        }
    }

    /// Gives calls a file, in their home unless the path is absolute.
    pub fn put(&mut self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) {
        self.found.files.insert(self.private_home.join(path), content.into());
    }

    /// `own` is agentbox's files, which stay out of reach wherever they lie.
    pub fn finish<'p>(mut self, own: impl Iterator<Item = &'p PathBuf>) -> Discovery {
        let own = own.cloned().chain(state_dir()).chain(caches_folder());
        own.for_each(|path| self.withhold(&path));
        let Discovery { grants, withheld, .. } = &mut self.found;
        withheld.retain(|path| {
            let mut readable = grants.iter().filter(|it| it.access == Access::Read);
            readable.any(|it| path.starts_with(&it.path) && *path != it.path)
        });
        withheld.sort();
        withheld.dedup();
        self.found
    }
}
