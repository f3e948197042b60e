//! The library's one error type.

use std::{fmt, io};

/// Why a configuration, a runtime, a server or a client could not do its work.
///
/// A call that fails is not an error but an [`Outcome`](crate::Outcome).
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn io(subject: impl fmt::Display, error: &io::Error) -> Self {
        Self(format!("{subject}: {}", agentbox_tool::text::cause(error)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
    let valid: Vec<_> = rest.split('`').skip(1).step_by(2).collect();
    let containing =
        || valid.iter().copied().find(|name| name.contains(word) || word.contains(name));
    match agentbox_tool::text::nearest(word, valid.iter().copied()).or_else(containing) {
        Some(nearest) => format!("unknown {kind} `{word}`; did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{word}`; {rest}"),
    }
}
