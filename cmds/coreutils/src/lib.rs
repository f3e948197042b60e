//! GNU coreutils, from uutils, and the commands that start other commands.

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[];
