//! Replacing a file's content so that a reader, a crash or a full disk sees all of it or none.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// New content for a path, in a temporary file beside it. Dropping it changes nothing.
pub struct Replacement {
    file: BufWriter<File>,
    temporary: Option<PathBuf>,
    target: PathBuf,
}

impl Replacement {
    /// Starts new content for `target`, with the mode and owner that it has now, if it exists.
    ///
    /// A symbolic link at `target` is replaced. Resolve it first to keep it.
    pub fn new(target: impl Into<PathBuf>) -> io::Result<Self> {
        let target = target.into();
        let old = fs::metadata(&target).ok();
        let (file, temporary) = create_beside(&target, if old.is_some() { 0o600 } else { 0o666 })?;
        let replacement = Self {
            file: BufWriter::with_capacity(64 * 1024, file),
            temporary: Some(temporary),
            target,
        };
        if let Some(old) = old {
            let file = replacement.file();
            let new = file.metadata()?;
            if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
                // Only root can give a file away; anyone else keeps what they can.
                let _ = fchown(file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(file, None, Some(old.gid())));
            }
            file.set_permissions(Permissions::from_mode(old.mode()))?;
        }
        Ok(replacement)
    }

    /// The temporary file, for setting its mode or times. Flush before setting times.
    pub fn file(&self) -> &File {
        self.file.get_ref()
    }

    /// Puts the new content in place.
    pub fn commit(mut self) -> io::Result<()> {
        self.file.flush()?;
        if let Some(temporary) = &self.temporary {
            fs::rename(temporary, &self.target)?;
        }
        self.temporary = None;
        Ok(())
    }
}

fn create_beside(target: &Path, mode: u32) -> io::Result<(File, PathBuf)> {
    let mut attempt = 0;
    loop {
        let path = target.with_file_name(format!(".agentbox-{}-{attempt}.tmp", std::process::id()));
        match OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            opened => return Ok((opened?, path)),
        }
    }
}

impl Write for Replacement {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}
