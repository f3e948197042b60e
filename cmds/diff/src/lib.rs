//! `diff`, `cmp` and `patch`, as GNU's behave.

#![forbid(unsafe_code)]

mod cmp;
mod diff;
mod patch;
#[cfg(test)]
mod tests;

use agentbox_tool::{Cap, Error, Group, Result, Tool};
use std::ffi::OsString;

#[doc(hidden)]
pub use patch::fuzz;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[
    Tool::new("cmp", cmp::run)
        .synopsis("Compare two files byte by byte")
        .usage("cmp [OPTION]... FILE1 [FILE2 [SKIP1 [SKIP2]]]")
        .group(Group::Textutils)
        .caps(&[Cap::ReadOnly])
        .fails_with(TROUBLE),
    Tool::new("diff", diff::run)
        .synopsis("Compare files or directories line by line")
        .usage("diff [OPTION]... OLD NEW")
        .group(Group::Textutils)
        .caps(&[Cap::ReadOnly])
        .fails_with(TROUBLE),
    Tool::new("patch", patch::run)
        .synopsis("Apply a diff to files")
        .usage("patch [OPTION]... [FILE [PATCH]]")
        .group(Group::Textutils)
        .caps(&[Cap::Destructive, Cap::DryRun])
        .effects(patch::args::effects)
        .fails_with(TROUBLE),
];

/// The exit status of a failure. 1 means that files differ, or that a hunk was rejected.
const TROUBLE: u8 = 2;

/// The lines of `text`, each with its newline, which only the last can lack.
fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::with_capacity(text.len() / 32 + 1);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text) {
        lines.push(&text[start..=end]);
        start = end + 1;
    }
    lines.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    lines
}

/// C's `isspace`, which unlike Rust's knows the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Refuses too few or too many operands. `last` is the last word of the command line.
fn count_operands(operands: &[OsString], least: usize, most: usize, last: &str) -> Result<()> {
    match operands.get(most) {
        Some(extra) => Err(Error::usage(format!("extra operand '{}'", extra.display()))),
        None if operands.len() < least => {
            Err(Error::usage(format!("missing operand after '{last}'")))
        }
        None => Ok(()),
    }
}

fn last_word(call: &agentbox_tool::Call) -> String {
    call.args().last().map_or(call.name().into(), |word| word.to_string_lossy().into_owned())
}
