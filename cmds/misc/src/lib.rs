//! tree, file, which, xxd, hexdump, strings, column and rev.

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[];
