//! From the text of patterns to a tree, and what the parsers of each syntax share.

mod awk;
mod bracket;
mod perl;
mod perl_escape;
mod posix;
mod rust;

use crate::class::Class;
use crate::tree::{Edge, Look, Node, Words};
use crate::{Error, Extent, RegexOptions, Syntax, utf8};

/// How deeply groups and repetitions may nest.
const MOST_NESTED: usize = 200;

/// What is learnt of patterns besides their tree.
#[derive(Debug, Default)]
pub struct Facts {
    pub groups: usize,
    pub names: Vec<(String, usize)>,
    pub warnings: Vec<String>,
}

/// A tree that matches what any of the patterns does. Their groups are numbered in one series.
pub fn parse(patterns: &[&[u8]], options: RegexOptions) -> Result<(Node, Facts), Error> {
    let mut facts = Facts::default();
    let trees = patterns.iter().map(|&pattern| match options.syntax {
        Syntax::Fixed => Ok(fixed(pattern, options)),
        Syntax::Awk => posix::parse(&awk::resolve_escapes(pattern), options, &mut facts),
        Syntax::Basic | Syntax::Extended | Syntax::Emacs => {
            posix::parse(pattern, options, &mut facts)
        }
        Syntax::Perl | Syntax::PerlUnicode => perl::parse(pattern, options, &mut facts),
        Syntax::Rust => rust::parse(pattern, options, &mut facts),
    });
    let tree = Node::alternate(trees.collect::<Result<_, _>>()?);
    let word = |edge| Look::Word { edge, words: Words::of(options) };
    let (before, after) = match options.extent {
        Extent::Any => return Ok((tree, facts)),
        Extent::Word => (word(Edge::NoneBefore), word(Edge::NoneAfter)),
        Extent::Whole => anchors(options),
    };
    Ok((Node::Concat(vec![Node::Look(before), tree, Node::Look(after)]), facts))
}

/// What `^` and `$` mean.
fn anchors(options: RegexOptions) -> (Look, Look) {
    if options.multi_line {
        (Look::LineStart(options.terminator), Look::LineEnd(options.terminator))
    } else {
        (Look::Start, Look::End)
    }
}

fn fixed(pattern: &[u8], options: RegexOptions) -> Node {
    if !options.ignore_case || pattern.is_ascii() {
        return Node::bytes(pattern, options.ignore_case);
    }
    let mut cursor = PatternCursor { rest: pattern, utf8: options.utf8 };
    Node::concat(std::iter::from_fn(|| cursor.unit()).map(|unit| unit.node(true)))
}

fn check_nesting(depth: usize) -> Result<(), Error> {
    if depth > MOST_NESTED {
        return Err(Error::new(format!("regular expression nested over {MOST_NESTED} deep")));
    }
    Ok(())
}

/// A character of a pattern, or a byte beyond ASCII that is not part of one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Char(char),
    Byte(u8),
}

impl Unit {
    fn node(self, fold: bool) -> Node {
        match self {
            Self::Char(c) => Node::character(c, fold),
            Self::Byte(byte) => Node::bytes(&[byte], fold),
        }
    }

    fn code(self) -> u32 {
        match self {
            Self::Char(c) => c.into(),
            Self::Byte(byte) => byte.into(),
        }
    }

    fn add_up_to(self, high: Self, class: &mut Class) {
        match (self, high) {
            (Self::Char(low), Self::Char(high)) => class.add_range(low, high),
            _ => class.add_bytes(self.code() as u8, high.code() as u8),
        }
    }
}

/// The part of a pattern that is still to be read.
#[derive(Clone, Copy)]
struct PatternCursor<'a> {
    rest: &'a [u8],
    utf8: bool,
}

impl<'a> PatternCursor<'a> {
    fn sees(&self, text: &str) -> bool {
        self.rest.starts_with(text.as_bytes())
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn unit(&mut self) -> Option<Unit> {
        let byte = *self.rest.first()?;
        let character = utf8::first(self.rest).filter(|c| self.utf8 || c.is_ascii());
        self.rest = &self.rest[character.map_or(1, char::len_utf8)..];
        Some(character.map_or(Unit::Byte(byte), Unit::Char))
    }

    /// Takes the text before the next `end`, and `end` too.
    fn until(&mut self, end: &[u8]) -> Option<&'a [u8]> {
        let at = self.rest.windows(end.len()).position(|window| window == end)?;
        let text = &self.rest[..at];
        self.rest = &self.rest[at + end.len()..];
        Some(text)
    }

    /// Takes a number of up to `most` digits. One that is too large stops short of `u32::MAX`.
    fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        let mut value = None;
        for _ in 0..most {
            let Some(digit) = self.rest.first().and_then(|&byte| char::from(byte).to_digit(radix))
            else {
                break;
            };
            value = Some(value.unwrap_or(0).min(1 << 24) * radix + digit);
            self.rest = &self.rest[1..];
        }
        value
    }
}
