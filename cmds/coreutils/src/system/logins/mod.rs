//! The commands that read the records of who is logged in, and those records.

pub mod pinky;
pub mod uptime;
pub mod who;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::mem::offset_of;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_common::time::{Zone, now};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};
use libc::utmpx;

use super::host::canonical_name;

pub const USERS: Tool = crate::words::declare("users", users)
    .synopsis("Print the names of logged-in users")
    .usage("users [FILE]");

const CURRENT_RECORDS: &str = "/var/run/utmp";
const DAY: i64 = 86_400;

/// What `man 5 utmp` describes.
struct Record {
    kind: i16,
    pid: i32,
    line: String,
    id: String,
    user: String,
    host: String,
    /// The signal and the exit code of a process that has ended.
    ending: [i16; 2],
    time: i64,
}

impl Record {
    /// Those of `file`, or else the system's, less the users whose processes have gone.
    fn all(file: Option<&OsString>) -> Result<Vec<Self>> {
        let name = file.map_or(OsStr::new(CURRENT_RECORDS), |it| it);
        let bytes = match std::fs::read(name) {
            Err(error) if error.kind() == ErrorKind::NotFound || file.is_none() => Vec::new(),
            read => read.map_err(|error| Error::io(shell_word(name), &error))?,
        };
        let has_gone = |it: &Self| {
            let probe = || agentbox_sys::signal::send(it.pid, 0).map_err(|it| it.raw_os_error());
            file.is_none() && it.is_user() && it.pid > 0 && probe() == Err(Some(libc::ESRCH))
        };
        Ok(bytes.as_chunks().0.iter().map(Self::read).filter(|it| !has_gone(it)).collect())
    }

    fn read(bytes: &[u8; size_of::<utmpx>()]) -> Self {
        let short = |at: usize| i16::from_ne_bytes([bytes[at], bytes[at + 1]]);
        let long = |at: usize| u32::from_ne_bytes(std::array::from_fn(|more| bytes[at + more]));
        let text = |at: usize, length: usize| {
            let field = &bytes[at..at + length];
            String::from_utf8_lossy(&field[..memchr::memchr(0, field).unwrap_or(length)]).into()
        };
        Self {
            kind: short(offset_of!(utmpx, ut_type)),
            pid: long(offset_of!(utmpx, ut_pid)) as i32,
            line: text(offset_of!(utmpx, ut_line), libc::__UT_LINESIZE),
            id: text(offset_of!(utmpx, ut_id), 4),
            user: text(offset_of!(utmpx, ut_user), libc::__UT_NAMESIZE),
            host: text(offset_of!(utmpx, ut_host), libc::__UT_HOSTSIZE),
            ending: [0, 2].map(|more| short(offset_of!(utmpx, ut_exit) + more)),
            time: long(offset_of!(utmpx, ut_tv)).into(),
        }
    }

    fn is_user(&self) -> bool {
        self.kind == libc::USER_PROCESS && !self.user.is_empty()
    }

    fn when(&self) -> String {
        let pattern = if locale::is_utf8() { "%Y-%m-%d %H:%M" } else { "%b %e %H:%M" };
        let text = Zone::Local.format(self.time, pattern.as_bytes()).unwrap_or_default();
        String::from_utf8_lossy(&text).into()
    }

    /// Whether others can write to its terminal, and the seconds since that was last read.
    fn terminal(&self) -> Option<(bool, i64)> {
        let file = Path::new("/dev").join(&self.line).metadata().ok()?;
        Some((file.mode() & 0o020 != 0, now().0 - file.atime()))
    }

    /// Where the user came from. An X display follows the host's name.
    fn origin(&self, looks_up: bool) -> String {
        match self.host.split_at(self.host.find(':').unwrap_or(self.host.len())) {
            (host, display) if looks_up && !host.is_empty() => canonical_name(host) + display,
            _ => self.host.clone(),
        }
    }
}

/// The width of what [`Record::when`] gives.
fn time_width() -> usize {
    if locale::is_utf8() { 16 } else { 12 }
}

fn hours_and_minutes(seconds: i64) -> String {
    format!("{:02}:{:02}", seconds / 3600, seconds % 3600 / 60)
}

fn user_names(records: &[Record]) -> Vec<&str> {
    records.iter().filter(|it| it.is_user()).map(|it| it.user.as_str()).collect()
}

fn users(call: &mut Call) -> Result<Exit> {
    let ((), operands) = crate::args::parse(call, &[])?;
    crate::args::at_most(&operands, 1)?;
    let records = Record::all(operands.first())?;
    let mut names = user_names(&records);
    names.sort_unstable();
    if names.is_empty() { Ok(Exit::SUCCESS) } else { super::answer(call, names.join(" ")) }
}
