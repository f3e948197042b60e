//! What interrupts a filter.

use std::io;

use agentbox_tool::Error;

use crate::value::Value;

pub enum Signal {
    Error(Value),
    /// Ends the generator that has this label. As in jq, `try` catches it as it does an error.
    Break(u64),
    Halt(u8),
    Fatal(Box<Error>),
}

pub type Outcome<T = Value> = Result<T, Signal>;

impl From<io::Error> for Signal {
    fn from(error: io::Error) -> Self {
        Self::Fatal(Box::new(error.into()))
    }
}

impl From<String> for Signal {
    fn from(message: String) -> Self {
        Self::Error(message.into())
    }
}

#[cold]
pub fn fail<T>(message: impl Into<String>) -> Outcome<T> {
    Err(message.into().into())
}

/// `number (1) PROBLEM`.
#[cold]
pub fn unfit<T>(value: &Value, problem: &str) -> Outcome<T> {
    fail(format!("{} {problem}", value.describe()))
}

/// `number (1) and null (null) PROBLEM`.
#[cold]
pub fn unfit_pair<T>(left: &Value, right: &Value, problem: &str) -> Outcome<T> {
    fail(format!("{} and {} {problem}", left.describe(), right.describe()))
}
