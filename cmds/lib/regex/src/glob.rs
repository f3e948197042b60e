//! Shell patterns, matched as `fnmatch` matches them, in polynomial time.
//!
//! ```
//! use agentbox_regex::glob::{GlobOptions, Pattern};
//!
//! assert!(Pattern::new(b"*.[ch]", GlobOptions::default()).matches(b"src/main.c"));
//! ```

mod bracket;
mod groups;
mod parse;
#[cfg(test)]
mod tests;

use bracket::Bracket;

/// How a pattern is read and matched. The default is `fnmatch` with no flags, on UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GlobOptions {
    /// Letters match in either case.
    pub ignore_case: bool,
    /// `?(..)`, `*(..)`, `+(..)`, `@(..)` and `!(..)` are groups.
    pub extended: bool,
    /// Only a `/` in the pattern matches a `/`.
    pub pathname: bool,
    /// Only a `.` in the pattern matches a leading `.`; with `pathname`, also one after a `/`.
    pub period: bool,
    /// Each byte is a character. Otherwise only a byte that is not part of valid UTF-8 is.
    pub bytes: bool,
    /// A backslash is an ordinary character.
    pub no_escape: bool,
    /// The pattern also matches a text that goes on with a `/` after the match.
    pub leading_dir: bool,
}

/// A compiled pattern. Every string is one: what is malformed stands for itself.
#[derive(Clone, Debug)]
pub struct Pattern {
    tokens: Vec<GlobToken>,
    options: GlobOptions,
    has_groups: bool,
}

/// Which of several matches is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobExtent {
    /// The one with the fewest characters.
    Shortest,
    /// The one with the most.
    Longest,
}

#[derive(Clone, Debug)]
enum GlobToken {
    Literal(GlobUnit),
    Any,
    Star,
    Bracket(Box<Bracket>),
    Group(Box<groups::Group>),
}

/// A character's code point, or `RAW` plus a byte that is no character.
type GlobUnit = u32;
const RAW: GlobUnit = 0x11_0000;

/// The first character of a text that is not empty, and its length.
#[inline]
fn decode(text: &[u8], bytes: bool) -> (GlobUnit, usize) {
    match text[0] {
        byte @ ..0x80 => (byte.into(), 1),
        byte if bytes => (RAW + GlobUnit::from(byte), 1),
        byte => match bstr::decode_utf8(text) {
            (Some(character), length) => (character.into(), length),
            (None, _) => (RAW + GlobUnit::from(byte), 1),
        },
    }
}

fn lower(unit: GlobUnit) -> GlobUnit {
    char::from_u32(unit).and_then(|c| c.to_lowercase().next()).map_or(unit, GlobUnit::from)
}

impl Pattern {
    /// Compiles `pattern`.
    pub fn new(pattern: &[u8], options: GlobOptions) -> Self {
        let tokens = parse::tokens(pattern, options, 0);
        let has_groups = tokens.iter().any(|token| matches!(token, GlobToken::Group(_)));
        Self { tokens, options, has_groups }
    }

    /// Whether it has no wildcard, and so matches one text only, case apart.
    pub fn is_literal(&self) -> bool {
        self.tokens.iter().all(|token| matches!(token, GlobToken::Literal(_)))
    }

    /// Whether it matches the whole of `text`.
    pub fn matches(&self, text: &[u8]) -> bool {
        let is_end = |end| end == text.len() || (self.options.leading_dir && text[end] == b'/');
        if self.has_groups {
            return groups::ends(self, text).into_iter().any(is_end);
        }
        let mut found = false;
        self.each_end(text, GlobExtent::Longest, |end| {
            found = is_end(end);
            found
        });
        found
    }

    /// The length of a start of `text` that it matches.
    pub fn prefix(&self, text: &[u8], extent: GlobExtent) -> Option<usize> {
        if self.has_groups {
            let ends = groups::ends(self, text);
            return if extent == GlobExtent::Shortest { ends.first() } else { ends.last() }
                .copied();
        }
        let mut found = None;
        self.each_end(text, extent, |end| {
            found = Some(end);
            extent == GlobExtent::Shortest
        });
        found
    }

