//! The ways of cutting text into fields.

use std::ops::Range;
use std::rc::Rc;

use super::chars::Encoding;
use super::pattern::Pattern;

pub type Span = Range<usize>;

#[derive(Clone)]
pub enum Splitter {
    Blanks,
    /// At either of two bytes, which may be the same.
    Bytes(u8, u8),
    Characters,
    Separator(Rc<Pattern>),
    /// The fields are the matches, as with `FPAT`.
    Content(Rc<Pattern>),
    /// For each field, how many characters to skip and how many to take.
    Widths(Rc<[(usize, usize)]>),
}

/// The fields found so far in a text, which is split no further than it needs to be.
#[derive(Default)]
pub struct Fields {
    pub spans: Vec<Span>,
    scanned: usize,
    /// Where the field that `scanned` is inside starts.
    open: Option<usize>,
    is_complete: bool,
}

const BLOCK: usize = 64;

/// A bit for each byte of the block at `start` that `wanted` accepts. Past the end is `padding`.
#[inline(always)]
fn mask(text: &[u8], start: usize, padding: u8, wanted: impl Fn(u8) -> bool) -> u64 {
    let mut padded = [padding; BLOCK];
    let block = text[start..].first_chunk().unwrap_or_else(|| {
        padded[..text.len() - start].copy_from_slice(&text[start..]);
        &padded
    });
    // In this shape the comparisons are vectorised; the product gathers one bit of each byte.
    let mut flags = [0; BLOCK];
    flags.iter_mut().zip(block).for_each(|(flag, &byte)| *flag = u8::from(wanted(byte)));
    let gather =
        |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |mask, word| mask << 8 | gather(word))
}

impl Fields {
    #[inline]
    pub fn reset(&mut self) {
        self.spans.clear();
        (self.scanned, self.open, self.is_complete) = (0, None, false);
    }

    /// Splits until there are `wanted` fields or no more.
    #[inline]
    pub fn find(&mut self, wanted: usize, text: &[u8], splitter: &Splitter, encoding: Encoding) {
        if !self.is_complete && self.spans.len() < wanted {
            self.scan(wanted, text, splitter, encoding);
        }
    }

    fn scan(&mut self, wanted: usize, text: &[u8], splitter: &Splitter, encoding: Encoding) {
        match splitter {
            _ if text.is_empty() => {}
            Splitter::Blanks => return self.at_blanks(wanted, text),
            Splitter::Bytes(first, second) => return self.at_bytes(wanted, text, *first, *second),
            Splitter::Characters => self.by_width(text, std::iter::repeat((0, 1)), encoding),
            Splitter::Widths(widths) => self.by_width(text, widths.iter().copied(), encoding),
            Splitter::Separator(regex) => self.at_matches(text, regex),
            Splitter::Content(regex) => {
                self.spans.extend(regex.matches(text));
            }
        }
        self.is_complete = true;
    }

    fn at_blanks(&mut self, wanted: usize, text: &[u8]) {
        let (mut start, mut open) = (self.scanned, self.open);
        while self.spans.len() < wanted && start <= text.len() {
            let inside = !mask(text, start, b' ', |b| (b == b' ') | (b == b'\t') | (b == b'\n'));
            let before = inside << 1 | u64::from(open.is_some());
            let (mut starts, mut ends) = (inside & !before, !inside & before);
            let take = |bits: &mut u64| {
                let at = start + bits.trailing_zeros() as usize;
                *bits &= *bits - 1;
                at
            };
            while ends != 0 {
                self.spans.push(open.take().unwrap_or_else(|| take(&mut starts))..take(&mut ends));
            }
            if starts != 0 {
                open = Some(take(&mut starts));
            }
            start += BLOCK;
        }
        (self.scanned, self.open, self.is_complete) = (start, open, start > text.len());
    }

    fn at_bytes(&mut self, wanted: usize, text: &[u8], first: u8, second: u8) {
        let (mut start, mut open) = (self.scanned, self.open.unwrap_or(0));
        while self.spans.len() < wanted && open <= text.len() {
            let mut ends = mask(text, start, first, |byte| (byte == first) | (byte == second));
            while ends != 0 && open <= text.len() {
                let end = start + ends.trailing_zeros() as usize;
                self.spans.push(open..end);
                (open, ends) = (end + 1, ends & (ends - 1));
            }
            start += BLOCK;
        }
        (self.scanned, self.open, self.is_complete) = (start, Some(open), open > text.len());
    }

    fn at_matches(&mut self, text: &[u8], regex: &Pattern) {
        let mut start = 0;
        for found in regex.matches(text).filter(|found| !found.is_empty()) {
            self.spans.push(start..found.start);
            start = found.end;
        }
        self.spans.push(start..text.len());
    }

    fn by_width(
        &mut self,
        text: &[u8],
        widths: impl Iterator<Item = (usize, usize)>,
        encoding: Encoding,
    ) {
        let mut end = 0;
        for (skip, width) in widths {
            if end == text.len() {
                break;
            }
            let start = end + encoding.skip(&text[end..], skip);
            end = start + encoding.skip(&text[start..], width);
            self.spans.push(start..end);
        }
    }
}

/// Reads `FIELDWIDTHS`.
pub fn parse_widths(text: &[u8]) -> Option<Splitter> {
    let width = |word: &str| {
        let (skip, width) = word.split_once(':').unwrap_or(("0", word));
        Some((skip.parse().ok()?, if width == "*" { usize::MAX } else { width.parse().ok()? }))
    };
    str::from_utf8(text)
        .ok()?
        .split_whitespace()
        .map(width)
        .collect::<Option<_>>()
        .map(Splitter::Widths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_in_steps_gives_the_plain_answer() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let rarity = rng.usize(2..90);
            let text: Vec<u8> =
                (0..rng.usize(1..200)).map(|_| b" \tx"[rng.usize(..rarity).min(2)]).collect();
            let pieces: Vec<_> = text.split(|&byte| byte != b'x').collect();
            let words = pieces.iter().copied().filter(|piece| !piece.is_empty()).collect();
            for (splitter, expected) in
                [(Splitter::Blanks, words), (Splitter::Bytes(b' ', b'\t'), pieces)]
            {
                let mut fields = Fields::default();
                for wanted in [1, 7, usize::MAX] {
                    fields.find(wanted, &text, &splitter, Encoding::Bytes);
                }
                let found: Vec<_> = fields.spans.into_iter().map(|span| &text[span]).collect();
                assert_eq!(found, expected);
            }
        }
    }
}
