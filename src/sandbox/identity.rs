//! Notices when a path in the walls has come to name another file.
//!
//! Landlock binds a rule to the file, not to its name. So after an editor saves by renaming, or a
//! folder is removed and made again, the rules must be built anew.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The system's files and the toolchains seldom change, and are too many to look at for each call.
const INSTALLED_INTERVAL: Duration = Duration::from_secs(1);

/// The file that each path named when it was first watched.
pub(crate) struct Identities {
    watched: Vec<Watched>,
    installed: Vec<Watched>,
    installed_checked: Instant,
    have_changed: bool,
}

struct Watched(PathBuf, Option<(u64, u64)>);

impl Identities {
    pub fn new<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        let mut paths: Vec<_> = paths.collect();
        paths.sort_unstable();
        paths.dedup();
        Self {
            watched: paths.into_iter().map(Watched::new).collect(),
            installed: Vec::new(),
            installed_checked: Instant::now(),
            have_changed: false,
        }
    }

    /// Adds paths that are looked at only now and then.
    pub fn watch_installed<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        self.installed.extend(paths.map(Watched::new));
    }

    /// Looks at the paths again. `true` means that one has changed, or that it was time to look at all.
    pub fn check(&mut self) -> bool {
        let is_due = self.installed_checked.elapsed() >= INSTALLED_INTERVAL;
        if is_due {
            self.installed_checked = Instant::now();
        }
        let mut watched = self.watched.iter().chain(self.installed.iter().take_while(|_| is_due));
        self.have_changed |= watched.any(|Watched(path, first)| identity(path) != *first);
        self.have_changed || is_due
    }

    /// Whether any check has found a path that names another file.
    pub fn have_changed(&self) -> bool {
        self.have_changed
    }
}

impl Watched {
    fn new(path: &Path) -> Self {
        Self(path.to_owned(), identity(path))
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    rustix::fs::stat(path).ok().map(|file| (file.st_dev, file.st_ino))
}