    /// Where an end of `text` that it matches starts.
    pub fn suffix(&self, text: &[u8], extent: GlobExtent) -> Option<usize> {
        let fits =
            |&start: &usize| self.starts_character(text, start) && self.matches(&text[start..]);
        let may_fit = !self.has_groups
            || self.options.leading_dir
            || groups::ends_from_anywhere(self, text).last() == Some(&text.len());
        let longest = may_fit.then(|| self.starts(text).find(fits))??;
        match extent {
            GlobExtent::Shortest => (longest..=text.len()).rev().find(fits),
            GlobExtent::Longest => Some(longest),
        }
    }

    /// The leftmost part of `text` that it matches, as long as can be.
    pub fn find(&self, text: &[u8]) -> Option<std::ops::Range<usize>> {
        if self.has_groups {
            return groups::find(self, text);
        }
        self.starts(text).find_map(|start| {
            Some(start..start + self.prefix(&text[start..], GlobExtent::Longest)?)
        })
    }

    /// The places where the leftmost match may start. Once what comes before the first star has
    /// matched, the star reaches all that a later start could, so that place is the only one.
    fn starts(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let star = self
            .tokens
            .iter()
            .position(|token| matches!(token, GlobToken::Star | GlobToken::Group(_)));
        let star = star.filter(|&at| {
            matches!(self.tokens[at], GlobToken::Star)
                && !(self.options.pathname || self.options.period)
        });
        let head = &self.tokens[..star.unwrap_or(0)];
        (0..=text.len())
            .filter(move |&start| self.starts_character(text, start))
            .filter(move |&start| {
                head.iter().try_fold(start, |at, token| self.step(token, text, at)).is_some()
            })
            .take(if star.is_some() { 1 } else { usize::MAX })
    }

    fn starts_character(&self, text: &[u8], at: usize) -> bool {
        self.options.bytes
            || text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80)
            || (1..=at.min(3)).all(|back| decode(&text[at - back..], false).1 <= back)
    }

    /// Gives `stop` the ends of matches, in rising order, until it returns true. With no groups,
    /// only the latest star ever needs to take more.
    fn each_end(&self, text: &[u8], extent: GlobExtent, mut stop: impl FnMut(usize) -> bool) {
        let (mut next, mut at) = (0, 0);
        let mut star = None;
        loop {
            let advanced = match self.tokens.get(next) {
                None if stop(at) => return,
                None => None,
                Some(GlobToken::Star) if self.is_hidden(text, at) => None,
                Some(GlobToken::Star) => {
                    let is_last = next + 1 == self.tokens.len();
                    if is_last && extent == GlobExtent::Longest && !self.options.pathname {
                        at = text.len();
                    }
                    star = Some((next + 1, at));
                    Some(at)
                }
                Some(token) => self.step(token, text, at),
            };
            if let Some(end) = advanced {
                (next, at) = (next + 1, end);
                continue;
            }
            let Some((after, from)) = star else { return };
            let Some(end) = self.step(&GlobToken::Any, text, from) else { return };
            star = Some((after, end));
            (next, at) = (after, end);
        }
    }

    /// Where `token`, which matches one character, ends if it matches at `at`.
    #[inline]
    fn step(&self, token: &GlobToken, text: &[u8], at: usize) -> Option<usize> {
        let byte = *text.get(at)?;
        let (unit, length) = decode(&text[at..], self.options.bytes);
        let fits = match token {
            GlobToken::Literal(wanted) => {
                *wanted == unit || (self.options.ignore_case && *wanted == lower(unit))
            }
            _ if (self.options.pathname && byte == b'/') || self.is_hidden(text, at) => false,
            GlobToken::Bracket(bracket) => bracket.contains(unit, self.options.ignore_case),
            _ => true,
        };
        fits.then_some(at + length)
    }

    /// Whether there is a period at `at` that no wildcard may match.
    #[inline]
    fn is_hidden(&self, text: &[u8], at: usize) -> bool {
        self.options.period
            && text.get(at) == Some(&b'.')
            && (at == 0 || (self.options.pathname && text[at - 1] == b'/'))
    }
}
