//! Cuts a stream into the tokens of JSON, or into lines.

use std::io::Read;
use std::rc::Rc;

use agentbox_tool::text::cause;

use crate::value::{Value, number};

const FIRST_BUFFER: usize = 8 * 1024;
const USUAL_BUFFER: usize = 64 * 1024;
const RECORD_SEPARATOR: u8 = 0x1e;
const CACHED_KEYS: usize = 256;

pub enum Token {
    Scalar(Value),
    /// One of `[]{},:`, or the separator of a JSON text sequence.
    Mark(u8),
    End,
}

pub struct Scanner<R> {
    pub source: R,
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    is_exhausted: bool,
    /// The offset in the stream of the start of the buffer, and of the current line.
    offset: usize,
    line_offset: usize,
    /// How many newlines have been passed.
    pub lines: usize,
    /// Records repeat their keys, which can then share one string.
    keys: Vec<Option<Rc<str>>>,
}

impl Scanner<std::io::Empty> {
    pub fn whole(text: &[u8]) -> Self {
        Self {
            buffer: text.to_vec(),
            end: text.len(),
            is_exhausted: true,
            ..Self::new(std::io::empty())
        }
    }
}

#[inline]
fn ends_word(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t'
            | b'\r'
            | b'\n'
            | b'"'
            | b'['
            | b']'
            | b'{'
            | b'}'
            | b','
            | b':'
            | RECORD_SEPARATOR
    )
}

/// The length of the start of `text` that has no quote, backslash or control character.
#[inline]
pub(super) fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found =
            below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, 0..0x20 | b'"' | b'\\')).count()
}

impl<R: Read> Scanner<R> {
    pub fn new(source: R) -> Self {
        let (buffer, keys) = (Vec::new(), Vec::new());
        Self {
            source,
            buffer,
            at: 0,
            end: 0,
            is_exhausted: false,
            offset: 0,
            line_offset: 0,
            lines: 0,
            keys,
        }
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.buffer[self.at..self.end]
    }

    /// Reads more, and says whether there was any.
    #[cold]
    fn fill(&mut self) -> Result<bool, String> {
        if self.is_exhausted {
            return Ok(false);
        }
        let was_full = self.end == self.buffer.len();
        if self.at > 0 {
            self.buffer.copy_within(self.at..self.end, 0);
            (self.offset, self.end, self.at) = (self.offset + self.at, self.end - self.at, 0);
        }
        if self.end == self.buffer.len() || (was_full && self.buffer.len() < USUAL_BUFFER) {
            self.buffer.resize((self.buffer.len() * 2).max(FIRST_BUFFER), 0);
        }
        let count =
            self.source.read(&mut self.buffer[self.end..]).map_err(|error| cause(&error))?;
        (self.end, self.is_exhausted) = (self.end + count, count == 0);
        Ok(count > 0)
    }

    /// Goes on from `length` unread bytes for as long as `run` measures, reading as it needs to.
    #[inline]
    fn measure(
        &mut self,
        mut length: usize,
        run: impl Fn(&[u8]) -> usize,
    ) -> Result<usize, String> {
        loop {
            length += self.unread().get(length..).map_or(0, &run);
            if length < self.end - self.at || !self.fill()? {
                return Ok(length);
            }
        }
    }

    /// The number of the line that the last token is on, if that line is complete.
    pub fn line_number(&self) -> usize {
        let is_inside_line = self.offset + self.at > self.line_offset;
        self.lines + usize::from(is_inside_line && memchr::memchr(b'\n', self.unread()).is_some())
    }

    /// The next byte, if it has been read from the source.
    #[inline]
    pub fn next_byte(&self) -> Option<u8> {
        self.unread().first().copied()
    }

    #[cold]
    pub fn locate(&self, problem: &str) -> String {
        format!(
            "{problem} at line {}, column {}",
            self.lines + 1,
            self.offset + self.at - self.line_offset
        )
    }

    #[inline]
    fn advance(&mut self) {
        self.at += 1;
        if self.buffer[self.at - 1] == b'\n' {
            (self.lines, self.line_offset) = (self.lines + 1, self.offset + self.at);
        }
    }

    /// The next line, with its newline if it has one.
    pub fn line(&mut self) -> Result<&[u8], String> {
        let length = self.measure(0, |text| memchr::memchr(b'\n', text).unwrap_or(text.len()))?;
        let start = self.at;
        self.at += length;
        if self.at < self.end {
            self.advance();
        }
        Ok(&self.buffer[start..self.at])
    }

    /// Skips to the next text of a sequence.
    pub fn skip_to_separator(&mut self) -> Result<(), String> {
        while (self.at < self.end || self.fill()?) && self.buffer[self.at] != RECORD_SEPARATOR {
            self.advance();
        }
        Ok(())
    }

    /// Passes over the next byte, if it has been read and is `mark`.
    #[inline]
    pub fn skip(&mut self, mark: u8) -> bool {
        let is_next = self.next_byte() == Some(mark);
        self.at += usize::from(is_next);
        is_next
    }

