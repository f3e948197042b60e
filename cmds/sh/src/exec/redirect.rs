//! Makes redirections, and undoes them.

use std::io;
use std::os::fd::IntoRawFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::options::Switch;
use crate::shell::{Flow, Shell, Unwind};
use crate::syntax::{Action, Descriptor, Fragment, Redirect, Word};
use crate::sys::cause;
use crate::sys::fd::{self, Fd};
use crate::text::{Bytes, Reference, decimal, digits, path};

/// How long a redirection lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Span {
    Command,
    /// The process ends with the command, so nothing need be put back.
    Process,
}

/// A descriptor that a redirection has changed.
pub struct Saved {
    pub(super) number: Fd,
    /// What it was, unless it was closed.
    copy: Option<Fd>,
}

/// What a descriptor is to become.
enum Source {
    File(Bytes, OFlags),
    Text(Bytes),
    Copy(Fd),
    Move(Fd),
    Closed,
}

/// The descriptor that a name such as `/dev/stdout` stands for.
pub fn named_descriptor(name: &[u8]) -> Option<Fd> {
    match name {
        b"/dev/stdin" => Some(0),
        b"/dev/stdout" => Some(1),
        b"/dev/stderr" => Some(2),
        _ => digits(name.strip_prefix(b"/dev/fd/")?).filter(|&number| !is_gate(number)),
    }
}

fn is_gate(number: Fd) -> bool {
    agentbox_tool::start::gate().is_some_and(|gate| gate.descriptor() == number)
}

impl Shell {
    /// Whether a script may read or write `number`: it is open, and not the shell's own.
    pub fn is_usable(&self, number: Fd) -> bool {
        !is_gate(number)
            && !self.saved.iter().any(|saved| saved.copy == Some(number))
            && fd::is_open(number)
    }

    pub(super) fn redirect(&mut self, redirects: &[Redirect], span: Span) -> Flow {
        redirects.iter().try_for_each(|redirect| self.redirect_one(redirect, span))
    }

    fn redirect_one(&mut self, redirect: &Redirect, span: Span) -> Flow {
        let source = self.source(redirect)?;
        let number = match &redirect.descriptor {
            Descriptor::Variable(name) => return self.redirect_variable(name, source),
            Descriptor::Number(number) => *number,
            Descriptor::Default => redirect.action.default_descriptor(),
        };
        let takes_errors = matches!(
            (&redirect.action, &source),
            (Action::WriteBoth | Action::AppendBoth | Action::CopyOutput, Source::File(..))
        );
        self.install(number, source, span)?;
        if takes_errors { self.install(2, Source::Copy(1), span) } else { Ok(()) }
    }

    fn one_field(&mut self, word: &Word) -> Flow<Bytes> {
        if self.has(Switch::Posix) {
            return self.expand_text(&word.parts);
        }
        let fields = self.expand_words(std::slice::from_ref(word))?;
        <[Bytes; 1]>::try_from(fields)
            .map(|[field]| field)
            .map_err(|_| self.fail(bytes![word.raw, ": ambiguous redirect"]))
    }

    fn source(&mut self, Redirect { descriptor, action, word }: &Redirect) -> Flow<Source> {
        let create = OFlags::WRONLY | OFlags::CREATE;
        let write = create | if self.has(Switch::NoClobber) { OFlags::EXCL } else { OFlags::TRUNC };
        let flags = match action {
            Action::Read => OFlags::RDONLY,
            Action::Write | Action::WriteBoth => write,
            Action::Clobber => create | OFlags::TRUNC,
            Action::Append | Action::AppendBoth => create | OFlags::APPEND,
            Action::ReadWrite => OFlags::RDWR | OFlags::CREATE,
            Action::HereString => {
                return Ok(Source::Text(bytes![self.expand_text(&word.parts)?, "\n"]));
            }
            Action::HereDocument(document) => {
                let body = document.body.get().map_or(&[][..], |body| body);
                let text = if document.is_literal {
                    body.into()
                } else {
                    self.expand_fragment(body, Fragment::Document)?
                };
                return Ok(Source::Text(text.into_owned()));
            }
            Action::CopyInput | Action::CopyOutput => {
                let field = self.one_field(word)?;
                let may_be_file = matches!(
                    (action, descriptor),
                    (Action::CopyOutput, Descriptor::Default | Descriptor::Number(1))
                );
                return match field.strip_suffix(b"-") {
                    Some(b"") => Ok(Source::Closed),
                    Some(start) if let Some(number) = digits(start) => Ok(Source::Move(number)),
                    _ if field.iter().all(u8::is_ascii_digit) => digits(&field)
                        .map(Source::Copy)
                        .ok_or_else(|| self.bad_descriptor(&word.raw)),
                    _ if may_be_file => Ok(Source::File(field, write)),
                    _ => Err(self.fail(bytes![field, ": ambiguous redirect"])),
                };
            }
        };
        Ok(Source::File(self.one_field(word)?, flags))
    }

    fn bad_descriptor(&mut self, name: &[u8]) -> Unwind {
        self.fail(bytes![name, ": Bad file descriptor"])
    }

