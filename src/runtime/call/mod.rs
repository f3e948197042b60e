//! One call's way:
//!
//! ```text
//! visibility → policy → approval → before hooks → body, under its timeout → after hooks → cap → audit
//! ```

mod access;
mod approval;
mod arguments;
mod background;
mod body;
mod clock;
mod context;
mod hints;
mod nested;
mod preflight;
mod process;
mod request;
mod request_access;
mod services;
mod undoing;
mod unknown;

pub use approval::Approver;
pub use preflight::{Cleared, Preflight};
pub use request::Request;

pub(crate) use approval::{APPROVAL_TIME, Asker, Consent, MOST_OPEN_QUESTIONS, NoConsent};
pub(crate) use arguments::{RunArguments, parse_arguments};
pub(crate) use hints::SEARCHED_BYTES;
pub(crate) use request_access::ACCESS_TOOLS;
pub(crate) use unknown::unknown_tool;
