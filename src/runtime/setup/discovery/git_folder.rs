//! Finds the git folder of a root that is a worktree or a submodule, and tells of git that is out of reach.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;

use super::survey::{Survey, name_of, read_exactly};
use crate::config::Config;
use crate::sandbox::{Access, normalised, parse_git_settings, pointer_target};

pub(super) fn look(survey: &mut Survey<'_>, config: &Config) {
    for root in survey.roots {
        let Some(top) = root.ancestors().find(|it| it.join(".git").exists()) else { continue };
        let own = top.join(".git");
        let git_dir = follow(&own).unwrap_or(own).canonicalize().unwrap_or_default();
        let (shown, whole) = (shell_word(root), pointing_back(survey, root));
        let shortfall = match whole {
            Some(whole) if config.toolchains => {
                let access = if config.sandbox.read_only { Access::Read } else { Access::Root };
                survey.add_grant(
                    whole,
                    access,
                    &format!("it is the git folder of {shown}, and points back to it"),
                );
                continue;
            }
            _ if survey.is_given(&git_dir) || !config.sandbox.enabled => continue,
            Some(_) => format!(
                "git will fail in {shown}, whose git folder lies outside it; --toolchains grants that"
            ),
            // A home folder that is a repository of dotfiles is not what a project below it means.
            None if top != root && survey.is_broad(top) => continue,
            None if top != root => format!(
                "git will fail in {shown}, since its repository starts above it; start agentbox in {}",
                shell_word(top)
            ),
            None => format!(
                "git will fail in {shown}, whose .git leads to a folder that does not point back to it; if it was moved, run `git worktree repair`, \
                 and otherwise grant the folder with --write"
            ),
        };
        survey.found.shortfalls.push(shortfall);
    }
}

fn follow(pointer: &Path) -> Option<PathBuf> {
    read_exactly(pointer).map(|text| pointer_target(pointer, &text))
}

/// All of the repository that the root's `.git` file names, if that names the root in turn.
///
/// A call can have written the first pointer, so only the second is evidence. It is compared as
/// text, since following it could pass through a link in the root.
fn pointing_back(survey: &Survey<'_>, root: &Path) -> Option<PathBuf> {
    let git_dir = survey.resolve(&normalised(&follow(&root.join(".git"))?))?;
    let leads_to = |path: &Path, wanted: &Path| normalised(path) == wanted;
    let whole = match follow(&git_dir.join("gitdir")) {
        Some(back) => {
            let common = git_dir.parent().filter(|it| name_of(it) == "worktrees")?.parent()?;
            let is_its = leads_to(&back, &root.join(".git"))
                && leads_to(&follow(&git_dir.join("commondir"))?, common);
            is_its.then_some(common)?
        }
        None => {
            let settings = parse_git_settings(&read_exactly(&git_dir.join("config"))?)?;
            let back = settings.into_iter().rfind(|it| it.name() == "core.worktree")?.value?;
            leads_to(&git_dir.join(OsStr::from_bytes(&back)), root).then_some(&git_dir)?
        }
    };
    (whole.join("objects").is_dir() && !survey.is_broad(whole)).then(|| whole.to_owned())
}
