//! A name in a folder that is held open, so that nothing done to the path can turn it elsewhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::path::DecInt;

use super::attributes::FileInfo;
use super::events::before_slow_work;

/// Opens a file only to point at it.
pub(crate) const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// Counts the folders that this process has moved, each of which may have made a path untrue.
pub(super) static FOLDER_MOVES: AtomicU64 = AtomicU64::new(0);

/// A path that leads to the file that `fd` is open on, even when that is a symbolic link.
pub(crate) fn handle_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// The folder and the last name of an absolute path in its plainest spelling. `/` is `.` in `/`.
pub(crate) fn split_last(path: &Path) -> (&Path, &OsStr) {
    let bytes = path.as_os_str().as_bytes();
    let slash = bytes.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
    let (folder, name) =
        (bytes.get(..slash.max(1)), bytes.get(slash + 1..).filter(|it| !it.is_empty()));
    (OsStr::from_bytes(folder.unwrap_or(b"/")).as_ref(), OsStr::from_bytes(name.unwrap_or(b".")))
}

/// [`Path::starts_with`] for two absolute paths in their plainest spelling, which is several times quicker.
pub(crate) fn lies_in(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')) || folder == b"/")
}

/// `/proc/self/fd`. Finding it costs more than reading a link in it. No process forks after using it.
fn own_descriptors() -> io::Result<&'static OwnedFd> {
    static FOLDER: OnceLock<Result<OwnedFd, Errno>> = OnceLock::new();
    let opened = FOLDER.get_or_init(|| fs::open("/proc/self/fd", HANDLE, Mode::empty()));
    opened.as_ref().map_err(|&error| error.into())
}

/// Gives the file that `fd` is open on a further name, which starts at `folder`.
pub(crate) fn link_handle(fd: impl AsFd, folder: impl AsFd, name: &OsStr) -> io::Result<()> {
    Ok(fs::linkat(own_descriptors()?, DecInt::from_fd(fd), folder, name, AtFlags::SYMLINK_FOLLOW)?)
}

/// Where the file that `fd` is open on is, with no links in the path.
pub(super) fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    let (mut above, mut names) = (None::<OwnedFd>, Vec::new());
    loop {
        let at = above.as_ref().map_or(fd, AsFd::as_fd);
        match fs::readlinkat(own_descriptors()?, DecInt::from_fd(at), Vec::new()) {
            Ok(path) => {
                let path = PathBuf::from(OsString::from_vec(path.into_bytes()));
                return Ok(names.iter().rev().fold(path, |path, name| path.join(name)));
            }
            Err(error) if error != Errno::NAMETOOLONG => return Err(error.into()),
            // The kernel spells no path longer than `PATH_MAX`.
            Err(_) => {
                let inode = fs::fstat(at)?.st_ino;
                let parent = fs::openat(at, "..", HANDLE, Mode::empty())?;
                let is_it = |name: &OsString| {
                    fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)
                        .is_ok_and(|it| it.st_ino == inode)
                };
                names.push(
                    list(parent.as_fd())?
                        .into_iter()
                        .map(|it| it.0)
                        .find(is_it)
                        .ok_or(Errno::NOENT)?,
                );
                above = Some(parent);
            }
        }
    }
}

fn list(folder: BorrowedFd<'_>) -> io::Result<Vec<(OsString, FileType, u64)>> {
    let opened = fs::openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let (mut entries, mut buffer) = (Vec::new(), [MaybeUninit::uninit(); 16 * 1024]);
    let mut reader = fs::RawDir::new(opened, &mut buffer);
    while let Some(entry) = reader.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            entries.push((name.to_owned(), entry.file_type(), entry.ino()));
        }
    }
    Ok(entries)
}

/// A folder's mode, if that denies this process some of an owner's `rights`.
fn lacking(folder: &OwnedFd, rights: Mode) -> io::Result<Option<Mode>> {
    if rights.is_empty() {
        return Ok(None);
    }
    let mode = Mode::from_raw_mode(fs::fstat(folder)?.st_mode);
    Ok(Some(mode).filter(|mode| !mode.contains(rights) && !rustix::process::geteuid().is_root()))
}

pub(crate) struct Folder {
    fd: OwnedFd,
    pub path: PathBuf,
    /// [`FOLDER_MOVES`], from before the path was known.
    moves: u64,
    /// The mode to put back, where rights were lent to its owner.
    own_mode: Option<Mode>,
}

impl Folder {
    pub(super) fn new(fd: OwnedFd) -> io::Result<Arc<Self>> {
        let moves = FOLDER_MOVES.load(SeqCst);
        Ok(Arc::new(Self { path: path_of(fd.as_fd())?, fd, moves, own_mode: None }))
    }

    /// The folder at an absolute path, reached through no symbolic link. If its owner lacks
    /// `rights` in it, it has them for as long as this lives.
    pub fn reach(path: &Path, rights: Mode) -> io::Result<Arc<Self>> {
        let (moves, flags) = (FOLDER_MOVES.load(SeqCst), HANDLE | OFlags::DIRECTORY);
        match fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(fd) if lacking(&fd, rights)?.is_none() => {
                return Ok(Arc::new(Self { fd, path: path.into(), moves, own_mode: None }));
            }
            Err(error @ (Errno::NOENT | Errno::NOTDIR)) => return Err(error.into()),
            // One step at a time, rights can be lent, and no path is too long.
            _ => {}
        }
        let fd = fs::open("/", HANDLE, Mode::empty())?;
        let top = Arc::new(Self { fd, path: "/".into(), moves, own_mode: None });
        path.iter().skip(1).try_fold(top, |above, name| {
            let place = above.place(name);
            place.enter(if place.path == path { rights } else { Mode::XUSR })
        })
    }

    pub fn place(self: &Arc<Self>, name: impl AsRef<OsStr>) -> Place {
        let mut path =
            PathBuf::with_capacity(self.path.as_os_str().len() + 1 + name.as_ref().len());
        path.as_mut_os_string().push(&self.path);
        path.push(name.as_ref());
        Place { folder: self.clone(), path }
    }

    /// Whether the path still leads here.
    pub(super) fn is_in_place(&self) -> bool {
        self.moves == FOLDER_MOVES.load(SeqCst)
            || path_of(self.fd.as_fd()).is_ok_and(|now| now == self.path)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.own_mode.map(|mode| fs::chmod(handle_path(&self.fd), mode));
    }
}

