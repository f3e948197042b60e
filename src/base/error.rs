//! The library's one error type.

use std::{fmt, io};

/// Why a configuration, a runtime, a server or a client could not do its work.
///
/// A call that fails is not an error but an [`Outcome`](crate::Outcome).
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The configuration, the command line or an argument is wrong.
    Invalid,
    /// This machine cannot confine calls.
    Unsupported,
    /// The system failed at something.
    Io,
    /// An MCP client or a bridged server failed, or cannot be reached.
    Peer,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn io(subject: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io, format_args!("{subject}: {}", agentbox_tool::text::cause(error)))
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

const TYPE_NAMES: [(&str, &str); 5] = [
    ("expected a sequence", "expected an array"),
    ("expected f64", "expected a number"),
    ("expected u32", "expected a whole number"),
    ("expected u64", "expected a whole number"),
    ("expected usize", "expected a whole number"),
];

/// Rewords a message of serde's: types get plain names, and an unknown name the nearest valid one.
pub(crate) fn suggest(message: &str, field: &str) -> String {
    let kinds = [("unknown field `", field), ("unknown variant `", "value")];
    let unknown = kinds.iter().find_map(|(start, kind)| Some((message.strip_prefix(start)?, kind)));
    let Some(((word, rest), kind)) =
        unknown.and_then(|(rest, kind)| Some((rest.split_once("`, ")?, kind)))
    else {
        return TYPE_NAMES
            .iter()
            .fold(message.to_owned(), |text, (rust, plain)| text.replace(rust, plain));
    };
    unknown_word(kind, word, &rest.split('`').skip(1).step_by(2).collect::<Vec<_>>())
}

/// The message for a key, a field or a value that is not among the valid ones.
pub(crate) fn unknown_word(kind: &str, word: &str, valid: &[&str]) -> String {
    let containing =
        || valid.iter().copied().find(|name| name.contains(word) || word.contains(name));
    match agentbox_tool::text::nearest(word, valid.iter().copied()).or_else(containing) {
        Some(nearest) => format!("unknown {kind} `{word}`; did you mean `{nearest}`?"),
        None if valid.is_empty() => format!("unknown {kind} `{word}`; there are none"),
        None => format!("unknown {kind} `{word}`; expected one of `{}`", valid.join("`, `")),
    }
}
