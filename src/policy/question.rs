//! What a person is asked about a command.

use std::fmt;

use agentbox_tool::text::shell_word;

use super::command::Command;

/// The most of a command that fits on the first line, in a terminal of 80 columns.
const LONGEST_COMMAND: usize = 66;

/// What an approver is asked. It displays as the text to show a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The command that waits.
    pub command: Command,
    /// Why it is asked.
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

impl Question {
    /// A question that no rule puts. Those of one `kind` count as one rule's.
    pub(crate) fn new(command: Command, reason: String, kind: String) -> Self {
        Self { called: command.tool.clone(), command, reason, rules: vec![kind] }
    }

    /// Whether a yes to this is a yes to `other` too.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.command, &other.command);
        (&ours.tool, &ours.args, &ours.dir) == (&theirs.tool, &theirs.args, &theirs.dir)
            && other.rules.iter().all(|rule| self.rules.contains(rule))
    }
}
