//! Applies the expression to a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use agentbox_common::directory;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Result};
use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Errno;

use super::entry::{self, Entry, Links};
use super::exec::Exec;
use super::expression::{Expression, Quantity, Sink, Style};
use super::system::System;
use super::{failure, listing, quoted};

/// What the expression asked of the walk.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Descend,
    Prune,
    Quit,
}

/// What the expression's actions work with.
#[derive(Default)]
pub struct Effects {
    pub files: Vec<(Vec<u8>, BufWriter<File>)>,
    pub commands: Vec<Exec>,
    pub system: System,
    pub ignore_vanished: bool,
}

pub struct Evaluator<'c> {
    pub call: &'c mut Call,
    pub next: Next,
    effects: Effects,
    buffer: Vec<u8>,
    is_terminal: bool,
}

fn flush(call: &mut Call, files: &mut [(Vec<u8>, BufWriter<File>)]) -> Result<()> {
    call.out.flush()?;
    files.iter_mut().try_for_each(|(name, file)| file.flush().map_err(|error| failure(name, error)))
}

impl<'c> Evaluator<'c> {
    pub fn new(call: &'c mut Call, effects: Effects) -> Self {
        let is_terminal = rustix::termios::isatty(rustix::stdio::stdout());
        Self { call, next: Next::Descend, effects, buffer: Vec::new(), is_terminal }
    }

    /// Runs the commands that still have files waiting.
    pub fn finish(mut self) -> Result<()> {
        flush(self.call, &mut self.effects.files)?;
        self.effects.commands.iter_mut().try_for_each(|command| command.run_waiting(self.call))
    }

    fn is_excused(&self, entry: &Entry, error: Errno) -> bool {
        error == Errno::NOENT && self.effects.ignore_vanished && entry.depth > 0
    }

    pub fn report(&mut self, entry: &Entry, error: Errno) {
        if !self.is_excused(entry, error) {
            self.call.report(failure(entry.path, error));
        }
    }

    pub fn evaluate(&mut self, expression: &Expression, entry: &Entry) -> Result<bool> {
        Ok(match expression {
            _ if self.next == Next::Quit => false,
            Expression::All(parts) | Expression::Any(parts) => {
                let decisive = matches!(expression, Expression::Any(_));
                for part in parts {
                    if self.evaluate(part, entry)? == decisive {
                        return Ok(decisive);
                    }
                }
                !decisive
            }
            Expression::Each(parts) => {
                parts.iter().try_fold(true, |_, part| self.evaluate(part, entry))?
            }
            Expression::Not(operand) => !self.evaluate(operand, entry)?,
            Expression::Constant(truth) => *truth,
            Expression::Name(pattern) => pattern.matches(entry.base_name()),
            Expression::Path(pattern) => pattern.matches(entry.path),
            Expression::Regex(regex) => regex.is_match(entry.path)?,
            Expression::Type(kinds) => kinds.contains(&entry.kind),
            Expression::Print(sink, style) => self.print(*sink, style, entry).map(|()| true)?,
            Expression::Run(index) => {
                let Effects { commands, files, .. } = &mut self.effects;
                commands[*index].apply(entry, self.call, |call| flush(call, files))?
            }
            Expression::Delete => self.delete(entry),
            Expression::Prune | Expression::Quit => {
                self.next =
                    if let Expression::Quit = expression { Next::Quit } else { Next::Prune };
                true
            }
            test => self.examine(test, entry).unwrap_or_else(|error| {
                self.report(entry, error);
                false
            }),
        })
    }

    /// The tests that ask the file system.
    fn examine(&mut self, test: &Expression, entry: &Entry) -> rustix::io::Result<bool> {
        Ok(match test {
            Expression::LinkTarget(pattern) => {
                entry.link_target()?.is_some_and(|target| pattern.matches(&target))
            }
            Expression::OtherType(kinds) => {
                let links = if entry.links == Links::Follow { Links::Keep } else { Links::Follow };
                kinds.contains(&entry::type_of(&entry::examine(
                    entry.directory,
                    entry.name,
                    links,
                )?))
            }
            Expression::Empty if entry.kind == FileType::Directory => {
                directory::is_empty(entry.directory, entry.name, entry.links == Links::Follow)?
            }
            Expression::Empty => entry.kind == FileType::RegularFile && entry.stat()?.st_size == 0,
            Expression::Number(quantity, order, wanted) => {
                let stat = entry.stat()?;
                let actual = match quantity {
                    Quantity::Size(unit) => i128::from((stat.st_size as u64).div_ceil(*unit)),
                    Quantity::Links => stat.st_nlink.into(),
                    Quantity::Inode => stat.st_ino.into(),
                    Quantity::Id(owner) => owner.id(stat).into(),
                };
                actual.cmp(&i128::from(*wanted)) == *order
            }
            Expression::Time { clock, since, range } => {
                let stat = entry.stat()?;
                range.contains(&(clock.of(stat) - since.map_or(0, |since| since.of(stat))))
            }
            Expression::Permission(permission) => permission.allows(entry.stat()?),
            Expression::Access(access) => {
                fs::accessat(entry.directory, entry.name, *access, AtFlags::empty()).is_ok()
            }
            Expression::Nameless(owner) => {
                self.effects.system.name(*owner, entry.stat()?).is_none()
            }
            Expression::SameFile(identity) => entry::identity(entry.stat()?) == *identity,
            Expression::FileSystem(name) => self.effects.system.file_system(entry.stat()?) == name,
            _ => false,
        })
    }

    fn print(&mut self, sink: Sink, style: &Style, entry: &Entry) -> Result<()> {
        let (buffer, system) = (&mut self.buffer, &self.effects.system);
        buffer.clear();
        let composed = match style {
            // A name must not be able to command the terminal.
            Style::Path(b'\n') if self.is_terminal && matches!(sink, Sink::Stdout) => {
                let is_unfit = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
                buffer.extend(
                    String::from_utf8_lossy(entry.path)
                        .replace(is_unfit, "?")
                        .bytes()
                        .chain([b'\n']),
                );
                Ok(())
            }
            Style::Path(terminator) => {
                buffer.extend_from_slice(entry.path);
                buffer.push(*terminator);
                Ok(())
            }
            Style::Listing => listing::write(entry, system, buffer),
            Style::Format(format) => format.write(entry, system, buffer),
        };
        match (composed, sink) {
            (Err(error), _) => self.report(entry, error),
            (Ok(()), Sink::Stdout) => self.call.out.write_all(buffer)?,
            (Ok(()), Sink::Stderr) => write_stderr(buffer),
            (Ok(()), Sink::File(index)) => {
                let (name, file) = &mut self.effects.files[index];
                file.write_all(buffer).map_err(|error| failure(name, error))?;
            }
        }
        Ok(())
    }

    fn delete(&mut self, entry: &Entry) -> bool {
        let unlink = |flags| fs::unlinkat(entry.directory, entry.name, flags);
        let removed = match entry.kind {
            _ if entry.path == b"." => Ok(()),
            FileType::Directory => unlink(AtFlags::REMOVEDIR),
            _ => unlink(AtFlags::empty()),
        };
        let Some(error) = removed.err().filter(|error| !self.is_excused(entry, *error)) else {
            return true;
        };
        let message =
            format!("cannot delete {}: {}", quoted(entry.path), cause(&io::Error::from(error)));
        self.call.report(Error::new(message));
        false
    }
}
