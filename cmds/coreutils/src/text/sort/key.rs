//! A key of `sort`: which part of a line it is, and how two such parts compare.

use std::cmp::Ordering;

use super::number::{self, Number};
use crate::random::hash;
use crate::text::{is_blank, skip};

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Text,
    Number,
    /// A number with a unit such as `K`.
    Size,
    /// A number in any form that C reads.
    Float,
    Month,
    Version,
    Random,
}

/// The letters that may follow a position, or be options for every key that has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Modifiers {
    kind: Kind,
    folds_case: bool,
    only_words: bool,
    only_printable: bool,
    pub reverse: bool,
    /// Whether blanks are skipped at the start position, and at the end one.
    skips_blanks: [bool; 2],
    /// The kinds that were asked for, one bit each. Only one may be.
    kinds: u8,
}

impl Modifiers {
    /// `None` for a letter that is none of them.
    pub fn add(&mut self, letter: u8, positions: std::ops::Range<usize>) -> Option<()> {
        let mut choose = |kind| {
            self.kinds |= 1 << kind as u8;
            self.kind = if self.kind == Kind::Random { Kind::Random } else { kind };
        };
        match letter {
            b'n' => choose(Kind::Number),
            b'h' => choose(Kind::Size),
            b'V' => choose(Kind::Version),
            b'g' => choose(Kind::Float),
            b'M' => choose(Kind::Month),
            b'R' => choose(Kind::Random),
            b'd' => self.only_words = true,
            b'i' => self.only_printable = true,
            b'f' => self.folds_case = true,
            b'r' => self.reverse = true,
            b'b' => self.skips_blanks[positions].fill(true),
            _ => return None,
        }
        Some(())
    }
}

/// A field counted from 0, and a number of bytes into it.
type Position = (usize, usize);

/// The default is the whole line.
#[derive(Default)]
pub struct Key {
    start: Position,
    /// With no bytes, the end of the field.
    end: Option<Position>,
    modifiers: Modifiers,
    /// What a random order depends on.
    pub salt: u64,
}

impl Key {
    /// `None` for a definition that is wrong.
    pub fn parse(text: &str) -> Option<Self> {
        let mut modifiers = Modifiers::default();
        let count =
            |digits: &str| crate::args::saturating(digits.as_ref()).map(|count| count as usize);
        let mut position = |text: &str, which: usize, usual: usize| {
            let (numbers, letters) =
                text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            letters.bytes().try_for_each(|letter| modifiers.add(letter, which..which + 1))?;
            let (field, byte) = match numbers.split_once('.') {
                Some((field, byte)) => (field, count(byte)?),
                None => (numbers, usual),
            };
            Some((count(field)?.checked_sub(1)?, byte.checked_sub(usual)?))
        };
        let (start, end) = match text.split_once(',') {
            Some((start, end)) => (position(start, 0, 1)?, Some(position(end, 1, 0)?)),
            None => (position(text, 0, 1)?, None),
        };
        Some(Self { start, end, modifiers, salt: 0 })
    }

    /// Takes the options' modifiers if it has none of its own. The error is those that conflict.
    pub fn inherit(&mut self, options: Modifiers) -> Result<(), String> {
        if self.modifiers == Modifiers::default() {
            self.modifiers = options;
        }
        let Modifiers { kind, kinds, folds_case, only_words, only_printable, .. } = self.modifiers;
        let takes_any_byte = matches!(kind, Kind::Text | Kind::Version | Kind::Random);
        let agree =
            kinds.count_ones() < 2 || kinds == 1 << Kind::Version as u8 | 1 << Kind::Random as u8;
        if agree && (takes_any_byte || !(only_words || only_printable)) {
            return Ok(());
        }
        let has = |kind: Kind| kinds & 1 << kind as u8 != 0;
        let given = [
            only_words,
            folds_case,
            has(Kind::Float),
            has(Kind::Size),
            only_printable && !only_words,
            has(Kind::Month),
            has(Kind::Number),
            has(Kind::Random),
            has(Kind::Version),
        ];
        Err("dfghiMnRV"
            .chars()
            .zip(given)
            .filter_map(|(letter, is_given)| is_given.then_some(letter))
            .collect())
    }

