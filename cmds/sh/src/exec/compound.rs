//! Runs `if`, loops, `case` and the other commands that hold commands.

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use agentbox_tool::output::write_stderr;

use super::{Position, Span};
use crate::expand::Purpose;
use crate::shell::{Flow, Shell, Status, Unwind, settle};
use crate::syntax::{AfterArm, Arm, Command, Iteration, Kind, List, Word, print};
use crate::text::{Bytes, integer, is_name};

/// Whether a loop goes round again, and the status so far.
type Round = ControlFlow<Status, Status>;

impl Shell {
    pub(super) fn run_compound(
        &mut self,
        command: &Rc<Command>,
        position: Position,
    ) -> Flow<Status> {
        match &command.kind {
            Kind::Simple(simple) => self.run_simple(simple, &[], position),
            Kind::Group(list) | Kind::Subshell(list) => self.run_list(list, position),
            Kind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.tested(|shell| shell.run_list(condition, Position::Middle))? == 0 {
                        return self.run_list(body, position);
                    }
                }
                otherwise.as_ref().map_or(Ok(0), |body| self.run_list(body, position))
            }
            Kind::While { until, condition, body } => {
                self.repeat(|shell, status| match shell.tested(|shell| shell.round(condition))? {
                    Continue(result) if (result == 0) != *until => shell.round(body),
                    _ => Ok(Break(status)),
                })
            }
            Kind::For(iteration) => self.run_for(command, iteration),
            Kind::Select(iteration) => self.run_select(command, iteration),
            Kind::Count { clauses, body } => self.run_count(command, clauses, body),
            Kind::Case { subject, arms } => self.run_case(command, subject, arms, position),
            Kind::Arithmetic(expression) => {
                Ok(self.run_expression(command, expression)?.is_none_or(|value| value == 0).into())
            }
            Kind::Condition(condition) => match self.announce(command)? {
                true => self.run_condition(condition),
                false => Ok(0),
            },
            Kind::Function { name, body } => settle(self.define_function(name, body)),
            Kind::Coprocess { name, body } => self.run_coprocess(name, body),
        }
    }

    pub(super) fn run_subshell(
        &mut self,
        command: &Command,
        list: &List,
        position: Position,
    ) -> Flow<Status> {
        let run = |shell: &mut Self| {
            shell.loop_depth = 0;
            shell.redirect(&command.redirects, Span::Process)?;
            crate::limits::with_stack(|| shell.run_list(list, Position::Last))
        };
        if self.is_subshell && self.is_dispensable(position) {
            self.dynamic.subshells += 1;
            let result = run(self);
            self.exit(result);
        }
        let pid = self.subshell(run)?;
        self.wait_in_foreground(pid)
    }

    fn repeat(&mut self, mut round: impl FnMut(&mut Self, Status) -> Flow<Round>) -> Flow<Status> {
        self.loop_depth += 1;
        let mut status = 0;
        let result = loop {
            match round(self, status) {
                Ok(Continue(latest)) => status = latest,
                Ok(Break(last)) => break Ok(last),
                Err(unwind) => break Err(unwind),
            }
        };
        self.loop_depth -= 1;
        result
    }

    /// Runs a list of a loop, and takes in a `break` or `continue` that is meant for that loop.
    fn round(&mut self, list: &List) -> Flow<Round> {
        match self.run_list(list, Position::Middle) {
            Ok(status) => Ok(Continue(status)),
            Err(Unwind::Break { levels: 1, status }) => Ok(Break(status)),
            Err(Unwind::Break { levels, status }) => {
                Err(Unwind::Break { levels: levels - 1, status })
            }
            Err(Unwind::Continue(1)) => {
                self.status = 0;
                Ok(Continue(0))
            }
            Err(Unwind::Continue(levels)) => Err(Unwind::Continue(levels - 1)),
            Err(other) => Err(other),
        }
    }

    /// The values to go through. There are none if the loop's variable has a bad name.
    fn values(&mut self, iteration: &Iteration) -> Flow<Option<Vec<Bytes>>> {
        if !is_name(&iteration.name) {
            self.not_an_identifier(&iteration.name);
            return if self.has(crate::options::Switch::Posix) {
                Err(Unwind::Exit(2))
            } else {
                Ok(None)
            };
        }
        Ok(Some(match &iteration.words {
            Some(words) => self.expand_words(words)?,
            None => self.positional.to_vec(),
        }))
    }

    fn run_with(&mut self, iteration: &Iteration, value: Bytes) -> Flow<Round> {
        // A loop points a reference at each name in turn.
        let assigned = match self.vars.find(&iteration.name) {
            Some(id) if self.vars[id].has(crate::vars::Attributes::REFERENCE) => self.store(
                &crate::vars::Location { name: iteration.name[..].into(), id: Some(id), key: None },
                value,
                false,
            ),
            _ => self.assign(&iteration.name, value),
        };
        match settle(assigned.map(|()| 0))? {
            0 => self.round(&iteration.body),
            status => Ok(Break(status)),
        }
    }

    fn run_for(&mut self, command: &Rc<Command>, iteration: &Iteration) -> Flow<Status> {
        let Some(mut values) = self.values(iteration)?.map(Vec::into_iter) else { return Ok(1) };
        self.repeat(|shell, status| {
            let Some(value) = values.next() else { return Ok(Break(status)) };
            shell.line = command.line;
            shell.trace(|_| print::heading(command))?;
            if shell.announce(command)? {
                shell.run_with(iteration, value)
            } else {
                Ok(Continue(status))
            }
        })
    }

    fn run_select(&mut self, command: &Rc<Command>, iteration: &Iteration) -> Flow<Status> {
        self.trace(|_| print::heading(command))?;
        self.announce(command)?;
        let Some(values) = self.values(iteration)? else { return Ok(1) };
        if values.is_empty() {
            return Ok(0);
        }
        let mut shows_menu = true;
        self.repeat(|shell, status| {
            if shows_menu {
                write_stderr(&shell.menu(&values));
            }
            write_stderr(shell.vars.text("PS3").unwrap_or(b"#? "));
            if settle(crate::builtins::read(shell, &[]))? != 0 {
                shell.print("\n");
                return shell.flush().map(|()| Break(1));
            }
            let reply = shell.vars.text("REPLY").unwrap_or_default();
            shows_menu = reply.is_empty();
            let choice = integer(reply)
                .and_then(|number| values.get(usize::try_from(number).ok()?.checked_sub(1)?));
            if shows_menu {
                Ok(Continue(status))
            } else {
                shell.run_with(iteration, choice.cloned().unwrap_or_default())
            }
        })
    }

    /// The numbered choices of `select`, in columns if they would need more than one row.
    fn menu(&self, values: &[Bytes]) -> Bytes {
        let width_of = |text: &[u8]| self.vars.encoding().count(text);
        let digits = |number: usize| number.to_string().len();
        let cell = values.iter().map(|value| width_of(value)).max().unwrap_or(0)
            + digits(values.len())
            + 4;
        let columns =
            self.vars.text("COLUMNS").and_then(crate::text::digits).unwrap_or(80_usize) / cell;
        let rows = Some(values.len().div_ceil(columns.max(1)))
            .filter(|&rows| rows > 1)
            .unwrap_or(values.len());
        let mut menu = Bytes::new();
        for row in 0..rows {
            let mut at = 0;
            for (column, index) in (row..values.len()).step_by(rows).enumerate() {
                while at < column * cell {
                    let takes_tab = column * cell / 8 > at / 8;
                    menu.push(if takes_tab { b'\t' } else { b' ' });
                    at += if takes_tab { 8 - at % 8 } else { 1 };
                }
                let width = digits(if column == 0 { rows } else { values.len() });
                menu.extend(bytes![format!("{:width$}) ", index + 1), values[index]]);
                at += width + 2 + width_of(&values[index]);
            }
            menu.push(b'\n');
        }
        menu
    }

    /// The value of `((expression))`, unless it has an error.
    fn run_expression(&mut self, command: &Rc<Command>, expression: &Word) -> Flow<Option<i64>> {
        if !self.announce(command)? {
            return Ok(Some(1));
        }
        let text = if expression.raw.is_empty() && matches!(command.kind, Kind::Count { .. }) {
            b"1".into()
        } else {
            self.expand_expression(&expression.parts)?
        };
        self.trace(|_| bytes!["(( ", text, " ))"])?;
        self.evaluate_for("((", &text)
    }

    /// Evaluates on behalf of a command that turns an error into a failure.
    pub(super) fn evaluate_for(&mut self, command: &'static str, text: &[u8]) -> Flow<Option<i64>> {
        let outer = self.builtin.replace(command);
        let result = self.evaluate(text);
        self.builtin = outer;
        match result {
            Err(Unwind::Failed(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    fn run_count(
        &mut self,
        command: &Rc<Command>,
        [start, condition, step]: &[Word; 3],
        body: &List,
    ) -> Flow<Status> {
        let mut before = start;
        self.repeat(|shell, status| {
            if shell.run_expression(command, std::mem::replace(&mut before, step))?.is_none() {
                return Ok(Break(1));
            }
            match shell.run_expression(command, condition)? {
                None => Ok(Break(1)),
                Some(0) => Ok(Break(status)),
                Some(_) => shell.round(body),
            }
        })
    }

    fn run_case(
        &mut self,
        command: &Rc<Command>,
        subject: &Word,
        arms: &[Arm],
        position: Position,
    ) -> Flow<Status> {
        self.trace(|_| print::heading(command))?;
        if !self.announce(command)? {
            return Ok(0);
        }
        let subject = self.expand_text(&subject.parts)?;
        let (mut status, mut falls_through) = (0, false);
        for arm in arms {
            let mut patterns = arm.patterns.iter();
            while !falls_through && let Some(pattern) = patterns.next() {
                let pattern = self.expand_for(Purpose::Pattern, &pattern.parts)?;
                falls_through = self.pattern(&pattern).matches(&subject);
            }
            if falls_through {
                status = self.run_list(&arm.body, position.of_part(arm.then == AfterArm::Stop))?;
                match arm.then {
                    AfterArm::Stop => break,
                    then => falls_through = then == AfterArm::FallThrough,
                }
            }
        }
        Ok(status)
    }
}