    /// A new descriptor for `source`, which commands do not inherit.
    fn open(&mut self, source: Source) -> Flow<Fd> {
        match source {
            Source::File(name, _)
                if name.starts_with(b"/dev/tcp/") || name.starts_with(b"/dev/udp/") =>
            {
                Err(self.fail(bytes![name, ": network redirections are not supported"]))
            }
            Source::File(name, flags) => {
                self.open_file(&name, flags).map_err(|error| match error.kind() {
                    io::ErrorKind::AlreadyExists => {
                        self.fail(bytes![name, ": cannot overwrite existing file"])
                    }
                    _ => self.fail(bytes![name, ": ", cause(error)]),
                })
            }
            Source::Text(text) => fd::holding(&text)
                .map_err(|error| self.fail(bytes!["cannot create here-document: ", cause(error)])),
            Source::Copy(from) | Source::Move(from) => {
                let copy =
                    fd::private_copy(from, fd::FIRST_PRIVATE).ok().filter(|_| self.is_usable(from));
                copy.ok_or_else(|| self.bad_descriptor(&decimal(from)))
            }
            Source::Closed => Err(self.bad_descriptor(b"-")),
        }
    }

    fn open_file(&mut self, name: &[u8], mut flags: OFlags) -> io::Result<Fd> {
        loop {
            match rustix::fs::open(path(name), flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
            {
                Ok(file) => return Ok(file.into_raw_fd()),
                Err(Errno::INTR) => self.act_on_fatal_signal(),
                // `noclobber` protects only regular files.
                Err(Errno::EXIST) if path(name).metadata().is_ok_and(|file| !file.is_file()) => {
                    flags = OFlags::WRONLY
                }
                Err(Errno::EXIST) => return Err(Errno::EXIST.into()),
                // There may be no /dev or /proc, or a sandbox may not let a descriptor be opened anew.
                Err(error) => {
                    let number = named_descriptor(name).filter(|&number| self.is_usable(number));
                    return fd::private_copy(number.ok_or(error)?, 3);
                }
            }
        }
    }

    /// Opens the file of `< word`.
    pub fn open_input(&mut self, word: &Word) -> Flow<Fd> {
        let name = self.one_field(word)?;
        self.open(Source::File(name, OFlags::RDONLY))
    }

    fn install(&mut self, number: Fd, source: Source, span: Span) -> Flow {
        match source {
            Source::Copy(from) | Source::Move(from) if from == number => return Ok(()),
            Source::Copy(from) | Source::Move(from) if !self.is_usable(from) => {
                return Err(self.bad_descriptor(&decimal(from)));
            }
            _ => self.prepare(number, span)?,
        }
        match source {
            Source::Closed => fd::close(number),
            Source::Copy(from) => {
                fd::copy(from, number).map_err(|_| self.bad_descriptor(&decimal(number)))?
            }
            Source::Move(from) => self.connect(from, number)?,
            _ => {
                let opened = self.open(source)?;
                self.connect(opened, number)?;
            }
        }
        Ok(())
    }

    /// `{name}>file`, which outlasts the command.
    fn redirect_variable(&mut self, name: &[u8], source: Source) -> Flow {
        let reference = Reference::parse(name).ok_or_else(|| self.not_an_identifier(name))?;
        let location = self.locate_reference(reference)?;
        if let Source::Closed = source {
            let number = self
                .load(&location)
                .and_then(digits)
                .ok_or_else(|| self.fail(bytes![name, ": ambiguous redirect"]))?;
            return self.install(number, source, Span::Process);
        }
        let moved = if let Source::Move(from) = source { Some(from) } else { None };
        let mut number = self.open(source)?;
        if number < fd::FIRST_PRIVATE {
            let raised = fd::private_copy(number, fd::FIRST_PRIVATE);
            fd::close(number);
            number = raised.map_err(|error| self.fail(bytes![name, ": ", cause(error)]))?;
        }
        self.connect(number, number)?;
        moved.into_iter().for_each(fd::close);
        if self.has(Switch::VarRedirClose) {
            self.saved.push(Saved { number, copy: None });
        }
        self.store(&location, decimal(number), false)
    }

    /// Makes `number` free to change.
    fn prepare(&mut self, number: Fd, span: Span) -> Flow {
        if is_gate(number) {
            return Err(self.fail(format!("{number}: this descriptor is reserved")));
        }
        self.vacate(number);
        if span == Span::Command {
            let copy = match fd::private_copy(number, fd::FIRST_PRIVATE) {
                Err(error) if fd::is_open(number) => {
                    return Err(self.fail(bytes!["redirection error: ", cause(error)]));
                }
                copy => copy.ok(),
            };
            self.saved.push(Saved { number, copy });
        }
        Ok(())
    }

    /// Moves a saved copy out of the way of a script that wants its number.
    fn vacate(&mut self, number: Fd) {
        if let Some(saved) = self.saved.iter_mut().find(|saved| saved.copy == Some(number)) {
            saved.copy = fd::private_copy(number, fd::FIRST_PRIVATE).ok();
            fd::close(number);
        }
    }

    /// Moves `source` to `number` until the next [`restore`](Self::restore).
    pub(super) fn redirect_to(&mut self, number: Fd, source: Fd) -> Flow {
        self.prepare(number, Span::Command)?;
        self.connect(source, number)
    }

    /// Undoes all but the first `count` redirections.
    #[inline]
    pub(super) fn restore(&mut self, count: usize) {
        while self.saved.len() > count
            && let Some(Saved { number, copy }) = self.saved.pop()
        {
            self.vacate(number);
            match copy {
                Some(copy) => drop(fd::shift(copy, number)),
                None => fd::close(number),
            }
        }
    }

    /// Makes all but the first `count` redirections permanent.
    pub(super) fn keep(&mut self, count: usize) {
        self.saved.drain(count..).filter_map(|saved| saved.copy).for_each(fd::close);
    }
}
