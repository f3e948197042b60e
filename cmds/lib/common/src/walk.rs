//! Walks a tree depth first, in each directory's own order.
//!
//! Files are reached through their directory's descriptor, so that no path is too long and no link
//! that appears on the way can lead elsewhere.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};
use foldhash::HashMap;
use rustix::fs::{AtFlags, CWD, FileType, Stat, fstat, statat};
use rustix::io::Errno;

use crate::directory;

/// The directories that the walk is in, by device and inode, each with the length of its path.
type Ancestors = HashMap<(u64, u64), usize>;

/// A file that the walk has come to.
pub struct Entry<'a> {
    /// The directory that `name` is relative to.
    pub parent: BorrowedFd<'a>,
    /// For the root, all of its path.
    pub name: &'a [u8],
    /// For messages. It can be too long to use.
    pub path: &'a Path,
    /// 0 for the root.
    pub depth: usize,
    /// What its directory says of it, which may be `Unknown`.
    pub kind: FileType,
    /// On leaving a directory that was read, its status from before that.
    pub opened: Option<&'a Stat>,
    ancestors: &'a Ancestors,
}

impl<'a> Entry<'a> {
    /// Its status, or if this `follows`, that of what it links to.
    pub fn status(&self, follows: bool) -> rustix::io::Result<Stat> {
        let flags = if follows { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        statat(self.parent, self.name, flags)
    }

    /// The path of `file`, if it is a directory that this entry is inside.
    pub fn ancestor(&self, file: &Stat) -> Option<&'a [u8]> {
        let length = self.ancestors.get(&identity(file))?;
        Some(&self.path.as_os_str().as_bytes()[..*length])
    }

    /// Words an error as `WHAT 'PATH': cause`.
    pub fn failure(&self, what: &str, error: Errno) -> Error {
        Error::io(format!("{what} {}", shell_quote(self.path)), &error.into())
    }
}

/// What the walk does after it has come to a file.
pub enum Course {
    /// Goes on to the next file.
    Next,
    /// Goes into the directory.
    Descend {
        /// Whether it may be reached through a link.
        follows: bool,
    },
    /// Ends at once.
    Stop,
}

/// What a tool does on a walk.
pub trait Visitor {
    /// Directories further up than this are closed, and found again through `..`.
    const MOST_OPEN: usize = 16;

    /// The walk has come to a file.
    fn enter(&mut self, entry: &Entry) -> Result<Course>;

    /// Follows each [`Course::Descend`], with the reason if the directory could not be read.
    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()>;
}

/// A directory that the walk is in.
struct Level {
    dir: Option<OwnedFd>,
    status: Stat,
    names: Vec<u8>,
    /// Those yet to visit, each with its place in `names`.
    children: std::vec::IntoIter<(Range<usize>, FileType)>,
    /// Where its own name is in the path.
    name: Range<usize>,
    /// Whether its `..` may be another directory than the level above.
    may_be_linked: bool,
}

/// Walks from `root`, where as in coreutils several slashes at the end count as one.
pub fn walk(root: &OsStr, visitor: &mut impl Visitor) -> Result<()> {
    let mut root = root.as_bytes();
    while root.len() > 2 && root.ends_with(b"//") {
        root = &root[..root.len() - 1];
    }
    walk_verbatim(root, visitor)
}

/// Walks from `root`, which each path starts with.
pub fn walk_verbatim<V: Visitor>(root: &[u8], visitor: &mut V) -> Result<()> {
    let mut path = root.to_vec();
    let (mut levels, mut ancestors) = (Vec::<Level>::new(), Ancestors::default());
    let mut arrived = Some((0, FileType::Unknown));
    loop {
        if let Some((start, kind)) = arrived.take() {
            let entry = entry(&levels, &path, start, kind, &ancestors);
            match visitor.enter(&entry)? {
                Course::Next => {}
                Course::Stop => return Ok(()),
                Course::Descend { follows } => match open(&entry, follows, start..path.len()) {
                    Ok(level) => {
                        ancestors.entry(identity(&level.status)).or_insert(path.len());
                        levels.push(level);
                        if let Some(at) = levels.len().checked_sub(V::MOST_OPEN)
                            && !levels[at + 1].may_be_linked
                        {
                            levels[at].dir = None;
                        }
                    }
                    Err(error) => visitor.leave(&entry, Some(error))?,
                },
            }
        }
        let Some(level) = levels.last_mut() else { return Ok(()) };
        path.truncate(level.name.end);
        if let Some((name, kind)) = level.children.next() {
            if !path.ends_with(b"/") {
                path.push(b'/');
            }
            arrived = Some((path.len(), kind));
            path.extend_from_slice(&level.names[name]);
        } else if let Some(done) = levels.pop() {
            if ancestors.get(&identity(&done.status)) == Some(&path.len()) {
                ancestors.remove(&identity(&done.status));
            }
            if let Some(above) = levels.last_mut().filter(|above| above.dir.is_none()) {
                above.dir = Some(climb(&done, &above.status).ok_or_else(|| {
                    let path = shell_quote(OsStr::from_bytes(&path));
                    Error::new(format!("stopped: {path} was moved during the walk"))
                })?);
            }
            let entry = entry(&levels, &path, done.name.start, FileType::Directory, &ancestors);
            visitor.leave(&Entry { opened: Some(&done.status), ..entry }, None)?;
        }
    }
}

#[inline]
fn entry<'a>(
    levels: &'a [Level],
    path: &'a [u8],
    start: usize,
    kind: FileType,
    ancestors: &'a Ancestors,
) -> Entry<'a> {
    let parent = levels.last().and_then(|level| level.dir.as_ref()).map_or(CWD, OwnedFd::as_fd);
    let (name, path) = (&path[start..], Path::new(OsStr::from_bytes(path)));
    Entry { parent, name, path, depth: levels.len(), kind, opened: None, ancestors }
}

fn identity(file: &Stat) -> (u64, u64) {
    (file.st_dev, file.st_ino)
}

fn open(entry: &Entry, follows: bool, name: Range<usize>) -> rustix::io::Result<Level> {
    let dir = directory::open(entry.parent, entry.name, follows)?;
    let (status, mut names, mut children) = (fstat(&dir)?, Vec::new(), Vec::new());
    directory::read(&dir, |name, kind| {
        children.push((names.len()..names.len() + name.len(), kind));
        names.extend_from_slice(name);
        true
    })?;
    let may_be_linked = follows && !entry.kind.is_dir();
    Ok(Level { dir: Some(dir), status, names, children: children.into_iter(), name, may_be_linked })
}

fn climb(from: &Level, expected: &Stat) -> Option<OwnedFd> {
    let dir = directory::open(from.dir.as_ref()?.as_fd(), b"..", false).ok()?;
    fstat(&dir).is_ok_and(|found| identity(&found) == identity(expected)).then_some(dir)
}
