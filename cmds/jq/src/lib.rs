//! The jq language.

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[];
