//! Parses `[[ ... ]]`.

use super::parser::{Parsed, Parser, SyntaxError};
use super::word::{Quoting, Stop};
use super::{Condition, Kind, Word};

/// The letter of `word`, if it is an operator with one operand.
pub fn is_unary_test(word: &[u8]) -> Option<u8> {
    match word {
        [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter) => Some(*letter),
        _ => None,
    }
}

pub fn is_binary_test(word: &[u8]) -> bool {
    matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
        || matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
}

impl Parser {
    pub(super) fn double_brackets(&mut self) -> Parsed<Kind> {
        let condition = self.alternatives()?;
        if !self.eat_word("]]") {
            return Err(
                self.bad_condition("syntax error in conditional expression: unexpected token")
            );
        }
        Ok(Kind::Condition(condition))
    }

    fn bad_condition(&mut self, what: &str) -> SyntaxError {
        let token = self.token();
        self.error(bytes![what, " `", token, "'"])
    }

    fn alternatives(&mut self) -> Parsed<Condition> {
        self.joined("||", Condition::Any, |parser| parser.joined("&&", Condition::All, Self::term))
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Condition>) -> Condition,
        read: fn(&mut Self) -> Parsed<Condition>,
    ) -> Parsed<Condition> {
        let mut terms = Vec::new();
        loop {
            terms.push(read(self)?);
            self.skip_newlines();
            if !self.eat(operator) {
                return Ok(if terms.len() == 1 { terms.remove(0) } else { join(terms) });
            }
        }
    }

    fn term(&mut self) -> Parsed<Condition> {
        self.skip_newlines();
        if self.eat("(") {
            let inner = self.nested(Self::alternatives)?;
            if !self.eat(")") {
                return Err(self.bad_condition("expected `)' before"));
            }
            return Ok(Condition::Group(Box::new(inner)));
        }
        if self.eat_word("!") {
            return Ok(Condition::Not(Box::new(self.nested(Self::term)?)));
        }
        let left = self.operand()?;
        if let Some(letter) = is_unary_test(&left.raw) {
            return Ok(Condition::Unary(letter, self.operand()?));
        }
        let operator = self.token();
        if matches!(&operator[..], b"]]" | b"&&" | b"||" | b")") {
            return Ok(Condition::Unary(b'n', left));
        }
        if !is_binary_test(&operator) && operator != b"=~" {
            return Err(self.bad_condition("conditional binary operator expected before"));
        }
        self.eat(&String::from_utf8_lossy(&operator));
        let right = if operator == b"=~" && !matches!(&self.token()[..], b"]]" | b"newline") {
            self.word_until(Stop::Regex, Quoting::None)?.with_tilde()
        } else {
            let extended = std::mem::replace(&mut self.dialect.extended_glob, true);
            let word = self.operand();
            self.dialect.extended_glob = extended;
            word?
        };
        Ok(Condition::Binary(Box::new((left, operator, right))))
    }

    fn operand(&mut self) -> Parsed<Word> {
        if self.at_word() && self.peek_word() != b"]]" {
            return self.word();
        }
        Err(self.bad_condition("syntax error in conditional expression: unexpected argument"))
    }
}
