//! Keeping a name that came from a patch or an archive inside the directory it is meant for.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Whether `name` is absolute or has a `..` in it.
pub fn climbs(name: &Path) -> bool {
    name.components().any(|part| matches!(part, Component::RootDir | Component::ParentDir))
}

/// The directory that `directory` leads to from `root`, relative to `root` and free of links.
///
/// It is `None` if the way there leaves `root`, or follows a link to an absolute name. Parts that
/// do not exist yet stand for themselves.
pub fn resolve(root: &Path, directory: &Path) -> io::Result<Option<PathBuf>> {
    let backwards = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut ahead, mut reached, mut links) = (backwards(directory), PathBuf::new(), 0);
    while let Some(part) = ahead.pop() {
        if part == "/" || (part == ".." && !reached.pop()) {
            return Ok(None);
        }
        if part == "." || part == ".." {
            continue;
        }
        reached.push(part);
        match fs::read_link(root.join(&reached)) {
            Ok(_) if links == MOST_LINKS => return Err(io::Error::from_raw_os_error(libc::ELOOP)),
            Ok(target) => {
                links += 1;
                reached.pop();
                ahead.extend(backwards(&target));
            }
            Err(error) => match error.raw_os_error() {
                Some(libc::EINVAL | libc::ENOENT | libc::ENOTDIR) => {}
                _ => return Err(error),
            },
        }
    }
    Ok(Some(reached))
}
