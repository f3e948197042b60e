//! Sets of bytes and of characters. Beyond ASCII a class is a test, so it costs nothing to build.

use crate::{RegexOptions, utf8};

/// A set of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: Self = Self([u64::MAX; 4]);
    const ASCII: Self = Self([u64::MAX, u64::MAX, 0, 0]);
    const LEADING: Self = Self([0, 0, 0, u64::MAX]);

    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    pub fn add(&mut self, byte: u8) {
        self.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
    }

    pub fn remove(&mut self, byte: u8) {
        self.0[usize::from(byte >> 6)] &= !(1 << (byte & 63));
    }

    pub fn add_all(&mut self, other: Self) {
        self.0 = std::array::from_fn(|word| self.0[word] | other.0[word]);
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn meets(&self, other: &Self) -> bool {
        (0..4).any(|word| self.0[word] & other.0[word] != 0)
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

/// A class that has a name, such as `[:alpha:]` or `\w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Named {
    Alnum,
    Alpha,
    Blank,
    Cntrl,
    Digit,
    Graph,
    Lower,
    Print,
    Punct,
    Space,
    Upper,
    Word,
    Xdigit,
}

impl Named {
    /// The class that POSIX calls `[:name:]`.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"alnum" => Self::Alnum,
            b"alpha" => Self::Alpha,
            b"blank" => Self::Blank,
            b"cntrl" => Self::Cntrl,
            b"digit" => Self::Digit,
            b"graph" => Self::Graph,
            b"lower" => Self::Lower,
            b"print" => Self::Print,
            b"punct" => Self::Punct,
            b"space" => Self::Space,
            b"upper" => Self::Upper,
            b"xdigit" => Self::Xdigit,
            _ => return None,
        })
    }

    /// Membership as in glibc's `C.UTF-8`.
    pub fn has(self, c: char) -> bool {
        let is_separator = matches!(c, '\u{2028}' | '\u{2029}');
        match self {
            Self::Alnum => c.is_alphabetic() || c.is_ascii_digit() || is_other_digit(c),
            Self::Alpha => c.is_alphabetic() || is_other_digit(c),
            Self::Blank => Self::Space.has(c) && !is_separator && !('\n'..='\r').contains(&c),
            Self::Cntrl => c.is_control() || is_separator,
            Self::Digit => c.is_ascii_digit(),
            Self::Graph => Self::Print.has(c) && !Self::Space.has(c),
            Self::Lower => c.is_lowercase(),
            Self::Print => !Self::Cntrl.has(c),
            Self::Punct => Self::Graph.has(c) && !Self::Alnum.has(c),
            Self::Space => {
                c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
            }
            Self::Upper => c.is_uppercase(),
            Self::Word => c == '_' || Self::Alnum.has(c),
            Self::Xdigit => c.is_ascii_hexdigit(),
        }
    }
}

/// A decimal digit of another script. Unlike fractions and superscripts, those are word characters.
fn is_other_digit(c: char) -> bool {
    !c.is_ascii() && c.is_numeric() && regex_syntax::is_word_character(c)
}

/// A set of characters, or of bytes where text is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class {
    /// The members that are one byte long.
    pub bytes: ByteSet,
    /// Sorted and disjoint after [`finish`](Self::finish).
    ranges: Vec<(char, char)>,
    named: Vec<Named>,
    /// Whether the ranges and names are what is left out.
    negated: bool,
    /// Whether the other case of a character is tried too.
    folded: bool,
}

impl Class {
    /// Everything but the given bytes.
    pub fn except(bytes: &[u8], utf8: bool) -> Self {
        let mut class = Self::default();
        bytes.iter().for_each(|&byte| class.bytes.add(byte));
        class.negate(utf8)
    }

    pub fn add_range(&mut self, low: char, high: char) {
        (u32::from(low)..=u32::from(high).min(0x7f)).for_each(|byte| self.bytes.add(byte as u8));
        if !high.is_ascii() {
            self.ranges.push((low.max('\u{80}'), high));
        }
    }

    pub fn add_bytes(&mut self, low: u8, high: u8) {
        (low..=high).for_each(|byte| self.bytes.add(byte));
    }

    pub fn add_named(&mut self, named: Named, beyond_ascii: bool) {
        (0..0x80u8).filter(|&byte| named.has(byte.into())).for_each(|byte| self.bytes.add(byte));
        if beyond_ascii && !matches!(named, Named::Digit | Named::Xdigit) {
            self.named.push(named);
        }
    }

    /// The cases of a small letter, if one of them is beyond ASCII.
    pub fn of_three_cases(letter: u8, options: RegexOptions) -> Option<Self> {
        options.third_cases().iter().any(|case| case.0 == letter).then(|| {
            let mut class = Self::default();
            class.bytes.add(letter);
            class.finish_folded(true, options)
        })
    }

    /// Ends the adding of members, and under `ignore_case` adds their other cases.
    pub fn finish_folded(mut self, ignore_case: bool, options: RegexOptions) -> Self {
        if ignore_case {
            for small in b'a'..=b'z' {
                if self.bytes.has(small) || self.bytes.has(small - 32) {
                    self.bytes.add(small);
                    self.bytes.add(small - 32);
                }
            }
            self.folded = self.is_wide();
            let thirds = options.third_cases().iter().filter(|case| self.bytes.has(case.0));
            self.ranges.extend(thirds.map(|case| (case.1, case.1)));
        }
        self.finish()
    }

    /// Ends the adding of members.
    pub fn finish(mut self) -> Self {
        self.ranges.sort_unstable();
        self.ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        self
    }

    /// The complement of a finished class. In UTF-8 it holds no invalid byte.
    pub fn negate(self, utf8: bool) -> Self {
        let all = if utf8 { ByteSet::ASCII } else { ByteSet::ALL };
        Self { bytes: all.without(self.bytes), negated: utf8, ..self }
    }

    /// Whether a member may be longer than a byte.
    #[inline]
    pub fn is_wide(&self) -> bool {
        self.negated || !self.ranges.is_empty() || !self.named.is_empty()
    }

    /// The members beyond ASCII, where a short list says it all.
    pub fn few_ranges(&self) -> Option<&[(char, char)]> {
        let is_plain = !self.negated && !self.folded && self.named.is_empty();
        (is_plain && self.ranges.len() <= 8).then_some(&self.ranges)
    }

    /// The bytes that a member can start with, and perhaps more.
    pub fn first_bytes(&self) -> ByteSet {
        let mut set = self.bytes;
        if self.is_wide() {
            set.add_all(ByteSet::LEADING);
        }
        set
    }

    /// Where the member that starts at `at` ends, if there is one.
    #[inline]
    pub fn step(&self, text: &[u8], at: usize) -> Option<usize> {
        let byte = *text.get(at)?;
        if self.bytes.has(byte) {
            Some(at + 1)
        } else if byte < 0xc0 {
            None
        } else {
            self.wide_length(&text[at..]).map(|length| at + length)
        }
    }

    #[inline(never)]
    fn wide_length(&self, text: &[u8]) -> Option<usize> {
        let c = utf8::first(text)?;
        let is_listed = self.lists(c)
            || (self.folded && (self.lists(utf8::lower(c)) || self.lists(utf8::upper(c))));
        (is_listed != self.negated).then_some(c.len_utf8())
    }

    fn lists(&self, c: char) -> bool {
        let range = self.ranges.get(self.ranges.partition_point(|range| range.1 < c));
        range.is_some_and(|range| range.0 <= c) || self.named.iter().any(|named| named.has(c))
    }
}
