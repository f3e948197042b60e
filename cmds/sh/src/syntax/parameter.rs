//! Parses `$name` and `${...}`.

use agentbox_regex::glob::GlobExtent;

use super::parser::{Parsed, Parser};
use super::word::{Quoting, Stop, with_tilde};
use super::{Fallback, Join, Name, Operator, Parameter, Part, Side, Subscript};
use crate::text::{Case, continues_name, digits, starts_name};

impl Parser {
    pub(super) fn bare_parameter(&mut self) -> Option<Part> {
        let name = match self.peek()? {
            digit @ b'0'..=b'9' => {
                self.at += 1;
                Name::Positional((digit - b'0').into())
            }
            _ => self.parameter_name()?,
        };
        let parameter =
            Parameter { name, subscript: None, indirect: false, operator: Operator::None };
        Some(Part::Parameter(Box::new(parameter)))
    }

    fn parameter_name(&mut self) -> Option<Name> {
        let name = match self.peek()? {
            byte if starts_name(byte) => {
                return Some(Name::Variable(self.take_while(continues_name)));
            }
            b'0'..=b'9' => {
                let number = digits(&self.take_while(|byte| byte.is_ascii_digit()));
                return Some(Name::Positional(number.unwrap_or(usize::MAX)));
            }
            b'@' => Name::All(Join::Apart),
            b'*' => Name::All(Join::Together),
            byte @ (b'#' | b'?' | b'-' | b'$' | b'!') => Name::Special(byte),
            _ => return None,
        };
        self.at += 1;
        Some(name)
    }

    /// What follows the `${` at `start`.
    pub(super) fn braced_parameter(&mut self, start: usize, quoting: Quoting) -> Parsed<Part> {
        let parameter = self.parameter(quoting)?;
        if self.eat("}")
            && let Some(parameter) = parameter
        {
            return Ok(Part::Parameter(Box::new(parameter)));
        }
        if !self.since(start).ends_with(b"}") {
            self.parts(Stop::Brace, Quoting::None, None)?;
            self.eat("}");
        }
        Ok(Part::Bad(self.since(start).into()))
    }

    /// Whether the `#` or `!` that comes next is an operator, and not the parameter itself.
    fn eat_prefix(&mut self, prefix: &str) -> bool {
        let start = self.at;
        let is_prefix = self.eat(prefix)
            && match self.peek() {
                Some(b'#' | b'?' | b'@' | b'*') if prefix == "!" => true,
                Some(b'#' | b'?' | b'-' | b'$' | b'!' | b'@' | b'*') => {
                    self.peek_second() == Some(b'}')
                }
                next => next.is_some_and(continues_name),
            };
        if !is_prefix {
            self.at = start;
        }
        is_prefix
    }

    fn parameter(&mut self, quoting: Quoting) -> Parsed<Option<Parameter>> {
        let is_length = self.eat_prefix("#");
        let indirect = !is_length && self.eat_prefix("!");
        let Some(name) = self.parameter_name() else { return Ok(None) };
        let is_variable = matches!(name, Name::Variable(_));
        let mut subscript = None;
        if is_variable && self.peek() == Some(b'[') {
            let word = self.subscript()?;
            subscript = Some(match &word.raw[..] {
                b"" => return Ok(None),
                b"@" => Subscript::All(Join::Apart),
                b"*" => Subscript::All(Join::Together),
                _ => Subscript::Element(word),
            });
        }
        let lists_names =
            indirect && is_variable && subscript.is_none() && self.peek_second() == Some(b'}');
        let operator = match self.peek() {
            _ if is_length => Some(Operator::Length),
            Some(b'}') if indirect && matches!(subscript, Some(Subscript::All(_))) => {
                Some(Operator::Keys)
            }
            Some(b'@') if lists_names && self.eat("@") => Some(Operator::Names(Join::Apart)),
            Some(b'*') if lists_names && self.eat("*") => Some(Operator::Names(Join::Together)),
            Some(b'}') | None => Some(Operator::None),
            Some(first) => self.operator(first, quoting)?,
        };
        Ok(operator.map(|operator| Parameter { name, subscript, indirect, operator }))
    }

    fn pattern(&mut self, stop: Stop) -> Parsed<Vec<Part>> {
        self.parts(stop, Quoting::None, None).map(with_tilde)
    }

    fn operator(&mut self, first: u8, quoting: Quoting) -> Parsed<Option<Operator>> {
        if !b":-=?+#%/^,~@".contains(&first) {
            return Ok(None);
        }
        let colon = self.eat(":");
        let kinds = [
            ("-", Fallback::Use),
            ("=", Fallback::Assign),
            ("?", Fallback::Fail),
            ("+", Fallback::Alternative),
        ];
        if let Some((_, kind)) = kinds.into_iter().find(|(sign, _)| self.eat(sign)) {
            let word = match quoting {
                Quoting::None => self.pattern(Stop::Brace)?,
                _ => self.parts(Stop::Brace, Quoting::Operand, None)?,
            };
            return Ok(Some(Operator::Fallback { kind, colon, word }));
        }
        if colon {
            let offset = self.parts(Stop::BraceOrColon, Quoting::Arithmetic, None)?;
            let length = self
                .eat(":")
                .then(|| self.parts(Stop::Brace, Quoting::Arithmetic, None))
                .transpose()?;
            return Ok((!offset.is_empty() || length.is_some())
                .then_some(Operator::Slice { offset, length }));
        }
        self.at += 1;
        if first == b'@' {
            let letter = self.peek().filter(u8::is_ascii_alphanumeric);
            self.at += usize::from(letter.is_some());
            return Ok(letter.map(Operator::Transform));
        }
        let all = self.peek() == Some(first);
        self.at += usize::from(all);
        let extent = if all { GlobExtent::Longest } else { GlobExtent::Shortest };
        Ok(Some(match first {
            b'#' => {
                Operator::Remove { side: Side::Start, extent, pattern: self.pattern(Stop::Brace)? }
            }
            b'%' => {
                Operator::Remove { side: Side::End, extent, pattern: self.pattern(Stop::Brace)? }
            }
            b'^' => Operator::Case { case: Case::Upper, all, pattern: self.pattern(Stop::Brace)? },
            b',' => Operator::Case { case: Case::Lower, all, pattern: self.pattern(Stop::Brace)? },
            b'~' => Operator::Case { case: Case::Toggle, all, pattern: self.pattern(Stop::Brace)? },
            _ => {
                let slash = (all && self.eat("/")).then(|| Part::Literal(b"/".into()));
                let pattern = slash.into_iter().chain(self.pattern(Stop::BraceOrSlash)?).collect();
                let replacement =
                    if self.eat("/") { self.pattern(Stop::Brace)? } else { Vec::new() };
                Operator::Replace { all, pattern, replacement }
            }
        }))
    }
}
