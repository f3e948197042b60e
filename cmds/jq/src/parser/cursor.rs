//! A place in a program's text, and the tokens that start there.

use super::Parsed;
use crate::value::{Value, number};

/// The tokens that a shorter one is the start of, longest first.
const COMPOUND: [&str; 14] =
    ["?//", "//=", "//", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", ".."];

pub struct Cursor<'a> {
    text: &'a str,
    pub origin: &'a str,
    /// What is left. Outside a string it starts with a token.
    pub rest: &'a str,
}

fn word_length(text: &str) -> usize {
    let mut length = 0;
    while text[length..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        length += text[length..]
            .bytes()
            .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .count();
        match text[length..].strip_prefix("::") {
            Some(rest) if rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
                length += 2
            }
            _ => break,
        }
    }
    length
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digits =
        |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let integer = digits(0);
    let mantissa = if bytes.get(integer) == Some(&b'.') { digits(integer + 1) } else { integer };
    match bytes[mantissa..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            digits(mantissa + 2)
        }
        _ => mantissa,
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, origin: &'a str) -> Self {
        let mut cursor = Self { text, origin, rest: text };
        cursor.advance(0);
        cursor
    }

    /// Passes `length` bytes, and the blanks and comments after them.
    pub fn advance(&mut self, length: usize) {
        self.rest = self.rest[length..].trim_ascii_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_ascii_start());
        }
    }

    /// The next token. A field, such as `.name`, is one.
    pub fn peek(&self) -> &'a str {
        let rest = self.rest;
        let length = match rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(rest),
            [b'.' | b'@', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                1 + rest[1..]
                    .bytes()
                    .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
                    .count()
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word_length(rest),
            [_, b'/' | b'=' | b'.', ..] => COMPOUND
                .iter()
                .find(|token| rest.starts_with(**token))
                .map_or(1, |token| token.len()),
            _ => rest.ceil_char_boundary(1),
        };
        &rest[..length]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.advance(token.len());
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token) && self.peek() == token;
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Takes a `?`, also from the start of `.a?//1`.
    pub fn eat_question_mark(&mut self) -> bool {
        let found = self.rest.starts_with('?');
        self.advance(usize::from(found));
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!(", expecting '{token}'")))
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.is_at_end() { Ok(()) } else { Err(self.unexpected(", expecting end of file")) }
    }

    pub fn is_at_name(&self) -> bool {
        word_length(self.rest) > 0
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if self.is_at_name() { Ok(self.take()) } else { Err(self.unexpected(", expecting a name")) }
    }

    pub fn number(&mut self) -> Option<Value> {
        let is_number = matches!(self.rest.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
        is_number.then(|| number::parse(self.take().as_bytes()))?
    }

    fn passed(&self) -> &'a str {
        &self.text[..self.text.len() - self.rest.len()]
    }

    /// The value of `$__loc__`.
    pub fn location(&self) -> Value {
        Value::object([
            ("file", self.origin.into()),
            ("line", self.passed().trim_end().split('\n').count().into()),
        ])
    }

    pub fn unexpected(&self, expectation: &str) -> String {
        let found =
            if self.is_at_end() { "end of file".to_owned() } else { format!("'{}'", self.peek()) };
        let column = self.passed().chars().rev().take_while(|&c| c != '\n').count() + 1;
        let passed = if self.is_at_end() { self.passed().trim_end() } else { self.passed() };
        self.report(
            passed,
            &format!("syntax error, unexpected {found}{expectation} (column {column})"),
        )
    }

    /// A mistake in what was just read.
    pub fn mistake(&self, message: &str) -> String {
        self.report(self.passed().trim_end(), message)
    }

    fn report(&self, passed: &str, message: &str) -> String {
        let line = self.text[passed.rfind('\n').map_or(0, |newline| newline + 1)..]
            .lines()
            .next()
            .unwrap_or("");
        let shown = &line[..line.floor_char_boundary(2000)];
        format!("{message} at {}, line {}:\n{shown}", self.origin, passed.split('\n').count())
    }
}
