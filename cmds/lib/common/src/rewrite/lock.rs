//! The lock that every rewrite of a file takes, and the new content that is streamed under it.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::io::Errno;

use super::{FileAttributes, SignalsHeld};
use crate::replace::{Replacement, nameless};

/// How long one holder of the lock is waited for.
const PATIENCE: Duration = Duration::from_secs(10);

/// A regular file under an exclusive `flock`, until this is dropped.
///
/// The lock is on the file itself, so it needs no other file and ends with the process.
pub struct Lock {
    file: File,
    name: PathBuf,
    metadata: Metadata,
}

impl Lock {
    /// Locks the file that `name` leads to, which must be readable. Anything but a regular file is
    /// refused without being opened.
    pub fn open(name: &Path) -> io::Result<Self> {
        loop {
            match fs::metadata(name)?.file_type() {
                kind if kind.is_file() => {}
                kind if kind.is_dir() => return Err(Errno::ISDIR.into()),
                _ => return Err(io::Error::other("not a regular file")),
            }
            let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(name)?;
            wait_for_lock(&file)?;
            // Whoever held the lock may have renamed a new file over this one.
            let metadata = file.metadata()?;
            if metadata.is_file() && is_same(&metadata, &fs::metadata(name)?) {
                return Ok(Self { file, name: name.into(), metadata });
            }
        }
    }

    /// The file, to be read once from its start. The lock lasts until this is closed too.
    pub fn reader(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// The file's status when it was locked.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// What the file has besides its content.
    pub fn attributes(&self) -> io::Result<FileAttributes> {
        FileAttributes::of(&self.file)
    }

    /// The file's own name: the one that was given, unless that is a symbolic link.
    pub fn target(&self) -> io::Result<PathBuf> {
        if self.name.is_symlink() { fs::canonicalize(&self.name) } else { Ok(self.name.clone()) }
    }

    /// Starts a new file for the name that was given. Only the directory need be writable.
    pub fn replace_name(self) -> io::Result<Rewrite> {
        let new = Replacement::with_mode(&self.name, 0o600)?;
        Ok(Rewrite { new: New::Beside(new), lock: self })
    }

    /// Starts a new file for [`Self::target`]. Only its directory need be writable.
    pub fn replace_file(self) -> io::Result<Rewrite> {
        let new = Replacement::with_mode(self.target()?, 0o600)?;
        Ok(Rewrite { new: New::Beside(new), lock: self })
    }

    /// Starts new content that has the effect of writing to the file, which must be writable.
    ///
    /// A file that a rename would part from its other names or its owner, or whose directory is not
    /// writable, is written where it is, once the new content is whole.
    pub fn overwrite(self) -> io::Result<Rewrite> {
        let (file, target) = (self.open_for_writing()?, self.target()?);
        let has_owner =
            |new: &Metadata| (new.uid(), new.gid()) == (self.metadata.uid(), self.metadata.gid());
        let directory = target.with_file_name(".");
        // A file that is mounted by itself cannot be renamed over.
        if self.metadata.nlink() == 1
            && let Ok(new) = Replacement::with_mode(target, 0o600)
            && new
                .file()
                .metadata()
                .is_ok_and(|it| has_owner(&it) && it.dev() == self.metadata.dev())
        {
            return Ok(Rewrite { new: New::Beside(new), lock: self });
        }
        let content = nameless(&directory, 0o600)
            .or_else(|_| nameless(&std::env::temp_dir(), 0o600))
            .or_else(|_| memfd_create("rewrite", MemfdFlags::CLOEXEC).map(File::from))?;
        Ok(Rewrite { new: New::Over { content: BufWriter::new(content), file }, lock: self })
    }

    pub(super) fn open_for_writing(&self) -> io::Result<File> {
        OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(&self.name)
    }
}

/// The new content of a locked file. Dropping it leaves the file as it was.
pub struct Rewrite {
    new: New,
    lock: Lock,
}

enum New {
    Beside(Replacement),
    Over { content: BufWriter<File>, file: File },
}

impl Rewrite {
    /// Puts the new content in place, and ends the lock.
    pub fn commit(self) -> io::Result<()> {
        self.finish(None)
    }

    /// The same, and leaves the old file under the name `backup`. Not for [`Lock::overwrite`].
    pub fn commit_with_backup(self, backup: &Path) -> io::Result<()> {
        self.finish(Some(backup))
    }

    fn finish(mut self, backup: Option<&Path>) -> io::Result<()> {
        self.flush()?;
        match (self.new, backup) {
            (New::Beside(new), _) => {
                self.lock.attributes()?.give_to(new.file())?;
                match backup {
                    Some(backup) => new.commit_with_backup(backup),
                    None => new.commit(),
                }
            }
            (New::Over { content, file }, None) => copy_over(content.get_ref(), &file),
            (New::Over { .. }, Some(_)) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

impl Write for Rewrite {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.new {
            New::Beside(new) => new.write_all(bytes),
            New::Over { content, .. } => content.write_all(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.new {
            New::Beside(new) => new.flush(),
            New::Over { content, .. } => content.flush(),
        }
    }
}

fn copy_over(mut content: &File, mut file: &File) -> io::Result<()> {
    let size = content.metadata()?.len();
    // A full disk is met before the first byte changes.
    if let Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) =
        fallocate(file, FallocateFlags::KEEP_SIZE, 0, size)
    {
        return Err(error.into());
    }
    content.rewind()?;
    let _held = SignalsHeld::new();
    io::copy(&mut content, &mut file)?;
    file.set_len(size)
}

fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Polls, since a blocking lock would hang under a holder that is waiting for this process.
fn wait_for_lock(file: &File) -> io::Result<()> {
    let start = Instant::now();
    let mut is_first_try = true;
    loop {
        let waited = start.elapsed();
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if is_first_try && has_inherited_lock(file) => {
                return Ok(());
            }
            Err(TryLockError::WouldBlock) if waited < PATIENCE => std::thread::sleep(
                (waited / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            ),
            Err(TryLockError::WouldBlock) => {
                let seconds = PATIENCE.as_secs();
                return Err(io::Error::other(format!("locked by another process for {seconds} s")));
            }
            // A file system that has no locks is still written atomically.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(()),
        }
        is_first_try = false;
    }
}

/// Whether the caller holds the lock on this process's behalf, as in `flock FILE sed -i ... FILE`.
fn has_inherited_lock(file: &File) -> bool {
    let (Ok(wanted), Ok(descriptors)) = (file.metadata(), fs::read_dir("/proc/self/fd")) else {
        return false;
    };
    descriptors.flatten().any(|entry| {
        fs::metadata(entry.path()).is_ok_and(|open| is_same(&open, &wanted))
            && fs::read_to_string(Path::new("/proc/self/fdinfo").join(entry.file_name()))
                .is_ok_and(|facts| facts.contains("FLOCK"))
    })
}
