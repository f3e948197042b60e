//! Parses words: quotes, tildes, and the substitutions that a word can hold.

use super::parser::{Dialect, Parsed, Parser, ends_word};
use super::{Direction, List, Operator, Part, Word};
use crate::quote::decode_ansi;
use crate::text::{Bytes, Reference};

/// What ends the text being read. It is left unread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// A blank or an operator.
    Blank,
    /// The same, where parentheses and bars belong to the word.
    Regex,
    Quote,
    Brace,
    BraceOrSlash,
    BraceOrColon,
    Bracket,
    Parenthesis,
    /// A parenthesis or a semicolon.
    Clause,
    End,
    /// The end of a key, in which `<(` is only text.
    KeyEnd,
}

/// What the text lies in, which decides what quotes and backslashes do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    None,
    Double,
    /// The word of `"${name:-word}"`.
    Operand,
    /// Double quotes inside that word, where a backslash quotes anything.
    Inner,
    Document,
    Arithmetic,
}

/// A piece of syntax that the shell finds in a string while it runs.
#[derive(Clone, Copy)]
pub enum Fragment {
    Word,
    Subscript,
    Document,
    Arithmetic,
}

/// What is open in the text so far.
#[derive(Default)]
struct Nesting {
    brackets: usize,
    questions: usize,
    in_apostrophes: bool,
}

impl Stop {
    fn is_at(self, byte: u8, nesting: &mut Nesting) -> bool {
        let outside = nesting.brackets == 0;
        match (self, byte) {
            _ if nesting.in_apostrophes => {}
            (Self::Quote, b'"') | (Self::BraceOrSlash, b'/') => return true,
            (Self::Brace | Self::BraceOrSlash | Self::BraceOrColon, b'}') => return true,
            (Self::BraceOrColon, b'?') => nesting.questions += 1,
            (Self::BraceOrColon, b':') if nesting.questions == 0 => return true,
            (Self::BraceOrColon, b':') => nesting.questions -= 1,
            (Self::Regex | Self::Parenthesis | Self::Clause, b'(') | (Self::Bracket, b'[') => {
                nesting.brackets += 1
            }
            (Self::Blank, b'(') if !outside => nesting.brackets += 1,
            (Self::Blank | Self::Regex | Self::Parenthesis | Self::Clause, b')')
            | (Self::Bracket, b']') => {
                nesting.brackets = nesting.brackets.saturating_sub(1);
                return outside;
            }
            (Self::Regex, b'|') => {}
            (Self::Clause, b';') => return outside,
            (Self::Blank | Self::Regex, _) => return outside && ends_word(byte),
            _ => {}
        }
        false
    }

    /// What must still come, if the script ends here.
    fn awaited(self, nesting: &Nesting) -> Option<char> {
        match self {
            Self::Blank | Self::Regex if nesting.brackets == 0 => None,
            Self::End | Self::KeyEnd => None,
            Self::Quote => Some('"'),
            Self::Brace | Self::BraceOrSlash | Self::BraceOrColon => Some('}'),
            Self::Bracket => Some(']'),
            _ => Some(')'),
        }
    }
}

pub(super) fn push_literal(parts: &mut Vec<Part>, byte: u8) {
    match parts.last_mut() {
        Some(Part::Literal(text)) => text.push(byte),
        _ => parts.push(Part::Literal(vec![byte])),
    }
}

impl Parser {
    /// Parses the whole of `text` as one piece.
    pub fn fragment(text: &[u8], kind: Fragment, dialect: Dialect) -> Parsed<Vec<Part>> {
        let quoting = match kind {
            Fragment::Word | Fragment::Subscript => Quoting::None,
            Fragment::Document => Quoting::Document,
            Fragment::Arithmetic => Quoting::Arithmetic,
        };
        let mut parser = Self::new(text.into(), 1, dialect);
        parser.in_document = quoting == Quoting::Document;
        let stop = if matches!(kind, Fragment::Subscript) { Stop::KeyEnd } else { Stop::End };
        let parts = parser.parts(stop, quoting, None)?;
        Ok(if matches!(kind, Fragment::Word) { with_tilde(parts) } else { parts })
    }

