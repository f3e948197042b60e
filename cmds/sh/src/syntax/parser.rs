//! The parser's place in the script: reading bytes, counting lines, splicing aliases, and errors.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::ByteSlice;

use super::HereDocument;
use crate::limits;
use crate::text::{Bytes, Encoding};

pub type Aliases = Rc<BTreeMap<Bytes, Bytes>>;

/// The state of the shell that changes how a script is read.
#[derive(Clone)]
pub struct Dialect {
    pub aliases: Option<Aliases>,
    pub extended_glob: bool,
    pub posix: bool,
    pub encoding: Encoding,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: u32,
    /// One or more lines, each to be printed after the script's name and line.
    pub messages: Vec<Bytes>,
    /// It lies among an array's elements, which costs the script only its line.
    pub is_in_array: bool,
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub struct Parser {
    pub dialect: Dialect,
    /// Faults that do not stop the parse, each with its line.
    pub warnings: Vec<(u32, Bytes)>,
    pub(super) text: Bytes,
    pub(super) at: usize,
    /// Appends a further line of the script, and says whether there was one.
    more: Option<fn(&mut Bytes) -> bool>,
    /// An offset, and the number of its line.
    counted: (usize, u32),
    /// The aliases being read, each with the offset where its text ends.
    active_aliases: Vec<(Bytes, usize)>,
    /// The end of an alias that finishes with a blank, so that the next word may be one too.
    pub(super) alias_follows: Option<usize>,
    pub(super) pending_documents: Vec<Rc<HereDocument>>,
    /// Offsets where a guess was wrong. Not guessing again keeps nested guesses polynomial.
    dead_ends: BTreeSet<usize>,
    pub(super) in_substitution: bool,
    /// Whether the text is a here-document's, outside any command in it.
    pub(super) in_document: bool,
    depth: usize,
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl Parser {
    pub fn new(text: Bytes, first_line: u32, dialect: Dialect) -> Self {
        Self {
            dialect,
            warnings: Vec::new(),
            text,
            at: 0,
            more: None,
            counted: (0, first_line),
            active_aliases: Vec::new(),
            alias_follows: None,
            pending_documents: Vec::new(),
            dead_ends: BTreeSet::new(),
            in_substitution: false,
            in_document: false,
            depth: 0,
        }
    }

    /// A parser that asks for each line only when it needs it, and so leaves the rest unread.
    pub fn streaming(more: fn(&mut Bytes) -> bool, dialect: Dialect) -> Self {
        Self { more: Some(more), ..Self::new(Bytes::new(), 1, dialect) }
    }

    /// Whether it is certain that no command follows.
    pub fn is_finished(&self) -> bool {
        self.more.is_none() && self.text[self.at..].iter().all(u8::is_ascii_whitespace)
    }

    /// Drops what is left of the line, to go on after an error.
    pub fn skip_line(&mut self) {
        while self.take_raw().is_some_and(|byte| byte != b'\n') {}
        self.pending_documents.clear();
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    /// What has been read since `offset`.
    pub fn since(&self, offset: usize) -> &[u8] {
        &self.text[offset..self.at]
    }

    #[inline]
    pub(super) fn byte_at(&mut self, at: usize) -> Option<u8> {
        while at >= self.text.len() {
            if !(self.more?)(&mut self.text) {
                self.more = None;
            }
        }
        Some(self.text[at])
    }

    /// The next byte, after any line continuations.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = self.byte_at(self.at)?;
            if byte != b'\\' || self.byte_at(self.at + 1) != Some(b'\n') {
                return Some(byte);
            }
            self.at += 2;
        }
    }

    pub(super) fn peek_second(&mut self) -> Option<u8> {
        self.peek()?;
        let start = self.at;
        self.at += 1;
        let byte = self.peek();
        self.at = start;
        byte
    }

    /// Takes the next byte as it is, even if it starts a line continuation.
    pub(super) fn take_raw(&mut self) -> Option<u8> {
        let byte = self.byte_at(self.at)?;
        self.at += 1;
        Some(byte)
    }

    #[inline]
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let start = self.at;
        for wanted in token.bytes() {
            if self.peek() != Some(wanted) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Bytes {
        let mut text = Bytes::new();
        while let Some(byte) = self.peek().filter(|&byte| wanted(byte)) {
            text.push(byte);
            self.at += 1;
        }
        text
    }

    /// Takes `word` if it stands alone, after any blanks.
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.skip_blanks();
        let start = self.at;
        let found = self.eat(word) && self.peek().is_none_or(ends_word);
        if !found {
            self.at = start;
        }
        found
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        self.skip_blanks();
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// The bytes up to the next blank or operator, which are left unread.
    pub(super) fn peek_word(&mut self) -> Bytes {
        let start = self.at;
        let word = self.take_while(|byte| !ends_word(byte));
        self.at = start;
        word
    }

    /// Skips blanks and a comment, and gives the byte after them.
    pub(super) fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' => self.at += 1,
                b'#' => {
                    while self.byte_at(self.at)? != b'\n' {
                        self.at += 1;
                    }
                }
                byte => return Some(byte),
            }
        }
    }

    /// Takes a newline, with the here-documents that wait for it.
    pub(super) fn eat_newline(&mut self) -> bool {
        let found = self.skip_blanks() == Some(b'\n');
        if found {
            self.at += 1;
            self.read_documents();
        }
        found
    }

    pub(super) fn skip_newlines(&mut self) {
        while self.eat_newline() {}
    }

    pub(super) fn line(&mut self) -> u32 {
        let (from, line) = self.counted;
        let newlines = |text| memchr::memchr_iter(b'\n', text).count() as u32;
        let line = match self.text.get(from..self.at) {
            Some(between) => line + newlines(between),
            None => line.saturating_sub(newlines(&self.text[self.at..from])),
        };
        self.counted = (self.at, line);
        line
    }

    /// Replaces the next word for as long as it is an alias. Says whether it did.
    pub(super) fn expand_aliases(&mut self) -> bool {
        let Some(aliases) = self.dialect.aliases.clone() else { return false };
        let mut expanded = false;
        loop {
            self.skip_blanks();
            let (start, name) = (self.at, self.peek_word());
            self.active_aliases.retain(|&(_, end)| end > start);
            let is_active = self.active_aliases.iter().any(|(active, _)| *active == name);
            let is_reserved =
                self.dialect.posix && super::KEYWORDS.iter().any(|word| word.as_bytes() == name);
            let Some(value) = aliases.get(&name).filter(|_| !is_active && !is_reserved) else {
                return expanded;
            };
            if self.text.len() > limits::TEXT_BYTES {
                return expanded;
            }
            self.line();
            self.take_while(|byte| !ends_word(byte));
            let removed = self.at - start;
            self.text.splice(start..self.at, value.iter().copied());
            let ends = self.active_aliases.iter_mut().map(|(_, end)| end);
            for end in ends.chain(&mut self.alias_follows).filter(|end| **end > start) {
                *end = (*end + value.len()).saturating_sub(removed);
            }
            if matches!(value.last(), Some(b' ' | b'\t')) {
                self.alias_follows = self.alias_follows.max(Some(start + value.len()));
            }
            self.active_aliases.push((name, start + value.len()));
            self.dead_ends.retain(|&offset| offset < start);
            (self.at, expanded) = (start, true);
        }
    }

    /// Tries one reading of what comes next, and goes back if `read` finds that it is not that.
    pub(super) fn guess<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Parsed<Option<T>>,
    ) -> Parsed<Option<T>> {
        let (start, documents) = (self.at, self.pending_documents.len());
        if self.dead_ends.contains(&start) {
            return Ok(None);
        }
        let found = read(self)?;
        if found.is_none() {
            self.dead_ends.insert(start);
            self.pending_documents.truncate(documents);
            self.at = start;
        }
        Ok(found)
    }

    /// Reads something that lies inside something else.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= limits::SYNTAX_DEPTH {
            let limit = limits::SYNTAX_DEPTH;
            return Err(self.error(format!("syntax error: nested more than {limit} levels deep")));
        }
        self.depth += 1;
        let result = limits::with_stack(|| read(self));
        self.depth -= 1;
        result
    }

    pub(super) fn error(&mut self, message: impl Into<Bytes>) -> SyntaxError {
        SyntaxError { line: self.line(), messages: vec![message.into()], is_in_array: false }
    }

    /// The error for a quote or bracket at `start` that `closer` never ends.
    pub(super) fn unclosed(&mut self, start: usize, closer: char) -> SyntaxError {
        self.at = start;
        self.error(format!("unexpected EOF while looking for matching `{closer}'"))
    }

    /// The next token, as messages show it.
    pub(super) fn token(&mut self) -> Bytes {
        const OPERATORS: [&str; 16] = [
            ";;&", "<<<", "<<-", "&>>", ";;", ";&", "&&", "||", "|&", "<<", ">>", "<&", ">&", "<>",
            ">|", "&>",
        ];
        match self.skip_blanks() {
            None | Some(b'\n') => b"newline".into(),
            Some(byte) if ends_word(byte) => {
                let operator =
                    OPERATORS.iter().find(|token| self.text[self.at..].starts_with_str(token));
                operator.map_or_else(|| vec![byte], |token| token.as_bytes().into())
            }
            Some(_) => self.peek_word(),
        }
    }

    /// The error for a token, or the end of the script, where it cannot be.
    pub(super) fn unexpected(&mut self) -> SyntaxError {
        if self.skip_blanks().is_some() {
            return self.unexpected_token();
        }
        let mut error = self.error(if self.in_substitution {
            "unexpected EOF while looking for matching `)'"
        } else {
            "syntax error: unexpected end of file"
        });
        error.line += u32::from(!self.text.ends_with(b"\n"));
        error
    }

    /// The same, where the end of the script counts as a newline.
    pub(super) fn unexpected_token(&mut self) -> SyntaxError {
        let token = self.token();
        let mut error = self.error(bytes!["syntax error near unexpected token `", token, "'"]);
        let start = self.text[..self.at].rfind_byte(b'\n').map_or(0, |end| end + 1);
        let line = self.text[start..].split_str("\n").next().unwrap_or_default();
        error.messages.push(bytes!["`", line, "'"]);
        error
    }
}
