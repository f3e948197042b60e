//! What a person is asked about a command, and how the answer comes back.

use std::fmt;

use agentbox_tool::text::shell_word;

use super::Command;
use crate::BoxFuture;

/// The most of a command that fits on the first line, in a terminal of 80 columns.
const LONGEST_COMMAND: usize = 66;

/// What an approver is asked. It displays as the text to show a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The command that waits.
    pub command: Command,
    /// Why policy asks.
    pub reason: String,
    /// The name that the command was given by: `[` and `test` read their arguments differently.
    pub(super) called: String,
    /// Tells apart each rule that asks.
    pub(crate) rules: Vec<String>,
}

impl fmt::Display for Question {
    /// A client may show only three lines, each cut at the terminal's width.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped =
            |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
        let reason: String = self.reason.chars().map(escaped).collect();
        let details = format!("Directory: {}\nReason: {reason}", shell_word(&self.command.dir));
        let command = Command { tool: self.called.clone(), ..self.command.clone() }.to_string();
        if command.len() <= LONGEST_COMMAND {
            return write!(f, "Allow? {command}\n{details}");
        }
        let notice = format!("Too long to show here ({} characters):", command.chars().count());
        let start = &command[..command.floor_char_boundary(LONGEST_COMMAND - notice.len() - 4)];
        write!(f, "Allow? {notice} {start}...\n{details}\nThe whole command: {command}")
    }
}

/// Answers when policy says `ask`, and at no other time.
pub trait Approver: Send + Sync {
    /// A yes is good for this one command, once. No answer in ten minutes means no.
    fn approve<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, bool>;
}

/// How a question ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Consent {
    Given,
    Withheld,
    /// It was not put, since the client would give up on the whole call.
    OutOfRounds,
}

impl From<bool> for Consent {
    fn from(is_given: bool) -> Self {
        if is_given { Self::Given } else { Self::Withheld }
    }
}

/// An [`Approver`] that can say why the answer is no.
pub(crate) trait Asker: Send + Sync {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent>;
}

impl<T: Approver> Asker for T {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { self.approve(question).await.into() })
    }
}
