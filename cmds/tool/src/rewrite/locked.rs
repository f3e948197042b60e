//! A file that is held from the moment it is read until it is replaced.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use crate::replace::Replacement;
use crate::text::cause;

/// How long one holder of the lock is waited for.
const PATIENCE: Duration = Duration::from_secs(10);
/// Linux's limit on an extended attribute, and on a file's list of them.
const LARGEST_ATTRIBUTE: usize = 64 * 1024;

/// A regular file and its content, under an exclusive `flock` until this is dropped.
///
/// The lock is on the file itself, so it needs no other file and ends with the process.
pub struct Locked {
    file: File,
    path: PathBuf,
    metadata: Metadata,
    content: Vec<u8>,
    /// Why the file could not be opened for writing.
    unwritable: Option<io::Error>,
}

impl Locked {
    /// Locks and reads the file that `path` leads to.
    pub fn open(path: &Path) -> io::Result<Self> {
        loop {
            let path = fs::canonicalize(path)?;
            match fs::metadata(&path)?.file_type() {
                kind if kind.is_file() => {}
                kind if kind.is_dir() => return Err(io::Error::from_raw_os_error(libc::EISDIR)),
                _ => return Err(io::Error::other("not a regular file")),
            }
            let open = |write| {
                OpenOptions::new()
                    .read(true)
                    .write(write)
                    .custom_flags(libc::O_NONBLOCK)
                    .open(&path)
            };
            let (mut file, unwritable) = match open(true) {
                Ok(file) => (file, None),
                Err(error) => (open(false)?, Some(error)),
            };
            lock(&file)?;
            // Whoever held the lock may have renamed a new file over this one.
            let (metadata, named) = (file.metadata()?, fs::metadata(&path)?);
            if (metadata.dev(), metadata.ino()) == (named.dev(), named.ino()) {
                let mut content = Vec::new();
                file.read_to_end(&mut content)?;
                return Ok(Self { file, path, metadata, content, unwritable });
            }
        }
    }

    /// What the file held when it was locked.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// The file's status when it was locked.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// What the user should be told once the file is replaced, if it has other hard links.
    pub fn link_warning(&self) -> Option<&'static str> {
        (self.metadata.nlink() > 1).then_some("its other hard links keep the old content")
    }

    /// Writes `content` beside the file, with its mode, owner and extended attributes. A full disk
    /// fails here, so that only the rename is left for [`Replacement::commit`].
    pub fn stage(&self, content: &[u8]) -> io::Result<Replacement> {
        // A rename would get past the file's mode, and so would root.
        if self.metadata.permissions().readonly() {
            return Err(io::Error::other("the file is read-only; chmod u+w allows the change"));
        }
        if let Some(error) = &self.unwritable {
            return Err(io::Error::new(error.kind(), cause(error)));
        }
        let mut replacement = Replacement::new(&self.path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write beside it: {}", cause(&error)))
        })?;
        replacement.write_all(content)?;
        replacement.flush()?;
        self.copy_attributes(replacement.file())?;
        Ok(replacement)
    }

    /// Gives `to` this file's mode, and those of its extended attributes that can be set.
    pub fn copy_attributes(&self, to: &File) -> io::Result<()> {
        if flistxattr(&self.file, &mut [0u8; 0]).is_ok_and(|size| size > 0) {
            let (mut names, mut value) = (vec![0u8; LARGEST_ATTRIBUTE], vec![0; LARGEST_ATTRIBUTE]);
            let size = flistxattr(&self.file, &mut names[..])?;
            for name in names[..size].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
                let _ = fgetxattr(&self.file, name, &mut value[..])
                    .and_then(|size| fsetxattr(to, name, &value[..size], XattrFlags::empty()));
            }
        }
        // Writing clears the set-user-ID bit.
        if to.metadata()?.mode() != self.metadata.mode() {
            to.set_permissions(self.metadata.permissions())?;
        }
        Ok(())
    }
}

/// Polls, since a blocking lock would hang under a holder that is waiting for this process.
fn lock(file: &File) -> io::Result<()> {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        match file.try_lock() {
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
    }
}
