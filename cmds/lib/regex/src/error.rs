//! Why a pattern was refused, or a search given up.

use std::fmt;

/// A bad pattern, or a search that reached its limit. It displays as GNU's message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<str>);

impl Error {
    pub(crate) fn new(message: impl Into<Box<str>>) -> Self {
        Self(message.into())
    }

    pub(crate) fn too_big() -> Self {
        Self::new("Regular expression too big")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<Error> for agentbox_tool::Error {
    fn from(error: Error) -> Self {
        Self::new(String::from(error.0))
    }
}
