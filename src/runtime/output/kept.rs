//! The files that hold output which was cut or is not text. The oldest go when they pass a limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::fs::{AtFlags, Mode, OFlags};

use crate::base::lock;
use crate::sandbox::open_exactly;

pub(crate) const MOST_KEPT_BYTES: u64 = 1 << 30;
/// What a file costs besides its content, so that countless tiny ones pass the limit too.
const FILE_OVERHEAD: u64 = 64 * 1024;

pub(crate) struct Kept {
    path: PathBuf,
    limit: u64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    made: u64,
    /// Counts the files that are still being written too.
    bytes: u64,
    finished: VecDeque<(String, u64)>,
}

/// A file that is removed on drop, unless it is [kept](Self::keep).
pub(crate) struct KeptFile {
    kept: Arc<Kept>,
    name: String,
    file: File,
    cost: u64,
    is_kept: bool,
}

impl Kept {
    /// `path` has no links in it.
    pub fn new(path: PathBuf, limit: u64) -> Self {
        Self { path, limit, ledger: Mutex::default() }
    }

    /// A cleaner may remove the folder, and where a root holds it a call may put a link in its place.
    fn dir(&self) -> io::Result<std::os::fd::OwnedFd> {
        open_exactly(&self.path)
    }

    pub fn create(self: &Arc<Self>, extension: &str) -> io::Result<KeptFile> {
        let name = {
            let mut ledger = lock(&self.ledger);
            ledger.made += 1;
            format!("{}.{extension}", ledger.made)
        };
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(self.dir()?, &name, flags, Mode::RUSR | Mode::WUSR)?.into();
        let mut file = KeptFile { kept: self.clone(), name, file, cost: 0, is_kept: false };
        file.charge(FILE_OVERHEAD)?;
        Ok(file)
    }

    fn remove(&self, ledger: &mut Ledger, name: &str, cost: u64) {
        let _ = self.dir().map(|dir| rustix::fs::unlinkat(dir, name, AtFlags::empty()));
        ledger.bytes -= cost;
    }
}

impl KeptFile {
    pub fn path(&self) -> PathBuf {
        self.kept.path.join(&self.name)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.charge(bytes.len() as u64)?;
        self.file.write_all(bytes)
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }

    fn charge(&mut self, bytes: u64) -> io::Result<()> {
        let ledger = &mut *lock(&self.kept.ledger);
        while ledger.bytes + bytes > self.kept.limit {
            let full = || {
                io::Error::other(format!(
                    "the running calls' output passes the limit of {} MiB",
                    self.kept.limit >> 20
                ))
            };
            let (name, cost) = ledger.finished.pop_front().ok_or_else(full)?;
            self.kept.remove(ledger, &name, cost);
        }
        ledger.bytes += bytes;
        self.cost += bytes;
        Ok(())
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        let ledger = &mut *lock(&self.kept.ledger);
        if self.is_kept {
            ledger.finished.push_back((std::mem::take(&mut self.name), self.cost));
        } else {
            self.kept.remove(ledger, &self.name, self.cost);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_files_go_first_and_running_ones_never() {
        let dir = tempfile::tempdir().unwrap();
        let kept = Arc::new(Kept::new(dir.path().canonicalize().unwrap(), 3 << 20));
        let megabyte = vec![0; 1 << 20];
        let paths = [(); 3].map(|()| {
            let mut file = kept.create("stdout").unwrap();
            file.append(&megabyte).unwrap();
            let path = file.path();
            file.keep();
            path
        });
        assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
        let error = kept.create("stdout").unwrap().append(&megabyte.repeat(3)).unwrap_err();
        assert!(error.to_string().contains("limit of 3 MiB"));
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
