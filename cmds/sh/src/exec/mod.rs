//! Runs lists and commands, and decides when a failure ends the shell.

mod compound;
mod condition;
mod function;
mod jobs;
mod pipeline;
mod program;
mod redirect;
mod script;
mod simple;
mod traps;

use std::rc::Rc;

pub use function::{Frame, Function};
pub use jobs::{Job, Jobs};
pub use pipeline::seconds;
use redirect::Span;
pub use redirect::{Saved, named_descriptor};
pub use script::{Script, read_file};
pub use traps::{Event, Traps};

use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{Command, Connector, Kind, List, Pipeline, Statement};
use crate::sys::{fd, signal};
use crate::text::{Bytes, digits};

/// Whether this process has anything to do after a command. The last one needs no fork.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Middle,
    /// After `!`, so that its own failure is none.
    Negated,
    Last,
    /// The process was forked for this one simple command, and runs no trap after it.
    Only,
}

impl Position {
    /// The position of a part of the command.
    fn of_part(self, is_final: bool) -> Self {
        if is_final && self == Self::Last { self } else { Self::Middle }
    }
}

impl Shell {
    pub fn run_list(&mut self, list: &List, position: Position) -> Flow<Status> {
        let mut status = 0;
        for (index, statement) in list.iter().enumerate() {
            status = match statement.background {
                true => self.run_in_background(statement)?,
                false => {
                    self.run_statement(statement, position.of_part(index + 1 == list.len()))?
                }
            };
            self.status = status;
        }
        Ok(status)
    }

    fn run_statement(&mut self, statement: &Statement, position: Position) -> Flow<Status> {
        let (mut next, mut status) = (Some(&statement.first), 0);
        for (connector, pipeline) in &statement.rest {
            if let Some(pipeline) = next {
                status = self.tested(|shell| shell.run_pipeline(pipeline, Position::Middle))?;
            }
            next = ((status == 0) == (*connector == Connector::And)).then_some(pipeline);
        }
        next.map_or(Ok(status), |pipeline| self.run_pipeline(pipeline, position))
    }

    /// Runs commands whose failure is being tested for.
    fn tested<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let was_tested = std::mem::replace(&mut self.is_tested, true);
        let result = run(self);
        self.is_tested = was_tested;
        result
    }

    fn run_pipeline(&mut self, pipeline: &Pipeline, position: Position) -> Flow<Status> {
        if self.has(Switch::NoExec) {
            return Ok(0);
        }
        let position = if pipeline.negated {
            Position::Negated
        } else {
            position.of_part(pipeline.timing.is_none())
        };
        let run = |shell: &mut Self| {
            let run_plain = |shell: &mut Self| match &pipeline.commands[..] {
                [] => Ok(0),
                [command] => shell.run_command(command, position),
                stages => shell.run_stages(stages, position),
            };
            match pipeline.negated {
                true if shell.has(Switch::ErrExit) => Ok((shell.tested(run_plain)? == 0).into()),
                true => Ok((run_plain(shell)? == 0).into()),
                false => run_plain(shell),
            }
        };
        self.status = match pipeline.timing {
            Some(timing) => self.timed(timing, run)?,
            None => run(self)?,
        };
        if signal::pending().is_some() {
            self.act_on_signals()?;
        }
        Ok(self.status)
    }

    fn run_command(&mut self, command: &Rc<Command>, position: Position) -> Flow<Status> {
        let (had_error_trap, line_before) = (self.traps.has(Event::Error), self.line);
        let is_leaf = matches!(
            command.kind,
            Kind::Simple(_) | Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Condition(_)
        );
        if let Kind::Simple(_) = command.kind
            && !self.announce(command)?
        {
            return Ok(0);
        }
        match self.run_unchecked(command, position)? {
            Some(status) if !is_leaf => Ok(status),
            status => {
                self.line = if is_leaf { command.line } else { line_before };
                self.dynamic.pipe_status.clear();
                self.dynamic.pipe_status.push(status.unwrap_or(1));
                if status != Some(0)
                    && !self.traps.is_running()
                    && matches!(command.kind, Kind::Subshell(_))
                {
                    self.command = Some(Rc::clone(command));
                }
                self.check_failure(status.unwrap_or(1), position, had_error_trap)
            }
        }
    }

    /// Runs a command with its redirections. There is no status if one of those fails.
    fn run_unchecked(&mut self, command: &Rc<Command>, position: Position) -> Flow<Option<Status>> {
        let (saved, attached) = (self.saved.len(), self.attached.len());
        self.line = command.line;
        let result = match &command.kind {
            Kind::Simple(simple) => self.run_simple(simple, &command.redirects, position).map(Some),
            Kind::Subshell(list) => self.run_subshell(command, list, position).map(Some),
            _ => match self.redirect(&command.redirects, Span::Command) {
                Ok(()) => limits::with_stack(|| self.run_compound(command, position)).map(Some),
                Err(Unwind::Failed(_)) => Ok(None),
                Err(other) => Err(other),
            },
        };
        // The `EXIT` trap that `exit` runs still has the redirections around it.
        let result = match result {
            Err(Unwind::Exit(status)) if self.saved.len() > saved => {
                Err(Unwind::Exit(self.run_exit_trap(status)))
            }
            other => other,
        };
        self.restore(saved);
        while self.attached.len() > attached
            && let Some(attached) = self.attached.pop()
        {
            attached.release();
        }
        result
    }

    /// Notes that a command is about to run, and runs the `DEBUG` trap. Says whether to go on.
    fn announce(&mut self, command: &Rc<Command>) -> Flow<bool> {
        self.line = command.line;
        if !self.traps.is_running() {
            self.command = Some(Rc::clone(command));
        }
        Ok(!self.traps.has(Event::Debug)
            || self.run_trap(Event::Debug)? == 0
            || !self.has(Switch::ExtDebug))
    }

    fn check_failure(
        &mut self,
        status: Status,
        position: Position,
        had_error_trap: bool,
    ) -> Flow<Status> {
        if status != 0 && !self.is_tested && position != Position::Negated {
            self.status = status;
            if had_error_trap {
                self.run_trap(Event::Error)?;
            }
            if self.has(Switch::ErrExit) {
                return Err(Unwind::Exit(status));
            }
        }
        Ok(status)
    }

    /// Runs something that can come to run itself again.
    pub fn deeper<T>(&mut self, run: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        limits::call(|| run(self)).unwrap_or_else(|| {
            self.warn(format!("maximum nesting level exceeded ({})", limits::CALL_DEPTH));
            Err(Unwind::Exit(2))
        })
    }

    /// Prints a line for `set -x`.
    #[inline]
    pub fn trace(&mut self, line: impl FnOnce(&Self) -> Bytes) -> Flow {
        if self.has(Switch::Trace) { self.write_trace(line(self)) } else { Ok(()) }
    }

    fn write_trace(&mut self, line: Bytes) -> Flow {
        let template = self.vars.text("PS4").unwrap_or_default().to_vec();
        self.options.set(Switch::Trace, false);
        let prompt = self.expand_prompt(&template);
        self.options.set(Switch::Trace, true);
        let prompt = prompt?;
        let repeated = prompt[..self.vars.encoding().offset(&prompt, 1)].repeat(self.trace_depth);
        let chosen = self.vars.text("BASH_XTRACEFD").and_then(digits);
        let target = chosen.filter(|&number| self.is_usable(number)).unwrap_or(2);
        let _ = fd::write_all(target, &bytes![repeated, prompt, line, "\n"]);
        Ok(())
    }
}
