//! The escapes and classes of Perl-compatible expressions.

use super::perl::{PerlParser, no_such_group, unsupported};
use super::{PatternCursor, Unit, rust};
use crate::class::{Class, Named};
use crate::tree::{Edge, Look, Node, Words};
use crate::{Error, Syntax};

impl PerlParser<'_> {
    fn knows_unicode(&self) -> bool {
        self.options.utf8 && self.options.syntax == Syntax::PerlUnicode
    }

    /// Reads what follows a backslash outside a class.
    pub fn escape(&mut self) -> Result<Node, Error> {
        let mut class = Class::default();
        if self.add_shorthand(&mut class)? {
            return Ok(Node::class(class.finish()));
        }
        let before = self.cursor;
        if !self.cursor.sees("0")
            && let Some(number) = self.cursor.number(10, usize::MAX).map(|number| number as usize)
            && (number < 10 || self.base + number <= self.facts.groups)
        {
            return Ok(self.reference(self.base + number));
        }
        self.cursor = before;
        let words = Words::of(self.options);
        Ok(match self.cursor.unit() {
            Some(Unit::Char('b')) => Node::Look(Look::Word { edge: Edge::Either, words }),
            Some(Unit::Char('B')) => Node::Look(Look::Word { edge: Edge::Neither, words }),
            Some(Unit::Char('A')) => Node::Look(Look::Start),
            Some(Unit::Char('z')) => Node::Look(Look::End),
            Some(Unit::Char('Z')) => Node::Look(Look::LastLineEnd),
            Some(Unit::Char('K')) => Node::Keep,
            Some(Unit::Char('N')) => Node::class(Class::except(b"\n", self.options.utf8)),
            Some(Unit::Char('R')) => {
                self.add_members(VERTICAL, false, &mut class)?;
                let breaks = vec![Node::bytes(b"\r\n", false), Node::class(class)];
                Node::Atomic(Box::new(Node::Alternate(breaks)))
            }
            Some(Unit::Char('g' | 'k')) if self.cursor.eat("{") => self.reference_up_to(b"}")?,
            Some(Unit::Char('k')) if self.cursor.eat("<") => self.reference_up_to(b">")?,
            Some(Unit::Char('k')) if self.cursor.eat("'") => self.reference_up_to(b"'")?,
            Some(Unit::Char('g')) if self.cursor.eat("<") => {
                let name = self.cursor.until(b">").ok_or_else(no_such_group)?;
                self.call(name)?
            }
            Some(Unit::Char('G')) => Node::Origin,
            Some(Unit::Char('g')) => match self.cursor.number(10, usize::MAX) {
                Some(number @ 1..) => self.reference(self.base + number as usize),
                _ => return Err(unsupported(r"this form of \g")),
            },
            Some(Unit::Char(letter @ ('X' | 'C'))) => {
                return Err(unsupported(&format!(r"\{letter}")));
            }
            _ => {
                self.cursor = before;
                self.escaped_unit()?.node(self.flags.fold)
            }
        })
    }

    fn reference(&mut self, group: usize) -> Node {
        self.highest_reference = self.highest_reference.max(group);
        Node::Backref { group, fold: self.flags.fold }
    }

    /// A reference by name, number or distance, which `end` closes.
    pub fn reference_up_to(&mut self, end: &[u8]) -> Result<Node, Error> {
        let name = self.cursor.until(end).ok_or_else(no_such_group)?;
        self.group_number(name).map(|group| self.reference(group))
    }

    /// The group that a name, a number or a signed distance stands for.
    pub fn group_number(&mut self, name: &[u8]) -> Result<usize, Error> {
        let name = String::from_utf8_lossy(name);
        let among = |names: &[(String, usize)]| {
            names.iter().rfind(|known| known.0 == name).map(|known| known.1)
        };
        let group = match (name.parse::<i16>(), &self.later_names) {
            (Ok(ahead), _) if name.starts_with('+') => Some(self.facts.groups + ahead as usize),
            (Ok(number @ 0..), _) => Some(self.base + number as usize),
            (Ok(back), _) => (self.facts.groups + 1).checked_add_signed(back.into()),
            (Err(_), _) if let Some(group) = among(&self.facts.names) => Some(group),
            (Err(_), Some(later)) => among(later),
            (Err(_), None) => {
                self.needs_later_names = true;
                Some(self.base + 1)
            }
        };
        let group = group.filter(|&group| group > self.base).ok_or_else(no_such_group)?;
        self.highest_reference = self.highest_reference.max(group);
        Ok(group)
    }

    /// The one character that what follows a backslash stands for.
    fn escaped_unit(&mut self) -> Result<Unit, Error> {
        if let Some(code) = self.cursor.number(8, 3) {
            return self.coded(code);
        }
        let unit = self.cursor.unit().ok_or_else(|| Error::new(r"\ at end of pattern"))?;
        let Unit::Char(letter) = unit else { return Ok(unit) };
        let code = match letter {
            'e' => 0x1b,
            'x' | 'o' if self.cursor.eat("{") => {
                let code = self.cursor.number(if letter == 'x' { 16 } else { 8 }, usize::MAX);
                code.filter(|_| self.cursor.eat("}")).ok_or_else(|| {
                    Error::new(r"non-hex character in \x{} (closing brace missing?)")
                })?
            }
            'x' => self.cursor.number(16, 2).unwrap_or(0),
            'c' => match self.cursor.unit() {
                Some(Unit::Char(c @ ' '..='~')) => u32::from(c.to_ascii_uppercase()) ^ 0x40,
                _ => return Err(Error::new(r"\c must be followed by a printable ASCII character")),
            },
            'F' | 'L' | 'l' | 'U' | 'u' => {
                return Err(Error::new(r"PCRE2 does not support \F, \L, \l, \N{name}, \U, or \u"));
            }
            _ if !letter.is_ascii_alphabetic() => return Ok(unit),
            _ => {
                let index = "abtnvfr".find(letter);
                7 + index.ok_or_else(|| Error::new(r"unrecognized character follows \"))? as u32
            }
        };
        self.coded(code)
    }

    fn coded(&self, code: u32) -> Result<Unit, Error> {
        let unit = if self.options.utf8 || code < 0x80 {
            char::from_u32(code).map(Unit::Char)
        } else {
            u8::try_from(code).ok().map(Unit::Byte)
        };
        unit.ok_or_else(|| Error::new(r"character code point value in \x{} or \o{} is too large"))
    }

    /// Adds `\d`, `\p{L}` or the like, if that is what follows the backslash.
    fn add_shorthand(&mut self, class: &mut Class) -> Result<bool, Error> {
        let Some((&letter, rest)) = self.cursor.rest.split_first() else { return Ok(false) };
        let mut cursor = PatternCursor { rest, ..self.cursor };
        let property;
        let members = match (letter.to_ascii_lowercase(), self.knows_unicode()) {
            (b'd', false) => "0-9",
            (b'w', false) => "0-9A-Za-z_",
            (b's', false) => r"\t-\r ",
            (b'd', true) => r"\d",
            (b'w', true) => r"\pL\pN_",
            (b's', true) => r"\s",
            (b'h', _) => r"\t\p{Zs}\u{180e}",
            (b'v', _) => VERTICAL,
            (b'p', _) => {
                let name =
                    if cursor.eat("{") { cursor.until(b"}") } else { cursor.rest.split_off(..1) };
                let name = name.ok_or_else(|| Error::new(r"malformed \P or \p sequence"))?;
                property = match String::from_utf8_lossy(name).replace("L&", "LC") {
                    name if name.starts_with('^') => format!(r"\P{{{}}}", &name[1..]),
                    name => format!(r"\p{{{name}}}"),
                };
                &property
            }
            _ => return Ok(false),
        };
        self.cursor = cursor;
        self.add_members(members, letter.is_ascii_uppercase(), class).map(|()| true)
    }

    /// `members` is the inside of a class in the `regex` crate's syntax.
    fn add_members(&self, members: &str, negated: bool, class: &mut Class) -> Result<(), Error> {
        let sign = if negated { "^" } else { "" };
        let limit = if self.options.utf8 { "" } else { r"&&[\x00-\x7f]" };
        if negated && !self.options.utf8 {
            class.add_bytes(0x80, 0xff);
        }
        rust::add_class(&format!("[[{sign}{members}]{limit}]"), class)
            .ok_or_else(|| Error::new(r"unknown property after \P or \p"))
    }

    /// Reads what follows a `[`.
    pub fn class(&mut self) -> Result<Class, Error> {
        if posix_name(&mut { self.cursor }, ":").is_some() {
            return Err(Error::new("POSIX named classes are supported only within a class"));
        }
        let negated = self.cursor.eat("^");
        let length = self.cursor.rest.len();
        let mut class = Class::default();
        while self.cursor.rest.len() == length || !self.cursor.eat("]") {
            let low = self.class_item(&mut class)?;
            let is_range = !self.cursor.sees("-]") && self.cursor.eat("-");
            match (low, if is_range { self.class_item(&mut class)? } else { low }) {
                (Some(low), Some(high)) if low.code() > high.code() => {
                    return Err(Error::new("range out of order in character class"));
                }
                (Some(low), Some(high)) => low.add_up_to(high, &mut class),
                _ if is_range => return Err(Error::new("invalid range in character class")),
                _ => {}
            }
        }
        let class = class.finish_folded(self.flags.fold, self.options);
        Ok(if negated { class.negate(self.options.utf8) } else { class })
    }

    /// Returns a single character, or adds a set of them to `class`.
    fn class_item(&mut self, class: &mut Class) -> Result<Option<Unit>, Error> {
        let unterminated = || Error::new("missing terminating ] for character class");
        if let Some(name) = posix_name(&mut self.cursor, "[:") {
            match Named::from_name(name) {
                Some(named) => class.add_named(named, self.knows_unicode()),
                None => {
                    let plain = name.strip_prefix(b"^").unwrap_or(name);
                    if Named::from_name(plain).is_none() && !matches!(plain, b"word" | b"ascii") {
                        return Err(Error::new("unknown POSIX class name"));
                    }
                    let members = format!("[:{}:]", String::from_utf8_lossy(plain));
                    self.add_members(&members, plain != name, class)?;
                }
            }
            return Ok(None);
        }
        if self.cursor.eat(r"\Q") {
            let rest = self.cursor.until(br"\E").ok_or_else(unterminated)?;
            let mut quoted = PatternCursor { rest, ..self.cursor };
            std::iter::from_fn(|| quoted.unit()).for_each(|unit| unit.add_up_to(unit, class));
            return Ok(None);
        }
        match self.cursor.unit().ok_or_else(unterminated)? {
            Unit::Char('\\') if self.add_shorthand(class)? => Ok(None),
            Unit::Char('\\') => self.escaped_unit().map(Some),
            unit => Ok(Some(unit)),
        }
    }
}

const VERTICAL: &str = r"\n-\r\u{85}\u{2028}\u{2029}";

/// Takes `opening`, a name and `:]`, if that is what comes next.
fn posix_name<'a>(cursor: &mut PatternCursor<'a>, opening: &str) -> Option<&'a [u8]> {
    let mut ahead = *cursor;
    let name =
        ahead.eat(opening).then(|| ahead.until(b":]"))?.filter(|name| !name.contains(&b']'))?;
    *cursor = ahead;
    Some(name)
}
