//! May this command run? [`decide`] is the one answer. It reads no file, asks nobody and keeps nothing.

mod command;
mod decide;
mod question;
mod rules;
mod subject;

pub use command::{Command, Policy, Verdict};
pub use question::Question;

pub(crate) use decide::{Invocation, Ruling, decide};
pub(crate) use rules::{NamePattern, Rules};
pub(crate) use subject::Subject;
