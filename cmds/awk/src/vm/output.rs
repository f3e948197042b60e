//! `print` and `printf`, and the functions that flush, close and start commands.

use std::io::{self, Write};

use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Command;
use agentbox_tool::text::cause;

use super::{Machine, Outcome, fatal, lossy};
use crate::ast::{Redirect, Style};
use crate::bytecode::{Register, Special};
use crate::runtime::format::Formatter;
use crate::runtime::streams;
use crate::runtime::value::Value;

enum Standard {
    Output,
    Error,
}

fn standard(name: &[u8]) -> Option<Standard> {
    match name {
        b"/dev/stdout" | b"/dev/fd/1" | b"-" => Some(Standard::Output),
        b"/dev/stderr" | b"/dev/fd/2" => Some(Standard::Error),
        _ => None,
    }
}

impl Machine<'_> {
    /// Fills the buffer by the format in the first register.
    pub(super) fn format(&mut self, items: &[Register]) -> Outcome {
        let formatter = Formatter {
            argument: |index: usize| {
                items[1..].get(index).map(|&item| &self.registers[item as usize])
            },
            number_format: &self.settings.convfmt,
            encoding: self.settings.reading.encoding,
        };
        self.buffer.clear();
        let format = self.registers[items[0] as usize].bytes(&self.settings.convfmt);
        Ok(formatter.write(&format, &mut self.buffer)?)
    }

    fn compose(&mut self, items: &[Register]) {
        let buffer = &mut self.buffer;
        let push = |buffer: &mut Vec<u8>, text: &[u8]| match text {
            [byte] => buffer.push(*byte),
            _ => buffer.extend_from_slice(text),
        };
        buffer.clear();
        if items.is_empty() {
            buffer.extend_from_slice(self.record.text());
        }
        for (index, &item) in items.iter().enumerate() {
            if index > 0 {
                push(buffer, &self.settings.ofs);
            }
            self.registers[item as usize].write(&self.settings.ofmt, buffer);
        }
        push(buffer, &self.settings.ors);
    }

    #[inline(never)]
    pub(super) fn print(
        &mut self,
        style: Style,
        items: &[Register],
        to: Option<(Redirect, Register)>,
    ) -> Outcome {
        match style {
            Style::Plain => self.compose(items),
            Style::Formatted => self.format(items)?,
        }
        match (to, &mut self.edited) {
            (None, None) => Ok(self.call.out.write_all(&self.buffer)?),
            (None, Some(edited)) => Ok(edited.write_all(&self.buffer)?),
            (Some((how, name)), _) => self.redirect(how, &self.text(name)),
        }
    }

    /// Sends the buffer to a named stream.
    fn redirect(&mut self, how: Redirect, name: &[u8]) -> Outcome {
        let failure = |what: &str, error: io::Error| {
            fatal(format!("{what} `{}': {}", lossy(name), cause(&error)))
        };
        match standard(name) {
            Some(Standard::Output) => return Ok(self.call.out.write_all(&self.buffer)?),
            Some(Standard::Error) => {
                write_stderr(&self.buffer);
                return Ok(());
            }
            None if name.is_empty() => {
                return fatal("expression for redirection has null string value");
            }
            None => {}
        }
        loop {
            if let Some(writer) = self.streams.writer(name) {
                return writer
                    .write_all(&self.buffer)
                    .or_else(|error| failure("cannot print to", error));
            }
            if how == Redirect::ToCommand {
                let command = self.command(name)?;
                self.streams
                    .open_command(name, command)
                    .or_else(|error| failure("cannot open pipe", error))?;
            } else {
                self.streams
                    .open_file(name, how)
                    .or_else(|error| failure("cannot redirect to", error))?;
            }
        }
    }

    /// A command that is about to start, so all output so far is flushed.
    pub(super) fn command(&mut self, script: &[u8]) -> Outcome<Command> {
        self.flush(b"")?;
        Ok(streams::command(script, self.environment()))
    }

    pub(super) fn system(&mut self, script: &[u8]) -> Outcome<f64> {
        Ok(match self.command(script)?.status() {
            Ok(status) => streams::status_code(status).into(),
            Err(error) => {
                self.call.warn(format!("sh: {error}"));
                error.exit().code().into()
            }
        })
    }

    /// The empty name stands for every stream.
    pub(super) fn flush(&mut self, name: &[u8]) -> Outcome<f64> {
        if name.is_empty() || standard(name).is_some() {
            self.call.out.flush()?;
            self.streams.flush_all()?;
        } else if self.streams.flush(name).transpose()?.is_none() {
            self.warn(&format!("fflush: `{}' is not an open file or pipe", lossy(name)));
            return Ok(-1.0);
        }
        Ok(0.0)
    }

    pub(super) fn close(&mut self, name: &[u8]) -> Outcome<f64> {
        self.call.out.flush()?;
        match self.streams.close(name) {
            Some(Ok(status)) => Ok(status.into()),
            Some(Err(error)) => {
                fatal(format!("close of \"{}\" failed: {}", lossy(name), cause(&error)))
            }
            None if standard(name).is_some() => Ok(0.0),
            None => {
                *self.special(Special::Errno) =
                    Value::string(b"close of redirection that was never opened");
                Ok(-1.0)
            }
        }
    }
}
