//! A key of `sort`: which part of a line it is, and how two such parts compare.

use std::cmp::Ordering;

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Text,
    Number,
    /// A number with a unit such as `K`.
    Size,
    Version,
}

/// The letters that may follow a position, or be options for every key that has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Modifiers {
    kind: Kind,
    folds_case: bool,
    pub reverse: bool,
    /// Whether blanks are skipped at the start position, and at the end one.
    skips_blanks: [bool; 2],
    is_contradictory: bool,
}

impl Modifiers {
    /// `None` for a letter that is not implemented here.
    pub fn add(&mut self, letter: u8, positions: std::ops::Range<usize>) -> Option<()> {
        let mut choose = |kind| {
            self.is_contradictory |= ![Kind::Text, kind].contains(&self.kind);
            self.kind = kind;
        };
        match letter {
            b'n' => choose(Kind::Number),
            b'h' => choose(Kind::Size),
            b'V' => choose(Kind::Version),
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

pub struct Key {
    start: Position,
    /// With no bytes, the end of the field.
    end: Option<Position>,
    modifiers: Modifiers,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn skip(line: &[u8], at: usize, skipped: impl Fn(&u8) -> bool) -> usize {
    at + line[at..].iter().take_while(|byte| skipped(byte)).count()
}

impl Key {
    /// `None` for a definition that is wrong, or is not implemented here.
    pub fn parse(text: &str) -> Option<Self> {
        let mut modifiers = Modifiers::default();
        let mut position = |text: &str, which: usize, usual: usize| {
            let (numbers, letters) =
                text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            letters.bytes().try_for_each(|letter| modifiers.add(letter, which..which + 1))?;
            let (field, byte) = match numbers.split_once('.') {
                Some((field, byte)) => (field, byte.parse().ok()?),
                None => (numbers, usual),
            };
            Some((field.parse::<usize>().ok()?.checked_sub(1)?, byte.checked_sub(usual)?))
        };
        let (start, end) = match text.split_once(',') {
            Some((start, end)) => (position(start, 0, 1)?, Some(position(end, 1, 0)?)),
            None => (position(text, 0, 1)?, None),
        };
        Some(Self { start, end, modifiers })
    }

    /// Takes the options' modifiers if it has none of its own. False if they cannot be combined.
    pub fn inherit(&mut self, options: Modifiers) -> bool {
        if self.modifiers == Modifiers::default() {
            self.modifiers = options;
        }
        let Modifiers { kind, folds_case, is_contradictory, .. } = self.modifiers;
        !is_contradictory && (kind == Kind::Text || !folds_case)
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

    /// A summary of a part. Where two summaries differ, they compare as their parts do.
    pub fn rank(&self, part: &[u8]) -> u64 {
        let rank = match self.modifiers.kind {
            Kind::Text => {
                let mut start = [0; 8];
                start.iter_mut().zip(part).for_each(|(slot, byte)| *slot = self.fold(byte));
                u64::from_be_bytes(start)
            }
            Kind::Number => {
                let Number { sign, whole, .. } = Number::read(part);
                let add = |sum: i64, digit: &u8| {
                    sum.saturating_mul(10).saturating_add((digit - b'0').into())
                };
                (whole.iter().fold(0, add) * i64::from(sign)) as u64 ^ (1 << 63)
            }
            Kind::Size | Kind::Version => 0,
        };
        if self.modifiers.reverse { !rank } else { rank }
    }

    fn fold(&self, byte: &u8) -> u8 {
        if self.modifiers.folds_case { byte.to_ascii_uppercase() } else { *byte }
    }

    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let (a, b) = if self.modifiers.reverse { (b, a) } else { (a, b) };
        match self.modifiers.kind {
            Kind::Text if self.modifiers.folds_case => {
                a.iter().map(|byte| self.fold(byte)).cmp(b.iter().map(|byte| self.fold(byte)))
            }
            Kind::Text => a.cmp(b),
            Kind::Version => uucore::version_cmp::version_cmp(a, b),
            Kind::Number => Number::read(a).compare(&Number::read(b)),
            Kind::Size => {
                let (a, b) = (Number::read(a), Number::read(b));
                a.power().cmp(&b.power()).then_with(|| a.compare(&b))
            }
        }
    }
}

/// The decimal number that a text starts with, of any length. No number is zero.
struct Number<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    unit: Option<&'a u8>,
}

impl<'a> Number<'a> {
    fn read(text: &'a [u8]) -> Self {
        let at = skip(text, 0, is_blank);
        let is_negative = text.get(at) == Some(&b'-');
        let start = skip(text, at + usize::from(is_negative), |&byte| byte == b'0');
        let point = skip(text, start, u8::is_ascii_digit);
        let after = point + usize::from(text.get(point) == Some(&b'.'));
        let end = skip(text, after, u8::is_ascii_digit);
        let zeros = text[after..end].iter().rev().take_while(|&&byte| byte == b'0').count();
        let (whole, fraction) = (&text[start..point], &text[after..end - zeros]);
        let size = i8::from(!whole.is_empty() || !fraction.is_empty());
        Self { sign: if is_negative { -size } else { size }, whole, fraction, unit: text.get(end) }
    }

    fn power(&self) -> i8 {
        let unit = self.unit.map(|&unit| if unit == b'k' { b'K' } else { unit });
        unit.and_then(|unit| memchr::memchr(unit, b"KMGTPEZY")).map_or(0, |at| at as i8 + 1)
            * self.sign
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = |number: &Self| (number.whole.len(), number.whole, number.fraction);
        let by_size = size(self).cmp(&size(other));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_comparisons() {
        let mut rng = fastrand::Rng::with_seed(1);
        for definition in ["1n", "2,2nr", "1f", "1.2b,2.3r", "2", "3,1", "1h"] {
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
