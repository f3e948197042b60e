//! Parses lists, pipelines, simple commands and function definitions.

use std::rc::Rc;

use super::parser::{Parsed, Parser};
use super::{
    Action, Argument, Assigned, Command, Connector, Descriptor, Kind, List, Part, Pipeline,
    Redirect, Simple, Statement, Timing, Word, print,
};
use crate::text::is_name;

pub const KEYWORDS: [&str; 22] = [
    "if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do",
    "done", "in", "function", "time", "{", "}", "!", "[[", "]]", "coproc",
];

/// The keywords that end a list, and so can start no command.
fn is_closer(word: &[u8]) -> bool {
    matches!(word, b"then" | b"else" | b"elif" | b"fi" | b"esac" | b"do" | b"done" | b"}")
}

impl Parser {
    /// The commands up to the end of a line, which is what the shell reads before it runs any.
    pub fn next_line(&mut self) -> Parsed<Option<List>> {
        let mut list = List::new();
        self.skip_to_command();
        while self.skip_blanks().is_some() {
            let (statement, separated) = self.statement()?;
            list.push(statement);
            if separated {
                self.expand_aliases();
            }
            if self.eat_newline() {
                break;
            }
            if !separated && self.peek().is_some() {
                return Err(self.unexpected());
            }
        }
        self.read_documents();
        Ok((!list.is_empty()).then_some(list))
    }

    fn skip_to_command(&mut self) {
        self.skip_newlines();
        while self.expand_aliases() {
            self.skip_newlines();
        }
    }

