//! Runs a simple command: expands it, makes its assignments, and finds what its name means.

use super::{Position, Span};
use crate::builtins::{self, DeclaredArray};
use crate::options::Switch;
use crate::quote;
use crate::shell::{Flow, Shell, Status, Unwind, settle};
use crate::syntax::{Argument, Assigned, Assignment, Redirect, Simple, print};
use crate::text::Bytes;
use crate::vars::{Attributes, Selector};

impl Shell {
    pub(super) fn run_simple(
        &mut self,
        simple: &Simple,
        redirects: &[Redirect],
        position: Position,
    ) -> Flow<Status> {
        self.substitution_status = None;
        let words = self.expand_arguments(&simple.arguments)?;
        let Some(mut last) = words.last().cloned() else {
            simple.assignments.iter().try_for_each(|assignment| self.run_assignment(assignment))?;
            self.dynamic.last_argument.clear();
            return settle(
                self.redirect(redirects, Span::Command)
                    .map(|()| self.substitution_status.unwrap_or(0)),
            );
        };
        if self.declared_arrays.last().is_some_and(|array| array.from_end == 1) {
            last.truncate(crate::text::name_length(&last));
        }
        self.vars.push_scope();
        let result = self.run_words(words, &simple.assignments, redirects, position);
        self.pop_scope();
        self.dynamic.last_argument = last;
        result
    }

    fn expand_arguments(&mut self, arguments: &[Argument]) -> Flow<Vec<Bytes>> {
        let mut words = Vec::with_capacity(arguments.len());
        self.declared_arrays.clear();
        self.builtin_state.expanded_elements.clear();
        for argument in arguments {
            let Assignment { name, subscript, append, value } = match argument {
                Argument::Word(word) => {
                    let before = words.len();
                    self.expand_word(word, &mut words)?;
                    if let [field] = &words[before..]
                        && word.raw.ends_with(b"]")
                        && words[..before].iter().take(2).any(|name| name == b"unset")
                        && crate::text::Reference::parse(&word.raw).is_some()
                    {
                        self.builtin_state.expanded_elements.insert(field.clone());
                    }
                    continue;
                }
                Argument::Assignment(assignment) => assignment,
            };
            let value = match value {
                Assigned::Scalar(word) => self.expand_text(&word.parts)?,
                Assigned::Array(elements) => {
                    let is_asked =
                        words.iter().any(|word| word.starts_with(b"-") && word.contains(&b'A'));
                    let is_new = words[0] != b"export"
                        && words[0] != b"readonly"
                        && self.vars.function_scope() > 0
                        && self.vars.find_in(name, self.vars.function_scope()).is_none()
                        && !words.iter().any(|word| word.starts_with(b"-") && word.contains(&b'g'));
                    let associative = is_asked || (!is_new && self.is_associative(name));
                    let items = self.expand_elements(elements, associative)?;
                    self.declared_arrays.push(DeclaredArray { from_end: words.len(), items });
                    Bytes::new()
                }
            };
            words.push(bytes![name, print::subscript_and_sign(subscript.as_ref(), *append), value]);
        }
        self.declared_arrays
            .iter_mut()
            .for_each(|array| array.from_end = words.len() - array.from_end);
        Ok(words)
    }

    fn run_assignment(&mut self, assignment: &Assignment) -> Flow {
        let Assignment { name, subscript, append, value } = assignment;
        match value {
            Assigned::Scalar(word) => {
                let value = self.expand_text(&word.parts)?;
                self.trace_assignment(assignment, &value)?;
                if subscript
                    .as_ref()
                    .is_some_and(|subscript| matches!(&subscript.raw[..], b"" | b"@" | b"*"))
                    && !self.is_associative(name)
                {
                    return Err(self.fail(bytes![
                        name,
                        "[",
                        subscript.as_ref().map_or(&[][..], |word| &word.raw),
                        "]: bad array subscript"
                    ]));
                }
                let location = self.locate(name, subscript.as_ref().map(Selector::Word))?;
                self.store(&location, value, *append)
            }
            Assigned::Array(_) if subscript.is_some() => {
                Err(self.fail(bytes![name, ": cannot assign list to array member"]))
            }
            Assigned::Array(elements) => {
                self.trace(|_| print::assignment(assignment))?;
                let associative = self.is_associative(name);
                let items = self.expand_elements(elements, associative)?;
                self.assign_array(name, items, *append)
            }
        }
    }

    fn trace_assignment(&mut self, assignment: &Assignment, value: &[u8]) -> Flow {
        self.trace(|shell| {
            let value = if value.is_empty() {
                Bytes::new()
            } else {
                quote::if_needed(value, shell.vars.encoding())
            };
            bytes![
                assignment.name,
                print::subscript_and_sign(assignment.subscript.as_ref(), assignment.append),
                value
            ]
        })
    }

