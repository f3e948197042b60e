//! The files and commands that redirections open, by name.

use std::ffi::{OsStr, OsString};
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use agentbox_sys::process::Child;
use agentbox_tool::input::Input;
use agentbox_tool::start::{StartError, Subprocess};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::reader::Reader;
use crate::ast::Redirect;

struct Output {
    /// A file is closed for a while when descriptors run out.
    writer: Option<BufWriter<File>>,
    child: Option<Child>,
    /// Whether it is a pipe, which cannot be opened again.
    is_pipe: bool,
}

struct Source {
    reader: Reader,
    child: Option<Child>,
}

pub struct Streams {
    pub stdin: Reader,
    outputs: IndexMap<Box<[u8]>, Output, RandomState>,
    sources: IndexMap<Box<[u8]>, Source, RandomState>,
}

/// `sh -c SCRIPT`, in `environment` if the program may have changed it.
pub fn command(script: &[u8], environment: Option<Vec<OsString>>) -> Subprocess {
    environment.into_iter().fold(Subprocess::script(script), Subprocess::environment)
}

/// A command's exit code, or 256 plus the signal that ended it.
pub fn status_code(status: ExitStatus) -> i32 {
    let dumped = if status.core_dumped() { 512 } else { 256 };
    status.code().or(status.signal().map(|signal| dumped + signal)).unwrap_or(-1)
}

pub fn is_stdin(name: &[u8]) -> bool {
    matches!(name, b"-" | b"/dev/stdin" | b"/dev/fd/0")
}

pub fn open_for_reading(name: &[u8]) -> io::Result<Reader> {
    let file = File::open(OsStr::from_bytes(name))?;
    if file.metadata()?.is_dir() {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    Ok(Reader::new(file.into()))
}

fn start_failure(error: StartError) -> io::Error {
    io::Error::other(format!("sh: {error}"))
}

impl Output {
    fn flush(&mut self) -> io::Result<()> {
        self.writer.as_mut().map_or(Ok(()), Write::flush)
    }

    fn close(mut self) -> io::Result<i32> {
        let flushed = self.flush();
        drop(self.writer);
        let code = self.child.map_or(Ok(0), |child| child.wait().map(status_code));
        flushed.and(code)
    }
}

impl Streams {
    pub fn new() -> Self {
        let stdin = Reader::new(Input::stdin());
        Self { stdin, outputs: IndexMap::default(), sources: IndexMap::default() }
    }

    #[inline]
    pub fn writer(&mut self, name: &[u8]) -> Option<&mut BufWriter<File>> {
        self.outputs.get_mut(name)?.writer.as_mut()
    }

    pub fn open_file(&mut self, name: &[u8], how: Redirect) -> io::Result<()> {
        let is_descriptor = name.starts_with(b"/dev/fd/");
        let append = how == Redirect::Append || is_descriptor || self.outputs.contains_key(name);
        let mut options = OpenOptions::new();
        options.write(true).create(true).append(append).truncate(!append);
        let file = self.with_descriptors(|| options.open(OsStr::from_bytes(name)))?;
        self.outputs.insert(
            name.into(),
            Output { writer: Some(BufWriter::new(file)), child: None, is_pipe: false },
        );
        Ok(())
    }

    pub fn open_command(&mut self, name: &[u8], command: Subprocess) -> io::Result<()> {
        let (reader, writer) = self.with_descriptors(io::pipe)?;
        let child = Some(command.stdin(reader).spawn().map_err(start_failure)?);
        let writer = Some(BufWriter::new(File::from(std::os::fd::OwnedFd::from(writer))));
        self.outputs.insert(name.into(), Output { writer, child, is_pipe: true });
        Ok(())
    }

    /// Starts a command that is both written to and read.
    pub fn open_coprocess(&mut self, name: &[u8], command: Subprocess) -> io::Result<()> {
        if self.sources.contains_key(name) {
            return Err(io::Error::other("its write end is closed"));
        }
        let (reader, writer) = self.with_descriptors(io::pipe)?;
        self.open_source(name, Some(command.stdin(reader)))?;
        let writer = Some(BufWriter::new(File::from(std::os::fd::OwnedFd::from(writer))));
        self.outputs.insert(name.into(), Output { writer, child: None, is_pipe: true });
        Ok(())
    }

    /// Whether `name` is a command that is read.
    fn is_read_command(&self, name: &[u8]) -> bool {
        self.sources.get(name).is_some_and(|source| source.child.is_some())
    }

    pub fn reader(&mut self, name: &[u8]) -> Option<&mut Reader> {
        if is_stdin(name) {
            return Some(&mut self.stdin);
        }
        self.sources.get_mut(name).map(|source| &mut source.reader)
    }

    /// Opens the output of `command`, or with none the file `name`.
    pub fn open_source(&mut self, name: &[u8], command: Option<Subprocess>) -> io::Result<()> {
        let source = match command {
            Some(command) => {
                let (reader, writer) = self.with_descriptors(io::pipe)?;
                let child = Some(command.stdout(writer).spawn().map_err(start_failure)?);
                Source {
                    reader: Reader::new(File::from(std::os::fd::OwnedFd::from(reader)).into()),
                    child,
                }
            }
            None => {
                Source { reader: self.with_descriptors(|| open_for_reading(name))?, child: None }
            }
        };
        self.sources.insert(name.into(), source);
        Ok(())
    }

    /// Calls `open`, and again with the output files closed if descriptors ran out.
    pub fn with_descriptors<T>(&mut self, open: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match open() {
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {
                for output in self.outputs.values_mut().filter(|output| !output.is_pipe) {
                    output.flush()?;
                    output.writer = None;
                }
                open()
            }
            opened => opened,
        }
    }

    pub fn flush(&mut self, name: &[u8]) -> Option<io::Result<()>> {
        self.outputs.get_mut(name).map(Output::flush)
    }

    pub fn flush_all(&mut self) -> io::Result<()> {
        self.outputs.values_mut().try_for_each(Output::flush)
    }

    /// Closes `name` if it is open, and gives its command's status.
    pub fn close(&mut self, name: &[u8]) -> Option<io::Result<i32>> {
        let is_coprocess = self.is_read_command(name)
            && self.outputs.get(name).is_some_and(|it| it.is_pipe && it.child.is_none());
        match self.close_output(name) {
            Some(Ok(_)) if is_coprocess => self.close_source(name),
            closed => closed.or_else(|| self.close_source(name)),
        }
    }

    pub fn close_output(&mut self, name: &[u8]) -> Option<io::Result<i32>> {
        self.outputs.shift_remove(name).map(Output::close)
    }

    pub fn close_source(&mut self, name: &[u8]) -> Option<io::Result<i32>> {
        let Source { reader, child } = self.sources.swap_remove(name)?;
        drop(reader);
        Some(child.map_or(Ok(0), |child| child.wait().map(status_code)))
    }

    /// Closes the outputs, newest first. The first failure is returned with its stream's name.
    pub fn close_outputs(&mut self) -> Result<(), (Box<[u8]>, io::Error)> {
        let closed = self
            .outputs
            .drain(..)
            .rev()
            .map(|(name, output)| output.close().map_err(|error| (name, error)));
        closed.collect::<Vec<_>>().into_iter().try_for_each(|closed| closed.map(drop))
    }
}
