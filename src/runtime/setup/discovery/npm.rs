//! Lends what a `package-lock.json` needs of the user's npm cache.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use data_encoding::{BASE64, HEXLOWER};
use serde_json::Value;

use super::scratch;
use super::secrets::without_secrets;
use super::survey::{children, read_exactly};
use crate::sandbox::Folder;

/// `from` and `to` are the two `_cacache` folders. A call can have written the lock file.
pub(super) fn lend(from: &Path, to: &Arc<Folder>, lock_file: &Path) {
    let text = read_exactly(lock_file).unwrap_or_default();
    let lock: Value = serde_json::from_slice(&text).unwrap_or_default();
    let mut unresolved = HashSet::new();
    for (path, package) in lock["packages"].as_object().into_iter().flatten() {
        if link_content(from, to, package) && package.get("resolved").is_none() {
            let name =
                package["name"].as_str().or(path.rsplit("node_modules/").next()).unwrap_or(path);
            let (base, version) =
                (name.rsplit('/').next().unwrap_or(name), package["version"].as_str());
            unresolved
                .extend([name.to_owned(), format!("{base}-{}.tgz", version.unwrap_or_default())]);
        }
    }
    // Without a package's address, npm looks up its description, and then its archive by address.
    if unresolved.is_empty() {
        return;
    }
    let below = |folders: Vec<PathBuf>| folders.iter().flat_map(|it| children(it)).collect();
    for file in below(below(children(&from.join("index-v5")))) {
        let text = String::from_utf8(read_exactly(&file).unwrap_or_default()).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once('\t'));
        let entries: Vec<Value> = lines.filter_map(|it| serde_json::from_str(it.1).ok()).collect();
        let is_wanted = |entry: &Value| {
            let key = entry["key"].as_str().unwrap_or_default();
            let name = key.rsplit('/').next().unwrap_or_default().replace("%2f", "/");
            let addresses = format!("{key}\n{}", entry["metadata"]["url"]);
            unresolved.contains(&name) && without_secrets(&addresses) == addresses
        };
        if !entries.is_empty()
            && entries.iter().all(is_wanted)
            && let Ok(place) = scratch::place_under(to, file.strip_prefix(from).unwrap_or(&file))
        {
            entries.iter().for_each(|entry| _ = link_content(from, to, entry));
            let _ = scratch::copy_if_newer(&file, &place);
        }
    }
}

/// Links the file that has the digest in `entry`, and says whether the user's cache has one.
fn link_content(from: &Path, to: &Arc<Folder>, entry: &Value) -> bool {
    let paths = entry["integrity"].as_str().unwrap_or_default().split(' ').filter_map(content_path);
    let present: Vec<_> = paths.filter(|path| from.join(path).exists()).collect();
    for path in &present {
        if let Ok(place) = scratch::place_under(to, path) {
            let _ = rustix::fs::symlinkat(from.join(path), &place.folder, place.name());
        }
    }
    !present.is_empty()
}

fn content_path(integrity: &str) -> Option<PathBuf> {
    let (kind @ ("sha512" | "sha1"), digest) = integrity.split_once('-')? else { return None };
    let hex = HEXLOWER.encode(&BASE64.decode(digest.as_bytes()).ok().filter(|it| it.len() > 2)?);
    Some(["content-v2", kind, &hex[..2], &hex[2..4], &hex[4..]].iter().collect())
}
