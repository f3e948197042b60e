//! The audit log: a JSON line for each call, and for each nested command that was refused or asked about.

use std::ffi::OsString;
use std::fs::{File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use agentbox_tool::text::{cause, shell_quote};
use rustix::fs::FallocateFlags;
use rustix::io::Errno;
use serde::Serialize;

use crate::base::{Error, lock};
use crate::exec::Journal;

const FORMAT_VERSION: u32 = 1;

pub(super) struct AuditLog {
    path: PathBuf,
    writer: Mutex<Writer>,
    journal: Mutex<Journal>,
}

struct Writer {
    file: File,
    /// What could not be written yet. No call is admitted until it is.
    unwritten: Vec<u8>,
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let failure =
            |error| Error::io(format!("cannot open the audit log {}", shell_quote(path)), &error);
        let file = open(path).map_err(failure)?;
        Ok(Self {
            path: path.to_owned(),
            journal: Mutex::new(Journal::open(path, &file).map_err(failure)?),
            writer: Mutex::new(Writer { file, unwritten: Vec::new() }),
        })
    }

    /// Makes sure, before something runs, that its line can be written.
    pub fn check(&self) -> Result<(), String> {
        let mut writer = lock(&self.writer);
        if writer.prepare(&self.path).map_err(|error| self.refusal(&error))? {
            let journal = &mut *lock(&self.journal);
            journal.follow(&writer.file).map_err(|error| self.refusal(&error))?;
        }
        Ok(())
    }

    fn refusal(&self, error: &io::Error) -> String {
        format!(
            "refused: the audit log {} cannot be written: {}",
            shell_quote(&self.path),
            cause(error)
        )
    }

    fn write(&self, line: &AuditLine) {
        let writer = &mut *lock(&self.writer);
        if serde_json::to_writer(&mut writer.unwritten, line).is_ok() {
            writer.unwritten.push(b'\n');
        }
        if let Err(error) = writer.flush() {
            tracing::error!(
                "cannot write the audit log {}: {}",
                shell_quote(&self.path),
                cause(&error)
            );
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.mode() & 0o077 != 0 {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

impl Writer {
    /// Says whether the log had to be made again.
    fn prepare(&mut self, path: &Path) -> io::Result<bool> {
        const ROOM: u64 = 64 * 1024;
        let is_gone = self.file.metadata()?.nlink() == 0;
        if is_gone {
            // Lines written to a file that was removed would be lost. A link put in its place is not followed.
            if path.is_symlink() {
                return Err(Errno::LOOP.into());
            }
            self.file = open(path)?;
        }
        self.flush()?;
        // An empty write finds a device that takes nothing, and reserving room finds a full disk.
        rustix::io::write(&self.file, &[])?;
        match rustix::fs::fallocate(
            &self.file,
            FallocateFlags::KEEP_SIZE,
            self.file.metadata()?.len(),
            ROOM,
        ) {
            Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
            _ => Ok(is_gone),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            let written =
                rustix::io::retry_on_intr(|| rustix::io::write(&self.file, &self.unwritten))?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }
}

/// How a command came to run, or not to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Resolution {
    Allow,
    Deny,
    /// Asked about, and the answer was yes.
    Approved,
    /// Asked about, and the answer was no, or never came.
    Declined,
    /// It never reached policy: an unknown tool, or bad arguments.
    Invalid,
}

#[derive(Serialize)]
struct AuditLine {
    version: u32,
    time: String,
    tool: String,
    args: Vec<String>,
    dir: String,
    decision: Resolution,
    /// `None` for a call that was cancelled, and for a nested command that went on to run.
    exit_code: Option<i32>,
    duration_ms: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    nested: bool,
    /// The server died while the call ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
}

/// A line that is written when this is dropped, so that a cancelled call has one too.
pub(super) struct AuditRecord {
    pending: Option<(Arc<AuditLog>, AuditLine, Instant)>,
    /// Its number in the journal, once the call may run.
    running: Option<u64>,
    is_kept: bool,
}

impl AuditRecord {
    pub fn begin(log: Option<&Arc<AuditLog>>, nested: bool) -> Self {
        let pending = log.map(|log| {
            let line = AuditLine {
                version: FORMAT_VERSION,
                time: format!("{:.3}", jiff::Timestamp::now()),
                tool: String::new(),
                args: Vec::new(),
                dir: String::new(),
                decision: Resolution::Invalid,
                exit_code: None,
                duration_ms: 0.0,
                nested,
                interrupted: false,
            };
            (log.clone(), line, Instant::now())
        });
        Self { pending, running: None, is_kept: false }
    }

    /// Leaves a trace of the call that outlives the server. The error is the reason for a refusal.
    pub fn start(&mut self) -> Result<(), String> {
        let Some((log, line, _)) = &mut self.pending else { return Ok(()) };
        line.interrupted = true;
        let text = serde_json::to_string(line);
        line.interrupted = false;
        let begun = text.map_err(io::Error::from).and_then(|text| lock(&log.journal).begin(&text));
        self.running = Some(begun.map_err(|error| log.refusal(&error))?);
        Ok(())
    }

    pub fn describe(&mut self, tool: &str, args: &[OsString], dir: &Path) {
        if let Some((_, line, _)) = &mut self.pending {
            line.tool = tool.to_owned();
            line.args = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
            line.dir = dir.to_string_lossy().into_owned();
        }
    }

    /// Has the line written although it is of something inside a call that was simply allowed.
    pub fn keep(&mut self) {
        self.is_kept = true;
    }

    pub fn resolve(&mut self, resolution: Resolution) {
        if let Some((_, line, _)) = &mut self.pending {
            line.decision = resolution;
        }
    }

    pub fn finish(mut self, exit_code: i32) {
        if let Some((_, line, _)) = &mut self.pending {
            line.exit_code = Some(exit_code);
        }
    }
}

impl Drop for AuditRecord {
    fn drop(&mut self) {
        if let Some((log, mut line, began)) = self.pending.take()
            && (self.is_kept || !(line.nested && line.decision == Resolution::Allow))
        {
            line.duration_ms = began.elapsed().as_micros() as f64 / 1000.0;
            log.write(&line);
            if let Some(number) = self.running {
                lock(&log.journal).end(number);
            }
        }
    }
}
