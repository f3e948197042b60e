//! Lists a folder with everything about its files that is the same from run to run.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::{fs, io};

use super::Bytes;

/// A time this near to the folder's own is that of the run, and is left out.
const RECENT_SECONDS: u64 = 24 * 60 * 60;

/// A line for each file below `root`, in byte order:
///
/// ```text
/// d/ 750
/// d/f 640 links=2 mtime=86400 user.note="kept" "content\n"
/// l -> d/f
/// ```
pub fn describe(root: &Path) -> io::Result<String> {
    let now = fs::metadata(root)?.ctime();
    let (mut lines, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir()? {
            let path = entry?.path();
            let metadata = fs::symlink_metadata(&path)?;
            let name = escaped(path.strip_prefix(root).unwrap());
            lines.push(name + &facts(&path, &metadata, now)?.join(" ") + "\n");
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    lines.sort();
    Ok(lines.concat())
}

fn facts(path: &Path, metadata: &fs::Metadata, now: i64) -> io::Result<Vec<String>> {
    let (kind, mode) = (metadata.file_type(), metadata.mode() & 0o7777);
    let mut facts = vec![match kind {
        _ if kind.is_file() => format!(" {mode:03o}"),
        _ if kind.is_dir() => format!("/ {mode:03o}"),
        _ if kind.is_symlink() => format!(" -> {}", escaped(&fs::read_link(path)?)),
        _ if kind.is_fifo() => format!(" {mode:03o} fifo"),
        _ => format!(" {mode:03o} special"),
    }];
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        facts.push(format!("owner={}", metadata.uid()));
    }
    if metadata.gid() != rustix::process::getegid().as_raw() {
        facts.push(format!("group={}", metadata.gid()));
    }
    if !kind.is_dir() && metadata.nlink() > 1 {
        facts.push(format!("links={}", metadata.nlink()));
    }
    if metadata.mtime().abs_diff(now) > RECENT_SECONDS {
        facts.push(match metadata.mtime_nsec() {
            0 => format!("mtime={}", metadata.mtime()),
            nanoseconds => format!("mtime={}.{nanoseconds:09}", metadata.mtime()),
        });
    }
    facts.extend(attributes(path)?);
    if kind.is_file() {
        facts.push(format!("{:?}", Bytes(fs::read(path)?)));
    }
    Ok(facts)
}

/// ACLs are among them. `security.*` is not, since the host's policy sets it.
fn attributes(path: &Path) -> io::Result<Vec<String>> {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let length = rustix::fs::llistxattr(path, &mut names[..])?;
    let mut attributes = Vec::new();
    for name in names[..length].split(|&byte| byte == 0) {
        if !name.is_empty() && !name.starts_with(b"security.") {
            let length = rustix::fs::lgetxattr(path, name, &mut value[..])?;
            let value = Bytes(value[..length].into());
            attributes.push(format!("{}={value:?}", name.escape_ascii()));
        }
    }
    attributes.sort();
    Ok(attributes)
}

fn escaped(path: &Path) -> String {
    path.as_os_str().as_bytes().escape_ascii().to_string()
}
