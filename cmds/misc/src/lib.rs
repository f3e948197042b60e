//! Small tools for looking at files: `tree`, `file`, `which`, `xxd`, `hexdump`, `strings`,
//! `column` and `rev`.

mod column;
mod common;
mod file;
mod hexdump;
mod rev;
mod strings;
mod tree;
mod which;
mod xxd;

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[
    column::COLUMN,
    file::FILE,
    hexdump::HEXDUMP,
    rev::REV,
    strings::STRINGS,
    tree::TREE,
    which::WHICH,
    xxd::XXD,
];
