//! The files under the operands, depth first and in the byte order of their names.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::input::Input;
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};

/// One step of a walk.
pub enum Item {
    Stdin,
    /// A file that was named.
    Operand(Vec<u8>),
    /// A file that was found in a directory.
    Found(Vec<u8>),
    Failed(Vec<u8>, io::Error),
    /// A link to a directory that the walk is already in.
    Loop(Vec<u8>),
    /// Something to say that is no failure, such as a bad line in an ignore file.
    Notice(String),
}

/// Which files and directories a tool wants.
pub trait Selector {
    /// `path` is an operand.
    fn admits_operand(&mut self, path: &[u8], kind: FileType) -> bool;

    fn admits(&mut self, path: &[u8], name: &[u8], kind: FileType) -> bool;

    /// The walk goes into a directory. `prefix` is what the paths of its entries start with.
    /// Returns what went wrong in reading its rules.
    fn enter(&mut self, _prefix: &[u8], _entries: &[Entry]) -> Vec<Item> {
        Vec::new()
    }

    fn leave(&mut self) {}
}

pub struct Entry {
    pub name: Vec<u8>,
    kind: FileType,
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// With none, a directory operand is handed over like a file.
    pub max_depth: Option<usize>,
    pub follows_links: bool,
    pub stays_on_device: bool,
}

/// A device and an inode.
type Identity = (u64, u64);

struct Directory {
    prefix: Vec<u8>,
    /// Those still to come, the next one last.
    entries: Vec<Entry>,
    /// Known only where the settings need it.
    identity: Option<Identity>,
}

pub struct Walk<S> {
    operands: std::vec::IntoIter<OsString>,
    settings: Settings,
    selector: S,
    open: Vec<Directory>,
    problems: Vec<Item>,
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Calls `act` with a directory and a name in it that lead to `path`, which may be of any length.
fn reach<T>(
    mut path: &[u8],
    act: impl FnOnce(BorrowedFd, &[u8]) -> rustix::io::Result<T>,
) -> io::Result<T> {
    const LONGEST: usize = 4095;
    let mut directory: Option<OwnedFd> = None;
    while path.len() > LONGEST
        && let Some(slash) = memchr::memrchr(b'/', &path[..LONGEST])
    {
        let (from, flags) =
            (directory.as_ref().map_or(CWD, AsFd::as_fd), OFlags::PATH | OFlags::CLOEXEC);
        directory = Some(fs::openat(from, &path[..=slash], flags, Mode::empty())?);
        path = &path[slash..];
        path = &path[path.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    Ok(act(directory.as_ref().map_or(CWD, AsFd::as_fd), path)?)
}

fn open_with(path: &[u8], flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::RDONLY | OFlags::CLOEXEC;
    reach(path, |directory, name| fs::openat(directory, name, flags, Mode::empty())).map(File::from)
}

pub fn open(path: &[u8]) -> io::Result<Input> {
    open_with(path, OFlags::NOCTTY).map(Input::from)
}

pub fn status(path: &[u8]) -> io::Result<Metadata> {
    open_with(path, OFlags::PATH)?.metadata()
}

fn kind_of(path: &[u8], follows_link: bool) -> io::Result<FileType> {
    let flags = if follows_link { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
    let status = reach(path, |directory, name| fs::statat(directory, name, flags));
    Ok(FileType::from_raw_mode(status?.st_mode))
}

impl<S: Selector> Walk<S> {
    /// With no operand it walks the working directory, and paths have no `./`.
    pub fn new(operands: Vec<OsString>, settings: Settings, selector: S) -> Self {
        let is_implicit = operands.is_empty();
        let mut walk = Self {
            operands: operands.into_iter(),
            settings,
            selector,
            open: Vec::new(),
            problems: Vec::new(),
        };
        if is_implicit {
            let problem = walk.descend(Vec::new());
            walk.problems.extend(problem);
        }
        walk
    }

    fn operand(&mut self, path: Vec<u8>) -> Option<Item> {
        if path == b"-" {
            return Some(Item::Stdin);
        }
        match kind_of(&path, true) {
            Err(error) => Some(Item::Failed(path, error)),
            Ok(kind) if !self.selector.admits_operand(&path, kind) => None,
            Ok(FileType::Directory) if self.settings.max_depth.is_some() => self.descend(path),
            Ok(_) => Some(Item::Operand(path)),
        }
    }

    fn entry(&mut self, path: Vec<u8>, Entry { name, mut kind }: Entry) -> Option<Item> {
        let follows_link = self.settings.follows_links;
        if kind == FileType::Unknown || (kind == FileType::Symlink && follows_link) {
            kind = match kind_of(&path, follows_link) {
                Ok(kind) => kind,
                Err(error) => {
                    let is_wanted = self.selector.admits(&path, &name, FileType::RegularFile);
                    return is_wanted.then_some(Item::Failed(path, error));
                }
            };
        }
        if kind == FileType::Symlink || !self.selector.admits(&path, &name, kind) {
            return None;
        }
        if kind == FileType::Directory { self.descend(path) } else { Some(Item::Found(path)) }
    }

    fn descend(&mut self, path: Vec<u8>) -> Option<Item> {
        if Some(self.open.len()) >= self.settings.max_depth {
            return None;
        }
        let shown: &[u8] = if path.is_empty() { b"." } else { &path };
        let (entries, identity) = match self.list(shown) {
            Ok(listed) => listed,
            Err(error) => return Some(Item::Failed(shown.to_vec(), error)),
        };
        if let Some((device, _)) = identity {
            if self.open.iter().any(|above| above.identity == identity) {
                return Some(Item::Loop(path));
            }
            let top = self.open.first().and_then(|top| top.identity);
            if self.settings.stays_on_device && top.is_some_and(|top| top.0 != device) {
                return None;
            }
        }
        let mut prefix = path;
        if !prefix.is_empty() {
            prefix.truncate(prefix.iter().rposition(|&byte| byte != b'/').map_or(0, |at| at + 1));
            prefix.push(b'/');
        }
        self.problems.extend(self.selector.enter(&prefix, &entries));
        self.open.push(Directory { prefix, entries, identity });
        None
    }

    fn list(&self, path: &[u8]) -> io::Result<(Vec<Entry>, Option<Identity>)> {
        let directory = open_with(path, OFlags::DIRECTORY)?;
        let mut identity = None;
        if self.settings.follows_links || self.settings.stays_on_device {
            let status = directory.metadata()?;
            identity = Some((status.dev(), status.ino()));
        }
        let mut entries = Vec::new();
        agentbox_common::directory::read(directory, |name, kind| {
            entries.push(Entry { name: name.to_vec(), kind });
            true
        })?;
        entries.sort_unstable_by(|a, b| b.name.cmp(&a.name));
        Ok((entries, identity))
    }
}

impl<S: Selector> Iterator for Walk<S> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        loop {
            if let Some(problem) = self.problems.pop() {
                return Some(problem);
            }
            let item = if let Some(directory) = self.open.last_mut() {
                let Some(entry) = directory.entries.pop() else {
                    self.open.pop();
                    self.selector.leave();
                    continue;
                };
                let path = [directory.prefix.as_slice(), &entry.name].concat();
                self.entry(path, entry)
            } else {
                let operand = self.operands.next()?;
                self.operand(operand.into_vec())
            };
            if item.is_some() {
                return item;
            }
        }
    }
}
