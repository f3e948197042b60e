//! How a tool ends: an exit status, or an error that one place prints.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::{fmt, io};

use crate::text::cause;

/// The result of a tool, or of a step in one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A process's exit status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exit(u8);

impl Exit {
    /// 0.
    pub const SUCCESS: Self = Self(0);
    /// 1.
    pub const FAILURE: Self = Self(1);

    /// The status with this code.
    pub const fn new(code: u8) -> Self {
        Self(code)
    }

    /// The code.
    pub const fn code(self) -> u8 {
        self.0
    }
}

impl From<std::process::ExitStatus> for Exit {
    /// The status as a shell reports it: 128+N for signal N.
    fn from(status: std::process::ExitStatus) -> Self {
        Self(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}

/// Why a tool stopped. It is printed on stderr after the tool's name.
#[derive(Debug)]
pub struct Error {
    pub(crate) message: Vec<u8>,
    pub(crate) exit: Option<Exit>,
    pub(crate) points_to_help: bool,
}

impl Error {
    /// An error with this message. An empty message prints nothing.
    pub fn new(message: impl Into<Vec<u8>>) -> Self {
        Self { message: message.into(), exit: None, points_to_help: false }
    }

    /// A mistake in the arguments: the message is followed by a pointer to `--help`.
    pub fn usage(message: impl Into<Vec<u8>>) -> Self {
        Self { points_to_help: true, ..Self::new(message) }
    }

    /// `SUBJECT: cause`, as in `notes.txt: No such file or directory`.
    pub fn io(subject: impl AsRef<OsStr>, error: &io::Error) -> Self {
        Self::new([subject.as_ref().as_bytes(), b": ", cause(error).as_bytes()].concat())
    }

    /// Ends the tool with this code and no message.
    pub fn silent(code: u8) -> Self {
        Self::new("").with_exit(code)
    }

    /// Uses this exit code in place of the tool's usual one for failure.
    pub fn with_exit(self, code: u8) -> Self {
        Self { exit: Some(Exit(code)), ..self }
    }

    /// The exit code that the error carries, if any.
    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    /// The message, which need not be UTF-8.
    pub fn message(&self) -> &[u8] {
        &self.message
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(cause(&error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.message))
    }
}

impl std::error::Error for Error {}
