//! The syntax of the `regex` crate, read by that crate's own parser.

use regex_syntax::hir::{self, Hir, HirKind};

use super::{Facts, MOST_NESTED};
use crate::class::Class;
use crate::tree::{Edge, Look, Node, UNBOUNDED, Words};
use crate::{Error, RegexOptions};

pub fn parse(pattern: &[u8], options: RegexOptions, facts: &mut Facts) -> Result<Node, Error> {
    let pattern = str::from_utf8(pattern).map_err(|_| {
        Error::new(r"the pattern is not UTF-8; write other bytes as escapes, like (?-u:\xE9)")
    })?;
    let hir = regex_syntax::ParserBuilder::new()
        .utf8(false)
        .unicode(options.utf8)
        .case_insensitive(options.ignore_case)
        .multi_line(options.multi_line)
        .line_terminator(options.terminator)
        .nest_limit(MOST_NESTED as u32)
        .build()
        .parse(pattern)
        .map_err(|error| Error::new(error.to_string()))?;
    let base = facts.groups;
    Ok(Converter { facts, base, terminator: options.terminator }.node(&hir))
}

/// Adds the members of a class that is written in this syntax, such as `\p{Greek}`.
pub fn add_class(pattern: &str, class: &mut Class) -> Option<()> {
    match regex_syntax::parse(pattern).ok()?.kind() {
        HirKind::Class(members) => add_members(members, class),
        HirKind::Literal(text) => {
            crate::utf8::first(&text.0).map(|only| class.add_range(only, only))?
        }
        _ => return None,
    }
    Some(())
}

fn add_members(members: &hir::Class, class: &mut Class) {
    match members {
        hir::Class::Unicode(ranges) => {
            ranges.iter().for_each(|range| class.add_range(range.start(), range.end()));
        }
        hir::Class::Bytes(ranges) => {
            ranges.iter().for_each(|range| class.add_bytes(range.start(), range.end()));
        }
    }
}

struct Converter<'a> {
    facts: &'a mut Facts,
    base: usize,
    terminator: u8,
}

impl Converter<'_> {
    fn node(&mut self, hir: &Hir) -> Node {
        match hir.kind() {
            HirKind::Empty => Node::EMPTY,
            HirKind::Literal(text) => Node::bytes(&text.0, false),
            HirKind::Class(members) => {
                let mut class = Class::default();
                add_members(members, &mut class);
                Node::class(class)
            }
            HirKind::Look(look) => self.look(*look),
            HirKind::Repetition(hir::Repetition { min, max, greedy, sub }) => {
                self.node(sub).repeat(*min, max.unwrap_or(UNBOUNDED), *greedy)
            }
            HirKind::Capture(hir::Capture { index, name, sub }) => {
                let index = self.base + *index as usize;
                self.facts.groups = self.facts.groups.max(index);
                self.facts.names.extend(name.as_ref().map(|name| (name.to_string(), index)));
                Node::Group(index, Box::new(self.node(sub)))
            }
            HirKind::Concat(parts) => Node::concat(parts.iter().map(|part| self.node(part))),
            HirKind::Alternation(parts) => {
                Node::alternate(parts.iter().map(|part| self.node(part)).collect())
            }
        }
    }

    fn look(&self, look: hir::Look) -> Node {
        use hir::Look as L;
        let unicode = hir::LookSet::singleton(look).contains_word_unicode();
        let words = if unicode { Words::Unicode } else { Words::Ascii };
        let word = |edge| Look::Word { edge, words };
        let either = |make: fn(u8) -> Look| {
            Node::Alternate(vec![Node::Look(make(b'\n')), Node::Look(make(b'\r'))])
        };
        Node::Look(match look {
            L::Start => Look::Start,
            L::End => Look::End,
            L::StartLF => Look::LineStart(self.terminator),
            L::EndLF => Look::LineEnd(self.terminator),
            L::StartCRLF => return either(Look::LineStart),
            L::EndCRLF => return either(Look::LineEnd),
            L::WordAscii | L::WordUnicode => word(Edge::Either),
            L::WordAsciiNegate | L::WordUnicodeNegate => word(Edge::Neither),
            L::WordStartAscii | L::WordStartUnicode => word(Edge::Start),
            L::WordEndAscii | L::WordEndUnicode => word(Edge::End),
            L::WordStartHalfAscii | L::WordStartHalfUnicode => word(Edge::NoneBefore),
            L::WordEndHalfAscii | L::WordEndHalfUnicode => word(Edge::NoneAfter),
        })
    }
}
