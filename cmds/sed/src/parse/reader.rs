//! Reading one part of a script, and saying where in it a mistake is.

use agentbox_regex::utf8;
use agentbox_tool::{Error, Result};

use crate::args::Source;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    source: &'a Source,
    /// Which expression it is, from 1.
    ordinal: usize,
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, ordinal: usize) -> Self {
        Self { source, ordinal, at: 0 }
    }

    pub fn error(&self, message: impl AsRef<[u8]>) -> Error {
        self.error_at(self.at, message.as_ref())
    }

    /// For a mistake that is only found at the end of the script.
    pub fn late_error(&self, message: &str) -> Error {
        self.error_at(0, message.as_bytes())
    }

    fn error_at(&self, character: usize, message: &[u8]) -> Error {
        let place = match &self.source.file {
            Some(file) => {
                let line = 1 + memchr::memchr_iter(b'\n', &self.source.text[..self.at]).count();
                format!("file {} line {line}: ", file.display())
            }
            None => format!("-e expression #{}, char {character}: ", self.ordinal),
        };
        Error::new([place.as_bytes(), message].concat())
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.source.text[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub fn take(&mut self, length: usize) -> &'a [u8] {
        self.at += length;
        &self.source.text[self.at - length..self.at]
    }

    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest().iter().take_while(|&&byte| test(byte)).count())
    }

    /// Passes over blanks, and shows what follows them.
    pub fn peek_word(&mut self) -> Option<u8> {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
        self.peek()
    }

    /// Takes `byte` if it is next after any blanks.
    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek_word() == Some(byte) && self.next().is_some()
    }

    pub fn number(&mut self) -> Option<u64> {
        self.peek_word();
        let digits = self.take_while(|byte| byte.is_ascii_digit()).iter();
        let digits = digits.map(|digit| u64::from(digit - b'0'));
        digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
    }

    pub fn label(&mut self) -> &'a [u8] {
        self.peek_word();
        self.take_while(|byte| !b" \t\n;}#".contains(&byte))
    }

    pub fn line(&mut self) -> &'a [u8] {
        self.peek_word();
        let line = self.take_while(|byte| byte != b'\n');
        self.next();
        line
    }

    /// Whether the command is over. If so, its `;` or newline is taken.
    pub fn ends_command(&mut self) -> bool {
        matches!(self.peek_word(), None | Some(b'}' | b'#')) || self.eat(b';') || self.eat(b'\n')
    }

    /// Takes the byte that will delimit a pattern.
    pub fn delimiter(&mut self, is_utf8: bool) -> Result<Option<u8>> {
        let is_wide = is_utf8 && utf8::step(self.rest()) > 1;
        let byte = self.next();
        if is_wide {
            return Err(self.error("delimiter character is not a single-byte character"));
        }
        Ok(byte)
    }

    /// The text up to the next `delimiter`, in which an escaped one has lost its backslash.
    pub fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.next_on_line()? {
                byte if byte == delimiter => return Some(text),
                b'\\' => {
                    let byte = self.next()?;
                    let is_plain =
                        byte == b'\n' || (byte == delimiter && (is_regex || byte != b'&'));
                    text.extend((!is_plain).then_some(b'\\').into_iter().chain([byte]));
                }
                b'[' if is_regex => {
                    text.push(b'[');
                    let Some(length) = bracket_length(self.rest()) else {
                        self.take_while(|byte| byte != b'\n');
                        return None;
                    };
                    text.extend_from_slice(self.take(length));
                }
                byte => text.push(byte),
            }
        }
    }

    fn next_on_line(&mut self) -> Option<u8> {
        self.peek().filter(|&byte| byte != b'\n').and_then(|_| self.next())
    }
}

/// The length of the rest of a bracket expression, after its `[`.
pub fn bracket_length(text: &[u8]) -> Option<usize> {
    let mut at = usize::from(text.starts_with(b"^"));
    at += usize::from(text[at..].starts_with(b"]"));
    loop {
        at += match text[at..] {
            [] | [b'\n', ..] => return None,
            [b']', ..] => return Some(at + 1),
            [b'[', kind @ (b':' | b'.' | b'='), ref rest @ ..] => {
                4 + rest.windows(2).position(|pair| pair == [kind, b']'])?
            }
            _ => 1,
        };
    }
}