    /// The next token, if it is at hand and is a string, a number or a word.
    #[inline]
    pub fn scalar(&mut self, is_key: bool) -> Result<Option<Value>, String> {
        self.skip(b' ');
        match self.next_byte() {
            Some(b'"') => self.string(is_key).map(Some),
            Some(byte) if byte.is_ascii_alphanumeric() => self.word().map(Some),
            _ => Ok(None),
        }
    }

    #[inline]
    pub fn token(&mut self, is_key: bool) -> Result<Token, String> {
        loop {
            if self.at == self.end && !self.fill()? {
                return Ok(Token::End);
            }
            match self.buffer[self.at] {
                b' ' | b'\t' | b'\r' | b'\n' => self.advance(),
                b'"' => return self.string(is_key).map(Token::Scalar),
                mark if ends_word(mark) => {
                    self.at += 1;
                    return Ok(Token::Mark(mark));
                }
                0xef if self.offset + self.at == 0 => {
                    self.measure(2, |_| 0)?;
                    if !self.unread().starts_with("\u{feff}".as_bytes()) {
                        return self.word().map(Token::Scalar);
                    }
                    (self.at, self.line_offset) = (3, 3);
                }
                _ => return self.word().map(Token::Scalar),
            }
        }
    }

    #[inline]
    fn word(&mut self) -> Result<Value, String> {
        let length =
            self.measure(0, |text| text.iter().take_while(|&&byte| !ends_word(byte)).count())?;
        self.at += length;
        let problem = match &self.buffer[self.at - length..self.at] {
            b"null" => return Ok(Value::Null),
            b"true" => return Ok(true.into()),
            b"false" => return Ok(false.into()),
            [b't' | b'f', ..] | [b'n', b'u', ..] => "Invalid literal",
            [b'\'', ..] => "Invalid string literal; expected \", but got '",
            word => match number::parse(word) {
                Some(number) => return Ok(number),
                None => "Invalid numeric literal",
            },
        };
        if self.at == self.end {
            return Err(self.locate(&format!("{problem} at EOF")));
        }
        self.advance();
        Err(self.locate(problem))
    }

    #[inline]
    fn string(&mut self, is_key: bool) -> Result<Value, String> {
        let length = self.measure(1, plain_length)?;
        if self.unread().get(length) != Some(&b'"') {
            return self.escaped_string(length);
        }
        let text = &self.buffer[self.at + 1..self.at + length];
        self.at += length + 1;
        if !is_key || self.offset == 0 {
            return Ok(Value::lossy(text));
        }
        self.keys.resize(CACHED_KEYS, None);
        let hash =
            text.iter().rev().take(8).fold(text.len(), |hash, &byte| hash * 31 + usize::from(byte));
        let cached = &mut self.keys[hash % CACHED_KEYS];
        cached.take_if(|key| key.as_bytes() != text);
        Ok(Value::String(cached.get_or_insert_with(|| Value::lossy(text).to_text()).clone()))
    }

    fn escaped_string(&mut self, mut length: usize) -> Result<Value, String> {
        let mut has_control = false;
        while let Some(&byte) = self.unread().get(length).filter(|&&byte| byte != b'"') {
            has_control |= byte != b'\\';
            length = self.measure(length + if byte == b'\\' { 2 } else { 1 }, plain_length)?;
        }
        let (start, close) = (self.at, self.at + length);
        let problem = if close >= self.end {
            "Unfinished string at EOF"
        } else if has_control {
            "Invalid string: control characters from U+0000 through U+001F must be escaped"
        } else {
            match unescape(&self.buffer[start + 1..close]) {
                Ok(text) => {
                    self.at = close + 1;
                    return Ok(Value::lossy(&text));
                }
                Err(problem) => problem,
            }
        };
        (start..self.end.min(close + 1)).for_each(|_| self.advance());
        Err(self.locate(problem))
    }
}

/// Replaces the escape sequences of a string.
pub fn unescape(mut text: &[u8]) -> Result<Vec<u8>, &'static str> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        bytes.extend_from_slice(&text[..backslash]);
        text = &text[backslash..];
        if text.starts_with(b"\\u") {
            let first = code_unit(&mut text)?;
            let is_high = (0xd800..0xdc00).contains(&first);
            let mut rest = text;
            let second =
                (is_high && text.starts_with(b"\\u")).then(|| code_unit(&mut rest)).transpose()?;
            let character =
                char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
            if is_high && character.is_none() {
                return Err("Invalid \\uXXXX\\uXXXX surrogate pair escape");
            }
            bytes.extend(
                character.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).bytes(),
            );
            text = rest;
        } else {
            let known = b"\"\\/bfnrt".iter().position(|letter| Some(letter) == text.get(1));
            bytes.push(b"\"\\/\x08\x0c\n\r\t"[known.ok_or("Invalid escape")?]);
            text = &text[2..];
        }
    }
    bytes.extend_from_slice(text);
    Ok(bytes)
}

/// Takes `\uXXXX`.
fn code_unit(text: &mut &[u8]) -> Result<u16, &'static str> {
    let escape = text.split_off(..6).ok_or("Invalid \\uXXXX escape")?;
    let unit = escape[2..]
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16));
    unit.ok_or("Invalid characters in \\uXXXX escape")
}
