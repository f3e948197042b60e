//! A DFA that accepts all that a pattern does, and perhaps more, to find the places worth trying.
//!
//! Leaving out what is costly (large Unicode classes) or impossible (back-references) keeps it
//! quick to build and lets it serve every pattern.

use regex_automata::meta;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{self, Hir};

use crate::RegexOptions;
use crate::class::{ByteSet, Class};
use crate::tree::{Edge, Look, Node, UNBOUNDED};

/// Counts above this are loosened, since each unit is a copy in the automaton.
const MOST_COUNTED: u32 = 128;

/// When the filter's word is final. Ordered from most to least often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    Always,
    OnAscii,
    Never,
}

#[derive(Debug)]
pub struct Prefilter {
    pub automaton: meta::Regex,
    trust: Trust,
}

impl Prefilter {
    /// With a terminator it searches many lines at once, and no match crosses the end of one.
    /// There is none for a pattern that is too large.
    pub fn new(tree: &Node, options: RegexOptions, terminator: Option<u8>) -> Option<Self> {
        let mut lowering = Lowering { options, terminator, trust: Trust::Always };
        // Which branch is preferred makes no difference to where a match starts.
        let mut tree = tree.clone();
        tree.share_prefixes();
        let hir = lowering.node(&tree);
        let config = meta::Config::new()
            .utf8_empty(false)
            .which_captures(WhichCaptures::Implicit)
            .line_terminator(terminator.unwrap_or(b'\n'))
            .onepass(false)
            .dfa(false)
            .nfa_size_limit(Some(256 << 20))
            .hybrid_cache_capacity(64 << 20);
        let automaton = meta::Builder::new().configure(config).build_from_hir(&hir).ok()?;
        Some(Self { automaton, trust: lowering.trust })
    }

    /// Whether a match of the filter within `text` is surely a match of the pattern.
    #[inline]
    pub fn is_exact_on(&self, text: &[u8]) -> bool {
        self.trust == Trust::Always || (self.trust == Trust::OnAscii && text.is_ascii())
    }
}

struct Lowering {
    options: RegexOptions,
    terminator: Option<u8>,
    trust: Trust,
}

impl Lowering {
    fn loosened(&mut self, trust: Trust, hir: Hir) -> Hir {
        self.trust = self.trust.max(trust);
        hir
    }

    fn node(&mut self, node: &Node) -> Hir {
        match node {
            Node::Literal { bytes, .. }
                if self.terminator.is_some_and(|end| bytes.contains(&end)) =>
            {
                Hir::fail()
            }
            Node::Literal { bytes, fold: false } => Hir::literal(bytes.as_slice()),
            Node::Literal { bytes, fold: true } => {
                let cases = |&byte: &u8| match Class::of_three_cases(byte, self.options) {
                    Some(class) => self.class(&class),
                    None => byte_class([byte, byte.to_ascii_uppercase()].map(|byte| (byte, byte))),
                };
                Hir::concat(bytes.iter().map(cases).collect())
            }
            Node::Class(class) => self.class(class),
            Node::Look(look) => self.look(*look),
            Node::Group(_, node) => self.node(node),
            Node::Concat(nodes) => Hir::concat(nodes.iter().map(|node| self.node(node)).collect()),
            Node::Alternate(nodes) => {
                Hir::alternation(nodes.iter().map(|node| self.node(node)).collect())
            }
            &Node::Repeat { ref node, min, max, greedy } => {
                let sub = self.node(node);
                if min > MOST_COUNTED || (max > MOST_COUNTED && max != UNBOUNDED) {
                    self.loosened(Trust::Never, repeat(sub, min.min(MOST_COUNTED), None, greedy))
                } else {
                    repeat(sub, min, Some(max).filter(|&max| max != UNBOUNDED), greedy)
                }
            }
            Node::Atomic(node) => {
                let inner = self.node(node);
                self.loosened(Trust::Never, inner)
            }
            Node::Backref { .. } | Node::Call(_) => {
                self.loosened(Trust::Never, repeat(self.bytes(ByteSet::ALL), 0, None, false))
            }
            Node::Around { .. } | Node::Back(_) | Node::Origin | Node::Skip | Node::IsSet(_) => {
                self.loosened(Trust::Never, Hir::empty())
            }
            Node::Keep => Hir::empty(),
        }
    }

    fn bytes(&self, mut set: ByteSet) -> Hir {
        if let Some(terminator) = self.terminator {
            set.remove(terminator);
        }
        byte_class((0..=255).filter(|&byte| set.has(byte)).map(|byte| (byte, byte)))
    }

    fn class(&mut self, class: &Class) -> Hir {
        let narrow = self.bytes(class.bytes);
        let wide = match class.few_ranges() {
            Some([]) => return narrow,
            Some(ranges) => Hir::class(hir::Class::Unicode(hir::ClassUnicode::new(
                ranges.iter().map(|&(low, high)| hir::ClassUnicodeRange::new(low, high)),
            ))),
            None => {
                let tail = repeat(byte_class([(0x80, 0xbf)]), 1, None, true);
                self.loosened(Trust::OnAscii, Hir::concat(vec![byte_class([(0xc2, 0xf4)]), tail]))
            }
        };
        if class.bytes == ByteSet::default() { wide } else { Hir::alternation(vec![narrow, wide]) }
    }

    fn look(&mut self, look: Look) -> Hir {
        use hir::Look as L;
        let line_end = self.terminator.unwrap_or(b'\n');
        let no_word_before = || Hir::look(L::WordStartHalfAscii);
        let no_word_after = || Hir::look(L::WordEndHalfAscii);
        match look {
            Look::Start if self.terminator.is_none() => Hir::look(L::Start),
            Look::End if self.terminator.is_none() => Hir::look(L::End),
            Look::Start => Hir::look(L::StartLF),
            Look::End => Hir::look(L::EndLF),
            Look::LineStart(byte) if byte == line_end => Hir::look(L::StartLF),
            Look::LineEnd(byte) if byte == line_end => Hir::look(L::EndLF),
            Look::Word { edge: Edge::NoneBefore, .. } => {
                self.loosened(Trust::OnAscii, no_word_before())
            }
            Look::Word { edge: Edge::NoneAfter, .. } => {
                self.loosened(Trust::OnAscii, no_word_after())
            }
            Look::Word { edge: Edge::Start, .. } => self.loosened(Trust::Never, no_word_before()),
            Look::Word { edge: Edge::End, .. } => self.loosened(Trust::Never, no_word_after()),
            Look::Word { edge: Edge::Either, .. } => self
                .loosened(Trust::Never, Hir::alternation(vec![no_word_before(), no_word_after()])),
            _ => self.loosened(Trust::Never, Hir::empty()),
        }
    }
}

fn byte_class(ranges: impl IntoIterator<Item = (u8, u8)>) -> Hir {
    let ranges = ranges.into_iter().map(|(low, high)| hir::ClassBytesRange::new(low, high));
    Hir::class(hir::Class::Bytes(hir::ClassBytes::new(ranges)))
}

fn repeat(sub: Hir, min: u32, max: Option<u32>, greedy: bool) -> Hir {
    Hir::repetition(hir::Repetition { min, max, greedy, sub: Box::new(sub) })
}
