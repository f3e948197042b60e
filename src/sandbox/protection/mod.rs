//! The paths in a root that run with the user's full rights, and so are not a call's to change.

mod git_config;
mod guard;
mod named;
mod repository;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) use git_config::{Setting as GitSetting, parse as parse_git_settings};
pub(crate) use guard::{Act, Guard, Protected, Vetted};
pub(crate) use named::{LONGEST_GIT_FILE, normalised, pointer_target};
pub(crate) use repository::may_complete_repository;

use super::place::lies_in;
use named::{NamedPath, SETTINGS, of_repository, read_git_settings, spellings};

/// Why a path is protected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hazard {
    GitHook,
    GitSettings,
    GitPointer,
    BareRoot,
    ToolSettings,
    Own,
    /// No option unprotects it.
    Store,
    Listed,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHook => "git runs its hooks outside the sandbox",
            Self::GitSettings => "git's settings can start programs outside the sandbox, so only git may change them, and only in keys that start none",
            Self::GitPointer => "it would have git take its settings and hooks from elsewhere",
            Self::BareRoot => "it would make the root a bare repository, whose settings git obeys outside the sandbox",
            Self::ToolSettings => "editors, shells and agents run what it names, outside the sandbox",
            Self::Own => "it is agentbox's own configuration, log or hook",
            Self::Store => "it is agentbox's record of changes",
            Self::Listed => "`--protect` names it",
        })
    }
}

/// What is protected under one configuration.
pub(crate) struct Protection {
    roots: Vec<RootGlobs>,
    own: Vec<NamedPath>,
    users_hooks: OnceLock<Vec<PathBuf>>,
    /// Where the pointers that calls have written lead. No link may turn these aside.
    pointed_at: Mutex<HashSet<PathBuf>>,
}

struct RootGlobs {
    root: PathBuf,
    protect: Gitignore,
    unprotect: Gitignore,
    /// The part of each protecting glob that comes before any wildcard.
    stems: Vec<PathBuf>,
}

impl Protection {
    /// The globs are as in `.gitignore`, or absolute. The error names a bad one.
    pub fn new(
        roots: &[PathBuf],
        own: &[(PathBuf, Hazard)],
        protect: &[String],
        unprotect: &[String],
    ) -> Result<Self, ignore::Error> {
        let globs = |root: &PathBuf| {
            let anchored = |glob: &String| {
                let inside = Path::new(glob)
                    .strip_prefix(root)
                    .ok()
                    .and_then(Path::to_str)
                    .or(glob.strip_prefix("./"));
                inside.map_or(glob.clone(), |rest| {
                    format!("/{}", if rest.is_empty() { "**" } else { rest })
                })
            };
            let build = |globs: &[String]| {
                let mut builder = GitignoreBuilder::new(root);
                globs
                    .iter()
                    .try_for_each(|glob| builder.add_line(None, &anchored(glob)).map(drop))?;
                builder.build()
            };
            let stem = |glob: String| {
                glob.split('/')
                    .take_while(|part| !part.contains(['*', '?', '[', '{']))
                    .fold(root.clone(), |stem, part| stem.join(part))
            };
            let stems = protect.iter().map(anchored).map(stem).collect();
            Ok(RootGlobs {
                root: root.clone(),
                protect: build(protect)?,
                unprotect: build(unprotect)?,
                stems,
            })
        };
        let named = |(path, hazard): &(PathBuf, Hazard)| {
            let hazard = *hazard;
            spellings(path).into_iter().map(move |path| NamedPath {
                path,
                hazard,
                is_removable: false,
            })
        };
        Ok(Self {
            roots: roots.iter().map(globs).collect::<Result<_, ignore::Error>>()?,
            own: own.iter().flat_map(named).collect(),
            users_hooks: OnceLock::new(),
            pointed_at: Mutex::default(),
        })
    }

    fn is_root(&self, folder: &Path) -> bool {
        self.roots.iter().any(|it| it.root.as_os_str() == folder.as_os_str())
    }

