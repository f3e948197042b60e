//! Walks a tree from open directories, so that no path is too long and no link that appears on the
//! way can lead elsewhere.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RawDir, Stat, fstat, openat, statat};
use rustix::io::Errno;

use super::Identity;

/// Directories further up than this are closed, and found again through `..`.
const MOST_OPEN: usize = 16;

/// A file that the walk has come to.
pub struct Entry<'a> {
    pub parent: BorrowedFd<'a>,
    pub name: &'a [u8],
    /// For messages. It can be too long to use.
    pub path: &'a Path,
    /// 0 for the operand.
    pub depth: usize,
    /// What its directory says of it, which may be `Unknown`.
    pub kind: FileType,
    ancestors: &'a HashSet<Identity>,
}

impl Entry<'_> {
    pub fn status(&self, follows: bool) -> rustix::io::Result<Stat> {
        let flags = if follows { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        statat(self.parent, self.name, flags)
    }

    /// Whether `file` is a directory that this entry is inside.
    pub fn is_inside(&self, file: &Stat) -> bool {
        self.ancestors.contains(&(file.st_dev, file.st_ino))
    }

    /// Words an error as `WHAT 'PATH': cause`.
    pub fn failure(&self, what: &str, error: Errno) -> Error {
        super::failure(what, self.path)(error.into())
    }
}

/// What the walk does after it has come to a file.
pub enum Step {
    Next,
    /// Goes into the directory, which may be reached through a link only if it `follows`.
    Descend {
        follows: bool,
    },
}

pub trait Visitor {
    fn enter(&mut self, entry: &Entry) -> Result<Step>;
    /// Follows each [`Step::Descend`], with the reason if the directory could not be read.
    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()>;
}

/// A directory that the walk is in.
struct Level {
    dir: Option<OwnedFd>,
    identity: Identity,
    names: std::vec::IntoIter<(Vec<u8>, FileType)>,
    /// Where its own name is in the path.
    name: std::ops::Range<usize>,
    /// Whether its `..` may be another directory than the level above.
    may_be_linked: bool,
}

pub fn walk(operand: &OsStr, visitor: &mut impl Visitor) -> Result<()> {
    let mut path = operand.as_bytes().to_vec();
    while path.len() > 2 && path.ends_with(b"//") {
        path.pop();
    }
    let (mut levels, mut ancestors) = (Vec::<Level>::new(), HashSet::new());
    let mut arrived = Some((0, FileType::Unknown));
    loop {
        if let Some((start, kind)) = arrived.take() {
            let entry = entry(&levels, &path, start, kind, &ancestors);
            if let Step::Descend { follows } = visitor.enter(&entry)? {
                match open(&entry, follows, start..path.len()) {
                    Ok(level) => {
                        ancestors.insert(level.identity);
                        levels.push(level);
                        if let Some(at) = levels.len().checked_sub(MOST_OPEN)
                            && !levels[at + 1].may_be_linked
                        {
                            levels[at].dir = None;
                        }
                    }
                    Err(error) => visitor.leave(&entry, Some(error))?,
                }
            }
        }
        let Some(level) = levels.last_mut() else { return Ok(()) };
        path.truncate(level.name.end);
        if let Some((name, kind)) = level.names.next() {
            path.extend((!path.ends_with(b"/")).then_some(b'/'));
            arrived = Some((path.len(), kind));
            path.extend(name);
        } else if let Some(done) = levels.pop() {
            ancestors.remove(&done.identity);
            if let Some(above) = levels.last_mut().filter(|above| above.dir.is_none()) {
                above.dir = Some(climb(&done, above.identity).ok_or_else(|| {
                    let path = shell_quote(OsStr::from_bytes(&path));
                    Error::new(format!("stopped: {path} was moved during the walk"))
                })?);
            }
            let kind = FileType::Directory;
            visitor.leave(&entry(&levels, &path, done.name.start, kind, &ancestors), None)?;
        }
    }
}

fn entry<'a>(
    levels: &'a [Level],
    path: &'a [u8],
    start: usize,
    kind: FileType,
    ancestors: &'a HashSet<Identity>,
) -> Entry<'a> {
    let parent = levels.last().and_then(|level| level.dir.as_ref()).map_or(CWD, OwnedFd::as_fd);
    let (name, path) = (&path[start..], Path::new(OsStr::from_bytes(path)));
    Entry { parent, name, path, depth: levels.len(), kind, ancestors }
}

const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

fn open(entry: &Entry, follows: bool, name: std::ops::Range<usize>) -> rustix::io::Result<Level> {
    let flags = if follows { DIRECTORY } else { DIRECTORY | OFlags::NOFOLLOW };
    let dir = openat(entry.parent, entry.name, flags, Mode::empty())?;
    let status = fstat(&dir)?;
    let (mut buffer, mut names) = (Vec::with_capacity(32 * 1024), Vec::new());
    let mut reader = RawDir::new(&dir, buffer.spare_capacity_mut());
    while let Some(found) = reader.next().transpose()? {
        let name = found.file_name().to_bytes();
        if !matches!(name, b"." | b"..") {
            names.push((name.to_vec(), found.file_type()));
        }
    }
    let (identity, may_be_linked) =
        ((status.st_dev, status.st_ino), follows && !entry.kind.is_dir());
    Ok(Level { dir: Some(dir), identity, names: names.into_iter(), name, may_be_linked })
}

fn climb(from: &Level, expected: Identity) -> Option<OwnedFd> {
    let dir = openat(from.dir.as_ref()?, "..", DIRECTORY, Mode::empty()).ok()?;
    fstat(&dir).is_ok_and(|found| (found.st_dev, found.st_ino) == expected).then_some(dir)
}
