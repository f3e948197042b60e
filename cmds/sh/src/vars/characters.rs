//! Where the characters of a parameter's long text are, so that a loop over them is not quadratic.

use std::collections::BTreeMap;

use super::{Id, Key, Store};
use crate::text::Encoding;

/// A text up to this long is counted afresh each time.
pub const SHORT: usize = 256;
const STRIDE: usize = 64;

/// The places of the characters of one UTF-8 text.
struct Landmarks {
    count: usize,
    /// The offset of one character in each [`STRIDE`]. There are none if each is one byte.
    offsets: Vec<usize>,
}

impl Landmarks {
    fn new(text: &[u8]) -> Self {
        let count = Encoding::Utf8.count(text);
        let next = |&at: &usize| Some(at + Encoding::Utf8.offset(&text[at..], STRIDE));
        let wanted = if count < text.len() { count / STRIDE + 1 } else { 0 };
        Self { count, offsets: std::iter::successors(Some(0), next).take(wanted).collect() }
    }
}

/// A text that is addressed by character.
pub struct Characters<'a> {
    text: &'a [u8],
    encoding: Encoding,
    landmarks: Option<&'a Landmarks>,
}

impl<'a> Characters<'a> {
    pub fn new(text: &'a [u8], encoding: Encoding) -> Self {
        Self { text, encoding, landmarks: None }
    }

    pub fn count(&self) -> usize {
        self.landmarks.map_or_else(|| self.encoding.count(self.text), |known| known.count)
    }

    /// What is left after the first `count` characters.
    pub fn after(&self, count: usize) -> &'a [u8] {
        let (known, more) = match self.landmarks {
            None => (0, count),
            Some(known) if count >= known.count => return &[],
            Some(known) if known.offsets.is_empty() => (count, 0),
            Some(known) => (known.offsets[count / STRIDE], count % STRIDE),
        };
        let rest = &self.text[known..];
        &rest[self.encoding.offset(rest, more)..]
    }
}

/// The landmarks of some texts, by their addresses. Its owner drops it before any of them changes.
#[derive(Default)]
pub struct LandmarkCache(BTreeMap<usize, Landmarks>);

impl LandmarkCache {
    pub fn characters<'a>(&'a mut self, text: &'a [u8], encoding: Encoding) -> Characters<'a> {
        let landmarks = (encoding == Encoding::Utf8)
            .then(|| &*self.0.entry(text.as_ptr().addr()).or_insert_with(|| Landmarks::new(text)));
        Characters { text, encoding, landmarks }
    }
}

impl Store {
    /// The text of a variable or an element, with its landmarks.
    pub fn characters(&mut self, Id { slot, level }: Id, key: Option<&Key>) -> Characters<'_> {
        let encoding = self.encoding();
        let slot = &mut self.slots[slot];
        let text = slot.variables.get(level).and_then(|variable| variable.element(key));
        slot.landmarks.get_or_insert_default().characters(text.unwrap_or_default(), encoding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn landmarks_lead_where_counting_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 5] = [b"a", b"\xff", b"\xe2\x82", "é".as_bytes(), "😀".as_bytes()];
        for _ in 0..200 {
            let kinds = rng.usize(1..=pieces.len());
            let text: Vec<u8> =
                (0..rng.usize(..200)).flat_map(|_| pieces[rng.usize(..kinds)]).copied().collect();
            let (plain, landmarks) =
                (Characters::new(&text, Encoding::Utf8), Landmarks::new(&text));
            let marked = Characters { landmarks: Some(&landmarks), ..plain };
            assert_eq!(marked.count(), plain.count());
            (0..plain.count() + 2).for_each(|at| assert_eq!(marked.after(at), plain.after(at)));
        }
    }
}
