//! Which part of a git repository a path is, as the tree stands or as a change would leave it.

use std::path::{Path, PathBuf};

use super::{is_name, is_within};
use crate::sandbox::place::split_last;

/// The names that together make a folder a repository.
const MAKINGS: [&[&str]; 2] = [&["HEAD", "objects", "refs"], &["HEAD", "commondir"]];

/// The tree after something has come to `to`, from `from` or from nowhere.
#[derive(Clone, Copy, Default)]
pub(super) struct TreeView<'a> {
    pub from: Option<&'a Path>,
    pub to: Option<&'a Path>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GitPart {
    Hook,
    HooksFolder,
    Settings,
    /// `.git` as anything but a folder, or `commondir`.
    Pointer,
}

impl TreeView<'_> {
    /// Where what will be at `path` is now.
    pub fn now(&self, path: &Path) -> PathBuf {
        let moved = self
            .from
            .zip(self.to)
            .and_then(|(from, to)| Some(from.iter().chain(path.strip_prefix(to).ok()?).collect()));
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// Whether git could take `folder` for a repository.
    pub fn is_git_dir(&self, folder: &Path) -> bool {
        let has = |name: &&str| {
            let path = folder.join(name);
            self.to.is_some_and(|to| to.parent() == Some(folder) && is_within(to, &path))
                || self.now(&path).symlink_metadata().is_ok()
        };
        folder.file_name().is_some_and(|name| is_name(name, ".git"))
            || MAKINGS.iter().any(|names| names.iter().all(has))
    }

    /// The part that `path` is, and the folder that holds the repository's own files, or the pointer.
    pub fn part<'p>(&self, path: &'p Path, is_dir: bool) -> Option<(GitPart, &'p Path)> {
        let (folder, name) = split_last(path);
        let bytes = path.as_os_str().as_encoded_bytes();
        let is_hooks =
            |at| bytes.get(at - 3..at + 2).is_some_and(|it| it.eq_ignore_ascii_case(b"hooks"));
        let may_have_hooks = !bytes.is_ascii()
            || memchr::memchr2_iter(b'k', b'K', bytes).filter(|&at| at >= 3).any(is_hooks);
        for above in path.ancestors().take_while(|_| may_have_hooks) {
            if above.file_name().is_some_and(|name| is_name(name, "hooks"))
                && self.is_git_dir(above.parent()?)
            {
                let is_sample =
                    above == folder && !is_dir && path.extension().is_some_and(|it| it == "sample");
                let part = if above == path { GitPart::HooksFolder } else { GitPart::Hook };
                return (!is_sample).then_some((part, above.parent()?));
            }
        }
        match () {
            () if is_name(name, ".git") => (!is_dir).then_some((GitPart::Pointer, path)),
            () if is_name(name, "commondir") => {
                self.is_git_dir(folder).then_some((GitPart::Pointer, folder))
            }
            () if is_name(name, "config") || is_name(name, "config.worktree") => {
                self.is_git_dir(folder).then_some((GitPart::Settings, folder))
            }
            () => None,
        }
    }
}

/// Whether a file of this name can be what makes its folder a repository.
pub(crate) fn may_complete_repository(path: &Path) -> bool {
    let name = split_last(path).1;
    MAKINGS.into_iter().flatten().any(|wanted| is_name(name, wanted))
}