#[derive(Clone)]
pub(crate) struct Place {
    pub folder: Arc<Folder>,
    pub path: PathBuf,
}

/// A place that [`Place::walk`] comes to.
pub(crate) struct Visit {
    pub place: Place,
    pub kind: FileType,
    pub inode: u64,
}

impl Place {
    /// The place at an absolute path with no links above it. See [`Folder::reach`] for `rights`.
    pub fn reach(path: &Path, rights: Mode) -> io::Result<Self> {
        Ok(Self {
            folder: Folder::reach(path.parent().unwrap_or(path), rights)?,
            path: path.to_owned(),
        })
    }

    pub fn name(&self) -> &OsStr {
        split_last(&self.path).1
    }

    /// What is here, without following a link.
    pub fn info(&self) -> io::Result<Option<FileInfo>> {
        match FileInfo::at(self.folder.as_fd(), self.name()) {
            Err(Errno::NOENT) => Ok(None),
            info => Ok(Some(info?)),
        }
    }

    pub fn existing(&self) -> io::Result<FileInfo> {
        Ok(self.info()?.ok_or(Errno::NOENT)?)
    }

    pub fn open(&self, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        Ok(fs::openat(&self.folder, self.name(), flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, mode)?)
    }

    /// Opens a regular file, even one that its owner may not read. It never waits, as for a FIFO.
    pub fn read(&self) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = self.open(flags, Mode::empty()).map(File::from).or_else(|error| {
            let handle = self.open(HANDLE, Mode::empty())?;
            let (path, info) = (handle_path(&handle), FileInfo::of(handle.as_fd())?);
            if !info.kind().is_file() || fs::chmod(&path, info.permissions() | Mode::RUSR).is_err()
            {
                return Err(error);
            }
            (File::open(&path), fs::chmod(&path, info.permissions())).0
        })?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::INVAL.into()) }
    }

    pub fn link_target(&self) -> io::Result<OsString> {
        Ok(OsString::from_vec(fs::readlinkat(&self.folder, self.name(), Vec::new())?.into_bytes()))
    }

    /// The folder that is here. See [`Folder::reach`] for `rights`.
    pub fn enter(&self, rights: Mode) -> io::Result<Arc<Folder>> {
        let fd = self.open(HANDLE | OFlags::DIRECTORY, Mode::empty())?;
        let own_mode = lacking(&fd, rights)?
            .filter(|&mode| fs::chmod(handle_path(&fd), mode | rights).is_ok());
        Ok(Arc::new(Folder { fd, path: self.path.clone(), moves: self.folder.moves, own_mode }))
    }

    /// What the folder that is here holds. Another user's that cannot be read holds nothing.
    pub fn children(&self) -> io::Result<Vec<Visit>> {
        self.entries(Mode::RUSR | Mode::XUSR)
    }

    /// The same, with only these `rights` lent.
    pub fn entries(&self, rights: Mode) -> io::Result<Vec<Visit>> {
        let folder = self.enter(rights)?;
        let entries = match list(folder.as_fd()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Vec::new(),
            entries => entries?,
        };
        let visit = |(name, kind, inode)| {
            let place = folder.place(name);
            let kind = if kind == FileType::Unknown { place.info().ok()??.kind() } else { kind };
            Some(Visit { place, kind, inode })
        };
        Ok(entries.into_iter().filter_map(visit).collect())
    }

    /// Visits what is here, and all that is under it, each folder before what it holds.
    pub fn walk(&self, mut visit: impl FnMut(&Visit) -> io::Result<()>) -> io::Result<()> {
        const QUICK: usize = 64;
        let first = self.info()?.map(|info| Visit {
            place: self.clone(),
            kind: info.kind(),
            inode: info.id.inode,
        });
        let (mut ahead, mut count) = (Vec::from_iter(first), 0);
        while let Some(next) = ahead.pop() {
            visit(&next)?;
            count += 1;
            if count == QUICK {
                before_slow_work();
            }
            match next.kind.is_dir().then(|| next.place.children()) {
                Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                children => ahead.extend(children.into_iter().flatten().flatten()),
            }
        }
        Ok(())
    }
}

/// Reaches one place after another, and keeps the last folder open for the next.
pub(crate) struct Cursor {
    rights: Mode,
    last: Option<Arc<Folder>>,
}

impl Cursor {
    /// See [`Folder::reach`] for `rights`.
    pub fn new(rights: Mode) -> Self {
        Self { rights, last: None }
    }

    pub fn place(&mut self, path: &Path) -> io::Result<Place> {
        let parent = split_last(path).0;
        let folder = self.last.take().filter(|last| last.path.as_os_str() == parent.as_os_str());
        let folder = folder.map_or_else(|| Folder::reach(parent, self.rights), Ok)?;
        Ok(Place { folder: self.last.insert(folder).clone(), path: path.to_owned() })
    }
}
