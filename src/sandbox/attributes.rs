//! What a file is besides its content: its identity, kind, mode, owner and extended attributes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, StatxFlags, StatxTimestamp, Uid, XattrFlags};
use rustix::io::Errno;

use super::place::{HANDLE, Place, handle_path};

/// The bits that make a program run with its owner's rights.
pub(crate) const SET_ID: Mode = Mode::SUID.union(Mode::SGID);

/// Tells one file from every other, also from a later one that is given the same inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
    /// 0 where the file system does not say. Every time here is in nanoseconds since 1970.
    pub born: i64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FileInfo {
    pub id: FileId,
    /// With the kind.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub links: u32,
    pub size: u64,
    pub modified: i64,
    /// When anything about it last changed.
    pub changed: i64,
}

impl FileInfo {
    pub(super) fn at(folder: BorrowedFd<'_>, name: &OsStr) -> Result<Self, Errno> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let it = fs::statx(folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
        let time = |at: StatxTimestamp| {
            at.tv_sec.saturating_mul(1_000_000_000).saturating_add(at.tv_nsec.into())
        };
        Ok(Self {
            id: FileId {
                device: fs::makedev(it.stx_dev_major, it.stx_dev_minor),
                inode: it.stx_ino,
                born: time(it.stx_btime),
            },
            mode: it.stx_mode.into(),
            user: it.stx_uid,
            group: it.stx_gid,
            links: it.stx_nlink,
            size: it.stx_size,
            modified: time(it.stx_mtime),
            changed: time(it.stx_ctime),
        })
    }

    pub fn of(file: BorrowedFd<'_>) -> io::Result<Self> {
        Ok(Self::at(file, "".as_ref())?)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn permissions(&self) -> Mode {
        Mode::from_raw_mode(self.mode)
    }

    /// Whether it has another name.
    pub fn is_shared(&self) -> bool {
        self.links > 1 && !self.kind().is_dir()
    }
}

/// Each extended attribute's name and value. ACLs are among them.
pub(crate) type Extended = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attributes {
    /// With the kind.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub extended: Extended,
}

impl Attributes {
    pub fn read(place: &Place, info: &FileInfo) -> Self {
        // No name fits in one byte, so this asks whether there is any.
        let ask = |path: &Path| fs::llistxattr(path, &mut [0; 1]);
        let has_any = ask(&place.path) != Ok(0)
            && ask(&handle_path(&place.folder).join(place.name())) == Err(Errno::RANGE);
        let handle = has_any.then(|| place.open(HANDLE, Mode::empty()).ok()).flatten();
        let extended = handle.map(|handle| extended(&handle_path(&handle))).unwrap_or_default();
        Self { mode: info.mode, user: info.user, group: info.group, extended }
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// Gives them to the file that `handle` is open on. What is the same already is left alone.
    pub fn apply(&self, handle: impl AsFd) -> io::Result<()> {
        let (path, now) = (handle_path(&handle), FileInfo::of(handle.as_fd())?);
        if (now.user, now.group) != (self.user, self.group) {
            let (user, group) = (Uid::from_raw(self.user), Gid::from_raw(self.group));
            match fs::chownat(&handle, "", Some(user), Some(group), AtFlags::EMPTY_PATH) {
                // Only root can give a file away, and its content matters more.
                Ok(()) | Err(Errno::PERM) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // These work on all but a bare handle, and are quicker than a path through `/proc`.
        let has_none = fs::flistxattr(&handle, &mut [0; 1]) == Ok(0);
        if has_none && self.extended.is_empty() {
            return Ok(fs::fchmod(&handle, Mode::from_raw_mode(self.mode))?);
        }
        let had = extended(&path);
        if had != self.extended && !self.kind().is_symlink() {
            // Setting one takes the right to write.
            fs::chmod(&path, now.permissions() | Mode::WUSR)?;
            for name in had.keys().filter(|name| !self.extended.contains_key(*name)) {
                fs::removexattr(&path, &name[..])?;
            }
            // An ACL can take that right away, and `user.` sorts after `system.`.
            for (name, value) in self.extended.iter().rev() {
                fs::setxattr(&path, &name[..], value, XattrFlags::empty())?;
            }
        }
        if !self.kind().is_symlink() {
            fs::chmod(&path, Mode::from_raw_mode(self.mode))?;
        }
        Ok(())
    }
}

/// Those that a call could set. The system labels files by itself.
fn extended(path: &Path) -> Extended {
    /// The kernel's limit, for the list of names and for each value.
    const LARGEST: usize = 1 << 16;
    let mut room = [MaybeUninit::uninit(); LARGEST];
    let names = fs::listxattr(path, &mut room).map_or(Vec::new(), |(names, _)| names.to_vec());
    let names = names
        .split(|&byte| byte == 0)
        .filter(|name| name.starts_with(b"user.") || name.starts_with(b"system.posix_acl"));
    let entry = |name: &[u8]| {
        let mut get = || fs::getxattr(path, name, &mut room).map(|(value, _)| value.to_vec());
        let value = get().or_else(|_| {
            // Reading one takes the right to read.
            let mode = Mode::from_raw_mode(fs::stat(path)?.st_mode);
            fs::chmod(path, mode | Mode::RUSR)?;
            (get(), fs::chmod(path, mode)).0
        });
        Some((name.to_vec(), value.ok()?))
    };
    names.filter_map(entry).collect()
}
