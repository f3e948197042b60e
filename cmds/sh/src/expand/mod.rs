//! Turns words into text, patterns and the fields of a command.

mod brace;
mod operators;
mod parameter;
mod pathname;
mod prompt;
mod sink;
mod slice;
mod substitute;

use std::borrow::Cow;

use agentbox_sys::users::User;
use sink::Sink;
pub use sink::{Purpose, Separators};
pub use substitute::Attached;

use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Unwind};
use crate::syntax::{Element, Fragment, Parser, Part, Word, print};
use crate::text::{Bytes, decimal};
use crate::vars::Item;

/// Where a part of a word stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Bare,
    /// In the word of an unquoted `${name:-word}`, whose literal text is split too.
    Operand,
    Quoted,
}

impl Shell {
    /// Appends the fields of `word`, after every kind of expansion.
    pub fn expand_word(&mut self, word: &Word, fields: &mut Vec<Bytes>) -> Flow {
        if word.braces.is_empty() || !self.has(Switch::BraceExpand) {
            return self.expand_fields(&word.parts, fields);
        }
        for text in brace::expand(&word.raw, &word.braces).map_err(|message| self.fail(message))? {
            if text.iter().all(|byte| !byte.is_ascii_punctuation() || b"-_./:,+=".contains(byte)) {
                fields.extend((!text.is_empty()).then_some(text));
            } else {
                let parts = self.parse_fragment(&text, Fragment::Word)?;
                self.expand_fields(&parts, fields)?;
            }
        }
        Ok(())
    }

    pub fn expand_words(&mut self, words: &[Word]) -> Flow<Vec<Bytes>> {
        let mut fields = Vec::with_capacity(words.len());
        words.iter().try_for_each(|word| self.expand_word(word, &mut fields))?;
        Ok(fields)
    }

    fn expand_fields(&mut self, parts: &[Part], fields: &mut Vec<Bytes>) -> Flow {
        if let [Part::Literal(text)] = parts
            && !sink::may_be_pattern(text)
        {
            fields.push(text.clone());
            return Ok(());
        }
        let mut sink = Sink::new(Purpose::Fields, std::mem::take(fields));
        self.expand_parts(parts, Context::Bare, &mut sink)?;
        let patterns;
        (*fields, patterns) = sink.into_fields();
        if !self.has(Switch::NoGlob) {
            for (index, pattern) in patterns.into_iter().rev() {
                if let Some(names) = self.match_files(&pattern, &fields[index])? {
                    fields.splice(index..=index, names);
                }
            }
        }
        Ok(())
    }

    /// Expands to one string, with no splitting and no matching of files.
    pub fn expand_text(&mut self, parts: &[Part]) -> Flow<Bytes> {
        self.expand_for(Purpose::Text, parts)
    }

    pub fn expand_for(&mut self, purpose: Purpose, parts: &[Part]) -> Flow<Bytes> {
        self.expand_in(Context::Bare, purpose, parts)
    }

    fn expand_in(&mut self, context: Context, purpose: Purpose, parts: &[Part]) -> Flow<Bytes> {
        let mut sink = Sink::new(purpose, Vec::new());
        self.expand_parts(parts, context, &mut sink)?;
        Ok(sink.text)
    }

