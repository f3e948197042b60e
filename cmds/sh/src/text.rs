//! Byte strings: joining, numbers, names and characters.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub type Bytes = Vec<u8>;

/// Joins strings and byte strings.
macro_rules! bytes {
    ($($piece:expr),+ $(,)?) => { [$(AsRef::<[u8]>::as_ref(&$piece)),+].concat() };
}

pub fn os(text: &[u8]) -> &OsStr {
    OsStr::from_bytes(text)
}

pub fn path(text: &[u8]) -> &Path {
    Path::new(os(text))
}

pub fn decimal(number: impl itoa::Integer) -> Bytes {
    itoa::Buffer::new().format(number).into()
}

/// A decimal integer, which may have a sign and blanks around it.
pub fn integer(text: &[u8]) -> Option<i64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// A number that is nothing but digits.
pub fn digits<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.iter().all(u8::is_ascii_digit).then(|| str::from_utf8(text).ok()?.parse().ok())?
}

pub fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

pub fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The length of the variable name that `text` starts with.
pub fn name_length(text: &[u8]) -> usize {
    match text.first() {
        Some(&first) if starts_name(first) => {
            text.iter().take_while(|&&b| continues_name(b)).count()
        }
        _ => 0,
    }
}

pub fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the `[...]` that `text` starts with.
pub fn subscript_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut open, mut quote) = (0, 0, None);
    loop {
        match (*text.get(at)?, quote) {
            (byte, Some(mark)) if byte == mark => quote = None,
            (b'\\', None | Some(b'"')) => at += 1,
            (_, Some(_)) => {}
            (mark @ (b'\'' | b'"'), None) if text[at + 1..].contains(&mark) => quote = Some(mark),
            (b'[', None) => open += 1,
            (b']', None) if open == 1 => return Some(at + 1),
            (b']', None) => open -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// A variable or one of its elements, as text that is not yet expanded: `name` or `name[subscript]`.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub name: &'a [u8],
    pub subscript: Option<&'a [u8]>,
}

impl<'a> Reference<'a> {
    /// The reference that `text` starts with, and the rest.
    pub fn split(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (name, rest) = text.split_at(name_length(text));
        let length = if rest.first() == Some(&b'[') { subscript_length(rest)? } else { 0 };
        let subscript = (length > 0).then(|| &rest[1..length - 1]);
        (!name.is_empty()).then_some((Self { name, subscript }, &rest[length..]))
    }

    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (reference, rest) = Self::split(text)?;
        (rest.is_empty() && reference.subscript != Some(b"")).then_some(reference)
    }
}

/// How bytes make characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Bytes,
}

impl Encoding {
    /// The length of the first character of a text that is not empty.
    pub fn width(self, text: &[u8]) -> usize {
        if text[0].is_ascii() || self == Self::Bytes {
            return 1;
        }
        bstr::decode_utf8(text).0.map_or(1, char::len_utf8)
    }

    pub fn characters(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let width = (!text.is_empty()).then(|| self.width(text))?;
            text.split_off(..width)
        })
    }

    pub fn count(self, text: &[u8]) -> usize {
        if self == Self::Bytes || text.is_ascii() {
            return text.len();
        }
        text.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum()
    }

    /// The length of the first `count` characters.
    pub fn offset(self, text: &[u8], count: usize) -> usize {
        let (mut at, mut left) = (0, count);
        // No character is shorter than a byte, so the next `left` bytes can be counted at once.
        while left > 0 && at < text.len() {
            let next = &text[at..text.len().min(at.saturating_add(left))];
            let (length, characters) = match next.utf8_chunks().next().map(|chunk| chunk.valid()) {
                _ if self == Self::Bytes || next.is_ascii() => (next.len(), next.len()),
                Some(valid) if !valid.is_empty() => (valid.len(), valid.chars().count()),
                _ => (self.width(&text[at..]), 1),
            };
            (at, left) = (at + length, left - characters);
        }
        at
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Upper,
    Lower,
    Toggle,
}

impl Case {
    /// Appends `character` in this case. One whose other case is several characters stays.
    pub fn push(self, character: &[u8], out: &mut Bytes) {
        let Some(old) = bstr::decode_utf8(character).0 else { return out.extend(character) };
        let new = if self == Self::Upper || (self == Self::Toggle && old.is_lowercase()) {
            old.to_uppercase().next().filter(|_| old.to_uppercase().len() == 1)
        } else {
            old.to_lowercase().next()
        };
        out.extend(new.unwrap_or(old).encode_utf8(&mut [0; 4]).bytes());
    }

    pub fn apply(self, text: &[u8], encoding: Encoding) -> Bytes {
        let mut out = Bytes::with_capacity(text.len());
        encoding.characters(text).for_each(|character| self.push(character, &mut out));
        out
    }
}