    fn roots_of(&self, path: &Path) -> impl Iterator<Item = &RootGlobs> {
        self.roots.iter().filter(move |it| lies_in(path, &it.root))
    }

    fn is_listed(&self, path: &Path, is_dir: bool, list: fn(&RootGlobs) -> &Gitignore) -> bool {
        self.roots_of(path).any(|it| {
            !list(it).is_empty()
                && it.root != path
                && list(it).matched_path_or_any_parents(path, is_dir).is_ignore()
        })
    }

    /// Each `core.hooksPath` of the user's own configuration.
    fn users_hooks(&self) -> &[PathBuf] {
        self.users_hooks.get_or_init(|| {
            let in_home = std::env::home_dir()
                .into_iter()
                .flat_map(|home| [".gitconfig", ".config/git/config"].map(|it| home.join(it)));
            let in_xdg =
                std::env::var_os("XDG_CONFIG_HOME").map(|dir| Path::new(&dir).join("git/config"));
            read_git_settings(in_home.chain(in_xdg).chain(["/etc/gitconfig".into()]).collect()).1
        })
    }

    /// What even an empty folder adds to the protected paths: the hooks that it would have after `git init`.
    fn named_by_any(&self, folder: &Path) -> impl Iterator<Item = NamedPath> {
        let is_in_root = self.roots_of(folder).next().is_some();
        let relative = self.users_hooks().iter().filter(move |it| is_in_root && it.is_relative());
        relative
            .map(move |hooks| NamedPath {
                path: normalised(&folder.join(hooks)),
                hazard: Hazard::GitHook,
                is_removable: true,
            })
            // git's own folder of hooks has finer rules.
            .filter(move |it| {
                it.path != folder
                    && lies_in(&it.path, folder)
                    && it.path != folder.join(".git/hooks")
            })
    }

    /// What `folder` adds to the protected paths, as a repository or as a root.
    fn named_by(&self, folder: &Path) -> Vec<NamedPath> {
        let mut found = of_repository(folder, self.users_hooks());
        let is_root = self.is_root(folder);
        for name in SETTINGS.iter().filter(|_| is_root) {
            let path = folder.join(name);
            let inside = path.read_dir().into_iter().flatten().flatten();
            let links = inside
                .filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()))
                .map(|it| it.path());
            let linked = links
                .chain([path.clone()])
                .filter(|it| it.is_symlink())
                .flat_map(|link| spellings(&link));
            found.extend(linked.chain([path.clone()]).map(|it| (it, Hazard::ToolSettings)));
        }
        let is_nested = !found.is_empty() && !is_root && self.roots_of(folder).next().is_some();
        found
            .into_iter()
            .map(|(path, hazard)| NamedPath {
                is_removable: is_nested && path.starts_with(folder),
                path,
                hazard,
            })
            .chain(self.named_by_any(folder))
            .collect()
    }
}

/// Whether a file system that ignores case could take these for one name.
fn is_name(name: &OsStr, wanted: impl AsRef<OsStr>) -> bool {
    let wanted = wanted.as_ref();
    let folded = |name: &OsStr| name.to_string_lossy().to_uppercase().to_lowercase();
    name.eq_ignore_ascii_case(wanted) || (!name.is_ascii() && folded(name) == folded(wanted))
}

/// Whether `path` could be `above`, or lie under it, on such a file system.
fn is_within(path: &Path, above: &Path) -> bool {
    let (ours, theirs) =
        (path.as_os_str().as_encoded_bytes(), above.as_os_str().as_encoded_bytes());
    if ours.is_ascii() && theirs.is_ascii() && !theirs.ends_with(b"/") {
        return ours.get(..theirs.len()).is_some_and(|start| start.eq_ignore_ascii_case(theirs))
            && matches!(ours.get(theirs.len()), None | Some(b'/'));
    }
    let mut parts = path.iter();
    above.iter().all(|wanted| parts.next().is_some_and(|part| is_name(part, wanted)))
}
