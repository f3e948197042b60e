//! Reads and runs a script a line at a time: the shell's own, or one for `eval`, `source` or a trap.

use std::io::{self, Read};

use agentbox_tool::output::write_stderr;

use super::{Event, Frame, Position};
use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Origin, Shell, Status, Unwind};
use crate::syntax::{Parser, SyntaxError};
use crate::sys::{cause, fd};
use crate::text::{Bytes, decimal, path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Script {
    Main,
    Source,
    Eval,
    Substitution,
    Trap,
}

/// The text of a script. A name such as `/dev/stdin` works even where there is no such file.
pub fn read_file(name: &[u8]) -> io::Result<Bytes> {
    let file = std::fs::File::open(path(name)).or_else(|error| {
        match super::redirect::named_descriptor(name) {
            Some(number) => fd::borrow(number).try_clone_to_owned().map(Into::into),
            None => Err(error),
        }
    });
    let mut text = Bytes::new();
    file?.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut text)?;
    if text.len() > limits::TEXT_BYTES {
        Err(io::Error::from_raw_os_error(libc::EFBIG))
    } else {
        Ok(text)
    }
}

impl Shell {
    /// Runs text whose lines are counted from the present one.
    pub fn run_text(&mut self, text: Bytes, script: Script) -> Flow<Status> {
        let line = self.line;
        let result = self.run_parser(&mut Parser::new(text, line, self.dialect()), script);
        self.line = line;
        result
    }

    pub fn run_parser(&mut self, parser: &mut Parser, script: Script) -> Flow<Status> {
        let (builtin, command) = (self.builtin.take(), self.command.clone());
        let is_nested = usize::from(matches!(script, Script::Source | Script::Eval | Script::Trap));
        self.trace_depth += is_nested;
        let result = self.deeper(|shell| shell.run_lines(parser, script));
        self.trace_depth -= is_nested;
        self.builtin = builtin;
        if script != Script::Main {
            self.command = command;
        }
        result
    }

    fn run_lines(&mut self, parser: &mut Parser, script: Script) -> Flow<Status> {
        let mut status = 0;
        loop {
            parser.dialect = self.dialect();
            let start = parser.offset();
            let parsed = parser.next_line();
            if self.has(Switch::Verbose) && parser.offset() > start {
                let text = parser.since(start);
                write_stderr(&bytes![text.strip_suffix(b"\n").unwrap_or(text), "\n"]);
            }
            for (line, message) in std::mem::take(&mut parser.warnings) {
                self.line = line;
                self.warn(message);
            }
            let list = match parsed {
                Ok(Some(list)) => list,
                Ok(None) => return Ok(status),
                Err(error) if error.is_in_array && !self.has(Switch::ErrExit) => {
                    self.report_syntax(error, script);
                    parser.skip_line();
                    (status, self.status) = (1, 1);
                    continue;
                }
                Err(error)
                    if self.has(Switch::Posix)
                        && matches!(script, Script::Eval | Script::Source) =>
                {
                    return Err(Unwind::Failed(self.report_syntax(error, script)));
                }
                Err(error) => return Ok(self.report_syntax(error, script)),
            };
            if script == Script::Main && self.has(Switch::History) {
                self.builtin_state.history.push(parser.since(start).trim_ascii().into());
            }
            let is_argument = script == Script::Main && self.origin == Origin::Argument;
            status = match self
                .run_list(&list, Position::Last.of_part(is_argument && parser.is_finished()))
            {
                Err(Unwind::Failed(status)) if script == Script::Main || !self.is_subshell => {
                    status
                }
                Err(Unwind::Failed(status)) => return Err(Unwind::Exit(status)),
                Err(Unwind::Abandon) if script == Script::Main && !is_argument => 1,
                other => other?,
            };
            self.status = status;
            if script == Script::Main && !is_argument && self.has(Switch::OneCommand) {
                return Ok(status);
            }
        }
    }

    fn report_syntax(&self, error: SyntaxError, script: Script) -> Status {
        let place = match script {
            Script::Main if self.origin == Origin::Argument => ": -c",
            Script::Main | Script::Source => "",
            Script::Eval => ": eval",
            Script::Substitution => ": command substitution",
            Script::Trap => ": trap",
        };
        for message in error.messages {
            write_stderr(&bytes![
                self.script_name(),
                place,
                ": line ",
                decimal(error.line),
                ": ",
                message,
                "\n"
            ]);
        }
        2
    }

    /// The first file on `PATH` that has this name, executable or not.
    pub fn find_script(&self, name: &[u8]) -> Option<Bytes> {
        self.candidates(name).find(|file| path(file).is_file())
    }

    /// `source`. With no `arguments`, the file shares the positional parameters.
    pub fn run_file(&mut self, name: &[u8], arguments: &[Bytes]) -> Flow<Status> {
        let mut text =
            read_file(name).map_err(|error| self.fail(bytes![name, ": ", cause(error)]))?;
        text.retain(|&byte| byte != 0);
        self.note_arguments();
        let outer = (!arguments.is_empty())
            .then(|| std::mem::replace(&mut self.positional, arguments.to_vec().into()));
        let shown = match arguments {
            [] => Some(vec![name.into()]),
            _ => self.has(Switch::ExtDebug).then(|| arguments.into()),
        };
        self.frames.push(Frame {
            name: b"source".into(),
            source: name.into(),
            call_line: self.line,
            arguments: shown,
            options: None,
        });
        let hidden = if self.has(Switch::FuncTrace) { None } else { self.traps.hide(Event::Debug) };
        let result =
            match self.run_parser(&mut Parser::new(text, 1, self.dialect()), Script::Source) {
                Err(Unwind::Exit(status)) => Err(Unwind::Exit(self.run_exit_trap(status))),
                other => other,
            };
        self.pop_frame();
        // Parameters that the file set for itself stay, outside a function.
        if let Some(outer) =
            outer.filter(|_| *self.positional == *arguments || self.vars.function_scope() > 0)
        {
            self.positional = outer;
        }
        let result = self.returned(result);
        hidden.into_iter().for_each(|trap| self.traps.reveal(trap));
        result
    }
}