    /// Whether a word comes next, after any blanks.
    pub(super) fn at_word(&mut self) -> bool {
        match self.skip_blanks() {
            Some(b'<' | b'>') => self.peek_second() == Some(b'('),
            next => next.is_some_and(|byte| !ends_word(byte)),
        }
    }

    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        if self.at_word() { self.word() } else { Err(self.unexpected_token()) }
    }

    pub(super) fn word(&mut self) -> Parsed<Word> {
        let word = self.word_until(Stop::Blank, Quoting::None)?;
        // Tildes expand in whatever looks like an assignment, wherever it is.
        Ok(match word.parts.first() {
            Some(Part::Literal(text))
                if !self.dialect.posix
                    && let Some((_, rest @ [b'=', ..])) = Reference::split(text) =>
            {
                let value = text.len() - rest.len() + 1;
                word.with_value_tildes(value)
            }
            _ => word.with_tilde(),
        })
    }

    pub(super) fn word_until(&mut self, stop: Stop, quoting: Quoting) -> Parsed<Word> {
        let (start, mut braces) = (self.at, Vec::new());
        let parts = self.parts(stop, quoting, Some(&mut braces))?;
        let mut raw = self.since(start);
        while let Some(shorter) = raw.strip_suffix(b"\\\n") {
            raw = shorter;
        }
        let has = |mark| braces.iter().any(|&at| raw[at] == mark);
        if !(has(b'{') && has(b'}')) {
            braces.clear();
        }
        Ok(Word { parts, raw: raw.into(), braces })
    }

    pub(super) fn parts(
        &mut self,
        stop: Stop,
        quoting: Quoting,
        mut braces: Option<&mut Vec<usize>>,
    ) -> Parsed<Vec<Part>> {
        let (start, mut parts, mut nesting) = (self.at, Vec::new(), Nesting::default());
        let unquoted = quoting == Quoting::None;
        while let Some(byte) = self.peek() {
            let takes_processes = unquoted && matches!(stop, Stop::Blank | Stop::Brace | Stop::End);
            if matches!(byte, b'<' | b'>') && takes_processes && self.peek_second() == Some(b'(') {
                self.at += 1;
                self.eat("(");
                let direction = if byte == b'<' { Direction::Read } else { Direction::Write };
                parts.push(Part::Process(direction, self.substitution()?));
                continue;
            }
            if stop.is_at(byte, &mut nesting) {
                return Ok(parts);
            }
            self.at += 1;
            match byte {
                b'\\' => self.escape(quoting, &mut parts),
                b'$' => self.dollar(quoting, &mut parts)?,
                b'`' => parts.push(self.backquoted(quoting)?),
                b'\'' if unquoted => parts.push(Part::Quoted(self.single_quoted(false)?)),
                b'"' if nesting.in_apostrophes => {}
                b'"' if quoting == Quoting::Operand => {
                    parts.push(self.double_quoted(Quoting::Inner)?)
                }
                b'"' if quoting != Quoting::Document => {
                    parts.push(self.double_quoted(Quoting::Double)?)
                }
                _ => {
                    push_literal(&mut parts, byte);
                    match byte {
                        b'\'' if quoting == Quoting::Operand && !self.dialect.posix => {
                            nesting.in_apostrophes ^= true
                        }
                        b'{' | b',' | b'}' if let Some(braces) = &mut braces => {
                            braces.push(self.at - 1 - start)
                        }
                        b'?' | b'*' | b'+' | b'@' | b'!'
                            if stop == Stop::Blank
                                && self.dialect.extended_glob
                                && self.eat("(") =>
                        {
                            push_literal(&mut parts, b'(');
                            nesting.brackets += 1;
                        }
                        _ => {}
                    }
                }
            }
        }
        stop.awaited(&nesting).map_or(Ok(parts), |closer| Err(self.unclosed(start, closer)))
    }

    fn escape(&mut self, quoting: Quoting, parts: &mut Vec<Part>) {
        let escaped = self.byte_at(self.at).filter(|byte| match byte {
            b'$' | b'`' | b'\\' => true,
            b'"' => quoting != Quoting::Document,
            b'}' if quoting == Quoting::Operand => true,
            _ => matches!(quoting, Quoting::None | Quoting::Inner),
        });
        self.at += usize::from(escaped.is_some());
        if quoting == Quoting::Operand && escaped.is_none() && self.eat("'") {
            return parts.push(Part::Quoted(b"\\'".into()));
        }
        match escaped {
            None if quoting != Quoting::None => push_literal(parts, b'\\'),
            _ => parts.push(Part::Quoted(vec![escaped.unwrap_or(b'\\')])),
        }
    }

    fn single_quoted(&mut self, has_escapes: bool) -> Parsed<Bytes> {
        let start = self.at;
        loop {
            match self.take_raw() {
                None => return Err(self.unclosed(start, '\'')),
                Some(b'\'') => return Ok(self.text[start..self.at - 1].into()),
                Some(b'\\') if has_escapes => drop(self.take_raw()),
                Some(_) => {}
            }
        }
    }

    fn double_quoted(&mut self, quoting: Quoting) -> Parsed<Part> {
        let parts = self.parts(Stop::Quote, quoting, None)?;
        self.eat("\"");
        Ok(Part::DoubleQuoted(parts))
    }

    fn backquoted(&mut self, quoting: Quoting) -> Parsed<Part> {
        let (start, mut text) = (self.at, Bytes::new());
        loop {
            match self.take_raw() {
                None => return Err(self.unclosed(start, '`')),
                Some(b'`') => return Ok(Part::Backquoted(text)),
                Some(b'\\') => match self.take_raw() {
                    Some(byte @ (b'$' | b'`' | b'\\')) => text.push(byte),
                    Some(b'"') if matches!(quoting, Quoting::Double | Quoting::Inner) => {
                        text.push(b'"')
                    }
                    Some(b'\n') => {}
                    other => text.extend([b'\\'].into_iter().chain(other)),
                },
                Some(byte) => text.push(byte),
            }
        }
    }

    /// What follows a `$`.
    fn dollar(&mut self, quoting: Quoting, parts: &mut Vec<Part>) -> Parsed<()> {
        let start = self.at - 1;
        let takes_quotes = quoting == Quoting::None
            || (quoting == Quoting::Operand && !self.in_document && !self.dialect.posix);
        let part = if self.eat("{") {
            self.nested(|parser| parser.braced_parameter(start, quoting))?
        } else if self.eat("(") {
            match self.nested(Self::double_parentheses)? {
                Some(expression) => Part::Arithmetic(expression.parts),
                None => Part::Command(self.substitution()?),
            }
        } else if self.eat("[") {
            let parts =
                self.nested(|parser| parser.parts(Stop::Bracket, Quoting::Arithmetic, None))?;
            self.eat("]");
            Part::Arithmetic(parts)
        } else if takes_quotes && self.eat("'") {
            Part::Quoted(decode_ansi(&self.single_quoted(true)?, self.dialect.encoding))
        } else if (takes_quotes || quoting == Quoting::Arithmetic) && self.eat("\"") {
            self.double_quoted(Quoting::Double)?
        } else if let Some(part) = self.bare_parameter() {
            part
        } else {
            push_literal(parts, b'$');
            return Ok(());
        };
        parts.push(part);
        Ok(())
    }

    /// The commands after `$(`, `<(` or `>(`.
    fn substitution(&mut self) -> Parsed<List> {
        let outer_documents = std::mem::take(&mut self.pending_documents);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let in_document = std::mem::take(&mut self.in_document);
        let list = self.nested(Self::list).and_then(|list| self.expect(")").map(|()| list));
        self.in_substitution = was_inside;
        self.in_document = in_document;
        self.pending_documents.splice(..0, outer_documents);
        list
    }
}

