//! Regular expressions, and a cache of those that are given as strings.

use std::rc::Rc;

use agentbox_regex::{Captures, Regex, RegexOptions, Syntax};
use foldhash::HashMap;

use super::chars::{Encoding, Reading};
use super::split::Span;
use crate::cli::Dialect;

/// awk has no back-references or look-arounds, which are all that can make a search fail.
pub struct Pattern {
    source: Box<[u8]>,
    regex: Regex,
    encoding: Encoding,
}

/// `source` without its continuations, and without the backslashes that mean nothing in `dialect`.
fn plain(mut source: &[u8], dialect: Dialect) -> Vec<u8> {
    let mut text = Vec::with_capacity(source.len());
    while !source.is_empty() {
        let (kept, length) = match source {
            [b'\\', b'\n', ..] => (0..0, 2),
            [b'\\', next, ..] if dialect != Dialect::Gnu && b"wWsSyB<>`'".contains(next) => {
                (1..2, 2)
            }
            [b'\\', _, ..] => (0..2, 2),
            _ => (0..1, 1),
        };
        text.extend_from_slice(&source[kept]);
        source = &source[length..];
    }
    text
}

impl Pattern {
    pub fn new(
        source: &[u8],
        Reading { encoding, dialect, ignore_case }: Reading,
    ) -> Result<Self, String> {
        let options = RegexOptions::new(Syntax::Awk)
            .utf8(encoding == Encoding::Utf8)
            .ignore_case(ignore_case);
        match Regex::new(&plain(source, dialect), options) {
            Ok(regex) => Ok(Self { source: source.into(), regex, encoding }),
            Err(error) => {
                Err(format!("invalid regexp: {error}: /{}/", String::from_utf8_lossy(source)))
            }
        }
    }

    pub fn source(&self) -> &[u8] {
        &self.source
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.regex.is_match(text).unwrap_or(false)
    }

    #[inline]
    pub fn find_at(&self, text: &[u8], start: usize) -> Option<Span> {
        self.regex.find_at(text, start).ok()?
    }

    /// Every match. An empty one directly after another does not count.
    pub fn matches(&self, text: &[u8]) -> impl Iterator<Item = Span> {
        let (mut start, mut last_end) = (0, None);
        std::iter::from_fn(move || {
            loop {
                let found = self.find_at(text, start)?;
                start = found.end;
                if found.is_empty() {
                    start += self.encoding.skip(&text[start..], 1).max(1);
                }
                if last_end.replace(found.end) != Some(found.end) {
                    return Some(found);
                }
            }
        })
    }

    /// The match at `start` and its groups.
    pub fn groups(&self, text: &[u8], start: usize) -> Vec<Option<Span>> {
        let mut captures = Captures::default();
        let _ = self.regex.captures_at(text, start, &mut captures);
        (0..=self.regex.group_count()).map(|group| captures.get(group)).collect()
    }
}

/// A program can make patterns without end, so the cache starts afresh at this size.
const MAX_CACHED: usize = 2000;

/// Indexed by whether case is ignored.
#[derive(Default)]
pub struct Patterns([HashMap<Box<[u8]>, Rc<Pattern>>; 2]);

impl Patterns {
    pub fn get(&mut self, source: &[u8], reading: Reading) -> Result<Rc<Pattern>, String> {
        let cache = &mut self.0[usize::from(reading.ignore_case)];
        if let Some(pattern) = cache.get(source) {
            return Ok(pattern.clone());
        }
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        let pattern = Rc::new(Pattern::new(source, reading)?);
        cache.insert(source.into(), pattern.clone());
        Ok(pattern)
    }
}
