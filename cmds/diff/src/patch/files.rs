//! Reading and changing the files that a patch names, with their backups and rejects.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use agentbox_common::replace::{Replacement, last_backup_number};
use agentbox_common::rewrite::{FileAttributes, Lock};
use agentbox_common::time::Moment;
use rustix::fs::{Timespec, Timestamps, futimens};

use super::args::{Args, Numbering};

/// What a file holds, or where a link points.
#[derive(Clone, Default)]
pub struct Content {
    pub bytes: Vec<u8>,
    /// With the file's type. `None` leaves a file's mode alone.
    pub mode: Option<u32>,
    /// Those of the file that it was read from.
    pub attributes: Option<FileAttributes>,
    pub modified: Option<Moment>,
}

pub fn is_link(mode: Option<u32>) -> bool {
    mode.is_some_and(|mode| mode & libc::S_IFMT == libc::S_IFLNK)
}

/// The files as this run has left them. Under `--dry-run`, changes are only remembered.
pub struct Files<'a> {
    args: &'a Args,
    pretended: HashMap<PathBuf, Option<Content>>,
    written: HashSet<PathBuf>,
    /// Those whose first content is gone, or is in a backup.
    changed: HashSet<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self { args, pretended: HashMap::new(), written: HashSet::new(), changed: HashSet::new() }
    }

    /// The mode and size of a file that exists.
    pub fn stat(&self, path: &Path) -> Option<(u32, u64)> {
        match self.pretended.get(path) {
            Some(content) => content
                .as_ref()
                .map(|file| (file.mode.unwrap_or(libc::S_IFREG), file.bytes.len() as u64)),
            None if self.args.follow_links => {
                path.metadata().ok().map(|stat| (stat.mode(), stat.len()))
            }
            None => path.symlink_metadata().ok().map(|stat| (stat.mode(), stat.len())),
        }
    }

    /// Keeps other tools from rewriting a regular file until the result is dropped.
    pub fn lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        let is_file = self.stat(path).is_some_and(|(mode, _)| mode & libc::S_IFMT == libc::S_IFREG);
        (is_file && !self.args.dry_run).then(|| Lock::open(path)).transpose()
    }

    /// A missing file is empty.
    pub fn read(&self, path: &Path) -> io::Result<Content> {
        if let Some(content) = self.pretended.get(path) {
            return Ok(content.clone().unwrap_or_default());
        }
        let mode = self.stat(path).map(|(mode, _)| mode);
        let bytes = match mode {
            None => Vec::new(),
            _ if is_link(mode) => path.read_link()?.into_os_string().into_vec(),
            _ => fs::read(path)?,
        };
        let attributes = if is_link(mode) { None } else { FileAttributes::at(path).ok() };
        Ok(Content { bytes, mode, attributes, modified: None })
    }

    pub fn write(&mut self, path: &Path, content: Content) -> io::Result<()> {
        if self.args.dry_run {
            self.pretended.insert(path.to_owned(), Some(content));
            return Ok(());
        }
        self.written.insert(path.to_owned());
        self.changed.insert(path.components().filter(is_named).collect());
        store(path, &content)
    }

    /// Writes a file, or adds to it if this run has written it before.
    pub fn accumulate(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let is_device =
            path.symlink_metadata().is_ok_and(|stat| !stat.is_file() && !stat.is_symlink());
        let is_given = [&self.args.output, &self.args.reject_file]
            .iter()
            .any(|given| given.as_deref() == Some(path));
        if self.args.dry_run {
            Ok(())
        } else if self.written.contains(path) && !path.is_symlink()
            || is_given && (is_device || path.starts_with("/dev"))
        {
            fs::OpenOptions::new().append(true).open(path)?.write_all(bytes)
        } else {
            self.write(path, Content { bytes: bytes.to_vec(), ..Content::default() })
        }
    }

    /// Removes a file, and the directories that this leaves empty.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        if self.args.dry_run {
            self.pretended.insert(path.to_owned(), None);
            return Ok(());
        }
        self.written.remove(path);
        self.changed.insert(path.components().filter(is_named).collect());
        unlink(path)?;
        let _ = path.ancestors().skip(1).try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Keeps a copy of a file as it was before this run. That of a new file is empty.
    pub fn back_up(&mut self, path: &Path) -> io::Result<()> {
        if self.args.dry_run || !self.changed.insert(path.components().filter(is_named).collect()) {
            return Ok(());
        }
        let modified = path.metadata().ok().map(|stat| (stat.mtime(), stat.mtime_nsec()));
        store(&self.backup_name(path), &Content { modified, ..self.read(path)? })
    }

    fn backup_name(&self, path: &Path) -> PathBuf {
        let Args { prefix, name_prefix, suffix, numbering, .. } = self.args;
        let name = path.file_name().unwrap_or_default();
        if prefix.is_some() || name_prefix.is_some() || suffix.is_some() {
            let text = |part: &Option<OsString>| part.clone().unwrap_or_default();
            let name = OsString::from_iter([&*text(name_prefix), name, &text(suffix)]);
            return OsString::from_iter([text(prefix), path.with_file_name(name).into()]).into();
        }
        match (numbering, last_backup_number(path)) {
            (Numbering::Never, _) | (Numbering::IfNumberedAlready, None) => {
                let suffix = std::env::var("SIMPLE_BACKUP_SUFFIX")
                    .ok()
                    .filter(|it| !it.is_empty() && !it.contains('/'));
                suffixed(path, suffix.as_deref().unwrap_or(".orig"))
            }
            (_, last) => suffixed(path, &format!(".~{}~", last.unwrap_or(0).saturating_add(1))),
        }
    }
}

/// `f` and `./f` are one file.
fn is_named(part: &Component) -> bool {
    *part != Component::CurDir
}

pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into()
}

fn unlink(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Puts content at a path, in one step for a file. A link there is replaced, never followed.
fn store(path: &Path, content: &Content) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if is_link(content.mode) {
        unlink(path)?;
        return symlink(OsStr::from_bytes(&content.bytes), path);
    }
    let mut file = match content.attributes {
        Some(_) => Replacement::with_mode(path, 0o600)?,
        None => Replacement::new(path)?,
    };
    file.write_all(&content.bytes)?;
    file.flush()?;
    if let Some(attributes) = &content.attributes {
        attributes.give_to(file.file())?;
    }
    if let Some(mode) = content
        .mode
        .filter(|&mode| file.file().metadata().is_ok_and(|new| new.mode() & 0o777 != mode & 0o777))
    {
        file.file().set_permissions(Permissions::from_mode(mode & 0o7777))?;
    }
    if let Some((tv_sec, tv_nsec)) = content.modified {
        let time = Timespec { tv_sec, tv_nsec };
        futimens(file.file(), &Timestamps { last_access: time, last_modification: time })?;
    }
    file.commit()
}
