//! Where lines go. A last line that came with no terminator gets one only if more follows it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};

use agentbox_common::rewrite::Rewrite;
use agentbox_tool::output::write_stderr;
use agentbox_tool::{Call, Error, Result};

use super::phrase;

/// The main output.
pub struct Output<'a> {
    pub call: &'a mut Call,
    /// The file that is being edited in place, and its name.
    pub edited: Option<(Rewrite, OsString)>,
    pub owes_terminator: bool,
    pub terminator: u8,
}

pub fn write_error(name: &OsStr, error: &io::Error) -> Error {
    Error::io(phrase("couldn't write to ", name), error)
}

impl Output<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.edited {
            None => Ok(self.call.out.write_all(bytes)?),
            Some((file, name)) => file.write_all(bytes).map_err(|error| write_error(name, &error)),
        }
    }

    /// Writes `bytes` as they are, from the start of a line.
    #[inline]
    pub fn text(&mut self, bytes: &[u8]) -> Result<()> {
        if self.owes_terminator {
            self.owes_terminator = false;
            self.put(&[self.terminator])?;
        }
        self.put(bytes)
    }

    #[inline]
    pub fn line(&mut self, text: &[u8], is_terminated: bool) -> Result<()> {
        self.text(text)?;
        self.owes_terminator = !is_terminated;
        if is_terminated { self.put(&[self.terminator]) } else { Ok(()) }
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.text(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call.out.flush()
    }
}

enum Target {
    Stdout,
    Stderr,
    File(File),
}

/// The file of a `w` command. It is not buffered, since the script may read it back.
pub struct Written<'a> {
    name: &'a OsStr,
    target: Target,
    owes_terminator: bool,
}

impl<'a> Written<'a> {
    pub fn create(name: &'a OsStr) -> Result<Self> {
        let target = match name.to_str() {
            Some("/dev/stdout") => Target::Stdout,
            Some("/dev/stderr") => Target::Stderr,
            _ => Target::File(
                File::create(name)
                    .map_err(|error| Error::io(phrase("couldn't open file ", name), &error))?,
            ),
        };
        Ok(Self { name, target, owes_terminator: false })
    }

    pub fn line(&mut self, text: &[u8], is_terminated: bool, main: &mut Output) -> Result<()> {
        let terminator = [main.terminator];
        let terminator_if = |is_due| &terminator[..usize::from(is_due)];
        let bytes =
            [terminator_if(self.owes_terminator), text, terminator_if(is_terminated)].concat();
        self.owes_terminator = !is_terminated;
        match &mut self.target {
            Target::Stdout => main.call.out.write_all(&bytes)?,
            Target::Stderr => write_stderr(&bytes),
            Target::File(file) => {
                file.write_all(&bytes).map_err(|error| write_error(self.name, &error))?
            }
        }
        Ok(())
    }
}
