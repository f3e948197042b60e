//! `find` and `xargs`, after GNU findutils.

#![forbid(unsafe_code)]

mod find;
mod xargs;

use agentbox_tool::Tool;

/// The tools of this crate.
pub const TOOLS: &[Tool] = &[find::FIND, xargs::XARGS];

/// The most bytes of one command line, counting a NUL for each word, unless more is asked for.
const USUAL_COMMAND_SIZE: usize = 128 * 1024;

/// A descriptor that is at its end, for a command that must not read ours.
fn empty_input() -> std::io::Result<std::os::fd::OwnedFd> {
    std::fs::File::open("/dev/null").map(Into::into).or_else(|_| Ok(std::io::pipe()?.0.into()))
}
