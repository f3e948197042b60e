//! Notices when a path in the walls has come to name another file.
//!
//! Landlock binds a rule to the file, not to its name. So after an editor saves by renaming, or a
//! folder is removed and made again, the rules must be built anew.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::system::system_grants;
use super::walls::Walls;

/// The system's own files seldom change, and are too many to look at for each call.
const SYSTEM_INTERVAL: Duration = Duration::from_secs(1);

/// The file that each path named when it was last looked at.
pub(crate) struct Identities {
    granted: Vec<Watched>,
    system: Vec<Watched>,
    system_checked: Instant,
}

struct Watched(PathBuf, Option<(u64, u64)>);

impl Identities {
    pub fn new(walls: &Walls) -> Self {
        let is_systems = |path: &&Path| path.starts_with("/etc");
        let (system, granted): (Vec<_>, Vec<_>) =
            walls.grants().map(|(path, _)| path).partition(is_systems);
        let granted = granted.into_iter().chain(walls.store.as_deref().map(Path::new));
        let system = system_grants().map(|(path, _)| path).filter(is_systems).chain(system);
        Self {
            granted: granted.map(Watched::new).collect(),
            system: system.map(Watched::new).collect(),
            system_checked: Instant::now(),
        }
    }

    /// Whether any path names another file than when this was last asked.
    pub fn have_changed(&mut self) -> bool {
        let is_due = self.system_checked.elapsed() >= SYSTEM_INTERVAL;
        if is_due {
            self.system_checked = Instant::now();
        }
        let watched = self.granted.iter_mut().chain(self.system.iter_mut().filter(|_| is_due));
        watched.map(Watched::refresh).filter(|&has_changed| has_changed).count() > 0
    }
}

impl Watched {
    fn new(path: &Path) -> Self {
        Self(path.to_owned(), identity(path))
    }

    fn refresh(&mut self) -> bool {
        let now = identity(&self.0);
        std::mem::replace(&mut self.1, now) != now
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
