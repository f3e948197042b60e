//! `-i inplace`: what is printed while a file is read takes that file's place.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_common::rewrite::{Lock, Rewrite};
use agentbox_tool::start::Subprocess;
use rustix::fs::{MemfdFlags, memfd_create};

use super::{Machine, Outcome, lossy};
use crate::bytecode::{Register, Special};
use crate::runtime::reader::Reader;
use crate::runtime::streams;
use crate::runtime::text::Text;

/// A file that is being edited.
pub struct Edit {
    pub new: Rewrite,
    backup: Option<PathBuf>,
    /// The standard output of commands, until it is moved to `new`.
    spool: Option<File>,
    /// The commands that were started for `print`, and so may have output to come.
    pub piped: Vec<Text>,
}

impl Edit {
    /// `command`, with its output going into the file.
    pub fn capture(&mut self, command: Subprocess) -> io::Result<Subprocess> {
        let spool = match self.spool.take() {
            Some(spool) => spool,
            None => memfd_create("awk", MemfdFlags::CLOEXEC)?.into(),
        };
        Ok(command.stdout(self.spool.insert(spool).try_clone()?))
    }

    /// Takes in what commands have printed, unless one may still be printing.
    pub fn collect(&mut self) -> io::Result<()> {
        if self.piped.is_empty()
            && let Some(mut spool) = self.spool.take()
        {
            spool.rewind()?;
            io::copy(&mut spool, &mut self.new)?;
        }
        Ok(())
    }
}

impl Machine<'_> {
    /// Locks and opens the file `name`, if it is to be edited.
    pub(super) fn start_edit(&mut self, name: &[u8]) -> Outcome<Option<Reader>> {
        let path = Path::new(OsStr::from_bytes(name));
        if !self.invocation.in_place || !self.get(Special::Edits as Register).is_true() {
            return Ok(None);
        }
        if streams::is_stdin(name) || !path.is_file() {
            self.warn(&format!("`{}' is not edited in place: not a regular file", lossy(name)));
            return Ok(None);
        }
        let suffixes = [Special::Suffix, Special::OldSuffix].map(|it| self.text(it as Register));
        let suffix = suffixes.iter().find(|suffix| !suffix.is_empty());
        let backup = suffix.map(|suffix| OsStr::from_bytes(&[name, suffix].concat()).into());
        let (old, new) = (self.streams.with_descriptors(|| Lock::open(path)))
            .and_then(|lock| Ok((lock.reader()?, lock.replace_name()?)))
            .or_else(|error| self.input_failure("cannot edit", &error))?;
        self.edited = Some(Edit { new, backup, spool: None, piped: Vec::new() });
        Ok(Some(Reader::new(old.into())))
    }

    /// Puts what was printed in the place of the file being edited, if there is one.
    pub(super) fn finish_edit(&mut self) -> Outcome {
        for name in self.edited.as_ref().map(|edit| edit.piped.clone()).unwrap_or_default() {
            self.close(&name, None)?;
        }
        let Some(mut edit) = self.edited.take() else { return Ok(()) };
        self.input.release();
        (edit.collect())
            .and_then(|()| match &edit.backup {
                Some(backup) => edit.new.commit_with_backup(backup),
                None => edit.new.commit(),
            })
            .or_else(|error| self.input_failure("cannot edit", &error))
    }
}
