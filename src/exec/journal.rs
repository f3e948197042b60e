//! The audit lines of the calls that are running, kept where they outlive a killed server.
//!
//! The log gets one line for each call, when it ends. Until then the line waits in a journal beside
//! the log. A small process moves what is left there into the log when the server dies, and if it
//! dies too, the next server to open the log does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::fs::{MemfdFlags, Mode, OFlags};

use crate::worker::{WATCHER_NAME, own_program, recover};

/// Past this size a journal is written afresh, with only the calls that still run.
const MOST_STALE_BYTES: u64 = 1 << 20;

/// Each line is a call's number and its audit line, or a number alone once the call has ended.
pub(crate) struct Journal {
    file: File,
    /// `None` where the log's folder cannot be written, and the journal is in memory.
    path: Option<PathBuf>,
    running: BTreeMap<u64, String>,
    last_number: u64,
    stale_bytes: u64,
    watcher: Child,
}

impl Journal {
    /// Recovers the journals of dead servers into `log`, and starts a new one.
    pub fn open(log_path: &Path, log: &File) -> io::Result<Self> {
        let folder = log_path.parent().filter(|_| log.metadata().is_ok_and(|it| it.is_file()));
        let mut prefix = OsString::from(".");
        prefix.extend([log_path.file_name().unwrap_or_default(), ".running-".as_ref()]);
        let beside_log = folder.map(|folder| Path::new(".").join(folder)).and_then(|folder| {
            recover_abandoned(&folder, &prefix, log);
            tempfile::Builder::new()
                .prefix(&prefix)
                .append(true)
                .tempfile_in(folder)
                .ok()?
                .keep()
                .ok()
        });
        let (file, path) = match beside_log {
            Some((file, path)) => (file, Some(path)),
            None => (rustix::fs::memfd_create(WATCHER_NAME, MemfdFlags::CLOEXEC)?.into(), None),
        };
        rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
        // The watcher shares the lock, so it is held until both have gone.
        let _ = file.lock();
        let watcher = start_watcher(&file, path.as_deref(), log)?;
        Ok(Self { file, path, running: BTreeMap::new(), last_number: 0, stale_bytes: 0, watcher })
    }

    /// Has what is left go to this log, since the last one was removed.
    pub fn follow(&mut self, log: &File) -> io::Result<()> {
        let watcher = start_watcher(&self.file, self.path.as_deref(), log)?;
        let mut old = std::mem::replace(&mut self.watcher, watcher);
        old.kill().and_then(|()| old.wait()).map(drop)
    }

    /// Keeps `line` until [`end`](Self::end) is given the number that this returns.
    pub fn begin(&mut self, line: &str) -> io::Result<u64> {
        self.last_number += 1;
        let entry = format!("{} {line}\n", self.last_number);
        if let Err(error) = self.file.write_all(entry.as_bytes()) {
            self.rewrite();
            return Err(error);
        }
        self.running.insert(self.last_number, entry);
        Ok(self.last_number)
    }

    pub fn end(&mut self, number: u64) {
        self.stale_bytes += self.running.remove(&number).map_or(0, |entry| entry.len() as u64);
        let is_noted = self.file.write_all(format!("{number}\n").as_bytes()).is_ok();
        if !is_noted || self.stale_bytes > MOST_STALE_BYTES {
            self.rewrite();
        }
    }

    fn rewrite(&mut self) {
        let entries: String = self.running.values().map(String::as_str).collect();
        let _ = self.file.set_len(0).and_then(|()| self.file.write_all(entries.as_bytes()));
        self.stale_bytes = 0;
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Waiting closes the watcher's input first.
        let _ = self.watcher.wait();
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

fn start_watcher(journal: &File, path: Option<&Path>, log: &File) -> io::Result<Child> {
    let mut command = Command::new(own_program());
    command.arg0(WATCHER_NAME).env_clear().envs(path.map(|path| ("JOURNAL", path)));
    command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(journal.try_clone()?);
    command.current_dir("/").process_group(0).spawn()
}

fn recover_abandoned(folder: &Path, prefix: &OsString, log: &File) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|it| it.file_name().as_bytes().starts_with(prefix.as_bytes())) {
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let Ok(journal) = rustix::fs::open(entry.path(), flags, Mode::empty()).map(File::from)
        else {
            continue;
        };
        // An empty one may be another server's that is not locked yet.
        let is_ours = journal.metadata().is_ok_and(|it| {
            it.is_file() && it.len() > 0 && it.uid() == rustix::process::geteuid().as_raw()
        });
        if is_ours && journal.try_lock().is_ok() && recover(&journal, log).is_ok() {
            let _ = fs::remove_file(entry.path());
        }
    }
}
