//! What `cp`, `mv` and `ln` do about a file that is in the way.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, input};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clobber {
    #[default]
    Always,
    Ask,
    Never,
}

/// Asks whether to do `action` to a file.
pub fn confirm(call: &mut Call, action: &str, name: &Path) -> io::Result<bool> {
    call.out.flush()?;
    let question = format!("{}: {action} {}? ", call.name(), shell_quote(name));
    Ok(input::confirm(question.as_bytes(), call.stdin()))
}

/// The refusal, where only one of the two is a directory.
pub fn mismatch(source: &Path, file: &Metadata, name: &Path, old: &Metadata) -> Option<Error> {
    let (from, to) = (shell_quote(source), shell_quote(name));
    Some(Error::new(match (file.is_dir(), old.is_dir()) {
        (true, false) => format!("cannot overwrite non-directory {to} with directory {from}"),
        (false, true) => format!("cannot overwrite directory {to} with non-directory"),
        _ => return None,
    }))
}
