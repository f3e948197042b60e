//! What a patch would leave in each file, worked out under locks before anything is written.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use agentbox_common::rewrite::{Locked, unified_diff};
use agentbox_tool::{Error, Result};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::parse::{Action, Section};
use super::{about, hunks};

/// Every key is a [`location`], so that two spellings of a path meet.
pub struct Plan<'a> {
    /// The regular files that the patch names.
    pub locked: HashMap<PathBuf, Locked>,
    pub changes: BTreeMap<PathBuf, Change<'a>>,
    pub warnings: Vec<Vec<u8>>,
}

/// What one name holds after the patch.
pub struct Change<'a> {
    /// As the patch spells it.
    pub name: &'a Path,
    /// `None` if it is removed.
    pub content: Option<Vec<u8>>,
    /// The file that it was moved from, whose mode it takes.
    pub origin: Option<PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(sections: &[Section<'a>]) -> Result<Self> {
        let mut plan = Self { locked: lock(sections)?, changes: BTreeMap::new(), warnings: vec![] };
        for section in sections {
            plan.take(section)?;
        }
        Ok(plan)
    }

    fn take(&mut self, section: &Section<'a>) -> Result<()> {
        let name = section.path;
        let failed = |error: io::Error| Error::io(name, &error);
        let place = location(name).map_err(failed)?;
        let removal = Change { name, content: None, origin: None };
        match &section.action {
            Action::Add(content) => self.create(name, content.clone(), None)?,
            Action::Delete if !self.exists(&place) => return Err(failed(Errno::NOENT.into())),
            Action::Delete if place.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
                return Err(failed(Errno::ISDIR.into()));
            }
            Action::Delete => drop(self.changes.insert(place, removal)),
            Action::Update { move_to, hunks } => {
                let file = match self.changes.contains_key(&place) {
                    true => place.clone(),
                    false => fs::canonicalize(&place).map_err(failed)?,
                };
                let mut notes = Vec::new();
                let content = hunks::apply(self.read(&file).map_err(failed)?, hunks, &mut notes)
                    .map_err(|reason| Error::new(about(name, reason)))?;
                self.warnings.extend(notes.iter().map(|note| about(name, note)));
                let origin = self.changes.get(&file).and_then(|change| change.origin.clone());
                match move_to.filter(|&to| location(to).ok().as_ref() != Some(&place)) {
                    Some(to) => {
                        self.create(to, content, origin.or(Some(file)))?;
                        self.changes.insert(place, removal);
                    }
                    None => drop(
                        self.changes.insert(file, Change { name, content: Some(content), origin }),
                    ),
                }
            }
        }
        Ok(())
    }

    fn create(&mut self, name: &'a Path, content: Vec<u8>, origin: Option<PathBuf>) -> Result<()> {
        let place = location(name).map_err(|error| Error::io(name, &error))?;
        if self.exists(&place) {
            let advice = "already exists; update it, or delete it earlier in the patch";
            return Err(Error::new(about(name, advice)));
        }
        self.changes.insert(place, Change { name, content: Some(content), origin });
        Ok(())
    }

    fn exists(&self, place: &Path) -> bool {
        let change = self.changes.get(place);
        change.map_or_else(|| place.symlink_metadata().is_ok(), |change| change.content.is_some())
    }

    fn read(&self, file: &Path) -> io::Result<&[u8]> {
        match (self.changes.get(file), self.locked.get(file)) {
            (Some(change), _) => change.content.as_deref().ok_or(Errno::NOENT.into()),
            (None, Some(locked)) => Ok(locked.content()),
            (None, None) => Err(io::Error::other("not a regular file")),
        }
    }

    /// The whole plan as a unified diff. A move is a removal and an addition.
    pub fn diff(&self) -> Vec<u8> {
        let absent = (Path::new("/dev/null"), &b""[..]);
        let mut out = Vec::new();
        for (place, Change { name, content, .. }) in &self.changes {
            let old = match self.locked.get(place) {
                Some(locked) => (*name, locked.content()),
                None if place.is_symlink() => (*name, absent.1),
                None => absent,
            };
            let new = content.as_deref().map_or(absent, |content| (name, content));
            if old != new {
                out.extend(unified_diff(old, new));
            }
        }
        out
    }
}

/// Locks in one order, so that two patches cannot each wait for the other.
fn lock(sections: &[Section]) -> Result<HashMap<PathBuf, Locked>> {
    // Each file stays open, and so does its replacement. Failing here leaves the usual limit.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let mut files = BTreeMap::new();
    for Section { path, action } in sections {
        let is_read = matches!(action, Action::Update { .. }) || !path.is_symlink();
        if is_read && path.is_file() {
            files.insert(fs::canonicalize(path).map_err(|error| Error::io(path, &error))?, *path);
        }
    }
    let (mut locked, mut inodes) = (HashMap::new(), BTreeSet::new());
    for (file, name) in files {
        let failed = |error| Error::io(name, &error);
        let metadata = fs::metadata(&file).map_err(failed)?;
        if inodes.contains(&(metadata.dev(), metadata.ino())) {
            return Err(Error::new(about(name, "is a hard link to another file of the patch")));
        }
        let held = Locked::open(&file).map_err(failed)?;
        inodes.insert((held.metadata().dev(), held.metadata().ino()));
        locked.insert(file, held);
    }
    Ok(locked)
}

/// The absolute form of `path`, with the links in its directories resolved. It need not exist.
fn location(path: &Path) -> io::Result<PathBuf> {
    let name = path.file_name().ok_or(Errno::ISDIR)?;
    let mut place = if path.is_absolute() { PathBuf::new() } else { std::env::current_dir()? };
    for part in path.parent().into_iter().flat_map(Path::components) {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(place.pop()),
            _ => place.push(part),
        }
        if place.is_symlink() {
            place = fs::canonicalize(place)?;
        }
    }
    Ok(place.join(name))
}
