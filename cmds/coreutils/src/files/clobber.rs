//! What `cp`, `mv` and `ln` do about a file that is in the way.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, Write};
use std::path::Path;

use agentbox_tool::options::choose;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Result, input};

use super::modified;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clobber {
    #[default]
    Always,
    Ask,
    Never,
}

/// Which files `--update` lets be replaced.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Update {
    #[default]
    All,
    Older,
    None,
    /// None, and each is an error.
    Fail,
}

impl Update {
    pub fn set(&mut self, word: Option<OsString>) -> Result<()> {
        let words = [
            ("all", Self::All),
            ("none", Self::None),
            ("none-fail", Self::Fail),
            ("older", Self::Older),
        ];
        *self = word.map_or(Ok(Self::Older), |word| choose("--update", &word, &words))?;
        Ok(())
    }

    /// Whether `old`, which has this name, stays in spite of `file`.
    pub fn keeps(self, file: &Metadata, name: &Path, old: &Metadata) -> Result<bool> {
        match self {
            Self::All => Ok(false),
            Self::Older => Ok(!file.is_dir() && modified(old) >= modified(file)),
            Self::None => Ok(true),
            Self::Fail => Err(Error::new(format!("not replacing {}", shell_quote(name)))),
        }
    }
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
