//! A file whose whole content is held from the moment it is read until it is replaced.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::text::cause;

use super::Lock;
use crate::replace::Replacement;

/// A regular file under its [`Lock`], and its content.
pub struct Locked {
    lock: Lock,
    content: Vec<u8>,
}

impl Locked {
    /// Locks and reads the file that `path` leads to.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (lock, mut content) = (Lock::open(path)?, Vec::new());
        lock.reader()?.read_to_end(&mut content)?;
        Ok(Self { lock, content })
    }

    /// What the file held when it was locked.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// The file's status when it was locked.
    pub fn metadata(&self) -> &Metadata {
        self.lock.metadata()
    }

    /// What the user should be told once the file is replaced, if it has other hard links.
    pub fn link_warning(&self) -> Option<&'static str> {
        (self.metadata().nlink() > 1).then_some("its other hard links keep the old content")
    }

    /// Writes `content` beside the file, with its attributes. A full disk fails here, so that only
    /// the rename is left for [`Replacement::commit`]. A file that is not writable is refused.
    pub fn stage(&self, content: &[u8]) -> io::Result<Replacement> {
        // A rename would get past the file's mode, and so would root.
        if self.metadata().permissions().readonly() {
            return Err(io::Error::other("the file is read-only; chmod u+w allows the change"));
        }
        self.lock.open_for_writing()?;
        let mut new = Replacement::with_mode(self.lock.target()?, 0o600).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write beside it: {}", cause(&error)))
        })?;
        new.write_all(content)?;
        new.flush()?;
        self.copy_attributes(new.file())?;
        Ok(new)
    }

    /// Gives `to` this file's [`FileAttributes`](super::FileAttributes).
    pub fn copy_attributes(&self, to: &File) -> io::Result<()> {
        self.lock.attributes()?.give_to(to)
    }
}
