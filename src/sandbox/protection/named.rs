//! The protected paths that are found by looking: what a repository's settings name, and where links lead.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use super::{Hazard, git_config};

/// At the top of a root, these are read by editors, shells and agents as soon as it is opened.
pub(super) const SETTINGS: [&str; 9] = [
    ".mcp.json",
    ".envrc",
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".vscode",
    ".idea",
    ".devcontainer",
];
/// A git file that is longer is not read, and not let in.
pub(crate) const LONGEST_GIT_FILE: u64 = 1 << 20;

/// A path, and all that is under it.
#[derive(Clone)]
pub(super) struct NamedPath {
    pub path: PathBuf,
    pub hazard: Hazard,
    /// It belongs to a nested repository.
    pub is_removable: bool,
}

/// `path` with `.` and `..` worked out as text.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut whole, part| {
        if part == Component::ParentDir {
            _ = whole.pop()
        } else {
            whole.push(part)
        }
        whole
    })
}

/// Every spelling that `path` goes through as its links are followed. The last has none, and need not exist.
pub(super) fn spellings(path: &Path) -> Vec<PathBuf> {
    const MOST_LINKS: usize = 40;
    let follow = |path: &PathBuf| {
        let mut above: Vec<_> = path.ancestors().collect();
        above.reverse();
        above.into_iter().find_map(|link| {
            let target = link.with_file_name("").join(link.read_link().ok()?);
            Some(target.components().chain(path.strip_prefix(link).ok()?.components()).collect())
        })
    };
    std::iter::successors(Some(path.to_owned()), follow)
        .take(MOST_LINKS)
        .map(|it| normalised(&it))
        .collect()
}

/// A small file's content. It never waits, as for a FIFO.
pub(super) fn read_small(file: &Path) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    let opened =
        std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file).ok()?;
    opened.take(LONGEST_GIT_FILE).read_to_end(&mut content).ok().map(|_| content)
}

/// Where a `.git` file or a `commondir` with this content, at `pointer`, leads.
pub(crate) fn pointer_target(pointer: &Path, content: &[u8]) -> PathBuf {
    let end = content.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    let text = content[..end].strip_prefix(b"gitdir: ").filter(|_| !pointer.ends_with("commondir"));
    pointer.with_file_name("").join(OsStr::from_bytes(text.unwrap_or(&content[..end])))
}

/// The files that git would read, beginning with these, and each `core.hooksPath` that they set.
pub(super) fn read_git_settings(mut files: Vec<PathBuf>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    const MOST_FILES: usize = 64;
    let (mut hooks, mut at) = (Vec::new(), 0);
    while let Some(file) = files.get(at).filter(|_| at < MOST_FILES).cloned() {
        for setting in
            read_small(&file).and_then(|text| git_config::parse(&text)).unwrap_or_default()
        {
            let Some(value) = setting.value.as_deref().filter(|value| !value.is_empty()) else {
                continue;
            };
            let path = Path::new(OsStr::from_bytes(value));
            let in_home = path
                .strip_prefix("~")
                .ok()
                .zip(std::env::home_dir())
                .map(|(rest, home)| home.join(rest));
            let path = in_home.unwrap_or_else(|| path.to_owned());
            match setting.name().as_str() {
                "include.path" | "includeif.*.path" => {
                    files.push(file.with_file_name("").join(path))
                }
                "core.hookspath" => hooks.push(path),
                _ => {}
            }
        }
        at += 1;
    }
    (files, hooks)
}

/// What the repository at `folder`, if there is one, has git read or run from elsewhere than the
/// usual names. `users_hooks` is each `core.hooksPath` of the user's own configuration.
pub(super) fn of_repository(folder: &Path, users_hooks: &[PathBuf]) -> Vec<(PathBuf, Hazard)> {
    let follow =
        |pointer: PathBuf| read_small(&pointer).map(|text| pointer_target(&pointer, &text));
    let own = folder.join(".git");
    let git_dir = match own.symlink_metadata() {
        Ok(_) => follow(own.clone()).unwrap_or(own),
        Err(_) if folder.join("HEAD").exists() && folder.join("objects").exists() => {
            folder.to_owned()
        }
        Err(_) => return Vec::new(),
    };
    let common = follow(git_dir.join("commondir")).unwrap_or_else(|| git_dir.clone());
    let (files, named_hooks) =
        read_git_settings(vec![common.join("config"), git_dir.join("config.worktree")]);
    let mut hooks: Vec<_> =
        named_hooks.iter().chain(users_hooks).map(|path| folder.join(path)).collect();
    // Husky's hooks in `.husky/_` run the project's from the folder above.
    hooks.extend(
        hooks
            .clone()
            .iter()
            .filter(|it| it.ends_with("_"))
            .filter_map(|it| it.parent())
            .map(Path::to_owned),
    );
    let usual = common.join("hooks");
    let links = hooks.iter().chain([&usual]).flat_map(std::fs::read_dir).flatten().flatten();
    let links: Vec<_> = links
        .filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|it| it.path())
        .collect();
    // What has one of the usual names is protected by that, with finer rules, and counts only as a link.
    let is_link = |path: &&PathBuf| path.is_symlink();
    let hooks = hooks
        .iter()
        .chain(&links)
        .chain([&usual].into_iter().filter(is_link))
        .map(|it| (it, Hazard::GitHook));
    let files =
        files[..2].iter().filter(is_link).chain(&files[2..]).map(|it| (it, Hazard::GitSettings));
    hooks
        .chain(files)
        .flat_map(|(path, hazard)| spellings(path).into_iter().map(move |it| (it, hazard)))
        .collect()
}
