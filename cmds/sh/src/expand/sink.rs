//! Collects the pieces of an expanded word, remembers which were quoted, and splits fields.

use std::ops::Range;

use bstr::ByteSlice;

use crate::quote::escape;
use crate::text::{Bytes, Encoding};

/// What the word is for, which decides what quoting must protect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Fields,
    Text,
    /// Text in which even `$*` is joined by spaces.
    Document,
    Pattern,
    Regex,
    /// The replacement of `${name/pattern/replacement}`, where `&` is the match.
    Replacement,
    /// The subscripts in an expression are expanded again when it is evaluated.
    Arithmetic,
}

/// Makes `text` stand for itself in a pattern. Its slashes still part a path.
fn escape_pattern(text: &[u8], out: &mut Bytes) {
    for &byte in text {
        if byte.is_ascii() && byte != b'/' {
            out.push(b'\\');
        }
        out.push(byte);
    }
}

/// `IFS`.
#[derive(Clone, Copy)]
pub struct Separators<'a> {
    characters: &'a [u8],
    encoding: Encoding,
}

impl<'a> Separators<'a> {
    pub(super) fn new(characters: &'a [u8], encoding: Encoding) -> Self {
        Self { characters, encoding }
    }

    /// The length of the separator that `text` starts with, if it starts with one.
    #[inline]
    pub fn at_start(self, text: &[u8]) -> Option<usize> {
        let first =
            text.first().filter(|first| self.characters.iter().any(|byte| byte == *first))?;
        if first.is_ascii() {
            return Some(1);
        }
        let character = &text[..self.encoding.width(text)];
        self.encoding
            .characters(self.characters)
            .any(|known| known == character)
            .then_some(character.len())
    }

    /// Whether `byte` is a separator of the kind whose runs count as one.
    pub fn is_blank(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t'..=b'\r') && self.characters.contains(&byte)
    }

    /// What joins the words of `"$*"`.
    pub fn first(self) -> &'a [u8] {
        self.encoding.characters(self.characters).next().unwrap_or_default()
    }
}

pub(super) fn may_be_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'(')) && text != b"["
}

pub(super) struct Sink {
    pub purpose: Purpose,
    /// The field in progress.
    pub text: Bytes,
    /// Whether the double quotes in progress held a `$@` with no words, and so make no field.
    pub had_empty_list: bool,
    /// Whether the double quotes in progress began inside a subscript, and so cannot close it.
    pub is_quoted_key: bool,
    /// Whether the word of a `${name-word}` has held a `$@` that made its lists join by spaces.
    pub joins_by_spaces: bool,
    fields: Vec<Bytes>,
    /// The fields that may be patterns, by index, with their quoted characters escaped.
    patterns: Vec<(usize, Bytes)>,
    /// The parts of `text` that were quoted and hold something special.
    quoted: Vec<Range<usize>>,
    has_wildcard: bool,
    /// Whether there is a field in progress, even an empty one.
    is_open: bool,
    /// Whether a blank ended the last field, so that one other separator belongs with it.
    after_blank: bool,
    open_subscripts: usize,
}

impl Sink {
    pub fn new(purpose: Purpose, fields: Vec<Bytes>) -> Self {
        Self {
            purpose,
            text: Bytes::new(),
            had_empty_list: false,
            is_quoted_key: false,
            joins_by_spaces: false,
            fields,
            patterns: Vec::new(),
            quoted: Vec::new(),
            has_wildcard: false,
            is_open: false,
            after_blank: false,
            open_subscripts: 0,
        }
    }

    pub fn in_subscript(&self) -> bool {
        self.open_subscripts > 0
    }

    /// Adds text whose special characters keep their meaning.
    pub fn push_bare(&mut self, text: &[u8]) {
        match self.purpose {
            Purpose::Fields => self.has_wildcard |= text == b"[" || may_be_pattern(text),
            Purpose::Arithmetic => {
                let mut bytes = text.iter();
                while let Some(byte) = bytes.next() {
                    match byte {
                        b'\\' => drop(bytes.next()),
                        b'[' => self.open_subscripts += 1,
                        b']' => self.open_subscripts = self.open_subscripts.saturating_sub(1),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        self.text.extend_from_slice(text);
        self.is_open |= !text.is_empty();
    }

    /// Adds text that stands for itself.
    pub fn push_quoted(&mut self, text: &[u8]) {
        let special: &[u8] = match self.purpose {
            Purpose::Pattern => return escape_pattern(text, &mut self.text),
            Purpose::Regex if !ends_in_bracket(&self.text) => b"\\.[]()*+?{}|^$",
            Purpose::Replacement => b"\\&",
            Purpose::Arithmetic if self.in_subscript() => b"\\[]$`'\"",
            _ => b"",
        };
        let start = self.text.len();
        if special.is_empty() {
            self.text.extend_from_slice(text)
        } else {
            escape(text, special, &mut self.text)
        }
        if self.purpose == Purpose::Fields && text.iter().any(u8::is_ascii_punctuation) {
            self.quoted.push(start..self.text.len());
        }
        self.is_open |= !text.is_empty();
    }

    /// The same, and makes a field even if the text is empty.
    pub fn push_field(&mut self, text: &[u8]) {
        self.push_quoted(text);
        self.is_open = true;
    }

    /// Adds the result of an unquoted expansion.
    pub fn push_split(&mut self, text: &[u8], separators: Separators) {
        let (mut start, mut at) = (0, 0);
        while at < text.len() {
            let Some(width) = separators.at_start(&text[at..]) else {
                at += separators.encoding.width(&text[at..]);
                continue;
            };
            self.push_bare(&text[start..at]);
            let is_blank = separators.is_blank(text[at]);
            let after_blank = is_blank && (self.is_open || self.after_blank);
            self.is_open |= !is_blank && !self.after_blank;
            self.end_field();
            self.after_blank = after_blank;
            at += width;
            start = at;
        }
        self.push_bare(&text[start..]);
    }

    pub fn end_field(&mut self) {
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        if std::mem::take(&mut self.has_wildcard) {
            let (mut pattern, mut done) = (Bytes::new(), 0);
            for range in &self.quoted {
                pattern.extend(&self.text[done..range.start]);
                escape_pattern(&self.text[range.clone()], &mut pattern);
                done = range.end;
            }
            pattern.extend(&self.text[done..]);
            self.patterns.push((self.fields.len(), pattern));
        }
        self.quoted.clear();
        self.fields.push(std::mem::take(&mut self.text));
    }

    pub fn into_fields(mut self) -> (Vec<Bytes>, Vec<(usize, Bytes)>) {
        self.end_field();
        (self.fields, self.patterns)
    }
}

/// Whether a regular expression ends inside a bracket expression, where a backslash is no escape.
fn ends_in_bracket(regex: &[u8]) -> bool {
    let (mut at, mut first_member) = (0, None);
    while let Some(&byte) = regex.get(at) {
        at += 1;
        match (byte, first_member) {
            (b'\\', None) => at += 1,
            (b'[', None) => first_member = Some(at + usize::from(regex.get(at) == Some(&b'^'))),
            (b'[', Some(_)) if regex.get(at) == Some(&b':') => {
                at += regex[at..].find(":]").map_or(0, |end| end + 2)
            }
            (b']', Some(first)) if at - 1 > first => first_member = None,
            _ => {}
        }
    }
    first_member.is_some()
}
