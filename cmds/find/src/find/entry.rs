//! A file met on the walk. It is examined only if something asks for more than its name and type.

use std::cell::OnceCell;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, FileType, Stat};
use rustix::io::{Errno, Result};

/// Since the epoch.
pub type Nanoseconds = i128;
pub const SECOND: Nanoseconds = 1_000_000_000;

/// A device and an inode.
pub type Identity = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Access,
    Change,
    Modification,
}

impl Clock {
    pub fn named(letter: u8) -> Option<Self> {
        match letter {
            b'a' => Some(Self::Access),
            b'c' => Some(Self::Change),
            b'm' => Some(Self::Modification),
            _ => None,
        }
    }

    pub fn of(self, stat: &Stat) -> Nanoseconds {
        let (seconds, fraction) = match self {
            Self::Access => (stat.st_atime, stat.st_atime_nsec),
            Self::Change => (stat.st_ctime, stat.st_ctime_nsec),
            Self::Modification => (stat.st_mtime, stat.st_mtime_nsec),
        };
        Nanoseconds::from(seconds) * SECOND + Nanoseconds::from(fraction)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Follow,
    Keep,
}

/// Each type's letter for `-type`.
pub const TYPES: [(FileType, u8); 7] = [
    (FileType::RegularFile, b'f'),
    (FileType::Directory, b'd'),
    (FileType::Symlink, b'l'),
    (FileType::BlockDevice, b'b'),
    (FileType::CharacterDevice, b'c'),
    (FileType::Fifo, b'p'),
    (FileType::Socket, b's'),
];

pub fn identity(stat: &Stat) -> Identity {
    (stat.st_dev, stat.st_ino)
}

pub fn type_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A link that leads nowhere stands for itself.
pub fn examine(directory: BorrowedFd, name: &[u8], links: Links) -> Result<Stat> {
    match (links == Links::Follow).then(|| fs::statat(directory, name, AtFlags::empty())) {
        None | Some(Err(Errno::NOENT | Errno::NOTDIR)) => {
            fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)
        }
        Some(examined) => examined,
    }
}

pub struct Entry<'a> {
    pub path: &'a [u8],
    /// The length of the starting point in `path`.
    pub root_length: usize,
    pub depth: usize,
    /// `name` is relative to this.
    pub directory: BorrowedFd<'a>,
    pub name: &'a [u8],
    pub kind: FileType,
    pub links: Links,
    pub stat: OnceCell<Stat>,
}

impl Entry<'_> {
    pub fn stat(&self) -> Result<&Stat> {
        if let Some(stat) = self.stat.get() {
            return Ok(stat);
        }
        examine(self.directory, self.name, self.links).map(|stat| self.stat.get_or_init(|| stat))
    }

    pub fn link_target(&self) -> Result<Option<Vec<u8>>> {
        let read = || fs::readlinkat(self.directory, self.name, []).map(Into::into);
        (self.kind == FileType::Symlink).then(read).transpose()
    }

    /// The path without slashes at its end, unless it is nothing else.
    pub fn trimmed_path(&self) -> &[u8] {
        &self.path[..self.path.iter().rposition(|&byte| byte != b'/').unwrap_or(0) + 1]
    }

    /// Where the last component of the path starts.
    pub fn base_start(&self) -> usize {
        let trimmed = self.trimmed_path();
        memchr::memrchr(b'/', &trimmed[..trimmed.len() - 1]).map_or(0, |slash| slash + 1)
    }

    pub fn base_name(&self) -> &[u8] {
        if self.depth > 0 { self.name } else { &self.trimmed_path()[self.base_start()..] }
    }
}