    /// Commands, perhaps none, up to a token that can start no more.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        loop {
            self.skip_to_command();
            if matches!(self.peek(), None | Some(b')' | b';')) || is_closer(&self.peek_word()) {
                return Ok(list);
            }
            let (statement, separated) = self.statement()?;
            list.push(statement);
            if !separated && self.peek() != Some(b'\n') {
                return Ok(list);
            }
        }
    }

    /// One or more commands.
    pub(super) fn body(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if list.is_empty() { Err(self.unexpected()) } else { Ok(list) }
    }

    /// A statement, and whether `;` or `&` ended it.
    fn statement(&mut self) -> Parsed<(Statement, bool)> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        loop {
            let connector = match self.skip_blanks() {
                Some(b'&') if self.eat("&&") => Connector::And,
                Some(b'|') if self.eat("||") => Connector::Or,
                _ => break,
            };
            self.skip_to_command();
            rest.push((connector, self.pipeline()?));
        }
        let background = self.eat("&");
        let separated = background
            || (self.peek() == Some(b';')
                && !matches!(self.peek_second(), Some(b';' | b'&'))
                && self.eat(";"));
        Ok((Statement { first, rest, background }, separated))
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = Pipeline::default();
        let mut prefixed = false;
        loop {
            self.expand_aliases();
            if !self.at_pattern_group() && self.eat_word("!") {
                pipeline.negated ^= true;
            } else if self.eat_word("time") {
                let portable = self.eat_word("-p") | self.eat_word("--");
                pipeline.timing = Some(if portable { Timing::Portable } else { Timing::Default });
            } else {
                break;
            }
            prefixed = true;
        }
        if prefixed && matches!(self.skip_blanks(), None | Some(b'\n' | b';')) {
            return Ok(pipeline);
        }
        loop {
            let mut command = self.command()?;
            let piped = self.skip_blanks() == Some(b'|') && self.peek_second() != Some(b'|');
            if piped && self.eat("|") && self.eat("&") {
                let word = Word {
                    parts: vec![Part::Literal(b"1".into())],
                    raw: b"1".into(),
                    braces: Vec::new(),
                };
                let descriptor = Descriptor::Number(2);
                command.redirects.push(Redirect { descriptor, action: Action::CopyOutput, word });
            }
            pipeline.commands.push(Rc::new(command));
            if !piped {
                return Ok(pipeline);
            }
            self.skip_to_command();
        }
    }

    fn at_pattern_group(&mut self) -> bool {
        self.dialect.extended_glob
            && self.skip_blanks().is_some()
            && self.peek_second() == Some(b'(')
    }

    fn command(&mut self) -> Parsed<Command> {
        if let Some(command) = self.compound()? {
            return Ok(command);
        }
        match &self.peek_word()[..] {
            b"function" => {
                self.eat("function");
                let name = self.required_word()?.raw;
                self.guess(|parser| Ok(parser.expect("(").and_then(|()| parser.expect(")")).ok()))?;
                self.function(name)
            }
            b"coproc" => self.nested(Self::coprocess),
            b"!" if !self.at_pattern_group() => Err(self.unexpected()),
            word if is_closer(word) || matches!(word, b"in" | b"]]") => Err(self.unexpected()),
            _ => self.simple(),
        }
    }

    fn function(&mut self, name: Vec<u8>) -> Parsed<Command> {
        let line = self.line();
        self.skip_to_command();
        let body = Rc::new(self.compound()?.ok_or_else(|| self.unexpected())?);
        Ok(Command { kind: Kind::Function { name, body }, redirects: Vec::new(), line })
    }

    fn coprocess(&mut self) -> Parsed<Command> {
        self.eat("coproc");
        let line = self.line();
        let mut name = b"COPROC".to_vec();
        let mut body = self.compound()?;
        if body.is_none() {
            body = self.guess(|parser| {
                let word = parser.take_while(|byte| !super::parser::ends_word(byte));
                let body = if is_name(&word) { parser.compound()? } else { None };
                Ok(body.inspect(|_| name = word))
            })?;
        }
        let body = Rc::new(body.map_or_else(|| self.simple(), Ok)?);
        Ok(Command { kind: Kind::Coprocess { name, body }, redirects: Vec::new(), line })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut simple, mut redirects) = (Simple::default(), Vec::new());
        let mut line = None;
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.at_word() {
                break;
            } else if let Some(Argument::Word(name)) = simple.arguments.first() {
                let argument = self.argument(name.literal().unwrap_or_default())?;
                simple.arguments.extend(argument);
                // A command that starts with its name has the line on which its second word ends.
                if simple.arguments.len() == 2
                    && simple.assignments.is_empty()
                    && redirects.is_empty()
                {
                    line = None;
                }
            } else if let Some(assignment) = self.assignment()? {
                simple.assignments.push(assignment);
            } else if !self.expand_aliases() {
                self.alias_follows = self.alias_follows.filter(|&end| end > self.at);
                let word = self.word()?;
                if self.skip_blanks() == Some(b'(') && line.is_none() {
                    self.eat("(");
                    if self.skip_blanks().is_none() {
                        return Err(self.unexpected_token());
                    }
                    self.expect(")")?;
                    return self.function(word.raw);
                }
                simple.arguments.push(Argument::Word(word));
            }
            line = line.or_else(|| Some(self.line()));
        }
        let line = line.ok_or_else(|| self.unexpected())?;
        Ok(Command { kind: Kind::Simple(simple), redirects, line })
    }

    /// An argument of the command `name`. There is none if an alias has just taken its place.
    fn argument(&mut self, name: &[u8]) -> Parsed<Option<Argument>> {
        let at = self.at;
        if self.alias_follows.take_if(|end| *end <= at).is_some() && self.expand_aliases() {
            return Ok(None);
        }
        let declares =
            matches!(name, b"declare" | b"typeset" | b"local" | b"export" | b"readonly" | b"alias");
        if !(declares || matches!(name, b"eval" | b"let")) {
            return Ok(Some(Argument::Word(self.word()?)));
        }
        let assignment = self.guess(|parser| {
            // Only before a command's name may a subscript hold blanks.
let has_blank = |part: &Part| matches!(part, Part::Literal(text) if text.iter().any(u8::is_ascii_whitespace));
Ok(parser.assignment()?.filter(|assignment| match &assignment.value {
_ if assignment.subscript.as_ref().is_some_and(|word| word.parts.iter().any(has_blank)) => false,
                Assigned::Scalar(value) if !declares => value.raw.starts_with(b"("),
Assigned::Scalar(value) => value.braces.is_empty(),
                Assigned::Array(_) => true,
            }))
        })?;
        Ok(Some(match assignment {
            Some(assignment) if declares => Argument::Assignment(assignment),
            Some(assignment) => {
                let raw = print::assignment(&assignment);
                let parts = Self::fragment(&raw, super::Fragment::Word, self.dialect.clone())?;
                Argument::Word(Word { parts, raw, braces: Vec::new() })
            }
            None => Argument::Word(self.word()?),
        }))
    }
}
