//! A tree of files as data, to compare one with another.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Each path's mode, owner, extended attribute, content or target, and first name.
pub fn snapshot(top: &Path) -> BTreeMap<PathBuf, String> {
    let mut tree = BTreeMap::new();
    visit(top, "".as_ref(), &mut BTreeMap::new(), &mut tree);
    tree
}

fn visit(
    top: &Path,
    name: &Path,
    names: &mut BTreeMap<u64, PathBuf>,
    tree: &mut BTreeMap<PathBuf, String>,
) {
    let path = top.join(name);
    let status = path.symlink_metadata().unwrap();
    let is_closed = !status.is_symlink()
        && status.mode() & 0o500 != 0o500
        && !rustix::process::geteuid().is_root();
    let set_mode = |mode| fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    is_closed.then(|| set_mode(status.mode() | 0o500));
    let content = match status.is_file() {
        true => fs::read(&path)
            .map(|bytes| {
                format!(
                    "{} {:x} {}",
                    bytes.len(),
                    digest(&bytes),
                    bytes[..bytes.len().min(40)].escape_ascii()
                )
            })
            .unwrap(),
        false => format!("{:?}", path.read_link().ok()),
    };
    let mut note = [0; 64];
    let note = rustix::fs::lgetxattr(&path, "user.note", &mut note)
        .ok()
        .map(|size| note[..size].escape_ascii().to_string());
    let first = names.entry(status.ino()).or_insert_with(|| name.to_owned()).clone();
    tree.insert(
        name.to_owned(),
        format!(
            "{:o} {}:{} {note:?} {content} {first:?}",
            status.mode(),
            status.uid(),
            status.gid()
        ),
    );
    if status.is_dir() {
        let mut entries: Vec<_> =
            fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        entries.sort();
        entries.iter().for_each(|entry| visit(top, &name.join(entry), names, tree));
    }
    is_closed.then(|| set_mode(status.mode()));
}

fn digest(bytes: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(
        &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(),
        bytes,
    )
}

#[track_caller]
pub fn assert_same_tree(
    got: &BTreeMap<PathBuf, String>,
    expected: &BTreeMap<PathBuf, String>,
    context: &str,
) {
    let differs = |path: &&PathBuf| got.get(*path) != expected.get(*path);
    let paths: std::collections::BTreeSet<_> =
        got.keys().chain(expected.keys()).filter(differs).collect();
    let lines: Vec<_> = paths
        .iter()
        .map(|&path| {
            format!("{path:?}: got {:?}, expected {:?}", got.get(path), expected.get(path))
        })
        .collect();
    assert!(lines.is_empty(), "{context}\n{}", lines.join("\n"));
}
