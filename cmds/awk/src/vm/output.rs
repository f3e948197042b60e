//! `print` and `printf`, and the functions that flush, close and start commands.

use std::io::{self, Write};

use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::cause;

use super::in_place::Edit;
use super::{Machine, Outcome, fatal, lossy};
use crate::ast::{Redirect, Style};
use crate::bytecode::{Register, Special};
use crate::cli::Dialect;
use crate::runtime::format::Formatter;
use crate::runtime::streams;
use crate::runtime::text::Text;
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
        match to {
            None => self.print_buffer(),
            Some((how, name)) => self.redirect(how, &self.text(name)),
        }
    }

    #[inline]
    fn print_buffer(&mut self) -> Outcome {
        Ok(match &mut self.edited {
            None => self.call.out.write_all(&self.buffer),
            Some(edit) => edit.new.write_all(&self.buffer),
        }?)
    }

    /// Sends the buffer to a named stream.
    fn redirect(&mut self, how: Redirect, name: &Text) -> Outcome {
        self.outside_sandbox("redirection")?;
        match standard(name) {
            Some(Standard::Output) => return self.print_buffer(),
            Some(Standard::Error) => {
                write_stderr(&self.buffer);
                return Ok(());
            }
            None if name.is_empty() => {
                return fatal("expression for redirection has null string value");
            }
            None => {}
        }
        let (what, error) = loop {
            if let Some(writer) = self.streams.writer(name) {
                match writer.write_all(&self.buffer) {
                    Ok(()) => return Ok(()),
                    Err(error) => break ("cannot print to", error),
                }
            }
            match (self.open_stream(how, name)?, how) {
                (Ok(()), _) => {}
                (Err(error), Redirect::Write | Redirect::Append) => {
                    break ("cannot redirect to", error);
                }
                (Err(error), _) => break ("cannot open pipe", error),
            }
        };
        if self.is_nonfatal(name) {
            self.set_errno(&error);
            return Ok(());
        }
        fatal(format!("{what} `{}': {}", lossy(name), cause(&error)))
    }

    /// Whether the program has asked to go on after a failure of the stream `name`.
    fn is_nonfatal(&self, name: &[u8]) -> bool {
        let own = [name, &self.text(Special::Subsep as Register), b"NONFATAL"].concat();
        [b"NONFATAL", &own[..]].iter().any(|key| self.process_setting(key).is_some())
    }

    /// Opens what a redirection names. The inner result is the system's answer.
    pub(super) fn open_stream(&mut self, how: Redirect, name: &Text) -> Outcome<io::Result<()>> {
        self.outside_sandbox("redirection")?;
        if [&b"/inet/"[..], b"/inet4/", b"/inet6/"].iter().any(|start| name.starts_with(start)) {
            return fatal(format!("network files such as `{}' are not supported", lossy(name)));
        }
        Ok(match how {
            Redirect::Write | Redirect::Append => self.streams.open_file(name, how),
            Redirect::Read => self.streams.open_source(name, None),
            Redirect::ToCommand => {
                let command = self.command(name)?;
                self.edited.iter_mut().for_each(|edit| edit.piped.push(name.clone()));
                self.streams.open_command(name, command)
            }
            Redirect::FromCommand => {
                let command = self.command(name)?;
                self.streams.open_source(name, Some(command))
            }
            Redirect::Coprocess => {
                let command = self.command(name)?;
                self.streams.open_coprocess(name, command)
            }
        })
    }

    /// A command that is about to start, so all output so far is flushed.
    pub(super) fn command(&mut self, script: &[u8]) -> Outcome<Subprocess> {
        self.flush(b"")?;
        let command = streams::command(script, self.environment());
        match &mut self.edited {
            Some(edit) => Ok(edit.capture(command)?),
            None => Ok(command),
        }
    }

    pub(super) fn system(&mut self, script: &[u8]) -> Outcome<f64> {
        self.outside_sandbox("'system' function")?;
        let status = self.command(script)?.status();
        self.edited.iter_mut().try_for_each(Edit::collect)?;
        Ok(match status {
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

    /// `end` is `to` or `from`, to close one direction of a coprocess.
    pub(super) fn close(&mut self, name: &[u8], end: Option<Text>) -> Outcome<f64> {
        self.call.out.flush()?;
        let closed = match end.map(|end| end.to_ascii_lowercase()).as_deref() {
            None => self.streams.close(name),
            Some(b"to") => self.streams.close_output(name),
            Some(b"from") => self.streams.close_source(name),
            Some(_) => return fatal("close: second argument must be `to' or `from'"),
        };
        if let Some(edit) = &mut self.edited {
            edit.piped.retain(|piped| **piped != *name);
            edit.collect()?;
        }
        match closed {
            Some(Ok(_)) if self.settings.reading.dialect == Dialect::Posix => Ok(0.0),
            Some(Ok(status)) => Ok(status.into()),
            Some(Err(error)) if self.is_nonfatal(name) => {
                self.set_errno(&error);
                Ok(-1.0)
            }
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
