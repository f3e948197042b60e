//! The parsed form of a pattern, whatever its syntax.

use crate::class::{Class, Named};
use crate::{RegexOptions, Syntax, utf8};

/// The upper count of a repetition that has none.
pub const UNBOUNDED: u32 = u32::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// With `fold`, the bytes are in lower case and ASCII letters match in either.
    Literal {
        bytes: Vec<u8>,
        fold: bool,
    },
    Class(Box<Class>),
    Look(Look),
    Group(usize, Box<Node>),
    Concat(Vec<Node>),
    Alternate(Vec<Node>),
    Repeat {
        node: Box<Node>,
        min: u32,
        max: u32,
        greedy: bool,
    },
    Backref {
        group: usize,
        fold: bool,
    },
    /// A look-ahead. A look-behind is one whose branches start with [`Node::Back`].
    Around {
        node: Box<Node>,
        negated: bool,
    },
    /// Moves back by so many characters.
    Back(usize),
    Atomic(Box<Node>),
    /// `\K`: the match is reported as starting here.
    Keep,
    /// `\G`: the place where the search began.
    Origin,
    /// `(*SKIP)`: if what follows fails, the next match starts here at the earliest.
    Skip,
    /// Whether a group has taken part in the match.
    IsSet(usize),
    /// Matches what a group's pattern does. Group 0 is the whole pattern.
    Call(usize),
}

/// A condition on a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Look {
    Start,
    End,
    /// The end, or before a final newline.
    LastLineEnd,
    LineStart(u8),
    LineEnd(u8),
    Word {
        edge: Edge,
        words: Words,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    Either,
    Neither,
    Start,
    End,
    NoneBefore,
    NoneAfter,
}

impl Look {
    #[inline]
    pub fn holds(self, text: &[u8], at: usize) -> bool {
        match self {
            Self::Start => at == 0,
            Self::End => at == text.len(),
            Self::LastLineEnd => matches!(text[at..], [] | [b'\n']),
            Self::LineStart(terminator) => at == 0 || text[at - 1] == terminator,
            Self::LineEnd(terminator) => text.get(at).is_none_or(|&byte| byte == terminator),
            Self::Word { edge, words } => {
                let (head, tail) = text.split_at(at);
                let before = words.has(head.last(), || utf8::last(head));
                let after = words.has(tail.first(), || utf8::first(tail));
                match edge {
                    Edge::Either => before != after,
                    Edge::Neither => before == after,
                    Edge::Start => !before && after,
                    Edge::End => before && !after,
                    Edge::NoneBefore => !before,
                    Edge::NoneAfter => !after,
                }
            }
        }
    }
}

/// Which characters beyond ASCII words are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Words {
    Ascii,
    /// Letters and digits.
    Alphanumeric,
    /// Those, and the marks that combine with them.
    Unicode,
}

impl Words {
    pub fn of(options: RegexOptions) -> Self {
        match options.syntax {
            _ if !options.utf8 => Self::Ascii,
            Syntax::Perl => Self::Ascii,
            Syntax::Rust => Self::Unicode,
            _ => Self::Alphanumeric,
        }
    }

    /// `byte` is part of the character that `decode` gives.
    #[inline]
    fn has(self, byte: Option<&u8>, decode: impl Fn() -> Option<char>) -> bool {
        match (byte, self) {
            (Some(0x80..), Self::Alphanumeric) => decode().is_some_and(|c| Named::Word.has(c)),
            (Some(0x80..), Self::Unicode) => decode().is_some_and(regex_syntax::is_word_character),
            (Some(byte), _) => byte.is_ascii_alphanumeric() || *byte == b'_',
            (None, _) => false,
        }
    }
}

impl Node {
    pub const EMPTY: Self = Self::Literal { bytes: Vec::new(), fold: false };

    pub fn class(class: Class) -> Self {
        Self::Class(Box::new(class))
    }

