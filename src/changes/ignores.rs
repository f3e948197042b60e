//! Which paths git ignores. It reads the files that git would, and needs neither git nor a repository.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{FileType, Mode};

use super::format::{PathClass, Version};
use super::store::Store;
use crate::base::lock;
use crate::sandbox::{LONGEST_GIT_FILE, Place, lies_in, split_last};

/// The names by which a folder can add to the rules.
pub(super) const IGNORE_SOURCES: [&str; 2] = [".git", ".gitignore"];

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
    folders: HashMap<OsString, FolderRules>,
    /// A folder that need not be looked into.
    without_rules: OsString,
}

#[derive(Clone, Default)]
struct FolderRules {
    /// The class of all that is in the folder, unless that depends on the name.
    class: Option<PathClass>,
    /// Nearest first. They reach up to the top of the repository, or of the root.
    patterns: Arc<[Arc<Gitignore>]>,
    is_in_repository: bool,
}

impl<'a> Ignores<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, folders: HashMap::default(), without_rules: OsString::new() }
    }

    /// Says that the next folder to be asked about has none of [`IGNORE_SOURCES`].
    pub fn expect_no_rules_in(&mut self, folder: &Path) {
        folder.as_os_str().clone_into(&mut self.without_rules);
    }

    /// `added` is the kind of what is at the path, if nothing was before.
    pub fn class(&mut self, path: &Path, added: Option<FileType>) -> PathClass {
        let rules = self.rules(split_last(path).0);
        rules.class.unwrap_or_else(|| {
            match added.is_some_and(|kind| self.matches(&rules, path, kind.is_dir())) {
                true => PathClass::IgnoredAddition,
                false => PathClass::Named,
            }
        })
    }

    fn rules(&mut self, folder: &Path) -> FolderRules {
        let unknown: Vec<_> = folder
            .ancestors()
            .take_while(|it| !self.folders.contains_key(it.as_os_str()))
            .collect();
        let nearest = folder.ancestors().nth(unknown.len());
        let mut rules = nearest.map(|it| self.folders[it.as_os_str()].clone()).unwrap_or_default();
        for folder in unknown.into_iter().rev() {
            rules = self.rules_below(rules, folder);
            self.folders.insert(folder.into(), rules.clone());
        }
        rules
    }

    fn rules_below(&self, mut rules: FolderRules, folder: &Path) -> FolderRules {
        let root = self.store.roots.iter().find(|root| lies_in(folder, root));
        let is_root = root.is_some_and(|root| root.as_os_str() == folder.as_os_str());
        // The git folder of a worktree or a submodule is a root of its own.
        let is_git = split_last(folder).1 == ".git"
            || is_root
                && ((folder.extension().is_some_and(|it| it == "git")
                    && folder.join("objects").exists())
                    || folder.ancestors().any(|it| it.ends_with(".git/modules")));
        match rules.class {
            _ if root.is_some() && is_git => rules.class = Some(PathClass::InGit),
            None if root.is_some() && !is_root && self.matches(&rules, folder, true) => {
                rules.class = Some(PathClass::InIgnoredFolder)
            }
            _ => {}
        }
        if rules.class.is_some() || (!is_root && folder.as_os_str() == self.without_rules) {
            return rules;
        }
        let (files, is_top) = (&self.store.ignores, folder.join(".git").symlink_metadata().is_ok());
        if is_top || (is_root && !rules.is_in_repository) {
            rules.patterns = files.get(folder, ".git/info/exclude").into_iter().collect();
            rules.is_in_repository = true;
        }
        if let Some(own) = rules.is_in_repository.then(|| files.get(folder, ".gitignore")).flatten()
        {
            rules.patterns = [own].into_iter().chain(rules.patterns.iter().cloned()).collect();
        }
        rules
    }

    /// The nearest pattern that matches decides.
    fn matches(&self, rules: &FolderRules, path: &Path, is_dir: bool) -> bool {
        let users = || {
            let users = self.store.ignores.users.get_or_init(|| Gitignore::global().0);
            let inside = || self.store.roots.iter().find_map(|root| path.strip_prefix(root).ok());
            !users.is_empty() && users.matched(inside().unwrap_or(path), is_dir).is_ignore()
        };
        let decided =
            rules.patterns.iter().map(|it| it.matched(path, is_dir)).find(|it| !it.is_none());
        decided.map_or_else(users, |it| it.is_ignore())
    }
}
