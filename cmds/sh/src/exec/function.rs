//! Defines and calls functions.

use std::rc::Rc;

use super::{Event, Position};
use crate::options::{Options, Switch};
use crate::shell::{Flow, Origin, Shell, Status, Unwind};
use crate::syntax::Command;
use crate::text::{Bytes, digits};
use crate::vars::{Attributes, Special};

#[derive(Clone)]
pub struct Function {
    pub body: Rc<Command>,
    /// The file that defined it.
    pub source: Rc<[u8]>,
    pub attributes: Attributes,
}

/// A function or a file in progress.
pub struct Frame {
    pub name: Bytes,
    pub source: Rc<[u8]>,
    pub call_line: u32,
    /// What `BASH_ARGV` shows of it.
    pub arguments: Option<Vec<Bytes>>,
    /// What `local -` has saved.
    pub options: Option<Options>,
}

impl Shell {
    pub(super) fn define_function(&mut self, name: &[u8], body: &Rc<Command>) -> Flow<Status> {
        if name.iter().any(|byte| b"$`'\"\\".contains(byte)) {
            return Err(self.not_an_identifier(name));
        }
        if self.has(Switch::Posix) && !crate::text::is_name(name) {
            self.not_an_identifier(name);
            return Err(Unwind::Exit(2));
        }
        if self.has(Switch::Posix) && crate::builtins::is_special(name) {
            self.warn(bytes!["`", name, "': is a special builtin"]);
            return Err(Unwind::Exit(2));
        }
        let exported =
            if self.has(Switch::AllExport) { Attributes::EXPORTED } else { Attributes::NONE };
        let attributes = self.functions.get(name).map_or(exported, |old| old.attributes | exported);
        if attributes.has(Attributes::READ_ONLY) {
            return Err(self.fail(bytes![name, ": readonly function"]));
        }
        let source = match (self.frames.last(), self.origin) {
            (Some(frame), _) => Rc::clone(&frame.source),
            (None, Origin::Argument) => b"environment"[..].into(),
            (None, _) => b"main"[..].into(),
        };
        self.functions.insert(name.into(), Function { body: Rc::clone(body), source, attributes });
        Ok(0)
    }

    /// Runs a function in the scope that its caller has opened. `words` starts with its name.
    pub(super) fn call_function(
        &mut self,
        function: Function,
        mut words: Vec<Bytes>,
    ) -> Flow<Status> {
        let name = words.remove(0);
        if let Some(limit @ 1..) =
            self.vars.special(Special::NestingLimit).and_then(digits::<usize>)
            && self
                .frames
                .iter()
                .filter(|frame| !matches!(&frame.name[..], b"main" | b"source"))
                .count()
                >= limit
        {
            return Err(self.fail(bytes![
                name,
                format!(": maximum function nesting level exceeded ({limit})")
            ]));
        }
        if self.has(Switch::ExtDebug) {
            self.note_arguments();
        }
        self.vars.enter_function();
        let is_traced = self.has(Switch::FuncTrace) || function.attributes.has(Attributes::TRACED);
        let hidden = [
            (Event::Debug, is_traced),
            (Event::Return, is_traced),
            (Event::Error, self.has(Switch::ErrTrace)),
        ]
        .map(|(event, is_inherited)| if is_inherited { None } else { self.traps.hide(event) });
        let arguments = self.has(Switch::ExtDebug).then(|| words.clone());
        self.frames.push(Frame {
            name,
            source: function.source,
            call_line: self.line,
            arguments,
            options: None,
        });
        let positional = std::mem::replace(&mut self.positional, words.into());
        let loop_depth = std::mem::take(&mut self.loop_depth);
        let result = self.deeper(|shell| {
            shell.line = function.body.line;
            shell.run_trap(Event::Debug)?;
            let result = shell.run_command(&function.body, Position::Middle);
            if result.is_ok() {
                shell.line = function.body.line;
            }
            shell.returned(result)
        });
        self.pop_frame();
        (self.positional, self.loop_depth) = (positional, loop_depth);
        hidden.into_iter().flatten().for_each(|trap| self.traps.reveal(trap));
        result
    }

    pub(super) fn pop_frame(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.line = frame.call_line;
            frame.options.into_iter().for_each(|options| self.options.restore(options));
        }
    }

    /// Ends a function or a sourced file, with the traps that must still see its state.
    pub(super) fn returned(&mut self, result: Flow<Status>) -> Flow<Status> {
        match result {
            Ok(status) | Err(Unwind::Return(status)) => match self.run_trap(Event::Return) {
                Err(Unwind::Return(status)) => Ok(status),
                other => other.map(|_| status),
            },
            Err(Unwind::Exit(status)) => Err(Unwind::Exit(self.run_exit_trap(status))),
            other => other,
        }
    }
}
