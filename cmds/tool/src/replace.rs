//! Replacing a file's content so that a reader, a crash or a full disk sees all of it or none.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};

/// New content for a path, in a temporary file beside it. Dropping it changes nothing.
///
/// Where the file system allows, that file has no name until it is whole, so a kill leaves no trace.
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
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let (file, temporary) = match create_nameless(&target, mode) {
            Some(file) => (file, None),
            None => {
                let create = |path: &Path| {
                    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
                };
                beside(&target, create).map(|(file, path)| (file, Some(path)))?
            }
        };
        let replacement =
            Self { file: BufWriter::with_capacity(64 * 1024, file), temporary, target };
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
        if self.temporary.is_none() {
            let link = |path: &Path| {
                Ok(linkat(CWD, handle(self.file()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
            };
            self.temporary = Some(beside(&self.target, link)?.1);
        }
        if let Some(temporary) = &self.temporary {
            fs::rename(temporary, &self.target)?;
        }
        self.temporary = None;
        Ok(())
    }
}

fn create_nameless(target: &Path, mode: u32) -> Option<File> {
    let dir = target.with_file_name(".");
    let file =
        OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(dir).ok()?;
    handle(&file).exists().then_some(file)
}

/// The only way by which an ordinary user can give a nameless file a name.
fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Makes a file under the first free name beside `target`.
pub fn beside<T>(target: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(T, PathBuf)> {
    let mut attempt = 0;
    loop {
        let path = target.with_file_name(format!(".agentbox-{}-{attempt}.tmp", std::process::id()));
        match make(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            made => return Ok((made?, path)),
        }
    }
}

/// The highest `N` among the backups `NAME.~N~` beside a file.
pub fn last_backup_number(path: &Path) -> Option<u128> {
    let start = [path.file_name()?.as_bytes(), b".~"].concat();
    let number = |name: OsString| {
        let digits = name.as_bytes().strip_prefix(&*start)?.strip_suffix(b"~")?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    };
    let entries = path.with_file_name(".").read_dir().ok()?;
    entries.filter_map(|entry| number(entry.ok()?.file_name())).max()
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
