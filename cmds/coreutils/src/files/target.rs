//! Where `cp`, `mv` and `ln` put each of their sources.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};

use super::last_component;
use crate::uutils::uncommon;

#[derive(Default)]
pub enum Target {
    /// The last operand, which takes the sources in if it is a directory.
    #[default]
    Last,
    /// `-T`: the last operand itself.
    Exact,
    /// `-t`.
    Directory(OsString),
}

impl Target {
    /// Leaves a second choice to uutils, which refuses it.
    pub fn choose(&mut self, choice: Self) -> Result<()> {
        matches!(std::mem::replace(self, choice), Self::Last).then_some(()).ok_or_else(uncommon)
    }

    /// Each source, with its new name.
    pub fn pairs(&self, operands: &[OsString]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let (dir, sources) = match (self, operands) {
            (_, []) => return Err(Error::usage("missing file operand")),
            (Self::Directory(dir), _) => (dir, operands),
            (_, [only]) => {
                let only = shell_quote(only);
                return Err(Error::usage(format!("missing destination file operand after {only}")));
            }
            (Self::Exact, [_, _, extra, ..]) => {
                return Err(Error::usage(format!("extra operand {}", shell_quote(extra))));
            }
            (_, [source, name]) if matches!(self, Self::Exact) || !Path::new(name).is_dir() => {
                return Ok(vec![(source.into(), name.into())]);
            }
            (_, [sources @ .., dir]) => (dir, sources),
        };
        let is_dir = |file: std::fs::Metadata| {
            if file.is_dir() { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ENOTDIR)) }
        };
        std::fs::metadata(dir).and_then(is_dir).map_err(|error| {
            let role = if matches!(self, Self::Last) { "target" } else { "target directory" };
            Error::io(format!("{role} {}", shell_quote(dir)), &error)
        })?;
        let inside = |source: &OsString| match last_component(source.as_bytes()) {
            b".." | b"/" => Path::new(dir).join("."),
            name => Path::new(dir).join(OsStr::from_bytes(name)),
        };
        Ok(sources.iter().map(|source| (source.into(), inside(source))).collect())
    }
}
