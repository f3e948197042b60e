//! Finding a run of lines in a file, as exactly as it can be found.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::BuildHasher;

use bstr::ByteSlice;

/// What may differ between a line of the patch and one of the file.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Leniency {
    Nothing,
    TrailingSpace,
    Indentation,
    /// Typographic dashes, quotes and spaces, which models tend to write in ASCII.
    Punctuation,
}

impl Leniency {
    const ALL: [Self; 4] =
        [Self::Nothing, Self::TrailingSpace, Self::Indentation, Self::Punctuation];

    fn reduce(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Nothing => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => {
                let (line, mut plain) = (line.trim(), Vec::new());
                for (start, end, character) in line.char_indices() {
                    plain.extend_from_slice(match character {
                        '\u{2010}'..='\u{2015}' | '\u{2212}' => b"-",
                        '\u{2018}'..='\u{201b}' => b"'",
                        '\u{201c}'..='\u{201f}' => b"\"",
                        _ if character.is_whitespace() && !character.is_ascii() => b" ",
                        _ => &line[start..end],
                    });
                }
                plain.into()
            }
            Self::Indentation | Self::Punctuation => line.trim().into(),
        }
    }
}

/// A file's lines, indexed so that a search that fails does not read them all.
pub struct Lines<'a> {
    /// Without their endings.
    lines: Vec<&'a [u8]>,
    /// For each leniency, the hash and the number of every line, sorted.
    indexes: [OnceCell<Vec<(u64, usize)>>; 4],
}

fn hash(line: &[u8]) -> u64 {
    foldhash::fast::FixedState::default().hash_one(line)
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { lines: text.lines().collect(), indexes: Default::default() }
    }

    /// The first line from `from` on where `wanted` stands, unless that is empty.
    pub fn find(&self, wanted: &[&[u8]], from: usize, leniency: Leniency) -> Option<usize> {
        let index = self.indexes[leniency as usize].get_or_init(|| {
            let hashes = self.lines.iter().map(|line| hash(&leniency.reduce(line)));
            let mut index: Vec<_> = hashes.zip(0..).collect();
            index.sort_unstable();
            index
        });
        let wanted: Vec<_> = wanted.iter().map(|line| leniency.reduce(line)).collect();
        let places = wanted.iter().enumerate().map(|(offset, line)| {
            let hash = hash(line);
            let [start, end] = [from + offset, usize::MAX]
                .map(|number| index.partition_point(|&entry| entry < (hash, number)));
            (offset, &index[start..end])
        });
        let (offset, rarest) = places.min_by_key(|(_, places)| places.len())?;
        // Among repeated lines, the line that failed at one place is likely to fail at the next.
        let mut suspect = 0;
        rarest.iter().map(|&(_, number)| number - offset).find(|&at| {
            let differs = |&offset: &usize| {
                self.lines.get(at + offset).is_none_or(|it| leniency.reduce(it) != wanted[offset])
            };
            let failure = [suspect].into_iter().chain(0..wanted.len()).find(differs);
            failure.inspect(|&offset| suspect = offset).is_none()
        })
    }

    /// The first of the matches that need the least leniency.
    pub fn find_closest(&self, wanted: &[&[u8]], from: usize) -> Option<(usize, Leniency)> {
        Leniency::ALL.into_iter().find_map(|how| Some((self.find(wanted, from, how)?, how)))
    }

    /// The first line from `from` on that starts with `anchor`, where no line of the file is all of it.
    pub fn find_start(&self, anchor: &[u8], from: usize) -> Option<usize> {
        if self.find(&[anchor], 0, Leniency::Punctuation).is_some() {
            return None;
        }
        let anchor = anchor.trim();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let begins = |line: &&[u8]| {
            line.trim().strip_prefix(anchor).is_some_and(|rest| {
                !(anchor.last().is_some_and(is_word) && rest.first().is_some_and(is_word))
            })
        };
        Some(from + self.lines[from..].iter().position(begins)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_match_is_that_of_a_plain_scan() {
        const LINES: [&[u8]; 5] = [b"a", b"a ", b" a", b"b", b""];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3_000 {
            let [file, wanted] = [0..30, 1..4].map(|length| {
                Vec::from_iter((0..rng.usize(length)).map(|_| LINES[rng.usize(..LINES.len())]))
            });
            let (from, how) = (rng.usize(..=file.len()), Leniency::ALL[rng.usize(..4)]);
            let fits = |window: &[&[u8]]| {
                window.iter().zip(&wanted).all(|(a, b)| how.reduce(a) == how.reduce(b))
            };
            let expected = file[from..].windows(wanted.len()).position(fits).map(|at| from + at);
            let lines = Lines { lines: file, indexes: Default::default() };
            assert_eq!(lines.find(&wanted, from, how), expected);
        }
    }
}
