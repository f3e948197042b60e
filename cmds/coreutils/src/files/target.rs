//! Where `cp`, `mv` and `ln` put each of their sources.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};

use super::last_component;

/// By default the last operand, which takes the sources in if it is a directory.
#[derive(Default)]
pub struct Target {
    /// `-t`.
    directory: Option<OsString>,
    /// `-T`: the last operand is the new name, whatever it is now.
    pub is_exact: bool,
    /// `ln -n`.
    pub link_is_no_directory: bool,
}

impl Target {
    pub fn set_directory(&mut self, dir: OsString) -> Result<()> {
        self.directory
            .replace(dir)
            .map_or(Ok(()), |_| Err(Error::new("multiple target directories specified")))
    }

    /// The directory of `-t`.
    pub fn given(&self) -> Option<&Path> {
        self.directory.as_ref().map(Path::new)
    }

    pub fn is_last_operand(&self) -> bool {
        self.directory.is_none() && !self.is_exact
    }

    /// The directory that the sources go into, if there is one.
    pub fn directory<'a>(&'a self, operands: &'a [OsString]) -> Option<&'a Path> {
        let last = operands.last().filter(|_| !self.is_exact).map(Path::new);
        let last = last.filter(|last| !(self.link_is_no_directory && last.is_symlink()));
        self.directory.as_ref().map(Path::new).or(last).filter(|dir| dir.is_dir())
    }

    /// Each source, with its new name.
    pub fn pairs(&self, operands: &[OsString]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let is_into_directory = self.directory(operands).is_some();
        let (dir, sources) = match (&self.directory, operands) {
            (_, []) => return Err(Error::usage("missing file operand")),
            (Some(_), _) if self.is_exact => {
                return Err(Error::new(
                    "cannot combine --target-directory (-t) and --no-target-directory (-T)",
                ));
            }
            (Some(dir), _) => (dir, operands),
            (_, [only]) => {
                let only = shell_quote(only);
                return Err(Error::usage(format!("missing destination file operand after {only}")));
            }
            (_, [_, _, extra, ..]) if self.is_exact => {
                return Err(Error::usage(format!("extra operand {}", shell_quote(extra))));
            }
            (_, [source, name]) if !is_into_directory => {
                return Ok(vec![(source.into(), name.into())]);
            }
            (_, [sources @ .., dir]) => (dir, sources),
        };
        if !is_into_directory {
            let role = if self.directory.is_some() { "target directory" } else { "target" };
            let cause =
                std::fs::metadata(dir).err().unwrap_or(io::Error::from_raw_os_error(libc::ENOTDIR));
            return Err(Error::io(format!("{role} {}", shell_quote(dir)), &cause));
        }
        let inside = |source: &OsString| match last_component(source.as_bytes()) {
            b".." | b"/" => Path::new(dir).join("."),
            name => Path::new(dir).join(OsStr::from_bytes(name)),
        };
        Ok(sources.iter().map(|source| (source.into(), inside(source))).collect())
    }
}