    /// Makes an assignment that lasts for one command. A bad one is reported and left out.
    fn assign_temporarily(&mut self, assignment: &Assignment) -> Flow {
        if let Some(subscript) = &assignment.subscript {
            self.not_an_identifier(&bytes![assignment.name, "[", subscript.raw, "]"]);
            return Ok(());
        }
        let mut value = match &assignment.value {
            Assigned::Scalar(word) => self.expand_text(&word.parts)?,
            Assigned::Array(elements) => {
                let items = self.expand_elements(elements, false)?;
                bytes!["(", bstr::join(" ", items.iter().map(|item| &item.value)), ")"]
            }
        };
        let target = self.resolve(&assignment.name);
        let old = target.id.map(|id| &self.vars[id]);
        if old.is_some_and(|old| old.has(Attributes::READ_ONLY)) {
            let failed = self.abort(bytes![target.name, ": readonly variable"]);
            return if failed == Unwind::Failed(1) { Ok(()) } else { Err(Unwind::Exit(1)) };
        }
        let start = old
            .and_then(|old| old.text())
            .filter(|_| assignment.append)
            .unwrap_or_default()
            .to_vec();
        let adds = assignment.append && old.is_some_and(|old| old.has(Attributes::INTEGER));
        self.trace_assignment(assignment, &value)?;
        if adds {
            let sum =
                self.evaluate_or_abandon(&start)?.wrapping_add(self.evaluate_or_abandon(&value)?);
            value = crate::text::decimal(sum);
        } else {
            value.splice(..0, start);
        }
        let id = self.vars.declare(&target.name, self.vars.depth());
        self.vars[id].mark(Attributes::EXPORTED | Attributes::TEMPORARY, true);
        self.store(
            &crate::vars::Location { name: target.name, id: Some(id), key: None },
            value,
            false,
        )
    }

    fn run_words(
        &mut self,
        words: Vec<Bytes>,
        assignments: &[Assignment],
        redirects: &[Redirect],
        position: Position,
    ) -> Flow<Status> {
        assignments.iter().try_for_each(|assignment| self.assign_temporarily(assignment))?;
        self.trace_words(&words)?;
        let function = self.functions.get(&words[0]).cloned();
        let builtin = self.find_builtin(&words[0]);
        if function.is_none() && builtin.is_none() {
            return self.run_program(&words, redirects, position);
        }
        let saved = self.saved.len();
        // POSIX has an error in a special builtin end the shell.
        let is_strict = self.has(Switch::Posix) && builtins::is_special(&words[0]);
        let settle = |result| match result {
            Err(Unwind::Failed(status)) if is_strict => Err(Unwind::Exit(status)),
            other => settle(other),
        };
        if let Err(unwind) = self.redirect_command(redirects, Span::Command) {
            return settle(Err(unwind));
        }
        match (function, builtin) {
            (Some(function), _) if !is_strict => self.call_function(function, words),
            (_, Some(builtin)) => {
                if is_strict {
                    for Assignment { name, .. } in assignments {
                        // It outlasts the assignments before the functions in progress too.
                        while self.keep_temporary(name) {}
                    }
                }
                self.builtin_state.ends_process =
                    words[0] == b"command" && self.is_subshell && self.is_dispensable(position);
                let result = self.run_builtin(builtin, &words[1..]);
                if std::mem::take(&mut self.builtin_state.keeps_redirections) {
                    self.keep(saved);
                }
                settle(result)
            }
            _ => Ok(0),
        }
    }

    fn trace_words(&mut self, words: &[Bytes]) -> Flow {
        if !self.has(Switch::Trace) {
            return Ok(());
        }
        let encoding = self.vars.encoding();
        let mut shown: Vec<_> = words.iter().map(|word| quote::if_needed(word, encoding)).collect();
        let mut lines = Vec::new();
        for DeclaredArray { from_end, items } in &self.declared_arrays {
            let at = words.len() - from_end;
            let items = items.iter().map(|item| match &item.key {
                Some(key) => bytes!["[", quote::single(key), "]=", quote::single(&item.value)],
                None => quote::single(&item.value),
            });
            lines.push(bytes![words[at], "(", bstr::join(" ", items), ")"]);
            shown[at] = words[at][..crate::text::name_length(&words[at])].into();
        }
        lines.push(shown.join(&b' '));
        lines.into_iter().try_for_each(|line| self.write_trace(line))
    }

    /// Makes a command's redirections, which do not see the assignments before its name.
    pub(super) fn redirect_command(&mut self, redirects: &[Redirect], span: Span) -> Flow {
        if redirects.is_empty() {
            return Ok(());
        }
        let mut hidden = Vec::new();
        self.vars.pop_scope(|name, variable| hidden.push((name.to_vec(), variable)));
        let result = self.redirect(redirects, span);
        self.vars.push_scope();
        for (name, variable) in hidden {
            let id = self.vars.declare(&name, variable.scope);
            self.vars[id] = variable;
        }
        result
    }

    /// Lets an assignment before a command's name outlast the command. Says whether there was one.
    pub fn keep_temporary(&mut self, name: &[u8]) -> bool {
        let Some(id) = self.vars.find(name).filter(|&id| self.vars[id].has(Attributes::TEMPORARY))
        else {
            return false;
        };
        let value = self.vars.remove(id).value;
        let id = self.vars.find_or_declare(name);
        self.vars[id].set(value);
        self.vars[id].mark(Attributes::EXPORTED, true);
        true
    }
}