    pub fn bytes(bytes: &[u8], fold: bool) -> Self {
        let bytes = if fold { bytes.to_ascii_lowercase() } else { bytes.to_vec() };
        Self::Literal { bytes, fold }
    }

    pub fn character(c: char, fold: bool) -> Self {
        if fold && !c.is_ascii() {
            let capital = utf8::upper(c);
            let final_sigma = if capital == 'Σ' { 'ς' } else { c };
            let forms = [c, capital, utf8::lower(c), utf8::lower(capital), final_sigma];
            if forms.iter().any(|&form| form != c) {
                let mut class = Class::default();
                forms.iter().for_each(|&form| class.add_range(form, form));
                return Self::class(class.finish());
            }
        }
        Self::bytes(c.encode_utf8(&mut [0; 4]).as_bytes(), fold)
    }

    /// The nodes in a row, with neighbouring literals joined.
    pub fn concat(nodes: impl IntoIterator<Item = Self>) -> Self {
        let mut joined: Vec<Self> = Vec::new();
        for node in nodes {
            match (joined.last_mut(), node) {
                (
                    Some(Self::Literal { bytes, fold }),
                    Self::Literal { bytes: more, fold: same },
                ) if *fold == same => {
                    bytes.extend(more);
                }
                (_, node) => joined.push(node),
            }
        }
        if joined.len() > 1 { Self::Concat(joined) } else { joined.pop().unwrap_or(Self::EMPTY) }
    }

    pub fn alternate(mut nodes: Vec<Self>) -> Self {
        match nodes.len() {
            0 => Self::class(Class::default()),
            1 => nodes.remove(0),
            _ => Self::Alternate(nodes),
        }
    }

    pub fn repeat(self, min: u32, max: u32, greedy: bool) -> Self {
        Self::Repeat { node: Box::new(self), min, max, greedy }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Concat(nodes) | Self::Alternate(nodes) => nodes,
            Self::Group(_, node)
            | Self::Repeat { node, .. }
            | Self::Around { node, .. }
            | Self::Atomic(node) => std::slice::from_ref(node),
            _ => &[],
        }
    }

    /// The pattern inside the first group that has this number.
    pub fn group(&self, number: usize) -> Option<&Self> {
        match self {
            _ if number == 0 => Some(self),
            Self::Group(own, inner) if *own == number => Some(inner),
            _ => self.children().iter().find_map(|child| child.group(number)),
        }
    }

    pub fn height(&self) -> usize {
        1 + self.children().iter().map(Self::height).max().unwrap_or(0)
    }

    /// Whether it, or a node within it, passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// Whether a finite automaton can match it.
    pub fn is_regular(&self) -> bool {
        !self.any(&|node| {
            matches!(
                node,
                Self::Backref { .. }
                    | Self::Around { .. }
                    | Self::Atomic(_)
                    | Self::Keep
                    | Self::Origin
                    | Self::Skip
                    | Self::IsSet(_)
                    | Self::Call(_)
            )
        })
    }

    pub fn may_be_empty(&self) -> bool {
        match self {
            Self::Literal { bytes, .. } => bytes.is_empty(),
            Self::Class(_) => false,
            Self::Alternate(nodes) => nodes.iter().any(Self::may_be_empty),
            Self::Repeat { min: 0, .. } | Self::Around { .. } => true,
            _ => self.children().iter().all(Self::may_be_empty),
        }
    }

    /// The longest text that is seen to be in every match, or in what it must look around at.
    pub fn required(&self) -> &[u8] {
        match self {
            Self::Literal { bytes, fold } if !fold || !bytes.iter().any(u8::is_ascii_lowercase) => {
                bytes
            }
            Self::Alternate(_)
            | Self::Repeat { min: 0, .. }
            | Self::Around { negated: true, .. } => &[],
            _ => {
                let candidates = self.children().iter().map(Self::required);
                candidates.max_by_key(|text| text.len()).unwrap_or(&[])
            }
        }
    }
}
