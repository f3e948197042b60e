//! Judges one call's changes against the protected paths.
//!
//! For git there is one invariant: no change gives a repository a hook or a setting that runs. So a
//! repository's own files are guarded, and a folder is examined at the moment that it becomes one.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rustix::fs::{FileType, Mode};

use super::git_config::{self, Setting};
use super::named::{LONGEST_GIT_FILE, NamedPath, normalised, pointer_target, read_small};
use super::repository::{GitPart, TreeView, may_complete_repository};
use super::{Hazard, Protection, is_name, is_within};
use crate::base::lock;
use crate::sandbox::events::Observer;
use crate::sandbox::place::{Place, Visit, split_last};

/// The error of a change that is refused for a path's sake.
#[derive(Debug)]
pub(crate) struct Protected(pub PathBuf, pub Hazard);

impl std::fmt::Display for Protected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it is protected: {}", self.1)
    }
}

impl std::error::Error for Protected {}

fn refuse<T>(path: &Path, hazard: Hazard) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::PermissionDenied, Protected(path.to_owned(), hazard)))
}

/// What is to be done to a file that exists.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Act {
    Remove,
    /// It moves with a folder above it.
    MoveAlong,
    /// These bits of its mode change.
    FlipMode(Mode),
    SetTimes,
    /// It is written, moved, linked, or given another owner or extended attributes.
    Other,
}

/// A git file whose content was examined. A copy of that content must take the file's place, since
/// a call may still hold the file open.
pub(crate) struct Vetted {
    pub path: PathBuf,
    pub content: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Standing {
    Free,
    Named { hazard: Hazard, is_removable: bool },
    Git { part: GitPart, is_nested: bool },
}

pub(crate) struct Guard {
    protection: Arc<Protection>,
    observer: Arc<dyn Observer>,
    /// The paths in or above each folder that it, or one above it, names.
    named: Mutex<HashMap<OsString, Arc<[NamedPath]>>>,
    /// When those were last forgotten.
    named_since: Mutex<Instant>,
}

/// A job can run all day, and meanwhile the user can clone a repository or give one hooks.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

impl GitPart {
    fn hazard(self) -> Hazard {
        match self {
            Self::Hook | Self::HooksFolder => Hazard::GitHook,
            Self::Settings => Hazard::GitSettings,
            Self::Pointer => Hazard::GitPointer,
        }
    }
}

/// Those of the paths that lie in or above `folder`.
fn narrowed(named: Arc<[NamedPath]>, more: &[NamedPath], folder: &Path) -> Arc<[NamedPath]> {
    if named.is_empty() && more.is_empty() {
        return named;
    }
    let matters = |it: &&NamedPath| is_within(&it.path, folder) || is_within(folder, &it.path);
    named.iter().chain(more).filter(matters).cloned().collect()
}

impl Guard {
    pub fn new(protection: Arc<Protection>, observer: Arc<dyn Observer>) -> Self {
        Self {
            protection,
            observer,
            named: Mutex::default(),
            named_since: Mutex::new(Instant::now()),
        }
    }

    fn is_unprotected(&self, path: &Path, is_dir: bool) -> bool {
        self.protection.is_listed(path, is_dir, |it| &it.unprotect) || self.observer.is_exempt(path)
    }

    fn named_for(&self, path: &Path) -> Arc<[NamedPath]> {
        let (mut known, mut since) = (lock(&self.named), lock(&self.named_since));
        if since.elapsed() > LOOK_AGAIN_AFTER {
            (*known, *since) = (HashMap::default(), Instant::now());
        }
        if let Some(named) = known.get(split_last(path).0.as_os_str()) {
            return named.clone();
        }
        let unknown: Vec<_> = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !known.contains_key(folder.as_os_str()))
            .collect();
        let nearest =
            path.ancestors().nth(1 + unknown.len()).map(|folder| known[folder.as_os_str()].clone());
        let mut named = nearest.unwrap_or_else(|| self.protection.own.as_slice().into());
        for folder in unknown.into_iter().rev() {
            let more = self.protection.named_by(folder);
            named = narrowed(named, &more, folder);
            known.insert(folder.into(), named.clone());
        }
        named
    }

    /// Spares a look into a folder that has just been made.
    pub fn note_empty(&self, folder: &Path) {
        if !self.protection.is_root(folder) {
            let more: Vec<_> = self.protection.named_by_any(folder).collect();
            let named = narrowed(self.named_for(folder), &more, folder);
            lock(&self.named).entry(folder.into()).or_insert(named);
        }
    }

