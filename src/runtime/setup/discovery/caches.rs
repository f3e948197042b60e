//! The package cache that is private to a root and outlasts the server, and how each tool finds it.

use std::path::{Path, PathBuf};

use agentbox_tool::text::{cause, shell_quote};

use super::scratch;
use super::survey::Survey;
use crate::changes::project_dir;
use crate::config::cache_dir;
use crate::runtime::setup::real_place;
use crate::sandbox::Access;

/// Each variable, and the part of the cache that it names.
const PARTS: [(&str, &str); 10] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("MAVEN_USER_HOME", "maven"),
    ("npm_config_cache", "npm"),
    ("PNPM_HOME", "pnpm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("UV_PYTHON_INSTALL_DIR", "uv-python"),
];

/// The folder that holds every root's cache, with no links in the path. It need not exist.
pub(in crate::runtime::setup) fn caches_folder() -> Option<PathBuf> {
    real_place(&cache_dir()?.join("roots"))
}

/// Makes the cache, and says where it is.
pub(super) fn provide(survey: &mut Survey<'_>, temporary: &Path) -> PathBuf {
    let cache = match lasting(survey) {
        Ok(cache) => {
            survey.add_grant(cache.clone(), Access::Scratch, "this root's package caches");
            survey.found.cache = Some(cache.clone());
            cache
        }
        Err(why) => {
            let shortfall = format!("package caches last only as long as the server, since {why}");
            survey.found.shortfalls.push(shortfall);
            survey.private_home.join(".cache")
        }
    };
    for (name, part) in PARTS {
        survey.set(name, cache.join(part));
    }
    // A file in a root cannot have a second name in the cache, where changes are not recorded.
    survey.set("UV_LINK_MODE", "copy");
    // Go would otherwise make folders that `rm -r` cannot remove.
    survey.set("GOFLAGS", "-modcacherw");
    // The JVM reads neither HOME nor TMPDIR, and keeps its counters in /tmp whatever it is told.
    let (home, temporary) = (survey.private_home.display(), temporary.display());
    let java = format!("-Duser.home='{home}' -Djava.io.tmpdir='{temporary}' -XX:-UsePerfData");
    survey.set("JAVA_TOOL_OPTIONS", java);
    cache
}

fn lasting(survey: &Survey<'_>) -> Result<PathBuf, String> {
    let root = survey.roots.first().ok_or("there is no root")?;
    let (spelled, all) = cache_dir().zip(caches_folder()).ok_or("there is no home folder")?;
    let nearest = spelled.ancestors().find(|it| it.symlink_metadata().is_ok());
    if nearest.and_then(|it| survey.resolve(it)).is_none() {
        return Err(format!("{} leads into a root", shell_quote(&spelled)));
    }
    let cache = project_dir(&all, root);
    let is_usable = |_| Ok(rustix::fs::access(&cache, rustix::fs::Access::WRITE_OK)?);
    match scratch::folder(&cache).and_then(is_usable) {
        Ok(()) => Ok(cache),
        Err(error) => Err(format!("{} cannot be written: {}", shell_quote(&cache), cause(&error))),
    }
}
