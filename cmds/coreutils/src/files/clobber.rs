//! What `cp`, `mv` and `ln` do about a file that is in the way.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::path::Path;

use agentbox_tool::output::write_stderr;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clobber {
    #[default]
    Always,
    Ask,
    Never,
}

/// Asks whether to do `action` to a file. The answer is one line of standard input, and no more.
pub fn confirm(call: &mut Call, action: &str, name: &Path) -> io::Result<bool> {
    call.out.flush()?;
    write_stderr(format!("{}: {action} {}? ", call.name(), shell_quote(name)).as_bytes());
    let (mut stdin, mut byte, mut first) = (call.stdin(), [0], None);
    while stdin.read(&mut byte).is_ok_and(|count| count > 0) && byte != *b"\n" {
        first.get_or_insert(byte[0]);
    }
    Ok(matches!(first, Some(b'y' | b'Y')))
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
