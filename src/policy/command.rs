//! A command as a policy sees it, and what a policy says of one.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use agentbox_tool::Cap;
use agentbox_tool::text::shell_word;

use crate::config::Decision;

/// A command that is about to start: the call itself, or one inside it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Command {
    /// The tool's own name, whatever alias or path it was reached by.
    pub tool: String,
    /// Its real arguments.
    pub args: Vec<OsString>,
    /// Its working directory.
    pub dir: PathBuf,
    /// What the tool can do with these arguments.
    pub caps: Vec<Cap>,
}

impl fmt::Display for Command {
    /// As a shell would read it back, with control characters escaped.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shell_word(&self.tool))?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", shell_word(arg)))
    }
}

/// A decision, and the reason that a refusal or a question gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// Allow, ask or deny.
    pub decision: Decision,
    /// Why.
    pub reason: String,
    /// The number of the configuration's rule that gave it.
    pub(super) rule: Option<usize>,
}

impl Verdict {
    /// A verdict with this reason.
    pub fn new(decision: Decision, reason: impl Into<String>) -> Self {
        Self { decision, reason: reason.into(), rule: None }
    }
}

/// Judges commands, beside the configuration's rules. The strictest verdict wins.
pub trait Policy: Send + Sync {
    /// `None` is no opinion.
    fn decide(&self, command: &Command) -> Option<Verdict>;
}