    /// The text of an arithmetic expression.
    pub fn expand_expression<'a>(&mut self, parts: &'a [Part]) -> Flow<Cow<'a, [u8]>> {
        match parts {
            [Part::Literal(text)] => Ok(text.into()),
            _ => self.expand_for(Purpose::Arithmetic, parts).map(Cow::from),
        }
    }

    pub fn expand_arithmetic(&mut self, parts: &[Part]) -> Flow<i64> {
        let text = self.expand_expression(parts)?;
        self.evaluate(&text)
    }

    fn parse_fragment(&mut self, text: &[u8], kind: Fragment) -> Flow<Vec<Part>> {
        Parser::fragment(text, kind, self.dialect()).map_err(|error| self.fail(&error.messages[0]))
    }

    /// Parses and expands text that the shell meets only as it runs.
    pub fn expand_fragment<'a>(&mut self, text: &'a [u8], kind: Fragment) -> Flow<Cow<'a, [u8]>> {
        if !text.iter().any(|byte| b"$`\\'\"".contains(byte)) {
            return Ok(text.into());
        }
        let parts = self.parse_fragment(text, kind)?;
        let (context, purpose) = match kind {
            Fragment::Document => (Context::Quoted, Purpose::Document),
            Fragment::Arithmetic => (Context::Bare, Purpose::Arithmetic),
            _ => (Context::Bare, Purpose::Text),
        };
        self.deeper(|shell| shell.expand_in(context, purpose, &parts)).map(Cow::from)
    }

    /// The items of `(elements)`. Those of an associative array are never split.
    pub fn expand_elements(&mut self, elements: &[Element], associative: bool) -> Flow<Vec<Item>> {
        let mut items = Vec::with_capacity(elements.len());
        let is_pairs = associative && elements.first().is_some_and(|first| first.key.is_none());
        for Element { key, append, value } in elements {
            if key.is_none() && !associative {
                items.extend(
                    self.expand_words(std::slice::from_ref(value))?.into_iter().map(Item::plain),
                );
                continue;
            }
            if key.is_some() && !associative && self.has(Switch::BraceExpand) {
                // Once braces have made several words of it, it is no longer an assignment.
                let texts = brace::expand(&value.raw, &value.braces)
                    .map_err(|message| self.fail(message))?;
                if texts.len() > 1 {
                    let start = print::subscript_and_sign(key.as_ref(), *append);
                    for text in texts {
                        let parts = self.parse_fragment(&bytes![start, text], Fragment::Word)?;
                        items.push(Item::plain(self.expand_text(&parts)?));
                    }
                    continue;
                }
            }
            let purpose = if associative { Purpose::Text } else { Purpose::Arithmetic };
            let key_text =
                key.as_ref().map(|key| self.expand_for(purpose, &key.parts)).transpose()?;
            if is_pairs && key.is_some() {
                let value = self.expand_text(&value.parts)?;
                items.push(Item::plain(bytes![
                    print::subscript_and_sign(key.as_ref(), *append),
                    value
                ]));
            } else {
                items.push(Item {
                    key: key_text,
                    append: *append,
                    value: self.expand_text(&value.parts)?,
                });
            }
        }
        Ok(items)
    }

    fn expand_parts(&mut self, parts: &[Part], context: Context, sink: &mut Sink) -> Flow {
        for part in parts {
            match part {
                Part::Literal(text) if context == Context::Bare => sink.push_bare(text),
                Part::Literal(text)
                    if sink.purpose == Purpose::Arithmetic && !sink.is_quoted_key =>
                {
                    sink.push_bare(text)
                }
                Part::Literal(text) => self.emit(text, context, sink),
                Part::Quoted(text) => sink.push_field(text),
                Part::DoubleQuoted(inner) => {
                    let outer = std::mem::take(&mut sink.had_empty_list);
                    let was_key = sink.is_quoted_key;
                    sink.is_quoted_key = sink.in_subscript();
                    self.expand_parts(inner, Context::Quoted, sink)?;
                    sink.is_quoted_key = was_key;
                    if !std::mem::replace(&mut sink.had_empty_list, outer) {
                        sink.push_field(b"");
                    }
                }
                Part::Tilde(user) => match self.tilde(user) {
                    Some(directory) => sink.push_field(&directory),
                    None => sink.push_bare(&bytes!["~", user]),
                },
                Part::Parameter(parameter) => {
                    limits::with_stack(|| self.expand_parameter(parameter, context, sink))?
                }
                Part::Command(list) => {
                    let output = self.substitute_command(list)?;
                    self.emit(&output, context, sink);
                }
                Part::Backquoted(text) => {
                    let output = self.substitute_text(text)?;
                    self.emit(&output, context, sink);
                }
                Part::Arithmetic(inner) => {
                    let number = match limits::with_stack(|| self.expand_arithmetic(inner)) {
                        Err(Unwind::Failed(_)) if self.has(Switch::Posix) => Err(self.fatal_exit()),
                        result => result,
                    }?;
                    self.emit(&decimal(number), context, sink);
                }
                Part::Process(direction, list) => {
                    sink.push_field(&self.substitute_process(*direction, list)?)
                }
                Part::Bad(text) => return Err(self.abort(bytes![text, ": bad substitution"])),
            }
            self.check_size(sink.text.len())?;
        }
        Ok(())
    }

    /// Adds the result of an expansion.
    #[inline]
    fn emit(&self, text: &[u8], context: Context, sink: &mut Sink) {
        match (context, sink.purpose) {
            (Context::Quoted, _) | (_, Purpose::Arithmetic) => sink.push_quoted(text),
            (_, Purpose::Fields) => sink.push_split(text, self.separators()),
            _ => sink.push_bare(text),
        }
    }

    pub fn separators(&self) -> Separators<'_> {
        Separators::new(self.vars.separators(), self.vars.encoding())
    }

    /// The directory that `~user` stands for.
    pub fn tilde(&self, user: &[u8]) -> Option<Bytes> {
        match user {
            b"" => self.vars.text("HOME").map(Bytes::from).or_else(|| Some(User::current()?.home)),
            b"+" => self.vars.text("PWD").map(Bytes::from),
            b"-" => self.vars.text("OLDPWD").map(Bytes::from),
            [b'+' | b'-' | b'0'..=b'9', ..] => {
                let mut stack = self.directory_stack();
                crate::builtins::stack_index(user, stack.len())
                    .map(|index| stack.swap_remove(index))
            }
            _ => Some(User::named(user)?.home),
        }
    }
}
