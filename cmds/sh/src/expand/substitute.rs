//! Command substitution and process substitution.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::{CWD, Mode};

use crate::exec::{Position, Script};
use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{Action, Descriptor, Direction, Kind, List, Parser, Redirect};
use crate::sys::cause;
use crate::sys::fd::{self, Fd};
use crate::text::{Bytes, decimal, path};

/// The shell's end of a process substitution, which lasts as long as the command that has it.
pub enum Attached {
    Descriptor(Fd),
    /// A named pipe, where descriptors have no names.
    Fifo(Bytes),
}

impl Attached {
    pub fn release(self) {
        match self {
            Self::Descriptor(fd) => fd::close(fd),
            Self::Fifo(name) => {
                // Opening it frees a process that still waits for its other end.
                let end = File::options()
                    .read(true)
                    .write(true)
                    .custom_flags(libc::O_NONBLOCK)
                    .open(path(&name));
                let _ = std::fs::remove_file(path(&name));
                drop(end);
            }
        }
    }
}

/// The redirection of `$(< file)`.
fn lone_input(list: &List) -> Option<&Redirect> {
    let [statement] = &list[..] else { return None };
    let ([command], []) = (&statement.first.commands[..], &statement.rest[..]) else { return None };
    match (&command.kind, &command.redirects[..]) {
        (
            Kind::Simple(simple),
            [
                redirect @ Redirect {
                    descriptor: Descriptor::Default | Descriptor::Number(0),
                    action: Action::Read,
                    ..
                },
            ],
        ) => (simple.arguments.is_empty() && simple.assignments.is_empty()).then_some(redirect),
        _ => None,
    }
}

/// A descriptor as a source of bytes.
struct Reader(Fd);

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        fd::read(self.0, buffer)
    }
}

impl Shell {
    /// All that can be read from `source`, which is then closed.
    pub fn drain(&mut self, source: Fd) -> Flow<io::Result<Bytes>> {
        let mut text = Bytes::with_capacity(256);
        let result = Reader(source).take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut text);
        fd::close(source);
        self.check_size(text.len())?;
        Ok(result.map(|_| text))
    }

    pub(super) fn substitute_command(&mut self, list: &List) -> Flow<Bytes> {
        match lone_input(list) {
            Some(redirect) => self.substitute_file(redirect),
            None if list.is_empty() => Ok(Bytes::new()),
            None => self.capture(|shell| shell.run_list(list, Position::Last)),
        }
    }

    pub(super) fn substitute_text(&mut self, text: &[u8]) -> Flow<Bytes> {
        let mut parser = Parser::new(text.into(), self.line, self.dialect());
        match parser.next_line() {
            Ok(list) if parser.is_finished() => self.substitute_command(&list.unwrap_or_default()),
            _ => self.capture(|shell| shell.run_text(text.into(), Script::Substitution)),
        }
    }

    fn substitute_file(&mut self, redirect: &Redirect) -> Flow<Bytes> {
        let (text, status) = match self.open_input(&redirect.word) {
            Ok(source) => (self.drain(source)?.unwrap_or_default(), 0),
            Err(Unwind::Failed(status)) => (Bytes::new(), status),
            Err(other) => return Err(other),
        };
        Ok(self.substituted(text, status))
    }

    fn capture(&mut self, run: impl FnOnce(&mut Self) -> Flow<Status>) -> Flow<Bytes> {
        let (reader, writer) = self.pipe()?;
        let started = self.subshell(|shell| {
            fd::close(reader);
            shell.connect(writer, 1)?;
            if !shell.has(Switch::InheritErrExit) {
                shell.options.set(Switch::ErrExit, false);
            }
            shell.options.set(Switch::Verbose, false);
            shell.trace_depth += 1;
            run(shell)
        });
        fd::close(writer);
        let text = self.drain(reader)?.unwrap_or_default();
        let status = agentbox_tool::Exit::from(self.wait_for(started?)?).code();
        Ok(self.substituted(text, status))
    }

    fn substituted(&mut self, mut text: Bytes, status: Status) -> Bytes {
        (self.status, self.substitution_status) = (status, Some(status));
        if text.contains(&0) {
            self.warn("warning: command substitution: ignored null byte in input");
            text.retain(|&byte| byte != 0);
        }
        while text.pop_if(|byte| *byte == b'\n').is_some() {}
        text
    }

    /// Starts the commands, and gives the name of a file that leads to them.
    pub(super) fn substitute_process(&mut self, direction: Direction, list: &List) -> Flow<Bytes> {
        let (reader, writer) = self.pipe()?;
        let (own, other) =
            if direction == Direction::Read { (reader, writer) } else { (writer, reader) };
        // As in bash, numbers are taken from 63 down, away from those that scripts choose.
        let free = (fd::FIRST_PRIVATE..64).rev().find(|&number| !fd::is_open(number));
        let number = free
            .filter(|&number| fd::copy(own, number).is_ok())
            .inspect(|_| fd::close(own))
            .unwrap_or(own);
        self.connect(number, number)?;
        let names =
            ["/dev/fd/", "/proc/self/fd/"].map(|directory| bytes![directory, decimal(number)]);
        let name = names.iter().find(|name| path(name).exists());
        let fifo = if name.is_none() { self.make_fifo() } else { None };
        let stream = Fd::from(direction == Direction::Read);
        self.attached.push(Attached::Descriptor(number));
        let started = self.subshell(|shell| {
            fd::close(number);
            shell.connect(other, stream)?;
            if let Some(name) = &fifo {
                let end = File::options().read(stream == 0).write(stream == 1).open(path(name));
                shell.connect(end.map_err(|_| Unwind::Exit(1))?.into_raw_fd(), stream)?;
            }
            shell.trace_depth += 1;
            match lone_input(list) {
                Some(redirect) => {
                    let mut source = Reader(shell.open_input(&redirect.word)?);
                    let mut text = Bytes::new();
                    let copied =
                        source.read_to_end(&mut text).and_then(|_| fd::write_all(1, &text));
                    copied.map(|()| 0).map_err(|error| shell.fail(cause(error)))
                }
                None => shell.run_list(list, Position::Last),
            }
        });
        fd::close(other);
        self.jobs.add_unlisted(started?);
        self.attached.extend(fifo.clone().map(Attached::Fifo));
        // With neither, the name still works in the shell's own redirections.
        Ok(fifo.unwrap_or_else(|| name.unwrap_or(&names[0]).clone()))
    }

    fn make_fifo(&self) -> Option<Bytes> {
        let unique = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("/sh-pipe-{}-{unique}", std::process::id());
        let name = bytes![self.vars.text("TMPDIR").unwrap_or(b"/tmp"), name];
        rustix::fs::mkfifoat(CWD, path(&name), Mode::RUSR | Mode::WUSR).is_ok().then_some(name)
    }
}
