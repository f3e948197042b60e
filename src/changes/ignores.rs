//! Which paths git ignores. It reads the files that git would, and needs neither git nor a repository.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{FileType, Mode};

use super::format::{PathClass, Version};
use super::store::Store;
use crate::base::lock;
use crate::sandbox::{LONGEST_GIT_FILE, Place};

/// The ignore files that have been compiled, which costs more than a small call.
#[derive(Default)]
pub(super) struct IgnoreFiles {
    compiled: Mutex<HashMap<PathBuf, (Version, Arc<Gitignore>)>>,
    users: OnceLock<Gitignore>,
}

impl IgnoreFiles {
    /// The patterns in `folder`'s file of this name. As in git, a link there is not followed.
    fn get(&self, folder: &Path, name: &str) -> Option<Arc<Gitignore>> {
        const MOST_FILES: usize = 256;
        let path = folder.join(name);
        path.symlink_metadata().ok().filter(|it| it.is_file())?;
        let place = Place::reach(&path, Mode::empty()).ok()?;
        let (version, compiled) =
            (Version::of(&place.existing().ok()?), &mut *lock(&self.compiled));
        if compiled.get(&path).is_none_or(|(known, _)| *known != version) {
            let (mut text, mut builder) = (Vec::new(), GitignoreBuilder::new(folder));
            place.read().ok()?.take(LONGEST_GIT_FILE).read_to_end(&mut text).ok()?;
            String::from_utf8_lossy(&text)
                .trim_start_matches('\u{feff}')
                .lines()
                .for_each(|line| _ = builder.add_line(None, line));
            if compiled.len() >= MOST_FILES {
                compiled.clear();
            }
            compiled.insert(path.clone(), (version, Arc::new(builder.build().ok()?)));
        }
        Some(compiled[&path].1.clone())
    }
}

/// Answers for the tree as it is now.
pub(super) struct Ignores<'a> {
    store: &'a Store,
    /// Whether each folder is ignored, or lies in one that is.
    folders: HashMap<PathBuf, bool>,
    patterns: HashMap<PathBuf, Vec<Arc<Gitignore>>>,
}

impl<'a> Ignores<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, folders: HashMap::new(), patterns: HashMap::new() }
    }

    /// `added` is the kind of what is at the path, if nothing was before.
    pub fn class(&mut self, path: &Path, added: Option<FileType>) -> PathClass {
        let folder = path.parent().unwrap_or(path);
        let root = self.store.roots.iter().find(|root| folder.starts_with(root));
        // The git folder of a worktree or a submodule is a root of its own.
        let is_git = |root: &PathBuf| {
            (root.extension().is_some_and(|it| it == "git") && root.join("objects").exists())
                || root.ends_with(".git")
                || root.ancestors().any(|it| it.ends_with(".git/modules"))
                || folder.iter().skip(root.iter().count()).any(|part| part == ".git")
        };
        match () {
            () if root.is_some_and(is_git) => PathClass::InGit,
            () if self.is_ignored_folder(folder) => PathClass::InIgnoredFolder,
            () if added.is_some_and(|kind| self.matches(path, kind.is_dir())) => {
                PathClass::IgnoredAddition
            }
            () => PathClass::Named,
        }
    }

    fn is_below_root(&self, path: &Path) -> bool {
        self.store.roots.iter().any(|root| path.starts_with(root) && path != root)
    }

    fn is_ignored_folder(&mut self, folder: &Path) -> bool {
        let unknown: Vec<_> = folder
            .ancestors()
            .take_while(|it| self.is_below_root(it) && !self.folders.contains_key(*it))
            .collect();
        let mut is_ignored = folder
            .ancestors()
            .nth(unknown.len())
            .is_some_and(|it| self.folders.get(it) == Some(&true));
        for folder in unknown.into_iter().rev() {
            is_ignored = is_ignored || self.matches(folder, true);
            self.folders.insert(folder.to_owned(), is_ignored);
        }
        is_ignored
    }

    /// The nearest pattern that matches decides. They reach up to the top of the repository, or of the root.
    fn matches(&mut self, path: &Path, is_dir: bool) -> bool {
        let files = &self.store.ignores;
        let is_top = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok();
        let root = self
            .store
            .roots
            .iter()
            .find(|root| path.starts_with(root))
            .map_or(path, PathBuf::as_path);
        let patterns = self.patterns.entry(path.with_file_name("")).or_insert_with(|| {
            let top = path.ancestors().skip(1).find(is_top).unwrap_or(root);
            let nearest_first = path
                .ancestors()
                .skip(1)
                .take_while(|it| it.starts_with(top))
                .filter_map(|it| files.get(it, ".gitignore"));
            nearest_first.chain(files.get(top, ".git/info/exclude")).collect()
        });
        let users = || {
            files
                .users
                .get_or_init(|| Gitignore::global().0)
                .matched(path.strip_prefix(root).unwrap_or(path), is_dir)
                .is_ignore()
        };
        let decided = patterns.iter().map(|it| it.matched(path, is_dir)).find(|it| !it.is_none());
        decided.map_or_else(users, |it| it.is_ignore())
    }
}
