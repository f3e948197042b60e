//! Parses `name=value`, `name[subscript]=value` and `name=(elements)`.

use super::parser::{Dialect, Parsed, Parser, SyntaxError, ends_word};
use super::word::{Quoting, Stop};
use super::{Assigned, Assignment, Element, Part, Word, print};
use crate::text::{continues_name, starts_name};

impl Parser {
    /// The assignment that comes next, if one does.
    pub(super) fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let start = self.at;
        if !self.peek().is_some_and(starts_name) {
            return Ok(None);
        }
        let name = self.take_while(continues_name);
        let Some((subscript, append)) = self.subscript_and_sign()? else {
            self.at = start;
            return Ok(None);
        };
        let value =
            if self.eat("(") { self.nested(Self::array)? } else { Assigned::Scalar(self.value()?) };
        Ok(Some(Assignment { name, subscript, append, value }))
    }

    /// `=`, `+=`, or either after `[subscript]`.
    fn subscript_and_sign(&mut self) -> Parsed<Option<(Option<Word>, bool)>> {
        let sign = |parser: &mut Self| {
            if parser.eat("+=") { Some(true) } else { parser.eat("=").then_some(false) }
        };
        if self.peek() != Some(b'[') {
            return Ok(sign(self).map(|append| (None, append)));
        }
        self.guess(|parser| {
            let subscript = parser.subscript()?;
            Ok(sign(parser).map(|append| (Some(subscript), append)))
        })
    }

    /// `[...]`.
    pub(super) fn subscript(&mut self) -> Parsed<Word> {
        self.eat("[");
        let subscript = self.word_until(Stop::Bracket, Quoting::None)?;
        self.eat("]");
        Ok(subscript)
    }

    fn value(&mut self) -> Parsed<Word> {
        Ok(self.word_until(Stop::Blank, Quoting::None)?.with_value_tildes(0))
    }

    fn array(&mut self) -> Parsed<Assigned> {
        let start = self.at;
        let mut elements = Vec::new();
        loop {
            self.skip_newlines();
            match self.peek() {
                None => return Err(self.unclosed(start, ')')),
                Some(b')') => break,
                _ if !self.at_word() => {
                    return Err(SyntaxError { is_in_array: true, ..self.unexpected_token() });
                }
                Some(b'[') if let Some((key, append)) = self.subscript_and_sign()? => {
                    elements.push(Element { key, append, value: self.value()? });
                }
                _ => elements.push(Element { key: None, append: false, value: self.word()? }),
            }
        }
        self.eat(")");
        if self.peek().is_none_or(ends_word) {
            return Ok(Assigned::Array(elements));
        }
        // With more after the parenthesis, it is all one string.
        let (text, mut rest) = (print::elements(&elements), self.value()?);
        rest.raw = bytes![text, rest.raw];
        rest.parts.insert(0, Part::Literal(text));
        rest.braces.clear();
        Ok(Assigned::Scalar(rest))
    }

    /// The elements of a string such as `(a [5]=b)`.
    pub fn array_text(text: &[u8], dialect: Dialect) -> Parsed<Vec<Element>> {
        let mut parser = Self::new(text.into(), 1, dialect);
        parser.expect("(")?;
        match parser.array()? {
            Assigned::Array(elements) if parser.is_finished() => Ok(elements),
            _ => Err(parser.unexpected_token()),
        }
    }
}