    fn standing(&self, view: TreeView<'_>, path: &Path, is_dir: bool) -> Standing {
        let protection = &self.protection;
        let named = self.named_for(path);
        let named = named
            .iter()
            .filter(|it| is_within(path, &it.path))
            .min_by_key(|it| (it.hazard != Hazard::Store, it.is_removable));
        let is_unprotected = || self.is_unprotected(path, is_dir);
        match named {
            Some(named) if named.hazard == Hazard::Store || !is_unprotected() => {
                Standing::Named { hazard: named.hazard, is_removable: named.is_removable }
            }
            _ if protection.roots_of(path).next().is_none() || is_unprotected() => Standing::Free,
            _ if protection.is_listed(path, is_dir, |it| &it.protect) => {
                Standing::Named { hazard: Hazard::Listed, is_removable: false }
            }
            _ => view.part(path, is_dir).map_or(Standing::Free, |(part, home)| {
                let top = home
                    .parent()
                    .filter(|_| home.file_name().is_some_and(|name| is_name(name, ".git")));
                // A worktree's git folder is a root without the folder above it being one.
                let is_roots = top.into_iter().chain([home]).any(|it| protection.is_root(it));
                Standing::Git { part, is_nested: !is_roots }
            }),
        }
    }

    /// A symbolic link at `path` decides where the protected paths under it are.
    fn check_link(&self, path: &Path, is_new: bool) -> io::Result<()> {
        let protection = &self.protection;
        let named = self.named_for(path);
        let named =
            named.iter().filter(|it| is_new || !it.is_removable).map(|it| (&it.path, it.hazard));
        let stems =
            protection.roots_of(path).flat_map(|it| &it.stems).map(|it| (it, Hazard::Listed));
        let pointed_at = lock(&protection.pointed_at);
        let pointed_at = pointed_at.iter().filter(|_| is_new).map(|it| (it, Hazard::GitPointer));
        match named.chain(stems).chain(pointed_at).find(|(below, _)| is_within(below, path)) {
            Some((_, hazard)) if !self.is_unprotected(path, true) => refuse(path, hazard),
            _ => Ok(()),
        }
    }

    /// Checks something that is to be done to the file at `path`.
    pub fn check(&self, act: Act, path: &Path, kind: FileType) -> io::Result<()> {
        let (hazard, is_allowed) = match self.standing(TreeView::default(), path, kind.is_dir()) {
            Standing::Free if kind.is_symlink() => return self.check_link(path, false),
            Standing::Free => return Ok(()),
            Standing::Named { hazard, is_removable } => {
                (hazard, is_removable && act == Act::Remove)
            }
            Standing::Git { part, is_nested } => (
                part.hazard(),
                match (act, part) {
                    (Act::Remove, _) => {
                        is_nested || (part == GitPart::HooksFolder && kind.is_dir())
                    }
                    (_, GitPart::Hook) | (Act::Other, _) => false,
                    // `git init` flips this bit to learn whether the file system keeps it.
                    (Act::FlipMode(bits), _) => is_nested || Mode::XUSR.contains(bits),
                    (Act::MoveAlong | Act::SetTimes, _) => is_nested,
                },
            ),
        };
        if is_allowed { Ok(()) } else { refuse(path, hazard) }
    }

    /// Whether a file that is opened for writing at `path` must be examined whole before it is put there.
    pub fn needs_vetting(&self, path: &Path, exists: bool) -> bool {
        match self.standing(TreeView { from: None, to: Some(path) }, path, false) {
            Standing::Git { part: GitPart::Pointer, is_nested } => is_nested || !exists,
            Standing::Git { part: GitPart::Settings, .. } => !exists,
            _ => false,
        }
    }

    /// Checks that something of this kind may come to `to`: the tree at `from`, or something new.
    pub fn check_arrival(
        &self,
        from: Option<&Place>,
        to: &Place,
        kind: FileType,
    ) -> io::Result<Vec<Vetted>> {
        let view = TreeView { from: from.map(|it| it.path.as_path()), to: Some(&to.path) };
        let mut vetted = Vec::new();
        let mut check_tree = |source: &Place, path: &Path| {
            source.walk(|Visit { place, kind, .. }| {
                let path = path
                    .iter()
                    .chain(place.path.strip_prefix(&source.path).unwrap_or(&place.path))
                    .collect::<PathBuf>();
                let content = || {
                    let mut content = Vec::new();
                    place
                        .read()?
                        .take(LONGEST_GIT_FILE + 1)
                        .read_to_end(&mut content)
                        .map(|_| content)
                };
                self.check_one(view, &path, *kind, content).map(|found| vetted.extend(found))
            })
        };
        match from {
            Some(from) => check_tree(from, &to.path)?,
            None => {
                _ = self.check_one(view, &to.path, kind, || Err(io::ErrorKind::NotFound.into()))?
            }
        }
        let folder = &to.folder;
        let is_completed = may_complete_repository(&to.path)
            && view.is_git_dir(&folder.path)
            && !TreeView::default().is_git_dir(&folder.path)
            && !self.is_unprotected(&to.path, kind.is_dir());
        if is_completed && self.protection.is_root(&folder.path) {
            return refuse(&to.path, Hazard::BareRoot);
        }
        for name in
            ["config", "config.worktree", "commondir", "hooks"].iter().filter(|_| is_completed)
        {
            let place = folder.place(name);
            check_tree(&place, &place.path)?;
        }
        Ok(vetted)
    }