impl Word {
    pub(super) fn with_tilde(self) -> Self {
        Self { parts: with_tilde(self.parts), ..self }
    }

    /// Finds the tildes of an assignment's value, which starts `start` bytes into the word.
    pub(super) fn with_value_tildes(self, start: usize) -> Self {
        Self { parts: with_tildes(self.parts, start, true), ..self }
    }
}

pub(super) fn with_tilde(parts: Vec<Part>) -> Vec<Part> {
    with_tildes(parts, 0, false)
}

fn with_tildes(mut parts: Vec<Part>, start: usize, after_colons: bool) -> Vec<Part> {
    for part in parts.iter_mut().filter(|_| after_colons) {
        if let Part::Parameter(parameter) = part
            && let Operator::Fallback { word, .. } = &mut parameter.operator
        {
            *word = with_tildes(std::mem::take(word), 0, true);
        }
    }
    if !parts.iter().any(|part| matches!(part, Part::Literal(text) if text.contains(&b'~'))) {
        return parts;
    }
    let (count, mut found) = (parts.len(), Vec::new());
    for (index, part) in parts.into_iter().enumerate() {
        let Part::Literal(text) = part else {
            found.push(part);
            continue;
        };
        let mut at = 0;
        while let Some(&byte) = text.get(at) {
            let leads = (index, at) == (0, start) || (after_colons && text[..at].ends_with(b":"));
            at += 1;
            if byte == b'~' && leads {
                let end = text[at..].iter().position(|byte| matches!(byte, b'/' | b':'));
                if let Some(length) = end.or((index + 1 == count).then_some(text.len() - at)) {
                    found.push(Part::Tilde(text[at..at + length].into()));
                    at += length;
                    continue;
                }
            }
            push_literal(&mut found, byte);
        }
    }
    found
}