    /// The key's part of `line`. Without a separator, a field starts with the blanks before it.
    pub fn find<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let field_end = |at| match separator {
            Some(separator) => skip(line, at, |&byte| byte != separator),
            None => skip(line, skip(line, at, is_blank), |byte| !is_blank(byte)),
        };
        let field_start = |field: usize| {
            let next = |at| (field_end(at) + usize::from(separator.is_some())).min(line.len());
            (0..field.min(line.len())).fold(0, |at, _| next(at))
        };
        let place = |(field, bytes): Position, skips_blanks: bool| {
            let at = field_start(field);
            let at = if skips_blanks { skip(line, at, is_blank) } else { at };
            at.saturating_add(bytes).min(line.len())
        };
        let start = place(self.start, self.modifiers.skips_blanks[0]);
        let end = match self.end {
            None => line.len(),
            Some((field, 0)) => field_end(field_start(field)),
            Some(end) => place(end, self.modifiers.skips_blanks[1]),
        };
        &line[start..end.max(start)]
    }

    pub fn is_random(&self) -> bool {
        self.modifiers.kind == Kind::Random
    }

    /// Whether it is the whole line, taken as it is.
    pub fn is_plain(&self) -> bool {
        let modifiers = Modifiers { reverse: false, ..self.modifiers };
        self.start == (0, 0) && self.end.is_none() && modifiers == Modifiers::default()
    }

    /// Where in `line` the bytes are that decide, for `--debug`.
    pub fn deciding(&self, line: &[u8], separator: Option<u8>) -> std::ops::Range<usize> {
        let part = self.find(line, separator);
        let (start, blanks) =
            (part.as_ptr().addr() - line.as_ptr().addr(), skip(part, 0, is_blank));
        let length = match self.modifiers.kind {
            Kind::Text | Kind::Version | Kind::Random => return start..start + part.len(),
            Kind::Month => 3 * usize::from(number::month(part) > 0),
            Kind::Float => number::float_length(&part[blanks..]),
            kind => number::length(&part[blanks..], kind == Kind::Size),
        };
        start + blanks..start + blanks + length
    }

    /// A summary of a part. Where two summaries differ, they compare as their parts do.
    pub fn rank(&self, part: &[u8]) -> u64 {
        let rank = match self.modifiers.kind {
            Kind::Text => {
                let mut start = [0; 8];
                start.iter_mut().zip(self.significant(part)).for_each(|(slot, byte)| *slot = byte);
                u64::from_be_bytes(start)
            }
            Kind::Number => Number::read(part).rank(),
            Kind::Float => number::float_rank(part),
            Kind::Month => number::month(part),
            Kind::Random => hash(self.salt, self.significant(part)),
            Kind::Size | Kind::Version => 0,
        };
        if self.modifiers.reverse { !rank } else { rank }
    }

    /// The bytes of a part that count, in the case in which they do.
    fn significant(&self, part: &[u8]) -> impl Iterator<Item = u8> {
        let Modifiers { folds_case, only_words, only_printable, .. } = self.modifiers;
        let counts = move |byte: &&u8| match only_words {
            true => byte.is_ascii_alphanumeric() || is_blank(byte),
            false => !only_printable || (b' '..=b'~').contains(byte),
        };
        part.iter()
            .filter(counts)
            .map(move |byte| if folds_case { byte.to_ascii_uppercase() } else { *byte })
    }

    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let Modifiers { kind, reverse, folds_case, only_words, only_printable, .. } =
            self.modifiers;
        let (a, b) = if reverse { (b, a) } else { (a, b) };
        match (kind, folds_case || only_words || only_printable) {
            (Kind::Random, _) => {
                let [a, b] = [a, b].map(|part| {
                    (
                        hash(self.salt, self.significant(part)),
                        Vec::from_iter(self.significant(part)),
                    )
                });
                a.cmp(&b)
            }
            (Kind::Text, false) => a.cmp(b),
            (Kind::Text, true) => self.significant(a).cmp(self.significant(b)),
            (_, false) => kind.compare(a, b),
            (_, true) => kind.compare(
                &Vec::from_iter(self.significant(a)),
                &Vec::from_iter(self.significant(b)),
            ),
        }
    }
}

impl Kind {
    fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Text | Self::Random => a.cmp(b),
            Self::Version => crate::version::compare(a, b),
            Self::Number => Number::read(a).compare(&Number::read(b)),
            Self::Float => number::compare_floats(a, b),
            Self::Month => number::month(a).cmp(&number::month(b)),
            Self::Size => {
                let (a, b) = (Number::read(a), Number::read(b));
                a.power().cmp(&b.power()).then_with(|| a.compare(&b))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_comparisons() {
        let mut rng = fastrand::Rng::with_seed(1);
        for definition in
            ["1n", "2,2nr", "1f", "1.2b,2.3r", "2", "3,1", "1h", "1g", "1df", "2i", "1Rf"]
        {
            let key = Key::parse(definition).unwrap();
            for _ in 0..5000 {
                let separator = rng.bool().then_some(b'.');
                let mut line = || -> Vec<u8> {
                    (0..rng.usize(..24)).map(|_| b"0019999-. aB\0"[rng.usize(..13)]).collect()
                };
                let (a, b) = (line(), line());
                let (a, b) = (key.find(&a, separator), key.find(&b, separator));
                let by_rank = key.rank(a).cmp(&key.rank(b));
                assert!(
                    by_rank.is_eq() || by_rank == key.compare(a, b),
                    "{definition}: {a:?} {b:?}"
                );
            }
        }
    }
}