    /// Checks, before anything is changed, that a file with this content could be put at `path`.
    pub fn check_restoring(
        &self,
        path: &Path,
        kind: FileType,
        content: impl FnOnce() -> io::Result<Vec<u8>>,
    ) -> io::Result<()> {
        self.check_one(TreeView::default(), path, kind, content).map(drop)
    }

    fn check_one(
        &self,
        view: TreeView<'_>,
        path: &Path,
        kind: FileType,
        content: impl FnOnce() -> io::Result<Vec<u8>>,
    ) -> io::Result<Option<Vetted>> {
        let is_moved_here = view.from.is_some() && view.to == Some(path);
        let part = match self.standing(view, path, kind.is_dir()) {
            Standing::Free if kind.is_symlink() => {
                return self.check_link(path, true).map(|()| None);
            }
            Standing::Free => return Ok(None),
            Standing::Named { hazard, .. } => return refuse(path, hazard),
            Standing::Git { part: GitPart::HooksFolder, .. } if kind.is_dir() && !is_moved_here => {
                return Ok(None);
            }
            Standing::Git { part, .. } => part,
        };
        let content = kind
            .is_file()
            .then(content)
            .and_then(Result::ok)
            .filter(|it| it.len() as u64 <= LONGEST_GIT_FILE);
        let is_sound = |content: &Vec<u8>| match part {
            GitPart::Settings => self.is_sound_settings(view, path, content),
            // A pointer that moves with its folder leads nowhere until git rewrites it.
            GitPart::Pointer if content.is_empty() => true,
            GitPart::Pointer => self.pin(&pointer_target(path, content), |target| {
                !is_moved_here
                    || target.ancestors().any(|above| {
                        self.protection.roots_of(above).next().is_some() && view.is_git_dir(above)
                    })
            }),
            GitPart::Hook | GitPart::HooksFolder => false,
        };
        match content.filter(is_sound) {
            Some(content) => Ok(Some(Vetted { path: path.to_owned(), content })),
            None => refuse(path, part.hazard()),
        }
    }

    /// Whether the new settings differ from those at `path` only in what starts no program.
    fn is_sound_settings(&self, view: TreeView<'_>, path: &Path, content: &[u8]) -> bool {
        // Where a folder has only now become a repository, the file that is there is the new one.
        let is_replacing = view.to.is_none_or(|to| to == path);
        let old = Some(path).filter(|_| is_replacing).and_then(read_small).unwrap_or_default();
        let (Some(old), Some(new)) = (git_config::parse(&old), git_config::parse(content)) else {
            return false;
        };
        let is_submodule = path.to_string_lossy().contains("/modules/");
        let is_work_tree = |it: &Setting| is_submodule && it.name() == "core.worktree";
        let leads_inside = |it: &Setting| {
            let value = OsStr::from_bytes(it.value.as_deref().unwrap_or_default());
            old.contains(it) || self.pin(&path.with_file_name("").join(value), |_| true)
        };
        let matters = |it: &&Setting| !it.is_inert() && !is_work_tree(it);
        old.iter().filter(matters).eq(new.iter().filter(matters))
            && new.iter().filter(|it| is_work_tree(it)).all(leads_inside)
    }

    /// Whether `target` is in a root, with no link on the way, and is `wanted`. If so, no link may come there.
    fn pin(&self, target: &Path, wanted: impl FnOnce(&Path) -> bool) -> bool {
        let real = normalised(target);
        // `a/..` is elsewhere once `a` is a link, so each folder on the way is pinned.
        let way: Vec<_> = target.ancestors().map(normalised).collect();
        let is_sound = self.protection.roots_of(&real).next().is_some()
            && !target.as_os_str().as_bytes().contains(&0)
            && !way.iter().any(|part| part.is_symlink())
            && wanted(&real);
        if is_sound {
            lock(&self.protection.pointed_at).extend(way);
        }
        is_sound
    }
}
