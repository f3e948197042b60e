//! Characters in byte strings. In UTF-8, a byte that belongs to no character counts as one.

use std::borrow::Cow;

use super::text::Text;
use crate::cli::Dialect;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Bytes,
    Utf8,
}

impl Encoding {
    /// The cheapest encoding that gives the same answers for `text`.
    #[inline]
    pub fn of(self, text: &Text) -> Self {
        if self == Self::Utf8 && !text.is_ascii() { Self::Utf8 } else { Self::Bytes }
    }

    #[inline]
    pub fn count(self, text: &[u8]) -> usize {
        match self {
            Self::Bytes => text.len(),
            Self::Utf8 => text
                .utf8_chunks()
                .map(|chunk| chunk.valid().chars().count() + chunk.invalid().len())
                .sum(),
        }
    }

    /// The length in bytes of the first `count` characters, or of all if there are fewer.
    #[inline]
    pub fn skip(self, text: &[u8], mut count: usize) -> usize {
        if self == Self::Bytes || count >= text.len() {
            return count.min(text.len());
        }
        let mut at = 0;
        while count > 0 && at < text.len() {
            let (step, characters) = match text[at..].first_chunk::<8>() {
                Some(block) if count >= 8 && block.is_ascii() => (8, 8),
                _ => match bstr::decode_utf8(&text[at..]) {
                    (Some(_), length) => (length, 1),
                    (None, _) => (1, 1),
                },
            };
            (at, count) = (at + step, count - characters);
        }
        at
    }

    /// [`Self::count`] for a whole string, in constant time from the second call on.
    #[inline]
    pub fn length(self, text: &Text) -> usize {
        match self.of(text) {
            Self::Utf8 if text.len() > Marks::WORTHWHILE => text.marks().count,
            encoding => encoding.count(text),
        }
    }

    /// [`Self::skip`] from the start of a whole string, in constant time from the second call on.
    #[inline]
    pub fn offset(self, text: &Text, count: usize) -> usize {
        match self.of(text) {
            Self::Utf8 if count > Marks::WORTHWHILE => {
                let from = text.marks().offsets.get(count / Marks::STRIDE).copied();
                from.map_or(text.len(), |from| {
                    from + self.skip(&text[from..], count % Marks::STRIDE)
                })
            }
            encoding => encoding.skip(text, count),
        }
    }

    /// Appends `text` in one case. A character whose other case is several stays as it is.
    pub fn recase(self, text: &[u8], case: Case, out: &mut Vec<u8>) {
        if self == Self::Bytes {
            return match case {
                Case::Lower => out.extend(text.iter().map(u8::to_ascii_lowercase)),
                Case::Upper => out.extend(text.iter().map(u8::to_ascii_uppercase)),
            };
        }
        for chunk in text.utf8_chunks() {
            for c in chunk.valid().chars() {
                let changed = match case {
                    Case::Lower => c.to_lowercase().next(),
                    Case::Upper => {
                        Some(c.to_uppercase()).filter(|all| all.len() == 1).and_then(Iterator::last)
                    }
                };
                out.extend_from_slice(changed.unwrap_or(c).encode_utf8(&mut [0; 4]).as_bytes());
            }
            out.extend_from_slice(chunk.invalid());
        }
    }
}

/// Where the characters of a long UTF-8 string are.
#[derive(Clone, Default)]
pub struct Marks {
    /// The offset of every [`Self::STRIDE`]th character.
    offsets: Vec<usize>,
    count: usize,
    /// The length that the string had when they were found.
    covered: usize,
}

impl Marks {
    const STRIDE: usize = 32;
    const WORTHWHILE: usize = 128;

    /// Takes in what has been appended to the string since the last call.
    pub fn cover(&mut self, text: &[u8]) {
        if self.covered == text.len() {
            return;
        }
        // The last mark may be inside a character that was not yet whole.
        self.offsets.pop();
        let mut at = self.offsets.pop().unwrap_or(0);
        while at < text.len() {
            self.count = self.offsets.len() * Self::STRIDE;
            self.offsets.push(at);
            at += Encoding::Utf8.skip(&text[at..], Self::STRIDE);
        }
        self.count += Encoding::Utf8.count(&text[self.offsets.last().copied().unwrap_or(0)..]);
        self.covered = text.len();
    }
}

#[derive(Clone, Copy)]
pub enum Case {
    Lower,
    Upper,
}

/// How text is read when it is matched or compared.
#[derive(Clone, Copy)]
pub struct Reading {
    pub encoding: Encoding,
    pub dialect: Dialect,
    pub ignore_case: bool,
}

impl Reading {
    /// `text` as it is to be compared.
    #[inline]
    pub fn fold(self, text: &[u8]) -> Cow<'_, [u8]> {
        if !self.ignore_case {
            return Cow::Borrowed(text);
        }
        let mut folded = Vec::new();
        self.encoding.recase(text, Case::Lower, &mut folded);
        Cow::Owned(folded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_give_what_counting_from_the_start_gives() {
        let pieces: [&[u8]; 6] =
            [b"a", b"abcdefghij", "é".as_bytes(), "€".as_bytes(), b"\xe2\x82", b"\xac"];
        let (mut rng, utf8) = (fastrand::Rng::with_seed(1), Encoding::Utf8);
        let mut text = Text::new(b"");
        for _ in 0..600 {
            text.append(pieces[rng.usize(..pieces.len())]);
            let count = rng.usize(..text.len() + 40);
            assert_eq!(utf8.length(&text), utf8.count(&text));
            assert_eq!(utf8.offset(&text, count), utf8.skip(&text, count));
        }
    }
}
