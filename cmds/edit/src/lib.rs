//! edit and apply_patch.

mod edit;
mod nearest;
mod patch;
mod substitute;

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[edit::EDIT, patch::APPLY_PATCH];

/// The exit code of a mistake in the arguments. A change that is refused exits 1.
const USAGE: u8 = 2;
